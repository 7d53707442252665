//! How long a class's frames can be kept waiting, though none is lost.
//!
//! Each ingress port gets its share of an egress port: in turn, or in an output FIFO by holding as
//! much as the others. In a lossless class
//! pauses hand that share back up the path, to be divided again. What an ingress port may hold, at
//! that rate, is the longest wait at a switch.

use std::collections::{BTreeMap, BTreeSet};

use weir_pipeline::settings::{CREDIT_BLOCK, Limit, PortSettings, Service};
use weir_pipeline::units::{Priorities, Priority};

use super::worst::Worst;
use crate::flow::Flow;
use crate::topology::{CableId, Layout, NodePort, Ways};

/// A strict class leaves the others no sure share, so this much is assumed.
const SHARE_BESIDE_STRICT: f64 = 0.01;

/// From the start of a cable on. Times are picoseconds.
#[derive(Clone, Copy, Default)]
pub(super) struct Onward {
    /// The time for each byte while the cable has a backlog.
    pub(super) byte_time: f64,
    /// In queues, as far as any host.
    pub(super) waiting: f64,
    /// On cables, with one frame's time on each.
    pub(super) crossing: f64,
}

pub(super) struct Backpressure<'a> {
    layout: &'a Layout,
    worst: &'a Worst<'a>,
    priority: Priority,
    /// All that the lab's flows are in.
    priorities: Priorities,
    /// For each cable, those that its frames go on by.
    turns: BTreeMap<CableId, BTreeSet<CableId>>,
    /// For each cable, how many ports take turns at it.
    rivals: BTreeMap<CableId, usize>,
    known: BTreeMap<CableId, Onward>,
}

impl<'a> Backpressure<'a> {
    pub(super) fn new<'f>(
        (layout, ways, worst): (&'a Layout, &Ways, &'a Worst<'a>),
        (priority, priorities): (Priority, Priorities),
        flows: impl Iterator<Item = &'f Flow>,
    ) -> Self {
        let topology = &layout.topology;
        let uplink = |nic: NodePort| topology.cable_from(nic);
        let mut turns = BTreeMap::<_, BTreeSet<_>>::new();
        // For each goal, who sends to it from other switches, and who receives that.
        let mut goals = BTreeMap::<_, [BTreeSet<NodePort>; 2]>::new();
        let mut queue_pairs = 0;
        for flow in flows {
            queue_pairs += flow.queue_pairs();
            let [a, b] = flow.nics();
            for (from, to) in [(a, b), (b, a)].into_iter().filter(|_| topology.peer(a) != b) {
                if topology.peer(from).node == topology.peer(to).node {
                    turns.entry(uplink(from)).or_default().insert(uplink(to).reverse());
                } else {
                    let [senders, receivers] = goals.entry(ways.goal(layout, to)).or_default();
                    senders.insert(from);
                    receivers.insert(to);
                }
            }
        }
        for [senders, receivers] in goals.into_values() {
            let Some(&receiver) = receivers.first() else { continue };
            let mut open: Vec<_> = senders.into_iter().map(uplink).collect();
            let mut reached = BTreeMap::<usize, Vec<CableId>>::new();
            while let Some(cable) = open.pop() {
                let switch = topology.end(cable).node;
                let onward = reached.entry(switch).or_insert_with(|| {
                    if switch == topology.peer(receiver).node {
                        return receivers.iter().map(|&host| uplink(host).reverse()).collect();
                    }
                    let onward = ways.onward(layout, switch, receiver);
                    open.extend(&onward);
                    onward
                });
                turns.entry(cable).or_default().extend(&*onward);
            }
        }
        let mut rivals = BTreeMap::new();
        for &cable in turns.values().flatten() {
            let count = rivals.entry(cable).or_default();
            *count = queue_pairs.min(*count + 1);
        }
        Self { layout, worst, priority, priorities, turns, rivals, known: BTreeMap::new() }
    }

    pub(super) fn onward(&mut self, start: CableId) -> Onward {
        // Depth first. A cable met again on the way is a circle of pauses, which has no bound.
        let mut open = vec![(start, false)];
        while let Some((cable, is_ready)) = open.pop() {
            if is_ready {
                self.known.insert(cable, self.join(cable));
            } else if !self.known.contains_key(&cable) {
                self.known.insert(cable, self.alone(cable));
                open.push((cable, true));
                open.extend(
                    self.turns.get(&cable).into_iter().flatten().map(|&next| (next, false)),
                );
            }
        }
        self.known[&start]
    }

    /// The switch port at the cable's end, or else at its start, with its switch's shared buffer.
    fn port(&self, cable: CableId) -> Option<(&'a PortSettings, f64)> {
        let topology = &self.layout.topology;
        [topology.end(cable), topology.start(cable)].into_iter().find_map(|node_port| {
            let switch = self.worst.switch(node_port.node)?;
            Some((&switch.ports[node_port.port.index()], switch.buffer.shared.0 as f64))
        })
    }

    fn alone(&self, cable: CableId) -> Onward {
        let (line, delay) = self.worst.link(cable.link());
        let port = self.port(cable).map_or_else(|| self.worst.direct_port(cable), |(port, _)| port);
        let crossing = delay + line * (port.max_frame().0 + port.link.burst.0) as f64;
        let share = self.share(port);
        let receiver = self.worst.receiver(self.layout.topology.end(cable).node);
        let (receiving, backlog) = receiver.unwrap_or_default();
        Onward { byte_time: line.max(receiving) / share, waiting: receiving * backlog, crossing }
    }

    fn share(&self, port: &PortSettings) -> f64 {
        let services = self.priorities.map(|priority| (priority, port.classes[priority].service));
        let own = port.classes[self.priority].service;
        let (mut weights, mut is_below_strict) = (0, false);
        for (priority, service) in services {
            match service {
                Service::Weight(weight) => weights += weight,
                Service::Strict => is_below_strict |= own != service || priority > self.priority,
            }
        }
        let left = if is_below_strict { SHARE_BESIDE_STRICT } else { 1.0 };
        match own {
            Service::Weight(weight) => left * f64::from(weight) / f64::from(weights),
            Service::Strict => left,
        }
    }

    fn join(&self, cable: CableId) -> Onward {
        let mut all = self.alone(cable);
        let (Some(turns), Some((port, shared))) = (self.turns.get(&cable), self.port(cable)) else {
            return all;
        };
        let (class, own_crossing) = (&port.classes[self.priority], all.crossing);
        let room = |limit| match limit {
            Limit::Static(room) => shared.min(room.0 as f64),
            Limit::Dynamic(alpha) => shared * alpha.get() / (1.0 + alpha.get()),
        };
        let held = match port.link.credits[self.priority] {
            credit if credit >= CREDIT_BLOCK => credit.0 as f64,
            _ => (class.reserved + class.headroom).0 as f64 + room(class.limit),
        };
        for next in turns {
            let (onward, rivals) = (self.known[next], self.rivals[next] as f64);
            let ahead = if class.lossless {
                all.byte_time = all.byte_time.max(rivals * onward.byte_time);
                rivals * held
            } else {
                (rivals * held).min(class.egress_limit.map_or(shared, room))
            };
            all.waiting = all.waiting.max(ahead * onward.byte_time + onward.waiting);
            all.crossing = all.crossing.max(own_crossing + onward.crossing);
        }
        all
    }
}
