//! The pauses that a port asks of its peer: XOFF, refresh and XON.

use crate::units::{Duration, PerPriority, Priorities, Priority, Time};
use crate::wire::pause::Pfc;

#[derive(Default)]
pub(super) struct PauseSender {
    wanted: Priorities,
    /// What the peer was last told.
    told: Priorities,
    refresh_at: Time,
    since: PerPriority<Time>,
    /// Picoseconds of the holds that have ended.
    total: PerPriority<u128>,
}

impl PauseSender {
    #[inline]
    pub(super) fn set(&mut self, priority: Priority, hold: bool, now: Time) {
        match (self.wanted.contains(priority), hold) {
            (false, true) => self.since[priority] = now,
            (true, false) => self.total[priority] += now.0 - self.since[priority].0,
            _ => return,
        }
        self.wanted.set(priority, hold);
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

    /// One frame carries every priority that is held, and every one just let go.
    #[inline]
    pub(super) fn due(&self, quanta: u16, now: Time) -> Option<Pfc> {
        (self.deadline() <= now).then(|| Pfc {
            enabled: Priorities(self.wanted.0 | self.told.0),
            ..Pfc::new(self.wanted, quanta)
        })
    }

    /// Refreshing at a quarter of the length survives a lost frame or a stall.
    pub(super) fn sent(&mut self, now: Time, length: Duration) {
        self.told = self.wanted;
        self.refresh_at = now + Duration((length.0 / 4).max(1));
    }

    pub(super) fn total_nanos(&self, priority: Priority, now: Time) -> u64 {
        let open =
            if self.wanted.contains(priority) { now.since(self.since[priority]).0 } else { 0 };
        ((self.total[priority] + u128::from(open)) / 1000) as u64
    }
}
