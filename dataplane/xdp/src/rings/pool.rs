//! Frames in the UMEM, as chains of reference-counted chunks.
//!
//! A chunk is free, with the kernel to receive into, or held by frame handles and TX rings. Bytes
//! are only written through the sole reference to a chunk.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use weir_pipeline::FramePool;
use weir_pipeline::memory::{CHUNK_FRONT_ROOM, Chunking};
use weir_pipeline::wire::ethernet::MIN_FRAME;

use super::ring::{Descriptor, Mapping};

/// Free chunks that only minimum-size frames may take, so that XOFF never waits for memory.
const KEPT_FOR_PAUSES: usize = 64;

static POOLS_MADE: AtomicU32 = AtomicU32::new(0);

/// An owned frame of a [`UmemPool`]. Passing it to another pool panics.
#[derive(Debug)]
pub struct UmemFrame {
    pool: u32,
    head: Segment,
    length: u16,
    chunks: u16,
}

/// Bytes within one chunk.
#[derive(Clone, Copy, Debug, Default)]
struct Segment {
    chunk: u32,
    offset: u16,
    length: u16,
}

#[derive(Clone, Copy, Default)]
struct Chunk {
    references: u32,
    /// The frame's next segment, if it has one.
    next: Segment,
    /// The ID of the RX queue whose fill or RX ring holds the chunk, or 0.
    queue: u32,
}

/// A multi-buffer frame that is still arriving, and its last chunk so far.
#[derive(Default)]
pub(super) struct Assembly(Option<(UmemFrame, u32)>);

impl Assembly {
    pub(super) fn into_frame(self) -> Option<UmemFrame> {
        self.0.map(|(frame, _)| frame)
    }
}

pub struct UmemPool {
    id: u32,
    umem: Arc<Mapping>,
    /// The address of the UMEM's first byte.
    base: usize,
    chunking: Chunking,
    chunks: Vec<Chunk>,
    /// A stack, so that the chunk used next is likely still in the cache.
    free: Vec<u32>,
    scratch: Vec<u8>,
}

#[inline]
#[cfg(target_arch = "x86_64")]
fn prefetch(address: usize) {
    use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) };
}

#[cfg(not(target_arch = "x86_64"))]
fn prefetch(_: usize) {}

impl UmemPool {
    pub(super) fn new(chunking: Chunking, count: u32) -> io::Result<Self> {
        let umem = Mapping::new(count as usize * chunking.size as usize, None)?;
        Ok(Self {
            id: POOLS_MADE.fetch_add(1, Ordering::Relaxed),
            base: umem.start().expose_provenance(),
            umem: umem.into(),
            chunking,
            chunks: vec![Chunk::default(); count as usize],
            free: (0..count).rev().collect(),
            scratch: Vec::new(),
        })
    }

    pub(super) fn umem(&self) -> &Arc<Mapping> {
        &self.umem
    }

    /// Chunks that are not free: with the kernel, or in frames.
    pub(crate) fn chunks_out(&self) -> u64 {
        (self.chunks.len() - self.free.len()) as u64
    }

    /// The free chunks that anything but a pause frame may take.
    #[inline]
    fn spare(&self) -> usize {
        self.free.len().saturating_sub(KEPT_FOR_PAUSES)
    }

    #[inline]
    fn take_spare(&mut self) -> Option<u32> {
        if self.spare() == 0 { None } else { self.free.pop() }
    }

    /// The address of a free chunk, for the fill ring of `queue`.
    #[inline]
    pub(super) fn take_for_fill(&mut self, queue: u32) -> Option<u64> {
        let chunk = self.take_spare()?;
        self.chunks[chunk as usize].queue = queue;
        Some(self.address(Segment { chunk, ..Segment::default() }) as u64)
    }

    /// Takes back a chunk that has arrived. Returns false if `queue` did not have it, as when a
    /// driver delivers one twice.
    #[inline]
    pub(super) fn take_from_kernel(&mut self, queue: u32, address: u64) -> bool {
        let chunk = self.chunk_at(address) as usize;
        match self.chunks.get_mut(chunk) {
            Some(state) if state.queue == queue => {
                state.queue = 0;
                true
            }
            _ => false,
        }
    }

    /// Frees the chunks left in these RX queues' fill and RX rings. Their sockets must be closed.
    pub(super) fn reclaim_from_kernel(&mut self, queues: &[u32]) {
        for (chunk, state) in (0..).zip(&mut self.chunks) {
            if queues.contains(&state.queue) {
                *state = Chunk::default();
                self.free.push(chunk);
            }
        }
    }

