//! What can be read off a running network's cables and flows.

use hdrhistogram::Histogram;
use weir_pipeline::counters::Drops;
use weir_pipeline::units::{Duration, Time};

use crate::host::Probe;
use crate::topology::CableId;

/// The frames that one cable has lost.
#[derive(Clone, Default)]
pub struct Losses {
    pub drops: Drops,
    /// Credit updates, keepalives and a scheduled fabric's overhead, which no host misses.
    pub link_messages: u64,
    /// When a frame was last sent into a cut, and was neither of those.
    pub last_cut_at: Option<Time>,
}

/// What a flow has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub struct FlowReading {
    /// Payload bytes that have arrived in order.
    pub delivered: u64,
    /// Messages that have arrived whole.
    pub messages: u64,
    /// Packets that were sent again.
    pub retransmitted: u64,
    /// Gaps in the PSNs that the receiver answered.
    pub naks: u64,
    pub timeouts: u64,
    /// Packets that arrived with ECN's CE mark.
    pub marked: u64,
    /// Packets that arrived without their payload.
    pub trimmed: u64,
    /// CNPs that reached the sender.
    pub cnps: u64,
    /// Packets with the wrong opcode, PSN or payload.
    pub corrupt: u64,
    /// Frames of a stream that were sent and have not arrived.
    pub undelivered: u64,
    /// Frames of a stream that have arrived.
    pub stream_frames: u64,
    /// When the flow completed, if it has.
    pub finished_at: Option<Time>,
    /// One of its QPs has run out of retries.
    pub has_failed: bool,
    /// In a job: for how long its receiver has computed.
    pub computed: Duration,
    pub round_trips: RoundTrips,
}

/// The round trips that a sender has timed.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundTrips {
    pub count: u64,
    pub total_ns: u64,
}

impl std::ops::AddAssign for RoundTrips {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
    }
}

/// The cables that a flow's frames took, step by step. Several in one step carried them side by side.
pub struct Path {
    pub out: Vec<Vec<CableId>>,
    /// Of its ACKs or READ requests.
    pub back: Vec<Vec<CableId>>,
}

/// The timed READs of one traffic entry.
pub struct Reads {
    /// In nanoseconds, from when each READ was due.
    pub latencies: Histogram<u64>,
    /// READs that were due and have not completed.
    pub unfinished: u64,
}

impl Default for Reads {
    fn default() -> Self {
        Self { latencies: Probe::no_latencies(), unfinished: 0 }
    }
}
