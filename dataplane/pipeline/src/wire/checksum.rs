//! The Internet checksum, and completing one that a sender on a virtual device left unfinished.
//!
//! With checksum offload, Linux writes only the pseudo-header's sum and flags the packet. AF_XDP
//! loses the flag, so that value is the only sign. Where a finished checksum happens to equal it,
//! computing it again gives the same value.

use super::{ip, word};
use crate::FramePool;

/// Folds the carries of a one's-complement sum.
#[inline]
pub(crate) fn fold(mut sum: u64) -> u16 {
    while sum > 0xffff {
        sum = (sum & 0xffff) + (sum >> 16);
    }
    sum as u16
}

/// The Internet checksum of these pieces, of which only the last may have an odd length.
#[inline]
pub fn of(pieces: &[&[u8]]) -> u16 {
    !fold(pieces.iter().map(|piece| u64::from(sum(piece))).sum())
}

/// Computes a whole frame's TCP, UDP or ICMPv6 checksum afresh, if it has one of those.
pub fn rewrite_transport(frame: &mut [u8], ip: ip::Header) {
    let (Some(protocol), Some(length)) = (ip.protocol(frame), ip.payload_length(frame)) else {
        return;
    };
    let Some(field) = field(ip, protocol).filter(|&field| field + 2 <= ip.end + length) else {
        return;
    };
    if ip.end + length <= frame.len() {
        frame[field..field + 2].fill(0);
        let pseudo = pseudo_header(frame, ip, protocol, length).to_be_bytes();
        let checksum = as_sent(of(&[&pseudo, &frame[ip.end..ip.end + length]]), protocol);
        frame[field..field + 2].copy_from_slice(&checksum.to_be_bytes());
    }
}

/// Where the checksum is, for the protocols whose checksum covers the addresses.
#[inline]
fn field(ip: ip::Header, protocol: u8) -> Option<usize> {
    match protocol {
        ip::TCP => Some(ip.end + 16),
        ip::UDP => Some(ip.end + 6),
        ip::ICMP_V6 => Some(ip.end + 2),
        _ => None,
    }
}

#[inline]
fn pseudo_header(frame: &[u8], ip: ip::Header, protocol: u8, length: usize) -> u16 {
    fold(u64::from(sum(ip.address_bytes(frame))) + u64::from(protocol) + length as u64)
}

/// Zero means "no checksum" in UDP.
fn as_sent(checksum: u16, protocol: u8) -> u16 {
    if checksum == 0 && protocol == ip::UDP { 0xffff } else { checksum }
}

/// The one's-complement sum of big-endian words. Byte order only swaps the result (RFC 1071).
#[inline(always)]
pub(super) fn sum(bytes: &[u8]) -> u16 {
    let (words, rest) = bytes.as_chunks::<4>();
    let whole: u64 = words.iter().map(|&word| u64::from(u32::from_le_bytes(word))).sum();
    let last = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    fold(whole + last).swap_bytes()
}

/// Returns whether the frame's checksum was unfinished.
#[inline]
pub(crate) fn finish<P: FramePool>(pool: &mut P, frame: &mut P::Frame, ip: ip::Header) -> bool {
    let Some((field, checksum)) = finished(pool, frame, ip) else { return false };
    let head = pool.head_mut(frame);
    head.map(|head| head[field..field + 2].copy_from_slice(&checksum.to_be_bytes())).is_some()
}

/// The checksum's offset and right value, if it is unfinished.
#[inline]
fn finished<P: FramePool>(pool: &P, frame: &P::Frame, ip: ip::Header) -> Option<(usize, u16)> {
    let head = pool.head(frame);
    let protocol = ip.protocol(head)?;
    let field = field(ip, protocol)?;
    let stored = word(head, field).filter(|&stored| stored != 0)?;
    let length = ip.payload_length(head)?;
    let pseudo = pseudo_header(head, ip, protocol, length);
    let end = ip.end + length;
    if stored != pseudo || end > pool.length(frame) || end < field + 2 {
        return None;
    }

    let (mut total, mut position) = (0, 0);
    for segment in pool.segments(frame) {
        let within = |offset: usize| offset.saturating_sub(position).min(segment.len());
        let part = sum(&segment[within(ip.end)..within(end)]);
        let starts_odd = position.saturating_sub(ip.end) % 2 == 1;
        total += u64::from(if starts_odd { part.swap_bytes() } else { part });
        position += segment.len();
    }
    let checksum = as_sent(!fold(total), protocol);
    (checksum != stored).then_some((field, checksum))
}

#[cfg(test)]
mod tests {
    use etherparse::PacketBuilder;
    use proptest::prelude::*;

    use super::*;
    use crate::HeapPool;

    proptest! {
        #[test]
        fn an_offloaded_checksum_becomes_what_etherparse_computes(payload: Vec<u8>, v6: bool, tcp: bool) {
            let ethernet = PacketBuilder::ethernet2([2; 6], [4; 6]);
            let network = if v6 { ethernet.ipv6([7; 16], [0xfe; 16], 9) } else { ethernet.ipv4([7; 4], [0xfe; 4], 9) };
            let mut right = Vec::new();
            if tcp {
                network.tcp(1, 2, 3, 4).write(&mut right, &payload).unwrap();
            } else {
                network.udp(1, 2).write(&mut right, &payload).unwrap();
            }
            let ip = ip::Header::find(&right).unwrap();
            let (protocol, field) = if tcp { (6, ip.end + 16) } else { (17, ip.end + 6) };
            let words = if v6 { 8 } else { 2 };
            let pseudo = fold(words * (0x0707 + 0xfefe) + protocol + (right.len() - ip.end) as u64);
            right.extend([0xaa; 3]);
            let mut offloaded = right.clone();
            offloaded[field..field + 2].copy_from_slice(&pseudo.to_be_bytes());

            let mut pool = HeapPool::default();
            for bytes in [&offloaded, &right] {
                let mut frame = pool.copy_of(bytes);
                prop_assert_eq!(finish(&mut pool, &mut frame, ip), *bytes != right);
                prop_assert_eq!(pool.bytes(&frame), &right[..]);
            }
        }
    }
}
