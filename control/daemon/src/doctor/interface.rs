//! Whether an interface is free to be a port, and fit for it.

use weir_config::switch::XdpChoice;
use weir_linux::examine::{Interface, Peer, Use, XdpHook};
use weir_pipeline::settings::MTUS;
use weir_xdp::Kernel;

use super::shell::{at_peer, quote};
use super::{Finding, InterfaceReport, Level, mode, offloads, pause};
use crate::preflight::{self, LARGEST_SINGLE_BUFFER_MTU};

/// `RT_TABLE_MAIN` in linux/rtnetlink.h.
const MAIN_TABLE: u32 = 254;

/// What `weir run` would make of an interface.
pub(super) struct Intent {
    pub(super) xdp: XdpChoice,
    pub(super) mtu: u32,
    pub(super) queues: u32,
    pub(super) copy_reason: Option<String>,
    pub(super) force: bool,
}

pub(super) fn judge(found: &Interface, kernel: &Kernel, intent: &Intent) -> InterfaceReport {
    let name = found.link.name.clone();
    let driver = Some(found.link.driver.clone()).filter(|driver| !driver.is_empty());
    if !found.link.is_ethernet {
        let findings = vec![Level::Error.of("interface", "not an Ethernet interface")];
        return InterfaceReport { name, driver, mode: None, findings };
    }
    let mut interface = found.clone();
    interface.link.mtu = intent.mtu;
    let peer = interface.peer.as_ref().and_then(|peer| peer.as_ref().ok());
    let (mode, mode_finding) = mode::judge(&interface, intent.xdp, intent.copy_reason.as_deref());
    let mut findings = vec![
        mode_finding,
        attached(&interface),
        in_use(&interface, intent.force),
        link(&interface, peer),
        queues(interface.link.queues, intent.queues),
        mtu(found, intent.mtu, peer, kernel),
    ];
    findings.extend(offloads::judge(&interface));
    findings.extend(pause::judge(&interface));
    InterfaceReport { name, driver, mode: Some(mode), findings }
}

/// What a switch should say of an interface that it takes: the ways in which it will lose, change
/// or fail to pause frames whatever Weir does.
pub(crate) fn hazards(interface: &Interface) -> Vec<Finding> {
    let all = offloads::judge(interface).into_iter().chain(pause::judge(interface));
    all.filter(|finding| finding.level == Level::Warning || finding.check == "peer").collect()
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
    let name = quote(&interface.link.name);
    let commands: Vec<_> =
        hooks.iter().map(|hook| format!("ip link set dev {name} {hook} off")).collect();
    let message = "a program is attached; if a process such as another switch holds it, stop that \
                   instead of detaching it";
    Level::Error.of("xdp-attached", message).fixed_by(commands.join("; "))
}

fn in_use(interface: &Interface, force: bool) -> Finding {
    let uses = match &interface.uses {
        Ok(uses) if uses.is_empty() => {
            return Level::Ok.of("in-use", "no address, default route or master");
        }
        Ok(uses) => uses,
        Err(why) => return Level::Unknown.of("in-use", why),
    };
    let name = quote(&interface.link.name);
    let (reasons, mut commands): (Vec<_>, Vec<_>) =
        uses.iter().map(|use_| release(use_, &name)).unzip();
    commands.dedup();
    let message = format!(
        "it {}, so `weir run` takes it only with --force; that or the fix ends any login \
         through it",
        reasons.join(" and ")
    );
    let fix =
        commands.into_iter().collect::<Option<Vec<_>>>().map(|commands| commands.join(" && "));
    if force { Level::Warning } else { Level::Error }.of("in-use", message).fixed_by(fix)
}

/// A use in words, and the command that ends it.
fn release(use_: &Use, name: &str) -> (String, Option<String>) {
    match use_ {
        // No command: deleting the route would remove the other interfaces' hops too.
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
    match (peer, interface.link.speed) {
        (Some(peer), _) if !peer.is_enabled => Level::Warning
            .of("link", format!("its peer {} is down", peer.name))
            .fixed_by(at_peer(peer, "ip link set dev", "up")),
        _ if !interface.link.is_enabled() => Level::Ok.of("link", "down, and Weir brings it up"),
        _ if !interface.link.is_up() => {
            Level::Warning.of("link", "no carrier; check the cable and the other end")
        }
        (_, Some(speed)) => Level::Ok.of("link", format!("up at {speed}")),
        (_, None) => Level::Ok.of("link", "up"),
    }
}

fn queues(now: u32, as_port: u32) -> Finding {
    match (now, as_port) {
        (1, 1) => Level::Ok.of("queues", "1 RX queue"),
        (_, 1) => Level::Ok.of("queues", format!("{now} RX queues, and 1 while Weir runs")),
        _ => Level::Note.of(
            "queues",
            format!("{as_port} RX queues while Weir runs, and each takes its own frame memory"),
        ),
    }
}

fn mtu(interface: &Interface, mtu: u32, peer: Option<&Peer>, kernel: &Kernel) -> Finding {
    let set_to = |mtu: u32| format!("ip link set dev {} mtu {mtu}", quote(&interface.link.name));
    let is_multi_buffer = mtu > LARGEST_SINGLE_BUFFER_MTU;
    let most = if kernel.has_multi_buffer { *MTUS.end() } else { LARGEST_SINGLE_BUFFER_MTU };
    let refusal = match preflight::check_mtu(&interface.link, mtu, kernel) {
        Err(failure) => Some(failure.to_string()),
        Ok(()) => (mtu > most).then(|| format!("{mtu}, and a port's is at most {most}")),
    };
    if let Some(message) = refusal {
        // An MTU that the switch's file sets is not the interface's to put right.
        let fix = (mtu == interface.link.mtu).then(|| set_to(most));
        return Level::Error.of("mtu", message).fixed_by(fix);
    }
    match peer {
        Some(peer) if peer.mtu != mtu => {
            let message = format!(
                "{mtu}, but its peer {} has {}, so long frames are lost one way",
                peer.name, peer.mtu
            );
            // Lowering is always possible, where raising may need a newer kernel.
            let fix = match peer.mtu < mtu && mtu == interface.link.mtu {
                true => set_to(peer.mtu),
                false => at_peer(peer, "ip link set dev", &format!("mtu {mtu}")),
            };
            Level::Warning.of("mtu", message).fixed_by(fix)
        }
        _ if is_multi_buffer => Level::Ok.of("mtu", format!("{mtu}, with multi-buffer AF_XDP")),
        _ => Level::Ok.of("mtu", mtu),
    }
}
