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
pub(crate) enum MessageKind {
    Request = 1,
    Grant = 2,
    Cell = 3,
    /// Asks for a marker behind each of some cells that have not come.
    Query = 4,
    /// Takes the path of one cell, so that cell is lost if it has not come before this.
    Marker = 5,
}

/// The bits of the UDP source port that hold a message's turn: its number in the round robin of
/// links.
pub(crate) const TURN_MASK: u16 = 0x3fff;

/// Whether the frame is a fabric's message whose loss is no loss of a frame by itself. The first
/// cell of each frame stands for that frame, so that a frame is counted once.
pub fn is_overhead(frame: &[u8]) -> bool {
    let message = ip::Header::find(frame).and_then(|ip| Header::parse(frame, ip));
    message.is_some_and(|(header, _)| header.is_overhead())
}

/// The header of every fabric message. Totals are in bytes on the egress port's line, and wrap.
///
/// A query and its markers have the end of the packets in doubt as `position`, a serial number as
/// `asked`, and the first turn and the number of turns as `offset` and `length`. A request with an
/// `offset` must be answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) kind: MessageKind,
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
    /// Of a message that was received: the turn that picked its path.
    pub(crate) turn: u16,
}

impl Header {
    pub(crate) fn is_overhead(&self) -> bool {
        self.kind != MessageKind::Cell || self.offset > 0
    }

    /// Reads a fabric message. Returns its header and, for a cell, its part of the packet.
    pub(crate) fn parse(frame: &[u8], ip: ip::Header) -> Option<(Self, &[u8])> {
        if ip.protocol(frame)? != ip::UDP || word(frame, ip.end + 2)? != UDP_PORT {
            return None;
        }
        let datagram = frame.get(ip.end + UDP_LENGTH..ip.end + ip.payload_length(frame)?)?;
        let (bytes, part) = datagram.split_first_chunk::<LENGTH>()?;
        let total = |at: usize| u32::from_be_bytes(bytes.as_chunks().0[at]);
        let header = Self {
            kind: [
                MessageKind::Request,
                MessageKind::Grant,
                MessageKind::Cell,
                MessageKind::Query,
                MessageKind::Marker,
            ]
            .into_iter()
            .find(|&kind| kind as u8 == bytes[0])?,
            priority: Priority::new(bytes[1]),
            epoch: word(bytes, 2)?,
            position: total(1),
            asked: total(2),
            offset: word(bytes, 12)?,
            length: word(bytes, 14)?,
            turn: word(frame, ip.end)? & TURN_MASK,
        };
        Some((header, part))
    }

    /// Replaces `out` with the frame. Its source port is `entropy`, so that ECMP further on spreads it.
    pub(crate) fn emit(
        &self,
        part: &[u8],
        (from, to): ((Mac, IpAddr), (Mac, IpAddr)),
        (entropy, dscp): (u16, u8),
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let ethernet = PacketBuilder::ethernet2(from.0.0, to.0.0);
        let network = match (from.1, to.1) {
            (IpAddr::V4(from), IpAddr::V4(to)) => ethernet.ipv4(from.octets(), to.octets(), TTL),
            (IpAddr::V6(from), IpAddr::V6(to)) => ethernet.ipv6(from.octets(), to.octets(), TTL),
            _ => return None,
        };
        let udp = network.udp(entropy | !TURN_MASK, UDP_PORT);
        // The builder takes the datagram in one piece, so that is put together behind the frame.
        let length = udp.size(LENGTH + part.len());
        out.clear();
        out.resize(length, 0);
        for field in [
            &[self.kind as u8, self.priority.get()][..],
            &self.epoch.to_be_bytes(),
            &self.position.to_be_bytes(),
            &self.asked.to_be_bytes(),
            &self.offset.to_be_bytes(),
            &self.length.to_be_bytes(),
            part,
        ] {
            out.extend_from_slice(field);
        }
        let (frame, datagram) = out.split_at_mut(length);
        udp.write_to_slice(frame, datagram).ok()?;
        out.truncate(length);
        ip::Header::find(out)?.set_dscp(out, dscp);
        Some(())
    }
}
