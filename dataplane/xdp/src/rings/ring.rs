//! The single-producer, single-consumer rings that an AF_XDP socket shares with the kernel.
//!
//! The protocol is that of the kernel's `Documentation/networking/af_xdp.rst`: an entry belongs to
//! the producer until it publishes its index, and then to the consumer until that publishes its
//! own.

use std::io;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

use rustix::mm::{Advice, MapFlags, ProtFlags, madvise, mmap, mmap_anonymous, munmap};
use rustix::net::xdp::{XdpDescOptions, XdpRingFlags, XdpRingOffset};

/// `struct xdp_desc` in linux/if_xdp.h: bytes in the UMEM, which are a frame or part of one.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(super) struct Descriptor {
    pub(super) address: u64,
    pub(super) length: u32,
    options: u32,
}

impl Descriptor {
    #[inline]
    pub(super) fn new(address: u64, length: u32, continues: bool) -> Self {
        let options = if continues { XdpDescOptions::XDP_PKT_CONTD.bits() } else { 0 };
        Self { address, length, options }
    }

    /// Whether the frame goes on in the next descriptor.
    #[inline]
    pub(super) fn continues(&self) -> bool {
        self.options & XdpDescOptions::XDP_PKT_CONTD.bits() != 0
    }
}

/// Memory that is unmapped when this is dropped.
pub(crate) struct Mapping(NonNull<[u8]>);

// SAFETY: it only owns the address range. Whoever reads or writes there says why that is safe.
unsafe impl Send for Mapping {}
// SAFETY: likewise.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps anonymous zeroed memory, or what a socket or a BPF array has at an offset.
    pub(crate) fn new(length: usize, of: Option<(BorrowedFd, u64)>) -> io::Result<Self> {
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping, where the kernel chooses.
        let start = unsafe {
            match of {
                Some((socket, at)) => mmap(anywhere, length, access, MapFlags::SHARED, socket, at)?,
                None => mmap_anonymous(anywhere, length, access, MapFlags::PRIVATE)?,
            }
        };
        let start = NonNull::new(start.cast()).ok_or(io::ErrorKind::OutOfMemory)?;
        let mapping = Self(NonNull::slice_from_raw_parts(start, length));
        // A fork copies pinned pages at once, and stalls the dataplane meanwhile.
        // SAFETY: a child of this process only goes on to run another program.
        unsafe { madvise(mapping.start().cast(), length, Advice::LinuxDontFork) }?;
        Ok(mapping)
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        self.0.as_ptr().cast()
    }

    pub(super) fn length(&self) -> usize {
        self.0.len()
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: what points into it is dropped with it. The kernel holds its own pages.
        let _ = unsafe { munmap(self.start().cast(), self.length()) };
    }
}

/// A ring whose entries are integers: addresses, or descriptors.
pub(super) struct Shared<T> {
    producer: *const AtomicU32,
    consumer: *const AtomicU32,
    flags: *const AtomicU32,
    entries: *mut T,
    size: u32,
    _mapping: Mapping,
}

// SAFETY: the pointers are into the value's own mapping, which belongs to no thread.
unsafe impl<T: Send> Send for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// Maps the ring at `page`, which the socket was given with `size` entries, a power of two.
    pub(super) fn map(
        socket: BorrowedFd,
        page: u64,
        layout: XdpRingOffset,
        size: u32,
    ) -> io::Result<Self> {
        let length = layout.desc as usize + size as usize * size_of::<T>();
        let mapping = Mapping::new(length, Some((socket, page)))?;
        let at = |offset: u64| mapping.start().wrapping_add(offset as usize);
        Ok(Self {
            producer: at(layout.producer).cast(),
            consumer: at(layout.consumer).cast(),
            flags: at(layout.flags.ok_or(io::ErrorKind::Unsupported)?).cast(),
            entries: at(layout.desc).cast(),
            size,
            _mapping: mapping,
        })
    }

    /// The producer's index, the consumer's, and the flags.
    #[inline]
    fn words(&self) -> [&AtomicU32; 3] {
        // SAFETY: the kernel gave their places in the mapping, and accesses them atomically too.
        unsafe { [&*self.producer, &*self.consumer, &*self.flags] }
    }

    #[inline]
    fn entry(&self, index: u32) -> *mut T {
        self.entries.wrapping_add((index & (self.size - 1)) as usize)
    }
}

/// A fill ring or a TX ring.
pub(super) struct Producer<T> {
    ring: Shared<T>,
    next: u32,
}

