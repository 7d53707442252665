//! Shared buffer accounting: who uses which cells and chunks, and who must send XOFF.
//!
//! A priority group (PG in SONiC) is one class on one ingress port. It fills its reserved space,
//! then the shared buffer up to its limit, then its headroom, and frees them in the opposite order.

mod group;
mod survey;

use group::{PriorityGroup, Rules, Tiers};
pub(crate) use survey::EgressState;
use survey::Survey;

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

impl Cost {
    /// A frame of the kernel's takes no buffer, and a chunk that is set aside for such frames.
    pub(crate) const OF_KERNEL: Self = Self { cells: 0, chunks: 1 };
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
    survey: Survey,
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
        self.size_survey();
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

    /// Whether the group holds nothing, and could take a frame without its headroom.
    #[inline]
    pub(crate) fn is_idle_with_room(&self, id: PriorityGroupId, cost: Cost) -> bool {
        let group = &self.groups[id.index()];
        let has_room =
            || self.place(id, cost, self.ingress_limit(id)).map(|it| it.headroom) == [0; 2];
        group.is_empty() && !group.is_xoff && has_room()
    }

    /// The most that the group has held without its headroom.
    pub(crate) fn peak_bytes(&self, id: PriorityGroupId) -> u64 {
        let peak = self.groups[id.index()].peak;
        (peak.reserved + peak.shared) * self.cell
    }

    /// Where a frame's cells would go, and its chunks.
    #[inline(always)]
    fn place(&self, id: PriorityGroupId, cost: Cost, limit: u64) -> [Tiers; 2] {
        let group = &self.groups[id.index()];
        let cell_room = limit.saturating_sub(group.cells.shared).min(self.free_cells());
        let mut chunk_room = self.shared_chunks.saturating_sub(self.chunks.shared);
        if !group.rules.lossless {
            chunk_room = chunk_room.min(self.lossy_chunk_limit.saturating_sub(self.lossy_chunks));
        }
        // Each reserved cell has a chunk set aside for it.
        let reserved_room = |used: Tiers| group.rules.reserved.saturating_sub(used.reserved);
        [
            Tiers::fill(cost.cells, reserved_room(group.cells), cell_room),
            Tiers::fill(cost.chunks, reserved_room(group.chunks), chunk_room),
        ]
    }

