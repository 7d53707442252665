//! Reads a switch's counters and tables.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;

use super::Switch;
use super::port::SwitchPort;
use crate::MacEntry;
use crate::buffer::PriorityGroupId;
use crate::counters::{
    BufferCounters, ClassSnapshot, Drops, EgressCounters, PauseCounters, PortCounters,
    PortSnapshot, Snapshot,
};
use crate::units::{PortId, Priorities, Priority, Time};
use crate::wire::ethernet::Mac;

impl<F> Switch<F> {
    pub fn snapshot(&self, now: Time) -> Snapshot {
        Snapshot {
            buffer: BufferCounters { held_frames: self.held_frames(), ..self.buffer.counters() },
            ports: PortId::range(self.ports.len()).map(|id| self.port_snapshot(id, now)).collect(),
            voqs: self.fabric.as_ref().map(|fabric| fabric.snapshot()).unwrap_or_default(),
        }
    }

    /// Brings every watermark down to its present level, and forgets the delays. Totals stay.
    pub fn clear_peaks(&mut self) {
        self.buffer.clear_peaks();
        for (id, port) in PortId::range(self.ports.len()).zip(&mut self.ports) {
            port.clear_peaks(|priority| self.queues.depth(id, priority).bytes);
        }
        for id in PortId::range(self.ports.len()) {
            self.clear_evidence(id);
        }
    }

    /// Starts the percentiles of queueing delay afresh.
    pub fn clear_delays(&mut self) {
        for port in &mut self.ports {
            port.clear_delays();
        }
    }

    /// Forgets the peaks that say how the port's peer behaved.
    pub fn clear_evidence(&mut self, id: PortId) {
        self.ports[id.index()].clear_evidence();
        for priority in Priorities::ALL {
            self.buffer.clear_need(id.with(priority));
        }
    }

    pub fn links_up(&self) -> Vec<bool> {
        self.ports.iter().map(|port| port.up).collect()
    }

    /// One page of the MAC table, and where the next ends. Start with `usize::MAX`, and stop at 0.
    /// An address may come twice, but none that stays in the table is missed.
    pub fn macs(&self, end: usize, now: Time) -> (Vec<MacEntry>, usize) {
        self.bridge.macs.page(end, now)
    }

    /// For each port, what its neighbour has said that it cannot reach.
    pub fn withdrawn(&self) -> Vec<BTreeSet<IpNet>> {
        let of_port = |port: &SwitchPort| {
            port.keepalive.as_ref().map(|keepalive| keepalive.unreachable.clone())
        };
        self.ports.iter().map(|port| of_port(port).unwrap_or_default()).collect()
    }

    /// Each IP neighbour, its MAC if it has answered, and whether it is static.
    pub fn next_hops(&self) -> Vec<(IpAddr, Option<Mac>, bool)> {
        self.router.neighbors.entries()
    }

    /// Every frame that the switch holds.
    pub fn queued_frames(&self) -> u64 {
        self.queues.len() as u64 + self.held_frames()
    }

    fn held_frames(&self) -> u64 {
        let own: usize = self.own_frames.iter().map(|queue| queue.len()).sum();
        let in_fabric = self.fabric.as_ref().map_or(0, |fabric| fabric.held_frames());
        (self.router.neighbors.waiting() + own + in_fabric) as u64
    }

    fn port_snapshot(&self, id: PortId, now: Time) -> PortSnapshot {
        let (port, settings) = (&self.ports[id.index()], &self.settings.ports[id.index()]);
        let is_shown = |&priority: &Priority| {
            settings.priorities.contains(priority)
                || port.classes[priority].ingress.rx_frames > 0
                || port.classes[priority].egress != EgressCounters::default()
                || port.classes[priority].drops.as_ref().is_some_and(|drops| drops.total() > 0)
                || port.link.counters(priority, now) != PauseCounters::default()
        };
        let class = |priority| self.class_snapshot(PriorityGroupId { port: id, priority }, now);
        // Spare room here would be megabytes in a large lab.
        let shown: Priorities = Priorities::ALL.filter(is_shown).collect();
        let mut classes = Vec::with_capacity(shown.count());
        classes.extend(shown.map(class));
        PortSnapshot {
            name: settings.name.clone(),
            up: port.up,
            removed: settings.is_removed,
            member: self.member_snapshot(id),
            flapping_mac: port.flapping_mac,
            destinations: PortId::range(self.ports.len())
                .filter(|&egress| port.has_destination(egress))
                .collect(),
            counters: PortCounters {
                tx_late_ns: port.link.late_nanos(),
                tx_blocked_ns: port.link.blocked_nanos(),
                ..port.counters
            },
            drops_by_reason: Drops::default(),
            classes,
        }
    }

    fn class_snapshot(&self, group: PriorityGroupId, now: Time) -> ClassSnapshot {
        let (port, priority) = (&self.ports[group.port.index()], group.priority);
        let class = &self.settings.ports[group.port.index()].classes[priority];
        let depth = self.queues.depth(group.port, priority);
        ClassSnapshot {
            name: class.name.clone(),
            priority,
            lossless: class.lossless,
            ecn: class.ecn.is_some(),
            lossy_roce_dscp: port.lossy_roce_dscp[priority],
            waits: port.classes[priority].waits,
            ingress: port.classes[priority].ingress,
            points: self.buffer.points(group),
            usage: self.buffer.usage(group),
            egress: EgressCounters {
                queued_frames: depth.frames,
                depth_bytes: depth.bytes,
                ecn_min_bytes: class.ecn.map_or(0, |ecn| ecn.min.0),
                ecn_max_bytes: class.ecn.map_or(0, |ecn| ecn.max.0),
                granted_bytes: self
                    .fabric
                    .as_ref()
                    .map_or(0, |fabric| fabric.granted_bytes(group.port, priority)),
                stormed: port.watchdog.is_stormed(priority).into(),
                ..port.classes[priority].egress
            },
            pause: port.link.counters(priority, now),
            delay: port.classes[priority].delays.counters(),
            drops_by_reason: port.classes[priority].drops.as_deref().cloned().unwrap_or_default(),
        }
    }
}
