//! A copy of the kernel's routes, next hops, neighbours and addresses, kept up by its notifications.
//!
//! The kernel does not report everything: routes go silently with a link or an address, and
//! notifications are lost when they come too fast. Then, and when one is ambiguous, all is read again.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::net::IpAddr;
use std::os::fd::{AsFd, BorrowedFd};

use ipnet::IpNet;
use netlink_packet_core::{NLM_F_REPLACE, NetlinkBuffer};
use netlink_sys::Socket;
use netlink_sys::protocols::NETLINK_ROUTE;
use rustix::net::sockopt;

use super::entry::METRIC;
use super::messages::{self, Action, Hop, Leads, LinkState, Neighbor, Nexthop, RouteKey};
use crate::error::{Doing, Error};
use crate::host::query::route_table;

const RTM_NEWNEXTHOP: u16 = 104;
const RTM_GETNEXTHOP: u16 = 106;
const RTNLGRP_NEXTHOP: u32 = 32;
/// Holds the notifications of some 40,000 routes.
const SOCKET_BUFFER: usize = 16 << 20;
/// Notifications are read at most this many at a time, so that a stream of them delays nothing else.
const BATCH: usize = 16_384;

/// What has changed since it was last taken.
#[derive(Default)]
pub struct News {
    pub routes: bool,
    pub neighbors: HashSet<(u32, IpAddr)>,
    /// An [`Entry`](super::Entry) may have gone, or may be possible again.
    pub entries: bool,
}

pub struct Tables {
    socket: Socket,
    routes: BTreeMap<RouteKey, Vec<Leads>>,
    /// The routes that the last reading missed, while the table was changing under it.
    missed: HashSet<IpNet>,
    nexthops: HashMap<u32, Nexthop>,
    pub neighbors: HashMap<(u32, IpAddr), Neighbor>,
    pub addresses: Vec<(u32, IpNet)>,
    pub links: BTreeMap<u32, LinkState>,
    pub news: News,
    /// Whether [`Self::read_all`] is due.
    pub is_stale: bool,
}

