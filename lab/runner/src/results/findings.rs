//! What a lab's switch has to report, given what the lab knows of its hosts.

use weir_config::findings::{self, Finding};
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_sim::host::Retransmit;
use weir_sim::setup::{NodeSettings, Setup};

/// A switch cannot tell that RoCE in a lossy class is meant. A lab can, from its hosts.
pub fn switch_findings(setup: &Setup, switch: &Settings, counted: &Snapshot) -> Vec<Finding> {
    let expects_loss = setup.nodes.iter().all(|node| match &**node {
        NodeSettings::Switch(_) => true,
        NodeSettings::Host(nics) => nics[0].retransmit == Retransmit::Selective,
        NodeSettings::Nic(_) => false,
    });
    let mut found = findings::find(switch, counted);
    found.retain(|finding| !(expects_loss && finding.kind == "roce_in_lossy_class"));
    found
}
