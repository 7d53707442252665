//! The results of links, hosts and switches.

use serde::Serialize;
use ts_rs::TS;
use weir_config::findings::{self, Finding};
use weir_config::switch::nic;
use weir_pipeline::counters::{DropReason, Drops, PauseCounters, Snapshot};
use weir_pipeline::settings::Queueing;
use weir_pipeline::units::{Duration, Priorities, Time};
use weir_sim::host::HostCounters;
use weir_sim::setup::NodeSettings;
use weir_sim::topology::NodePort;

use super::{Results, SwitchFinding, SwitchResult, rounded};
use crate::plan::Lab;
use crate::reading::{NodeReading, Reading};

/// One direction of a link.
#[derive(Debug, Default, Serialize)]
pub struct LinkResult {
    pub name: String,
    pub from: String,
    pub to: String,
    pub speed_bps: u64,
    pub utilisation: f64,
    pub frames: u64,
    pub drops: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct HostResult {
    pub name: String,
    #[serde(flatten)]
    pub counters: HostCounters,
    pub xoff_sent: u64,
    pub xoff_received: u64,
    /// For the priority that was paused longest.
    pub paused_ns: u64,
    /// The same, for a lack of credit.
    pub starved_ns: u64,
    pub nic_overflow: u64,
    pub drops_by_reason: Drops,
}

/// Frames lost in one place for one reason.
#[derive(Debug, Serialize, TS)]
pub struct DropEntry {
    /// A switch's port as `s1:h2`, a cable as `s1>h2`, or a host.
    pub at: String,
    pub class: Option<String>,
    pub frames: u64,
    pub reason: DropReason,
    pub cause: &'static str,
}

impl Results {
    pub(super) fn add_links(&mut self, lab: &Lab, reading: &Reading) {
        let (topology, measured) =
            (lab.topology(), reading.end.0.saturating_sub(lab.measure_from.0).max(1));
        for (id, cable) in topology.cables().zip(&reading.cables) {
            let utilisation = rounded(cable.busy.0 as f64 / measured as f64);
            self.totals.utilisation = self.totals.utilisation.max(utilisation);
            self.totals.frame_hops += cable.frames;
            self.totals.lost_link_messages += cable.losses.link_messages;
            let cut_at = cable.losses.last_cut_at.map(|at| at.since(Time::ZERO).as_nanos());
            self.totals.last_cut_loss_ns = self.totals.last_cut_loss_ns.max(cut_at);
            for (reason, frames) in cable.losses.drops.iter() {
                self.add_drops(topology.cable_name(id), None, reason, frames);
            }
            self.links.push(LinkResult {
                name: topology.cable_name(id),
                from: topology.name(topology.start(id).node).into(),
                to: topology.name(topology.end(id).node).into(),
                speed_bps: lab.stages[0].setup.links[id.link()].speed.0,
                utilisation,
                frames: cable.frames,
                drops: cable.losses.drops.total(),
            });
        }
    }

    pub(super) fn add_nodes(
        &mut self,
        lab: &Lab,
        nodes: Vec<NodeReading>,
        frames_in_flight: Option<u64>,
    ) {
        let (mut sent, mut received) = (0_u64, 0);
        for (node, reading) in nodes.into_iter().enumerate() {
            let name = lab.topology().name(node);
            match reading {
                NodeReading::Switch(snapshot) if lab.topology().is_switch(node) => {
                    let settings = lab.stages[0].setup.switch(node);
                    self.add_switch(
                        name,
                        settings.map(|own| own.queueing).unwrap_or_default(),
                        snapshot,
                    )
                }
                NodeReading::Switch(snapshot) => self.add_nic(name, &snapshot),
                NodeReading::Host { .. } if lab.fixed.raw_hosts.contains(&node) => {
                    self.add_raw_host(lab, node)
                }
                NodeReading::Host { counters, drops, pauses } => {
                    sent += counters.sent_frames;
                    received += counters.received_frames
                        + counters.trimmed_frames
                        + counters.corrupt_frames;
                    self.add_host(
                        name,
                        counters,
                        *drops,
                        pauses.iter().flat_map(|nic| Priorities::ALL.map(|priority| nic[priority])),
                        0,
                    );
                }
            }
        }
        // A cell on its way is not a frame.
        let in_flight =
            frames_in_flight.filter(|&frames| frames == 0 || self.totals.headlines.grants == 0);
        self.totals.missing_frames = in_flight.map(|in_flight| {
            (sent + self.totals.headlines.trims).saturating_sub(received + in_flight)
        });
    }

