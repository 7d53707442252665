//! A rate limit, kept as the time until which its allowance is spent (the GCRA of ITU-T I.371).

use crate::units::{Duration, Time};

#[derive(Clone, Copy, Default)]
pub(crate) struct Policer {
    spent_until: Time,
}

impl Policer {
    /// Lets one through for each `interval`, and `burst`'s worth at once.
    pub(crate) fn allows(&mut self, interval: Duration, burst: Duration, now: Time) -> bool {
        let has_room = self.spent_until <= now + burst;
        if has_room {
            self.spent_until = self.spent_until.max(now) + interval;
        }
        has_room
    }
}
