//! What a run reads off its nodes, cables and flows, for the results to be made of.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Serialize;
use weir_pipeline::counters::{Drops, PauseCounters, Snapshot};
use weir_pipeline::units::{Duration, PerPriority, Time};
use weir_sim::engine::{Losses, Reads};
use weir_sim::host::{Host, HostCounters};

/// The whole lab at the end of its run.
pub(crate) struct Reading {
    pub(crate) end: Duration,
    pub(crate) nodes: Vec<NodeReading>,
    pub(crate) cables: Vec<CableReading>,
    pub(crate) reads: IndexMap<Arc<str>, Reads>,
    pub(crate) frames_in_flight: Option<u64>,
    pub(crate) commands: Vec<CommandOutcome>,
}

pub(crate) enum NodeReading {
    Switch(Snapshot),
    /// With the pauses of each NIC.
    Host {
        counters: HostCounters,
        drops: Box<Drops>,
        pauses: Vec<PerPriority<PauseCounters>>,
    },
}

impl NodeReading {
    pub(crate) fn of_host(host: &Host, now: Time) -> Self {
        let (mut counters, mut drops, mut pauses) =
            (HostCounters::default(), Box::<Drops>::default(), Vec::with_capacity(host.nics.len()));
        for nic in &host.nics {
            counters += nic.counters;
            drops.merge(&nic.drops);
            pauses.push(PerPriority::from_fn(|priority| nic.pauses(priority, now)));
        }
        Self::Host { counters, drops, pauses }
    }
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
