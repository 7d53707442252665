//! The changes to queues, flow control and offloads that make an interface fit to be a port.
//!
//! They are planned from its facts alone, so the doctor can tell what a switch would do.

use std::{fmt, io};

use netlink_packet_route::link::LinkAttribute;

use crate::error::{Doing, Error};
use crate::examine::{
    Channels, FlowControl, Interface, Known, Offloads, known, peer, redirect, redirect_objection,
    release, version_in,
};
use crate::host::{Link, Netlink, ethtool, features};

/// Offloads that hide VLAN tags from XDP, merge frames or append the FCS. Generic XDP would turn
/// merging off itself, but never back on.
const PORT_OFFLOADS: [&str; 5] =
    ["rx-vlan-hw-parse", "rx-vlan-stag-hw-parse", "rx-lro", "rx-gro-hw", "rx-fcs"];
/// A veth leaves these as skb metadata, which XDP does not see.
const PEER_OFFLOADS: [&str; 3] =
    ["tx-checksum-sctp", "tx-vlan-hw-insert", "tx-vlan-stag-hw-insert"];
const CHECKSUMS: [&str; 1] = ["tx-checksum-ip-generic"];
const SEGMENTATION: [&str; 5] = [
    "tx-tcp-segmentation",
    "tx-tcp6-segmentation",
    "tx-udp-segmentation",
    "tx-sctp-segmentation",
    "tx-gso-list",
];
/// These pass MAC Control frames to software (`RCTL.PMCF`) only with `rx-all`.
pub const NEED_RX_ALL: [&str; 3] = ["igb", "e1000e", "e1000"];
/// `rx-all` also lets long frames in. Up to an MTU of 1500, e1000e and e1000 then have the NIC
/// write 2048 B to buffers of 1522 (`e1000_change_mtu`), which crashes the kernel.
const E1000_LEAST_MTU: u32 = 1504;

#[derive(Clone, Debug, PartialEq)]
pub struct Adjustment {
    /// The veth's peer, if the change is made there and not on the port.
    pub peer: Option<String>,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Channels { from: Channels, to: Channels },
    Offloads { names: Vec<&'static str>, on: bool },
    FlowControl { from: FlowControl, to: FlowControl },
    Mtu { from: u32, to: u32 },
}

/// The least MTU that the interface may have as a port, whatever the port's own.
pub fn least_mtu(link: &Link) -> u32 {
    let needs_it = ["e1000e", "e1000"].contains(&link.driver.as_str()) && takes_rx_all(link);
    if needs_it { E1000_LEAST_MTU } else { 0 }
}

/// Whether the driver needs `rx-all` to pass pause frames, and can safely have it.
pub fn takes_rx_all(link: &Link) -> bool {
    NEED_RX_ALL.contains(&link.driver.as_str())
        && link.max_mtu.is_none_or(|most| most >= E1000_LEAST_MTU)
}

/// The offloads to turn off on a veth's peer. Turning checksums off stops segmentation too, but
/// before Linux 6.11 it makes UDP GSO fail with EIO (`udp_send_skb`). There only segmentation goes
/// off, and the pipeline finishes the checksums.
fn peer_offloads() -> Vec<&'static str> {
    let is_recent = version_in(&release()) >= Some((6, 11));
    [if is_recent { &CHECKSUMS[..] } else { &SEGMENTATION }, &PEER_OFFLOADS].concat()
}

/// The changes that the interface needs, in the order in which to make them.
pub fn adjustments(interface: &Interface) -> Vec<Adjustment> {
    let mut all = Vec::new();
    let mut add = |peer: Option<&String>, setting: Option<Setting>| {
        all.extend(setting.map(|setting| Adjustment { peer: peer.cloned(), setting }));
    };
    let channels = |from, to| (from != to).then_some(Setting::Channels { from, to });
    if let Some(Ok(peer)) = &interface.peer {
        // A veth has native XDP only with an RX queue for each of its peer's TX queues.
        let tx = peer.channels.tx.min(1);
        add(Some(&peer.name), channels(peer.channels, Channels { tx, ..peer.channels }));
        add(Some(&peer.name), offloads(&peer.offloads, &peer_offloads(), false));
    }
    // Use one RX queue: one thread reads them all, and each would need frame memory for a whole
    // stall.
    let own = interface.channels;
    if own.rx_queues() > 1 && !matches!(interface.peer, Some(Err(_))) {
        let (rx, combined) = if own.combined > 0 { (0, 1) } else { (1, 0) };
        add(None, channels(own, Channels { rx, combined, ..own }));
    }
    add(None, offloads(&interface.offloads, &PORT_OFFLOADS, false));
    if takes_rx_all(&interface.link) {
        let (from, to) = (interface.link.mtu, least_mtu(&interface.link));
        add(None, (from < to).then_some(Setting::Mtu { from, to }));
        add(None, offloads(&interface.offloads, &["rx-all"], true));
    }
    if let Ok(Some(from)) = interface.flow_control {
        let to = FlowControl::default();
        add(None, (from != to).then_some(Setting::FlowControl { from, to }));
    }
    all
}