    /// Starts to bring the frame at this UMEM address, and its chunk's state, into the cache.
    #[inline]
    pub(super) fn prefetch(&self, address: u64) {
        prefetch(self.base + address as usize);
        prefetch(self.base + address as usize + 64);
        prefetch(self.chunks.as_ptr().wrapping_add(self.chunk_at(address) as usize).addr());
    }

    /// Takes one descriptor from an RX ring, and returns the frame if it is now whole.
    #[inline]
    pub(super) fn adopt(
        &mut self,
        assembly: &mut Assembly,
        received: &Descriptor,
    ) -> Option<UmemFrame> {
        let segment = Segment {
            chunk: self.chunk_at(received.address),
            offset: (received.address & u64::from(self.chunking.size - 1)) as u16,
            length: received.length as u16,
        };
        self.append(assembly, segment);
        if received.continues() { None } else { assembly.0.take().map(|(frame, _)| frame) }
    }

    #[inline]
    fn append(&mut self, assembly: &mut Assembly, segment: Segment) {
        self.chunks[segment.chunk as usize].references = 1;
        match &mut assembly.0 {
            None => {
                let frame =
                    UmemFrame { pool: self.id, head: segment, length: segment.length, chunks: 1 };
                assembly.0 = Some((frame, segment.chunk));
            }
            Some((frame, last)) => {
                self.chunks[std::mem::replace(last, segment.chunk) as usize].next = segment;
                frame.length = frame.length.saturating_add(segment.length);
                frame.chunks += 1;
            }
        }
    }

    /// Turns a frame into descriptors for a TX ring. Each goes back through [`Self::complete`].
    #[inline]
    pub(super) fn describe(&self, frame: UmemFrame, descriptors: &mut Vec<Descriptor>) {
        descriptors.extend((1..).zip(self.chain(&frame)).map(|(count, segment)| {
            Descriptor::new(
                self.address(segment) as u64,
                segment.length.into(),
                count < frame.chunks,
            )
        }));
    }

    #[inline]
    pub(super) fn complete(&mut self, address: u64) {
        self.release(self.chunk_at(address));
    }

    #[inline]
    fn release(&mut self, chunk: u32) {
        let references = &mut self.chunks[chunk as usize].references;
        *references -= 1;
        if *references == 0 {
            self.free.push(chunk);
        }
    }

    /// Every use of a handle starts here: another pool's could name a chunk that the kernel has.
    #[inline]
    fn first_segment(&self, frame: &UmemFrame) -> Segment {
        assert_eq!(frame.pool, self.id, "the frame is another pool's");
        frame.head
    }

    #[inline]
    fn chain(&self, frame: &UmemFrame) -> impl Iterator<Item = Segment> + use<'_> {
        (0..frame.chunks).scan(self.first_segment(frame), |segment, step| {
            if step > 0 {
                *segment = self.chunks[segment.chunk as usize].next;
            }
            Some(*segment)
        })
    }

    /// Calls `visit` with each of the frame's chunks.
    #[inline]
    fn for_each_chunk(&mut self, frame: &UmemFrame, visit: impl Fn(&mut Self, u32)) {
        let mut chunk = self.first_segment(frame).chunk;
        for _ in 0..frame.chunks {
            let next = self.chunks[chunk as usize].next.chunk;
            visit(self, std::mem::replace(&mut chunk, next));
        }
    }

    #[inline]
    fn chunk_at(&self, address: u64) -> u32 {
        (address >> self.chunking.size.trailing_zeros()) as u32
    }

    #[inline]
    fn address(&self, segment: Segment) -> usize {
        segment.chunk as usize * self.chunking.size as usize + usize::from(segment.offset)
    }

    /// The segment's bytes. The assertion stops `move_start` from reaching outside the chunk.
    #[inline]
    fn place(&self, segment: Segment) -> *mut [u8] {
        let end = u32::from(segment.offset) + u32::from(segment.length);
        assert!((segment.chunk as usize) < self.chunks.len() && end <= self.chunking.size);
        let start = std::ptr::with_exposed_provenance_mut(self.base + self.address(segment));
        std::ptr::slice_from_raw_parts_mut(start, segment.length.into())
    }

    #[inline]
    fn bytes(&self, segment: Segment) -> &[u8] {
        // SAFETY: in bounds. The kernel writes only to chunks in a fill ring, which no handle
        // refers to, and our own writes need `&mut self`.
        unsafe { &*self.place(segment) }
    }

    #[inline]
    fn bytes_mut(&mut self, segment: Segment) -> &mut [u8] {
        // SAFETY: as above. Callers hold the chunk's only reference, so no TX ring is reading it.
        unsafe { &mut *self.place(segment) }
    }
}

