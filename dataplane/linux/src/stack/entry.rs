//! Gives the kernel addresses, routes and neighbours, and takes them back.

use std::fmt;
use std::io;
use std::net::IpAddr;

use ipnet::IpNet;
use netlink_packet_core::{NLM_F_CREATE, NLM_F_REPLACE};
use weir_pipeline::wire::ethernet::Mac;

use super::messages::{HOP_HEADER, RTA_VIA};
use crate::host::query::{attribute, route_change};

/// Above the metrics that `ip route` and DHCP clients give, so that no route of theirs is replaced.
pub(super) const METRIC: u32 = 2048;
const RTNH_F_ONLINK: u8 = 4;

/// Each `u32` is an interface's index.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Entry {
    Address(u32, IpNet),
    Neighbor(u32, IpAddr, Mac),
    Route(IpNet, Vec<(u32, IpAddr)>),
}

impl Entry {
    /// Adds it, or replaces the one in its place.
    pub fn add(&self) -> io::Result<()> {
        let (kind, body) = self.message();
        route_change(kind, NLM_F_CREATE | NLM_F_REPLACE, &body)
    }

    pub fn delete(&self) -> io::Result<()> {
        let (kind, body) = self.message();
        // Each kind of RTM_DEL follows its RTM_NEW.
        route_change(kind + 1, 0, &body)
    }

    fn message(&self) -> (u16, Vec<u8>) {
        match self {
            Self::Address(interface, net) => {
                let flags = if net.addr().is_ipv6() { libc::IFA_F_NODAD as u8 } else { 0 };
                let header = [family(net.addr()), net.prefix_len(), flags, libc::RT_SCOPE_UNIVERSE];
                let own = octets(net.addr());
                let attributes =
                    [libc::IFA_LOCAL, libc::IFA_ADDRESS].map(|kind| attribute(kind, &own));
                (
                    libc::RTM_NEWADDR,
                    [&header[..], &interface.to_ne_bytes(), &attributes.concat()].concat(),
                )
            }
            Self::Neighbor(interface, address, mac) => {
                let body = neighbor(*interface, *address, libc::NUD_PERMANENT, 0);
                (libc::RTM_NEWNEIGH, [body, attribute(libc::NDA_LLADDR, &mac.0)].concat())
            }
            Self::Route(prefix, hops) => {
                let mut header = vec![family(prefix.addr()), prefix.prefix_len(), 0, 0];
                header.extend([libc::RT_TABLE_MAIN, libc::RTPROT_STATIC, libc::RT_SCOPE_UNIVERSE]);
                header.extend([libc::RTN_UNICAST, 0, 0, 0, 0]);
                let hops: Vec<_> = hops.iter().flat_map(|&to| hop(*prefix, to)).collect();
                let parts = [
                    header,
                    attribute(libc::RTA_DST, &octets(prefix.addr())),
                    attribute(libc::RTA_PRIORITY, &METRIC.to_ne_bytes()),
                    attribute(libc::RTA_MULTIPATH, &hops),
                ];
                (libc::RTM_NEWROUTE, parts.concat())
            }
        }
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Address(_, address) => write!(out, "the address {address}"),
            Self::Neighbor(_, address, _) => write!(out, "the neighbour {address}"),
            Self::Route(prefix, _) => write!(out, "the route to {prefix}"),
        }
    }
}

/// Has the kernel do what it does when it sends to a neighbour: find it, or check it if it is
/// stale. A static entry would stop being one.
pub fn use_neighbor(interface: u32, address: IpAddr) -> io::Result<()> {
    let body = neighbor(interface, address, libc::NUD_NONE, libc::NTF_USE);
    route_change(libc::RTM_NEWNEIGH, NLM_F_CREATE, &body)
}

fn neighbor(interface: u32, address: IpAddr, state: u16, flags: u8) -> Vec<u8> {
    let (index, address_attribute) =
        (interface.to_ne_bytes(), attribute(libc::NDA_DST, &octets(address)));
    [&[family(address), 0, 0, 0][..], &index, &state.to_ne_bytes(), &[flags, 0], &address_attribute]
        .concat()
}

/// An `rtnexthop`. It is marked as on the link, which the kernel cannot tell while that has no carrier.
fn hop(prefix: IpNet, (interface, gateway): (u32, IpAddr)) -> Vec<u8> {
    let gateway = if gateway.is_ipv6() == prefix.addr().is_ipv6() {
        attribute(libc::RTA_GATEWAY, &octets(gateway))
    } else {
        attribute(
            RTA_VIA,
            &[&u16::from(family(gateway)).to_ne_bytes()[..], &octets(gateway)].concat(),
        )
    };
    let length = ((HOP_HEADER + gateway.len()) as u16).to_ne_bytes();
    [&length[..], &[RTNH_F_ONLINK, 0], &interface.to_ne_bytes(), &gateway].concat()
}

fn family(address: IpAddr) -> u8 {
    (if address.is_ipv6() { libc::AF_INET6 } else { libc::AF_INET }) as u8
}

fn octets(address: IpAddr) -> Vec<u8> {
    match address {
        IpAddr::V4(address) => address.octets().into(),
        IpAddr::V6(address) => address.octets().into(),
    }
}
