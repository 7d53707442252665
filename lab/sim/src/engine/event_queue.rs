//! The earliest of a fixed number of times, each of which may be changed.

/// Picoseconds of a lab's clock. A lab lasts 100 days at most, which 64 bits hold twice.
pub(super) type Moment = u64;
pub(super) const NEVER: Moment = Moment::MAX;

/// A tournament tree. Unlike a heap it holds no stale entries, and an update does not branch.
pub(super) struct EventQueue {
    /// Each key has a time since `epoch` in its high bits and a slot's number in its low bits, so
    /// that equal times go by slot. The leaves are the second half.
    keys: Box<[u64]>,
    times: Box<[Moment]>,
    epoch: Moment,
}

const SLOT_BITS: u32 = 16;
/// Stands in a key for any time that is more than some four minutes after the epoch.
const FAR: u64 = (u64::MAX >> SLOT_BITS) - 1;

impl EventQueue {
    pub(super) fn new(slots: usize) -> Self {
        Self::of(vec![NEVER; slots])
    }

    pub(super) fn of(mut times: Vec<Moment>) -> Self {
        assert!(
            times.len() <= 1 << SLOT_BITS,
            "a topology has fewer nodes, and a node fewer ports"
        );
        times.resize(times.len().max(1), NEVER);
        let mut queue =
            Self { keys: vec![0; 2 * times.len()].into(), times: times.into(), epoch: 0 };
        queue.rebuild();
        queue
    }

    /// The earliest time and its slot.
    #[inline(always)]
    pub(super) fn first(&self) -> (Moment, usize) {
        let slot = usize::from(self.keys[1] as u16);
        (self.times[slot], slot)
    }

    #[inline(always)]
    pub(super) fn set(&mut self, slot: usize, at: Moment) {
        if std::mem::replace(&mut self.times[slot], at) == at {
            return;
        }
        let (mut place, mut key) = (self.times.len() + slot, self.key(slot, at));
        let pairs = self.keys.as_chunks_mut::<2>().0;
        while place > 1 {
            let pair = &mut pairs[place / 2];
            pair[place & 1] = key;
            key = key.min(pair[!place & 1]);
            place /= 2;
        }
        self.keys[1] = key;
        if at < self.epoch || key >> SLOT_BITS == FAR {
            self.rebuild();
        }
    }

    /// Sets the slot's time if that brings it closer.
    #[inline(always)]
    pub(super) fn advance(&mut self, slot: usize, at: Moment) {
        if at < self.times[slot] {
            self.set(slot, at);
        }
    }

    #[inline(always)]
    fn key(&self, slot: usize, at: Moment) -> u64 {
        (at.wrapping_sub(self.epoch).min(FAR) + u64::from(at == NEVER)) << SLOT_BITS | slot as u64
    }

    /// Makes the earliest time the epoch.
    #[cold]
    fn rebuild(&mut self) {
        let slots = self.times.len();
        self.epoch = self.times.iter().copied().filter(|&at| at < NEVER).min().unwrap_or(0);
        for slot in 0..slots {
            self.keys[slots + slot] = self.key(slot, self.times[slot]);
        }
        for place in (1..slots).rev() {
            self.keys[place] = self.keys[2 * place].min(self.keys[2 * place + 1]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn the_first_is_the_least() {
        let inputs = (1..20_usize, any::<Vec<(usize, u8, u8, bool)>>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(slots, steps)| {
            let (mut queue, mut times) = (EventQueue::new(slots), vec![NEVER; slots]);
            for (slot, at, scale, is_set) in steps {
                let (slot, at) =
                    (slot % slots, [at.into(), u64::from(at) << 47, NEVER][usize::from(scale % 3)]);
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
