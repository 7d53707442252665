//! Where frames wait: a virtual output queue for each ingress port, egress port and class.
//!
//! Under `input_fifo` a frame first waits in its ingress group's FIFO, and only the FIFO's head
//! stands in a VoQ. Under `output_fifo` all ingress ports share the first one's VoQ.

use std::cmp::Reverse;
use std::num::NonZero;

use prefetch_index::prefetch_index;

use crate::buffer::{Cost, PriorityGroupId};
use crate::units::{PerPriority, PortId, Priorities, Priority, Time};
use crate::wire::ethernet::wire_length;

/// An ingress port's share of a round, in wire bytes.
const INGRESS_QUANTUM: i32 = 1538;
const END: u32 = u32::MAX;

/// What is known of a queued frame. Queued frames are most of a large lab's memory, so it is packed.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub(crate) struct FrameMetadata {
    pub(crate) group: PriorityGroupId,
    pub(crate) egress: PortId,
    pub(crate) length: u16,
    pub(crate) cost: Cost,
    /// The low 64 bits of the time, which are enough to give the queueing delay.
    pub(crate) queued_at: u64,
    /// For a flooded frame, one more than the key of the count of copies that share its charge.
    pub(crate) flood: Option<NonZero<u32>>,
    /// The outer VLAN tag to leave with, if that differs from the one it has.
    pub(crate) retag: Option<Option<[u8; 2]>>,
    /// It came through an input FIFO, whose next frame waits for [`Queues::advance_fifo`].
    pub(crate) is_in_fifo: bool,
}

const _: () = assert!(size_of::<FrameMetadata>() == 28);

/// A queued frame. Each slot is in one list: a VoQ, a FIFO, or the free list.
///
/// It is not aligned to cache lines, since a table of such slots would be copied to grow.
struct Slot<F> {
    frame: Option<F>,
    metadata: FrameMetadata,
    next: u32,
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

    /// The slot must have no `next`.
    #[inline(always)]
    fn push<F>(&mut self, slots: &mut [Slot<F>], key: u32) {
        if self.is_empty() {
            self.head = key;
        } else {
            slots[self.tail as usize].next = key;
        }
        self.tail = key;
    }
}

#[derive(Clone, Copy, Default)]
struct Voq {
    frames: List,
    deficit: i32,
    /// While it has frames, the ingress port whose turn comes after its own.
    next_turn: u16,
}

/// What waits for one class of one egress port, in VoQs and FIFOs together.
#[derive(Clone, Copy, Default)]
pub(crate) struct Depth {
    pub(crate) frames: u64,
    pub(crate) bytes: u64,
    pub(crate) cells: u64,
}

#[derive(Default)]
#[repr(align(64))]
struct ClassQueue {
    /// By ingress port. Grown when the class is used.
    voqs: Vec<Voq>,
    /// The first and last ingress port in the round robin of VoQs that have frames.
    first_turn: u16,
    last_turn: u16,
    depth: Depth,
}

#[derive(Clone, Copy, Default)]
struct Fifo {
    behind_head: List,
    has_head: bool,
}

pub(crate) struct Queues<F> {
    slots: Vec<Slot<F>>,
    first_free: u32,
    length: usize,
    /// `classes` and `backlogs` are indexed by egress port.
    classes: Vec<PerPriority<ClassQueue>>,
    backlogs: Vec<Priorities>,
    fifos: Vec<Fifo>,
    /// Picks a frame's VoQ out of its ingress port: all bits, or none for an output FIFO.
    voq_mask: u16,
}

impl<F> Queues<F> {
    pub(crate) fn new() -> Self {
        Self {
            slots: Vec::new(),
            first_free: END,
            length: 0,
            classes: Vec::new(),
            backlogs: Vec::new(),
            fifos: Vec::new(),
            voq_mask: u16::MAX,
        }
    }

    pub(crate) fn grow(&mut self, ports: usize) {
        self.classes.resize_with(ports, PerPriority::default);
        self.backlogs.resize(ports, Priorities::NONE);
        self.fifos.resize(ports * 8, Fifo::default());
    }

