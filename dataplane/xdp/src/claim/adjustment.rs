//! The changes to queues, flow control and offloads that make an interface fit to be a port.
//!
//! They are planned from its facts alone, so the doctor can tell what a switch would do.

use std::{fmt, io};

use crate::error::{Doing, Error};
use crate::examine::{Channels, FlowControl, Interface, Known, Offloads, peer};
use crate::host::{Link, Netlink, ethtool, features};

/// They hide tags from XDP, merge frames, or add to them. Generic XDP would turn the merging off
/// itself, and never back on.
const PORT_OFFLOADS: [&str; 5] =
    ["rx-vlan-hw-parse", "rx-vlan-stag-hw-parse", "rx-lro", "rx-gro-hw", "rx-fcs"];
/// A veth hands these over as notes on the packet, which XDP does not see. Segmentation goes with
/// the checksums.
const PEER_OFFLOADS: [&str; 4] =
    ["tx-checksum-ip-generic", "tx-checksum-sctp", "tx-vlan-hw-insert", "tx-vlan-stag-hw-insert"];
/// These pass MAC Control frames to software (`RCTL.PMCF`) only with `rx-all`.
pub const NEED_RX_ALL: [&str; 3] = ["igb", "e1000e", "e1000"];

#[derive(Clone, Debug, PartialEq)]
pub struct Adjustment {
    /// The name of the veth's other end, if it is that which changes.
    pub peer: Option<String>,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setting {
    Channels { from: Channels, to: Channels },
    Offloads { names: Vec<&'static str>, on: bool },
    FlowControl { from: FlowControl, to: FlowControl },
}

/// In the order in which to make them.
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
        add(Some(&peer.name), offloads(&peer.offloads, &PEER_OFFLOADS, false));
    }
    // One thread reads them all, and each would need the frame memory for a whole stall.
    let own = interface.channels;
    if own.rx_queues() > 1 && !matches!(interface.peer, Some(Err(_))) {
        let (rx, combined) = if own.combined > 0 { (0, 1) } else { (1, 0) };
        add(None, channels(own, Channels { rx, combined, ..own }));
    }
    add(None, offloads(&interface.offloads, &PORT_OFFLOADS, false));
    if NEED_RX_ALL.contains(&interface.link.driver.as_str()) {
        add(None, offloads(&interface.offloads, &["rx-all"], true));
    }
    if let Ok(Some(from)) = interface.flow_control {
        let to = FlowControl::default();
        add(None, (from != to).then_some(Setting::FlowControl { from, to }));
    }
    all
}

fn offloads(present: &Known<Offloads>, names: &[&'static str], on: bool) -> Option<Setting> {
    let present = present.as_ref().ok()?;
    let differs =
        |name: &&str| present.get(*name).is_some_and(|it| it.is_changeable && it.is_on != on);
    let names: Vec<_> = names.iter().copied().filter(differs).collect();
    (!names.is_empty()).then_some(Setting::Offloads { names, on })
}

/// Has a veth that we made leave no work to its device. It must be in the thread's namespace.
pub fn stop_offloading(link: &Link) -> Result<(), Error> {
    features::want_offloads(link.index, &PEER_OFFLOADS, false)
        .doing(format_args!("turn the offloads of {} off", link.name))
}

impl Adjustment {
    pub(super) fn reversed(&self) -> Self {
        let setting = match self.setting.clone() {
            Setting::Channels { from, to } => Setting::Channels { from: to, to: from },
            Setting::Offloads { names, on } => Setting::Offloads { names, on: !on },
            Setting::FlowControl { from, to } => Setting::FlowControl { from: to, to: from },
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
                match names.iter().find(|name| now.get(**name).is_some_and(|it| it.is_on) != *on) {
                    Some(name) => {
                        Err(io::Error::other(format!("the driver left {name} as it was")))
                    }
                    None => Ok(()),
                }
            }
            // igb and e1000e ignore the rest while `autoneg` is on; i40e and ice will not change it.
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
            Setting::FlowControl { to, .. } => {
                write!(f, "flow control {}", state(*to != FlowControl::default()))
            }
        }?;
        if self.peer.is_some() { f.write_str(" at the peer") } else { Ok(()) }
    }
}
