//! In-band telemetry in RoCEv2 frames, for HPCC. The sender reserves a slot for each hop and
//! switches fill them in place, so no frame grows.
//!
//! The format is Weir's own. The seven reserved bits after the BTH's AckReq say at which word after
//! the BTH it starts, counted from 1. It has a tag of two bytes, the number of slots, the number
//! that are filled, the path's ID, and the slots. The ICRC takes all of it as ones, like other fields that change.

use std::ops::Range;

use weir_classifier::ROCE_UDP_PORT;

use super::ethernet::Mac;
use super::{ip, word};
use crate::units::{Bytes, Rate};

pub const MOST_HOPS: usize = 8;
const TAG: [u8; 2] = *b"WT";
const HEADER: usize = 8;
const SLOT: usize = 12;
/// Set in the count of a copy that is on its way back to the sender, which no switch adds to.
const IS_ECHO: u8 = 0x80;
const UDP_AND_BTH: usize = 20;
/// The byte with AckReq, from the start of the UDP header.
const POINTER: usize = 16;

/// One egress port, as a frame left it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hop {
    /// The switch's own clock. It wraps.
    pub time_ns: u32,
    /// The line bytes that the port had sent before. They wrap.
    pub sent: u32,
    /// What waited behind the frame in its class, to three digits or more.
    pub queue: Bytes,
    pub speed: Rate,
    /// A switch gives the port's own ID. A reader gets the XOR of those of the whole path.
    pub path: u32,
}

pub const fn length(slots: usize) -> usize {
    if slots == 0 { 0 } else { HEADER + SLOT * slots }
}

pub fn slots(area: &[u8]) -> u8 {
    area.get(2).copied().unwrap_or(0)
}

/// Where the frame's telemetry is, if it has any.
#[inline]
pub fn find(frame: &[u8], ip: ip::Header) -> Option<Range<usize>> {
    let words = usize::from(frame.get(ip.end + POINTER)? & 0x7f).checked_sub(1)?;
    let start = ip.end + UDP_AND_BTH + 4 * words;
    let &[a, b, slots, _] = frame.get(start..)?.first_chunk()?;
    let area = start..start + length(slots.into());
    let is_roce = ip.protocol(frame) == Some(ip::UDP) && word(frame, ip.end + 2)? == ROCE_UDP_PORT;
    let fits = (1..=MOST_HOPS).contains(&slots.into()) && area.end <= frame.len();
    (is_roce && [a, b] == TAG && fits).then_some(area)
}

/// Makes empty slots of `area`, which has the [`length`] of some.
pub fn reserve(area: &mut [u8]) {
    area.fill(0);
    area[..2].copy_from_slice(&TAG);
    area[2] = (area.len() / SLOT) as u8;
}

pub fn mark_as_echo(area: &mut [u8]) {
    area[3] |= IS_ECHO;
}

/// The hops so far, in order.
pub fn hops(area: &[u8]) -> impl Iterator<Item = Hop> {
    let filled = area.get(3).map_or(0, |count| count & !IS_ECHO);
    let path = path_of(area);
    area.get(HEADER..).unwrap_or_default().as_chunks::<SLOT>().0.iter().take(filled.into()).map(
        move |slot| {
            let [time_ns, sent, rest] =
                [0, 1, 2].map(|at| u32::from_be_bytes(slot.as_chunks().0[at]));
            Hop { time_ns, sent, queue: Bytes(expand(rest >> 16)), speed: Rate(expand(rest)), path }
        },
    )
}

fn path_of(area: &[u8]) -> u32 {
    area.get(4..).and_then(<[u8]>::first_chunk).map_or(0, |id| u32::from_be_bytes(*id))
}

/// Ports' MACs differ in a few bits, so they are mixed, or two paths' would often have one XOR.
pub(crate) fn port_id(Mac([a, b, c, d, e, f]): Mac) -> u32 {
    fastrand::Rng::with_seed(u64::from_be_bytes([0, 0, a, b, c, d, e, f])).u32(..)
}

/// Fills the frame's next slot, if it has one free and no UDP checksum that this would spoil.
pub(crate) fn stamp(frame: &mut [u8], hop: Hop) -> Option<()> {
    let ip = ip::Header::find(frame).filter(|ip| word(frame, ip.end + 6) == Some(0))?;
    let area = find(frame, ip)?;
    let (header, slots) = frame[area].split_first_chunk_mut::<HEADER>()?;
    let slot = slots.as_chunks_mut::<SLOT>().0.get_mut(usize::from(header[3]))?;
    let words = [hop.time_ns, hop.sent, compress(hop.queue.0) << 16 | compress(hop.speed.0)];
    slot.copy_from_slice(words.map(u32::to_be_bytes).as_flattened());
    header[3] += 1;
    let path = path_of(header) ^ hop.path;
    header[4..].copy_from_slice(&path.to_be_bytes());
    Some(())
}

/// Four bits for a power of ten and twelve for its factor, in which link speeds are exact.
fn compress(mut value: u64) -> u32 {
    let mut power = 0;
    while value > 0xfff && power < 15 {
        (value, power) = (value / 10, power + 1);
    }
    power << 12 | value.min(0xfff) as u32
}

fn expand(bits: u32) -> u64 {
    u64::from(bits & 0xfff) * 10_u64.pow(bits >> 12 & 0xf)
}
