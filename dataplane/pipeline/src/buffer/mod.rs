//! Shared buffer accounting: who uses which cells and chunks, and who must send XOFF.
//!
//! A priority group (PG in SONiC) is one class on one ingress port. It fills its reserved space,
//! then the shared buffer up to its limit, then its headroom, and frees them in the opposite order.

mod group;

use group::{PriorityGroup, Rules, Tiers};

use crate::buffer_policy::{BufferPolicy, Queue, SharedPolicy, Side, Threshold, Thresholds};
use crate::counters::{BufferCounters, DropReason, Points, UsageCounters};
use crate::settings::{ClassSettings, Limit, PortSettings, Settings};
use crate::units::{Bytes, PortId, Priorities, Priority};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PriorityGroupId {
    pub(crate) port: PortId,
    pub(crate) priority: Priority,
}

impl PriorityGroupId {
    #[inline]
    pub(crate) fn index(self) -> usize {
        self.port.index() * 8 + usize::from(self.priority.get())
    }
}

impl PortId {
    #[inline]
    pub(crate) fn with(self, priority: Priority) -> PriorityGroupId {
        PriorityGroupId { port: self, priority }
    }
}

/// The buffer that one frame takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    pub(crate) cells: u16,
    pub(crate) chunks: u16,
}

/// The use of one switch's buffer, in cells.
#[derive(Default)]
pub struct Ledger {
    policy: Option<SharedPolicy>,
    cell: u64,
    shared: u64,
    headroom_pool: u64,
    shared_chunks: u64,
    lossy_chunk_limit: u64,
    groups: Vec<PriorityGroup>,
    cells: Tiers,
    chunks: Tiers,
    peak: Tiers,
    lossy_chunks: u64,
    /// The groups that are pausing their peers.
    xoff_groups: Vec<PriorityGroupId>,
    /// No group can send XON with fewer free cells than this, which spares most releases a search.
    /// A custom policy may go by anything, so under one it is 0 while any group is in XOFF.
    first_resume: u64,
}

