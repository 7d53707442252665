//! Requests to routing netlink, and the request/reply loop that [`super::query`] shares.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use netlink_packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_EXCL, NLM_F_REQUEST, NLMSG_ALIGNTO, NetlinkBuffer,
    NetlinkHeader, NetlinkMessage, NetlinkPayload, NetlinkSerializable,
};
use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_sys::protocols::NETLINK_ROUTE;
use netlink_sys::{Socket, SocketAddr};

use super::Namespace;
use crate::error::{Doing, Error};

/// A connection to the network namespace that the thread was in when it was opened.
pub struct Netlink(Socket, pub Namespace);

impl Netlink {
    pub fn open() -> Result<Self, Error> {
        let namespace = Namespace::current()?;
        let open = || {
            let mut socket = Socket::new(NETLINK_ROUTE)?;
            socket.bind_auto()?;
            socket.connect(&SocketAddr::new(0, 0))?;
            io::Result::Ok(Self(socket, namespace))
        };
        open().doing("open netlink")
    }

    pub(crate) fn request(&self, message: Message) -> io::Result<Vec<Message>> {
        self.exchange(message, NLM_F_ACK)
    }

    pub(crate) fn create(&self, message: Message) -> io::Result<()> {
        self.exchange(message, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL).map(drop)
    }

    pub(crate) fn dump(&self, message: Message) -> io::Result<Vec<Message>> {
        self.exchange(message, NLM_F_DUMP)
    }

    fn exchange(&self, message: Message, flags: u16) -> io::Result<Vec<Message>> {
        exchange(&self.0, message, flags, decode)
    }
}

/// What one message from the kernel means for the request that it answers.
#[derive(Debug, PartialEq)]
pub(super) enum Reply<T> {
    Data(T),
    Ignored,
    /// An acknowledgement, or the end of a dump.
    End,
}

/// Sends a request and collects its replies (linux/netlink.h). `decode` reads the first message of
/// its input, and must fail if that is cut short.
pub(super) fn exchange<T>(
    socket: &Socket,
    message: impl NetlinkSerializable,
    flags: u16,
    decode: fn(&[u8]) -> io::Result<Reply<T>>,
) -> io::Result<Vec<T>> {
    let mut request =
        NetlinkMessage::new(NetlinkHeader::default(), NetlinkPayload::InnerMessage(message));
    request.header.flags = NLM_F_REQUEST | flags;
    request.finalize();
    let mut bytes = vec![0; request.buffer_len()];
    request.serialize(&mut bytes);
    socket.send_to(&bytes, &SocketAddr::new(0, 0), 0)?;

    let mut replies = Vec::new();
    loop {
        let (datagram, _) = socket.recv_from_full()?;
        let mut rest = &datagram[..];
        while !rest.is_empty() {
            match decode(rest)? {
                Reply::Data(reply) => replies.push(reply),
                Reply::Ignored => {}
                Reply::End => return Ok(replies),
            }
            let length = NetlinkBuffer::new(rest).length() as usize;
            rest = rest.get(length.next_multiple_of(NLMSG_ALIGNTO.into())..).unwrap_or_default();
        }
    }
}

fn decode(bytes: &[u8]) -> io::Result<Reply<Message>> {
    match NetlinkMessage::deserialize(bytes).map_err(io::Error::other)?.payload {
        NetlinkPayload::InnerMessage(message) => Ok(Reply::Data(message)),
        NetlinkPayload::Error(error) if error.code.is_some() => Err(error.to_io()),
        // A dump that fails half way says so only here.
        NetlinkPayload::Done(done) if done.code < 0 => {
            Err(io::Error::from_raw_os_error(-done.code))
        }
        NetlinkPayload::Error(_) | NetlinkPayload::Done(_) => Ok(Reply::End),
        _ => Ok(Reply::Ignored),
    }
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
