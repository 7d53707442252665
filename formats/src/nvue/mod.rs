//! Writes a switch's settings as the `nv set` commands of NVIDIA's Cumulus Linux.
//!
//! A class keeps one number, as its switch priority and its traffic class.

mod buffers;
mod interfaces;
mod qos;

use weir_config::Failure;

use crate::export::{
    Export, Link, Naming, Request, Source, Switch, Target, note_queueing, note_uncarried,
};
use crate::notes::Notes;

const PORTS: Naming = Naming {
    // A port that is broken out has names such as swp1s0.
    fits: |name| match name.rfind('s') {
        Some(at @ 1..) => {
            Naming::is_numbered(&name[..at], "swp") && Naming::is_numbered(&name[at..], "s")
        }
        _ => Naming::is_numbered(name, "swp"),
    },
    nth: |at| format!("swp{}", at + 1),
};
const CARRIED: &[&str] = &[
    "name",
    "watchdog",
    "gateways",
    "routes",
    "port.speed",
    "port.link_speed",
    "port.cable",
    "port.mtu",
    "port.trust",
    "port.obey_pfc",
    "port.enabled",
    "port.description",
    "port.vlan",
    "port.addresses",
    "port.routed",
    "lag.members",
    "lag.lacp",
    "lag.lacp_rate",
    "lag.min_links",
    "lag.mtu",
    "lag.enabled",
    "lag.vlan",
    "lag.addresses",
    "lag.routed",
    "class.priority",
    "class.match.dscp",
    "class.match.pcp",
    "class.lossless",
    "class.limit",
    "class.egress_limit",
    "class.ecn.min",
    "class.ecn.max",
    "class.ecn.probability",
    "class.weight",
    "class.strict",
    "class.watchdog",
];

/// Each is what follows `nv set`.
type Commands = Vec<String>;

/// `minor` is the release of Cumulus Linux 5 to write for.
pub fn export(request: &Request, target: &Target, minor: u32) -> Result<Export, Failure> {
    let mut notes = Notes::default();
    let mut source = Source::switch(request, target.switch.as_deref(), &mut notes)?;
    let names = PORTS.ports(&mut source, &target.ports, &mut notes)?;
    let ports: Vec<_> = names.iter().map(|name| (name.clone(), Link::USUAL)).collect();
    let switch = Switch::resolve(&source, &ports, &mut notes)?;
    // A profile alone becomes the settings of every port, and names none.
    let names_ports = !source.is_profile || !target.ports.is_empty();

    let mut commands = Commands::new();
    if names_ports {
        commands.extend(interfaces::commands(&switch, !source.is_profile, minor, &mut notes));
    }
    commands.extend(qos::commands(&switch, names_ports, &mut notes));
    commands.extend(buffers::commands(&switch, &mut notes));
    note_queueing(&source.written, &mut notes);
    note_uncarried(&source.written, CARRIED, &mut notes);

    let mut text = format!(
        "# For Cumulus Linux 5.{minor}. Run these, read `nv config diff`, and then `nv config apply`.\n"
    );
    text.extend(commands.iter().map(|command| format!("nv set {command}\n")));
    Ok(Export { text, notes: notes.into_lines(&names) })
}
