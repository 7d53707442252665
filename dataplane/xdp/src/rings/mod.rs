//! The UMEM and the AF_XDP rings over it.

mod binder;
mod descriptor;
mod pool;
mod rx;
mod tx;
mod warm;

pub(crate) use binder::{Binder, PortRings, close_together};
pub use pool::{UmemFrame, UmemPool};

/// Descriptors moved to or from a ring at once.
const BATCH: usize = 64;