    /// Charges a frame to its group. A lossless group past its limit enters XOFF, even if the frame
    /// is dropped.
    #[inline(always)]
    pub(crate) fn charge(&mut self, id: PriorityGroupId, cost: Cost) -> Result<(), DropReason> {
        let limit = self.ingress_limit(id);
        let [cells, chunks] = self.place(id, cost, limit);
        let group = &mut self.groups[id.index()];
        let rules = group.rules;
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
                None => {
                    let needed = group.resumes_at();
                    (needed, free < needed)
                }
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

#[cfg(test)]
mod tests {
    use weir_classifier::PortTable;

    use super::*;
    use crate::settings::{Alpha, LinkSettings};
    use crate::units::Rate;
    use crate::wire::ethernet::Mac;

    const A: PriorityGroupId = PriorityGroupId { port: PortId(0), priority: Priority::new(3) };
    const B: PriorityGroupId = PriorityGroupId { port: PortId(1), ..A };

    /// In cells: 2 reserved, 3 of headroom, and XON 2 below the limit.
    fn lossless(limit: Limit) -> ClassSettings {
        ClassSettings {
            lossless: true,
            reserved: Bytes(200),
            limit,
            resume_offset: Bytes(200),
            headroom: Bytes(300),
            headroom_chunks: u64::MAX,
            ..ClassSettings::default()
        }
    }

    fn lossy(limit: Limit) -> ClassSettings {
        ClassSettings { lossless: false, ..lossless(limit) }
    }

    /// Two ports that share 20 cells of 100 B.
    fn settings(class: ClassSettings) -> Settings {
        let link = LinkSettings::new(Mac::default(), Rate::GIGABIT, 1500);
        let mut port = PortSettings::new(String::new(), link, 1500, PortTable::new(0));
        port.classes[A.priority] = class;
        Settings::new(vec![port; 2], Bytes(2000), Bytes(100))
    }

    fn configured(settings: &Settings) -> Ledger {
        let mut ledger = Ledger::default();
        ledger.configure(settings);
        ledger
    }

    fn frame(cells: u16) -> Cost {
        Cost { cells, chunks: 1 }
    }

    /// Reserved, shared and headroom cells.
    fn used(ledger: &Ledger, id: PriorityGroupId) -> [u64; 3] {
        let Tiers { reserved, shared, headroom } = ledger.groups[id.index()].cells;
        [reserved, shared, headroom]
    }

    /// Charges frames of one cell.
    #[track_caller]
    fn receive(ledger: &mut Ledger, id: PriorityGroupId, frames: usize) {
        for _ in 0..frames {
            assert_eq!(ledger.charge(id, frame(1)), Ok(()));
        }
    }

    /// Releases frames of one cell, and returns the groups that send XON.
    fn send(ledger: &mut Ledger, id: PriorityGroupId, frames: usize) -> Vec<PriorityGroupId> {
        let mut resumed = Vec::new();
        for _ in 0..frames {
            ledger.release(id, frame(1));
            ledger.resume(|group| resumed.push(group));
        }
        resumed
    }

    #[test]
    fn a_frame_takes_whole_cells() {
        let ledger = configured(&settings(ClassSettings::default()));
        assert_eq!([60, 100, 101].map(|length| ledger.cost(length, 1).cells), [1, 1, 2]);
    }

    #[test]
    fn reserved_fills_first_and_headroom_empties_first() {
        let mut ledger = configured(&settings(lossless(Limit::Static(Bytes(400)))));
        for (cells, expected) in [(1, [1, 0, 0]), (2, [2, 1, 0]), (2, [2, 3, 0]), (3, [2, 4, 2])] {
            assert_eq!(ledger.charge(A, frame(cells)), Ok(()));
            assert_eq!(used(&ledger, A), expected);
        }
        assert_eq!(ledger.free_cells(), 16);
        for (cells, expected) in [(1, [2, 4, 1]), (2, [2, 3, 0]), (2, [2, 1, 0]), (3, [0, 0, 0])] {
            ledger.release(A, frame(cells));
            assert_eq!(used(&ledger, A), expected);
        }
        assert_eq!((ledger.free_cells(), ledger.counters().chunks_used), (20, 0));
    }

    #[test]
    fn a_static_limit_sends_xoff_above_it_and_xon_the_offset_below() {
        let mut ledger = configured(&settings(lossless(Limit::Static(Bytes(500)))));
        assert_eq!((ledger.points(A).xoff_bytes, ledger.points(A).xon_bytes), (700, 500));
        receive(&mut ledger, A, 7);
        assert!(!ledger.is_xoff(A));
        receive(&mut ledger, A, 1);
        assert!(ledger.is_xoff(A));
        assert_eq!(send(&mut ledger, A, 2), []);
        assert_eq!(send(&mut ledger, A, 1), [A]);
        assert_eq!((used(&ledger, A), ledger.is_xoff(A)), ([2, 3, 0], false));
    }

    #[test]
    fn the_floor_sends_xon_before_a_large_offset_would() {
        let class = lossless(Limit::Static(Bytes(500)));
        let class = ClassSettings { resume_offset: Bytes(500), resume_floor: Bytes(200), ..class };
        let mut ledger = configured(&settings(class));
        receive(&mut ledger, A, 8);
        assert_eq!(send(&mut ledger, A, 3), []);
        assert_eq!(send(&mut ledger, A, 1), [A]);
        assert_eq!(used(&ledger, A), [2, 2, 0]);
    }

    #[test]
    fn a_dynamic_limit_gives_one_group_alpha_over_one_plus_alpha() {
        // XON needs shared + 2 <= alpha * (20 - shared).
        for (alpha, at_xoff, at_xon) in [(0.25, 4, 2), (1.0, 10, 9), (4.0, 16, 15)] {
            let mut ledger = configured(&settings(lossless(Limit::Dynamic(Alpha::new(alpha)))));
            receive(&mut ledger, A, 2 + at_xoff);
            assert!(!ledger.is_xoff(A), "{alpha}");
            receive(&mut ledger, A, 1);
            assert!(ledger.is_xoff(A), "{alpha}");
            assert_eq!(send(&mut ledger, A, at_xoff - at_xon), [], "{alpha}");
            assert_eq!(send(&mut ledger, A, 1), [A], "{alpha}");
        }
    }

    #[test]
    fn one_groups_release_raises_anothers_dynamic_limit() {
        let mut ledger = configured(&settings(lossless(Limit::Dynamic(Alpha::new(1.0)))));
        // B leaves 12 cells, of which A gets half.
        receive(&mut ledger, B, 10);
        receive(&mut ledger, A, 9);
        assert_eq!((used(&ledger, B), used(&ledger, A)), ([2, 8, 0], [2, 6, 1]));
        // With its headroom drained, A needs 6 + 2 cells to be free, and 6 are.
        assert_eq!(send(&mut ledger, A, 1), []);
        assert_eq!(send(&mut ledger, B, 1), []);
        assert_eq!(send(&mut ledger, B, 1), [A]);
    }

    #[test]
    fn a_lossy_group_drops_at_its_limit_and_never_pauses() {
        let mut ledger = configured(&settings(lossy(Limit::Static(Bytes(400)))));
        receive(&mut ledger, A, 5);
        assert_eq!(ledger.charge(A, frame(2)), Err(DropReason::IngressLimit));
        assert_eq!((used(&ledger, A), ledger.is_xoff(A)), ([2, 3, 0], false));
        receive(&mut ledger, A, 1);
    }

    #[test]
    fn a_full_buffer_leaves_a_group_its_reserved_space() {
        let mut ledger = configured(&settings(lossy(Limit::Static(Bytes(9000)))));
        receive(&mut ledger, A, 22);
        receive(&mut ledger, B, 2);
        for id in [A, B] {
            assert_eq!(ledger.charge(id, frame(1)), Err(DropReason::IngressLimit));
        }
    }

    #[test]
    fn full_headroom_drops_and_notes_what_would_have_been_enough() {
        let mut ledger = configured(&settings(lossless(Limit::Static(Bytes(0)))));
        receive(&mut ledger, A, 5);
        for needed in [400, 500] {
            assert_eq!(ledger.charge(A, frame(1)), Err(DropReason::HeadroomFull));
            assert_eq!(ledger.usage(A).headroom_needed_bytes, needed);
        }
        assert_eq!(used(&ledger, A), [2, 0, 3]);
    }

    #[test]
    fn a_headroom_pool_caps_the_groups_together() {
        let mut settings = settings(lossless(Limit::Static(Bytes(0))));
        settings.buffer.headroom_pool = Some(Bytes(400));
        let mut ledger = configured(&settings);
        receive(&mut ledger, A, 5);
        receive(&mut ledger, B, 3);
        assert_eq!(ledger.charge(B, frame(1)), Err(DropReason::HeadroomPoolFull));
    }

    #[test]
    fn chunks_can_run_out_before_cells() {
        let limit = Limit::Static(Bytes(2000));
        // Two reserved chunks and a shared one, and for a lossless class one of headroom.
        for (class, fit) in [(lossy(limit), 3), (lossless(limit), 4)] {
            let is_lossless = class.lossless;
            let mut settings = settings(ClassSettings { headroom_chunks: 1, ..class });
            settings.buffer.shared_chunks = 1;
            let mut ledger = configured(&settings);
            receive(&mut ledger, A, fit);
            assert_eq!(ledger.is_xoff(A), is_lossless);
            assert_eq!(ledger.charge(A, frame(1)), Err(DropReason::NoChunk));
        }
    }
}
