//! The kernel's own IP stack, as a switch uses it for its control plane: TAPs to reach it by,
//! entries to give it, and a copy of its tables.

mod entry;
mod messages;
mod tables;
mod tap;

pub use entry::{Entry, use_neighbor};
pub use messages::{Action, Hop, LinkState, Neighbor};
pub use tables::{News, Tables};
pub use tap::Tap;
