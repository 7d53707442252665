//! One class on one ingress port: its rules, and what it holds.

use crate::settings::Alpha;
use crate::units::Bytes;

/// An amount of cells or of chunks in each of the three places.
#[derive(Clone, Copy, Default)]
pub(super) struct Tiers {
    pub(super) reserved: u64,
    pub(super) shared: u64,
    pub(super) headroom: u64,
}

impl Tiers {
    /// Spreads `amount` over the room in the first two places, and the rest to headroom.
    #[inline]
    pub(super) fn fill(amount: u16, reserved_room: u64, shared_room: u64) -> Self {
        let reserved = u64::from(amount).min(reserved_room);
        let shared = (u64::from(amount) - reserved).min(shared_room);
        Self { reserved, shared, headroom: u64::from(amount) - reserved - shared }
    }

    /// The parts of `self` that a frame of `amount` pays back.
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

/// A [`Limit`] in cells.
#[derive(Clone, Copy)]
pub(crate) enum Threshold {
    Cells(u64),
    Dynamic(u64),
}

impl Threshold {
    #[inline]
    pub(super) fn at(self, free: u64) -> u64 {
        match self {
            Self::Cells(cells) => cells,
            Self::Dynamic(alpha) => (alpha * free) >> Alpha::FRACTION_BITS,
        }
    }

    /// The fewest free cells at which the threshold reaches `cells`.
    pub(super) fn free_needed(self, cells: u64) -> u64 {
        match self {
            Self::Cells(limit) if limit >= cells => 0,
            Self::Cells(_) => u64::MAX,
            Self::Dynamic(alpha) => (cells << Alpha::FRACTION_BITS).div_ceil(alpha),
        }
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

pub(super) struct Group {
    pub(super) rules: Rules,
    pub(super) cells: Tiers,
    pub(super) chunks: Tiers,
    pub(super) peak: Tiers,
    pub(super) limit_at_peak: u64,
    pub(super) holding: bool,
    /// The cells that it has refused since it began to hold.
    pub(super) refused: u64,
    pub(super) needed_peak: u64,
    /// The rules with smaller headroom that wait for this hold, or the next, to end.
    pub(super) next_rules: Option<Rules>,
    /// Its backlog began while it was lossless.
    pub(super) was_lossless: bool,
}

impl Group {
    pub(super) fn new(rules: Rules, shared: u64) -> Self {
        Self {
            rules,
            cells: Tiers::default(),
            chunks: Tiers::default(),
            peak: Tiers::default(),
            limit_at_peak: rules.limit.at(shared),
            holding: false,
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
        self.next_rules = (self.holding || rules.in_flight < old.in_flight).then_some(rules);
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

    /// The free cells at which this group may resume, or `u64::MAX` if no number will do.
    pub(super) fn resumes_at(&self) -> u64 {
        if !self.rules.lossless {
            0
        } else if self.cells.headroom > 0 || self.chunks.headroom > 0 {
            u64::MAX
        } else if self.cells.shared <= self.rules.resume_floor {
            0
        } else {
            self.rules.limit.free_needed(self.cells.shared + self.rules.resume_offset)
        }
    }
}
