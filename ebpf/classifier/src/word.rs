//! A number in memory that the XDP program shares with the dataplane.
#![cfg_attr(target_arch = "bpf", expect(unsafe_code, reason = "BPF has no atomics in `core`"))]

use core::sync::atomic::AtomicU64;

/// BPF has no ordered loads or stores, so accesses keep their order only on a machine that keeps
/// it anyway, as x86-64 does.
#[derive(Default)]
#[repr(transparent)]
pub struct Word(AtomicU64);

#[cfg(not(target_arch = "bpf"))]
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};

#[cfg(not(target_arch = "bpf"))]
impl Word {
    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Acquire)
    }

    #[inline]
    pub fn set(&self, value: u64) {
        self.0.store(value, Release);
    }

    #[inline]
    pub fn add(&self, more: u64) {
        self.0.fetch_add(more, AcqRel);
    }

    /// Sets it to `new` if it is `old`, and returns whether it was.
    #[inline]
    pub fn exchange(&self, old: u64, new: u64) -> bool {
        self.0.compare_exchange(old, new, AcqRel, Acquire).is_ok()
    }

    /// Changes it in one step, and returns what it was.
    #[inline]
    pub fn update(&self, change: impl FnMut(u64) -> u64) -> u64 {
        self.0.update(AcqRel, Acquire, change)
    }
}

#[cfg(target_arch = "bpf")]
use core::intrinsics::{AtomicOrdering::Relaxed, atomic_cxchg, atomic_xadd};

#[cfg(target_arch = "bpf")]
impl Word {
    #[inline(always)]
    pub fn get(&self) -> u64 {
        // SAFETY: it is a valid and aligned number, here and below.
        unsafe { self.0.as_ptr().read_volatile() }
    }

    #[inline(always)]
    pub fn set(&self, value: u64) {
        unsafe { self.0.as_ptr().write_volatile(value) }
    }

    #[inline(always)]
    pub fn add(&self, more: u64) {
        unsafe { atomic_xadd::<u64, u64, { Relaxed }>(self.0.as_ptr(), more) };
    }

    #[inline(always)]
    pub fn exchange(&self, old: u64, new: u64) -> bool {
        unsafe { atomic_cxchg::<u64, { Relaxed }, { Relaxed }>(self.0.as_ptr(), old, new).0 == old }
    }
}
