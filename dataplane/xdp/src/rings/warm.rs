//! Lets the kernel receive into chunks that are still in the cache.
//!
//! A fill ring is first in, first out, and its stock must outlast a stall, so each chunk comes
//! round cold. Just ahead of the kernel we overwrite the ring's entries with chunks that were freed
//! a moment ago. The kernel may have read an entry already, so both chunks count as its own until
//! one of them arrives.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::mm::{MapFlags, ProtFlags, mmap, munmap};
use rustix::net::sockopt::xdp_mmap_offsets;
use rustix::net::xdp::XDP_UMEM_PGOFF_FILL_RING;
use weir_pipeline::memory::WARM_WINDOW;

use super::pool::UmemPool;

/// How many entries ahead their chunks' states are fetched.
const AHEAD: usize = 16;

/// A second mapping of a fill ring, since xsk-rs only appends to it.
pub(super) struct WarmWindow {
    mapping: NonNull<[u8]>,
    entries: NonNull<[AtomicU64]>,
    /// The next position in the ring to overwrite.
    next: u32,
    /// Overwritten entries that have not arrived.
    open: u32,
}

// SAFETY: the mapping is this value's own, and belongs to no thread.
unsafe impl Send for WarmWindow {}

impl WarmWindow {
    /// `entries` is the size of the socket's fill ring. A kernel before 6.4 refuses.
    pub(super) fn map(socket: BorrowedFd, entries: u32) -> io::Result<Self> {
        let offset = xdp_mmap_offsets(socket)?.fr.desc as usize;
        let length = offset + entries as usize * size_of::<u64>();
        let (access, flags) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::SHARED);
        // SAFETY: a new mapping, where the kernel chooses. It refuses one longer than the ring.
        let start = unsafe {
            mmap(std::ptr::null_mut(), length, access, flags, socket, XDP_UMEM_PGOFF_FILL_RING)?
        };
        let start = NonNull::new(start.cast::<u8>()).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: the offset is within the mapping.
        let first = unsafe { start.add(offset) }.cast();
        Ok(Self {
            mapping: NonNull::slice_from_raw_parts(start, length),
            entries: NonNull::slice_from_raw_parts(first, entries as usize),
            next: 0,
            open: 0,
        })
    }

    #[inline]
    pub(super) fn note_arrival(&mut self) {
        self.open -= 1;
    }

    /// Moves on, given that the `with_kernel` positions before `end` have yet to arrive.
    #[inline]
    pub(super) fn advance(&mut self, pool: &mut UmemPool, end: u32, with_kernel: u32) {
        // SAFETY: the mapping lives as long as `self`, and the kernel only reads the entries.
        let entries = unsafe { self.entries.as_ref() };
        if end.wrapping_sub(self.next) > with_kernel {
            self.next = end.wrapping_sub(with_kernel);
        }
        while self.open < WARM_WINDOW && self.next != end {
            let [entry, later] =
                [0, AHEAD].map(|step| &entries[(self.next as usize + step) & (entries.len() - 1)]);
            pool.prefetch_state(later.load(Ordering::Relaxed));
            if let Some(warm) = pool.stand_in(entry.load(Ordering::Relaxed), self.place(self.next))
            {
                entry.store(warm, Ordering::Release);
                self.open += 1;
            }
            self.next = self.next.wrapping_add(1);
        }
    }

    /// Names a position among those of all the pool's fill rings.
    #[inline]
    pub(super) fn place(&self, position: u32) -> u64 {
        (self.entries.addr().get() + 8 * (position as usize & (self.entries.len() - 1))) as u64
    }
}

impl Drop for WarmWindow {
    fn drop(&mut self) {
        // SAFETY: nothing refers to the mapping any more.
        let _ = unsafe { munmap(self.mapping.as_ptr().cast(), self.mapping.len()) };
    }
}
