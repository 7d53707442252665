//! Sorts a frame into a priority. The XDP program and virtual time both call [`classify`].
//!
//! Nothing here may panic: the kernel refuses a program with a panic path.
#![cfg_attr(not(test), no_std)]
#![cfg_attr(target_arch = "bpf", feature(core_intrinsics), expect(internal_features))]

pub mod cut_through;
mod flow;
mod maps;
#[cfg(test)]
mod tests;
mod word;

pub use flow::{DEEPEST_PACKET, FLOW_BYTES, Flow, FlowKey, LONGEST_CUT};
pub use maps::{CONTROL_RING, GateEntry, PortEntry, PortTable, RINGS, Tally, UNCLAIMED};
pub use word::Word;

/// The UDP destination port of RoCEv2.
pub const ROCE_UDP_PORT: u16 = 4791;
/// The BTH opcode of a congestion notification packet.
pub const CNP_OPCODE: u8 = 0x81;

/// The EtherTypes that Weir knows.
pub mod ether_type {
    pub const IPV4: u16 = 0x0800;
    pub const ARP: u16 = 0x0806;
    pub const VLAN: u16 = 0x8100;
    pub const IPV6: u16 = 0x86dd;
    pub const MAC_CONTROL: u16 = 0x8808;
    pub const SLOW_PROTOCOLS: u16 = 0x8809;
    pub const SERVICE_VLAN: u16 = 0x88a8;
    pub const LLDP: u16 = 0x88cc;
    pub const ROCE_V1: u16 = 0x8915;
}

const UDP: u8 = 17;

/// A frame's bytes, wherever they are kept.
pub trait FrameBytes {
    /// The `N` bytes at `offset`, or `None` past the end.
    fn read<const N: usize>(&self, offset: usize) -> Option<[u8; N]>;

    /// Fills `block` with as many of `length` bytes as fit, and then with zeros.
    fn read_block(&self, offset: usize, length: usize, block: &mut Block);
}

/// Bytes of a frame, as little-endian words.
pub type Block = [u64; 16];

impl FrameBytes for [u8] {
    #[inline(always)]
    fn read<const N: usize>(&self, offset: usize) -> Option<[u8; N]> {
        self.get(offset..)?.first_chunk().copied()
    }

    fn read_block(&self, offset: usize, length: usize, block: &mut Block) {
        let mut bytes = self.iter().skip(offset).take(length).copied();
        *block = block.map(|_| u64::from_le_bytes([0; 8].map(|zero| bytes.next().unwrap_or(zero))));
    }
}

/// What a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Other,
    RoceV2,
    Cnp,
    RoceV1,
    Pfc,
    Pause,
    OtherMacControl,
    Lldp,
}

impl Kind {
    pub const COUNT: usize = 8;
}

/// What a frame is, and the ring it belongs in: its priority, or [`CONTROL_RING`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub kind: Kind,
    pub ring: u8,
}

/// Classifies one frame by its port's table. Truncated frames get the default priority.
#[inline(always)]
pub fn classify<B: FrameBytes + ?Sized>(frame: &B, table: &PortTable) -> Verdict {
    // In the kernel each read is a call, so the usual frame takes one: untagged IPv4, no options.
    if let Some([0x08, 0x00, packet @ ..]) = frame.read::<31>(12)
        && packet[0] == 0x45
    {
        let (kind, dscp) = ipv4(&packet[..], 0);
        return verdict(table, kind, dscp, UNCLAIMED);
    }

    let mut ether_type = word(frame, 12);
    let mut offset = 14;
    let mut by_pcp = UNCLAIMED;
    if is_tag(ether_type)
        && let Some([tci, _, high, low]) = frame.read(offset)
    {
        by_pcp = table.pcp[index::<8>(tci >> 5, table.zero)];
        ether_type = u16::from_be_bytes([high, low]);
        offset += 4;
        if is_tag(ether_type) {
            ether_type = word(frame, offset + 2);
            offset += 4;
        }
    }

    let (kind, dscp) = match ether_type {
        ether_type::MAC_CONTROL => {
            let kind = match word(frame, offset) {
                0x0101 => Kind::Pfc,
                0x0001 => Kind::Pause,
                _ => Kind::OtherMacControl,
            };
            return Verdict { kind, ring: CONTROL_RING };
        }
        ether_type::LLDP => return Verdict { kind: Kind::Lldp, ring: CONTROL_RING },
        ether_type::SLOW_PROTOCOLS => return Verdict { kind: Kind::Other, ring: CONTROL_RING },
        ether_type::ROCE_V1 => (Kind::RoceV1, None),
        ether_type::IPV4 => ipv4(frame, offset),
        ether_type::IPV6 => ipv6(frame, offset),
        _ => (Kind::Other, None),
    };
    verdict(table, kind, dscp, by_pcp)
}

