//! Buffer admission policies: the [`Ledger`] does the accounting, and a policy gives each limit.

mod abm;

use std::fmt::Debug;
use std::sync::Arc;

pub use self::abm::Abm;
pub use crate::buffer::Ledger;
use crate::settings::Alpha;
use crate::units::{PortId, Priority};

/// Decides how much of the shared buffer a queue may hold.
///
/// At its ingress limit a lossless class sends XOFF, and a lossy one drops. Whatever a policy says,
/// reserved space and headroom stay the queue's own, and no more is given than is free. A paused
/// queue is asked about again each time that a frame leaves the switch, and resumes in any case
/// once it holds nothing of the shared buffer.
pub trait BufferPolicy: Debug + Send + Sync + 'static {
    /// The most cells that `queue` may hold just now.
    fn limit(&self, queue: &Queue, ledger: &Ledger) -> u64;
}

/// One class on one port, as a policy is asked about it.
#[derive(Clone, Copy, Debug)]
pub struct Queue {
    pub port: PortId,
    pub priority: Priority,
    pub side: Side,
    /// The class's own `limit`, or on the way out its `egress_limit`.
    pub threshold: Threshold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// What has come in by the port, wherever it waits: a priority group.
    Ingress,
    /// What waits to leave by the port. Only a lossy class with an `egress_limit` is asked about.
    Egress,
}

/// A [`Limit`](crate::settings::Limit) in cells.
#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    Static(u64),
    /// A multiple of the free cells (Choudhury and Hahne, IEEE/ACM Transactions on Networking, 1998).
    Dynamic(Alpha),
}

impl Threshold {
    #[inline]
    pub fn at(self, free_cells: u64) -> u64 {
        match self {
            Self::Static(cells) => cells,
            Self::Dynamic(alpha) => (alpha.fixed_point() * free_cells) >> Alpha::FRACTION_BITS,
        }
    }

    /// The fewest free cells at which the threshold reaches `cells`.
    pub(crate) fn free_needed(self, cells: u64) -> u64 {
        match self {
            Self::Static(limit) if limit >= cells => 0,
            Self::Static(_) => u64::MAX,
            Self::Dynamic(alpha) => (cells << Alpha::FRACTION_BITS).div_ceil(alpha.fixed_point()),
        }
    }
}

/// The policy of a switch that is given no other: each class's static or dynamic limit.
#[derive(Clone, Copy, Debug)]
pub struct Thresholds;

impl BufferPolicy for Thresholds {
    #[inline]
    fn limit(&self, queue: &Queue, ledger: &Ledger) -> u64 {
        queue.threshold.at(ledger.free_cells())
    }
}

/// Any policy, as settings hold it. Two are equal only if one is a clone of the other.
#[derive(Clone, Debug)]
pub struct SharedPolicy(pub(crate) Arc<dyn BufferPolicy>);

impl SharedPolicy {
    pub fn new(policy: impl BufferPolicy) -> Self {
        Self(Arc::new(policy))
    }
}

impl PartialEq for SharedPolicy {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}
