//! How much can still arrive on a port after it decides to send XOFF.

use crate::memory::Chunking;
use crate::units::{Bytes, Duration, Rate};
use crate::wire::ethernet::{Framing, MIN_FRAME};

/// The reaction time that IEEE 802.3 allows a peer (31B.3.7), in quanta, up to each speed in Gb/s.
const ALLOWANCE: [(f64, u16); 8] = [
    (0.1, 1),
    (1.0, 2),
    (10.0, 67),
    (25.0, 80),
    (40.0, 118),
    (50.0, 147),
    (100.0, 394),
    (200.0, 453),
];
const FASTEST_ALLOWANCE: u16 = 905;

/// The standard's allowance for a peer to react.
pub fn standard_reaction(speed: Rate) -> Duration {
    speed.quanta(standard_quanta(speed))
}

pub fn standard_quanta(speed: Rate) -> u16 {
    let row = ALLOWANCE.iter().find(|(gigabits, _)| speed.0 as f64 <= gigabits * 1e9);
    row.map_or(FASTEST_ALLOWANCE, |&(_, quanta)| quanta)
}

/// Everything about a port that delays the effect of an XOFF.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Delays {
    /// The speed of the link itself, however slowly the port sends.
    pub speed: Rate,
    pub cable: Duration,
    pub reaction: Duration,
    pub burst: Bytes,
    pub max_frame: Bytes,
    pub framing: Framing,
}

/// What the peer can put on the line after an XOFF, in wire bytes, by cause.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub cable: Bytes,
    pub reaction: Bytes,
    pub frames: Bytes,
    pub pause_frame: Bytes,
    pub bursts: Bytes,
}

/// What arrives after an XOFF, as frames of one length.
#[derive(Clone, Copy, Debug)]
pub struct Packing {
    pub length: Bytes,
    pub frames: u64,
    /// The whole cells that each frame takes.
    pub each: Bytes,
}

impl Packing {
    pub fn buffer(self) -> Bytes {
        Bytes(self.frames * self.each.0)
    }
}

impl Delays {
    pub fn terms(&self) -> Terms {
        let cable = self.speed.bytes_in(self.cable + self.cable);
        let in_flight = self.speed.bytes_in(self.cable + self.cable + self.reaction);
        Terms {
            cable,
            reaction: Bytes(in_flight.0 - cable.0),
            // The frame that crossed the limit, the one that XOFF waits behind, and the peer's last.
            frames: Bytes(3 * u64::from(self.framing.wire_length(self.max_frame.0 as usize))),
            pause_frame: Bytes(self.framing.wire_length(MIN_FRAME).into()),
            // XOFF waits behind our burst in the TX ring, and the peer may be catching up by its own.
            bursts: self.burst + self.burst,
        }
    }

    /// The most that the peer can put on the line, in wire bytes.
    pub fn line_bytes(&self) -> Bytes {
        let Terms { cable, reaction, frames, pause_frame, bursts } = self.terms();
        cable + reaction + frames + pause_frame + bursts
    }

    /// A keepalive may have to wait for a full frame, and the first must cross the cable in time.
    pub fn least_keepalive(&self) -> Duration {
        self.speed.time_for(Bytes(8 * self.max_frame.0)) + self.cable
    }

    /// How long frames may go on arriving after the decision to send XOFF.
    pub fn total(&self) -> Duration {
        self.speed.time_for(self.line_bytes())
    }

    pub fn packing(&self, length: Bytes, cell: Bytes) -> Packing {
        let frames =
            self.line_bytes().0.div_ceil(self.framing.wire_length(length.0 as usize).into());
        Packing { length, frames, each: Bytes(length.0.next_multiple_of(cell.0)) }
    }

    /// [`Self::line_bytes`] in frames of the length that wastes the most of each cell.
    pub fn worst_packing(&self, cell: Bytes) -> Packing {
        let shortest = MIN_FRAME as u64;
        let just_over_a_cell = shortest.next_multiple_of(cell.0) + 1;
        // Under a negative framing, this one takes no longer on the line than the shortest.
        let as_brief = shortest + u64::from(self.framing.0.min(0).unsigned_abs());
        let [first, others @ ..] =
            [shortest, just_over_a_cell, as_brief, as_brief.next_multiple_of(cell.0) + 1]
                .map(|length| self.packing(Bytes(length), cell));
        others.into_iter().fold(first, |a, b| if a.buffer() >= b.buffer() { a } else { b })
    }

    pub fn headroom(&self, cell: Bytes) -> Bytes {
        self.worst_packing(cell).buffer()
    }

    /// The most frames that can arrive after an XOFF, at no more than `frame_rate` a second.
    pub fn frames(&self, frame_rate: Option<u32>) -> u64 {
        let at_line_rate = self.line_bytes().0.div_ceil(self.framing.wire_length(MIN_FRAME).into());
        let at = |rate| (f64::from(rate) * self.total().as_secs_f64()).ceil() as u64 + 4;
        at_line_rate.min(frame_rate.map_or(u64::MAX, at))
    }

    /// The chunks that [`Self::frames`] take.
    pub fn chunks(&self, chunking: Chunking, frame_rate: Option<u32>) -> u64 {
        let payload = u64::from(chunking.payload());
        let further = if self.max_frame.0 > payload { self.line_bytes().0 / payload } else { 0 };
        self.frames(None).min(self.frames(frame_rate).saturating_add(further))
    }

    /// A RoCEv2 data frame at the path MTU that Ethernet's 1500 allows.
    pub fn roce_frame(&self) -> Bytes {
        self.max_frame.min(Bytes(1082))
    }

    /// How many frames of [`Self::roce_frame`] the line carries in a second.
    pub fn roce_frame_rate(&self) -> u32 {
        let bits = 8 * u64::from(self.framing.wire_length(self.roce_frame().0 as usize));
        self.speed.0.div_ceil(bits).try_into().unwrap_or(u32::MAX)
    }

    /// The chunks that [`Self::line_bytes`] take in full frames.
    pub fn full_chunks(&self, chunking: Chunking) -> u64 {
        self.line_bytes().0.div_ceil(self.max_frame.0.min(chunking.payload().into()))
    }
}
