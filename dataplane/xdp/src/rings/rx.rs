//! One RX queue: a ring for each priority, over one fill ring.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::net::{RecvFlags, recv};
use weir_pipeline::Ring;
use xsk_rs::{FillQueue, FrameDesc, RxQueue};

use super::pool::{Assembly, UmemFrame, UmemPool};
use super::warm::WarmWindow;
use super::{BATCH, Socket};

pub(crate) struct RxRing {
    pub(crate) ring: Ring,
    pub(crate) socket: Socket,
    queue: RxQueue,
    assembly: Assembly,
}

impl RxRing {
    pub(super) fn new(ring: Ring, socket: Socket, queue: RxQueue) -> Self {
        Self { ring, socket, queue, assembly: Assembly::default() }
    }
}

pub(crate) struct Receiver {
    /// Tells its chunks from those of the pool's other queues. Never zero.
    pub(super) id: u32,
    /// The control ring first.
    rings: Vec<RxRing>,
    /// Larger rings, which are not read until those that they replace are done with.
    successors: Vec<RxRing>,
    fill: FillQueue,
    /// The fill ring's next position.
    end: u32,
    /// The chunks in the fill ring and the RX rings.
    with_kernel: u32,
    window: Option<WarmWindow>,
    batch: Box<[FrameDesc; BATCH]>,
}

impl Receiver {
    pub(super) fn new(
        id: u32,
        fill: FillQueue,
        window: Option<WarmWindow>,
        control: RxRing,
    ) -> Self {
        Self {
            id,
            rings: vec![control],
            successors: Vec::new(),
            fill,
            end: 0,
            with_kernel: 0,
            window,
            batch: Box::new([FrameDesc::default(); BATCH]),
        }
    }

    pub(crate) fn add(&mut self, new: RxRing) {
        let is_successor = self.rings.iter().any(|it| it.ring == new.ring);
        if is_successor { self.successors.push(new) } else { self.rings.push(new) }
    }

    /// Empties the rings that have successors, and returns them.
    pub(crate) fn promote(
        &mut self,
        pool: &mut UmemPool,
        deliver: impl FnMut(&mut UmemPool, UmemFrame, Ring),
    ) -> Vec<RxRing> {
        let mut others = std::mem::take(&mut self.successors);
        self.receive(pool, if others.is_empty() { 0 } else { usize::MAX }, deliver);
        for other in &mut others {
            let ring = other.ring;
            self.rings
                .iter_mut()
                .filter(|it| it.ring == ring)
                .for_each(|it| std::mem::swap(it, other));
        }
        others
    }

    pub(crate) fn rings(&self) -> impl Iterator<Item = &RxRing> {
        self.rings.iter()
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|it| it.socket.as_fd())
    }

    pub(crate) fn chunks_with_kernel(&self) -> u64 {
        self.with_kernel.into()
    }

    pub(super) fn into_halves(self) -> Vec<UmemFrame> {
        self.rings.into_iter().filter_map(|ring| ring.assembly.into_frame()).collect()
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
        for RxRing { ring, queue, assembly, .. } in &mut self.rings {
            for _ in 0..budget.div_ceil(BATCH) {
                // SAFETY: the descriptors are only used with the pool of the socket's UMEM.
                let count = unsafe { queue.consume(&mut self.batch[..]) };
                self.batch[..count].iter().for_each(|descriptor| pool.prefetch(descriptor.addr()));
                for descriptor in &self.batch[..count] {
                    if pool.settle(descriptor) {
                        self.window.iter_mut().for_each(WarmWindow::note_arrival);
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
            let chunks = (0..).map_while(|step| pool.take_for_fill(self.id, place(step)));
            let count = self.batch[..room]
                .iter_mut()
                .zip(chunks)
                .map(|(slot, chunk)| *slot = chunk)
                .count();
            if count == 0 {
                break;
            }
            // SAFETY: the chunks are this UMEM's and were free, and the ring has room for them.
            let filled = unsafe { self.fill.produce(&self.batch[..count]) } as u32;
            self.with_kernel += filled;
            self.end = self.end.wrapping_add(filled);
        }
        if let Some(window) = &mut self.window {
            window.advance(pool, self.end, self.with_kernel);
        }
        // Only a zero-copy driver that ran dry asks for this. It asks again if the call fails.
        if self.fill.needs_wakeup() {
            let _ = recv(&self.rings[0].socket, &mut [0; 0], RecvFlags::DONTWAIT);
        }
    }
}