impl FramePool for UmemPool {
    type Frame = UmemFrame;

    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<UmemFrame> {
        let payload = self.chunking.payload() as usize;
        let needed = length.div_ceil(payload).max(1);
        let available = if length == MIN_FRAME { self.free.len() } else { self.spare() };
        if needed > available || needed > 1 && !self.chunking.multi_buffer {
            return None;
        }
        let mut assembly = Assembly::default();
        let mut add = |pool: &mut Self, length: usize| {
            let segment = Segment {
                chunk: pool.free.pop()?,
                offset: CHUNK_FRONT_ROOM as u16,
                length: length as u16,
            };
            pool.append(&mut assembly, segment);
            Some(segment)
        };
        if needed == 1 {
            let segment = add(self, length)?;
            fill(self.bytes_mut(segment));
        } else {
            let mut whole = std::mem::take(&mut self.scratch);
            whole.resize(length, 0);
            fill(&mut whole);
            for piece in whole.chunks(payload) {
                let segment = add(self, piece.len())?;
                self.bytes_mut(segment).copy_from_slice(piece);
            }
            self.scratch = whole;
        }
        assembly.into_frame()
    }

    fn share(&mut self, frame: &UmemFrame) -> UmemFrame {
        self.for_each_chunk(frame, |pool, chunk| pool.chunks[chunk as usize].references += 1);
        UmemFrame { ..*frame }
    }

    #[inline]
    fn free(&mut self, frame: UmemFrame) {
        self.for_each_chunk(&frame, Self::release);
    }

    #[inline]
    fn length(&self, frame: &UmemFrame) -> usize {
        frame.length.into()
    }

    #[inline]
    fn chunks(&self, frame: &UmemFrame) -> u32 {
        frame.chunks.into()
    }

    #[inline]
    fn head<'a>(&'a self, frame: &'a UmemFrame) -> &'a [u8] {
        self.bytes(self.first_segment(frame))
    }

    #[inline]
    fn segments<'a>(&'a self, frame: &'a UmemFrame) -> impl Iterator<Item = &'a [u8]> {
        self.chain(frame).map(|segment| self.bytes(segment))
    }

    #[inline]
    fn head_mut<'a>(&'a mut self, frame: &'a mut UmemFrame) -> Option<&'a mut [u8]> {
        let shared = self.first_segment(frame);
        let Chunk { references, next, .. } = self.chunks[shared.chunk as usize];
        if references > 1 {
            frame.head.chunk = self.take_spare()?;
            self.chunks[frame.head.chunk as usize] =
                Chunk { references: 1, next, ..Chunk::default() };
            self.release(shared.chunk);
            // SAFETY: two different chunks; the new one is ours alone, and the old is only read.
            unsafe { (*self.place(frame.head)).copy_from_slice(&*self.place(shared)) };
        }
        Some(self.bytes_mut(frame.head))
    }

    #[inline]
    fn move_start(&mut self, frame: &mut UmemFrame, by: isize) {
        let by = by as i16;
        frame.head.offset = frame.head.offset.wrapping_add_signed(by);
        frame.head.length = frame.head.length.wrapping_add_signed(-by);
        frame.length = frame.length.wrapping_add_signed(-by);
    }
}

#[cfg(test)]
pub(super) mod tests {
    use weir_pipeline::units::Bytes;

    use super::*;

    const QUEUE: u32 = 1;
    /// What [`pool`] has besides the chunks kept for pause frames.
    pub(in crate::rings) const SPARE: usize = 100 - KEPT_FOR_PAUSES;

    pub(in crate::rings) fn pool() -> UmemPool {
        UmemPool::new(Chunking::for_frames_up_to(Bytes(9000)), 100).unwrap()
    }

    pub(in crate::rings) fn frame(pool: &mut UmemPool, length: usize) -> Option<UmemFrame> {
        pool.create(length, |bytes| {
            for (index, byte) in bytes.iter_mut().enumerate() {
                *byte = index as u8;
            }
        })
    }

    #[test]
    fn only_pause_frames_take_the_last_chunks() {
        let mut pool = pool();
        let original = frame(&mut pool, 1000).unwrap();
        let mut copy = pool.share(&original);
        assert_eq!(std::iter::from_fn(|| pool.take_for_fill(QUEUE)).count(), 35);
        assert!(frame(&mut pool, 1000).is_none() && pool.head_mut(&mut copy).is_none());
        assert_eq!(std::iter::from_fn(|| frame(&mut pool, MIN_FRAME)).count(), KEPT_FOR_PAUSES);
    }

