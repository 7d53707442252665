//! The earliest of a fixed number of times, each of which may be changed.

use weir_pipeline::units::Time;

/// A tournament tree. Unlike a heap it holds no stale entries, and an update does not branch.
pub(super) struct EventQueue {
    /// Each key has a time in its high bits and a slot's number in its low bits, so that equal
    /// times go by slot. The leaves are the second half.
    keys: Box<[u128]>,
}

const SLOT_BITS: u32 = 32;
const LATEST: u128 = u128::MAX >> SLOT_BITS;

impl EventQueue {
    pub(super) fn new(slots: usize) -> Self {
        Self { keys: vec![u128::MAX; 2 * slots.max(1)].into() }
    }

    /// The earliest time and its slot. With none, the time is later than any other.
    #[inline]
    pub(super) fn first(&self) -> (Time, usize) {
        (Time(self.keys[1] >> SLOT_BITS), self.keys[1] as u32 as usize)
    }

    #[inline]
    pub(super) fn set(&mut self, slot: usize, at: Time) {
        let (mut place, mut key) = self.leaf(slot, at);
        while place > 1 {
            self.keys[place] = key;
            key = std::hint::select_unpredictable(
                self.keys[place ^ 1] < key,
                self.keys[place ^ 1],
                key,
            );
            place /= 2;
        }
        self.keys[1] = key;
    }

    /// Sets the slot's time if that brings it closer.
    #[inline]
    pub(super) fn advance(&mut self, slot: usize, at: Time) {
        let (mut place, key) = self.leaf(slot, at);
        while place > 0 && key < self.keys[place] {
            self.keys[place] = key;
            place /= 2;
        }
    }

    #[inline]
    fn leaf(&self, slot: usize, at: Time) -> (usize, u128) {
        (self.keys.len() / 2 + slot, at.0.min(LATEST) << SLOT_BITS | slot as u128)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn the_first_is_the_least() {
        let inputs = (1..20_usize, any::<Vec<(usize, u8, bool)>>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(slots, steps)| {
            let (mut queue, mut times) = (EventQueue::new(slots), vec![Time::NEVER; slots]);
            for (slot, at, is_set) in steps {
                let (slot, at) = (slot % slots, Time(at.into()));
                if is_set {
                    queue.set(slot, at)
                } else {
                    queue.advance(slot, at)
                }
                times[slot] = if is_set { at } else { at.min(times[slot]) };
                prop_assert_eq!(Some(queue.first()), times.iter().copied().zip(0..).min());
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
