//! The dataplane's clock, which is XDP's too but for its zero.

use rustix::time::{ClockId, clock_gettime};
use weir_pipeline::units::Time;

/// The kernel's nanoseconds when the dataplane's time was zero. Both times come from this one
/// reading, since a stall between two readings would set them apart for good.
#[derive(Clone, Copy)]
pub(crate) struct Clock(pub(crate) u64);

/// What `bpf_ktime_get_ns` gives.
#[inline]
pub(crate) fn kernel_now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

impl Clock {
    pub(crate) fn start() -> Self {
        Self(kernel_now())
    }

    #[inline]
    pub(crate) fn now(self) -> Time {
        self.to_own(kernel_now())
    }

    #[inline]
    pub(crate) fn to_kernel(self, time: Time) -> u64 {
        self.0.saturating_add(time.0.div_ceil(1000).try_into().unwrap_or(u64::MAX))
    }

    #[inline]
    pub(crate) fn to_own(self, nanos: u64) -> Time {
        Time(u128::from(nanos.saturating_sub(self.0)) * 1000)
    }
}