    fn add_switch(&mut self, name: &str, queueing: Queueing, counters: Snapshot) {
        for (port, class, reason, frames) in counters.drop_entries() {
            self.add_drops(
                format!("{name}:{}", port.name),
                class.map(|class| class.name.as_str()),
                reason,
                frames,
            );
        }
        let totals = &mut self.totals;
        totals.buffer_peak_bytes = totals.buffer_peak_bytes.max(counters.buffer.shared_peak_bytes);
        totals.cells += counters.ports.iter().map(|port| port.counters.cells_sent).sum::<u64>();
        totals.headlines.add_switch(&counters);
        for class in counters.classes() {
            totals.storms_detected += class.egress.storms_detected;
            totals.queue_peak_bytes = totals.queue_peak_bytes.max(class.egress.depth_peak_bytes);
            totals.delay_p99_ns = totals.delay_p99_ns.max(class.delay.delay_p99_ns);
        }
        self.switches.push(SwitchResult {
            name: name.into(),
            queueing: queueing.name(),
            notes: findings::explain_silence(&counters),
            counters,
            is_abridged: false,
        });
    }

    /// Judges each node by the settings that it had at the end. A cable counts with its sender.
    pub(super) fn add_findings(&mut self, lab: &Lab, reading: &Reading) {
        let setup = &lab.stage_at(Duration(reading.end.0.saturating_sub(1))).setup;
        for (node, pair) in setup.nodes.iter().map(|node| &**node).zip(&reading.nodes).enumerate() {
            let found = match pair {
                (NodeSettings::Switch(settings), NodeReading::Switch(counted)) => {
                    super::switch_findings(setup, settings, counted)
                }
                (NodeSettings::Nic(settings), NodeReading::Switch(counted)) => {
                    nic::findings(settings, counted)
                }
                (_, NodeReading::Host { drops, .. }) => findings::of_drops("nic", drops),
                _ => continue,
            };
            self.add_findings_at(lab.topology().name(node), found);
        }
        let topology = lab.topology();
        for (id, cable) in topology.cables().zip(&reading.cables) {
            let found =
                findings::of_drops(topology.name(topology.end(id).node), &cable.losses.drops);
            self.add_findings_at(topology.name(topology.start(id).node), found);
        }
        self.totals.findings = self.findings.len() as u64;
    }

    fn add_findings_at(&mut self, node: &str, found: Vec<Finding>) {
        let placed = |finding| SwitchFinding { switch: node.into(), finding };
        self.findings.extend(found.into_iter().map(placed));
    }

    fn add_nic(&mut self, name: &str, snapshot: &Snapshot) {
        let (wire, host) = (&snapshot.ports[nic::WIRE.index()], &snapshot.ports[nic::HOST.index()]);
        let counters = HostCounters {
            sent_frames: wire.counters.tx_frames
                - wire.counters.pfc_frames_sent
                - wire.counters.link_messages_sent,
            received_frames: host.counters.tx_frames,
            ..HostCounters::default()
        };
        let (overflow, drops) = nic::losses(snapshot);
        self.add_host(
            name,
            counters,
            drops,
            wire.classes.iter().map(|class| class.pause),
            overflow,
        );
    }

    /// It counts nothing itself, so its figures are those of its switch's port.
    fn add_raw_host(&mut self, lab: &Lab, host: usize) {
        let NodePort { node, port } = lab.topology().uplink(host);
        let port = &self.switches[node].counters.ports[port.index()];
        let seen = &port.counters;
        let counters = HostCounters {
            sent_frames: seen.rx_frames.saturating_sub(seen.pfc_frames_received),
            received_frames: seen.tx_frames - seen.pfc_frames_sent - seen.link_messages_sent,
            ..HostCounters::default()
        };
        let pauses = port.classes.iter().map(|class| PauseCounters {
            xoff_sent: class.pause.xoff_received,
            xoff_received: class.pause.xoff_sent,
            ..PauseCounters::default()
        });
        let pauses = Vec::from_iter(pauses).into_iter();
        self.add_host(lab.topology().name(host), counters, Drops::default(), pauses, 0);
    }

    fn add_host(
        &mut self,
        name: &str,
        counters: HostCounters,
        drops: Drops,
        pauses: impl Iterator<Item = PauseCounters>,
        nic_overflow: u64,
    ) {
        for (reason, frames) in drops.iter() {
            self.add_drops(name.into(), None, reason, frames);
        }
        let mut host = HostResult {
            name: name.into(),
            counters,
            xoff_sent: 0,
            xoff_received: 0,
            paused_ns: 0,
            starved_ns: 0,
            nic_overflow,
            drops_by_reason: drops,
        };
        for pause in pauses {
            self.totals.headlines.credit_updates += pause.credit_updates_sent;
            host.starved_ns = host.starved_ns.max(pause.starved_ns);
            host.xoff_sent += pause.xoff_sent;
            host.xoff_received += pause.xoff_received;
            host.paused_ns = host.paused_ns.max(pause.paused_ns);
        }
        self.totals.headlines.pause_frames += host.xoff_sent;
        self.totals.corrupt_frames += counters.corrupt_frames;
        self.totals.headlines.cnps += counters.cnps_sent;
        self.totals.nic_overflow += nic_overflow;
        self.hosts.push(host);
    }
}
