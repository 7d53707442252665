//! Active buffer management (Addanki et al., SIGCOMM 2022).

use std::sync::LazyLock;

use super::{BufferPolicy, Ledger, Queue, SharedPolicy, Side, Threshold};

/// A queue that is paused drains nothing, and must still be able to hold a few frames.
const LEAST_DRAIN: f64 = 1.0 / 64.0;

/// Divides a dynamic limit by the number of its priority's congested queues, and scales it by the
/// share of its port at which the queue drains. However many are congested, a priority then holds
/// at most alpha / (1 + alpha) of the buffer.
///
/// A lossless class is limited on its way in, where a group drains by many ports, so only the
/// division applies to it. Static limits stay as they are.
#[derive(Clone, Copy, Debug)]
pub struct Abm;

impl Abm {
    /// Always the same one, so that settings with it compare equal.
    pub fn shared() -> SharedPolicy {
        static ABM: LazyLock<SharedPolicy> = LazyLock::new(|| SharedPolicy::new(Abm));
        ABM.clone()
    }
}

impl BufferPolicy for Abm {
    fn limit(&self, queue: &Queue, ledger: &Ledger) -> u64 {
        let whole = queue.threshold.at(ledger.free_cells());
        let is_managed = queue.side == Side::Egress || ledger.is_lossless(queue);
        if !is_managed || matches!(queue.threshold, Threshold::Static(_)) {
            return whole;
        }
        let congested = ledger.congested_queues(queue.side, queue.priority).max(1);
        (whole as f64 * ledger.drain_share(queue).max(LEAST_DRAIN) / congested as f64) as u64
    }
}
