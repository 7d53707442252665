//! A priority group: one class on one ingress port, with its limits and its use of the buffer.

use crate::buffer_policy::Threshold;
use crate::units::Bytes;

/// Cells or chunks in reserved space, in the shared buffer and in headroom.
#[derive(Clone, Copy, Default)]
pub(super) struct Tiers {
    pub(super) reserved: u64,
    pub(super) shared: u64,
    pub(super) headroom: u64,
}

impl Tiers {
    /// Takes `amount` from reserved space, then from the shared buffer, and the rest from headroom.
    #[inline]
    pub(super) fn fill(amount: u16, reserved_room: u64, shared_room: u64) -> Self {
        let reserved = u64::from(amount).min(reserved_room);
        let shared = (u64::from(amount) - reserved).min(shared_room);
        Self { reserved, shared, headroom: u64::from(amount) - reserved - shared }
    }

    /// What a departing frame frees. Headroom goes first, so that it is ready for the next XOFF.
    #[inline]
    pub(super) fn repaid_by(self, amount: u16) -> Self {
        let headroom = u64::from(amount).min(self.headroom);
        let shared = (u64::from(amount) - headroom).min(self.shared);
        Self { reserved: u64::from(amount) - headroom - shared, shared, headroom }
    }

    #[inline]
    pub(super) fn combine(&mut self, other: Self, with: impl Fn(u64, u64) -> u64) {
        self.reserved = with(self.reserved, other.reserved);
        self.shared = with(self.shared, other.shared);
        self.headroom = with(self.headroom, other.headroom);
    }
}

/// A group's settings in cells.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub(super) lossless: bool,
    pub(super) reserved: u64,
    pub(super) limit: Threshold,
    pub(super) resume_offset: u64,
    pub(super) resume_floor: u64,
    pub(super) headroom: u64,
    pub(super) headroom_pool: u64,
    pub(super) headroom_chunks: u64,
    /// What the link brings in the time that a pause takes to act.
    pub(super) in_flight: Bytes,
}

pub(super) struct PriorityGroup {
    pub(super) rules: Rules,
    pub(super) cells: Tiers,
    pub(super) chunks: Tiers,
    pub(super) peak: Tiers,
    pub(super) limit_at_peak: u64,
    pub(super) is_xoff: bool,
    /// The cells dropped since XOFF, which count towards the headroom that would have been enough.
    pub(super) refused: u64,
    pub(super) needed_peak: u64,
    /// Rules that take effect at the next XON, because frames in flight rely on the old headroom.
    pub(super) next_rules: Option<Rules>,
    /// The class became lossy while it had a backlog, so its drops are blamed on that change.
    pub(super) was_lossless: bool,
}

impl PriorityGroup {
    pub(super) fn new(rules: Rules, shared: u64) -> Self {
        Self {
            rules,
            cells: Tiers::default(),
            chunks: Tiers::default(),
            peak: Tiers::default(),
            limit_at_peak: rules.limit.at(shared),
            is_xoff: false,
            refused: 0,
            needed_peak: 0,
            next_rules: None,
            was_lossless: false,
        }
    }

    /// Frames that are on their way keep the headroom that they were promised: after an XOFF, and
    /// on a link that has just become slower or shorter.
    pub(super) fn set_rules(&mut self, rules: Rules) {
        let old = std::mem::replace(&mut self.rules, rules);
        self.was_lossless =
            !rules.lossless && (old.lossless || self.was_lossless) && !self.is_empty();
        self.next_rules = (self.is_xoff || rules.in_flight < old.in_flight).then_some(rules);
        if self.next_rules.is_some() {
            self.rules.headroom = rules.headroom.max(old.headroom);
            self.rules.headroom_pool = rules.headroom_pool.max(old.headroom_pool);
            self.rules.headroom_chunks = rules.headroom_chunks.max(old.headroom_chunks);
        }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.cells.reserved + self.cells.shared + self.cells.headroom == 0
    }

    /// The lowest limit at which the group may send XON: 0 for any, and `None` until its headroom
    /// has drained. This is the rule of SAI's `xon` and `xon_offset`.
    #[inline]
    pub(super) fn limit_for_xon(&self) -> Option<u64> {
        if !self.rules.lossless {
            Some(0)
        } else if self.cells.headroom > 0 || self.chunks.headroom > 0 {
            None
        } else if self.cells.shared <= self.rules.resume_floor {
            Some(0)
        } else {
            Some(self.cells.shared + self.rules.resume_offset)
        }
    }

    /// The free shared cells that the group needs for XON, or `u64::MAX` if no number will do.
    pub(super) fn resumes_at(&self) -> u64 {
        self.limit_for_xon().map_or(u64::MAX, |limit| self.rules.limit.free_needed(limit))
    }
}
