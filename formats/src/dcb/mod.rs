//! Writes a shell script that makes a Linux host's NIC agree with its switch port: iproute2's `dcb`
//! for the classes, and then `dcqcn` for the congestion control.

mod dcqcn;

use weir_config::Failure;
use weir_config::yaml::{printable, unknown_name};

use crate::export::{Export, Link, Port, Request, Source, Switch, note_uncarried, shares, shell};
use crate::notes::{NoteKind, Notes};

/// Of the class that a lab's hosts send in.
const ROCE_CLASS: &str = "roce";
const CARRIED: &[&str] = &[
    "port.trust",
    "class.priority",
    "class.match.dscp",
    "class.lossless",
    "class.weight",
    "class.strict",
];
/// What only a switch has, which one note names for all.
const THE_SWITCHES: &[&str] = &[
    "name",
    "buffer",
    "watchdog",
    "gateways",
    "routes",
    "lags",
    "port.speed",
    "port.link_speed",
    "port.cable",
    "port.enabled",
    "port.description",
    "port.vlan",
    "port.addresses",
    "port.routed",
    "class.reserved",
    "class.limit",
    "class.resume_offset",
    "class.resume_floor",
    "class.headroom",
    "class.egress_limit",
    "class.ecn",
    "class.watchdog",
];

/// Which NIC to write for.
pub struct Nic {
    /// Its Linux interface.
    pub device: String,
    /// A host of the lab. Without one, its first.
    pub host: Option<String>,
    /// The switch's port that it is cabled to. Without one, the host's or else the first with PFC.
    pub port: Option<String>,
}

pub fn export(request: &Request, nic: &Nic) -> Result<Export, Failure> {
    check_device(&nic.device)?;
    let mut notes = Notes::default();
    let (mut source, host) = Source::host(request, nic.host.as_deref(), &mut notes)?;
    if request.is_lab && nic.port.is_some() {
        return Err(Failure::Input(
            "--port is for a switch; in a lab, --host picks the NIC".into(),
        ));
    }
    if source.is_profile {
        source.add_ports(&["p1".into()])?;
    }
    let ports: Vec<_> = source.port_names().into_iter().map(|name| (name, Link::USUAL)).collect();
    let switch = Switch::resolve(&source, &ports, &mut Notes::default())?;
    let name = nic.port.as_ref().or(host.as_ref().map(|host| &host.port));
    let port = choose(&switch, name, &mut notes)?;

    let device = shell::word(&nic.device);
    let mut lines = vec![
        "#!/bin/sh".into(),
        "# Makes a NIC agree with its switch port. Run it as root, after each boot.".into(),
        "set -e".into(),
    ];
    lines.extend(commands(port, &device, &mut notes));
    lines.extend(dcqcn::commands(port, host.as_ref(), &device, &mut notes));
    if let Some(dscp) = port.settings.dscp_of(ROCE_CLASS) {
        // The low bits are ECT(0).
        let class = dscp << 2 | 2;
        lines.push(format!(
            "# RoCE programs must send with traffic class {class}, which is DSCP {dscp}."
        ));
    }
    let message = "the switch's own links, buffer, marking, watchdog, VLANs and addresses";
    notes.add(NoteKind::LeftOut, message);
    note_uncarried(&source.written, &[CARRIED, THE_SWITCHES].concat(), &mut notes);
    Ok(Export { text: lines.join("\n") + "\n", notes: notes.into_lines(&[]) })
}

/// The kernel's rule, `dev_valid_name`.
fn check_device(name: &str) -> Result<(), Failure> {
    let is_barred = |c: char| c == '/' || c == ':' || c.is_whitespace() || c.is_control();
    if (1..16).contains(&name.len()) && !matches!(name, "." | "..") && !name.contains(is_barred) {
        return Ok(());
    }
    Err(Failure::Input(printable(&format!(
        "--dev: an interface's name is 1 to 15 bytes with no space, `/` or `:`, not `{name}`"
    ))))
}

fn choose<'a>(
    switch: &'a Switch,
    name: Option<&String>,
    notes: &mut Notes,
) -> Result<&'a Port, Failure> {
    let ports = &switch.ports;
    if let Some(name) = name {
        let unknown = || unknown_name("port", name, ports.iter().map(|port| &*port.name));
        let port = ports.iter().find(|port| port.name == *name);
        return port.ok_or_else(|| Failure::Input(printable(&format!("--port: {}", unknown()))));
    }
    let port = ports.iter().find(|port| port.lossless().next().is_some()).unwrap_or(&ports[0]);
    let of = |port| commands(port, "", &mut Notes::default());
    if ports.iter().any(|other| of(other) != of(port)) {
        notes.add(NoteKind::Assumed, format!("the NIC is on {}; --port picks another", port.name));
    }
    Ok(port)
}

fn commands(port: &Port, device: &str, notes: &mut Notes) -> Vec<String> {
    // Drivers want the traffic classes in use to be numbered from 0, without gaps.
    let priorities: Vec<_> = port.classes().map(|(priority, _)| priority).collect();
    let class_of = |wanted| priorities.iter().position(|&priority| priority == wanted);
    let default = class_of(port.default_priority()).unwrap_or(0);
    let shares = shares::percentages(port, notes);
    let share_of = |class: u16| priorities.get(usize::from(class)).and_then(|own| shares.get(own));
    let map = |value: &dyn Fn(u16) -> String| {
        (0..8).map(|key| format!("{key}:{}", value(key))).collect::<Vec<_>>().join(" ")
    };
    let is_lossless = |wanted| port.lossless().any(|(priority, _)| priority == wanted);

    let mut commands = vec![
        format!("dcb dcbx set dev {device} host ieee"),
        format!(
            "dcb ets set dev {device} willing off prio-tc {} tc-tsa {} tc-bw {}",
            map(&|priority| class_of(priority).unwrap_or(default).to_string()),
            map(&|class| share_of(class).map_or("strict", |_| "ets").into()),
            map(&|class| share_of(class).unwrap_or(&0).to_string()),
        ),
        format!(
            "dcb pfc set dev {device} prio-pfc {}",
            map(&|priority| if is_lossless(priority) { "on" } else { "off" }.into())
        ),
        format!("dcb app flush dev {device} dscp-prio"),
    ];
    if port.trusts_pcp() {
        notes.add(NoteKind::Assumed, "the port trusts PCP, so the host must tag its frames itself");
    } else {
        // Every DSCP is listed, since a NIC has defaults of its own for the rest.
        let pairs = port.by_dscp().into_iter().enumerate().map(|(dscp, to)| format!("{dscp}:{to}"));
        let pairs = pairs.collect::<Vec<_>>().join(" ");
        commands.push(format!("dcb app add dev {device} dscp-prio {pairs}"));
    }
    commands
}
