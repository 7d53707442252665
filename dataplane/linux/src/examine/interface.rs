//! All that is known of one interface.

use std::collections::BTreeMap;

use netlink_packet_route::link::XdpAttached;

use super::{
    Channels, Dcb, FirmwareRoce, FlowControl, Known, Offloads, Peer, Qdisc, Use, XdpSupport, dcb,
    device, known, optional, peer, qdiscs,
};
use crate::error::{Doing, Error};
use crate::host::{Link, Netlink, ethtool, features, usage};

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
    pub link: Link,
    pub channels: Channels,
    pub attached: Option<XdpHook>,
    pub xdp: Known<XdpSupport>,
    pub uses: Known<Vec<Use>>,
    pub offloads: Known<Offloads>,
    pub private_flags: Known<BTreeMap<String, bool>>,
    pub qdiscs: Known<Vec<Qdisc>>,
    /// Nothing, if the driver has no such setting.
    pub flow_control: Known<Option<FlowControl>>,
    pub dcb: Known<Dcb>,
    /// Asked only of mlx5.
    pub firmware_roce: Known<Option<FirmwareRoce>>,
    /// Only a veth has one.
    pub peer: Option<Known<Peer>>,
}

impl Interface {
    pub fn examine(name: &str) -> Result<Self, Error> {
        let netlink = Netlink::open()?;
        let link = netlink.link(name)?;
        Ok(Self {
            channels: ethtool::channels(&netlink, name).unwrap_or_default(),
            attached: link.xdp_hook.map(|hook| match hook {
                XdpAttached::Driver => XdpHook::Driver,
                XdpAttached::SocketBuffer => XdpHook::Generic,
                XdpAttached::Hardware => XdpHook::Hardware,
                _ => XdpHook::Several,
            }),
            xdp: known(device::xdp_support(link.index)),
            uses: known(usage::of(&netlink, &link)),
            offloads: known(features::offloads(link.index)),
            private_flags: optional(features::private_flags(link.index)),
            qdiscs: optional(qdiscs::added_to(link.index)),
            flow_control: optional(ethtool::flow_control(&netlink, name).map(Some)),
            dcb: optional(dcb::read(name)),
            firmware_roce: match ethtool::driver(&netlink, name) {
                Ok((driver, address)) if driver == "mlx5_core" => {
                    known(device::firmware_roce(&address))
                }
                _ => Ok(None),
            },
            peer: link.is_veth.then(|| peer::of(&link)),
            link,
        })
    }
}

/// The Ethernet interfaces in this thread's namespace.
pub fn ethernet_names() -> Result<Vec<String>, Error> {
    let links = Netlink::open()?.links().doing("list the interfaces")?;
    let mut names: Vec<_> =
        links.into_iter().filter(|link| link.is_ethernet).map(|link| link.name).collect();
    names.sort();
    Ok(names)
}
