//! Interfaces, as netlink describes and changes them.

use std::io;
use std::sync::Arc;

use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_packet_route::link::{
    InfoKind, LinkAttribute, LinkFlags, LinkInfo, LinkLayerType, LinkMessage, LinkXdp, XdpAttached,
};
use weir_pipeline::units::Rate;
use weir_pipeline::wire::ethernet::Mac;

use super::{Netlink, ethtool, features};
use crate::error::{Doing, Error};

/// An interface at one moment.
#[derive(Clone, Debug, Default)]
pub struct Link {
    pub index: u32,
    pub name: String,
    pub mac: Mac,
    pub mtu: u32,
    /// The largest MTU that the driver takes, if it reports one.
    pub max_mtu: Option<u32>,
    /// The driver, as ethtool names it. Empty if there is none.
    pub driver: String,
    /// Made by software: a veth, a tap, a tunnel.
    pub is_virtual: bool,
    /// A real NIC's negotiated speed, or without a carrier the fastest that it advertises.
    pub speed: Option<Rate>,
    /// The RX queues in use, and the most that it can come to have.
    pub queues: u32,
    pub most_queues: u32,
    pub is_ethernet: bool,
    pub(crate) is_veth: bool,
    pub has_xdp: bool,
    /// Where the attached XDP program runs.
    pub(crate) xdp_hook: Option<XdpAttached>,
    pub(crate) flags: LinkFlags,
    pub(crate) master: Option<u32>,
    /// The index of a veth's other end, and its namespace's id if that is not this one.
    pub(crate) peer: Option<u32>,
    pub(crate) peer_namespace: Option<i32>,
    pub drops: DeviceDrops,
}

/// An interface, and a way into the namespace that it is in.
#[derive(Clone)]
pub struct Device {
    pub link: Link,
    pub netlink: Arc<Netlink>,
}

impl Device {
    /// The device as it is now, or as it was if it is gone.
    pub fn now(&self) -> Self {
        let link = self.look_closely().unwrap_or_else(|| self.link.clone());
        Self { link, netlink: Arc::clone(&self.netlink) }
    }

    /// The interface as it is now, unless it is gone.
    pub fn look_closely(&self) -> Option<Link> {
        self.look().map(|link| self.netlink.ask_driver(link))
    }

    /// Like [`Self::look_closely`], but without asking ethtool for the driver, speed and queues.
    pub fn look(&self) -> Option<Link> {
        self.netlink.link_by_index(self.link.index)
    }

    /// Runs `work` in the interface's namespace.
    pub fn enter<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.netlink.1.enter(work)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceDrops {
    pub rx: u64,
    /// Also counted in `rx`.
    pub rx_length_errors: u64,
    pub tx: u64,
}

impl Link {
    /// Whether frames can pass. This tests `IFF_LOWER_UP`, since the operational state lags behind
    /// the carrier.
    pub fn is_up(&self) -> bool {
        self.flags.contains(LinkFlags::Up | LinkFlags::LowerUp)
    }

    /// Whether it has been brought up, with or without a carrier.
    pub fn is_enabled(&self) -> bool {
        self.flags.contains(LinkFlags::Up)
    }

    /// The index of a veth's other end, if that is in the same namespace.
    pub fn peer_nearby(&self) -> Option<u32> {
        self.peer.filter(|_| self.peer_namespace.is_none())
    }

