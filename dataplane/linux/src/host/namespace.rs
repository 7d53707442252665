//! Network namespaces of our own, and veth pairs between them.

use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_packet_route::link::{
    InfoData, InfoKind, InfoVeth, LinkAttribute, LinkInfo, LinkMessage,
};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};
use weir_pipeline::wire::ethernet::Mac;

use super::{Netlink, link};
use crate::error::{Doing, Error};

/// A network namespace with no name. It goes, with its interfaces, when the last handle does, so
/// not even a killed process leaves one behind.
pub struct Namespace(pub(super) OwnedFd);

/// One end of a veth pair to be made.
pub struct VethEnd<'a> {
    pub namespace: &'a Namespace,
    pub name: &'a str,
    pub index: u32,
    pub mac: Mac,
    pub mtu: u32,
}

impl Namespace {
    pub fn new() -> Result<Self, Error> {
        let _back = Return(Self::current()?);
        // SAFETY: only unsharing the table of descriptors could invalidate them.
        unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.map_err(|cause| {
            Error::Unavailable(format!(
                "cannot make a network namespace: {cause}; in a container, add --privileged"
            ))
        })?;
        Self::current()
    }

    /// The namespace that this thread is in.
    pub fn current() -> Result<Self, Error> {
        let file = File::open("/proc/thread-self/ns/net").doing("open the network namespace")?;
        Ok(Self(file.into()))
    }

    pub fn try_clone(&self) -> Result<Self, Error> {
        self.0.try_clone().map(Self).doing("keep a network namespace")
    }

    /// Runs `work` on this thread inside the namespace.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let current = Self::current()?;
        // Entering takes a privilege that a plain switch need not have.
        if current.id()? == self.id()? {
            return work();
        }
        let _back = Return(current);
        self.join().doing("enter a network namespace")?;
        work()
    }

    /// The number that tells this namespace from every other now on the machine.
    pub fn id(&self) -> Result<u64, Error> {
        Ok(rustix::fs::fstat(&self.0).doing("identify a network namespace")?.st_ino)
    }

    fn join(&self) -> rustix::io::Result<()> {
        move_into_link_name_space(self.as_fd(), Some(LinkNameSpaceType::Network))
    }

    /// Makes a veth pair, with both ends down.
    pub fn connect(near: &VethEnd, far: &VethEnd) -> Result<(), Error> {
        let mut message = near.message();
        message.attributes.push(LinkAttribute::LinkInfo(vec![
            LinkInfo::Kind(InfoKind::Veth),
            LinkInfo::Data(InfoData::Veth(InfoVeth::Peer(far.message()))),
        ]));
        let netlink = near.namespace.enter(Netlink::open)?;
        netlink.create(Message::NewLink(message)).doing(format_args!("make the veth {}", near.name))
    }
}

impl AsFd for Namespace {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl VethEnd<'_> {
    fn message(&self) -> LinkMessage {
        let mut message = link::about(self.index);
        message.attributes = vec![
            LinkAttribute::IfName(self.name.into()),
            LinkAttribute::NetNsFd(self.namespace.0.as_raw_fd()),
            LinkAttribute::Address(self.mac.0.into()),
            LinkAttribute::Mtu(self.mtu),
            LinkAttribute::NumRxQueues(1),
            LinkAttribute::NumTxQueues(1),
        ];
        message
    }
}

/// Takes the thread back to a namespace.
struct Return(Namespace);

impl Drop for Return {
    fn drop(&mut self) {
        if let Err(cause) = self.0.join() {
            log::error!("cannot return to the first network namespace: {cause}");
        }
    }
}
