//! Completes the checksum that a sender on a virtual device left to its hardware.
//!
//! Linux leaves at most one in a frame, the innermost: it writes only the pseudo-header's sum there,
//! and flags the packet `CHECKSUM_PARTIAL`. AF_XDP loses the flag, so that value is the only sign.
//! Where a finished checksum happens to equal it, computing it again gives the same value.

use std::ops::Range;

use weir_classifier::{DEEPEST_PACKET, ROCE_UDP_PORT, ether_type};

use super::checksum::{self, as_sent, fold, sum};
use super::{ethernet, ip, word};
use crate::FramePool;

const HOP_BY_HOP: u8 = 0;
const ICMP: u8 = 1;
const ROUTING: u8 = 43;
const GRE: u8 = 47;
const DESTINATION_OPTIONS: u8 = 60;
const SCTP: u8 = 132;
/// The routing header of SRv6 (RFC 8754), whose first address is the last to be visited.
const SEGMENT_ROUTING: u8 = 4;
const GRE_HAS_CHECKSUM: u16 = 0x8000;

/// What an IP packet carries, past any extension headers.
struct Transport {
    protocol: u8,
    bytes: Range<usize>,
    /// The sum of its pseudo-header.
    pseudo: u16,
}

impl Transport {
    #[inline]
    fn of(head: &[u8], ip: ip::Header) -> Option<Self> {
        let (mut protocol, mut start) = (ip.protocol(head)?, ip.end);
        let end = ip.end + ip.payload_length(head)?;
        let addresses = ip.address_bytes(head);
        let (source, mut destination) = addresses.split_at(addresses.len() / 2);
        while ip.is_v6 && matches!(protocol, HOP_BY_HOP | ROUTING | DESTINATION_OPTIONS) {
            let &[next, length, kind] = head.get(start..)?.first_chunk()?;
            if (protocol, kind) == (ROUTING, SEGMENT_ROUTING) {
                destination = head.get(start + 8..start + 24)?;
            }
            (protocol, start) = (next, start + 8 + 8 * usize::from(length));
        }
        let rest = u64::from(protocol) + end.checked_sub(start)? as u64;
        let pseudo = fold(u64::from(sum(source)) + u64::from(sum(destination)) + rest);
        Some(Self { protocol, bytes: start..end, pseudo: if protocol == GRE { 0 } else { pseudo } })
    }

    /// Where its Internet checksum is, if it has one.
    #[inline]
    fn field(&self, head: &[u8]) -> Option<usize> {
        let start = self.bytes.start;
        let field = match self.protocol {
            GRE if word(head, start)? & GRE_HAS_CHECKSUM != 0 => start + 4,
            ip::UDP if word(head, start + 6)? == 0 => return None,
            protocol => checksum::field(start, protocol)?,
        };
        (field + 2 <= self.bytes.end).then_some(field)
    }

    #[inline]
    fn is_unfinished(&self, head: &[u8]) -> bool {
        if self.protocol == SCTP {
            let field = self.bytes.start + 8..self.bytes.start + 12;
            return field.end <= self.bytes.end && head.get(field) == Some(&[0; 4]);
        }
        self.field(head).is_some_and(|field| word(head, field) == Some(self.pseudo))
    }

    /// ICMP may quote a packet, and RoCE's ICRC covers whatever its payload is.
    #[inline]
    fn may_be_tunnel(&self, head: &[u8]) -> bool {
        match self.protocol {
            ip::TCP | ICMP | ip::ICMP_V6 | SCTP => false,
            ip::UDP => word(head, self.bytes.start + 2) != Some(ROCE_UDP_PORT),
            _ => true,
        }
    }

    /// Whether its own checksum, if it has one, is right once `inner` is finished. A finished packet
    /// sums to the complement of its pseudo-header, which is how Linux worked the outer one out.
    fn expects_finished(&self, head: &[u8], inner: &Self) -> bool {
        let between = head.get(self.bytes.start..inner.bytes.start).map_or(0, sum);
        let total = u64::from(self.pseudo) + u64::from(between) + u64::from(!inner.pseudo);
        self.field(head).is_none() || inner.protocol != SCTP && fold(total) == 0xffff
    }
}

