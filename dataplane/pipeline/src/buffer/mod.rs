//! The shared buffer's books: who holds which cells and chunks, and who must pause.
//!
//! A group is one class on one ingress port. It fills its reserved space, then the shared buffer
//! up to its limit, then its headroom, and pays them back in the opposite order.

mod group;

pub(crate) use group::Threshold;
use group::{Group, Rules, Tiers};

use crate::counters::{BufferCounters, DropReason, UsageCounters};
use crate::settings::{ClassSettings, Limit, PortSettings, Settings};
use crate::units::{Bytes, PortId, Priorities, Priority};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupId {
    pub(crate) port: PortId,
    pub(crate) priority: Priority,
}

impl GroupId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.port.index() * 8 + usize::from(self.priority.get())
    }
}

impl PortId {
    #[inline]
    pub(crate) fn with(self, priority: Priority) -> GroupId {
        GroupId { port: self, priority }
    }
}

/// What one frame takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(crate) cells: u16,
    pub(crate) chunks: u16,
}

#[derive(Default)]
pub(crate) struct Buffer {
    cell: u64,
    shared: u64,
    headroom_pool: u64,
    shared_chunks: u64,
    lossy_chunk_limit: u64,
    groups: Vec<Group>,
    cells: Tiers,
    chunks: Tiers,
    peak: Tiers,
    lossy_chunks: u64,
    /// The groups that are pausing their peers.
    holding: Vec<GroupId>,
    /// No holding group can resume with fewer free cells than this.
    first_resume: u64,
}

impl Buffer {
    /// Takes new sizes and limits, and keeps what is charged.
    pub(crate) fn configure(&mut self, settings: &Settings) {
        let buffer = &settings.buffer;
        self.cell = buffer.cell.0;
        self.shared = buffer.shared.0 / self.cell;
        self.headroom_pool = buffer.headroom_pool.map_or(u64::MAX, |size| buffer.cells(size));
        self.shared_chunks = buffer.shared_chunks;
        self.lossy_chunk_limit = buffer.lossy_chunks;
        let classes =
            settings.ports.iter().flat_map(|port| Priorities::ALL.map(move |p| (port, p)));
        for (index, (port, priority)) in classes.enumerate() {
            let rules = self.rules(port, &port.classes[priority]);
            match self.groups.get_mut(index) {
                Some(group) => group.set_rules(rules),
                None => self.groups.push(Group::new(rules, self.shared)),
            }
        }
        let lossy = self.groups.iter().filter(|group| !group.rules.lossless);
        self.lossy_chunks = lossy.map(|group| group.chunks.shared).sum();
        self.holding.reserve(self.groups.len());
        self.first_resume = 0;
    }

    fn rules(&self, port: &PortSettings, class: &ClassSettings) -> Rules {
        let cells = |size: Bytes| size.0.div_ceil(self.cell);
        Rules {
            lossless: class.lossless,
            reserved: cells(class.reserved),
            limit: self.threshold(class.limit),
            resume_offset: cells(class.resume_offset),
            resume_floor: cells(class.resume_floor),
            headroom: cells(class.headroom),
            headroom_pool: self.headroom_pool,
            headroom_chunks: class.headroom_chunks,
            in_flight: port.link.line_speed.bytes_in(port.pause_delay),
        }
    }

    pub(crate) fn threshold(&self, limit: Limit) -> Threshold {
        match limit {
            Limit::Static(size) => Threshold::Cells(size.0.div_ceil(self.cell)),
            Limit::Dynamic(alpha) => Threshold::Dynamic(alpha.fixed_point()),
        }
    }

    #[inline]
    pub(crate) fn cost(&self, length: usize, chunks: u32) -> Cost {
        Cost { cells: (length as u32).div_ceil(self.cell as u32) as u16, chunks: chunks as u16 }
    }

    #[inline]
    fn free(&self) -> u64 {
        self.shared.saturating_sub(self.cells.shared)
    }

    #[inline]
    pub(crate) fn is_within(&self, threshold: Threshold, cells: u64) -> bool {
        cells <= threshold.at(self.free())
    }

    #[inline]
    pub(crate) fn is_holding(&self, id: GroupId) -> bool {
        self.groups[id.index()].holding
    }

    pub(crate) fn was_lossless(&self, id: GroupId) -> bool {
        self.groups[id.index()].was_lossless
    }

