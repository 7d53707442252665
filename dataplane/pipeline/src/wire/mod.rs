//! The headers that the switch reads and rewrites. No function here panics on any input.

pub mod cell;
pub mod checksum;
pub mod ethernet;
pub(crate) mod icmp;
pub mod ip;
pub(crate) mod lacp;
pub mod link_message;
pub(crate) mod neighbor;
pub(crate) mod offload;
pub mod pause;
pub mod pcapng;
pub mod telemetry;

/// The big-endian word at `offset`.
#[inline]
pub(crate) fn word(bytes: &[u8], offset: usize) -> Option<u16> {
    bytes.get(offset..)?.first_chunk().copied().map(u16::from_be_bytes)
}
