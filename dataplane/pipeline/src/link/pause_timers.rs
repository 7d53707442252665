//! The pauses that a port is obeying.

use crate::units::{Duration, PerPriority, Priorities, Priority, Time};

#[derive(Default)]
pub(super) struct PauseTimers {
    /// The priorities that were paused at the last [`Self::expire`].
    running: Priorities,
    timers: PerPriority<Timer>,
}

#[derive(Default)]
struct Timer {
    since: Time,
    until: Time,
    /// Picoseconds of the pauses that have ended.
    total: u128,
}

impl PauseTimers {
    pub(super) fn set(&mut self, priority: Priority, now: Time, until: Time) {
        let was_running = self.expire(now).contains(priority);
        let timer = &mut self.timers[priority];
        if !was_running {
            timer.since = now;
        }
        timer.until = until;
        self.running.set(priority, true);
        self.expire(now);
    }

    /// Ends the pauses that have run out, and returns the rest.
    #[inline]
    pub(super) fn expire(&mut self, now: Time) -> Priorities {
        for priority in self.running {
            let timer = &mut self.timers[priority];
            if timer.until <= now {
                timer.total += timer.until.0 - timer.since.0;
                self.running.set(priority, false);
            }
        }
        self.running
    }

    pub(super) fn since(&self, priority: Priority) -> Option<Time> {
        self.running.contains(priority).then_some(self.timers[priority].since)
    }

    pub(super) fn unbroken(&self, priority: Priority, now: Time) -> Duration {
        let since = self.since(priority).filter(|_| self.timers[priority].until > now);
        since.map_or(Duration::ZERO, |since| now.since(since))
    }

    /// When the first of `priorities` may send.
    #[inline]
    pub(super) fn first_free(&self, priorities: Priorities) -> Time {
        if !priorities.without(self.running).is_empty() {
            return Time::ZERO;
        }
        priorities.map(|priority| self.timers[priority].until).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn total_nanos(&self, priority: Priority, now: Time) -> u64 {
        let timer = &self.timers[priority];
        let open = self.since(priority).map_or(0, |since| now.min(timer.until).since(since).0);
        ((timer.total + u128::from(open)) / 1000) as u64
    }
}
