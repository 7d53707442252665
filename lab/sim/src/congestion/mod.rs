//! Congestion control: how a sender answers what it learns of its path.
//!
//! An [`Algorithm`] is a set of parameters, which starts a [`Controller`] for each queue pair (QP).
//! The controller is told of events, and gives a rate, a window or both. It knows nothing of how
//! losses are repaired, so it works under go-back-N and under selective retransmission alike.
//!
//! `examples/delay_based.rs` is a whole algorithm, written outside the crate.

pub mod dcqcn;
pub mod dctcp;
pub mod hpcc;
mod list;
pub mod nscc;
pub mod swift;
pub mod timely;
pub mod window;

use std::any::Any;
use std::fmt::Debug;
use std::ops::Deref;
use std::sync::Arc;

pub use list::{AlgorithmKeys, AlgorithmName, Keys, Tunable};
use weir_pipeline::units::{Bytes, Duration, Rate, Time};
pub use weir_pipeline::wire::telemetry::{Hop, MOST_HOPS};
pub use weir_quantity::{Ratio, Text};

use crate::Error;

/// One algorithm with its parameters. A host's QPs share it.
pub trait Algorithm: Any + Debug + Send + Sync + SameAs {
    /// What the algorithm needs its receivers to send.
    fn feedback(&self) -> Feedback;

    /// Makes the state of one QP.
    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller>;

    /// The lowest rate that it sets, if it sets any. A READ's timeout has to allow for it.
    fn min_rate(&self) -> Option<Rate> {
        None
    }

    /// Refuses parameters that it cannot run with.
    fn check(&self) -> Result<(), Error> {
        Ok(())
    }
}

/// The sending side of one QP. Each event does nothing unless the algorithm says otherwise.
///
/// Under go-back-N nobody acknowledges a READ's response, so only a rate can slow that down.
pub trait Controller: Send {
    /// Paces the QP. With `None` it sends as fast as its link. Zero counts as 1 b/s.
    fn rate(&self) -> Option<Rate> {
        None
    }

    /// The QP sends while less payload than this is unacknowledged. One packet may always go.
    fn window(&self) -> Option<Bytes> {
        None
    }

    /// Its measure of congestion, for a time series: DCQCN's and DCTCP's alpha, or HPCC's U.
    fn alpha(&self, _now: Time) -> Option<f64> {
        None
    }

    /// Until its first packet: how many packets its host's other QPs have on their way to the same peer.
    fn before_first_packet(&mut self, _packets_to_peer: u64) {}

    /// `length` is that of the whole frame.
    fn on_sent(&mut self, _length: Bytes, _now: Time) {}

    /// Needs [`Feedback::acks`], unless retransmission is selective.
    fn on_ack(&mut self, _ack: &Ack, _now: Time) {}

    /// Needs [`Feedback::cnp_interval`].
    fn on_cnp(&mut self, _now: Time) {}

    /// The sender has found that `packets` must be sent again.
    fn on_loss(&mut self, _packets: u64, _cause: LossCause, _now: Time) {}

    /// Brings its timers up to `now`, and returns when its rate may next rise. It is called before
    /// each packet and at that time, so an idle QP costs no events. A time that is not in the future means never.
    fn on_timer(&mut self, _now: Time) -> Time {
        Time::NEVER
    }

    /// Takes other parameters, or another link speed, in mid-flow. If it returns false, the QP
    /// starts a new controller.
    fn retune(&mut self, _to: &CongestionControl, _path: &Path) -> bool {
        false
    }
}

/// What an algorithm needs of its receivers. Each connection is set up to give it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Feedback {
    /// ECN marks are answered with CNPs (IBTA volume 1, annex A17.9.3), at most this often.
    pub cnp_interval: Option<Duration>,
    /// Every packet is acknowledged and timed, and its ACK says whether it was marked.
    pub acks: bool,
    /// A selective receiver may still gather up to 8 packets in one SACK.
    pub takes_batches: bool,
    /// Each packet has slots that switches fill, and its ACK brings them back.
    pub telemetry: Telemetry,
}

/// How many switches a packet has room for.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Telemetry {
    #[default]
    Off,
    /// Those of its shortest path, up to [`MOST_HOPS`].
    WholePath,
    Slots(u8),
}

impl Telemetry {
    pub fn slots(self, switches: usize) -> usize {
        match self {
            Self::Off => 0,
            Self::WholePath => switches.min(MOST_HOPS),
            Self::Slots(slots) => usize::from(slots).min(MOST_HOPS),
        }
    }
}

/// What a QP knows of its path when it connects.
#[derive(Clone, Copy, Debug)]
pub struct Path {
    /// The speed of the sender's own link.
    pub line: Rate,
    /// The lower of that and the receiver's.
    pub slower_end: Rate,
    /// The payload of a full packet.
    pub mtu: Bytes,
    /// The round trip of a full packet, with every queue empty.
    pub base_round_trip: Duration,
    /// What `slower_end` carries in that time, less the time of headers and of the ACK.
    pub bandwidth_delay: Bytes,
    pub switches: usize,
}

/// Packets that have arrived.
#[derive(Clone, Copy, Debug)]
pub struct Ack<'a> {
    pub packets: u64,
    /// The PSN of the last, counted from 0 with no wrap. Under selective retransmission a packet
    /// that is sent again counts anew, so that round trips go on passing.
    pub psn: u64,
    /// The PSN of the next new packet. When that is acknowledged, a round trip has passed.
    pub next_psn: u64,
    /// The round trip of the last packet. Go-back-N does not time a packet that it sent twice
    /// (Karn's rule, RFC 6298).
    pub round_trip: Option<Duration>,
    /// Whether any had been marked by ECN.
    pub is_marked: bool,
    /// The switches that the last one crossed. Needs [`Feedback::telemetry`].
    pub hops: &'a [Hop],
}

/// How a sender learned of a loss.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LossCause {
    /// A switch sent the packet's headers on without its payload.
    Trimmed,
    /// Later packets arrived without it.
    Gap,
    Timeout,
}

/// Any algorithm, as a host's settings hold it.
#[derive(Clone, Debug)]
pub struct CongestionControl(Arc<dyn Algorithm>);

impl CongestionControl {
    pub fn new(algorithm: impl Algorithm) -> Self {
        Self(Arc::new(algorithm))
    }

    /// Its parameters, if it is an `A`.
    pub fn get<A: Algorithm>(&self) -> Option<Arc<A>> {
        Arc::downcast(Arc::clone(&self.0) as Arc<dyn Any + Send + Sync>).ok()
    }

    pub(crate) fn start(&self, path: &Path) -> Box<dyn Controller> {
        Arc::clone(&self.0).start(path)
    }
}

impl Deref for CongestionControl {
    type Target = dyn Algorithm;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl PartialEq for CongestionControl {
    fn eq(&self, other: &Self) -> bool {
        (*self.0).same_as(&*other.0)
    }
}

/// `PartialEq` for a trait object. Deriving `PartialEq` gives it.
pub trait SameAs {
    fn same_as(&self, other: &dyn Any) -> bool;
}

impl<T: Any + PartialEq> SameAs for T {
    fn same_as(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}
