//! Writes a switch's settings as `config_db.json`, alone or into a real switch's own.
//!
//! A class keeps one number throughout: its traffic class, queue, priority group and PFC priority.

mod base;
mod buffers;
mod qos;
mod tables;
mod wiring;

use std::path::Path;

use base::Base;
use tables::{Tables, fields};
use weir_config::Failure;

use crate::export::{
    Export, Link, Naming, Port, Request, Source, Switch, Target, note_queueing, note_uncarried,
};
use crate::notes::{NoteKind, Notes};

const PORTS: Naming = Naming {
    fits: |name| {
        name.starts_with("Ethernet")
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c))
    },
    nth: |at| format!("Ethernet{}", LANES * at),
};
/// SONiC numbers a port by its first lane, and most ports have this many.
const LANES: usize = 4;
const CARRIED: &[&str] = &[
    "name",
    "buffer.shared",
    "buffer.cell",
    "buffer.headroom_pool",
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
    "class.reserved",
    "class.limit",
    "class.resume_offset",
    "class.resume_floor",
    "class.headroom",
    "class.egress_limit",
    "class.ecn.min",
    "class.ecn.max",
    "class.ecn.probability",
    "class.weight",
    "class.strict",
    "class.watchdog",
];

/// `base` is the `config_db.json` of the switch that the settings are for.
pub fn export(request: &Request, target: &Target, base: Option<&Path>) -> Result<Export, Failure> {
    let notes = &mut Notes::default();
    let mut source = Source::switch(request, target.switch.as_deref(), notes)?;
    let (base, mut tables) = match base.map(Base::read).transpose()? {
        Some((base, tables)) => (Some(base), tables),
        None => (None, Tables::default()),
    };
    let ports = match &base {
        Some(base) => base.ports(&mut source, &target.ports, notes)?,
        None => {
            if source.is_profile && target.ports.is_empty() {
                notes.add(NoteKind::Assumed, "two ports, as it has none; --ports names others");
            }
            let names = PORTS.ports(&mut source, &target.ports, notes)?;
            names.into_iter().map(|name| (name, Link::USUAL)).collect()
        }
    };
    let switch = Switch::resolve(&source, &ports, notes)?;
    let names = switch.port_names();

    tables.forget_qos_of(&names);
    for (at, port) in switch.ports.iter().enumerate() {
        if base.is_none() {
            assume_platform(&mut tables, at, port, notes);
        }
        write_port(&mut tables, port, notes);
    }
    qos::write(&mut tables, &switch, notes);
    buffers::write(&mut tables, &switch, base.as_ref(), notes);
    wiring::write(&mut tables, &switch, base.is_some(), notes);
    note_queueing(&source.written, notes);
    note_uncarried(&source.written, CARRIED, notes);
    Ok(Export { text: tables.into_text(), notes: std::mem::take(notes).into_lines(&names) })
}

/// What only the platform knows, and SONiC's models demand.
fn assume_platform(tables: &mut Tables, at: usize, port: &Port, notes: &mut Notes) {
    notes.add(
        NoteKind::Assumed,
        "made-up `lanes` and pools. For a real switch, give its config_db.json as --base",
    );
    let lanes: Vec<_> = (LANES * at..LANES * (at + 1)).map(|lane| lane.to_string()).collect();
    tables.set("PORT", &port.name, fields([("lanes", &lanes.join(",")), ("admin_status", &"up")]));
    if !port.states_speed {
        notes.about(
            &port.name,
            NoteKind::Assumed,
            format!("speed {}", port.settings.link.line_speed),
        );
    }
    if port.keys.get("mtu").is_none() {
        notes.about(&port.name, NoteKind::Assumed, format!("mtu {}", port.settings.mtu));
    }
}

fn write_port(tables: &mut Tables, port: &Port, notes: &mut Notes) {
    let (name, settings) = (&port.name, &port.settings);
    let megabits = settings.link.line_speed.0 as f64 / 1e6;
    let speed = notes.fit(name, "speed", (megabits, "M"), 1..=1_600_000);
    let mtu = notes.fit(name, "mtu", (settings.mtu.into(), ""), 68..=9216);
    let mut entry = fields([("speed", &speed), ("mtu", &mtu)]);
    let obeyed = settings.obey_pfc.count();
    if obeyed < port.lossless().count() {
        notes.about(name, NoteKind::LeftOut, "`obey_pfc: none`");
    }
    if port.keys.get("obey_pfc").is_some() {
        let is_asymmetric = obeyed > port.lossless().count();
        entry.extend(fields([("pfc_asym", &if is_asymmetric { "on" } else { "off" })]));
    }
    if port.keys.get("enabled").is_some() {
        entry.extend(fields([(
            "admin_status",
            &if port.settings.is_enabled { "up" } else { "down" },
        )]));
    }
    if let Some(description) = port.description() {
        entry.extend(fields([("description", &description)]));
    }
    tables.set("PORT", name, entry);

    // A longer cable errs on the side of more headroom.
    let whole = port.metres.ceil() as u64;
    let metres = notes.fit(name, "cable", (port.metres, "m"), whole..=whole);
    tables.set_cable(name, &format!("{metres}m"));
}
