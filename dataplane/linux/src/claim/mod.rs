//! Takes an interface over as a switch port, and gives it back as it was.

mod adjustment;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use adjustment::{
    Adjustment, NEED_RX_ALL, Setting, adjustments, least_mtu, redirect_adjustments,
    stop_offloading, takes_rx_all,
};
use netlink_packet_route::address::{AddressMessage, AddressScope};
use netlink_packet_route::link::{LinkAttribute, LinkFlags};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage as Message};

use crate::error::{Doing, Error};
use crate::examine::{Interface, Known, Use};
use crate::host::{Device, Link, Netlink};

/// Some kernels detach a program a moment after its link is closed.
const DETACH_WAIT: Duration = Duration::from_secs(1);

/// An interface that is ready to be a port. Dropping it undoes every change.
pub struct Claim {
    /// The device before it was claimed, but with the MTU last asked for.
    device: Device,
    undo: Vec<Undo>,
}

enum Undo {
    Flags(LinkFlags),
    Disabled,
    Mtu(u32),
    Adjusted(Adjustment),
    /// Holds the addresses that were lost when IPv6 was turned off.
    EnableIpv6(Vec<AddressMessage>),
}

impl Claim {
    /// Checks every interface before it changes any. `force` takes even those that look in use.
    pub fn all(interfaces: &[Interface], force: bool) -> Result<Vec<Self>, Error> {
        for interface in interfaces {
            Self::check(interface, force)?;
        }
        let netlink = Arc::new(Netlink::open()?);
        let claim = |interface: &Interface| {
            let device = Device { link: interface.link.clone(), netlink: Arc::clone(&netlink) };
            let mut claim = Self { device, undo: Vec::new() };
            claim.adjust(adjustments(interface));
            claim.bring_up().map(|()| claim)
        };
        interfaces.iter().map(claim).collect()
    }

    /// Brings up a veth that Weir made in the thread's namespace. Nothing is undone later, since
    /// the veth goes with the namespace.
    pub fn own(name: &str) -> Result<Device, Error> {
        let netlink = Arc::new(Netlink::open()?);
        let mut claim =
            Self { device: Device { link: netlink.link(name)?, netlink }, undo: Vec::new() };
        claim.bring_up()?;
        claim.undo.clear();
        Ok(claim.device.clone())
    }

