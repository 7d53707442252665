//! Frames in the UMEM, as chains of reference-counted chunks.
//!
//! A chunk is free, with the kernel to receive into, or held by frame handles and TX rings. Bytes
//! are only written through the sole reference to a chunk.

use std::collections::VecDeque;
use std::num::NonZeroU32;

use weir_pipeline::FramePool;
use weir_pipeline::memory::{CHUNK_FRONT_ROOM, Chunking};
use xsk_rs::config::UmemConfig;
use xsk_rs::umem::UmemCreateError;
use xsk_rs::{FrameDesc, Umem};

use super::descriptor::descriptor;

/// After a change the stock may have to wait for chunks, but XOFF must not.
const KEPT_FOR_PAUSES: usize = 64;

/// An owned frame of a [`UmemPool`]. It must go back to the pool that it came from.
#[derive(Debug)]
pub struct UmemFrame {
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
    /// The RX queue that has it to receive into, or 0.
    queue: u32,
    /// The fill ring entry that names it, or 0.
    place: u64,
    /// The other chunk that the kernel may have read from that entry.
    twin: Option<u32>,
}

/// A frame that is still arriving, one descriptor at a time.
#[derive(Default)]
pub(super) struct Assembly(Option<(UmemFrame, u32)>);

impl Assembly {
    pub(super) fn into_frame(self) -> Option<UmemFrame> {
        self.0.map(|(frame, _)| frame)
    }
}

pub struct UmemPool {
    umem: Umem,
    /// The address of the UMEM's first byte.
    base: usize,
    chunking: Chunking,
    chunks: Vec<Chunk>,
    /// The most recently used are at the back.
    free: VecDeque<u32>,
    twins: usize,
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
    pub(super) fn new(
        config: UmemConfig,
        chunking: Chunking,
        count: NonZeroU32,
    ) -> Result<Self, UmemCreateError> {
        let (umem, descriptors) = Umem::new(config, count, false)?;
        // SAFETY: the descriptor is this UMEM's, and the kernel has none of its chunks yet.
        let first = unsafe { umem.data(&descriptors[0]) }.contents().as_ptr();
        Ok(Self {
            base: first.expose_provenance() - descriptors[0].addr(),
            umem,
            chunking,
            chunks: vec![Chunk::default(); count.get() as usize],
            free: (0..count.get()).rev().collect(),
            twins: 0,
            scratch: Vec::new(),
        })
    }

    pub(super) fn umem(&self) -> &Umem {
        &self.umem
    }

    /// Chunks that are not free: with the kernel, or in frames.
    pub(crate) fn chunks_out(&self) -> u64 {
        (self.chunks.len() - self.free.len() - self.twins) as u64
    }

    /// A free chunk for a fill ring: a cold one if its `place` there is to be warmed later.
    #[inline]
    pub(super) fn take_for_fill(&mut self, queue: u32, place: Option<u64>) -> Option<FrameDesc> {
        if self.free.len() <= KEPT_FOR_PAUSES {
            return None;
        }
        let chunk = if place.is_some() { self.free.pop_front() } else { self.free.pop_back() }?;
        let state = &mut self.chunks[chunk as usize];
        (state.queue, state.place) = (queue, place.unwrap_or(0));
        Some(descriptor(self.address(Segment { chunk, ..Segment::default() }), 0, false))
    }

    /// The address of a warm chunk to write over `address`, unless that has left its `place`.
    #[inline]
    pub(super) fn stand_in(&mut self, address: u64, place: u64) -> Option<u64> {
        let cold = self.chunk_at(address as usize);
        let state = self.chunks.get_mut(cold as usize).filter(|it| it.place == place)?;
        let warm = self.free.pop_back()?;
        (state.place, state.twin) = (0, Some(warm));
        self.chunks[warm as usize] =
            Chunk { queue: state.queue, twin: Some(cold), ..Chunk::default() };
        self.twins += 1;
        Some(self.address(Segment { chunk: warm, ..Segment::default() }) as u64)
    }

    /// Frees the twin of a chunk that has arrived, and returns whether it had one.
    #[inline]
    pub(super) fn settle(&mut self, received: &FrameDesc) -> bool {
        let chunk = self.chunk_at(received.addr()) as usize;
        (self.chunks[chunk].queue, self.chunks[chunk].place) = (0, 0);
        let Some(twin) = self.chunks[chunk].twin.take() else { return false };
        self.chunks[twin as usize] = Chunk::default();
        self.free.push_front(twin);
        self.twins -= 1;
        true
    }

