//! Netlink questions as plain bytes, for the messages that have no typed form here.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use netlink_packet_core::{NLM_F_ACK, NLM_F_DUMP, NLM_F_REQUEST};
use netlink_sys::protocols::{NETLINK_GENERIC, NETLINK_ROUTE};
use netlink_sys::{Socket, SocketAddr};

const MESSAGE_HEADER: usize = 16;
/// That of an attribute, and the one that generic netlink, DCB and namespace ids put first.
const SHORT_HEADER: usize = 4;
const ERROR: u16 = 2;
const DONE: u16 = 3;
pub const NESTED: u16 = 1 << 15;
const KIND_MASK: u16 = 0x3fff;

const CONTROLLER: u16 = 0x10;
const GET_FAMILY: u8 = 3;
const FAMILY_ID: u16 = 1;
const FAMILY_NAME: u16 = 2;
const FAMILY_GROUPS: u16 = 7;
const GROUP_ID: u16 = 2;
/// `NLMSGERR_ATTR_MSG`: why a request was refused, in the kernel's words.
const ERROR_TEXT: u16 = 1;

// From linux/if_link.h.
const LINK_XDP: u16 = 43;
const XDP_FD: u16 = 1;
const XDP_FLAGS: u16 = 3;
const XDP_IF_NONE: u32 = 1;
const XDP_IN_DRIVER: u32 = 4;

/// Asks routing netlink, and returns the reply's attributes.
pub(crate) fn route(kind: u16, header: [u8; 4], attributes: &[u8]) -> io::Result<Vec<u8>> {
    ask(NETLINK_ROUTE, kind, header, attributes)
}

/// Has routing netlink make a change.
pub fn route_change(kind: u16, flags: u16, body: &[u8]) -> io::Result<()> {
    exchange(NETLINK_ROUTE, kind, NLM_F_ACK | flags, body).map(drop)
}

/// Every row of one of routing netlink's tables.
pub fn route_table(kind: u16, header: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    exchange(NETLINK_ROUTE, kind, NLM_F_DUMP, header)
}

/// Asks a family of generic netlink, and returns the reply's attributes.
pub(crate) fn generic(family: &str, command: u8, attributes: &[u8]) -> io::Result<Vec<u8>> {
    let id = find(&describe(family)?, FAMILY_ID).and_then(|id| bytes_at(id, 0));
    let id = u16::from_ne_bytes(id.ok_or(io::ErrorKind::InvalidData)?);
    ask(NETLINK_GENERIC, id, [command, 1, 0, 0], attributes)
}

/// The number of a family's first multicast group.
pub(crate) fn generic_group(family: &str) -> io::Result<u32> {
    let description = describe(family)?;
    let group = find(&description, FAMILY_GROUPS).and_then(|groups| attributes(groups).next());
    let id = group.and_then(|(_, group)| bytes_at(find(group, GROUP_ID)?, 0));
    Ok(u32::from_ne_bytes(id.ok_or(io::ErrorKind::InvalidData)?))
}

fn describe(family: &str) -> io::Result<Vec<u8>> {
    ask(NETLINK_GENERIC, CONTROLLER, [GET_FAMILY, 1, 0, 0], &text_attribute(FAMILY_NAME, family))
        .map_err(|_| io::Error::other(format!("the kernel has no {family} netlink")))
}

/// Why a driver will not take `program`. Attaching by a BPF link loses its words, so this asks
/// again.
pub fn native_xdp_refusal(index: u32, program: BorrowedFd) -> Option<io::Error> {
    let set = |fd: i32, flags: u32| {
        let xdp =
            [attribute(XDP_FD, &fd.to_ne_bytes()), attribute(XDP_FLAGS, &flags.to_ne_bytes())];
        let xdp = attribute(LINK_XDP | NESTED, &xdp.concat());
        let request = [&[0; 4][..], &index.to_ne_bytes(), &[0; 8], &xdp].concat();
        exchange(NETLINK_ROUTE, libc::RTM_SETLINK, NLM_F_ACK, &request)
    };
    set(program.as_raw_fd(), XDP_IN_DRIVER | XDP_IF_NONE).and_then(|_| set(-1, XDP_IN_DRIVER)).err()
}

