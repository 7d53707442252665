//! Ethernet addresses, headers and sizes on the line.

use std::fmt;

use weir_classifier::ether_type;

use super::word;
use crate::units::Bytes;

pub const HEADER_LENGTH: usize = 14;
pub(crate) const TAG_LENGTH: usize = 4;
/// The shortest frame on a real line, without its FCS. Shorter ones are timed as this.
pub const MIN_FRAME: usize = 60;
/// Preamble, FCS and inter-frame gap.
pub(crate) const LINE_OVERHEAD: usize = 24;

/// The bytes of line time that a frame takes.
#[inline]
pub fn wire_length(length: usize) -> u32 {
    (length.max(MIN_FRAME) + LINE_OVERHEAD) as u32
}

/// What a line adds to each frame. It is negative to model shorter headers than the frames have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Framing(pub i16);

impl Framing {
    pub const ETHERNET: Self = Self(LINE_OVERHEAD as i16);

    /// The bytes of line time that a frame takes, which are never fewer than the shortest frame's.
    #[inline]
    pub fn wire_length(self, length: usize) -> u32 {
        (length.max(MIN_FRAME) as i32 + i32::from(self.0)).max(MIN_FRAME as i32) as u32
    }
}

/// The longest frame for an IP MTU: behind two VLAN tags.
pub fn max_frame(mtu: u32) -> Bytes {
    Bytes(u64::from(mtu) + (HEADER_LENGTH + 2 * TAG_LENGTH) as u64)
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Mac(pub [u8; 6]);

impl Mac {
    pub(crate) const BROADCAST: Self = Self([0xff; 6]);

    #[inline]
    pub fn is_group(self) -> bool {
        self.0[0] & 1 != 0
    }

    /// Whether a bridge must keep this to itself. Spanning tree's address is let through, as by a
    /// Linux bridge with STP off, so that neighbours can still find loops.
    #[inline]
    pub(crate) fn is_link_local(self) -> bool {
        matches!(self.0, [0x01, 0x80, 0xc2, 0, 0, 1..=0x0f])
    }

    #[inline]
    pub(crate) fn from_bits(bits: u64) -> Self {
        let [octets @ .., _, _] = bits.to_le_bytes();
        Self(octets)
    }

    #[inline]
    pub(crate) fn to_bits(self) -> u64 {
        let [a, b, c, d, e, f] = self.0;
        u64::from_le_bytes([a, b, c, d, e, f, 0, 0])
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [a, b, c, d, e, f] = self.0;
        write!(out, "{a:02x}:{b:02x}:{c:02x}:{d:02x}:{e:02x}:{f:02x}")
    }
}

impl serde::Serialize for Mac {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An Ethernet header with up to two VLAN tags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub destination: Mac,
    pub source: Mac,
    /// The outer tag's PCP, DEI and VLAN.
    pub tag: Option<u16>,
    pub ether_type: u16,
    /// Where the payload starts.
    pub length: usize,
}

impl Header {
    #[inline(always)]
    pub fn parse(frame: &[u8]) -> Option<Self> {
        let is_tag = |value| matches!(value, ether_type::VLAN | ether_type::SERVICE_VLAN);
        let mut header = Self {
            destination: Mac(*frame.first_chunk()?),
            source: Mac(*frame.get(6..)?.first_chunk()?),
            tag: None,
            ether_type: word(frame, 12)?,
            length: HEADER_LENGTH,
        };
        while is_tag(header.ether_type) && header.length < HEADER_LENGTH + 2 * TAG_LENGTH {
            header.tag = header.tag.or(word(frame, header.length));
            header.ether_type = word(frame, header.length + 2)?;
            header.length += TAG_LENGTH;
        }
        Some(header)
    }
}
