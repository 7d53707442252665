//! A scheduled fabric's requests, grants and cells. They are UDP, so spines need only route them.

use std::net::IpAddr;

use etherparse::PacketBuilder;

use super::ethernet::Mac;
use super::{ip, word};
use crate::units::Priority;

const UDP_PORT: u16 = 49791;
const UDP_LENGTH: usize = 8;
const LENGTH: usize = 16;
const TTL: u8 = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Request = 1,
    Grant = 2,
    Cell = 3,
}

/// Totals are in bytes on the egress port's line, and wrap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) kind: Kind,
    pub(crate) priority: Priority,
    /// Tells a VoQ from an earlier one for the same destination, whose totals were others.
    pub(crate) epoch: u16,
    /// In a request, all that has been sent; in a cell, all before its packet; in a grant, all granted.
    pub(crate) position: u32,
    /// All that has been queued.
    pub(crate) asked: u32,
    /// Where a cell lies in its packet, and how long that is.
    pub(crate) offset: u16,
    pub(crate) length: u16,
}

impl Header {
    /// Also returns a cell's part of its packet.
    pub(crate) fn parse(frame: &[u8], ip: ip::Header) -> Option<(Self, &[u8])> {
        if ip.protocol(frame)? != ip::UDP || word(frame, ip.end + 2)? != UDP_PORT {
            return None;
        }
        let datagram = frame.get(ip.end + UDP_LENGTH..ip.end + ip.payload_length(frame)?)?;
        let (bytes, part) = datagram.split_first_chunk::<LENGTH>()?;
        let total = |at: usize| u32::from_be_bytes(bytes.as_chunks().0[at]);
        let header = Self {
            kind: [Kind::Request, Kind::Grant, Kind::Cell]
                .into_iter()
                .find(|&it| it as u8 == bytes[0])?,
            priority: Priority::new(bytes[1]),
            epoch: word(bytes, 2)?,
            position: total(1),
            asked: total(2),
            offset: word(bytes, 12)?,
            length: word(bytes, 14)?,
        };
        Some((header, part))
    }

    /// Replaces `out` with the frame. Its source port is `entropy`, so that ECMP further on spreads it.
    pub(crate) fn emit(
        &self,
        part: &[u8],
        (from, to): ((Mac, IpAddr), (Mac, IpAddr)),
        entropy: u16,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let ethernet = PacketBuilder::ethernet2(from.0.0, to.0.0);
        let network = match (from.1, to.1) {
            (IpAddr::V4(from), IpAddr::V4(to)) => ethernet.ipv4(from.octets(), to.octets(), TTL),
            (IpAddr::V6(from), IpAddr::V6(to)) => ethernet.ipv6(from.octets(), to.octets(), TTL),
            _ => return None,
        };
        let datagram = [
            &[self.kind as u8, self.priority.get()][..],
            &self.epoch.to_be_bytes(),
            &self.position.to_be_bytes(),
            &self.asked.to_be_bytes(),
            &self.offset.to_be_bytes(),
            &self.length.to_be_bytes(),
            part,
        ];
        out.clear();
        network.udp(entropy | 0xc000, UDP_PORT).write(out, &datagram.concat()).ok()
    }
}
