//! What a port with PFC can promise, at its link's speed and with the frame memory it got.

use std::fmt;

use serde::{Deserialize, Serialize};
use weir_pipeline::headroom::Delays;
use weir_pipeline::memory::{Chunking, QueuePlan, TX_RING};
use weir_pipeline::settings::{LinkSettings, PortSettings};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::{MIN_FRAME, wire_length};

use super::check::round_down;

/// What a NIC's interrupt moderation and the kernel are allowed, to bring a pause to its ring.
const HEARING: Duration = Duration::from_millis(1);

/// Times are picoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Promise {
    pub link_speed_bps: u64,
    pub roce_frame_bytes: u64,
    /// The longest `reaction` that loses nothing, if the peer fills the link with such frames.
    pub roce_stall_ps: u64,
    /// Likewise with the shortest frames.
    pub shortest_stall_ps: u64,
    /// The longest stall through which the peer stays paused.
    pub pause_stall_ps: u64,
    /// What the port may still send after its peer decides on XOFF, in bytes on the line.
    pub peer_headroom_bytes: u64,
}

/// What is left of a pause when its refresh falls due.
pub(super) fn pause_slack(speed: Rate, quanta: u16) -> Duration {
    Duration(speed.quanta(quanta).0 / 4 * 3)
}

impl Promise {
    /// None for a port with no class that uses PFC.
    pub(super) fn of(
        port: &PortSettings,
        delays: &Delays,
        queues: &[QueuePlan],
        (chunking, cell): (Chunking, Bytes),
    ) -> Option<Self> {
        let classes = || port.priorities.map(|priority| &port.classes[priority]);
        let all: u64 = classes().map(|class| class.headroom_chunks).sum();
        // A flow keeps to one RX queue, so in a stall it has only the chunks of that queue's fill
        // ring.
        let in_fill_ring = queues.iter().map(|queue| queue.headroom).min()?.min(all);
        let stall = |length: Bytes| {
            let frames = classes().filter(|class| class.uses_pfc()).map(|class| {
                let chunks = u128::from(class.headroom_chunks) * u128::from(in_fill_ring);
                let chunks = (chunks / u128::from(all.max(1))) as u64;
                let by_chunks = chunks / length.0.div_ceil(chunking.payload().into());
                by_chunks.min(class.headroom.0.div_ceil(cell.0) / length.0.div_ceil(cell.0))
            });
            let line = frames.min()?.saturating_mul(wire_length(length.0 as usize).into());
            let besides = delays.line_bytes().0 - delays.terms().reaction.0;
            Some(match line >= delays.line_bytes().0 {
                true => delays.reaction.0,
                false => round_down(delays.speed.time_for(Bytes(line.saturating_sub(besides))).0),
            })
        };
        Some(Self {
            link_speed_bps: delays.speed.0,
            roce_frame_bytes: delays.roce_frame().0,
            roce_stall_ps: stall(delays.roce_frame())?,
            shortest_stall_ps: stall(Bytes(MIN_FRAME as u64))?,
            pause_stall_ps: round_down(pause_slack(delays.speed, port.link.pause_quanta).0),
            peer_headroom_bytes: peer_headroom(&port.link, delays).0,
        })
    }
}

fn peer_headroom(link: &LinkSettings, delays: &Delays) -> Bytes {
    let frame = u64::from(wire_length(link.max_frame.0 as usize));
    let in_tx_ring = (link.burst.0 + frame).min(u64::from(TX_RING) * frame);
    // Until it hears the pause it sends at its speed, and may be catching up after a stall.
    let deaf = delays.cable + delays.cable + HEARING;
    let meanwhile = (link.speed.bytes_in(deaf) + link.burst).min(link.line_speed.bytes_in(deaf));
    let terms = delays.terms();
    Bytes(in_tx_ring) + meanwhile + terms.frames + terms.pause_frame
}

impl fmt::Display for Promise {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "at {}, nothing lossless is lost in a stall of up to {} with RoCE frames of {}B, or {} \
             with the shortest frames; a pause outlasts a stall of {}; a hardware peer needs {} of \
             headroom",
            Rate(self.link_speed_bps),
            Duration(self.roce_stall_ps),
            self.roce_frame_bytes,
            Duration(self.shortest_stall_ps),
            Duration(self.pause_stall_ps),
            Bytes(self.peer_headroom_bytes),
        )
    }
}
