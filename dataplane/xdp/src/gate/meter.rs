//! The dataplane's half of a gate: it decides when a class gets its next grant.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::Thread;

use weir_pipeline::Intake;
use weir_pipeline::units::{Bytes, Duration, PerPriority, Priorities, Priority, Time};

use super::Orders;

/// How soon a partly used grant is renewed: the rest may be too little for a long GSO packet.
const TOP_UP_AFTER: Duration = Duration::from_millis(2);
/// How soon an unused grant is renewed: frames lost on the way may have spent its tokens.
const IDLE_TOP_UP_AFTER: Duration = Duration::from_millis(100);

pub struct Meter {
    priorities: Priorities,
    /// The frames in a grant.
    grant: u64,
    most_held: Bytes,
    /// For each priority, the time of its last grant and its frame count then.
    granted: PerPriority<(Time, u64)>,
    grantor: (Arc<Orders>, Thread),
}

impl Meter {
    pub(super) fn new(
        priorities: Priorities,
        grant: u64,
        most_held: Bytes,
        grantor: (Arc<Orders>, Thread),
    ) -> Self {
        Self { priorities, grant, most_held, granted: PerPriority::default(), grantor }
    }

    /// Orders the grants that are due, and returns when the next will be if nothing else happens.
    pub(crate) fn attend(&mut self, intake: impl Fn(Priority) -> Intake, now: Time) -> Time {
        let (mut due, mut next_at) = (Priorities::NONE, Time::NEVER);
        for priority in self.priorities {
            let (Intake { frames, held }, (granted_at, before)) =
                (intake(priority), self.granted[priority]);
            if held > self.most_held {
                continue;
            }
            let mut due_at = match frames - before {
                0 => granted_at + IDLE_TOP_UP_AFTER,
                used if used < self.grant / 4 => granted_at + TOP_UP_AFTER,
                _ => now,
            };
            if due_at <= now {
                due.set(priority, true);
                (self.granted[priority], due_at) = ((now, frames), now + IDLE_TOP_UP_AFTER);
            }
            next_at = next_at.min(due_at);
        }
        if !due.is_empty() {
            self.grantor.0.due.fetch_or(due.0, Ordering::AcqRel);
            self.grantor.1.unpark();
        }
        next_at
    }
}