    #[test]
    #[should_panic = "another pool's"]
    fn another_pools_frame_cannot_be_written() {
        let mut foreign = frame(&mut pool(), 100).unwrap();
        pool().head_mut(&mut foreign);
    }

    #[test]
    fn writing_to_a_shared_chain_copies_its_head_and_every_chunk_comes_back() {
        let mut pool = pool();
        let original = frame(&mut pool, 4000).unwrap();
        let mut copy = pool.share(&original);
        pool.head_mut(&mut copy).unwrap()[0] = 0xff;
        let [before, after] =
            [&original, &copy].map(|frame| pool.contiguous(frame, &mut Vec::new()).to_vec());
        assert_eq!((before[0], after[0], &before[1..]), (0, 0xff, &after[1..]));
        assert_eq!((before.len(), pool.chunks_out()), (4000, 4));

        let mut sent = Vec::new();
        pool.describe(copy, &mut sent);
        assert_eq!(Vec::from_iter(sent.iter().map(Descriptor::continues)), [true, true, false]);
        pool.free(original);
        for descriptor in &sent {
            pool.complete(descriptor.address);
        }
        assert_eq!(pool.chunks_out(), 0);
    }

    #[test]
    fn a_chunk_arrives_once_and_the_rest_are_reclaimed() {
        let mut pool = pool();
        let [first, _] = [(); 2].map(|()| pool.take_for_fill(QUEUE).unwrap());
        assert!(pool.take_from_kernel(QUEUE, first + 256));
        assert!(!pool.take_from_kernel(QUEUE, first + 256));
        pool.reclaim_from_kernel(&[QUEUE]);
        assert_eq!(pool.chunks_out(), 1);
    }

