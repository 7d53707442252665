//! Chooses which class a port sends next.

use crate::settings::Service;
use crate::units::{PerPriority, Priorities, Priority};

/// The heaviest class's share of a round, in wire bytes. Small, so that classes interleave.
const LARGEST_QUANTUM: i64 = 2048;

/// Strict priority over deficit-weighted round robin.
///
/// A class sends while its deficit is positive and may overdraw, so the choice needs no frame
/// length. An idle class earns nothing.
#[derive(Default)]
pub struct ClassScheduler {
    strict: Priorities,
    quantum: PerPriority<i64>,
    deficit: PerPriority<i64>,
    /// The class whose turn it is.
    turn: Priority,
    /// Whether the last choice was among several. A class that is alone is not charged.
    is_contested: bool,
}

impl ClassScheduler {
    pub fn configure(&mut self, services: &PerPriority<Service>) {
        let weights = PerPriority::from_fn(|priority| match services[priority] {
            Service::Strict => 1,
            Service::Weight(weight) => i64::from(weight),
        });
        let heaviest = Priorities::ALL.map(|priority| weights[priority]).max().unwrap_or(1);
        let unit = (LARGEST_QUANTUM / heaviest).max(1);
        self.strict = services.select(|&service| service == Service::Strict);
        self.quantum = PerPriority::from_fn(|priority| weights[priority] * unit);
    }

    /// The class to serve, of those that hold frames and are not paused.
    #[inline]
    pub fn choose(&mut self, ready: Priorities) -> Option<Priority> {
        if let Some(priority) = ready.and(self.strict).highest() {
            return Some(priority);
        }
        self.is_contested = ready.0 & ready.0.wrapping_sub(1) != 0;
        if self.is_contested { Some(self.take_turns(ready)) } else { ready.highest() }
    }

    fn take_turns(&mut self, ready: Priorities) -> Priority {
        loop {
            let in_turn = Priorities(ready.0.rotate_right(self.turn.get().into()));
            let mut classes = in_turn.map(|step| Priority::new(self.turn.get() + step.get()));
            if let Some(priority) = classes.find(|&priority| self.deficit[priority] > 0) {
                self.turn = priority;
                return priority;
            }
            self.skip_rounds(ready);
        }
    }

    /// Charges the class for a frame that it sent.
    #[inline]
    pub fn charge(&mut self, priority: Priority, wire_bytes: u32) {
        if self.is_contested && !self.strict.contains(priority) {
            self.deficit[priority] -= i64::from(wire_bytes);
        }
    }

    /// Gives the ready classes as many rounds as the first of them needs to get out of debt.
    #[inline]
    fn skip_rounds(&mut self, ready: Priorities) {
        let needed = |priority| -self.deficit[priority] / self.quantum[priority] + 1;
        let rounds = ready.map(needed).min().unwrap_or(1);
        for priority in ready {
            self.deficit[priority] += rounds * self.quantum[priority];
        }
    }
}
