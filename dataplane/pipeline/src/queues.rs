//! Where frames wait: a virtual output queue for each ingress port, egress port and class.
//!
//! Under `input_fifo` a frame first waits in its ingress group's FIFO, and only the FIFO's head
//! stands in a VoQ.

use std::collections::VecDeque;

use slab::Slab;

use crate::buffer::{Cost, GroupId};
use crate::units::{PerPriority, PortId, Priorities, Priority};
use crate::wire::ethernet::wire_length;

/// An ingress port's share of a round, in wire bytes.
const INGRESS_QUANTUM: i32 = 1538;
const END: u32 = u32::MAX;

/// A queued frame.
pub(crate) struct Entry<F> {
    pub(crate) frame: F,
    pub(crate) group: GroupId,
    pub(crate) egress: PortId,
    pub(crate) length: u32,
    pub(crate) cost: Cost,
    /// The low bits of the time, enough for a difference.
    pub(crate) queued_at: u64,
    /// For a flooded frame, the key of the count of copies that share its charge.
    pub(crate) flood: Option<u32>,
    /// The outer VLAN tag to leave with, if that differs from the one it has.
    pub(crate) retag: Option<Option<u16>>,
}

struct Slot<F> {
    entry: Entry<F>,
    next: u32,
    heads_fifo: bool,
}

/// A singly linked list of slots.
#[derive(Clone, Copy)]
struct List {
    head: u32,
    tail: u32,
}

impl Default for List {
    fn default() -> Self {
        Self { head: END, tail: END }
    }
}

impl List {
    #[inline]
    fn is_empty(self) -> bool {
        self.head == END
    }

    #[inline]
    fn push<F>(&mut self, slots: &mut Slab<Slot<F>>, key: u32) {
        slots[key as usize].next = END;
        if self.is_empty() {
            self.head = key;
        } else {
            slots[self.tail as usize].next = key;
        }
        self.tail = key;
    }

    #[inline]
    fn pop<F>(&mut self, slots: &Slab<Slot<F>>) -> Option<u32> {
        let key = self.head;
        self.head = slots.get(key as usize)?.next;
        Some(key)
    }
}

#[derive(Clone, Copy, Default)]
struct Voq {
    frames: List,
    deficit: i32,
}

/// What waits for one class of one egress port, in VoQs and FIFOs together.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    pub(crate) frames: u64,
    pub(crate) bytes: u64,
    pub(crate) cells: u64,
}

#[derive(Default)]
struct ClassQueue {
    /// By ingress port. Grown when the class is used.
    voqs: Vec<Voq>,
    /// The ingress ports that have frames here, in turn.
    turns: VecDeque<PortId>,
    depth: Depth,
}

#[derive(Default)]
struct Egress {
    classes: PerPriority<ClassQueue>,
    backlog: Priorities,
}

#[derive(Clone, Copy, Default)]
struct Fifo {
    behind_head: List,
    has_head: bool,
}

pub(crate) struct Queues<F> {
    slots: Slab<Slot<F>>,
    egress: Vec<Egress>,
    fifos: Vec<Fifo>,
}

impl<F> Queues<F> {
    pub(crate) fn new() -> Self {
        Self { slots: Slab::new(), egress: Vec::new(), fifos: Vec::new() }
    }

    pub(crate) fn grow(&mut self, ports: usize) {
        self.egress.resize_with(ports, Egress::default);
        self.fifos.resize(ports * 8, Fifo::default());
    }

    pub(crate) fn preallocate(&mut self, frames: usize, priorities: Priorities) {
        self.slots.reserve(frames.saturating_sub(self.slots.len()));
        let ports = self.egress.len();
        for egress in &mut self.egress {
            for priority in priorities {
                egress.classes[priority].voqs.resize(ports, Voq::default());
                egress.classes[priority].turns.reserve(ports);
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.slots.len()
    }

    /// The classes that have a frame ready to be scheduled.
    #[inline]
    pub(crate) fn backlog(&self, port: PortId) -> Priorities {
        self.egress[port.index()].backlog
    }

    #[inline]
    pub(crate) fn depth(&self, port: PortId, priority: Priority) -> Depth {
        self.egress[port.index()].classes[priority].depth
    }

    #[inline]
    pub(crate) fn push(&mut self, entry: Entry<F>, through_fifo: bool) {
        let depth = &mut self.egress[entry.egress.index()].classes[entry.group.priority].depth;
        depth.frames += 1;
        depth.bytes += u64::from(entry.length);
        depth.cells += u64::from(entry.cost.cells);
        let fifo = &mut self.fifos[entry.group.index()];
        // A FIFO that still drains after a change to VoQs must not be overtaken.
        let heads_fifo = through_fifo || !fifo.behind_head.is_empty();
        let key = self.slots.insert(Slot { entry, next: END, heads_fifo }) as u32;
        if heads_fifo && std::mem::replace(&mut fifo.has_head, true) {
            fifo.behind_head.push(&mut self.slots, key);
        } else {
            self.push_voq(key);
        }
    }

    #[inline]
    fn push_voq(&mut self, key: u32) -> PortId {
        let &Entry { group, egress: port, .. } = &self.slots[key as usize].entry;
        let ports = self.egress.len();
        let egress = &mut self.egress[port.index()];
        let class = &mut egress.classes[group.priority];
        if class.voqs.len() < ports {
            class.voqs.resize(ports, Voq::default());
        }
        let voq = &mut class.voqs[group.port.index()];
        if voq.frames.is_empty() {
            class.turns.push_back(group.port);
        }
        voq.frames.push(&mut self.slots, key);
        egress.backlog.set(group.priority, true);
        port
    }

    /// Takes the class's next frame, sharing bytes fairly among ingress ports. Also says whether it
    /// headed a FIFO, which then waits for [`Self::advance_fifo`].
    #[inline]
    pub(crate) fn pop(&mut self, port: PortId, priority: Priority) -> Option<(Entry<F>, bool)> {
        let egress = &mut self.egress[port.index()];
        let class = &mut egress.classes[priority];
        let voq = loop {
            let voq = &mut class.voqs.get_mut(class.turns.front()?.index())?;
            if voq.deficit > 0 {
                break &mut class.voqs[class.turns[0].index()];
            }
            voq.deficit += INGRESS_QUANTUM;
            class.turns.rotate_left(1);
        };
        let key = voq.frames.pop(&self.slots)?;
        let Slot { entry, heads_fifo, .. } = self.slots.remove(key as usize);
        voq.deficit -= wire_length(entry.length as usize) as i32;
        if voq.frames.is_empty() {
            class.turns.pop_front();
            egress.backlog.set(priority, !class.turns.is_empty());
        }
        class.depth.frames -= 1;
        class.depth.bytes -= u64::from(entry.length);
        class.depth.cells -= u64::from(entry.cost.cells);
        Some((entry, heads_fifo))
    }

    /// Lets a FIFO's next frame stand for its egress port, which is returned.
    pub(crate) fn advance_fifo(&mut self, group: GroupId) -> Option<PortId> {
        let fifo = &mut self.fifos[group.index()];
        let next = fifo.behind_head.pop(&self.slots);
        fifo.has_head = next.is_some();
        next.map(|key| self.push_voq(key))
    }
}
