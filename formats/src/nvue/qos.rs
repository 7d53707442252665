//! The profiles for mapping, PFC, marking and scheduling, and the watchdog.

use indexmap::IndexSet;
use weir_pipeline::settings::StormAction;

use super::Commands;
use crate::export::{Port, Switch, shares};
use crate::notes::{NoteKind, Notes};
use crate::tally::most_common;

/// The profile of every port that names no other.
const GLOBAL: &str = "default-global";
const POLL_MILLIS: u64 = 100;

/// Gives a port's settings of one kind.
type Profile = fn(&Port, &mut Notes) -> Commands;

pub(super) fn commands(switch: &Switch, names_ports: bool, notes: &mut Notes) -> Commands {
    let kinds: [(&str, Profile); 4] = [
        ("mapping", mapping),
        ("pfc", pfc),
        ("congestion-control", marking),
        ("egress-scheduler", scheduler),
    ];
    let mut commands = Commands::new();
    for (kind, settings_of) in kinds {
        let profiles: Vec<_> = switch.ports.iter().map(|port| settings_of(port, notes)).collect();
        // Only a port with no PFC has no settings. It is in no PFC profile if none is global.
        let is_universal = profiles.iter().all(|profile| !profile.is_empty());
        let global = most_common(&profiles).filter(|_| is_universal);
        let mut define = |name: &str, profile: &Commands| {
            commands.extend(profile.iter().map(|setting| format!("qos {kind} {name} {setting}")));
        };
        global.inspect(|profile| define(GLOBAL, profile));
        let (mut others, mut bindings) = (IndexSet::new(), Commands::new());
        for (port, profile) in switch.ports.iter().zip(&profiles) {
            if Some(profile) != global && !profile.is_empty() {
                let (at, is_new) = others.insert_full(profile);
                let name = format!("weir{}", at + 1);
                if is_new {
                    define(&name, profile);
                }
                bindings.push(format!("interface {} qos {kind} profile {name}", port.name));
            }
        }
        commands.extend(bindings);
    }
    commands.extend(watchdog(switch, names_ports, notes));
    commands
}

fn joined(numbers: impl Iterator<Item = impl ToString>) -> String {
    numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(",")
}

fn mapping(port: &Port, _: &mut Notes) -> Commands {
    let (by_dscp, by_pcp) = ((!port.trusts_pcp()).then(|| port.by_dscp()), port.by_pcp());
    let trust = match (by_dscp, by_pcp) {
        (Some(_), Some(_)) => "both",
        (Some(_), None) => "l3",
        (None, _) => "l2",
    };
    let mut settings =
        vec![format!("trust {trust}"), format!("port-default-sp {}", port.default_priority())];
    for (marking, map) in [("dscp", by_dscp.map(Vec::from)), ("pcp", by_pcp.map(Vec::from))] {
        for (priority, _) in port.classes() {
            let all = map.iter().flatten().enumerate();
            let values = joined(all.filter(|(_, to)| **to == priority).map(|(from, _)| from));
            if !values.is_empty() {
                settings.push(format!("{marking} {values} switch-priority {priority}"));
            }
        }
    }
    settings
}

fn pfc(port: &Port, notes: &mut Notes) -> Commands {
    let (lossless, obeyed) = (port.lossless().count(), port.settings.obey_pfc.count());
    if obeyed > lossless {
        notes.about(&port.name, NoteKind::LeftOut, "`obey_pfc: all`");
    }
    if lossless == 0 {
        return Commands::new();
    }
    let mut settings = vec![
        format!("switch-priority {}", joined(port.lossless().map(|(priority, _)| priority))),
        "tx enable".into(),
        format!("rx {}", if obeyed == 0 { "disable" } else { "enable" }),
    ];
    if port.keys.get("cable").is_some() {
        // A longer cable errs on the side of more headroom.
        let whole = (port.metres.ceil() as u64).clamp(1, 100_000);
        let metres = notes.fit(&port.name, "cable", (port.metres, "m"), whole..=whole);
        settings.push(format!("cable-length {metres}"));
    }
    settings
}