    /// Frees the chunks that these RX queues had, now that their sockets are closed.
    pub(super) fn reclaim_stock(&mut self, queues: &[u32]) {
        let mut twins = 0;
        for (chunk, state) in
            (0..).zip(&mut self.chunks).filter(|(_, it)| queues.contains(&it.queue))
        {
            twins += usize::from(std::mem::take(state).twin.is_some());
            self.free.push_front(chunk);
        }
        self.twins -= twins / 2;
    }

    /// Starts to bring the frame at this UMEM address into the cache.
    #[inline]
    pub(super) fn prefetch(&self, address: usize) {
        [0, 64].into_iter().for_each(|line| prefetch(self.base + address + line));
    }

    /// Starts to bring what [`Self::stand_in`] reads for this address into the cache.
    #[inline]
    pub(super) fn prefetch_state(&self, address: u64) {
        let state = self.chunks.as_ptr().wrapping_add(self.chunk_at(address as usize) as usize);
        prefetch(state.addr() + std::mem::offset_of!(Chunk, place));
    }

    /// Takes one descriptor from an RX ring, and returns the frame if it is now whole.
    #[inline]
    pub(super) fn adopt(
        &mut self,
        assembly: &mut Assembly,
        received: &FrameDesc,
    ) -> Option<UmemFrame> {
        let segment = Segment {
            chunk: self.chunk_at(received.addr()),
            offset: (received.addr() & (self.chunking.size as usize - 1)) as u16,
            length: received.lengths().data() as u16,
        };
        self.append(assembly, segment);
        if received.has_more_frames() { None } else { assembly.0.take().map(|(frame, _)| frame) }
    }

    #[inline]
    fn append(&mut self, assembly: &mut Assembly, segment: Segment) {
        self.chunks[segment.chunk as usize].references = 1;
        match &mut assembly.0 {
            None => {
                let frame = UmemFrame { head: segment, length: segment.length, chunks: 1 };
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
    pub(super) fn describe(&self, frame: UmemFrame, descriptors: &mut Vec<FrameDesc>) {
        descriptors.extend((1..).zip(self.chain(&frame)).map(|(count, segment)| {
            descriptor(self.address(segment), segment.length.into(), count < frame.chunks)
        }));
    }

    #[inline]
    pub(super) fn complete(&mut self, sent: &FrameDesc) {
        self.release(self.chunk_at(sent.addr()));
    }

    #[inline]
    fn release(&mut self, chunk: u32) {
        let references = &mut self.chunks[chunk as usize].references;
        *references -= 1;
        if *references == 0 {
            self.free.push_back(chunk);
        }
    }

    #[inline]
    fn chain(&self, frame: &UmemFrame) -> impl Iterator<Item = Segment> + use<'_> {
        (0..frame.chunks).scan(frame.head, |segment, step| {
            if step > 0 {
                *segment = self.chunks[segment.chunk as usize].next;
            }
            Some(*segment)
        })
    }

    /// Calls `visit` with each of the frame's chunks.
    #[inline]
    fn for_each_chunk(&mut self, frame: &UmemFrame, visit: impl Fn(&mut Self, u32)) {
        let mut chunk = frame.head.chunk;
        for _ in 0..frame.chunks {
            let next = self.chunks[chunk as usize].next.chunk;
            visit(self, std::mem::replace(&mut chunk, next));
        }
    }

    #[inline]
    fn chunk_at(&self, address: usize) -> u32 {
        (address >> self.chunking.size.trailing_zeros()) as u32
    }

    #[inline]
    fn address(&self, segment: Segment) -> usize {
        segment.chunk as usize * self.chunking.size as usize + usize::from(segment.offset)
    }

    /// The segment's bytes. The check keeps even another pool's handle inside this mapping.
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
        if needed > self.free.len() || needed > 1 && !self.chunking.multi_buffer {
            return None;
        }
        let mut assembly = Assembly::default();
        let mut add = |pool: &mut Self, length: usize| {
            let segment = Segment {
                chunk: pool.free.pop_back()?,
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
        self.bytes(frame.head)
    }

    #[inline]
    fn segments<'a>(&'a self, frame: &'a UmemFrame) -> impl Iterator<Item = &'a [u8]> {
        self.chain(frame).map(|segment| self.bytes(segment))
    }

    #[inline]
    fn head_mut<'a>(&'a mut self, frame: &'a mut UmemFrame) -> Option<&'a mut [u8]> {
        let shared = frame.head;
        let Chunk { references, next, .. } = self.chunks[shared.chunk as usize];
        if references > 1 {
            frame.head.chunk = self.free.pop_back()?;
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