impl Tables {
    /// Follows the tables of the thread's namespace, which must stay the same.
    pub fn open() -> Result<Self, Error> {
        let subscribe = || {
            let mut socket = Socket::new(NETLINK_ROUTE)?;
            socket.bind_auto()?;
            // In a user namespace the limit cannot be passed.
            sockopt::set_socket_recv_buffer_size_force(&socket, SOCKET_BUFFER)
                .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, SOCKET_BUFFER))?;
            for group in [
                libc::RTNLGRP_LINK,
                libc::RTNLGRP_NEIGH,
                libc::RTNLGRP_IPV4_IFADDR,
                libc::RTNLGRP_IPV6_IFADDR,
                libc::RTNLGRP_IPV4_ROUTE,
                libc::RTNLGRP_IPV6_ROUTE,
                RTNLGRP_NEXTHOP,
            ] {
                socket.add_membership(group)?;
            }
            socket.set_non_blocking(true).map(|()| socket)
        };
        Ok(Self {
            socket: subscribe().doing("follow the kernel's routes")?,
            routes: BTreeMap::new(),
            missed: HashSet::new(),
            nexthops: HashMap::new(),
            neighbors: HashMap::new(),
            addresses: Vec::new(),
            links: BTreeMap::new(),
            news: News::default(),
            is_stale: true,
        })
    }

    /// Takes in waiting notifications. Returns whether there may be more.
    pub fn listen(&mut self) -> bool {
        for _ in 0..BATCH {
            let datagram = match self.socket.recv_from_full() {
                Ok((datagram, _)) => datagram,
                Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return false,
                Err(_) => {
                    self.is_stale = true;
                    continue;
                }
            };
            let mut rest = &datagram[..];
            while let Ok(message) = NetlinkBuffer::new_checked(rest) {
                self.hear(message.message_type(), message.flags(), message.payload());
                rest =
                    rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
            }
        }
        true
    }

    fn hear(&mut self, kind: u16, flags: u16, body: &[u8]) {
        match kind {
            libc::RTM_NEWROUTE | libc::RTM_DELROUTE => {
                let Some((key, route)) = messages::route(body) else { return };
                self.news.routes = true;
                self.news.entries |= kind == libc::RTM_DELROUTE && key.metric == METRIC;
                let list = self.routes.entry(key).or_default();
                match (kind == libc::RTM_NEWROUTE, list.iter().position(|old| *old == route)) {
                    (true, Some(_)) if list.len() == 1 => {}
                    (true, _) if list.len() <= usize::from(flags & NLM_F_REPLACE != 0) => {
                        *list = vec![route]
                    }
                    (false, Some(place)) => drop(list.remove(place)),
                    (false, None) if list.is_empty() => {}
                    _ => self.is_stale = true,
                }
                if list.is_empty() {
                    self.routes.remove(&key);
                }
            }
            libc::RTM_NEWNEIGH | libc::RTM_DELNEIGH => {
                let Some((key, neighbor)) = messages::neighbor(body) else { return };
                let (new, known) =
                    (neighbor.filter(|_| kind == libc::RTM_NEWNEIGH), &mut self.neighbors);
                if new != known.get(&key).copied() {
                    self.news.neighbors.insert(key);
                }
                let old = match new {
                    Some(neighbor) => known.insert(key, neighbor),
                    None => known.remove(&key),
                };
                self.news.entries |= new.is_none() && old.is_some_and(|old| old.is_static);
            }
            RTM_NEWNEXTHOP => {
                self.nexthops.extend(messages::nexthop(body));
                self.news.routes = true;
            }
            _ => {
                let was_set = || messages::link(body).is_some_and(|(.., was_set)| was_set);
                self.news.entries |=
                    kind == libc::RTM_DELADDR || kind == libc::RTM_NEWLINK && was_set();
                self.is_stale = true;
            }
        }
    }

    /// Reads every table afresh.
    pub fn read_all(&mut self) -> Result<(), Error> {
        while self.listen() {}
        let read =
            |kind, header| route_table(kind, &vec![0; header]).doing("read the kernel's tables");
        let rows = read(libc::RTM_GETLINK, messages::LINK_HEADER)?;
        let links = rows.iter().filter_map(|row| messages::link(row));
        self.links = links.map(|(index, state, _)| (index, state)).collect();
        let rows = read(libc::RTM_GETADDR, messages::ADDRESS_HEADER)?;
        self.addresses = rows.iter().filter_map(|row| messages::own_address(row)).collect();
        let rows = read(RTM_GETNEXTHOP, messages::NEXTHOP_HEADER)?;
        self.nexthops = rows.iter().filter_map(|row| messages::nexthop(row)).collect();

        let rows = read(libc::RTM_GETNEIGH, messages::NEIGHBOR_HEADER)?;
        let found = rows.iter().filter_map(|row| messages::neighbor(row));
        let new = found.filter_map(|(key, neighbor)| Some((key, neighbor?))).collect();
        let old = std::mem::replace(&mut self.neighbors, new);
        let all = old.keys().chain(self.neighbors.keys());
        self.news.neighbors.extend(all.filter(|key| old.get(key) != self.neighbors.get(key)));

        let mut old = std::mem::take(&mut self.routes);
        let rows = read(libc::RTM_GETROUTE, messages::ROUTE_HEADER).inspect_err(|_| {
            std::mem::swap(&mut self.routes, &mut old);
        })?;
        for (key, route) in rows.iter().filter_map(|row| messages::route(row)) {
            self.routes.entry(key).or_default().push(route);
        }
        (self.is_stale, self.news.routes) = (false, false);
        self.listen();
        // A reading of a table that is changing can skip routes that stay, so one such miss proves nothing.
        let was_changing = std::mem::replace(&mut self.news.routes, true);
        let missed_before = std::mem::take(&mut self.missed);
        for (key, list) in old.into_iter().filter(|_| was_changing) {
            if !self.routes.contains_key(&key) && !missed_before.contains(&key.prefix) {
                self.routes.insert(key, list);
                self.missed.insert(key.prefix);
            }
        }
        self.is_stale |= was_changing;
        Ok(())
    }

    /// Each route, with whether it is one that holds for all packets, by prefix. Those of one
    /// prefix come in the order that the kernel tries them.
    pub fn routes(&self) -> impl Iterator<Item = (IpNet, Action, bool)> {
        let mut shared = HashMap::new();
        let all =
            self.routes.iter().flat_map(|(key, list)| list.iter().map(move |route| (key, route)));
        all.filter_map(move |(key, route)| {
            let action = match route {
                Leads::Directly(action) => action.clone(),
                Leads::ToNexthop(id) => {
                    shared.entry(id).or_insert_with(|| self.action_of(*id)).clone()?
                }
            };
            let is_usual =
                [libc::RT_TABLE_MAIN, libc::RT_TABLE_LOCAL].map(u32::from).contains(&key.table.0);
            Some((key.prefix, action, is_usual && !key.is_conditional))
        })
    }

    fn action_of(&self, id: u32) -> Option<Action> {
        let member = |&(id, weight): &(u32, u16)| match self.nexthops.get(&id)? {
            Nexthop::One(hop) => Some(Hop { weight, ..*hop }),
            _ => None,
        };
        Some(match self.nexthops.get(&id)? {
            Nexthop::Blackhole => Action::Blackhole,
            Nexthop::One(hop) => Action::Forward([*hop].into()),
            Nexthop::Group(members) => match members[..] {
                [(only, _)] if self.nexthops.get(&only) == Some(&Nexthop::Blackhole) => {
                    Action::Blackhole
                }
                _ => Action::Forward(members.iter().filter_map(member).collect()),
            },
        })
    }
}

impl AsFd for Tables {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
