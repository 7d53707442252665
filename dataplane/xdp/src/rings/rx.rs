//! One RX queue: a ring for each priority, over one fill ring.

use std::os::fd::{AsRawFd, BorrowedFd};

use weir_pipeline::Ring;
use weir_pipeline::counters::{DriverCounts, DropReason};
use xsk_rs::{FillQueue, FrameDesc, RxQueue};

use super::BATCH;
use super::pool::{Assembly, UmemFrame, UmemPool};
use super::warm::WarmWindow;

struct RxRing {
    ring: Ring,
    socket: RxQueue,
    assembly: Assembly,
}

pub(crate) struct Receiver {
    /// The control ring first.
    rings: Vec<RxRing>,
    fill: FillQueue,
    /// The fill ring's next position.
    end: u32,
    /// The chunks in the fill ring and the RX rings.
    with_kernel: u32,
    window: Option<WarmWindow>,
    batch: Box<[FrameDesc; BATCH]>,
}

impl Receiver {
    pub(super) fn new(fill: FillQueue, window: Option<WarmWindow>) -> Self {
        Self {
            rings: Vec::new(),
            fill,
            end: 0,
            with_kernel: 0,
            window,
            batch: Box::new([FrameDesc::default(); BATCH]),
        }
    }

    pub(super) fn add_ring(&mut self, ring: Ring, socket: RxQueue) {
        self.rings.push(RxRing { ring, socket, assembly: Assembly::default() });
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = (Ring, BorrowedFd<'_>)> {
        // SAFETY: each socket stays open as long as its ring, which `self` owns.
        self.rings
            .iter()
            .map(|it| (it.ring, unsafe { BorrowedFd::borrow_raw(it.socket.fd().as_raw_fd()) }))
    }

    pub(crate) fn chunks_with_kernel(&self) -> u64 {
        self.with_kernel.into()
    }

    /// Hands over the frames that have come, about `budget` descriptors from each ring at most.
    #[inline]
    pub(crate) fn receive(
        &mut self,
        pool: &mut UmemPool,
        budget: usize,
        mut deliver: impl FnMut(&mut UmemPool, UmemFrame, Ring),
    ) -> usize {
        let mut total = 0;
        for RxRing { ring, socket, assembly } in &mut self.rings {
            for _ in 0..budget.div_ceil(BATCH) {
                // SAFETY: the descriptors are only used with the pool of the socket's UMEM.
                let count = unsafe { socket.consume(&mut self.batch[..]) };
                self.batch[..count].iter().for_each(|descriptor| pool.prefetch(descriptor.addr()));
                for descriptor in &self.batch[..count] {
                    if let Some(window) = &mut self.window
                        && pool.settle(descriptor)
                    {
                        window.note_arrival();
                    }
                    if let Some(frame) = pool.adopt(assembly, descriptor) {
                        deliver(pool, frame, *ring);
                    }
                }
                total += count;
                if count == 0 {
                    break;
                }
            }
        }
        self.with_kernel -= total as u32;
        total
    }

    /// Brings the chunks with the kernel up to `stock`.
    #[inline]
    pub(crate) fn refill(&mut self, pool: &mut UmemPool, stock: u64) {
        while self.chunks_with_kernel() < stock {
            let wanted = (stock - self.chunks_with_kernel()).min(BATCH as u64) as u32;
            let room = self.fill.nb_free(wanted).min(wanted) as usize;
            let place = |step| self.window.as_ref().map(|it| it.place(self.end.wrapping_add(step)));
            let chunks = (0..).map_while(|step| pool.take_for_fill(place(step)));
            let count = self.batch[..room]
                .iter_mut()
                .zip(chunks)
                .map(|(slot, chunk)| *slot = chunk)
                .count();
            if count == 0 {
                break;
            }
            // SAFETY: the chunks are this UMEM's and were free, and the ring has room for them.
            let filled = unsafe { self.fill.produce(&self.batch[..count]) };
            self.with_kernel += filled as u32;
            self.end = self.end.wrapping_add(filled as u32);
        }
        if let Some(window) = &mut self.window {
            window.advance(pool, self.end, self.with_kernel);
        }
        // Only a zero-copy driver that ran dry asks for this. It asks again if the call fails.
        if self.fill.needs_wakeup() {
            let _ = self.fill.wakeup(self.rings[0].socket.fd_mut(), 0);
        }
    }

    /// Adds the losses that show only in the sockets' statistics, and returns their number.
    pub(crate) fn count_drops(&self, counts: &mut DriverCounts) -> std::io::Result<u64> {
        let mut total = 0;
        for RxRing { ring, socket, .. } in &self.rings {
            let statistics = socket.fd().xdp_statistics()?;
            let drops = &mut counts.ring_drops[usize::from(ring.index())];
            drops.add(DropReason::RxRingFull, statistics.rx_ring_full());
            drops.add(DropReason::RxNoChunk, statistics.rx_dropped());
            counts.port_drops.add(DropReason::DeviceTx, statistics.tx_invalid_descs());
            total += statistics.rx_ring_full() + statistics.rx_dropped();
        }
        Ok(total)
    }
}
