//! Many runs of one lab: a [`Sweep`] of a grid of settings or of fabrics, and a [`Tuner`]'s search.
//!
//! Each `axis` holds the values of one setting, and `subject` plans the lab at a choice of them. A
//! [`Pool`] runs those labs on all cores, each to a `trial`, and the trials make a [`Table`].

mod axis;
mod compare;
mod heat;
mod pool;
mod profile;
mod proposer;
mod range;
mod search;
mod shard;
mod spread;
mod subject;
mod sweep;
mod table;
#[cfg(test)]
mod tests;
mod trial;
mod tune;
mod tuned;

pub use heat::{HeatCell, HeatMap};
pub use pool::{Pool, Tally};
pub use search::Goal;
pub use shard::{Part, Shard, merge};
pub use spread::Spread;
pub use sweep::{Row, Sweep, Swept};
pub use table::{Column, Table};
pub use trial::Slowdown;
pub use tune::{Brief, Tuner};
pub use tuned::Tuned;

/// As in "1 run" and "2 runs".
fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `count` seeds in a row, from the one that is `skipped` after `first`.
fn seeds_from(first: u64, skipped: usize, count: usize) -> Vec<u64> {
    (skipped..skipped + count).map(|index| first.wrapping_add(index as u64)).collect()
}

pub fn name_seeds(seeds: &[u64]) -> String {
    match seeds {
        [] => "no seed".into(),
        [only] => format!("seed {only}"),
        [first, .., last] => format!("seeds {first} to {last}"),
    }
}