    /// Fails as [`Self::all`] would, and changes nothing.
    pub fn check(interface: &Interface, force: bool) -> Result<(), Error> {
        let Link { name, is_ethernet, has_xdp, .. } = &interface.link;
        if !is_ethernet {
            return Err(Error::Refused(format!("{name} is not an Ethernet interface")));
        }
        if *has_xdp {
            return Err(Error::Unavailable(format!(
                "{name} has an XDP program attached; stop the switch that is using it, or see \
                 `weir doctor {name}`"
            )));
        }
        let uses = interface.uses.clone().map_err(io::Error::other);
        let use_ = match uses.doing("list the addresses and routes")?.last().filter(|_| !force) {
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

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The adjustments that succeeded.
    pub fn adjustments(&self) -> impl Iterator<Item = &Adjustment> {
        self.undo.iter().filter_map(|undo| match undo {
            Undo::Adjusted(adjustment) => Some(adjustment),
            _ => None,
        })
    }

    /// Sets the MTU, raised to [`least_mtu`]. Repeating a request leaves alone an MTU that someone
    /// else has set since.
    pub fn set_mtu(&mut self, mtu: u32) -> Result<(), Error> {
        let Device { link, netlink } = &self.device;
        let mtu = mtu.max(least_mtu(link));
        let present = netlink.link_by_index(link.index).map_or(mtu, |now| now.mtu);
        if (link.mtu != mtu || present < least_mtu(link)) && present != mtu {
            let change = netlink.set_attribute(link.index, LinkAttribute::Mtu(mtu));
            change.doing(format_args!("set the MTU of {} to {mtu}", link.name))?;
            if !self.undo.iter().any(|undo| matches!(undo, Undo::Mtu(_))) {
                self.undo.push(Undo::Mtu(present));
            }
            // IPv6 comes back with its defaults when the MTU rises past 1280.
            let _ = self.device.enter(|| set_ipv6(&link.name, false).doing("turn IPv6 off"));
        }
        self.device.link.mtu = mtu;
        Ok(())
    }

    /// Takes the interface down, so that its peer loses the carrier, or undoes that.
    pub fn set_enabled(&mut self, is_enabled: bool) -> Result<(), Error> {
        let Device { link, netlink } = &self.device;
        let disabled = self.undo.iter().position(|undo| matches!(undo, Undo::Disabled));
        match (disabled, is_enabled) {
            (None, true) => return Ok(()),
            (Some(place), true) => drop(self.undo.remove(place)),
            (None, false) => self.undo.push(Undo::Disabled),
            (Some(_), false) => {}
        }
        let (flags, way) =
            if is_enabled { (LinkFlags::Up, "up") } else { (LinkFlags::empty(), "down") };
        netlink
            .set_flags(link.index, LinkFlags::Up, flags)
            .doing(format_args!("set {} {way}", link.name))
    }

    /// Gives a veth's peer the ring that XDP needs to redirect frames to it. Call it once every port
    /// has its XDP program, since a peer that is a port needs nothing.
    pub fn allow_redirects(&mut self) {
        self.adjust(redirect_adjustments(&self.device.now().link).unwrap_or_default());
    }

    /// Takes an MTU that someone else has set as the one last asked for.
    pub fn accept_mtu(&mut self, mtu: u32) {
        self.device.link.mtu = mtu;
    }

    /// A port works without any one adjustment, so a failure is only logged.
    fn adjust(&mut self, adjustments: Vec<Adjustment>) {
        let Device { link, netlink } = &self.device;
        let (mut keeps_queues, mut keeps_mtu) = (false, false);
        for adjustment in adjustments {
            let is_queues = matches!(adjustment.setting, Setting::Channels { .. });
            let is_rx_all = matches!(adjustment.setting, Setting::Offloads { on: true, .. });
            if is_queues && keeps_queues || is_rx_all && keeps_mtu {
                continue;
            }
            if let Err(cause) = adjustment.make(netlink, link) {
                log::warn!("{}: cannot turn {adjustment}: {cause}", link.name);
                keeps_queues |= is_queues;
                keeps_mtu |= matches!(adjustment.setting, Setting::Mtu { .. });
                // The driver may have applied part of the change.
                let _ = adjustment.reversed().make(netlink, link);
            } else {
                self.undo.push(Undo::Adjusted(adjustment));
            }
        }
    }

    fn bring_up(&mut self) -> Result<(), Error> {
        let Device { link: Link { index, name, flags, .. }, netlink } = &self.device;
        let addresses = global_ipv6_addresses(netlink, *index).doing("list the addresses")?;
        // Before the link comes up, or the kernel starts to solicit routers on it.
        match set_ipv6(name, false) {
            Ok(true) => self.undo.push(Undo::EnableIpv6(addresses)),
            Ok(false) => {}
            Err(cause) => log::warn!("{name}: the kernel's own IPv6 traffic stays on: {cause}"),
        }
        let wanted = LinkFlags::Up | LinkFlags::Promisc;
        self.undo.push(Undo::Flags(wanted - *flags));
        netlink.set_flags(*index, wanted, wanted).doing(format_args!("bring {name} up"))
    }

    fn revert(&self, link: &Link, undo: Undo) -> Known<()> {
        let netlink = &self.device.netlink;
        let outcome = match undo {
            Undo::Flags(added) if added.is_empty() => Ok(()),
            Undo::Flags(added) => netlink.set_flags(link.index, added, LinkFlags::empty()),
            Undo::Disabled => netlink.set_flags(link.index, LinkFlags::Up, LinkFlags::Up),
            Undo::Mtu(mtu) => netlink.set_attribute(link.index, LinkAttribute::Mtu(mtu)),
            Undo::Adjusted(adjustment) => {
                let back = adjustment.reversed();
                return back.make(netlink, link).map_err(|cause| format!("{back}: {cause}"));
            }
            Undo::EnableIpv6(addresses) => set_ipv6(&link.name, true).and_then(|_| {
                addresses
                    .into_iter()
                    .try_for_each(|address| netlink.create(Message::NewAddress(address)))
            }),
        };
        outcome.map_err(|cause| cause.to_string())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        // A driver may refuse changes while XDP is attached.
        let (start, has_work) = (Instant::now(), self.adjustments().next().is_some());
        while has_work
            && start.elapsed() < DETACH_WAIT
            && self.device.look().is_some_and(|link| link.has_xdp)
        {
            std::thread::sleep(Duration::from_millis(5));
        }
        // Restore the queues first: that gives the peer a carrier, which only going down clears.
        if self.device.link.is_veth {
            self.undo.sort_by_key(|undo| matches!(undo, Undo::Adjusted(_)));
        }
        while let Some(undo) = self.undo.pop() {
            // An interface that was deleted has nothing to restore.
            if let Some(link) = self.device.look()
                && let Err(cause) = self.revert(&link, undo)
            {
                log::warn!("{}: not fully restored: {cause}", link.name);
            }
        }
    }
}

fn global_ipv6_addresses(netlink: &Netlink, index: u32) -> io::Result<Vec<AddressMessage>> {
    let replies = netlink.dump(Message::GetAddress(AddressMessage::default()))?;
    let wanted = (index, AddressFamily::Inet6, AddressScope::Universe);
    let own = replies.into_iter().filter_map(|reply| match reply {
        Message::NewAddress(address)
            if (address.header.index, address.header.family, address.header.scope) == wanted =>
        {
            Some(address)
        }
        _ => None,
    });
    Ok(own.collect())
}

/// Turns IPv6 on or off for an interface of the thread's namespace. Returns whether that changed
/// it.
fn set_ipv6(interface: &str, enabled: bool) -> io::Result<bool> {
    let path = format!("/proc/sys/net/ipv6/conf/{interface}/disable_ipv6");
    let wanted = if enabled { "0" } else { "1" };
    match std::fs::read_to_string(&path) {
        Ok(value) if value.trim() != wanted => std::fs::write(path, wanted).map(|()| true),
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(cause),
        _ => Ok(false),
    }
}
