//! What the machine's own stack uses an interface for.

use std::io;

use ipnet::IpNet;
use netlink_packet_route::address::{AddressAttribute, AddressMessage, AddressScope};
use netlink_packet_route::route::{RouteAttribute, RouteMessage};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};

use super::{Link, Netlink};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Use {
    DefaultRoute { is_ipv6: bool, table: u32, is_multipath: bool },
    Address(IpNet),
    Master(String),
}

pub(crate) fn of(netlink: &Netlink, link: &Link) -> io::Result<Vec<Use>> {
    let routes = netlink.dump(Message::GetRoute(RouteMessage::default()))?;
    let addresses = netlink.dump(Message::GetAddress(AddressMessage::default()))?;
    let uses = routes.iter().chain(&addresses).filter_map(|reply| match reply {
        Message::NewRoute(route) => default_route(route, link.index),
        Message::NewAddress(address) => global_address(address, link.index),
        _ => None,
    });
    let master = link.master.and_then(|index| netlink.link_by_index(index));
    Ok(uses.chain(master.map(|master| Use::Master(master.name))).collect())
}

fn default_route(route: &RouteMessage, index: u32) -> Option<Use> {
    let mut table = route.header.table.into();
    let (mut is_only_hop, mut is_multipath) = (false, false);
    for attribute in &route.attributes {
        match attribute {
            RouteAttribute::Table(id) => table = *id,
            RouteAttribute::Oif(hop) => is_only_hop = *hop == index,
            RouteAttribute::MultiPath(hops) => {
                is_multipath = hops.iter().any(|hop| hop.interface_index == index)
            }
            _ => {}
        }
    }
    let is_ipv6 = route.header.address_family == AddressFamily::Inet6;
    (route.header.destination_prefix_length == 0 && (is_only_hop || is_multipath))
        .then_some(Use::DefaultRoute { is_ipv6, table, is_multipath })
}

fn global_address(message: &AddressMessage, index: u32) -> Option<Use> {
    if message.header.index != index || message.header.scope != AddressScope::Universe {
        return None;
    }
    let address = message.attributes.iter().find_map(|attribute| match attribute {
        AddressAttribute::Address(address) => Some(*address),
        _ => None,
    });
    IpNet::new(address?, message.header.prefix_len).ok().map(Use::Address)
}
