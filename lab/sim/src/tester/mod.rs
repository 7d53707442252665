//! Test traffic for real links: frames that say where they belong in their flow, and a count of
//! what became of them. `weir send` and `weir receive` are its two ends.

mod sequence;
mod stamp;
mod tally;

pub use stamp::Stamp;
pub use tally::{FlowCounts, PauseCounts, Pauses, Report, Tally};

#[cfg(test)]
mod tests;
