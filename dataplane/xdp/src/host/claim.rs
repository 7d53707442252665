//! Takes interfaces over as switch ports, and gives them back as they were.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use netlink_packet_route::address::{AddressMessage, AddressScope};
use netlink_packet_route::link::{LinkAttribute, LinkFlags};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};

use super::usage::{self, Use};
use super::{Device, Link, Netlink, ethtool};
use crate::error::{Doing, Error};

/// How long a real NIC that was down gets to negotiate its speed.
const CARRIER_WAIT: Duration = Duration::from_secs(5);

/// Interfaces that are ready to be ports. Dropping it undoes every change.
pub struct Claim {
    netlink: Arc<Netlink>,
    links: Vec<Link>,
    undo: Vec<(usize, Undo)>,
}

enum Undo {
    Flags(LinkFlags),
    Mtu(u32),
    StripVlans,
    /// Turning IPv6 off took these addresses.
    EnableIpv6(Vec<AddressMessage>),
}

impl Claim {
    /// Checks every interface before it changes any. `force` takes even those that look in use.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>, force: bool) -> Result<Self, Error> {
        let mut claim = Self::checked(names, force)?;
        let addresses = claim.global_addresses().doing("list the addresses")?;
        for port in 0..claim.links.len() {
            claim.prepare(port, &addresses)?;
        }
        claim.wait_for_speeds();
        Ok(claim)
    }

    /// Fails as [`Self::new`] would, and changes nothing.
    pub fn check<'a>(names: impl IntoIterator<Item = &'a str>, force: bool) -> Result<(), Error> {
        Self::checked(names, force).map(drop)
    }

    fn checked<'a>(names: impl IntoIterator<Item = &'a str>, force: bool) -> Result<Self, Error> {
        let netlink = Arc::new(Netlink::open()?);
        let links =
            names.into_iter().map(|name| netlink.link(name)).collect::<Result<Vec<_>, _>>()?;
        let claim = Self { netlink, links, undo: Vec::new() };
        claim.links.iter().try_for_each(|link| claim.check_one(link, force))?;
        Ok(claim)
    }

    pub fn devices(&self) -> Vec<Device> {
        self.links
            .iter()
            .map(|link| Device { link: link.clone(), netlink: Arc::clone(&self.netlink) })
            .collect()
    }

    /// Leaves the changes in place, for interfaces that will go with their namespace.
    pub fn keep(mut self) -> Vec<Device> {
        self.undo.clear();
        self.devices()
    }

    /// One claim for each interface, so that each can be given back alone.
    pub fn split(mut self) -> Vec<Self> {
        let own = |(port, link)| {
            let undo = self.undo.extract_if(.., |(each, _)| *each == port).map(|(_, it)| (0, it));
            Self { netlink: Arc::clone(&self.netlink), links: vec![link], undo: undo.collect() }
        };
        std::mem::take(&mut self.links).into_iter().enumerate().map(own).collect()
    }

    pub fn set_mtu(&mut self, port: usize, mtu: u32) -> Result<(), Error> {
        let link = &mut self.links[port];
        if link.mtu != mtu {
            let change = self.netlink.set_attribute(link.index, LinkAttribute::Mtu(mtu));
            change.doing(format_args!("set the MTU of {} to {mtu}", link.name))?;
            let old = std::mem::replace(&mut link.mtu, mtu);
            if !self.undo.iter().any(|undo| matches!(undo, (each, Undo::Mtu(_)) if *each == port)) {
                self.undo.push((port, Undo::Mtu(old)));
            }
        }
        Ok(())
    }

    fn check_one(&self, link: &Link, force: bool) -> Result<(), Error> {
        let name = &link.name;
        if !link.is_ethernet {
            return Err(Error::Refused(format!("{name} is not an Ethernet interface")));
        }
        if link.has_xdp {
            return Err(Error::Unavailable(format!(
                "{name} has an XDP program attached; stop the switch that is using it, or see \
                 `weir doctor {name}`"
            )));
        }
        let uses = usage::of(&self.netlink, link).doing("list the addresses and routes")?;
        let use_ = match uses.last().filter(|_| !force) {
            None => return Ok(()),
            Some(Use::Address(address)) => format!("has the address {address}"),
            Some(Use::DefaultRoute { .. }) => "carries a default route".into(),
            Some(Use::Master(master)) => format!("belongs to its master {master}"),
        };
        Err(Error::Refused(format!(
            "{name} {use_}, and as a switch port it would carry none of this machine's traffic, \
             your login included; choose another interface, or add --force"
        )))
    }

    fn prepare(&mut self, port: usize, addresses: &[AddressMessage]) -> Result<(), Error> {
        let Link { index, ref name, flags, .. } = self.links[port];
        // Before the link comes up, or the kernel starts to solicit routers on it.
        match set_ipv6(name, false) {
            Ok(true) => {
                let is_lost = |it: &&AddressMessage| {
                    it.header.index == index && it.header.family == AddressFamily::Inet6
                };
                self.undo.push((
                    port,
                    Undo::EnableIpv6(addresses.iter().filter(is_lost).cloned().collect()),
                ));
            }
            Ok(false) => {}
            Err(cause) => log::warn!("{name}: the kernel's own IPv6 traffic stays on: {cause}"),
        }
        match ethtool::strip_vlans(&self.netlink, name, false) {
            Ok(true) => self.undo.push((port, Undo::StripVlans)),
            Ok(false) => {}
            Err(cause) => log::warn!("{name}: VLAN stripping stays on, which hides tags: {cause}"),
        }
        let wanted = LinkFlags::Up | LinkFlags::Promisc;
        self.undo.push((port, Undo::Flags(wanted - flags)));
        self.netlink.set_flags(index, wanted, wanted).doing(format_args!("bring {name} up"))
    }

    fn wait_for_speeds(&mut self) {
        let deadline = Instant::now() + CARRIER_WAIT;
        for link in
            self.links.iter_mut().filter(|it| !it.is_virtual && !it.flags.contains(LinkFlags::Up))
        {
            while link.speed.is_none() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(100));
                link.speed = ethtool::speed(&self.netlink, &link.name);
            }
        }
    }

    fn global_addresses(&self) -> io::Result<Vec<AddressMessage>> {
        let replies = self.netlink.dump(Message::GetAddress(AddressMessage::default()))?;
        let global = replies.into_iter().filter_map(|reply| match reply {
            Message::NewAddress(it) if it.header.scope == AddressScope::Universe => Some(it),
            _ => None,
        });
        Ok(global.collect())
    }

    fn revert(&self, link: &Link, undo: Undo) -> io::Result<()> {
        match undo {
            Undo::Flags(added) if added.is_empty() => Ok(()),
            Undo::Flags(added) => self.netlink.set_flags(link.index, added, LinkFlags::empty()),
            Undo::Mtu(mtu) => self.netlink.set_attribute(link.index, LinkAttribute::Mtu(mtu)),
            Undo::StripVlans => ethtool::strip_vlans(&self.netlink, &link.name, true).map(drop),
            Undo::EnableIpv6(addresses) => {
                set_ipv6(&link.name, true)?;
                addresses
                    .into_iter()
                    .try_for_each(|it| self.netlink.create(Message::NewAddress(it)))
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        while let Some((port, undo)) = self.undo.pop() {
            // An interface that was deleted has nothing to restore.
            if let Some(link) = self.netlink.link_by_index(self.links[port].index)
                && let Err(cause) = self.revert(&link, undo)
            {
                log::warn!("{}: not fully restored: {cause}", link.name);
            }
        }
    }
}

/// Turns IPv6 on or off for an interface of the thread's namespace. Returns whether that changed it.
fn set_ipv6(interface: &str, enabled: bool) -> io::Result<bool> {
    let path = format!("/proc/sys/net/ipv6/conf/{interface}/disable_ipv6");
    let wanted = if enabled { "0" } else { "1" };
    match std::fs::read_to_string(&path) {
        Ok(value) if value.trim() != wanted => std::fs::write(path, wanted).map(|()| true),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(false),
    }
}