    /// Charges a frame to its group. A lossless group at its limit starts holding either way.
    #[inline(always)]
    pub(crate) fn charge(&mut self, id: GroupId, cost: Cost) -> Result<(), DropReason> {
        let free = self.free();
        let group = &mut self.groups[id.index()];
        let rules = group.rules;
        let limit = rules.limit.at(free);
        let cell_room = limit.saturating_sub(group.cells.shared).min(free);
        let mut chunk_room = self.shared_chunks.saturating_sub(self.chunks.shared);
        if !rules.lossless {
            chunk_room = chunk_room.min(self.lossy_chunk_limit.saturating_sub(self.lossy_chunks));
        }
        // Each reserved cell has a chunk set aside for it.
        let reserved_room = |used: Tiers| rules.reserved.saturating_sub(used.reserved);
        let cells = Tiers::fill(cost.cells, reserved_room(group.cells), cell_room);
        let chunks = Tiers::fill(cost.chunks, reserved_room(group.chunks), chunk_room);

        if cells.headroom > 0 || chunks.headroom > 0 {
            if !rules.lossless {
                let is_cells = cells.headroom > 0;
                return Err(if is_cells { DropReason::IngressLimit } else { DropReason::NoChunk });
            }
            if !group.holding {
                group.holding = true;
                self.holding.push(id);
                // If the frame is refused below, no release may ever come to look at this group.
                self.first_resume = 0;
            }
            let exceeds = |used: u64, more: u64, size: u64| more > 0 && used + more > size;
            group.needed_peak =
                group.needed_peak.max(group.cells.headroom + group.refused + cells.headroom);
            if exceeds(group.cells.headroom, cells.headroom, rules.headroom) {
                group.refused += cells.headroom;
                return Err(DropReason::HeadroomFull);
            }
            if exceeds(self.cells.headroom, cells.headroom, rules.headroom_pool) {
                return Err(DropReason::HeadroomPoolFull);
            }
            if exceeds(group.chunks.headroom, chunks.headroom, rules.headroom_chunks) {
                return Err(DropReason::NoChunk);
            }
        }

        group.cells.combine(cells, |used, more| used + more);
        group.chunks.combine(chunks, |used, more| used + more);
        self.cells.combine(cells, |used, more| used + more);
        self.chunks.combine(chunks, |used, more| used + more);
        if !rules.lossless {
            self.lossy_chunks += chunks.shared;
        }
        if group.cells.shared > group.peak.shared {
            group.limit_at_peak = limit;
        }
        group.peak.combine(group.cells, u64::max);
        self.peak.combine(self.cells, u64::max);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn release(&mut self, id: GroupId, cost: Cost) {
        let group = &mut self.groups[id.index()];
        let (cells, chunks) =
            (group.cells.repaid_by(cost.cells), group.chunks.repaid_by(cost.chunks));
        group.cells.combine(cells, |used, less| used - less);
        group.chunks.combine(chunks, |used, less| used - less);
        self.cells.combine(cells, |used, less| used - less);
        self.chunks.combine(chunks, |used, less| used - less);
        if !group.rules.lossless {
            self.lossy_chunks -= chunks.shared;
            group.was_lossless &= !group.is_empty();
        }
        if group.holding {
            self.first_resume = self.first_resume.min(group.resumes_at());
        }
    }

    /// Lets go of every holding group that may resume. Any release can raise a dynamic limit.
    #[inline]
    pub(crate) fn resume(&mut self, resumed: impl FnMut(GroupId)) {
        if self.free() >= self.first_resume {
            self.resume_some(resumed);
        }
    }

    #[inline(never)]
    fn resume_some(&mut self, mut resumed: impl FnMut(GroupId)) {
        let free = self.free();
        self.first_resume = u64::MAX;
        self.holding.retain(|&id| {
            let group = &mut self.groups[id.index()];
            let needed = group.resumes_at();
            group.holding = free < needed;
            if group.holding {
                self.first_resume = self.first_resume.min(needed);
            } else {
                group.refused = 0;
                group.rules = group.next_rules.take().unwrap_or(group.rules);
                resumed(id);
            }
            group.holding
        });
    }

    pub(crate) fn headroom_chunks_used(&self, id: GroupId) -> u64 {
        self.groups[id.index()].chunks.headroom
    }

    pub(crate) fn usage(&self, id: GroupId) -> UsageCounters {
        let (group, cell) = (&self.groups[id.index()], self.cell);
        let rules = group.next_rules.filter(|_| !group.holding).unwrap_or(group.rules);
        UsageCounters {
            reserved_used_bytes: group.cells.reserved * cell,
            reserved_peak_bytes: group.peak.reserved * cell,
            reserved_bytes: group.rules.reserved * cell,
            shared_used_bytes: group.cells.shared * cell,
            shared_peak_bytes: group.peak.shared * cell,
            limit_bytes: group.rules.limit.at(self.free()) * cell,
            limit_at_peak_bytes: group.limit_at_peak * cell,
            headroom_used_bytes: group.cells.headroom * cell,
            headroom_peak_bytes: group.peak.headroom * cell,
            headroom_bytes: rules.headroom * cell,
            headroom_needed_bytes: group.needed_peak * cell,
        }
    }

    pub(crate) fn clear_peaks(&mut self) {
        let free = self.free();
        self.peak = self.cells;
        for group in &mut self.groups {
            (group.peak, group.limit_at_peak) = (group.cells, group.rules.limit.at(free));
        }
    }

    pub(crate) fn clear_need(&mut self, id: GroupId) {
        let group = &mut self.groups[id.index()];
        (group.needed_peak, group.refused) = (group.cells.headroom, 0);
    }

    pub(crate) fn counters(&self) -> BufferCounters {
        BufferCounters {
            shared_bytes: self.shared * self.cell,
            shared_used_bytes: self.cells.shared * self.cell,
            shared_peak_bytes: self.peak.shared * self.cell,
            headroom_used_bytes: self.cells.headroom * self.cell,
            headroom_peak_bytes: self.peak.headroom * self.cell,
            chunks_used: self.chunks.reserved + self.chunks.shared + self.chunks.headroom,
            ..BufferCounters::default()
        }
    }
}
