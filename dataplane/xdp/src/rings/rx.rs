//! One RX queue: a ring for each priority, over one fill ring.

use std::os::fd::{AsFd, BorrowedFd};

use weir_pipeline::Ring;
use weir_pipeline::memory::QueuePlan;

use super::pool::{Assembly, UmemFrame, UmemPool};
use super::ring::{Consumer, Descriptor, Producer};
use super::{BATCH, Socket};

pub(crate) struct RxRing {
    pub(crate) ring: Ring,
    pub(crate) socket: Socket,
    queue: Consumer<Descriptor>,
    assembly: Assembly,
}

impl RxRing {
    pub(super) fn new(ring: Ring, socket: Socket, queue: Consumer<Descriptor>) -> Self {
        Self { ring, socket, queue, assembly: Assembly::default() }
    }
}

pub(crate) struct Receiver {
    /// Tells its chunks from those of the pool's other queues. Never zero.
    pub(super) id: u32,
    /// The control ring first.
    rings: Vec<RxRing>,
    /// Larger replacement rings. They are not read until the old ones are drained, to keep frames
    /// in order.
    successors: Vec<RxRing>,
    pub(crate) plan: QueuePlan,
    fill: Producer<u64>,
    /// The chunks in the fill ring and the RX rings.
    with_kernel: u32,
    batch: Box<[Descriptor; BATCH]>,
}

impl Receiver {
    pub(super) fn new(id: u32, plan: QueuePlan, fill: Producer<u64>, control: RxRing) -> Self {
        Self {
            id,
            rings: vec![control],
            successors: Vec::new(),
            plan,
            fill,
            with_kernel: 0,
            batch: Box::new([Descriptor::default(); BATCH]),
        }
    }

    pub(crate) fn add(&mut self, new: RxRing) {
        let is_successor = self.rings.iter().any(|old| old.ring == new.ring);
        if is_successor { self.successors.push(new) } else { self.rings.push(new) }
    }

    /// Drains the rings that have successors, swaps the successors in, and returns the old rings.
    pub(crate) fn promote(
        &mut self,
        pool: &mut UmemPool,
        deliver: impl FnMut(&mut UmemPool, UmemFrame, Ring),
    ) -> Vec<RxRing> {
        let mut others = std::mem::take(&mut self.successors);
        self.receive(pool, if others.is_empty() { 0 } else { usize::MAX }, deliver);
        for other in &mut others {
            for current in &mut self.rings {
                if current.ring == other.ring {
                    std::mem::swap(current, other);
                }
            }
        }
        others
    }

    pub(crate) fn rings(&self) -> impl Iterator<Item = &RxRing> {
        self.rings.iter()
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.rings.iter().map(|ring| ring.socket.as_fd())
    }

    pub(crate) fn chunks_with_kernel(&self) -> u64 {
        self.with_kernel.into()
    }

    pub(super) fn into_partial_frames(self) -> Vec<UmemFrame> {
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
                let batch = queue.consume(&mut self.batch[..]);
                if batch.is_empty() {
                    break;
                }
                for descriptor in batch {
                    pool.prefetch(descriptor.address);
                }
                for descriptor in batch {
                    if !pool.take_from_kernel(self.id, descriptor.address) {
                        continue;
                    }
                    total += 1;
                    if let Some(frame) = pool.adopt(assembly, descriptor) {
                        deliver(pool, frame, *ring);
                    }
                }
            }
        }
        self.with_kernel -= total as u32;
        total
    }

    /// Tops the fill ring up to its fill depth, less the chunks held in the port's PFC headroom.
    #[inline]
    pub(crate) fn refill(&mut self, pool: &mut UmemPool, in_headroom: u64) {
        let wanted =
            self.plan.fill_depth_beside(in_headroom).saturating_sub(self.chunks_with_kernel());
        if wanted > 0 {
            let chunks = (0..wanted).map_while(|_| pool.take_for_fill(self.id));
            // SAFETY: the chunks were free, and no handle names one until it has come back.
            self.with_kernel += unsafe { self.fill.produce(chunks) };
        }
    }
}

#[cfg(test)]
mod tests {
    use weir_pipeline::FramePool;

    use super::*;
    use crate::rings::pool::tests::{SPARE, audit, pool};
    use crate::rings::ring::tests::{memory_file, put, ring, take};

    /// A receiver, with the kernel's ends of its fill ring and its RX ring.
    fn receiver(fill_depth: u64) -> (Receiver, Consumer<u64>, Producer<Descriptor>) {
        let ((fill, kernel_fill), (kernel_rx, rx)) = (ring(64), ring(64));
        let plan = QueuePlan { fill_depth, headroom: 3, ..QueuePlan::default() };
        let control = RxRing::new(Ring::Control, memory_file().into(), rx);
        (Receiver::new(1, plan, fill, control), kernel_fill, kernel_rx)
    }

    fn receive(receiver: &mut Receiver, pool: &mut UmemPool) -> Vec<UmemFrame> {
        let mut frames = Vec::new();
        receiver.receive(pool, BATCH, |_, frame, _| frames.push(frame));
        frames
    }

    #[test]
    fn the_fill_depth_is_lowered_by_the_headroom_in_use() {
        let (mut pool, (mut receiver, ..)) = (pool(), receiver(8));
        for (in_headroom, expected) in [(100, 5), (2, 6), (0, 8), (0, 8)] {
            receiver.refill(&mut pool, in_headroom);
            assert_eq!([receiver.chunks_with_kernel(), pool.chunks_out()], [expected; 2]);
        }
    }

    #[test]
    fn refilling_leaves_the_pause_reserve() {
        let (mut pool, (mut receiver, mut fill, _)) = (pool(), receiver(60));
        receiver.refill(&mut pool, 0);
        let filled = take(&mut fill, 64);
        assert_eq!(filled.len(), SPARE);
        audit(&pool, [], &[], &filled);
    }

    #[test]
    fn a_chain_is_delivered_once_it_is_whole_and_only_once() {
        let (mut pool, (mut receiver, mut fill, mut rx)) = (pool(), receiver(8));
        receiver.refill(&mut pool, 0);
        let filled = take(&mut fill, 8);
        put(&mut rx, &[Descriptor::new(filled[0], 1000, true)]);
        assert!(receive(&mut receiver, &mut pool).is_empty());
        put(&mut rx, &[Descriptor::new(filled[1], 500, false); 2]);
        let frames = receive(&mut receiver, &mut pool);
        assert_eq!(Vec::from_iter(frames.iter().map(|frame| pool.length(frame))), [1500]);
        assert_eq!(receiver.chunks_with_kernel(), 6);
        audit(&pool, &frames, &[], &filled[2..]);
    }

    #[test]
    fn a_closed_queue_gives_back_partial_and_unread_frames() {
        let (mut pool, (mut receiver, mut fill, mut rx)) = (pool(), receiver(8));
        receiver.refill(&mut pool, 0);
        let filled = take(&mut fill, 2);
        put(&mut rx, &[Descriptor::new(filled[0], 1000, true)]);
        receive(&mut receiver, &mut pool);
        put(&mut rx, &[Descriptor::new(filled[1], 500, false)]);
        pool.reclaim_from_kernel(&[receiver.id]);
        for frame in receiver.into_partial_frames() {
            pool.free(frame);
        }
        audit(&pool, [], &[], &[]);
    }
}
