//! Reads all of a frame that the pipeline's choice of a way out can depend on.

use crate::{Block, FrameBytes, ROCE_UDP_PORT, UDP, Verdict, ether_type};

const ICMP: u8 = 1;
const TCP: u8 = 6;
const ICMP_V6: u8 = 58;
/// The longest frame that is cut through. It fits in one page, as every veth needs.
pub const LONGEST_CUT: u64 = 3000;
/// How far into a tunnel the inner packet may start. Two IPv6 VXLANs take 100 B.
pub const DEEPEST_PACKET: usize = 128;
/// The bytes of a frame that [`Flow::of`] reads, at most.
pub const FLOW_BYTES: usize = 18 + 40 + 18;

/// The frames that have one key all take one way.
pub type FlowKey = [u64; 8];

/// A frame of TCP, UDP or ICMP, with one VLAN tag at most and no IP options.
pub struct Flow {
    pub key: FlowKey,
    /// Where its transport header starts, and where its IP packet ends.
    transport: usize,
    pub(crate) end: usize,
    /// The sum of its pseudo-header, and whether its checksum is that too, as an unfinished one is.
    pseudo: u16,
    is_doubtful: bool,
    may_be_tunnel: bool,
    pub(crate) next_hop: NextHop,
}

/// Four bytes of an IP header as they leave a router. This is no `Option`, whose unset bytes the
/// compiler may copy, which the verifier refuses.
#[derive(Clone, Copy)]
pub struct NextHop {
    pub place: usize,
    pub bytes: [u8; 4],
    pub(crate) is_allowed: bool,
}

#[inline(always)]
fn halves(word: u64) -> u64 {
    (word & 0xffff_ffff) + (word >> 32)
}

/// A one's complement sum is the same in either byte order, so all of these are little-endian.
#[inline(always)]
fn sum(bytes: &[u8]) -> u64 {
    bytes.as_chunks().0.iter().map(|&word| u64::from(u32::from_le_bytes(word))).sum()
}

#[inline(always)]
fn fold(sum: u64) -> u16 {
    let halve = |sum: u64| (sum & 0xffff) + (sum >> 16);
    halve(halve(halve(halve(sum)))) as u16
}

#[inline(always)]
fn number<const N: usize>(bytes: &[u8], at: usize) -> u64 {
    let mut whole = [0; 8];
    if let Some(part) = bytes.get(at..at + N) {
        whole[..N].copy_from_slice(part);
    }
    u64::from_le_bytes(whole)
}

#[inline(always)]
fn big_endian(bytes: &[u8], at: usize) -> u16 {
    (number::<2>(bytes, at) as u16).swap_bytes()
}