/// An unfinished packet that ends where `within` does. Tunnels have too many formats and ports to
/// parse, so it is known by its length, its header's checksum and its own.
#[inline]
fn tunnelled(head: &[u8], within: Range<usize>) -> Option<Transport> {
    let starts = within.start..within.end.min(head.len()).min(within.start + DEEPEST_PACKET);
    starts.step_by(2).find_map(|start| {
        let ether_type = match head[start] >> 4 {
            4 => ether_type::IPV4,
            6 => ether_type::IPV6,
            _ => return None,
        };
        let ip = ip::Header::at(head, start, ether_type)?;
        if ip.end + ip.payload_length(head)? != within.end || !ip.is_intact(head) {
            return None;
        }
        Transport::of(head, ip).filter(|inner| inner.is_unfinished(head))
    })
}

#[inline]
fn unfinished(head: &[u8], length: usize, ip: Option<ip::Header>) -> Option<Transport> {
    // MPLS, for one, has a packet straight behind its own header.
    let Some(ip) = ip else { return tunnelled(head, ethernet::HEADER_LENGTH..length) };
    let outer = Transport::of(head, ip).filter(|outer| outer.bytes.end <= length)?;
    if outer.may_be_tunnel(head)
        && let Some(inner) = tunnelled(head, outer.bytes.clone())
        && outer.expects_finished(head, &inner)
    {
        return Some(inner);
    }
    outer.is_unfinished(head).then_some(outer)
}

/// Returns whether the frame had a checksum that was unfinished.
#[inline]
pub(crate) fn finish<P: FramePool>(
    pool: &mut P,
    frame: &mut P::Frame,
    ip: Option<ip::Header>,
) -> bool {
    unfinished(pool.head(frame), pool.length(frame), ip)
        .is_some_and(|transport| complete(pool, frame, &transport).is_some())
}

fn complete<P: FramePool>(pool: &mut P, frame: &mut P::Frame, packet: &Transport) -> Option<()> {
    let pieces = pool.segments(frame).scan(0, |position, segment| {
        let within = |offset: usize| offset.saturating_sub(*position).min(segment.len());
        let piece = &segment[within(packet.bytes.start)..within(packet.bytes.end)];
        *position += segment.len();
        Some(piece)
    });
    if packet.protocol == SCTP {
        let (crc, field) = (pieces.fold(0, crc32c::crc32c_append), packet.bytes.start + 8);
        pool.head_mut(frame)?[field..field + 4].copy_from_slice(&crc.to_le_bytes());
        return Some(());
    }
    let (mut total, mut is_odd) = (0, false);
    for piece in pieces {
        total += u64::from(if is_odd { sum(piece).swap_bytes() } else { sum(piece) });
        is_odd ^= piece.len() % 2 == 1;
    }
    let checksum = as_sent(!fold(total), packet.protocol);
    let field = packet.field(pool.head(frame)).filter(|_| checksum != packet.pseudo)?;
    pool.head_mut(frame)?[field..field + 2].copy_from_slice(&checksum.to_be_bytes());
    Some(())
}

#[cfg(test)]
mod tests {
    use etherparse::{IpNumber, PacketBuilder, PacketBuilderStep};
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;
    use crate::HeapPool;

    fn network(v6: bool) -> PacketBuilderStep<etherparse::IpHeaders> {
        let ethernet = PacketBuilder::ethernet2([2; 6], [4; 6]);
        if v6 { ethernet.ipv6([7; 16], [0xfe; 16], 9) } else { ethernet.ipv4([7; 4], [0xfe; 4], 9) }
    }

    fn udp(v6: bool, port: u16, payload: &[u8]) -> Vec<u8> {
        let mut frame = Vec::new();
        network(v6).udp(1, port).write(&mut frame, payload).unwrap();
        frame
    }

