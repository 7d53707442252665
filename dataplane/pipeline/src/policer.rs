//! A rate limit, kept as the time until which its allowance is spent (the GCRA of ITU-T I.371).

use crate::units::{Duration, Time};

#[derive(Clone, Copy, Default)]
pub(crate) struct Policer {
    spent_until: Time,
}

impl Policer {
    pub(crate) fn has_room(self, burst: Duration, now: Time) -> bool {
        self.spent_until <= now + burst
    }

    pub(crate) fn spend(&mut self, cost: Duration, now: Time) {
        self.spent_until = self.spent_until.max(now) + cost;
    }

    /// Lets one through for each `interval`, and `burst`'s worth at once.
    pub(crate) fn allows(&mut self, interval: Duration, burst: Duration, now: Time) -> bool {
        let has_room = self.has_room(burst, now);
        if has_room {
            self.spend(interval, now);
        }
        has_room
    }
}
