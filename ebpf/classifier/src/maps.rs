//! The values in the XDP program's maps. None has padding, so any bytes are a valid value.

use crate::{Kind, Verdict, index};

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
    /// For [`index`].
    pub(crate) zero: u8,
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
            zero: 0,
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
    /// The RX queues that have a place there.
    pub queues: u32,
    /// The longest frame that its sockets can take.
    pub longest_frame: u32,
    /// The size of the pieces into which its driver cuts a longer one, or 0 if it does not.
    pub piece_length: u32,
    /// Non-zero if the switch may cut through, and so counts each frame that goes up.
    pub cuts_through: u32,
}

/// The `GATE` map's value: which of a host's frames wait in the kernel for its NIC.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct GateEntry {
    pub table: PortTable,
    /// A bit for each priority that waits.
    pub priorities: u32,
}

impl GateEntry {
    /// The handle of the root qdisc, to which a frame goes that is not to wait.
    pub const ROOT: u32 = 1 << 16;

    /// The qdisc class of a priority, or of [`CONTROL_RING`].
    pub const fn class(ring: u8) -> u32 {
        Self::ROOT + 1 + ring as u32
    }

    #[inline(always)]
    pub fn class_of(&self, verdict: Verdict) -> u32 {
        let waits = self.priorities >> (verdict.ring & 15) & 1 == 1;
        if waits || verdict.kind == Kind::OtherMacControl {
            Self::class(verdict.ring)
        } else {
            Self::ROOT
        }
    }
}

/// What the classifier saw on one port.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Tally {
    /// Frames by ring and [`Kind`].
    pub frames: [[u64; Kind::COUNT]; RINGS],
    /// Frames dropped because their queue had no socket.
    pub no_socket: u64,
    /// Frames dropped as longer than `longest_frame`, by ring.
    pub oversize: [u64; RINGS],
    /// Non-zero while the rest of a frame that the driver has cut is still to come.
    awaits_piece: u32,
    /// For [`index`].
    zero: u32,
}

impl Tally {
    #[inline(always)]
    pub fn record(&mut self, verdict: Verdict) {
        if let Some(ring) = self.frames.get_mut(index::<16>(verdict.ring, self.zero as u8)) {
            let count = &mut ring[index::<{ Kind::COUNT }>(verdict.kind as u8, self.zero as u8)];
            *count = count.wrapping_add(1);
        }
    }

    /// Counts what arrived, and returns whether it is a whole frame that a socket can take.
    #[inline(always)]
    pub fn admit(&mut self, port: &PortEntry, verdict: Verdict, length: u64) -> bool {
        // A frame that ends with a full piece has no rest, so what looks like RoCE or PFC is spared.
        let is_rest = self.awaits_piece != 0 && verdict.kind == Kind::Other;
        self.awaits_piece = u32::from(length == u64::from(port.piece_length));
        if is_rest {
            return false;
        }
        self.record(verdict);
        let fits = length <= u64::from(port.longest_frame);
        if !fits
            && let Some(count) = self.oversize.get_mut(index::<16>(verdict.ring, self.zero as u8))
        {
            *count = count.wrapping_add(1);
        }
        fits
    }

    /// Adds another CPU's counts.
    pub fn add(&mut self, other: &Self) {
        let own = self.frames.as_flattened_mut().iter_mut().chain(&mut self.oversize);
        for (own, other) in own.zip(other.frames.as_flattened().iter().chain(&other.oversize)) {
            *own += other;
        }
        self.no_socket += other.no_socket;
    }

    /// The frames that the program itself dropped.
    pub fn dropped(&self) -> u64 {
        self.no_socket + self.oversize.iter().sum::<u64>()
    }
}
