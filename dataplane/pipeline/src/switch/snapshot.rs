//! Reads a switch's counters.

use super::Switch;
use crate::buffer::GroupId;
use crate::counters::{
    BufferCounters, ClassSnapshot, DelayCounters, Drops, EgressCounters, PauseCounters,
    PortSnapshot, Snapshot,
};
use crate::units::{PortId, Priorities, Priority, Time};

impl<F> Switch<F> {
    pub fn snapshot(&self, now: Time) -> Snapshot {
        Snapshot {
            buffer: BufferCounters { held_frames: self.held_frames(), ..self.buffer.counters() },
            ports: PortId::range(self.ports.len()).map(|id| self.port_snapshot(id, now)).collect(),
        }
    }

    /// Every frame that the switch holds.
    pub fn queued_frames(&self) -> u64 {
        self.queues.len() as u64 + self.held_frames()
    }

    fn held_frames(&self) -> u64 {
        (self.neighbors.waiting() + self.own_frames.iter().map(|queue| queue.len()).sum::<usize>())
            as u64
    }

    fn port_snapshot(&self, id: PortId, now: Time) -> PortSnapshot {
        let (port, settings) = (&self.ports[id.index()], &self.settings.ports[id.index()]);
        let is_shown = |&priority: &Priority| {
            settings.priorities.contains(priority)
                || port.ingress[priority].rx_frames + port.egress[priority].depth_peak_bytes > 0
                || port.drops[priority].total() > 0
                || port.link.counters(priority, now) != PauseCounters::default()
        };
        let class = |priority| self.class_snapshot(GroupId { port: id, priority }, now);
        PortSnapshot {
            name: settings.name.clone(),
            up: port.up,
            counters: port.counters,
            drops_by_reason: Drops::default(),
            classes: Priorities::ALL.filter(is_shown).map(class).collect(),
        }
    }

    fn class_snapshot(&self, group: GroupId, now: Time) -> ClassSnapshot {
        let (port, priority) = (&self.ports[group.port.index()], group.priority);
        let class = &self.settings.ports[group.port.index()].classes[priority];
        let depth = self.queues.depth(group.port, priority);
        let delay = port.delays[priority].as_ref().map(|delays| DelayCounters {
            delay_p50_ns: delays.value_at_quantile(0.5),
            delay_p99_ns: delays.value_at_quantile(0.99),
            delay_max_ns: delays.max(),
        });
        ClassSnapshot {
            name: class.name.clone(),
            priority,
            lossless: class.lossless,
            ecn: class.ecn.is_some(),
            ingress: port.ingress[priority],
            usage: self.buffer.usage(group),
            egress: EgressCounters {
                queued_frames: depth.frames,
                depth_bytes: depth.bytes,
                ecn_min_bytes: class.ecn.map_or(0, |ecn| ecn.min.0),
                ecn_max_bytes: class.ecn.map_or(0, |ecn| ecn.max.0),
                ..port.egress[priority]
            },
            pause: port.link.counters(priority, now),
            delay: delay.unwrap_or_default(),
            drops_by_reason: port.drops[priority].clone(),
        }
    }
}
