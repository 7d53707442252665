//! Requests to the kernel's routing netlink, one at a time.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use netlink_packet_core::{
    NLM_F_ACK, NLM_F_CREATE, NLM_F_DUMP, NLM_F_EXCL, NLM_F_REQUEST, NetlinkHeader, NetlinkMessage,
    NetlinkPayload,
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

    pub(super) fn request(&self, message: Message) -> io::Result<Vec<Message>> {
        self.exchange(message, NLM_F_ACK)
    }

    pub(crate) fn create(&self, message: Message) -> io::Result<()> {
        self.exchange(message, NLM_F_ACK | NLM_F_CREATE | NLM_F_EXCL).map(drop)
    }

    pub(crate) fn dump(&self, message: Message) -> io::Result<Vec<Message>> {
        self.exchange(message, NLM_F_DUMP)
    }

    fn exchange(&self, message: Message, flags: u16) -> io::Result<Vec<Message>> {
        let mut request = NetlinkMessage::new(NetlinkHeader::default(), message.into());
        request.header.flags = NLM_F_REQUEST | flags;
        request.finalize();
        let mut bytes = vec![0; request.buffer_len()];
        request.serialize(&mut bytes);
        self.0.send(&bytes, 0)?;

        let mut replies = Vec::new();
        loop {
            let (datagram, _) = self.0.recv_from_full()?;
            let mut rest = &datagram[..];
            while !rest.is_empty() {
                let reply =
                    NetlinkMessage::<Message>::deserialize(rest).map_err(io::Error::other)?;
                rest =
                    rest.get((reply.header.length as usize).next_multiple_of(4)..).unwrap_or(&[]);
                match reply.payload {
                    NetlinkPayload::InnerMessage(message) => replies.push(message),
                    NetlinkPayload::Error(error) if error.code.is_some() => {
                        return Err(error.to_io());
                    }
                    NetlinkPayload::Error(_) | NetlinkPayload::Done(_) => return Ok(replies),
                    _ => {}
                }
            }
        }
    }
}

impl AsFd for Netlink {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