    pub(crate) fn preallocate(&mut self, frames: usize, priorities: Priorities) {
        self.slots.reserve(frames.saturating_sub(self.slots.len()));
        for classes in &mut self.classes {
            for priority in priorities {
                classes[priority].voqs.resize(self.backlogs.len(), Voq::default());
            }
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.length
    }

    /// The classes that have a frame ready to be scheduled.
    #[inline]
    pub(crate) fn backlog(&self, port: PortId) -> Priorities {
        self.backlogs[port.index()]
    }

    #[inline]
    pub(crate) fn depth(&self, port: PortId, priority: Priority) -> Depth {
        self.classes[port.index()][priority].depth
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, frame: F, metadata: FrameMetadata) {
        let FrameMetadata { group, egress, .. } = metadata;
        let depth = &mut self.classes[egress.index()][group.priority].depth;
        depth.frames += 1;
        depth.bytes += u64::from(metadata.length);
        depth.cells += u64::from(metadata.cost.cells);

        self.length += 1;
        let (mut key, slot) = (self.first_free, Slot { frame: Some(frame), metadata, next: END });
        match self.slots.get_mut(key as usize) {
            Some(free) => (self.first_free, *free) = (free.next, slot),
            None => {
                key = self.slots.len() as u32;
                self.slots.push(slot);
            }
        }
        if metadata.is_in_fifo && std::mem::replace(&mut self.fifos[group.index()].has_head, true) {
            self.fifos[group.index()].behind_head.push(&mut self.slots, key);
        } else {
            self.push_voq(key, group, egress);
        }
    }

    #[inline(always)]
    fn push_voq(&mut self, key: u32, group: PriorityGroupId, egress: PortId) {
        let class = &mut self.classes[egress.index()][group.priority];
        let turn = group.port.0 & self.voq_mask;
        if class.voqs.len() <= usize::from(turn) {
            class.voqs.resize(self.backlogs.len(), Voq::default());
        }
        let (voq, backlog) =
            (&mut class.voqs[usize::from(turn)], &mut self.backlogs[egress.index()]);
        let joins_line = voq.frames.is_empty();
        voq.frames.push(&mut self.slots, key);
        if joins_line {
            if backlog.contains(group.priority) {
                class.voqs[usize::from(class.last_turn)].next_turn = turn;
            } else {
                class.first_turn = turn;
                backlog.set(group.priority, true);
            }
            class.last_turn = turn;
        }
    }

    /// Merges each class's VoQs into one, or parts them again. Frames keep their order of arrival.
    pub(crate) fn set_output_fifo(&mut self, is_one: bool, now: Time) {
        let mask = if is_one { 0 } else { u16::MAX };
        if std::mem::replace(&mut self.voq_mask, mask) == mask {
            return;
        }
        let mut keys = Vec::new();
        for (classes, backlog) in self.classes.iter_mut().zip(&mut self.backlogs) {
            for priority in std::mem::take(backlog) {
                for voq in &mut classes[priority].voqs {
                    let mut key = std::mem::take(voq).frames.head;
                    while let Some(slot) = self.slots.get_mut(key as usize) {
                        keys.push(key);
                        key = std::mem::replace(&mut slot.next, END);
                    }
                }
            }
        }
        let age =
            |key: u32| (now.0 as u64).wrapping_sub(self.slots[key as usize].metadata.queued_at);
        keys.sort_by_key(|&key| Reverse(age(key)));
        for key in keys {
            let FrameMetadata { group, egress, .. } = self.slots[key as usize].metadata;
            self.push_voq(key, group, egress);
        }
    }

    /// Takes the class's next frame. Ingress ports share the bytes by deficit round robin.
    #[inline(always)]
    pub(crate) fn pop(&mut self, port: PortId, priority: Priority) -> Option<(F, FrameMetadata)> {
        let backlog =
            Some(&mut self.backlogs[port.index()]).filter(|backlog| backlog.contains(priority))?;
        let class = &mut self.classes[port.index()][priority];
        while class.voqs[usize::from(class.first_turn)].deficit <= 0 {
            let spent = class.first_turn;
            class.voqs[usize::from(std::mem::replace(&mut class.last_turn, spent))].next_turn =
                spent;
            class.voqs[usize::from(spent)].deficit += INGRESS_QUANTUM;
            class.first_turn = class.voqs[usize::from(spent)].next_turn;
        }
        let voq = &mut class.voqs[usize::from(class.first_turn)];
        let (key, slot) = (voq.frames.head, &mut self.slots[voq.frames.head as usize]);
        let (frame, metadata) = (slot.frame.take()?, slot.metadata);
        voq.frames.head =
            std::mem::replace(&mut slot.next, std::mem::replace(&mut self.first_free, key));
        voq.deficit -= wire_length(metadata.length as usize) as i32;
        if voq.frames.is_empty() {
            backlog.set(priority, class.first_turn != class.last_turn);
            class.first_turn = voq.next_turn;
        } else {
            // A slot may end in the cache line in which the next one starts.
            prefetch_index(&self.slots, voq.frames.head as usize);
            prefetch_index(&self.slots, voq.frames.head as usize + 1);
        }
        self.length -= 1;
        class.depth.frames -= 1;
        class.depth.bytes -= u64::from(metadata.length);
        class.depth.cells -= u64::from(metadata.cost.cells);
        Some((frame, metadata))
    }

    /// Moves what waits behind the FIFOs' heads to its VoQ, in order. A frame for a queue that is not
    /// `open` stays, to be dropped when it comes to the head.
    pub(crate) fn dissolve_fifos(&mut self, open: &[Priorities]) {
        for fifo in 0..self.fifos.len() {
            let mut key = std::mem::take(&mut self.fifos[fifo].behind_head).head;
            while let Some(slot) = self.slots.get_mut(key as usize) {
                let (next, FrameMetadata { group, egress, .. }) =
                    (std::mem::replace(&mut slot.next, END), slot.metadata);
                if open[egress.index()].contains(group.priority) {
                    slot.metadata.is_in_fifo = false;
                    self.push_voq(key, group, egress);
                } else {
                    self.fifos[fifo].behind_head.push(&mut self.slots, key);
                }
                key = next;
            }
        }
    }

    /// Moves a FIFO's next frame into its VoQ, and returns that frame's egress port.
    pub(crate) fn advance_fifo(&mut self, group: PriorityGroupId) -> Option<PortId> {
        let fifo = &mut self.fifos[group.index()];
        fifo.has_head = !fifo.behind_head.is_empty();
        let key = fifo.behind_head.head;
        let slot = self.slots.get_mut(key as usize)?;
        fifo.behind_head.head = std::mem::replace(&mut slot.next, END);
        let egress = slot.metadata.egress;
        self.push_voq(key, group, egress);
        Some(egress)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROCE: Priority = Priority::new(3);

    fn three_ports() -> Queues<u32> {
        let mut queues = Queues::new();
        queues.grow(3);
        queues
    }

    /// A frame that is charged in cells of 100 B.
    fn frame(ingress: u16, egress: u16, length: u16) -> FrameMetadata {
        FrameMetadata {
            group: PortId(ingress).with(ROCE),
            egress: PortId(egress),
            length,
            cost: Cost { cells: length.div_ceil(100), chunks: 1 },
            queued_at: 0,
            flood: None,
            retag: None,
            is_in_fifo: false,
        }
    }

    fn in_fifo(egress: u16) -> FrameMetadata {
        FrameMetadata { is_in_fifo: true, ..frame(0, egress, 100) }
    }

    fn drain(queues: &mut Queues<u32>, egress: u16) -> Vec<u32> {
        std::iter::from_fn(|| Some(queues.pop(PortId(egress), ROCE)?.0)).collect()
    }

    fn depth(queues: &Queues<u32>, egress: u16) -> [u64; 3] {
        let Depth { frames, bytes, cells } = queues.depth(PortId(egress), ROCE);
        [frames, bytes, cells]
    }

    #[test]
    fn each_port_and_class_keeps_its_own_order_and_depth() {
        let mut queues = three_ports();
        queues.push(1, frame(0, 1, 250));
        queues.push(2, frame(0, 2, 60));
        queues
            .push(3, FrameMetadata { group: PortId(0).with(Priority::new(6)), ..frame(0, 1, 60) });
        queues.push(4, frame(0, 1, 101));
        assert_eq!((depth(&queues, 1), depth(&queues, 2)), ([2, 351, 5], [1, 60, 1]));
        assert_eq!(queues.backlog(PortId(1)), Priorities(1 << 3 | 1 << 6));

        assert_eq!(drain(&mut queues, 1), [1, 4]);
        assert_eq!((depth(&queues, 1), queues.len()), ([0, 0, 0], 2));
        assert_eq!(queues.backlog(PortId(1)), Priorities(1 << 6));
    }

    #[test]
    fn ingress_ports_share_bytes_and_not_frames() {
        let mut queues = three_ports();
        // On the line these are one quantum of 1,538 B, and half of one.
        for number in 1..=3 {
            queues.push(number, frame(0, 2, 1514));
        }
        for number in 11..=16 {
            queues.push(number, frame(1, 2, 745));
        }
        assert_eq!(drain(&mut queues, 2), [1, 11, 12, 2, 13, 14, 3, 15, 16]);
    }

    #[test]
    fn a_jumbo_frame_is_paid_for_in_later_rounds() {
        let mut queues = three_ports();
        // Three quanta on the line.
        for number in 1..=2 {
            queues.push(number, frame(0, 2, 4590));
        }
        for number in 11..=15 {
            queues.push(number, frame(1, 2, 1514));
        }
        assert_eq!(drain(&mut queues, 2), [1, 11, 12, 13, 2, 14, 15]);
    }

    #[test]
    fn the_head_of_an_input_fifo_blocks_frames_for_other_ports() {
        let mut queues = three_ports();
        queues.push(1, in_fifo(1));
        queues.push(2, in_fifo(2));
        assert_eq!((depth(&queues, 2), queues.backlog(PortId(2))), ([1, 100, 1], Priorities::NONE));
        assert_eq!(drain(&mut queues, 1), [1]);
        assert!(drain(&mut queues, 2).is_empty(), "the head is still on the line");

        assert_eq!(queues.advance_fifo(PortId(0).with(ROCE)), Some(PortId(2)));
        assert_eq!(drain(&mut queues, 2), [2]);
        assert_eq!(queues.advance_fifo(PortId(0).with(ROCE)), None);
        queues.push(3, in_fifo(1));
        assert_eq!(drain(&mut queues, 1), [3]);
    }

    #[test]
    fn dissolving_fifos_leaves_behind_what_is_for_a_closed_port() {
        let mut queues = three_ports();
        for (number, egress) in [(1, 1), (2, 2), (3, 1), (4, 2)] {
            queues.push(number, in_fifo(egress));
        }
        queues.dissolve_fifos(&[Priorities::ALL, Priorities::NONE, Priorities::ALL]);
        assert_eq!((drain(&mut queues, 2), drain(&mut queues, 1)), (vec![2, 4], vec![1]));
        assert_eq!(queues.advance_fifo(PortId(0).with(ROCE)), Some(PortId(1)));
        assert_eq!(drain(&mut queues, 1), [3]);
    }

    #[test]
    fn slots_are_reused() {
        let mut queues = three_ports();
        for number in 0..10 {
            queues.push(number, frame(0, 1, 60));
            queues.push(number + 100, frame(0, 1, 60));
            assert_eq!(drain(&mut queues, 1), [number, number + 100]);
        }
        assert_eq!(queues.slots.len(), 2);
    }
}
