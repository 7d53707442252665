//! Netlink requests with untyped bodies: generic netlink, DCB, qdiscs and namespace IDs.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};

use netlink_packet_core::{
    DefaultNla, Emitable, ErrorBuffer, NLA_F_NESTED, NLA_HEADER_SIZE, NLM_F_ACK, NLM_F_DUMP,
    NLMSG_DONE, NLMSG_ERROR, NetlinkBuffer, NetlinkHeader, NetlinkSerializable, NlasIterator,
};
use netlink_sys::Socket;
use netlink_sys::protocols::{NETLINK_GENERIC, NETLINK_ROUTE};

use super::netlink::{self, Reply};

/// The size of `genlmsghdr`, `dcbmsg` or a padded `rtgenmsg`, which comes before the attributes.
const FAMILY_HEADER: usize = 4;
pub const NESTED: u16 = NLA_F_NESTED;

// From linux/genetlink.h.
const CONTROLLER: u16 = 0x10;
const GET_FAMILY: u8 = 3;
const FAMILY_ID: u16 = 1;
const FAMILY_NAME: u16 = 2;
const FAMILY_GROUPS: u16 = 7;
const GROUP_ID: u16 = 2;
/// `NLMSGERR_ATTR_MSG` in linux/netlink.h: the extended ACK's reason for a refusal.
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

/// Why a driver refuses `program`. Attaching by a BPF link loses the extended ACK, so this tries
/// again over netlink.
pub fn native_xdp_refusal(index: u32, program: BorrowedFd) -> Option<io::Error> {
    let set = |fd: i32, flags: u32| {
        let xdp =
            [attribute(XDP_FD, &fd.to_ne_bytes()), attribute(XDP_FLAGS, &flags.to_ne_bytes())];
        let xdp = attribute(LINK_XDP | NESTED, &xdp.concat());
        // A `struct ifinfomsg` with only `ifi_index` set.
        let request = [&[0; 4][..], &index.to_ne_bytes(), &[0; 8], &xdp].concat();
        exchange(NETLINK_ROUTE, libc::RTM_SETLINK, NLM_F_ACK, &request)
    };
    set(program.as_raw_fd(), XDP_IN_DRIVER | XDP_IF_NONE).and_then(|_| set(-1, XDP_IN_DRIVER)).err()
}

fn ask(protocol: isize, kind: u16, header: [u8; 4], attributes: &[u8]) -> io::Result<Vec<u8>> {
    let replies = exchange(protocol, kind, NLM_F_ACK, &[&header, attributes].concat())?;
    Ok(replies.first().and_then(|reply| reply.get(FAMILY_HEADER..)).unwrap_or_default().to_vec())
}

struct Request<'a> {
    kind: u16,
    body: &'a [u8],
}

impl NetlinkSerializable for Request<'_> {
    fn message_type(&self) -> u16 {
        self.kind
    }

    fn buffer_len(&self) -> usize {
        self.body.len()
    }

    fn serialize(&self, buffer: &mut [u8]) {
        buffer.copy_from_slice(self.body);
    }
}

/// Opens a socket for each request, so that it is always in the thread's current namespace.
fn exchange(protocol: isize, kind: u16, flags: u16, body: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    let socket = Socket::new(protocol)?;
    socket.set_ext_ack(true)?;
    socket.set_cap_ack(true)?;
    netlink::exchange(&socket, Request { kind, body }, flags, decode)
}

fn decode(bytes: &[u8]) -> io::Result<Reply<Vec<u8>>> {
    let message = NetlinkBuffer::new_checked(bytes).map_err(|_| io::ErrorKind::InvalidData)?;
    if !matches!(message.message_type(), NLMSG_ERROR | NLMSG_DONE) {
        return Ok(Reply::Data(message.payload().to_vec()));
    }
    // Both begin with an error code. One that is too short to have it counts as success.
    let Ok(status) = ErrorBuffer::new_checked(message.payload()) else { return Ok(Reply::End) };
    let Some(code) = status.code() else { return Ok(Reply::End) };
    let error = io::Error::from_raw_os_error(code.get().saturating_neg());
    // With `NETLINK_CAP_ACK`, only the request's header is echoed before the extended ACK.
    let extended_ack = status.payload().get(NetlinkHeader::default().buffer_len()..);
    Err(match extended_ack.and_then(|attributes| find(attributes, ERROR_TEXT)) {
        Some(reason) => io::Error::new(error.kind(), text(reason)),
        None => error,
    })
}

pub fn attribute(kind: u16, value: &[u8]) -> Vec<u8> {
    let attribute = DefaultNla::new(kind, value.to_vec());
    let mut bytes = vec![0; attribute.buffer_len()];
    attribute.emit(&mut bytes);
    bytes
}

pub fn text_attribute(kind: u16, text: &str) -> Vec<u8> {
    attribute(kind, &[text.as_bytes(), &[0]].concat())
}

/// Each attribute's kind and value, up to the first that is malformed.
pub(crate) fn attributes(bytes: &[u8]) -> impl Iterator<Item = (u16, &[u8])> {
    NlasIterator::new(bytes).map_while(Result::ok).map(|attribute| {
        // `NlaBuffer::value` would borrow from `attribute`, and not from `bytes`.
        let value = NLA_HEADER_SIZE..usize::from(attribute.length());
        (attribute.kind(), &attribute.into_inner()[value])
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

    fn message(kind: u16, body: &[u8]) -> Vec<u8> {
        let length = 16 + body.len() as u32;
        [&length.to_ne_bytes()[..], &kind.to_ne_bytes(), &[0; 10], body].concat()
    }

    fn status(kind: u16, errno: i32, extended_ack: &[u8]) -> Vec<u8> {
        message(kind, &[&(-errno).to_ne_bytes()[..], &[0; 16], extended_ack].concat())
    }

    #[test]
    fn an_attribute_is_padded_and_keeps_its_nested_flag() {
        let header = [5_u16.to_ne_bytes(), 0x8002_u16.to_ne_bytes()].concat();
        assert_eq!(attribute(2 | NESTED, &[7]), [&header[..], &[7, 0, 0, 0]].concat());
    }

    #[test]
    fn a_refusal_has_the_kernels_text_or_else_its_errno() {
        let reason = text_attribute(ERROR_TEXT, "MTU too large");
        let error = decode(&status(NLMSG_ERROR, libc::EOPNOTSUPP, &reason)).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::Unsupported);
        assert_eq!(error.to_string(), "MTU too large");
        for kind in [NLMSG_ERROR, NLMSG_DONE] {
            let error = decode(&status(kind, libc::ENODEV, &reason[..6])).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::ENODEV));
        }
    }

    #[test]
    fn a_status_of_zero_or_without_a_code_ends_the_replies() {
        for kind in [NLMSG_ERROR, NLMSG_DONE] {
            assert_eq!(decode(&status(kind, 0, &[])).unwrap(), Reply::End);
            assert_eq!(decode(&message(kind, &[])).unwrap(), Reply::End);
        }
    }

    #[test]
    fn a_cut_message_is_invalid_data() {
        let whole = message(CONTROLLER, &[7; 8]);
        assert_eq!(decode(&whole).unwrap(), Reply::Data(vec![7; 8]));
        for bytes in (0..whole.len()).map(|length| &whole[..length]).chain([&[0; 16][..]]) {
            assert_eq!(decode(bytes).unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}
