//! A congestion window that follows ECN marks, like DCTCP's (RFC 8257), but moves with each packet.

use std::sync::Arc;

use weir_pipeline::units::{Bytes, Rate, Time};

use super::{Ack, Algorithm, CongestionControl, Controller, Feedback, Keys, LossCause, Path};

/// What a window has beyond its path, for the packets that await an ACK.
const SPARE_PACKETS: u64 = 16;

/// The window shrinks by half a packet for each mark, and by one for each loss. It starts at its
/// largest, which is 1.5 times the sum of the path's bandwidth-delay product and 16 packets.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window;

/// The keys of [`Window`] in a lab's file. It has none.
#[derive(Clone, Debug, Default)]
pub struct WindowKeys;

impl Keys for WindowKeys {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(Window)
    }
}

impl Algorithm for Window {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, takes_batches: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let (carried, mtu) = (path.bandwidth_delay.0, path.mtu.0);
        let largest = ((carried + SPARE_PACKETS * mtu) * 3 / 2).div_ceil(mtu) as f64;
        Box::new(State { mtu, size: largest, largest, clean: 0.0 })
    }
}

/// Sizes are in packets.
struct State {
    mtu: u64,
    size: f64,
    largest: f64,
    /// Packets since the last sign of congestion.
    clean: f64,
}

impl State {
    fn cut(&mut self, packets: f64) {
        (self.size, self.clean) = ((self.size - packets).max(1.0), 0.0);
    }

    /// Adds a packet in each round trip. After two round trips with no mark, it doubles in each.
    fn grow(&mut self) {
        self.clean += 1.0;
        let step = if self.clean > 2.0 * self.size { 1.0 } else { 1.0 / self.size };
        self.size = (self.size + step).min(self.largest);
    }
}

impl Controller for State {
    fn window(&self) -> Option<Bytes> {
        Some(Bytes(self.size as u64 * self.mtu))
    }

    fn before_first_packet(&mut self, packets_to_peer: u64) {
        self.size = (self.largest - packets_to_peer as f64).max(1.0);
    }

    fn on_ack(&mut self, ack: &Ack, _: Time) {
        for _ in 0..ack.packets {
            if ack.is_marked { self.cut(0.5) } else { self.grow() }
        }
    }

    fn on_loss(&mut self, packets: u64, _: LossCause, _: Time) {
        self.cut(packets as f64);
    }

    fn retune(&mut self, to: &CongestionControl, _: &Path) -> bool {
        to.get::<Window>().is_some()
    }
}
