//! How much can still arrive on a port after it decides to send XOFF.

use weir_pipeline::memory::Chunking;
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::{MIN_FRAME, wire_length};

/// The delay that IEEE 802.3 allows a peer, in quanta, up to each speed in Gb/s.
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
pub(super) fn standard_reaction(speed: Rate) -> Duration {
    let row = ALLOWANCE.iter().find(|(gigabits, _)| speed.0 as f64 <= gigabits * 1e9);
    speed.quanta(row.map_or(FASTEST_ALLOWANCE, |&(_, quanta)| quanta))
}

/// Everything about a port that delays the effect of an XOFF.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delays {
    pub(super) speed: Rate,
    pub(super) cable: Duration,
    pub(super) reaction: Duration,
    pub(super) burst: Bytes,
    pub(super) max_frame: Bytes,
}

impl Delays {
    /// The most that the peer can put on the line, in wire bytes.
    fn line_bytes(&self) -> Bytes {
        let frame = u64::from(wire_length(self.max_frame.0 as usize));
        // The frame that crossed the limit, the one that XOFF waits behind, and the peer's last.
        let frames = 3 * frame + u64::from(wire_length(MIN_FRAME));
        // XOFF waits behind our burst in the TX ring, and the peer may be catching up by its own.
        let bursts = 2 * self.burst.0;
        self.speed.bytes_in(self.cable + self.cable + self.reaction) + Bytes(frames + bursts)
    }

    /// The time that those bytes take.
    pub(super) fn total(&self) -> Duration {
        self.speed.time_for(self.line_bytes())
    }

    /// The buffer that those bytes take when the frames are of the most wasteful length.
    pub(super) fn headroom(&self, cell: Bytes) -> Bytes {
        let shortest = MIN_FRAME as u64;
        let just_over_a_cell = shortest.next_multiple_of(cell.0) + 1;
        let cells = [shortest, just_over_a_cell].map(|length| {
            let frames = self.line_bytes().0.div_ceil(wire_length(length as usize).into());
            frames * length.div_ceil(cell.0)
        });
        Bytes(cells[0].max(cells[1]) * cell.0)
    }

    /// The chunks that those bytes take, at no more than `frame_rate` frames a second.
    pub(super) fn chunks(&self, chunking: Chunking, frame_rate: Option<u32>) -> u64 {
        let bytes = self.line_bytes();
        let at_line_rate = bytes.0.div_ceil(wire_length(MIN_FRAME).into());
        let seconds = self.speed.time_for(bytes).as_secs_f64();
        let frames =
            frame_rate.map_or(u64::MAX, |rate| (f64::from(rate) * seconds).ceil() as u64 + 4);
        let further =
            if chunking.multi_buffer { bytes.0 / u64::from(chunking.payload()) } else { 0 };
        at_line_rate.min(frames.saturating_add(further))
    }

    /// The chunks that those bytes take in full frames.
    pub(super) fn full_chunks(&self, chunking: Chunking) -> u64 {
        self.line_bytes().0.div_ceil(self.max_frame.0.min(chunking.payload().into()))
    }
}