impl<T: Copy> Producer<T> {
    pub(super) fn new(ring: Shared<T>) -> Self {
        Self { ring, next: 0 }
    }

    /// The entries that the kernel has yet to take.
    #[inline]
    pub(super) fn waiting(&self) -> u32 {
        let [_, consumer, _] = self.ring.words();
        self.next.wrapping_sub(consumer.load(Ordering::Acquire))
    }

    #[inline]
    pub(super) fn needs_wakeup(&self) -> bool {
        let [.., flags] = self.ring.words();
        flags.load(Ordering::Relaxed) & XdpRingFlags::XDP_RING_NEED_WAKEUP.bits() != 0
    }

    /// Publishes as many of `entries` as there is room for, and takes no more. Returns how many.
    ///
    /// # Safety
    /// The kernel may use the chunks that they name until it gives them back.
    #[inline]
    pub(super) unsafe fn produce(&mut self, entries: impl Iterator<Item = T>) -> u32 {
        let first = self.next;
        for entry in entries.take((self.ring.size - self.waiting()) as usize) {
            // SAFETY: the place is in the mapping, and the kernel has finished with it.
            unsafe { self.ring.entry(self.next).write(entry) };
            self.next = self.next.wrapping_add(1);
        }
        let [producer, ..] = self.ring.words();
        producer.store(self.next, Ordering::Release);
        self.next.wrapping_sub(first)
    }
}

/// An RX ring or a completion ring.
pub(super) struct Consumer<T> {
    ring: Shared<T>,
    next: u32,
}

impl<T: Copy> Consumer<T> {
    pub(super) fn new(ring: Shared<T>) -> Self {
        Self { ring, next: 0 }
    }

    /// Moves the entries that have come to `batch`, as far as they fit.
    #[inline]
    pub(super) fn consume<'a>(&mut self, batch: &'a mut [T]) -> &'a [T] {
        let [producer, consumer, _] = self.ring.words();
        let ready = producer.load(Ordering::Acquire).wrapping_sub(self.next);
        let count = batch.len().min(ready as usize);
        for slot in &mut batch[..count] {
            // SAFETY: the place is in the mapping, and the kernel has published it.
            *slot = unsafe { self.ring.entry(self.next).read() };
            self.next = self.next.wrapping_add(1);
        }
        if count > 0 {
            consumer.store(self.next, Ordering::Release);
        }
        &batch[..count]
    }
}

#[cfg(test)]
pub(super) mod tests {
    use std::os::fd::{AsFd, OwnedFd};

    use rustix::fs::{MemfdFlags, ftruncate, memfd_create};

    use super::*;

    /// Takes a socket's place. Nothing is sent on it, since a test's rings never need a wakeup.
    pub(in crate::rings) fn memory_file() -> OwnedFd {
        memfd_create("ring", MemfdFlags::CLOEXEC).unwrap()
    }

    /// Both ends of one ring, so that a test can play the kernel.
    pub(in crate::rings) fn ring<T: Copy>(size: u32) -> (Producer<T>, Consumer<T>) {
        let layout = XdpRingOffset { producer: 0, consumer: 64, flags: Some(128), desc: 192 };
        let file = memory_file();
        ftruncate(&file, layout.desc + u64::from(size) * size_of::<T>() as u64).unwrap();
        let map = || Shared::map(file.as_fd(), 0, layout, size).unwrap();
        (Producer::new(map()), Consumer::new(map()))
    }

    pub(in crate::rings) fn put<T: Copy>(ring: &mut Producer<T>, entries: &[T]) -> usize {
        // SAFETY: no kernel is at the other end.
        unsafe { ring.produce(entries.iter().copied()) as usize }
    }

    pub(in crate::rings) fn take<T: Copy + Default>(ring: &mut Consumer<T>, most: usize) -> Vec<T> {
        ring.consume(&mut vec![T::default(); most]).to_vec()
    }

    #[test]
    fn a_full_ring_takes_no_more_and_wraps_in_order() {
        let (mut producer, mut consumer) = ring::<u64>(4);
        assert_eq!(put(&mut producer, &[1, 2, 3, 4, 5]), 4);
        assert_eq!(take(&mut consumer, 3), [1, 2, 3]);
        assert_eq!(put(&mut producer, &[5, 6, 7, 8]), 3);
        assert_eq!(take(&mut consumer, 8), [4, 5, 6, 7]);
        assert_eq!(producer.waiting(), 0);
    }
}
