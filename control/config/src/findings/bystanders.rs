//! A queue that is paused most of the time, and whom else that holds up.

use weir_pipeline::counters::{ClassSnapshot, PortSnapshot, Snapshot};
use weir_pipeline::settings::PortSettings;
use weir_pipeline::units::{Bytes, Duration, PortId};

use super::UnplacedFinding;
use crate::switch::check::list_names;

/// A single burst can pause a queue for this long, which is not worth a finding.
const NOTABLY_LONG: Duration = Duration::from_millis(20);
const MOST_NAMED: usize = 4;

pub(super) fn mostly_paused(
    (id, port): (PortId, &PortSettings),
    class: &ClassSnapshot,
    switch: &Snapshot,
) -> Option<UnplacedFinding> {
    let stopped = Duration::from_nanos(class.pause.stopped_ns());
    let sent = Bytes(switch.ports[id.index()].counters.tx_wire_bytes);
    let sending = port.link.speed.time_for(sent);
    if stopped <= sending.max(NOTABLY_LONG) || class.egress.depth_peak_bytes == 0 {
        return None;
    }
    // This end cannot count how long credits held a sender back, so assume that they did.
    let is_held_back = |sender: &&PortSnapshot| {
        let own = sender.classes.iter().find(|counted| counted.priority == class.priority);
        sender.destinations.contains(&id)
            && own.is_some_and(|own| own.pause.pausing_ns > 0 || !own.uses_pfc())
    };
    let mut bystanders = Vec::new();
    for sender in switch.ports.iter().filter(is_held_back) {
        let others = sender.destinations.iter().filter(|&&other| other != id);
        let others: Vec<_> = others.map(|other| switch.ports[other.index()].name.clone()).collect();
        if !others.is_empty() {
            bystanders.push(format!("from {} to {}", sender.name, list_names(&others)));
        }
    }
    let more = bystanders.len().saturating_sub(MOST_NAMED);
    bystanders.truncate(MOST_NAMED);
    bystanders.extend((more > 0).then(|| format!("from {more} more ports")));

    let state =
        if class.pause.starved_ns > class.pause.paused_ns { "out of credit" } else { "paused" };
    let mut message = format!(
        "the peer kept this queue {state} for {stopped}, and the port sent for only {sending}"
    );
    if !bystanders.is_empty() {
        message +=
            &format!("; that also held up the bystanders' traffic {}", bystanders.join(", and "));
    }
    let fix = "look for a slow receiver or a congested port behind this one; congestion control \
        slows only the senders at fault, and a class of their own frees the bystanders";
    Some(UnplacedFinding { kind: "mostly_paused", message, fix: fix.into() })
}
