//! From what people write to what the dataplane runs.
//!
//! [`yaml`] reads and layers documents and keeps their positions, [`quantity`] reads units, and
//! [`switch`] turns a document into validated settings. `daemon` runs them on real interfaces,
//! behind the `api`, and [`findings`] reads the counters. [`view`] is what the [`page`] shows.

#[cfg(feature = "wire")]
pub mod api;
#[cfg(feature = "wire")]
pub mod daemon;
#[cfg(feature = "wire")]
pub mod doctor;
mod failure;
pub mod findings;
pub mod http;
#[cfg(feature = "wire")]
mod lldp;
#[cfg(feature = "wire")]
mod metrics;
#[cfg(feature = "wire")]
pub mod nic;
pub mod page;
pub mod pcapng;
#[cfg(feature = "wire")]
pub mod preflight;
#[cfg(feature = "wire")]
pub mod probe;
pub mod quantity;
#[cfg(feature = "wire")]
pub mod socket;
pub mod sonic;
pub mod switch;
pub mod view;
mod waiting;
pub mod yaml;

pub use failure::Failure;
pub use waiting::wait_until;
