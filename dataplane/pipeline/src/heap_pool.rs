//! Frames on the heap, for virtual time.

use crate::FramePool;

/// Room to push two VLAN tags.
const FRONT_ROOM: usize = 8;
/// Buffers come in multiples of this, so that frames of like size reuse them.
const SIZE_STEP: usize = 128;

/// A frame in a [`HeapPool`].
#[derive(Debug)]
pub struct HeapFrame {
    buffer: Box<[u8]>,
    start: u32,
    end: u32,
}

/// A pool that grows as needed and reuses what is freed.
#[derive(Default)]
pub struct HeapPool {
    spare: Vec<Vec<Box<[u8]>>>,
    live: usize,
}

impl HeapPool {
    /// Frames created and not yet freed.
    pub fn live(&self) -> usize {
        self.live
    }

    /// A new frame with these bytes.
    pub fn copy_of(&mut self, bytes: &[u8]) -> HeapFrame {
        let mut frame = self.allocate(bytes.len());
        frame.bytes_mut().copy_from_slice(bytes);
        frame
    }

    #[inline]
    fn allocate(&mut self, length: usize) -> HeapFrame {
        let steps = (FRONT_ROOM + length).div_ceil(SIZE_STEP);
        if self.spare.len() <= steps {
            self.spare.resize_with(steps + 1, Vec::new);
        }
        let buffer = self.spare[steps].pop().unwrap_or_else(|| vec![0; steps * SIZE_STEP].into());
        self.live += 1;
        HeapFrame { buffer, start: FRONT_ROOM as u32, end: (FRONT_ROOM + length) as u32 }
    }
}

impl HeapFrame {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start as usize..self.end as usize]
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.buffer[self.start as usize..self.end as usize]
    }
}

impl FramePool for HeapPool {
    type Frame = HeapFrame;

    #[inline]
    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<HeapFrame> {
        let mut frame = self.allocate(length);
        fill(frame.bytes_mut());
        Some(frame)
    }

    fn share(&mut self, frame: &HeapFrame) -> HeapFrame {
        self.copy_of(frame.bytes())
    }

    #[inline]
    fn free(&mut self, frame: HeapFrame) {
        self.live -= 1;
        self.spare[frame.buffer.len() / SIZE_STEP].push(frame.buffer);
    }

    #[inline]
    fn length(&self, frame: &HeapFrame) -> usize {
        (frame.end - frame.start) as usize
    }

    #[inline]
    fn chunks(&self, _: &HeapFrame) -> u32 {
        1
    }

    #[inline]
    fn head<'a>(&'a self, frame: &'a HeapFrame) -> &'a [u8] {
        frame.bytes()
    }

    fn segments<'a>(&'a self, frame: &'a HeapFrame) -> impl Iterator<Item = &'a [u8]> {
        std::iter::once(frame.bytes())
    }

    #[inline]
    fn head_mut<'a>(&'a mut self, frame: &'a mut HeapFrame) -> Option<&'a mut [u8]> {
        Some(frame.bytes_mut())
    }

    fn move_start(&mut self, frame: &mut HeapFrame, by: isize) {
        // One buffer crosses many switches here, and each may push a tag.
        if (frame.start as isize) < -by {
            let roomy = self.copy_of(frame.bytes());
            self.free(std::mem::replace(frame, roomy));
        }
        frame.start = frame.start.wrapping_add_signed(by as i32);
    }
}
