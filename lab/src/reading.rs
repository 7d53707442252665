//! What a run reads off its nodes, cables and flows, for the results to be made of.

use std::sync::Arc;

use hdrhistogram::Histogram;
use indexmap::IndexMap;
use serde::Serialize;
use weir_pipeline::counters::{Drops, PauseCounters, Snapshot};
use weir_pipeline::units::{Duration, PerPriority, Time};

use crate::host::{HostCounters, Probe};
use crate::plan::CableId;

/// The whole lab at the end of its run.
pub(crate) struct Reading {
    pub(crate) end: Duration,
    pub(crate) nodes: Vec<NodeReading>,
    pub(crate) cables: Vec<CableReading>,
    /// Each flow at the start of measuring, at its `stop` or else the end, and at the end.
    pub(crate) flows: Vec<[FlowReading; 3]>,
    pub(crate) reads: IndexMap<Arc<str>, Reads>,
    pub(crate) frames_in_flight: Option<u64>,
    pub(crate) commands: Vec<CommandOutcome>,
}

pub(crate) enum NodeReading {
    Switch(Snapshot),
    Host { counters: HostCounters, drops: Box<Drops>, pauses: Box<PerPriority<PauseCounters>> },
}

pub(crate) struct CableReading {
    pub(crate) frames: u64,
    /// Since measuring began.
    pub(crate) busy: Duration,
    pub(crate) losses: Losses,
}

#[derive(Clone, Default)]
pub(crate) struct Losses {
    pub(crate) drops: Drops,
    /// Credit updates, keepalives and a scheduled fabric's overhead, which no host misses.
    pub(crate) link_messages: u64,
    /// When a frame was last sent into a cut, and was neither of those.
    pub(crate) last_cut_at: Option<Time>,
}

/// What a flow has done so far.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FlowReading {
    pub(crate) delivered: u64,
    pub(crate) messages: u64,
    pub(crate) retransmitted: u64,
    pub(crate) naks: u64,
    pub(crate) timeouts: u64,
    pub(crate) marked: u64,
    pub(crate) trimmed: u64,
    pub(crate) cnps: u64,
    pub(crate) corrupt: u64,
    /// Frames of a stream that were sent and have not arrived.
    pub(crate) undelivered: u64,
    /// Frames of a stream that have.
    pub(crate) stream_frames: u64,
    pub(crate) finished_at: Option<Time>,
    /// One of its QPs has run out of retries.
    pub(crate) has_failed: bool,
    /// In a job: for how long its receiver has computed.
    pub(crate) computed: Duration,
}

/// The cables that a flow's frames took, step by step. Several in one step carried them side by side.
pub(crate) struct Path {
    pub(crate) out: Vec<Vec<CableId>>,
    /// Of its ACKs or READ requests.
    pub(crate) back: Vec<Vec<CableId>>,
}

/// The timed READs of one traffic entry.
pub(crate) struct Reads {
    pub(crate) latencies: Histogram<u64>,
    pub(crate) unfinished: u64,
}

impl Default for Reads {
    fn default() -> Self {
        Self { latencies: Probe::no_latencies(), unfinished: 0 }
    }
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct CommandOutcome {
    /// None if the lab ended first.
    pub exit_status: Option<i32>,
    pub output: String,
    #[serde(skip)]
    pub(crate) has_started: bool,
}
