//! Reads a running lab's counters, for its time series and its page.

use indexmap::IndexMap;
use weir_config::Failure;
use weir_config::switch::nic;
use weir_pipeline::counters::sample::{Counts, LinkReading, Reading, SwitchReading};
use weir_pipeline::units::{Duration, Priorities, Time};
use weir_sim::engine::{Cable, Element};
use weir_sim::topology::NodePort;

use super::Engine;
use super::runner::{HoldsLab, Runner};
use crate::reading::NodeReading;

impl<L: HoldsLab, E: Engine> Runner<L, E> {
    pub(crate) fn read(&mut self) -> Result<Reading, Failure> {
        let (now, nodes, busy) = (self.engine.now(), self.read_nodes()?, self.busy_times());
        let (flows, topology) = (self.read_flow_lines(&nodes), self.lab.topology());
        let network = self.engine.network();
        let link = |((id, cable), busy): ((_, &Cable), Duration)| LinkReading {
            is_up: cable.outage.is_none(),
            carried: busy.0,
            capacity: 1000.0,
            paused_ns: paused_ns(&nodes, topology.start(id), topology.end(id)),
        };
        let links = topology.cables().zip(network.cables.iter()).zip(busy).map(link).collect();

        let drops = network.cables.iter().map(|cable| cable.losses.drops.total()).sum();
        let (mut counts, mut switches) = (Counts { drops, ..Counts::default() }, Vec::new());
        for (node, pair) in nodes.into_iter().zip(&network.elements).enumerate() {
            match pair {
                (NodeReading::Switch(snapshot), Element::Switch(_)) if topology.is_switch(node) => {
                    counts.add_switch(&snapshot);
                    switches.push(SwitchReading { node, snapshot });
                }
                (NodeReading::Switch(nic), _) => counts.drops += nic::losses(&nic).1.total(),
                (NodeReading::Host { counters, drops, pauses }, Element::Host(host)) => {
                    counts.drops += drops.total();
                    counts.headlines.cnps += counters.cnps_sent;
                    counts.retransmitted_frames +=
                        host.nics.iter().map(|nic| nic.retransmitted).sum::<u64>();
                    for pause in
                        pauses.iter().flat_map(|nic| Priorities::ALL.map(|priority| nic[priority]))
                    {
                        counts.headlines.credit_updates += pause.credit_updates_sent;
                        counts.headlines.pause_frames += pause.xoff_sent;
                    }
                }
                _ => {}
            }
        }
        Ok(Reading { at_ns: now.since(Time::ZERO).as_nanos(), links, switches, flows, counts })
    }

    /// What each flow has delivered, and what each host that runs programs has sent.
    fn read_flow_lines(&mut self, nodes: &[NodeReading]) -> IndexMap<String, u64> {
        let mut lines = self.delivered_by_line();
        for &host in &self.lab.fixed.program_hosts {
            let NodePort { node, port } = self.lab.topology().uplink(host);
            if let NodeReading::Switch(snapshot) = &nodes[node] {
                let name = format!("from {}", self.lab.topology().name(host));
                lines.insert(name, snapshot.ports[port.index()].counters.rx_bytes);
            }
        }
        lines
    }
}

/// For how long a cable's sender was paused or out of credit. Of one outside the lab, only its peer
/// knows.
fn paused_ns(nodes: &[NodeReading], from: NodePort, to: NodePort) -> u64 {
    match (nodes.get(from.node), nodes.get(to.node)) {
        (Some(NodeReading::Host { pauses, .. }), _) => {
            Priorities::ALL.map(|priority| pauses[from.port.index()][priority].stopped_ns()).sum()
        }
        (Some(NodeReading::Switch(snapshot)), _) => snapshot.ports[from.port.index()]
            .classes
            .iter()
            .map(|class| class.pause.stopped_ns())
            .sum(),
        (None, Some(NodeReading::Switch(snapshot))) => {
            snapshot.ports[to.port.index()].classes.iter().map(|class| class.pause.pausing_ns).sum()
        }
        _ => 0,
    }
}
