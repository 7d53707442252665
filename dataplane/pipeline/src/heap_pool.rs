//! Whole frames in this process's memory, for driving a switch with no device.

use crate::FramePool;

/// Room to push two VLAN tags.
const FRONT_ROOM: u32 = 8;
/// Buffers are whole cache lines, and frames of like size reuse them.
const LINE: u32 = 64;

/// A frame in a [`HeapPool`].
#[derive(Debug)]
pub struct HeapFrame {
    /// Where its buffer is.
    line: u32,
    lines: u16,
    start: u16,
    length: u32,
}

/// A pool that grows as needed and reuses what is freed.
#[derive(Default)]
pub struct HeapPool {
    memory: Vec<u8>,
    /// Free buffers, by their number of lines.
    spare: Vec<Vec<u32>>,
    live: usize,
}

impl HeapFrame {
    #[inline]
    fn place(&self) -> std::ops::Range<usize> {
        let start = self.line as usize * LINE as usize + usize::from(self.start);
        start..start + self.length as usize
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
        self.memory[frame.place()].copy_from_slice(bytes);
        frame
    }

    #[inline]
    pub fn bytes(&self, frame: &HeapFrame) -> &[u8] {
        &self.memory[frame.place()]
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
        let end = self.memory.len();
        self.memory.resize(end + (lines * LINE) as usize, 0);
        (end / LINE as usize) as u32
    }
}

impl FramePool for HeapPool {
    type Frame = HeapFrame;

    #[inline]
    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<HeapFrame> {
        let frame = self.allocate(length);
        fill(&mut self.memory[frame.place()]);
        Some(frame)
    }

    fn share(&mut self, frame: &HeapFrame) -> HeapFrame {
        let copy = self.allocate(frame.length as usize);
        self.memory.copy_within(frame.place(), copy.place().start);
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
        Some(&mut self.memory[frame.place()])
    }

    fn move_start(&mut self, frame: &mut HeapFrame, by: isize) {
        if (frame.start as isize) < -by {
            let roomy = self.share(frame);
            self.free(std::mem::replace(frame, roomy));
        }
        frame.start = frame.start.wrapping_add_signed(by as i16);
        frame.length = frame.length.wrapping_add_signed(-by as i32);
    }
}
