//! A frame on a cable, or anywhere in virtual time.
//!
//! A payload is a function of its flow and its PSN, so a frame need only be its headers and a
//! length. Those of RoCE over IPv4 fit in the handle itself, which then takes no allocation and can
//! pass from one thread to another.

use weir_pipeline::FramePool;

/// An ACK's headers, which are longer than those of a data packet.
const INLINE: usize = 58;

/// With a tag of one byte, each move of a frame would start with unaligned pieces, and stall.
#[repr(u32)]
pub enum LabFrame {
    Inline { length: u16, bytes: [u8; INLINE] },
    Boxed { length: u32, bytes: Box<[u8]> },
}

const _: () = assert!(size_of::<Option<LabFrame>>() == 64);

impl LabFrame {
    /// `fill` writes the first `kept` bytes.
    #[inline(always)]
    fn new(length: usize, kept: usize, fill: impl FnOnce(&mut [u8])) -> Self {
        let mut frame = match u16::try_from(length) {
            Ok(length) if kept <= INLINE => Self::Inline { length, bytes: [0; _] },
            _ => Self::Boxed { length: length as u32, bytes: vec![0; kept].into() },
        };
        fill(&mut frame.head_mut()[..kept]);
        frame
    }

    pub fn whole(bytes: &[u8]) -> Self {
        Self::new(bytes.len(), bytes.len(), |frame| frame.copy_from_slice(bytes))
    }

    /// The bytes that it has kept. Any of a payload that was not written are zeros.
    #[inline(always)]
    pub fn head(&self) -> &[u8] {
        match self {
            Self::Inline { length, bytes } => &bytes[..INLINE.min((*length).into())],
            Self::Boxed { bytes, .. } => bytes,
        }
    }

    #[inline(always)]
    fn head_mut(&mut self) -> &mut [u8] {
        match self {
            Self::Inline { length, bytes } => &mut bytes[..INLINE.min((*length).into())],
            Self::Boxed { bytes, .. } => bytes,
        }
    }

    #[inline(always)]
    pub(super) fn length(&self) -> usize {
        match *self {
            Self::Inline { length, .. } => length.into(),
            Self::Boxed { length, .. } => length as usize,
        }
    }
}

/// Whether frames in virtual time have their payload. The results are the same either way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Frames {
    #[default]
    Headers,
    /// With a payload and an ICRC, which each receiver checks.
    Whole,
}

impl FramePool for Frames {
    type Frame = LabFrame;

    #[inline]
    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<LabFrame> {
        Some(LabFrame::new(length, length, fill))
    }

    #[inline(always)]
    fn keeps_payload(&self) -> bool {
        *self == Self::Whole
    }

    #[inline(always)]
    fn create_head(
        &mut self,
        (length, headers): (usize, usize),
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<LabFrame> {
        Some(LabFrame::new(length, if self.keeps_payload() { length } else { headers }, fill))
    }

    fn share(&mut self, frame: &LabFrame) -> LabFrame {
        LabFrame::new(frame.length(), frame.head().len(), |copy| copy.copy_from_slice(frame.head()))
    }

    #[inline(always)]
    fn free(&mut self, _: LabFrame) {}

    #[inline(always)]
    fn length(&self, frame: &LabFrame) -> usize {
        frame.length()
    }

    #[inline(always)]
    fn chunks(&self, _: &LabFrame) -> u32 {
        1
    }

    #[inline(always)]
    fn head<'a>(&'a self, frame: &'a LabFrame) -> &'a [u8] {
        frame.head()
    }

    fn segments<'a>(&'a self, frame: &'a LabFrame) -> impl Iterator<Item = &'a [u8]> {
        std::iter::once(frame.head())
    }

    #[inline(always)]
    fn head_mut<'a>(&'a mut self, frame: &'a mut LabFrame) -> Option<&'a mut [u8]> {
        Some(frame.head_mut())
    }

    fn move_start(&mut self, frame: &mut LabFrame, by: isize) {
        let (old, [added, removed]) = (frame.head(), [-by, by].map(|by| by.max(0) as usize));
        let [length, kept] = [frame.length(), old.len()].map(|size| size + added - removed);
        *frame = LabFrame::new(length, kept, |new| new[added..].copy_from_slice(&old[removed..]));
    }
}