    /// A frame as etherparse finishes it, and as Linux leaves it.
    fn pair(v6: bool, tcp: bool, payload: &[u8]) -> [Vec<u8>; 2] {
        let mut right = udp(v6, 2, payload);
        if tcp {
            right.clear();
            network(v6).tcp(1, 2, 3, 4).write(&mut right, payload).unwrap();
        }
        let start = if v6 { 54 } else { 34 };
        let (protocol, field) = if tcp { (6, start + 16) } else { (17, start + 6) };
        let words = if v6 { 8 } else { 2 };
        let pseudo = fold(words * (0x0707 + 0xfefe) + protocol + (right.len() - start) as u64);
        let mut offloaded = right.clone();
        offloaded[field..field + 2].copy_from_slice(&pseudo.to_be_bytes());
        [right, offloaded]
    }

    /// The frame afterwards, which differs just if that is reported.
    fn finished(bytes: &[u8]) -> Vec<u8> {
        let mut pool = HeapPool::default();
        let mut frame = pool.copy_of(bytes);
        let is_reported = finish(&mut pool, &mut frame, ip::Header::find(bytes));
        assert_eq!(is_reported, pool.bytes(&frame) != bytes);
        pool.bytes(&frame).into()
    }

    #[test]
    fn an_offloaded_checksum_becomes_what_etherparse_computes() {
        let inputs = (any::<Vec<u8>>(), any::<bool>(), any::<bool>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(payload, v6, tcp)| {
            let [right, offloaded] =
                pair(v6, tcp, &payload).map(|frame| [frame, vec![0xaa; 3]].concat());
            prop_assert_eq!(&finished(&offloaded), &right);
            prop_assert_eq!(&finished(&right), &right);
            Ok(())
        });
        outcome.unwrap();
    }

    #[test]
    fn so_does_one_in_a_tunnel() {
        let inputs = (any::<Vec<u8>>(), any::<[bool; 2]>(), any::<bool>(), any::<bool>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(payload, v6, tcp, has_checksum)| {
            let [right, offloaded] = pair(v6[0], tcp, &payload);
            let mut whole = udp(v6[1], 4789, &[&[8, 0, 0, 0, 0, 0, 5, 0], &right[..]].concat());
            let inner = whole.len() - right.len();
            if !has_checksum {
                whole[inner - 10..inner - 8].fill(0);
            }
            prop_assert_eq!(&finished(&[&whole[..inner], &offloaded].concat()), &whole);
            prop_assert_eq!(&finished(&whole), &whole);
            Ok(())
        });
        outcome.unwrap();
    }

    #[test]
    fn a_packet_that_is_only_someones_data_is_left_alone() {
        let inputs = (any::<Vec<u8>>(), any::<[bool; 2]>());
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |(payload, v6)| {
            let [_, offloaded] = pair(v6[0], true, &payload);
            let mut roce = udp(v6[1], ROCE_UDP_PORT, &offloaded);
            let field = roce.len() - offloaded.len() - 2;
            roce[field..field + 2].fill(0);
            for frame in [udp(v6[1], 37008, &offloaded), roce] {
                prop_assert_eq!(&finished(&frame), &frame);
            }
            Ok(())
        });
        outcome.unwrap();
    }

    #[test]
    fn extension_headers_are_passed_over() {
        let with_options = |mut frame: Vec<u8>| {
            frame.splice(54..54, [frame[20], 0, 1, 4, 0, 0, 0, 0]);
            (frame[19], frame[20]) = (frame[19] + 8, DESTINATION_OPTIONS);
            frame
        };
        let [right, offloaded] = pair(true, true, b"data").map(with_options);
        assert_eq!(finished(&offloaded), right);
    }

    /// RFC 3720, B.4: the CRC-32C of 32 zeros.
    #[test]
    fn sctp_gets_its_crc() {
        let mut frame = Vec::new();
        network(false).write(&mut frame, IpNumber::SCTP, &[0; 32]).unwrap();
        assert_eq!(finished(&frame)[42..46], [0xaa, 0x36, 0x91, 0x8a]);
    }
}