#[inline(always)]
fn verdict(table: &PortTable, kind: Kind, dscp: Option<u8>, by_pcp: u8) -> Verdict {
    let mut priority = match dscp {
        Some(dscp) if table.trust_pcp == 0 => table.dscp[index::<64>(dscp, table.zero)],
        _ => by_pcp,
    };
    if priority == UNCLAIMED && kind != Kind::Other {
        priority = table.roce;
    }
    if priority == UNCLAIMED {
        priority = table.default;
    }
    Verdict { kind, ring: priority & 7 }
}

/// An index below `N`, a power of two, in a form that any verifier accepts.
///
/// The compiler moves or drops a mask that it can prove needless, and Linux 6.1 cannot repeat its
/// proofs, so the value is hidden from it. And without `CAP_PERFMON` an offset must have the same
/// bounds on every path (`sanitize_ptr_alu`), so `zero`, from a map, hides it from the verifier too.
#[inline(always)]
fn index<const N: usize>(value: u8, zero: u8) -> usize {
    let hidden = || core::hint::black_box(usize::from(value ^ zero));
    (if cfg!(target_arch = "bpf") { hidden() } else { usize::from(value) }) & (N - 1)
}

#[inline(always)]
fn is_tag(ether_type: u16) -> bool {
    ether_type == ether_type::VLAN || ether_type == ether_type::SERVICE_VLAN
}

/// A big-endian word, or 0, which nothing matches, past the end.
#[inline(always)]
fn word<B: FrameBytes + ?Sized>(frame: &B, offset: usize) -> u16 {
    frame.read(offset).map_or(0, u16::from_be_bytes)
}

#[inline(always)]
fn ipv4<B: FrameBytes + ?Sized>(frame: &B, offset: usize) -> (Kind, Option<u8>) {
    let Some(header) = frame.read::<20>(offset) else { return (Kind::Other, None) };
    let length = usize::from(header[0] & 0x0f) * 4;
    if header[0] >> 4 != 4 || length < 20 {
        return (Kind::Other, None);
    }
    let later_fragment = header[6] & 0x1f != 0 || header[7] != 0;
    let is_udp = header[9] == UDP && !later_fragment;
    (if is_udp { udp(frame, offset + length) } else { Kind::Other }, Some(header[1] >> 2))
}

#[inline(always)]
fn ipv6<B: FrameBytes + ?Sized>(frame: &B, offset: usize) -> (Kind, Option<u8>) {
    match frame.read::<40>(offset) {
        Some(header) if header[0] >> 4 == 6 => {
            let kind = if header[6] == UDP { udp(frame, offset + 40) } else { Kind::Other };
            (kind, Some((header[0] & 0x0f) << 2 | header[1] >> 6))
        }
        _ => (Kind::Other, None),
    }
}

#[inline(always)]
fn udp<B: FrameBytes + ?Sized>(frame: &B, offset: usize) -> Kind {
    // The UDP header and the BTH's opcode.
    match frame.read::<9>(offset) {
        Some(bytes) if u16::from_be_bytes([bytes[2], bytes[3]]) == ROCE_UDP_PORT => {
            if bytes[8] == CNP_OPCODE { Kind::Cnp } else { Kind::RoceV2 }
        }
        _ => Kind::Other,
    }
}
