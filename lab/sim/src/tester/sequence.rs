//! Which of a flow's frames have come.

use std::collections::BTreeMap;

/// Past this the oldest is forgotten, and a frame that belongs in it passes for a duplicate.
const MOST_GAPS: usize = 16_384;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arrival {
    InOrder,
    /// After a frame that was sent later, as RFC 4737 has it.
    Reordered,
    Duplicate,
}

pub(super) struct Sequence {
    lowest: u64,
    /// One past the highest number so far.
    pub(super) next: u64,
    /// The end of each run of missing numbers, by its start.
    gaps: BTreeMap<u64, u64>,
}

impl Sequence {
    pub(super) fn starting_at(first: u64) -> Self {
        Self { lowest: first, next: first, gaps: BTreeMap::new() }
    }

    /// How many numbers there are from the lowest to the highest.
    pub(super) fn span(&self) -> u64 {
        self.next - self.lowest
    }

    pub(super) fn add(&mut self, number: u64) -> Arrival {
        if number >= self.next {
            self.miss(self.next, number);
            self.next = number + 1;
            return Arrival::InOrder;
        }
        if number < self.lowest {
            self.miss(number + 1, self.lowest);
            self.lowest = number;
            return Arrival::Reordered;
        }
        let gap = self.gaps.range(..=number).next_back().filter(|(_, end)| number < **end);
        let Some((&start, &end)) = gap else { return Arrival::Duplicate };
        self.gaps.remove(&start);
        self.miss(start, number);
        self.miss(number + 1, end);
        Arrival::Reordered
    }

    fn miss(&mut self, start: u64, end: u64) {
        if start < end {
            self.gaps.insert(start, end);
        }
        if self.gaps.len() > MOST_GAPS {
            self.gaps.pop_first();
        }
    }
}
