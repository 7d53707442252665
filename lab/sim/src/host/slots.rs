//! A list whose items keep their places when others are freed.

use std::ops::{Index, IndexMut};

/// A place is never used again, so that a late frame cannot reach another queue pair.
pub(super) struct Slots<T>(Vec<Option<Box<T>>>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Slots<T> {
    /// Freed places count.
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    pub(super) fn push(&mut self, item: T) {
        self.0.push(Some(item.into()));
    }

    pub(super) fn free(&mut self, place: usize) {
        self.0[place] = None;
    }

    #[inline]
    pub(super) fn has(&self, place: usize) -> bool {
        matches!(self.0.get(place), Some(Some(_)))
    }

    pub(super) fn places(&self) -> impl Iterator<Item = u32> {
        (0..self.0.len()).filter(|&place| self.has(place)).map(|place| place as u32)
    }

    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().filter_map(Option::as_deref_mut)
    }
}

const FREED: &str = "a retired flow is asked nothing more";

impl<T> Index<usize> for Slots<T> {
    type Output = T;

    #[inline]
    fn index(&self, place: usize) -> &T {
        self.0[place].as_deref().expect(FREED)
    }
}

impl<T> IndexMut<usize> for Slots<T> {
    #[inline]
    fn index_mut(&mut self, place: usize) -> &mut T {
        self.0[place].as_deref_mut().expect(FREED)
    }
}
