//! Whether an interface is free to be a port, and fit for it.

use weir_xdp::examine::{Channels, Interface, Machine, Peer, Use, XdpHook};

use super::machine::{LARGEST_SINGLE_BUFFER_MTU, lacks_multi_buffer};
use super::shell::{at_peer, quote};
use super::{Finding, InterfaceReport, Level, mode, offloads, pause};

const MAIN_TABLE: u32 = 254;

pub(super) fn judge(interface: &Interface, machine: &Machine) -> InterfaceReport {
    let (name, driver) = (interface.name.clone(), interface.driver.clone());
    if !interface.is_ethernet {
        let findings = vec![Level::Error.of("interface", "not an Ethernet interface")];
        return InterfaceReport { name, driver, mode: None, findings };
    }
    let peer = interface.peer.as_ref().and_then(|it| it.as_ref().ok());
    let (mode, mode_finding) = mode::predict(interface);
    let mut findings = vec![
        mode_finding,
        attached(interface),
        in_use(interface),
        link(interface, peer),
        queues(interface, peer),
        mtu(interface, peer, machine),
    ];
    findings.extend(offloads::judge(interface));
    findings.extend(pause::judge(interface));
    InterfaceReport { name, driver, mode: Some(mode), findings }
}

fn attached(interface: &Interface) -> Finding {
    let hooks: &[_] = match interface.attached {
        None => return Level::Ok.of("xdp-attached", "no program is attached"),
        // A plain `xdp off` leaves a generic program on a driver that has native XDP.
        Some(XdpHook::Generic) => &["xdpgeneric"],
        Some(XdpHook::Driver) => &["xdpdrv"],
        Some(XdpHook::Hardware) => &["xdpoffload"],
        Some(XdpHook::Several) => &["xdpoffload", "xdpdrv", "xdpgeneric"],
    };
    let name = quote(&interface.name);
    let commands: Vec<_> =
        hooks.iter().map(|hook| format!("ip link set dev {name} {hook} off")).collect();
    let message = "a program is attached; if a process such as another switch holds it, stop that \
                   instead of detaching it";
    Level::Error.of("xdp-attached", message).fixed_by(commands.join("; "))
}

fn in_use(interface: &Interface) -> Finding {
    let uses = match &interface.uses {
        Ok(uses) if uses.is_empty() => {
            return Level::Ok.of("in-use", "no address, default route or master");
        }
        Ok(uses) => uses,
        Err(why) => return Level::Unknown.of("in-use", why),
    };
    let name = quote(&interface.name);
    let (reasons, mut commands): (Vec<_>, Vec<_>) =
        uses.iter().map(|it| release(it, &name)).unzip();
    commands.dedup();
    let message = format!(
        "it {}, so `weir run` takes it only with --force; that or the fix ends any login through it",
        reasons.join(" and ")
    );
    let fix = commands.into_iter().collect::<Option<Vec<_>>>().map(|it| it.join(" && "));
    Level::Error.of("in-use", message).fixed_by(fix)
}

/// A use in words, and the command that ends it.
fn release(use_: &Use, name: &str) -> (String, Option<String>) {
    match use_ {
        // Deleting it would take the other interfaces' hops too.
        Use::DefaultRoute { is_multipath: true, .. } => {
            ("is a hop of a default route".into(), None)
        }
        Use::DefaultRoute { is_ipv6, table, .. } => {
            let version = if *is_ipv6 { 6 } else { 4 };
            let table =
                if *table == MAIN_TABLE { String::new() } else { format!(" table {table}") };
            let command = format!("ip -{version} route del default dev {name}{table}");
            (format!("carries an IPv{version} default route"), Some(command))
        }
        Use::Address(address) => (
            format!("has the address {address}"),
            Some(format!("ip address flush dev {name} scope global")),
        ),
        Use::Master(master) => {
            (format!("belongs to {master}"), Some(format!("ip link set dev {name} nomaster")))
        }
    }
}

fn link(interface: &Interface, peer: Option<&Peer>) -> Finding {
    match (peer, interface.speed) {
        (Some(peer), _) if !peer.is_enabled => Level::Warning
            .of("link", format!("its peer {} is down", peer.name))
            .fixed_by(at_peer(peer, "ip link set dev", "up")),
        _ if !interface.is_enabled => Level::Ok.of("link", "down, and Weir brings it up"),
        _ if !interface.has_carrier => {
            Level::Warning.of("link", "no carrier; check the cable and the other end")
        }
        (_, Some(speed)) => Level::Ok.of("link", format!("up at {speed}")),
        (_, None) => Level::Ok.of("link", "up"),
    }
}

fn queues(interface: &Interface, peer: Option<&Peer>) -> Finding {
    let Channels { rx, combined, .. } = interface.channels;
    let count = rx.saturating_add(combined);
    if count <= 1 {
        return Level::Ok.of("queues", "1 RX queue");
    }
    let setting = match (rx, combined) {
        (0, _) => "combined 1",
        (_, 0) => "rx 1",
        _ => "rx 0 combined 1",
    };
    let mut fix = format!("ethtool -L {} {setting}", quote(&interface.name));
    // Or the veth would lose native XDP.
    if let Some(peer) = peer.filter(|it| it.tx_queues > 1) {
        fix = format!("{} && {fix}", at_peer(peer, "ethtool -L", "tx 1"));
    }
    let message = format!("{count} RX queues, and each takes its own stock of frame memory");
    Level::Warning.of("queues", message).fixed_by(fix)
}

fn mtu(interface: &Interface, peer: Option<&Peer>, machine: &Machine) -> Finding {
    let mtu = interface.mtu;
    let set_to = |mtu: u32| format!("ip link set dev {} mtu {mtu}", quote(&interface.name));
    let is_multi_buffer = mtu > LARGEST_SINGLE_BUFFER_MTU;
    if is_multi_buffer && lacks_multi_buffer(machine) {
        let message = format!("{mtu}, and above {LARGEST_SINGLE_BUFFER_MTU} needs Linux 6.6");
        return Level::Error.of("mtu", message).fixed_by(set_to(LARGEST_SINGLE_BUFFER_MTU));
    }
    match peer {
        Some(peer) if peer.mtu != mtu => {
            let message = format!(
                "{mtu}, but its peer {} has {}, so long frames are lost one way",
                peer.name, peer.mtu
            );
            // Lowering is always possible, where raising may need a newer kernel.
            let fix = match peer.mtu < mtu {
                true => set_to(peer.mtu),
                false => at_peer(peer, "ip link set dev", &format!("mtu {mtu}")),
            };
            Level::Warning.of("mtu", message).fixed_by(fix)
        }
        _ if is_multi_buffer => Level::Ok.of("mtu", format!("{mtu}, with multi-buffer AF_XDP")),
        _ => Level::Ok.of("mtu", mtu),
    }
}
