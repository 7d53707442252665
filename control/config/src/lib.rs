//! From what people write to what the dataplane runs.
//!
//! [`yaml`] reads and layers documents and keeps their positions, and [`switch`] turns a document
//! into validated settings. [`findings`] reads a switch's counters, and says which setting to
//! change.
#![forbid(unsafe_code)]

mod failure;
pub mod findings;
pub mod switch;
pub mod yaml;

pub use failure::Failure;
