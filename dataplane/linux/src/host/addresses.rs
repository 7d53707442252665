//! Gives an interface to the kernel's own stack: addresses and default routes.

use std::net::IpAddr;

use ipnet::IpNet;
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::LinkFlags;
use netlink_packet_route::route::{
    RouteAttribute, RouteHeader, RouteMessage, RouteProtocol, RouteType,
};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};

use super::Netlink;
use crate::error::{Doing, Error};

fn family(address: IpAddr) -> AddressFamily {
    if address.is_ipv6() { AddressFamily::Inet6 } else { AddressFamily::Inet }
}

impl Netlink {
    /// Brings the interface up with these addresses, usable at once.
    pub fn bring_up(&self, name: &str, addresses: &[IpNet]) -> Result<(), Error> {
        let index = self.link(name)?.index;
        self.set_flags(index, LinkFlags::Up, LinkFlags::Up)
            .doing(format_args!("bring {name} up"))?;
        for address in addresses {
            let mut message = AddressMessage::default();
            message.header.family = family(address.addr());
            message.header.prefix_len = address.prefix_len();
            message.header.flags = AddressHeaderFlags::Nodad;
            message.header.index = index;
            message.attributes = vec![
                AddressAttribute::Local(address.addr()),
                AddressAttribute::Address(address.addr()),
            ];
            self.create(Message::NewAddress(message))
                .doing(format_args!("give {name} the address {address}"))?;
        }
        Ok(())
    }

    pub fn add_default_route(&self, gateway: IpAddr) -> Result<(), Error> {
        let mut message = RouteMessage::default();
        message.header.address_family = family(gateway);
        message.header.table = RouteHeader::RT_TABLE_MAIN;
        message.header.protocol = RouteProtocol::Static;
        message.header.kind = RouteType::Unicast;
        message.attributes = vec![RouteAttribute::Gateway(gateway.into())];
        self.create(Message::NewRoute(message)).doing(format_args!("add a route via {gateway}"))
    }
}

/// Whether the kernel has IPv6, and gives it to new interfaces in this thread's namespace.
pub fn has_ipv6() -> bool {
    std::fs::read_to_string("/proc/sys/net/ipv6/conf/default/disable_ipv6")
        .is_ok_and(|value| value.trim() == "0")
}