fn ask(protocol: isize, kind: u16, header: [u8; 4], attributes: &[u8]) -> io::Result<Vec<u8>> {
    let replies = exchange(protocol, kind, NLM_F_ACK, &[&header, attributes].concat())?;
    Ok(replies.first().and_then(|reply| reply.get(SHORT_HEADER..)).unwrap_or_default().to_vec())
}

fn exchange(protocol: isize, kind: u16, flags: u16, body: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let socket = Socket::new(protocol)?;
    socket.set_ext_ack(true)?;
    socket.set_cap_ack(true)?;
    let length = ((MESSAGE_HEADER + body.len()) as u32).to_ne_bytes();
    let flags = (NLM_F_REQUEST | flags).to_ne_bytes();
    let request = [&length[..], &kind.to_ne_bytes(), &flags, &[0; 8], body].concat();
    socket.send_to(&request, &SocketAddr::new(0, 0), 0)?;

    let mut replies = Vec::new();
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = &datagram[..];
        while !rest.is_empty() {
            let (kind, body) = take_message(&mut rest).ok_or(io::ErrorKind::InvalidData)?;
            match (kind, bytes_at(body, 0).map_or(0, i32::from_ne_bytes)) {
                (ERROR | DONE, 0) => return Ok(replies),
                (ERROR | DONE, code) => {
                    let error = io::Error::from_raw_os_error(code.saturating_neg());
                    let said =
                        body.get(4 + MESSAGE_HEADER..).and_then(|tlvs| find(tlvs, ERROR_TEXT));
                    let kind = error.kind();
                    return Err(said.map_or(error, |said| io::Error::new(kind, text(said))));
                }
                _ => replies.push(body.to_vec()),
            }
        }
    }
}

fn take_message<'a>(rest: &mut &'a [u8]) -> Option<(u16, &'a [u8])> {
    let length = u32::from_ne_bytes(bytes_at(rest, 0)?) as usize;
    let message = (u16::from_ne_bytes(bytes_at(rest, 4)?), rest.get(MESSAGE_HEADER..length)?);
    *rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
    Some(message)
}

pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let length = SHORT_HEADER + value.len();
    let mut bytes = [&(length as u16).to_ne_bytes(), &kind.to_ne_bytes(), value].concat();
    bytes.resize(length.next_multiple_of(4), 0);
    bytes
}

pub fn text_attribute(kind: u16, text: &str) -> Vec<u8> {
    attribute(kind, &[text.as_bytes(), &[0]].concat())
}

/// Each attribute's kind and value, up to the first that is malformed.
pub(crate) fn attributes(mut rest: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    std::iter::from_fn(move || {
        let length = usize::from(u16::from_ne_bytes(bytes_at(rest, 0)?));
        let kind = u16::from_ne_bytes(bytes_at(rest, 2)?) & KIND_MASK;
        let value = rest.get(SHORT_HEADER..length)?;
        rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some((kind, value))
    })
}

pub fn find(among: &[u8], kind: u16) -> Option<&[u8]> {
    attributes(among).find(|&(found, _)| found == kind).map(|(_, value)| value)
}

pub fn bytes_at<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

pub(crate) fn text(value: &[u8]) -> String {
    String::from_utf8_lossy(value).trim_end_matches('\0').into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_read_back_and_a_cut_one_ends_them() {
        let bytes = [text_attribute(1, "eth0"), attribute(2 | NESTED, &[7; 8])].concat();
        assert_eq!(find(&bytes, 1).map(text).as_deref(), Some("eth0"));
        assert_eq!(find(&bytes, 2), Some(&[7; 8][..]));
        assert!((0..bytes.len()).all(|length| find(&bytes[..length], 2).is_none()));
        assert_eq!(attributes(&[0; 16]).count(), 0);
    }
}
