//! Reads routing netlink's routes, next hops, neighbours and addresses (linux/rtnetlink.h).

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use ipnet::IpNet;
use weir_pipeline::wire::ethernet::Mac;

use crate::host::query::{bytes_at, find};

/// The sizes of `rtmsg`, `ndmsg`, `ifaddrmsg`, `nhmsg` and `rtnexthop`.
pub(super) const ROUTE_HEADER: usize = 12;
pub(super) const NEIGHBOR_HEADER: usize = 12;
pub(super) const ADDRESS_HEADER: usize = 8;
pub(super) const NEXTHOP_HEADER: usize = 8;
pub(super) const HOP_HEADER: usize = 8;
/// The size of `ifinfomsg`.
pub(super) const LINK_HEADER: usize = 16;

pub(super) const RTA_VIA: u16 = 18;
const RTA_ENCAP: u16 = 22;
const RTA_NH_ID: u16 = 30;
// From linux/nexthop.h.
const NHA_ID: u16 = 1;
const NHA_GROUP: u16 = 2;
const NHA_BLACKHOLE: u16 = 4;
const NHA_OIF: u16 = 5;
const NHA_GATEWAY: u16 = 6;
const NHA_ENCAP: u16 = 8;
const NTF_EXT_LEARNED: u8 = 0x10;

/// The kernel keeps the routes that share all of these in one list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RouteKey {
    pub(super) prefix: IpNet,
    /// Reversed, so that the local table comes before the main one.
    pub(super) table: Reverse<u32>,
    pub(super) metric: u32,
    /// It holds only for some sources, or for one TOS.
    pub(super) is_conditional: bool,
}

