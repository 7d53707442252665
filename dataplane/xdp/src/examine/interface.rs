//! All that is known of one interface.

use std::collections::BTreeMap;

use netlink_packet_route::link::{LinkFlags, XdpAttached};
use weir_pipeline::units::Rate;

use super::{
    Channels, Dcb, FlowControl, Known, Peer, Qdisc, Toggle, Use, XdpSupport, dcb, device, known,
    optional, peer, qdiscs,
};
use crate::error::{Doing, Error};
use crate::host::usage;
use crate::host::{Netlink, ethtool};

/// Where an attached XDP program runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum XdpHook {
    Driver,
    Generic,
    Hardware,
    Several,
}

#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub driver: Option<String>,
    pub is_ethernet: bool,
    pub is_virtual: bool,
    pub is_enabled: bool,
    pub has_carrier: bool,
    pub speed: Option<Rate>,
    pub mtu: u32,
    pub channels: Channels,
    pub attached: Option<XdpHook>,
    pub xdp: Known<XdpSupport>,
    pub uses: Known<Vec<Use>>,
    /// Those that are on.
    pub offloads: Known<BTreeMap<String, Toggle>>,
    pub private_flags: Known<BTreeMap<String, bool>>,
    pub qdiscs: Known<Vec<Qdisc>>,
    /// Nothing, if the driver has no such setting.
    pub flow_control: Known<Option<FlowControl>>,
    pub dcb: Known<Dcb>,
    /// Only a veth has one.
    pub peer: Option<Known<Peer>>,
}

impl Interface {
    pub fn examine(name: &str) -> Result<Self, Error> {
        let netlink = Netlink::open()?;
        let link = netlink.link(name)?;
        Ok(Self {
            name: name.into(),
            driver: ethtool::driver(&netlink, name).ok(),
            is_ethernet: link.is_ethernet,
            is_virtual: link.is_virtual,
            is_enabled: link.flags.contains(LinkFlags::Up),
            has_carrier: link.is_up(),
            speed: link.speed,
            mtu: link.mtu,
            channels: ethtool::channels(&netlink, name).unwrap_or_default(),
            attached: link.xdp_hook.map(|hook| match hook {
                XdpAttached::Driver => XdpHook::Driver,
                XdpAttached::SocketBuffer => XdpHook::Generic,
                XdpAttached::Hardware => XdpHook::Hardware,
                _ => XdpHook::Several,
            }),
            xdp: known(device::xdp_support(link.index)),
            uses: known(usage::of(&netlink, &link)),
            offloads: known(device::offloads(link.index)),
            private_flags: optional(device::private_flags(link.index)),
            qdiscs: optional(qdiscs::added_to(link.index)),
            flow_control: optional(ethtool::flow_control(&netlink, name).map(Some)),
            dcb: optional(dcb::read(name)),
            peer: link.is_veth.then(|| peer::of(&link)),
        })
    }
}

/// The Ethernet interfaces in this thread's namespace.
pub fn ethernet_names() -> Result<Vec<String>, Error> {
    let links = Netlink::open()?.links().doing("list the interfaces")?;
    let mut names: Vec<_> =
        links.into_iter().filter(|it| it.is_ethernet).map(|it| it.name).collect();
    names.sort();
    Ok(names)
}