/// The changes with which XDP can redirect frames into a veth, or what is against that.
pub fn redirect_adjustments(veth: &Link) -> Known<Vec<Adjustment>> {
    redirect_objection(veth).map_or(Ok(()), Err)?;
    let at_peer = redirect::at_fit_peer(veth, |peer| {
        let setting = offloads(&known(features::offloads(peer.index)), &[redirect::GRO], true);
        Ok((Some(peer.name.clone()), setting))
    })?;
    // This holds TSO off too. TSO itself could not be given back while the peer has an XDP
    // program, as it does once another switch has started there.
    let own = (None, offloads(&known(features::offloads(veth.index)), &CHECKSUMS, false));
    let adjustment = |(peer, setting): (_, Option<_>)| Some(Adjustment { peer, setting: setting? });
    Ok([own, at_peer].into_iter().filter_map(adjustment).collect())
}

fn offloads(present: &Known<Offloads>, names: &[&'static str], on: bool) -> Option<Setting> {
    let present = present.as_ref().ok()?;
    let differs = |name: &&str| {
        present.get(*name).is_some_and(|offload| offload.is_changeable && offload.is_on != on)
    };
    let names: Vec<_> = names.iter().copied().filter(differs).collect();
    (!names.is_empty()).then_some(Setting::Offloads { names, on })
}

/// Turns off the TX offloads of a veth that Weir made. It must be in the thread's namespace.
pub fn stop_offloading(link: &Link) -> Result<(), Error> {
    features::want_offloads(link.index, &peer_offloads(), false)
        .doing(format_args!("turn the offloads of {} off", link.name))
}

impl Adjustment {
    pub(super) fn reversed(&self) -> Self {
        let setting = match self.setting.clone() {
            Setting::Channels { from, to } => Setting::Channels { from: to, to: from },
            Setting::Offloads { names, on } => Setting::Offloads { names, on: !on },
            Setting::FlowControl { from, to } => Setting::FlowControl { from: to, to: from },
            Setting::Mtu { from, to } => Setting::Mtu { from: to, to: from },
        };
        Self { peer: self.peer.clone(), setting }
    }

    /// `port` must be in the thread's namespace.
    pub(super) fn make(&self, netlink: &Netlink, port: &Link) -> Known<()> {
        let make = |netlink: &Netlink, link: &Link| {
            self.setting.make(netlink, link).map_err(|cause| cause.to_string())
        };
        match self.peer {
            Some(_) => peer::visit(port, |netlink, link, _| make(netlink, &link)),
            None => make(netlink, port),
        }
    }
}

impl Setting {
    fn make(&self, netlink: &Netlink, link: &Link) -> io::Result<()> {
        match self {
            Self::Channels { from, to } => {
                ethtool::change_channels(netlink, &link.name, *from, *to)
            }
            Self::Offloads { names, on } => {
                features::want_offloads(link.index, names, *on)?;
                let now = features::offloads(link.index)?;
                match names
                    .iter()
                    .find(|name| now.get(**name).is_some_and(|offload| offload.is_on) != *on)
                {
                    Some(name) => {
                        Err(io::Error::other(format!("the driver left {name} as it was")))
                    }
                    None => Ok(()),
                }
            }
            // Someone else has changed the MTU since, so leave theirs.
            Self::Mtu { from, .. } if link.mtu != *from => Ok(()),
            Self::Mtu { to, .. } => netlink.set_attribute(link.index, LinkAttribute::Mtu(*to)),
            // igb and e1000e ignore the rest while `autoneg` is on; i40e and ice will not change
            // it.
            Self::FlowControl { from, to } => {
                let set = |to| ethtool::set_flow_control(netlink, &link.name, to);
                set(*to).or_else(|_| set(FlowControl { autoneg: from.autoneg, ..*to }))
            }
        }
    }
}

impl fmt::Display for Adjustment {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = |on| if on { "on" } else { "off" };
        match &self.setting {
            Setting::Channels { from, to } if from.tx != to.tx => {
                write!(f, "TX queues from {} to {}", from.tx, to.tx)
            }
            Setting::Channels { from, to } => {
                write!(f, "RX queues from {} to {}", from.rx_queues(), to.rx_queues())
            }
            Setting::Offloads { names, on } => write!(f, "{} {}", names.join(", "), state(*on)),
            Setting::Mtu { from, to } => write!(f, "the interface's MTU from {from} to {to}"),
            Setting::FlowControl { to, .. } => {
                write!(f, "flow control {}", state(*to != FlowControl::default()))
            }
        }?;
        if self.peer.is_some() { f.write_str(" at the peer") } else { Ok(()) }
    }
}
