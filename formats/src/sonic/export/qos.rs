//! Each port's maps, PFC, schedulers, marking and watchdog.

use weir_pipeline::settings::{ClassSettings, Ecn, Service};
use weir_pipeline::units::Duration;

use super::tables::{Fields, Tables, fields};
use crate::export::{Port, Switch};
use crate::notes::{NoteKind, Notes};

const MOST_WEIGHT: u32 = 100;

pub(super) fn write(tables: &mut Tables, switch: &Switch, notes: &mut Notes) {
    let mut shortest = None;
    for port in &switch.ports {
        write_maps(tables, port, notes);
        for (priority, class) in port.classes() {
            let scheduler = tables.shared("SCHEDULER", scheduler(port, class, notes));
            let mut queue = fields([("scheduler", &scheduler)]);
            if let Some(ecn) = &class.ecn {
                let profile = tables.shared("WRED_PROFILE", marking(class, ecn, notes));
                queue.extend(fields([("wred_profile", &profile)]));
            }
            tables.set("QUEUE", &format!("{}|{priority}", port.name), queue);
        }
        shortest = write_watchdog(tables, port, notes).into_iter().chain(shortest).min();
    }
    // SONiC's times may not be shorter than the interval at which it polls.
    if let Some(shortest) = shortest {
        let present = tables.field("PFC_WD", "GLOBAL", "POLL_INTERVAL");
        let interval = shortest.min(present.and_then(|text| text.parse().ok()).unwrap_or(1000));
        tables.set("PFC_WD", "GLOBAL", fields([("POLL_INTERVAL", &interval)]));
    }
}

fn write_maps(tables: &mut Tables, port: &Port, notes: &mut Notes) {
    let has_class = |number: &u16| port.classes().any(|(priority, _)| priority == *number);
    let identity: Vec<_> = (0..8).collect();
    let by_class = (0..8).map(|tc| Some(tc).filter(has_class).unwrap_or(port.default_priority()));
    let by_class: Vec<_> = by_class.collect();
    if by_class[0] != port.default_priority() {
        let message = "frames with no marking go to priority 0, and not to the class `default`";
        notes.add(NoteKind::Changed, message);
    }
    let maps = [
        ("dscp_to_tc_map", "DSCP_TO_TC_MAP", (!port.trusts_pcp()).then(|| port.by_dscp().into())),
        ("dot1p_to_tc_map", "DOT1P_TO_TC_MAP", port.by_pcp().map(Vec::from)),
        ("tc_to_queue_map", "TC_TO_QUEUE_MAP", Some(by_class.clone())),
        ("tc_to_pg_map", "TC_TO_PRIORITY_GROUP_MAP", Some(by_class)),
        ("pfc_to_queue_map", "MAP_PFC_PRIORITY_TO_QUEUE", Some(identity)),
    ];
    let mut entry = Fields::new();
    for (field, table, map) in maps {
        let Some(map) = map else { continue };
        let pairs =
            map.iter().enumerate().map(|(from, to)| (from.to_string(), to.to_string().into()));
        entry.insert(field.into(), tables.shared(table, pairs.collect()).into());
    }
    entry.extend(priorities("pfc_enable", port.lossless().map(|(priority, _)| priority)));
    entry.extend(priorities("pfcwd_sw_enable", port.watchdogs().map(|(priority, _)| priority)));
    tables.set("PORT_QOS_MAP", &port.name, entry);
}

/// No field at all if there are none.
fn priorities(field: &str, numbers: impl Iterator<Item = u16>) -> Fields {
    let numbers: Vec<_> = numbers.map(|number| number.to_string()).collect();
    if numbers.is_empty() { Fields::new() } else { fields([(field, &numbers.join(","))]) }
}

fn scheduler(port: &Port, class: &ClassSettings, notes: &mut Notes) -> Fields {
    let weight_of = |class: &ClassSettings| match class.service {
        Service::Weight(weight) => Some(weight),
        Service::Strict => None,
    };
    let Some(weight) = weight_of(class) else { return fields([("type", &"STRICT")]) };
    let heaviest = port.classes().filter_map(|(_, class)| weight_of(class)).max().unwrap_or(weight);
    let scale = f64::from(MOST_WEIGHT) / f64::from(heaviest.max(MOST_WEIGHT));
    let scaled = ((f64::from(weight) * scale).round() as u32).max(1);
    if scaled != weight {
        notes.about(&class.name, NoteKind::Changed, format!("`weight` from {weight} to {scaled}"));
    }
    fields([("type", &"DWRR"), ("weight", &scaled)])
}

/// The same curve for every colour, with WRED on, as in SONiC's own lossless profile.
fn marking(class: &ClassSettings, ecn: &Ecn, notes: &mut Notes) -> Fields {
    let least = u64::from(ecn.probability > 0.0);
    let percent = (100.0 * ecn.probability, "%");
    let percent = notes.fit(&class.name, "ecn.probability", percent, least..=100);
    if class.lossless {
        let message = "marking is a WRED profile, which may drop frames that are not ECN-capable";
        notes.about(&class.name, NoteKind::Changed, message);
    }
    let mut profile = fields([("ecn", &"ecn_all")]);
    for colour in ["green", "yellow", "red"] {
        profile.extend(fields([
            (&format!("wred_{colour}_enable"), &true),
            (&format!("{colour}_min_threshold"), &ecn.min.0),
            (&format!("{colour}_max_threshold"), &ecn.max.0),
            (&format!("{colour}_drop_probability"), &percent),
        ]));
    }
    profile
}

/// Returns the shorter of its two times, in milliseconds.
fn write_watchdog(tables: &mut Tables, port: &Port, notes: &mut Notes) -> Option<u64> {
    let (priority, watchdog) = port.watchdogs().next()?;
    if port.watchdogs().any(|(_, other)| other != watchdog) {
        let message = format!("a port has one watchdog, so all have that of priority {priority}");
        notes.about(&port.name, NoteKind::Changed, message);
    }
    let mut millis = |key, time: Duration, most| {
        notes.fit(&port.name, key, (time.as_secs_f64() * 1000.0, "ms"), 100..=most)
    };
    let detect = millis("watchdog.detect", watchdog.detect, 5000);
    let restore = millis("watchdog.restore", watchdog.restore, 60_000);
    let entry = fields([
        ("action", &watchdog.action.name()),
        ("detection_time", &detect),
        ("restoration_time", &restore),
    ]);
    tables.set("PFC_WD", &port.name, entry);
    Some(detect.min(restore))
}
