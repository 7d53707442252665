//! What can be read off a running network's cables and flows.

use hdrhistogram::Histogram;
use weir_pipeline::counters::Drops;
use weir_pipeline::units::{Duration, Time};

use crate::host::Probe;
use crate::topology::CableId;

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
    pub messages: u64,
    pub retransmitted: u64,
    pub naks: u64,
    pub timeouts: u64,
    pub marked: u64,
    pub trimmed: u64,
    pub cnps: u64,
    pub corrupt: u64,
    /// Frames of a stream that were sent and have not arrived.
    pub undelivered: u64,
    /// Frames of a stream that have.
    pub stream_frames: u64,
    pub finished_at: Option<Time>,
    /// One of its QPs has run out of retries.
    pub has_failed: bool,
    /// In a job: for how long its receiver has computed.
    pub computed: Duration,
}

/// The cables that a flow's frames took, step by step. Several in one step carried them side by side.
pub struct Path {
    pub out: Vec<Vec<CableId>>,
    /// Of its ACKs or READ requests.
    pub back: Vec<Vec<CableId>>,
}

/// The timed READs of one traffic entry.
pub struct Reads {
    pub latencies: Histogram<u64>,
    pub unfinished: u64,
}

impl Default for Reads {
    fn default() -> Self {
        Self { latencies: Probe::no_latencies(), unfinished: 0 }
    }
}