/// What a route does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Local,
    Blackhole,
    Unreachable,
    Forward(Arc<[Hop]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hop {
    pub interface: u32,
    pub gateway: Option<IpAddr>,
    pub weight: u16,
    /// It adds a tunnel's header, such as MPLS.
    pub encapsulates: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Leads {
    Directly(Action),
    ToNexthop(u32),
}

/// A nexthop object, which many routes can share.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Nexthop {
    Blackhole,
    One(Hop),
    /// Each member's ID and weight.
    Group(Vec<(u32, u16)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbor {
    pub mac: Mac,
    /// Someone has set it, so the kernel never checks it.
    pub is_static: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LinkState {
    pub mac: Mac,
    pub is_up: bool,
    pub has_carrier: bool,
    /// For a macvlan, the interface that it is on, if that is in the same namespace.
    pub parent: Option<u32>,
}

/// Also returns its index, and whether the message tells that it was set up or down.
pub(super) fn link(body: &[u8]) -> Option<(u32, LinkState, bool)> {
    let [index, flags, changed] = [4, 8, 12].map(|at| number(body.get(at..)?));
    let (has, rest) =
        (|flag| flags.is_some_and(|all| all & flag as u32 != 0), body.get(LINK_HEADER..)?);
    let kind = find(rest, libc::IFLA_LINKINFO).and_then(|info| find(info, libc::IFLA_INFO_KIND));
    let is_macvlan = kind == Some(b"macvlan\0") && find(rest, libc::IFLA_LINK_NETNSID).is_none();
    let state = LinkState {
        mac: Mac(find(rest, libc::IFLA_ADDRESS)?.try_into().ok()?),
        is_up: has(libc::IFF_UP),
        has_carrier: has(libc::IFF_LOWER_UP),
        parent: find(rest, libc::IFLA_LINK).and_then(number).filter(|_| is_macvlan),
    };
    Some((index?, state, changed? & libc::IFF_UP as u32 != 0))
}

fn number(bytes: &[u8]) -> Option<u32> {
    bytes_at(bytes, 0).map(u32::from_ne_bytes)
}

fn address(bytes: &[u8]) -> Option<IpAddr> {
    let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    v4.or(<[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

fn unspecified(family: u8) -> Option<IpAddr> {
    match family.into() {
        libc::AF_INET => Some(Ipv4Addr::UNSPECIFIED.into()),
        libc::AF_INET6 => Some(Ipv6Addr::UNSPECIFIED.into()),
        _ => None,
    }
}

/// None for what has no part in forwarding unicast: caches, multicast and link-local prefixes.
pub(super) fn route(body: &[u8]) -> Option<(RouteKey, Leads)> {
    let [family, length, source_length, tos, table, _, _, kind] = bytes_at(body, 0)?;
    let (flags, rest) = (number(body.get(8..)?)?, body.get(ROUTE_HEADER..)?);
    let destination = find(rest, libc::RTA_DST).and_then(address).unwrap_or(unspecified(family)?);
    let is_link_local = matches!(destination, IpAddr::V6(to) if to.is_unicast_link_local());
    if flags & libc::RTM_F_CLONED != 0 || destination.is_multicast() || is_link_local {
        return None;
    }
    let key = RouteKey {
        prefix: IpNet::new(destination, length).ok()?,
        table: Reverse(find(rest, libc::RTA_TABLE).and_then(number).unwrap_or(table.into())),
        metric: find(rest, libc::RTA_PRIORITY).and_then(number).unwrap_or(0),
        is_conditional: source_length > 0 || tos != 0,
    };
    let action = match (kind, find(rest, RTA_NH_ID).and_then(number)) {
        (libc::RTN_LOCAL | libc::RTN_BROADCAST | libc::RTN_ANYCAST, _) => Action::Local,
        // The kernel reports the type of a route to a blackhole object as the object's.
        (libc::RTN_UNICAST | libc::RTN_BLACKHOLE, Some(id)) => {
            return Some((key, Leads::ToNexthop(id)));
        }
        (libc::RTN_BLACKHOLE, _) => Action::Blackhole,
        (libc::RTN_UNICAST, _) => Action::Forward(match find(rest, libc::RTA_MULTIPATH) {
            Some(list) => hops(list).into(),
            None => [hop(find(rest, libc::RTA_OIF).and_then(number)?, 1, rest)].into(),
        }),
        _ => Action::Unreachable,
    };
    Some((key, Leads::Directly(action)))
}

fn hop(interface: u32, weight: u16, attributes: &[u8]) -> Hop {
    let via = find(attributes, RTA_VIA).and_then(|via| via.get(2..));
    let gateway = find(attributes, libc::RTA_GATEWAY).or(via).and_then(address);
    Hop { interface, gateway, weight, encapsulates: find(attributes, RTA_ENCAP).is_some() }
}

fn hops(mut list: &[u8]) -> Vec<Hop> {
    let next = || {
        let [a, b, _, weight, interface @ ..] = bytes_at::<HOP_HEADER>(list, 0)?;
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let attributes = list.get(HOP_HEADER..length)?;
        list = list.get(length.next_multiple_of(4)..).unwrap_or_default();
        Some(hop(u32::from_ne_bytes(interface), u16::from(weight) + 1, attributes))
    };
    std::iter::from_fn(next).collect()
}

pub(super) fn nexthop(body: &[u8]) -> Option<(u32, Nexthop)> {
    let rest = body.get(NEXTHOP_HEADER..)?;
    let member = |&[a, b, c, d, low, high, ..]: &[u8; 8]| {
        (u32::from_ne_bytes([a, b, c, d]), u16::from_le_bytes([low, high]).saturating_add(1))
    };
    let nexthop = match find(rest, NHA_GROUP) {
        Some(members) => Nexthop::Group(members.as_chunks().0.iter().map(member).collect()),
        None if find(rest, NHA_BLACKHOLE).is_some() => Nexthop::Blackhole,
        None => Nexthop::One(Hop {
            interface: find(rest, NHA_OIF).and_then(number)?,
            gateway: find(rest, NHA_GATEWAY).and_then(address),
            weight: 1,
            encapsulates: find(rest, NHA_ENCAP).is_some(),
        }),
    };
    Some((find(rest, NHA_ID).and_then(number)?, nexthop))
}

/// Its interface and address, and its MAC if the kernel would send to that.
pub(super) fn neighbor(body: &[u8]) -> Option<((u32, IpAddr), Option<Neighbor>)> {
    let [family, _, _, _, a, b, c, d, low, high, flags, _] = bytes_at::<NEIGHBOR_HEADER>(body, 0)?;
    let (state, rest) = (u16::from_ne_bytes([low, high]), &body[NEIGHBOR_HEADER..]);
    unspecified(family).filter(|_| flags & libc::NTF_PROXY == 0)?;
    let key = (u32::from_ne_bytes([a, b, c, d]), find(rest, libc::NDA_DST).and_then(address)?);
    let is_static = state & (libc::NUD_PERMANENT | libc::NUD_NOARP) != 0;
    let checked = libc::NUD_REACHABLE | libc::NUD_STALE | libc::NUD_DELAY | libc::NUD_PROBE;
    let mac = find(rest, libc::NDA_LLADDR).and_then(|mac| Some(Mac(mac.try_into().ok()?)));
    let mac = mac.filter(|mac| (is_static || state & checked != 0) && !mac.is_group());
    Some((
        key,
        mac.map(|mac| Neighbor { mac, is_static: is_static || flags & NTF_EXT_LEARNED != 0 }),
    ))
}

/// An address with its interface, if frames that cross a router may have it as their source.
pub(super) fn own_address(body: &[u8]) -> Option<(u32, IpNet)> {
    let [_, length, _, scope, interface @ ..] = bytes_at::<ADDRESS_HEADER>(body, 0)?;
    let rest = &body[ADDRESS_HEADER..];
    let own = find(rest, libc::IFA_LOCAL).or(find(rest, libc::IFA_ADDRESS)).and_then(address)?;
    let own = IpNet::new(own, length).ok().filter(|_| scope < libc::RT_SCOPE_LINK)?;
    Some((u32::from_ne_bytes(interface), own))
}