    fn from_message(message: Message) -> Option<Self> {
        let Message::NewLink(LinkMessage { header, attributes, .. }) = message else { return None };
        let is_ethernet = header.link_layer_type == LinkLayerType::Ether;
        let mut link =
            Self { index: header.index, flags: header.flags, is_ethernet, ..Self::default() };
        for attribute in attributes {
            match attribute {
                LinkAttribute::IfName(name) => link.name = name,
                LinkAttribute::Mtu(mtu) => link.mtu = mtu,
                LinkAttribute::MaxMtu(mtu) => link.max_mtu = Some(mtu).filter(|&mtu| mtu > 0),
                LinkAttribute::NumRxQueues(queues) => link.most_queues = queues,
                LinkAttribute::Address(bytes) => {
                    link.mac = Mac(bytes.try_into().unwrap_or_default())
                }
                LinkAttribute::Controller(index) => link.master = Some(index),
                LinkAttribute::Link(index) => link.peer = Some(index),
                LinkAttribute::LinkNetNsId(id) => link.peer_namespace = Some(id),
                LinkAttribute::LinkInfo(info) => {
                    link.is_virtual = info.iter().any(|item| matches!(item, LinkInfo::Kind(_)));
                    link.is_veth = info.contains(&LinkInfo::Kind(InfoKind::Veth));
                }
                LinkAttribute::Xdp(xdp) => {
                    link.has_xdp = !xdp.contains(&LinkXdp::Attached(XdpAttached::None));
                    link.xdp_hook = xdp.iter().find_map(|item| match item {
                        LinkXdp::Attached(hook) if link.has_xdp => Some(*hook),
                        _ => None,
                    });
                }
                LinkAttribute::Stats64(stats) => {
                    // Some drivers leave an overrun queue out of their total of errors.
                    let itemised =
                        stats.rx_fifo_errors + stats.rx_crc_errors + stats.rx_length_errors;
                    let rx =
                        stats.rx_dropped + stats.rx_missed_errors + stats.rx_errors.max(itemised);
                    let tx = stats.tx_dropped + stats.tx_errors;
                    link.drops = DeviceDrops { rx, rx_length_errors: stats.rx_length_errors, tx };
                }
                _ => {}
            }
        }
        Some(link)
    }
}

impl Netlink {
    /// The interface called `name`, or an error that lists those there are.
    pub fn link(&self, name: &str) -> Result<Link, Error> {
        let links = self.links().doing("list the interfaces")?;
        if let Some(link) = links.iter().find(|link| link.name == name) {
            return Ok(self.ask_driver(link.clone()));
        }
        let names: Vec<_> =
            links.iter().filter(|link| link.is_ethernet).map(|link| &*link.name).take(20).collect();
        let present = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Error::Unavailable(format!(
            "there is no interface `{}` (Ethernet interfaces here: {present}); check the name and \
             the network namespace, or make one with `ip link add NAME type veth peer name OTHER`",
            name.escape_debug()
        )))
    }

    /// Adds what only ethtool tells.
    fn ask_driver(&self, mut link: Link) -> Link {
        link.driver = ethtool::driver(self, &link.name).map(|(name, _)| name).unwrap_or_default();
        link.queues = ethtool::channels(self, &link.name).unwrap_or_default().rx_queues();
        link.most_queues = link.most_queues.max(link.queues);
        if !link.is_virtual {
            let fastest = || self.1.enter(|| Ok(features::fastest_speed(link.index))).ok()?;
            link.speed = ethtool::speed(self, &link.name).or_else(fastest);
        }
        link
    }

    pub(crate) fn links(&self) -> io::Result<Vec<Link>> {
        let replies = self.dump(Message::GetLink(LinkMessage::default()))?;
        Ok(replies.into_iter().filter_map(Link::from_message).collect())
    }

    /// The interface, without its driver, speed and queues, unless it is gone.
    pub(crate) fn link_by_index(&self, index: u32) -> Option<Link> {
        let replies = self.request(Message::GetLink(about(index))).ok()?;
        replies.into_iter().find_map(Link::from_message)
    }

    /// Sets the flags in `mask` to what they are in `flags`.
    pub(crate) fn set_flags(
        &self,
        index: u32,
        mask: LinkFlags,
        flags: LinkFlags,
    ) -> io::Result<()> {
        let mut message = about(index);
        message.header.change_mask = mask;
        message.header.flags = flags & mask;
        self.request(Message::SetLink(message)).map(drop)
    }

    pub(crate) fn set_attribute(&self, index: u32, attribute: LinkAttribute) -> io::Result<()> {
        let mut message = about(index);
        message.attributes.push(attribute);
        self.request(Message::SetLink(message)).map(drop)
    }
}

pub(crate) fn about(index: u32) -> LinkMessage {
    let mut message = LinkMessage::default();
    message.header.index = index;
    message
}
