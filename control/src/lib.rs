//! From what people write to what the dataplane runs.
//!
//! [`yaml`] reads and layers documents and keeps their positions, [`quantity`] reads units, and
//! [`switch`] turns a document into validated settings.

pub mod quantity;
pub mod switch;
pub mod yaml;