impl Ledger {
    /// Takes new sizes and limits, and keeps what is charged.
    pub(crate) fn configure(&mut self, settings: &Settings) {
        let buffer = &settings.buffer;
        self.policy = settings.buffer_policy.clone();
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
                None => self.groups.push(PriorityGroup::new(rules, self.shared)),
            }
        }
        let lossy = self.groups.iter().filter(|group| !group.rules.lossless);
        self.lossy_chunks = lossy.map(|group| group.chunks.shared).sum();
        self.xoff_groups.reserve(self.groups.len());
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
            Limit::Static(size) => Threshold::Static(size.0.div_ceil(self.cell)),
            Limit::Dynamic(alpha) => Threshold::Dynamic(alpha),
        }
    }

    #[inline]
    pub(crate) fn cost(&self, length: usize, chunks: u32) -> Cost {
        Cost { cells: (length as u32).div_ceil(self.cell as u32) as u16, chunks: chunks as u16 }
    }

    pub fn cell_size(&self) -> Bytes {
        Bytes(self.cell)
    }

    /// The size of the shared buffer.
    pub fn shared_cells(&self) -> u64 {
        self.shared
    }

    /// Each port's use of the shared buffer for frames that came in by it with this priority.
    pub fn ingress_cells(&self, priority: Priority) -> impl Iterator<Item = (PortId, u64)> {
        let ports = PortId::range(self.groups.len() / 8);
        ports.map(move |port| (port, self.groups[port.with(priority).index()].cells.shared))
    }

    /// The default policy is called directly, which keeps it inline.
    #[inline(always)]
    fn limit(&self, queue: Queue) -> u64 {
        match &self.policy {
            None => Thresholds.limit(&queue, self),
            Some(policy) => self.ask(policy, queue),
        }
    }

    #[cold]
    fn ask(&self, policy: &SharedPolicy, queue: Queue) -> u64 {
        policy.0.limit(&queue, self).min(u64::MAX / self.cell / 2)
    }

    #[inline(always)]
    fn ingress_limit(&self, id: PriorityGroupId) -> u64 {
        let threshold = self.groups[id.index()].rules.limit;
        self.limit(Queue { port: id.port, priority: id.priority, side: Side::Ingress, threshold })
    }

    /// What is left of the shared buffer.
    #[inline]
    pub fn free_cells(&self) -> u64 {
        self.shared.saturating_sub(self.cells.shared)
    }

    #[inline]
    pub(crate) fn fits_egress(
        &self,
        id: PriorityGroupId,
        threshold: Threshold,
        cells: u64,
    ) -> bool {
        cells
            <= self.limit(Queue {
                port: id.port,
                priority: id.priority,
                side: Side::Egress,
                threshold,
            })
    }

    #[inline]
    pub(crate) fn is_xoff(&self, id: PriorityGroupId) -> bool {
        self.groups[id.index()].is_xoff
    }

    pub(crate) fn was_lossless(&self, id: PriorityGroupId) -> bool {
        self.groups[id.index()].was_lossless
    }

    /// Charges a frame to its group. A lossless group past its limit enters XOFF, even if the frame
    /// is dropped.
    #[inline(always)]
    pub(crate) fn charge(&mut self, id: PriorityGroupId, cost: Cost) -> Result<(), DropReason> {
        let (free, limit) = (self.free_cells(), self.ingress_limit(id));
        let group = &mut self.groups[id.index()];
        let rules = group.rules;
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
            if !group.is_xoff {
                group.is_xoff = true;
                self.xoff_groups.push(id);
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
    pub(crate) fn release(&mut self, id: PriorityGroupId, cost: Cost) {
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
        if group.is_xoff {
            self.first_resume = self.first_resume.min(group.resumes_at());
        }
    }

    /// Calls `resumed` for each group that may now send XON. Any release can raise a dynamic limit.
    #[inline]
    pub(crate) fn resume(&mut self, resumed: impl FnMut(PriorityGroupId)) {
        if self.free_cells() >= self.first_resume {
            self.resume_some(resumed);
        }
    }

    #[inline(never)]
    fn resume_some(&mut self, mut resumed: impl FnMut(PriorityGroupId)) {
        let (free, mut groups) = (self.free_cells(), std::mem::take(&mut self.xoff_groups));
        self.first_resume = u64::MAX;
        groups.retain(|&id| {
            let group = &self.groups[id.index()];
            let (needed, stays) = match self.policy {
                None => (group.resumes_at(), free < group.resumes_at()),
                Some(_) => {
                    (0, group.limit_for_xon().is_none_or(|limit| self.ingress_limit(id) < limit))
                }
            };
            let group = &mut self.groups[id.index()];
            group.is_xoff = stays;
            if stays {
                self.first_resume = self.first_resume.min(needed);
            } else {
                group.refused = 0;
                group.rules = group.next_rules.take().unwrap_or(group.rules);
                resumed(id);
            }
            stays
        });
        self.xoff_groups = groups;
    }

    /// Where the group sends XOFF or drops, and where it sends XON, with its reserved space.
    pub(crate) fn points(&self, id: PriorityGroupId) -> Points {
        let (PriorityGroup { rules, limit_at_peak, .. }, limit) =
            (&self.groups[id.index()], self.ingress_limit(id));
        let bytes = |shared: u64| (rules.reserved + shared) * self.cell;
        Points {
            xoff_bytes: bytes(limit),
            xoff_at_peak_bytes: bytes(*limit_at_peak),
            xon_bytes: bytes(limit.saturating_sub(rules.resume_offset).max(rules.resume_floor)),
        }
    }

    pub(crate) fn headroom_chunks_used(&self, id: PriorityGroupId) -> u64 {
        self.groups[id.index()].chunks.headroom
    }

    pub(crate) fn usage(&self, id: PriorityGroupId) -> UsageCounters {
        let (group, cell) = (&self.groups[id.index()], self.cell);
        let rules = group.next_rules.filter(|_| !group.is_xoff).unwrap_or(group.rules);
        UsageCounters {
            reserved_used_bytes: group.cells.reserved * cell,
            reserved_peak_bytes: group.peak.reserved * cell,
            reserved_bytes: group.rules.reserved * cell,
            shared_used_bytes: group.cells.shared * cell,
            shared_peak_bytes: group.peak.shared * cell,
            limit_bytes: self.ingress_limit(id) * cell,
            limit_at_peak_bytes: group.limit_at_peak * cell,
            headroom_used_bytes: group.cells.headroom * cell,
            headroom_peak_bytes: group.peak.headroom * cell,
            headroom_bytes: rules.headroom * cell,
            headroom_needed_bytes: group.needed_peak * cell,
        }
    }

    pub(crate) fn clear_peaks(&mut self) {
        self.peak = self.cells;
        for port in PortId::range(self.groups.len() / 8) {
            for id in Priorities::ALL.map(|priority| port.with(priority)) {
                let limit = self.ingress_limit(id);
                let group = &mut self.groups[id.index()];
                (group.peak, group.limit_at_peak) = (group.cells, limit);
            }
        }
    }

    pub(crate) fn clear_need(&mut self, id: PriorityGroupId) {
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
