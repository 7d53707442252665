//! What a run reads off its nodes, cables and flows, for the results to be made of.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use weir_pipeline::counters::{Drops, PauseCounters, Snapshot};
use weir_pipeline::units::{Duration, PerPriority};
use weir_sim::engine::{FlowReading, Losses, Reads};
use weir_sim::host::HostCounters;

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

#[derive(Clone, Debug, Default, Serialize)]
pub struct CommandOutcome {
    /// None if the lab ended first.
    pub exit_status: Option<i32>,
    pub output: String,
    #[serde(skip)]
    pub(crate) has_started: bool,
}