fn marking(port: &Port, notes: &mut Notes) -> Commands {
    let mut settings = Commands::new();
    for (priority, class) in port.classes() {
        let own = match class.ecn {
            // Traffic class 0 marks unless it is told not to.
            None => vec!["ecn disable".into()],
            Some(ecn) => {
                let mut fit = |key, value, range| notes.fit(&class.name, key, value, range);
                let least = u64::from(ecn.probability > 0.0);
                let percent = fit("ecn.probability", (100.0 * ecn.probability, "%"), least..=100);
                vec![
                    "ecn enable".into(),
                    format!("red {}", if class.lossless { "disable" } else { "enable" }),
                    format!(
                        "min-threshold {}",
                        fit("ecn.min", (ecn.min.0 as f64, "B"), 1..=u64::MAX)
                    ),
                    format!(
                        "max-threshold {}",
                        fit("ecn.max", (ecn.max.0 as f64, "B"), 1..=u64::MAX)
                    ),
                    format!("probability {percent}"),
                ]
            }
        };
        settings.extend(own.iter().map(|setting| format!("traffic-class {priority} {setting}")));
    }
    settings
}

/// The traffic classes that no class has are strict, or their default shares would exceed 100%.
fn scheduler(port: &Port, notes: &mut Notes) -> Commands {
    let shares = shares::percentages(port, notes);
    let mut settings = Commands::new();
    for (priority, share) in &shares {
        settings.push(format!("traffic-class {priority} mode dwrr"));
        settings.push(format!("traffic-class {priority} bw-percent {share}"));
    }
    let strict = joined((0..8).filter(|priority| !shares.contains_key(priority)));
    settings.extend((!strict.is_empty()).then(|| format!("traffic-class {strict} mode strict")));
    settings
}

/// The switch has one time, a number of polls, for all lossless classes of the ports that it watches.
fn watchdog(switch: &Switch, names_ports: bool, notes: &mut Notes) -> Commands {
    let all = switch.ports.iter().flat_map(Port::watchdogs).map(|(_, watchdog)| watchdog);
    let Some(detect) = most_common(all.clone().map(|watchdog| watchdog.detect.0)) else {
        return Commands::new();
    };
    if !names_ports {
        notes.add(NoteKind::LeftOut, "`watchdog`, which is set on each port; --ports names them");
        return Commands::new();
    }
    let polls = ((detect as f64 / 1e9 / POLL_MILLIS as f64).round() as u64).clamp(1, 1000);
    let millis = polls * POLL_MILLIS;
    if all.clone().any(|watchdog| watchdog.detect.0 != millis * 1_000_000_000) {
        notes.add(NoteKind::Changed, format!("every `watchdog.detect` to {millis}ms"));
    }
    if all.clone().any(|watchdog| watchdog.action != StormAction::Drop) {
        notes.add(NoteKind::Changed, "`watchdog.action` to drop");
    }
    if all.clone().any(|watchdog| watchdog.restore.0 != POLL_MILLIS * 1_000_000_000) {
        let message = format!("`watchdog.restore`: a storm ends after {POLL_MILLIS}ms");
        notes.add(NoteKind::LeftOut, message);
    }
    let mut commands = vec![
        format!("qos pfc-watchdog polling-interval {POLL_MILLIS}"),
        format!("qos pfc-watchdog robustness {polls}"),
    ];
    for port in switch.ports.iter().filter(|port| port.watchdogs().next().is_some()) {
        if port.watchdogs().count() < port.lossless().count() {
            notes.about(&port.name, NoteKind::Changed, "the watchdog covers every lossless class");
        }
        commands.push(format!("interface {} qos pfc-watchdog state enable", port.name));
    }
    commands
}
