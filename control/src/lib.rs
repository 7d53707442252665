//! From what people write to what the dataplane runs.
//!
//! [`yaml`] reads and layers documents and keeps their positions, [`quantity`] reads units, and
//! [`switch`] turns a document into validated settings.

#[cfg(feature = "wire")]
pub mod daemon;
#[cfg(feature = "wire")]
pub mod doctor;
mod failure;
#[cfg(feature = "wire")]
pub mod nic;
pub mod quantity;
#[cfg(feature = "wire")]
pub mod socket;
pub mod sonic;
pub mod switch;
pub mod yaml;

pub use failure::Failure;
