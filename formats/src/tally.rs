//! Picks the value that most ports or groups share.

use std::hash::Hash;

use indexmap::IndexMap;

/// Of equally common items, the first.
pub(crate) fn most_common<T: Eq + Hash>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = IndexMap::<T, usize>::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts.into_iter().rev().max_by_key(|(_, count)| *count).map(|(item, _)| item)
}
