//! The host name, ports, bonds, the bridge, addresses and static routes.

use ipnet::IpNet;
use weir_pipeline::settings::{DEFAULT_VLAN, LacpRate};

use super::Commands;
use crate::export::{Attachment, Naming, Port, Switch, is_hostname, shell};
use crate::notes::{NoteKind, Notes, runs};

const BONDS: Naming =
    Naming { fits: |name| Naming::is_numbered(name, "bond"), nth: |at| format!("bond{}", at + 1) };
const BRIDGE: &str = "bridge domain br_default";
const GIGABITS: [u64; 9] = [1, 10, 25, 40, 50, 100, 200, 400, 800];
/// From this release, `ip address` is `ipv4 address` and `ipv6 address`.
const ADDRESSES_BY_FAMILY: u32 = 15;

/// Without `is_wired`, the ports stay attached to whatever they are now.
pub(super) fn commands(switch: &Switch, is_wired: bool, minor: u32, notes: &mut Notes) -> Commands {
    let (wiring, mut commands) = (&switch.wiring, Commands::new());
    match &wiring.name {
        Some(name) if is_hostname(name) => commands.push(format!("system hostname {name}")),
        Some(_) => notes.add(NoteKind::LeftOut, "`name`, which is not a valid host name"),
        None => {}
    }
    let vlans = wiring.vlans();
    if is_wired && !vlans.is_empty() {
        commands.push(format!("{BRIDGE} vlan {}", runs(vlans).join(",")));
    }
    let mut add = |name: &str, settings: Commands| {
        commands.extend(settings.iter().map(|setting| format!("interface {name} {setting}")));
    };
    for (port, attachment) in switch.ports.iter().zip(&wiring.ports) {
        add(&port.name, link(port, is_wired, notes));
        if let Some(attachment) = attachment.as_ref().filter(|_| is_wired) {
            add(&port.name, attach(&port.name, attachment, minor, notes));
        }
    }
    for ((lag, attachment), name) in wiring.lags.iter().zip(BONDS.lags(wiring, notes)) {
        let members = lag.members.iter().map(|id| &switch.ports[id.index()]);
        let mut bond: Commands =
            members.clone().map(|port| format!("bond member {}", port.name)).collect();
        bond.push(format!("bond mode {}", if lag.lacp.is_some() { "lacp" } else { "static" }));
        bond.extend(lag.lacp.map(|rate| match rate {
            LacpRate::Fast => "bond lacp-rate fast".into(),
            LacpRate::Slow => "bond lacp-rate slow".into(),
        }));
        if lag.min_links > 1 {
            notes.about(&name, NoteKind::LeftOut, "`min_links`");
        }
        // A bond gives its MTU to its members.
        let least = members.filter_map(|port| mtu(port, notes)).min();
        bond.extend(least.map(|mtu| format!("link mtu {mtu}")));
        bond.extend(attach(&name, attachment, minor, notes));
        add(&name, bond);
    }
    for (vlan, own) in &wiring.gateways {
        add(&format!("vlan{vlan}"), [vec!["type svi".into()], addresses(own, minor)].concat());
    }
    for route in &wiring.routes {
        let prefix = route.prefix;
        let via =
            route.via.iter().map(|hop| format!("vrf default router static {prefix} via {hop}"));
        commands.extend(via);
    }
    commands
}

fn link(port: &Port, is_wired: bool, notes: &mut Notes) -> Commands {
    let mut settings = Commands::new();
    if is_wired || port.keys.get("enabled").is_some() {
        settings
            .push(format!("link state {}", if port.settings.is_enabled { "up" } else { "down" }));
    }
    match port.settings.link.line_speed.0 {
        _ if !port.states_speed => {}
        bits @ (10_000_000 | 100_000_000) => {
            settings.push(format!("link speed {}M", bits / 1_000_000))
        }
        bits if GIGABITS.iter().any(|speed| speed * 1_000_000_000 == bits) => {
            settings.push(format!("link speed {}G", bits / 1_000_000_000));
        }
        _ => notes.about(&port.name, NoteKind::LeftOut, "a `speed` that NVUE does not have"),
    }
    settings.extend(mtu(port, notes).map(|mtu| format!("link mtu {mtu}")));
    match port.description() {
        // No quoting keeps `nv` itself from taking it for an option.
        Some(text) if text.starts_with('-') => {
            notes.about(&port.name, NoteKind::LeftOut, "a `description` that starts with `-`");
        }
        Some(text) => settings.push(format!("description {}", shell::word(text))),
        None => {}
    }
    settings
}

fn mtu(port: &Port, notes: &mut Notes) -> Option<u64> {
    port.keys.get("mtu")?;
    Some(notes.fit(&port.name, "mtu", (port.settings.mtu.into(), ""), 552..=9216))
}

fn attach(name: &str, attachment: &Attachment, minor: u32, notes: &mut Notes) -> Commands {
    match attachment {
        Attachment::Routed(own) => addresses(own, minor),
        Attachment::Transparent => {
            let message = "a port with no `vlan` carries only the bridge's VLANs";
            notes.about(name, NoteKind::Changed, message);
            vec![format!("{BRIDGE} untagged {DEFAULT_VLAN}")]
        }
        Attachment::Vlans { untagged, tagged } if tagged.is_empty() => {
            untagged.iter().map(|vlan| format!("{BRIDGE} access {vlan}")).collect()
        }
        Attachment::Vlans { untagged, tagged } => vec![
            format!("{BRIDGE} vlan {}", runs(tagged.iter().chain(untagged).copied()).join(",")),
            format!(
                "{BRIDGE} untagged {}",
                untagged.map_or("none".into(), |vlan| vlan.to_string())
            ),
        ],
    }
}

fn addresses(addresses: &[IpNet], minor: u32) -> Commands {
    let family = |address: &IpNet| match address {
        _ if minor < ADDRESSES_BY_FAMILY => "ip",
        IpNet::V4(_) => "ipv4",
        IpNet::V6(_) => "ipv6",
    };
    addresses.iter().map(|address| format!("{} address {address}", family(address))).collect()
}