impl Flow {
    #[inline(always)]
    pub fn of<B: FrameBytes + ?Sized>(frame: &B, port: u32, verdict: Verdict) -> Option<Self> {
        let ethernet = frame.read::<18>(0)?;
        let (start, tags, ether_type) = match big_endian(&ethernet, 12) {
            ether_type::VLAN => (18, number::<8>(&ethernet, 8), big_endian(&ethernet, 16)),
            ether_type => (14, number::<6>(&ethernet, 8), ether_type),
        };
        let (addresses, protocol, transport, end, next_hop) = match ether_type {
            ether_type::IPV4 => {
                let ip = frame.read::<20>(start).filter(|ip| ip[0] == 0x45)?;
                if big_endian(&ip, 6) & 0x3fff != 0 {
                    return None;
                }
                // RFC 1624, equation 3: the TTL's word falls by one.
                let checksum = !fold((number::<2>(&ip, 10) ^ 0xffff) + 0xfffe);
                let [low, high] = checksum.to_le_bytes();
                let hop = NextHop {
                    place: start + 8,
                    bytes: [ip[8].wrapping_sub(1), ip[9], low, high],
                    is_allowed: ip[8] > 1 && fold(sum(&ip)) == 0xffff,
                };
                let end = start + usize::from(big_endian(&ip, 2));
                ([number::<8>(&ip, 12), 0, 0, 0], ip[9], start + 20, end, hop)
            }
            ether_type::IPV6 => {
                let ip = frame.read::<40>(start).filter(|ip| ip[0] >> 4 == 6)?;
                let hop = NextHop {
                    place: start + 4,
                    bytes: [ip[4], ip[5], ip[6], ip[7].wrapping_sub(1)],
                    is_allowed: ip[7] > 1,
                };
                let end = start + 40 + usize::from(big_endian(&ip, 4));
                let part = |at| number::<8>(&ip, at);
                let addresses = [part(8), part(16), part(24), part(32)];
                (addresses, ip[6], start + 40, end, hop)
            }
            _ => return None,
        };
        let header = frame.read::<18>(transport).filter(|_| transport + 8 <= end)?;
        let (ports, checksum) = match protocol {
            TCP => (number::<4>(&header, 0), number::<2>(&header, 16)),
            UDP if big_endian(&header, 2) == ROCE_UDP_PORT => {
                let queue_pair = number::<4>(&header, 12) >> 8;
                (number::<4>(&header, 0) | queue_pair << 32, number::<2>(&header, 6))
            }
            UDP => (number::<4>(&header, 0), number::<2>(&header, 6)),
            ICMP | ICMP_V6 => (0, number::<2>(&header, 2)),
            _ => return None,
        };
        let [a, b, c, d] = addresses;
        let rest = (u64::from(protocol) + (end - transport) as u64) << 8;
        let pseudo = fold(halves(a) + halves(b) + halves(c) + halves(d) + rest);
        let place = u64::from(port) << 32
            | u64::from(ether_type) << 16
            | u64::from(verdict.ring) << 8
            | verdict.kind as u64;
        let ports = ports | u64::from(protocol) << 56;
        Some(Self {
            key: [number::<8>(&ethernet, 0), tags, a, b, c, d, ports, place],
            transport,
            end,
            pseudo,
            is_doubtful: checksum == u64::from(pseudo),
            may_be_tunnel: protocol == UDP && big_endian(&header, 2) != ROCE_UDP_PORT,
            next_hop,
        })
    }

    /// Whether the pipeline would leave its checksums as they are.
    #[inline(always)]
    pub(crate) fn is_finished<B: FrameBytes + ?Sized>(&self, frame: &B) -> bool {
        !(self.may_be_tunnel && self.may_hold_packet(frame))
            && (!self.is_doubtful || self.has_right_checksum(frame))
    }

    /// One finished checksum in 65,536 looks unfinished, which is often enough to be worth the sum.
    #[inline(always)]
    fn has_right_checksum<B: FrameBytes + ?Sized>(&self, frame: &B) -> bool {
        let (mut total, mut block) = (u64::from(self.pseudo), Block::default());
        for step in 0..(LONGEST_CUT as usize).div_ceil(size_of::<Block>()) {
            let start = self.transport + step * size_of::<Block>();
            if start >= self.end {
                break;
            }
            frame.read_block(start, self.end - start, &mut block);
            total += block.iter().map(|&word| halves(word)).sum::<u64>();
        }
        fold(total) == 0xffff
    }

    /// Whether anything near its start reads as the header of an IP packet that ends where it does.
    /// It has no branches, each of which would double the verifier's work.
    #[inline(always)]
    fn may_hold_packet<B: FrameBytes + ?Sized>(&self, frame: &B) -> bool {
        let (start, mut block) = (self.transport + 8, Block::default());
        let length = self.end - start;
        frame.read_block(start, length, &mut block);
        let word = |n: usize| block.get(n / 4).map_or(0, |four| four >> (n % 4 * 16) & 0xffff);
        let mut found = 0;
        for n in 0..(DEEPEST_PACKET - 8) / 2 {
            let left = (length as u64).wrapping_sub(2 * n as u64);
            let differs = |version: u64, stated: u64, length: u64| {
                word(n) & 0xf0 ^ version << 4
                    | u64::from((stated as u16).swap_bytes()) ^ length & 0xffff
            };
            let v4 = differs(4, word(n + 1), left);
            let v6 = differs(6, word(n + 2), left.wrapping_sub(40));
            found |= v4.wrapping_sub(1) | v6.wrapping_sub(1);
        }
        found >> 63 == 1
    }
}
