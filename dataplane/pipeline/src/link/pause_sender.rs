//! The pauses that a port asks of its peer: XOFF, refresh and XON.

use crate::units::{Duration, PerPriority, Priorities, Priority, Time};
use crate::wire::pause::Pfc;

#[derive(Default)]
pub(super) struct PauseSender {
    wanted: Priorities,
    /// The priorities that the last PFC frame paused.
    told: Priorities,
    refresh_at: Time,
    /// After this the refresh is so late that the peer is not to blame for what arrives.
    lapses_at: Time,
    /// When each XOFF that still stands first went out.
    told_at: PerPriority<Time>,
    since: PerPriority<Time>,
    /// Picoseconds in XOFF, up to the last XON.
    total: PerPriority<u128>,
}

impl PauseSender {
    #[inline]
    pub(super) fn set(&mut self, priority: Priority, is_xoff: bool, now: Time) {
        match (self.wanted.contains(priority), is_xoff) {
            (false, true) => self.since[priority] = now,
            (true, false) => self.total[priority] += now.0 - self.since[priority].0,
            _ => return,
        }
        self.wanted.set(priority, is_xoff);
    }

    /// Makes the next refresh due now.
    pub(super) fn repeat(&mut self) {
        self.refresh_at = Time::ZERO;
    }

    #[inline]
    pub(super) fn deadline(&self) -> Time {
        if self.wanted != self.told {
            Time::ZERO
        } else if self.wanted.is_empty() {
            Time::NEVER
        } else {
            self.refresh_at
        }
    }

    /// One frame carries XOFF for every paused priority, and XON for every one just resumed.
    #[inline]
    pub(super) fn due(&self, quanta: u16, now: Time) -> Option<Pfc> {
        (self.deadline() <= now).then(|| Pfc {
            enabled: Priorities(self.wanted.0 | self.told.0),
            ..Pfc::new(self.wanted, quanta)
        })
    }

    /// Refreshing at a quarter of the length survives a lost frame or a stall.
    pub(super) fn sent(&mut self, now: Time, length: Duration) {
        let standing = if now > self.lapses_at { Priorities::NONE } else { self.told };
        for priority in self.wanted.without(standing) {
            self.told_at[priority] = now;
        }
        self.told = self.wanted;
        self.refresh_at = now + Duration((length.0 / 4).max(1));
        self.lapses_at = now + Duration(length.0 / 2);
    }

    /// For how long an XOFF has been in force at the peer.
    pub(super) fn standing_for(&self, priority: Priority, now: Time) -> Duration {
        let stands = self.told.and(self.wanted).contains(priority) && now <= self.lapses_at;
        if stands { now.since(self.told_at[priority]) } else { Duration::ZERO }
    }

    pub(super) fn total_nanos(&self, priority: Priority, now: Time) -> u64 {
        let open =
            if self.wanted.contains(priority) { now.since(self.since[priority]).0 } else { 0 };
        ((self.total[priority] + u128::from(open)) / 1000) as u64
    }
}
