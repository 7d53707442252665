//! The values in the XDP program's maps. None has padding, so any bytes are a valid value.

use crate::{Kind, Verdict};

/// The ring for frames that end at the switch. Rings 0 to 7 are the priorities.
pub const CONTROL_RING: u8 = 8;
/// Rings for each RX queue.
pub const RINGS: usize = 9;
/// In a [`PortTable`]: no class claims this.
pub const UNCLAIMED: u8 = 0xff;

/// One port's map from markings to priorities.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct PortTable {
    pub dscp: [u8; 64],
    pub pcp: [u8; 8],
    /// The priority of RoCE frames that no marking claimed.
    pub roce: u8,
    /// The priority of all other unclaimed frames.
    pub default: u8,
    /// Non-zero to go by PCP even when the frame is IP.
    pub trust_pcp: u8,
    reserved: u8,
}

impl PortTable {
    /// A table that gives every frame one priority.
    pub const fn new(default: u8) -> Self {
        Self {
            dscp: [UNCLAIMED; 64],
            pcp: [UNCLAIMED; 8],
            roce: UNCLAIMED,
            default,
            trust_pcp: 0,
            reserved: 0,
        }
    }
}

/// The `PORTS` map's value, by interface index.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct PortEntry {
    pub table: PortTable,
    /// The port's index in `TALLIES`.
    pub tally: u32,
    /// The port's sockets are at `first_socket + queue * RINGS + ring` in `SOCKETS`.
    pub first_socket: u32,
    pub queues: u32,
}

/// What the classifier saw on one port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Tally {
    /// Frames by ring and [`Kind`].
    pub frames: [[u64; Kind::COUNT]; RINGS],
    /// Frames dropped because their queue had no socket.
    pub no_socket: u64,
}

impl Tally {
    #[inline(always)]
    pub fn record(&mut self, verdict: Verdict) {
        if let Some(ring) = self.frames.get_mut(usize::from(verdict.ring)) {
            let count = &mut ring[verdict.kind as usize & (Kind::COUNT - 1)];
            *count = count.wrapping_add(1);
        }
    }
}