    /// Asserts that every chunk is in exactly one place: free, with the kernel to receive into, or
    /// referenced once by each of the `frames` and `sent` descriptors that name it.
    #[track_caller]
    pub(in crate::rings) fn audit<'a>(
        pool: &UmemPool,
        frames: impl IntoIterator<Item = &'a UmemFrame>,
        sent: &[Descriptor],
        with_kernel: &[u64],
    ) {
        let segments = frames.into_iter().flat_map(|frame| pool.chain(frame));
        let mut held: Vec<_> = segments.map(|segment| segment.chunk).collect();
        held.extend(sent.iter().map(|descriptor| pool.chunk_at(descriptor.address)));
        let filled: Vec<_> = with_kernel.iter().map(|&address| pool.chunk_at(address)).collect();
        for (chunk, state) in (0..).zip(&pool.chunks) {
            let count = |list: &[u32]| list.iter().filter(|&&listed| listed == chunk).count();
            let places = [count(&pool.free), count(&filled), count(&held).min(1)];
            assert_eq!(places.iter().sum::<usize>(), 1, "chunk {chunk} is in {places:?}");
            assert_eq!(state.references as usize, count(&held), "chunk {chunk}");
            assert_eq!(state.queue != 0, filled.contains(&chunk), "chunk {chunk}");
        }
    }

    fn contents(pool: &UmemPool, frame: &UmemFrame) -> Vec<u8> {
        pool.contiguous(frame, &mut Vec::new()).to_vec()
    }

    #[test]
    fn a_frame_takes_a_chunk_for_each_payload_or_part_of_one() {
        let mut pool = pool();
        let payload = pool.chunking.payload() as usize;
        for (length, chunks) in [(0, 1), (payload, 1), (payload + 1, 2), (3 * payload, 3)] {
            let frame = frame(&mut pool, length).unwrap();
            assert_eq!(pool.chunks(&frame), chunks);
            assert_eq!(contents(&pool, &frame), Vec::from_iter((0..length).map(|n| n as u8)));
            audit(&pool, [&frame], &[], &[]);
            pool.free(frame);
            audit(&pool, [], &[], &[]);
        }
    }

    #[test]
    fn a_chain_is_refused_without_multi_buffer() {
        let mut pool = UmemPool::new(Chunking::for_frames_up_to(Bytes(1500)), 100).unwrap();
        assert!(frame(&mut pool, 4000).is_none());
        audit(&pool, [], &[], &[]);
    }

    #[test]
    fn a_chain_that_does_not_fit_takes_nothing() {
        let mut pool = pool();
        let filled = Vec::from_iter((2..SPARE).map(|_| pool.take_for_fill(QUEUE).unwrap()));
        assert!(frame(&mut pool, 4000).is_none());
        audit(&pool, [], &[], &filled);
        let fits = frame(&mut pool, 3000).unwrap();
        audit(&pool, [&fits], &[], &filled);
    }

    #[test]
    fn the_last_handle_writes_in_place_even_with_no_spare_chunk() {
        let mut pool = pool();
        let original = frame(&mut pool, 1000).unwrap();
        let mut copy = pool.share(&original);
        let filled = Vec::from_iter(std::iter::from_fn(|| pool.take_for_fill(QUEUE)));
        assert!(pool.head_mut(&mut copy).is_none());
        audit(&pool, [&original, &copy], &[], &filled);
        pool.free(original);
        assert!(pool.head_mut(&mut copy).is_some());
        audit(&pool, [&copy], &[], &filled);
    }

    #[test]
    fn an_empty_pool_refills_the_pause_reserve_first() {
        let mut pool = pool();
        let mut pauses = Vec::from_iter(std::iter::from_fn(|| frame(&mut pool, MIN_FRAME)));
        assert_eq!(pauses.len(), SPARE + KEPT_FOR_PAUSES);
        for pause in pauses.drain(..KEPT_FOR_PAUSES) {
            pool.free(pause);
            assert!(pool.take_for_fill(QUEUE).is_none() && frame(&mut pool, 1000).is_none());
        }
        pool.free(pauses.remove(0));
        let filled = pool.take_for_fill(QUEUE).unwrap();
        audit(&pool, &pauses, &[], &[filled]);
    }

    #[test]
    fn a_queue_can_neither_deliver_nor_reclaim_anothers_chunk() {
        let mut pool = pool();
        let [_, other] = [QUEUE, QUEUE + 1].map(|queue| pool.take_for_fill(queue).unwrap());
        assert!(!pool.take_from_kernel(QUEUE, other));
        assert!(!pool.take_from_kernel(QUEUE, pool.umem.length() as u64));
        pool.reclaim_from_kernel(&[QUEUE]);
        audit(&pool, [], &[], &[other]);
    }

    #[test]
    fn no_mix_of_operations_loses_a_chunk_or_changes_another_frame() {
        let mut pool = pool();
        let mut seed = 1_u64;
        let mut below = |limit: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % limit
        };
        // Each frame, with the bytes that it should have.
        let mut frames: Vec<(UmemFrame, Vec<u8>)> = Vec::new();
        let (mut sent, mut filled) = (Vec::<Descriptor>::new(), Vec::new());
        let (mut copies, mut refusals) = (0, 0);
        for step in 0..5000 {
            let chosen = below(frames.len().max(1));
            match below(11) {
                0 | 1 => match frame(&mut pool, [100, 1500, 4000, 9000][below(4)]) {
                    Some(frame) => {
                        let bytes = contents(&pool, &frame);
                        frames.push((frame, bytes));
                    }
                    None => refusals += 1,
                },
                2 => filled.extend(pool.take_for_fill(QUEUE)),
                3 if !filled.is_empty() => {
                    let address = filled.remove(0) + u64::from(CHUNK_FRONT_ROOM);
                    assert!(pool.take_from_kernel(QUEUE, address));
                    let received = Descriptor::new(address, 100, false);
                    let frame = pool.adopt(&mut Assembly::default(), &received).unwrap();
                    let bytes = contents(&pool, &frame);
                    frames.push((frame, bytes));
                }
                4 => {
                    for descriptor in sent.drain(..below(sent.len() + 1)) {
                        pool.complete(descriptor.address);
                    }
                }
                _ if frames.is_empty() => {}
                5 => frames.push((pool.share(&frames[chosen].0), frames[chosen].1.clone())),
                6 | 7 => {
                    let ((frame, bytes), before) = (&mut frames[chosen], pool.chunks_out());
                    if let Some(head) = pool.head_mut(frame) {
                        (head[0], bytes[0]) = (step as u8, step as u8);
                    }
                    copies += pool.chunks_out() - before;
                }
                8 => pool.describe(frames.swap_remove(chosen).0, &mut sent),
                _ => pool.free(frames.swap_remove(chosen).0),
            }
            audit(&pool, frames.iter().map(|(frame, _)| frame), &sent, &filled);
            assert!(pool.free.len() >= KEPT_FOR_PAUSES);
            for (frame, bytes) in &frames {
                assert!(contents(&pool, frame) == *bytes, "a frame changed at step {step}");
            }
        }
        assert!(copies > 20 && refusals > 20, "only {copies} copies and {refusals} refusals");
    }
}
