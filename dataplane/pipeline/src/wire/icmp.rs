//! The ICMP that a router sends (RFC 792, RFC 4443): echo replies and errors.

use std::net::IpAddr;

use etherparse::PacketBuilder;

use super::ethernet::Mac;
use super::ip::{self, ICMP_V6};

const ICMP: u8 = 1;
const TTL: u8 = 64;
/// How much of the offending packet an error quotes: what fits in 576 bytes.
const QUOTED: usize = 520;

/// An ICMP or ICMPv6 message.
pub(crate) struct Message<'a> {
    pub(super) kind: u8,
    code: u8,
    rest: [u8; 4],
    pub(super) body: &'a [u8],
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Problem {
    NoRoute,
    PortUnreachable,
    TtlExpired,
    TooBig { mtu: u32 },
}

impl<'a> Message<'a> {
    pub(super) fn parse(frame: &'a [u8], ip: ip::Header) -> Option<Self> {
        ip.protocol(frame).filter(|&protocol| protocol == if ip.is_v6 { ICMP_V6 } else { ICMP })?;
        let bytes = frame.get(ip.end..ip.end + ip.payload_length(frame)?)?;
        let (&[kind, code, _, _, rest @ ..], body) = bytes.split_first_chunk::<8>()?;
        Some(Self { kind, code, rest, body })
    }

    /// The reply to `frame`, if it is an echo request.
    pub(crate) fn echo_reply(frame: &'a [u8], ip: ip::Header) -> Option<Self> {
        let (request, reply) = if ip.is_v6 { (128, 129) } else { (8, 0) };
        Self::parse(frame, ip)
            .filter(|echo| echo.kind == request)
            .map(|echo| Self { kind: reply, ..echo })
    }

    /// The error to send about `frame`, unless that is a fragment or an error itself.
    pub(crate) fn error(problem: Problem, frame: &'a [u8], ip: ip::Header) -> Option<Self> {
        let is_error = match (ip.protocol(frame)?, *frame.get(ip.end)?) {
            (ICMP, kind) => !matches!(kind, 0 | 8),
            (ICMP_V6, kind) => kind < 128,
            _ => false,
        };
        let (kind, code, rest) = match (problem, ip.is_v6) {
            (Problem::NoRoute, false) => (3, 0, 0),
            (Problem::NoRoute, true) => (1, 0, 0),
            (Problem::PortUnreachable, false) => (3, 3, 0),
            (Problem::PortUnreachable, true) => (1, 4, 0),
            (Problem::TtlExpired, false) => (11, 0, 0),
            (Problem::TtlExpired, true) => (3, 0, 0),
            (Problem::TooBig { mtu }, false) => (3, 4, mtu),
            (Problem::TooBig { mtu }, true) => (2, 0, mtu),
        };
        let body = &frame[ip.start..frame.len().min(ip.start + QUOTED)];
        (!is_error).then_some(Self { kind, code, rest: rest.to_be_bytes(), body })
    }

    /// Appends the frame to `out`.
    pub(crate) fn emit(
        &self,
        from: (Mac, IpAddr),
        to: (Mac, IpAddr),
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let ethernet = PacketBuilder::ethernet2(from.0.0, to.0.0);
        let Self { kind, code, rest, body } = *self;
        let written = match (from.1, to.1) {
            (IpAddr::V4(from), IpAddr::V4(to)) => ethernet
                .ipv4(from.octets(), to.octets(), TTL)
                .icmpv4_raw(kind, code, rest)
                .write(out, body),
            (IpAddr::V6(from), IpAddr::V6(to)) => ethernet
                .ipv6(from.octets(), to.octets(), TTL)
                .icmpv6_raw(kind, code, rest)
                .write(out, body),
            _ => return None,
        };
        written.ok()
    }
}
