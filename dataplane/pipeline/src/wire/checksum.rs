//! The Internet checksum (RFC 1071).

use super::ip;

/// Folds the carries of a one's-complement sum.
#[inline]
pub(crate) fn fold(sum: u64) -> u16 {
    // Adding a number to its rotation leaves the sum of its halves, with the carry, in the upper one.
    let half = (sum.wrapping_add(sum.rotate_left(32)) >> 32) as u32;
    (half.wrapping_add(half.rotate_left(16)) >> 16) as u16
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
    let Some(field) = field(ip.end, protocol).filter(|&field| field + 2 <= ip.end + length) else {
        return;
    };
    if ip.end + length <= frame.len() {
        frame[field..field + 2].fill(0);
        let pseudo = pseudo_header(frame, ip, protocol, length).to_be_bytes();
        let checksum = as_sent(of(&[&pseudo, &frame[ip.end..ip.end + length]]), protocol);
        frame[field..field + 2].copy_from_slice(&checksum.to_be_bytes());
    }
}

/// Where the checksum is in a header at `start`, for the protocols whose checksum covers the addresses.
#[inline]
pub(super) fn field(start: usize, protocol: u8) -> Option<usize> {
    match protocol {
        ip::TCP => Some(start + 16),
        ip::UDP => Some(start + 6),
        ip::ICMP_V6 => Some(start + 2),
        _ => None,
    }
}

#[inline]
fn pseudo_header(frame: &[u8], ip: ip::Header, protocol: u8, length: usize) -> u16 {
    fold(u64::from(sum(ip.address_bytes(frame))) + u64::from(protocol) + length as u64)
}

/// Zero means "no checksum" in UDP.
pub(super) fn as_sent(checksum: u16, protocol: u8) -> u16 {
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
