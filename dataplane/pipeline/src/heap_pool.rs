//! Frames in this process's memory, for virtual time.

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use crate::FramePool;

/// Room to push two VLAN tags. The headers of a RoCE frame still end in the first cache line.
const FRONT_ROOM: u32 = 8;
/// Buffers are whole cache lines, and frames of like size reuse them.
const LINE: u32 = 64;
const BLOCK: u32 = 4 << 20;

/// A frame in a [`HeapPool`].
#[derive(Debug)]
pub struct HeapFrame {
    /// Where its buffer is, in lines from the start of the first block.
    line: u32,
    lines: u16,
    start: u16,
    length: u32,
}

/// A pool that grows as needed and reuses what is freed.
#[derive(Default)]
pub struct HeapPool {
    blocks: Vec<MmapMut>,
    /// The first line that has never been used.
    end: u32,
    /// Free buffers, by their number of lines.
    spare: Vec<Vec<u32>>,
    live: usize,
}

impl HeapFrame {
    #[inline]
    fn place(&self) -> (usize, std::ops::Range<usize>) {
        let start = (self.line % (BLOCK / LINE) * LINE) as usize + usize::from(self.start);
        ((self.line / (BLOCK / LINE)) as usize, start..start + self.length as usize)
    }
}

impl HeapPool {
    /// Frames created and not yet freed.
    pub fn live(&self) -> usize {
        self.live
    }

    /// A new frame with these bytes.
    pub fn copy_of(&mut self, bytes: &[u8]) -> HeapFrame {
        let frame = self.allocate(bytes.len());
        self.bytes_mut(&frame).copy_from_slice(bytes);
        frame
    }

    #[inline]
    pub fn bytes(&self, frame: &HeapFrame) -> &[u8] {
        let (block, range) = frame.place();
        &self.blocks[block][range]
    }

    /// Says that the frame's first `length` bytes will soon be read.
    #[inline]
    pub fn warm(&self, frame: &HeapFrame, length: usize) {
        let bytes = self.bytes(frame);
        for at in (0..length.min(bytes.len())).step_by(LINE as usize) {
            prefetch_index(bytes, at);
        }
    }

    #[inline]
    fn bytes_mut(&mut self, frame: &HeapFrame) -> &mut [u8] {
        let (block, range) = frame.place();
        &mut self.blocks[block][range]
    }

    #[inline]
    fn allocate(&mut self, length: usize) -> HeapFrame {
        let lines = (FRONT_ROOM + length as u32).div_ceil(LINE);
        let reused = self.spare.get_mut(lines as usize).and_then(Vec::pop);
        let line = reused.unwrap_or_else(|| self.extend(lines));
        self.live += 1;
        HeapFrame { line, lines: lines as u16, start: FRONT_ROOM as u16, length: length as u32 }
    }

    fn extend(&mut self, lines: u32) -> u32 {
        self.spare.resize_with(self.spare.len().max(lines as usize + 1), Vec::new);
        let capacity = self.blocks.len() as u32 * (BLOCK / LINE);
        if self.end + lines > capacity {
            let layout = std::alloc::Layout::new::<[u8; BLOCK as usize]>();
            let block = MmapMut::map_anon(layout.size())
                .unwrap_or_else(|_| std::alloc::handle_alloc_error(layout));
            // A frame is touched once a hop, so small pages would cost a TLB miss each time.
            #[cfg(target_os = "linux")]
            let _ = block.advise(memmap2::Advice::HugePage);
            self.blocks.push(block);
            self.end = capacity;
        }
        self.end += lines;
        self.end - lines
    }
}

impl FramePool for HeapPool {
    type Frame = HeapFrame;

    #[inline]
    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<HeapFrame> {
        let frame = self.allocate(length);
        fill(self.bytes_mut(&frame));
        Some(frame)
    }

    fn share(&mut self, frame: &HeapFrame) -> HeapFrame {
        let copy = self.allocate(frame.length as usize);
        let ((from, source), (to, target)) = (frame.place(), copy.place());
        match self.blocks.get_disjoint_mut([from, to]) {
            Ok([from, to]) => to[target].copy_from_slice(&from[source]),
            Err(_) => self.blocks[to].copy_within(source, target.start),
        }
        copy
    }

    #[inline]
    fn free(&mut self, frame: HeapFrame) {
        self.live -= 1;
        self.spare[usize::from(frame.lines)].push(frame.line);
    }

    #[inline]
    fn length(&self, frame: &HeapFrame) -> usize {
        frame.length as usize
    }

    #[inline]
    fn chunks(&self, _: &HeapFrame) -> u32 {
        1
    }

    #[inline]
    fn head<'a>(&'a self, frame: &'a HeapFrame) -> &'a [u8] {
        self.bytes(frame)
    }

    fn segments<'a>(&'a self, frame: &'a HeapFrame) -> impl Iterator<Item = &'a [u8]> {
        std::iter::once(self.bytes(frame))
    }

    #[inline]
    fn head_mut<'a>(&'a mut self, frame: &'a mut HeapFrame) -> Option<&'a mut [u8]> {
        Some(self.bytes_mut(frame))
    }

    fn move_start(&mut self, frame: &mut HeapFrame, by: isize) {
        // One buffer crosses many switches here, and each may push a tag.
        if (frame.start as isize) < -by {
            let roomy = self.share(frame);
            self.free(std::mem::replace(frame, roomy));
        }
        frame.start = frame.start.wrapping_add_signed(by as i16);
        frame.length = frame.length.wrapping_add_signed(-by as i32);
    }
}
