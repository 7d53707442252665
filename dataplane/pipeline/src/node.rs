//! What a driver and the thing it drives ask of each other.

use weir_classifier::{CONTROL_RING, PortTable};

use crate::Switch;
use crate::units::{Bytes, PortId, Priority, Time};

/// The memory that frames live in. A `Frame` is an owned handle: whoever holds one frees it.
pub trait FramePool {
    type Frame;

    /// A new frame of `length` bytes, all written by `fill`, unless memory is short.
    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<Self::Frame>;
    /// A second handle to the same bytes.
    fn share(&mut self, frame: &Self::Frame) -> Self::Frame;
    fn free(&mut self, frame: Self::Frame);

    fn length(&self, frame: &Self::Frame) -> usize;
    /// How many of the pool's chunks the frame takes.
    fn chunks(&self, frame: &Self::Frame) -> u32;
    /// The first segment, which holds all the headers.
    fn head<'a>(&'a self, frame: &'a Self::Frame) -> &'a [u8];
    /// Every segment, the first included. A pool that keeps no payload may end them early.
    fn segments<'a>(&'a self, frame: &'a Self::Frame) -> impl Iterator<Item = &'a [u8]>;
    /// The first segment for writing. A shared frame is copied first, unless memory is short.
    fn head_mut<'a>(&'a mut self, frame: &'a mut Self::Frame) -> Option<&'a mut [u8]>;
    /// Moves the frame's start by a VLAN tag's length or less: backwards to make room, if negative.
    fn move_start(&mut self, frame: &mut Self::Frame, by: isize);

    /// Whether frames have their payload and their ICRC. A model needs only headers and a length.
    fn keeps_payload(&self) -> bool {
        true
    }

    /// Like [`Self::create`], but a pool that keeps no payload gives `fill` only the first `headers`.
    fn create_head(
        &mut self,
        (length, _headers): (usize, usize),
        fill: impl FnOnce(&mut [u8]),
    ) -> Option<Self::Frame> {
        self.create(length, fill)
    }

    /// Replaces `out` with the whole frame. A payload that was not kept reads as zeros.
    fn gather(&self, frame: &Self::Frame, out: &mut Vec<u8>) {
        out.clear();
        for segment in self.segments(frame) {
            out.extend_from_slice(segment);
        }
        out.resize(self.length(frame), 0);
    }

    /// The whole frame in one piece, gathered in `scratch` if it has several.
    fn contiguous<'a>(&'a self, frame: &'a Self::Frame, scratch: &'a mut Vec<u8>) -> &'a [u8] {
        if self.head(frame).len() == self.length(frame) {
            return self.head(frame);
        }
        self.gather(frame, scratch);
        scratch
    }
}

/// Where the classifier sent a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ring {
    Data(Priority),
    Control,
}

impl Ring {
    #[inline]
    pub fn from_index(index: u8) -> Self {
        if index == CONTROL_RING { Self::Control } else { Self::Data(Priority::new(index)) }
    }

    pub fn index(self) -> u8 {
        match self {
            Self::Data(priority) => priority.get(),
            Self::Control => CONTROL_RING,
        }
    }
}

/// What the driver can take on a port just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Any,
    /// The TX ring already holds its `burst` of data.
    PauseOnly,
}

/// One class as it comes in by one port.
#[derive(Clone, Copy, Debug, Default)]
pub struct Intake {
    /// The frames received so far.
    pub frames: u64,
    /// The buffer that they still hold.
    pub held: Bytes,
}

/// A switch or a host. Time never goes backwards from one call to the next.
pub trait Node<P: FramePool> {
    /// How the driver is to classify what arrives on `port`.
    fn table(&self, port: PortId) -> &PortTable;

    /// The data that may wait in the port's TX ring.
    fn burst(&self, port: PortId) -> Bytes;

    fn receive(&mut self, pool: &mut P, port: PortId, frame: P::Frame, ring: Ring, now: Time);

    /// Runs the port's timers, and returns its next frame if the line is free.
    fn transmit(&mut self, pool: &mut P, port: PortId, room: Room, now: Time) -> Option<P::Frame>;

    /// When to call [`Self::transmit`] next. It may be in the past.
    fn deadline(&self, port: PortId) -> Time;

    /// A port whose deadline may have come closer, other than by its own `transmit`.
    fn next_dirty(&mut self) -> Option<PortId>;

    fn set_link(&mut self, pool: &mut P, port: PortId, up: bool, now: Time);

    /// Says that the port has been given every frame that had arrived by `now`.
    fn caught_up(&mut self, _port: PortId, _now: Time) {}

    /// Says that the port has been given every data frame that came before its last control frame.
    fn settle(&mut self, port: PortId);

    /// Itself, for a driver that takes [`crate::Shortcut`]s.
    fn as_switch(&mut self) -> Option<&mut Switch<P::Frame>> {
        None
    }

    /// What a class has received and still buffers, for a driver that can make the sender wait.
    fn intake(&self, _port: PortId, _priority: Priority) -> Intake {
        Intake::default()
    }

    /// The chunks that frames in the port's headroom use. The driver takes them off its fill depth.
    fn headroom_chunks_used(&self, _port: PortId) -> u64 {
        0
    }
}
