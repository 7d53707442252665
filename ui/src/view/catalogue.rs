//! The settings that have a control: what each is called, what it does, and where it stops.

use serde_json::{Value, json};
use weir_config::switch::DEFAULT_CLASS;
use weir_config::switch::check::path_key;
use weir_config::yaml::{Node, split_path};
use weir_pipeline::units::Rate;
use weir_sim::congestion::{AlgorithmKeys, Tunable};

use super::{Control, Stop};

/// The end of a key, its label, its help, its default, and its stops.
type Entry = (&'static str, &'static str, &'static str, &'static str, &'static str);

const SIZES: &str =
    "2KB 5KB 10KB 20KB 40KB 70KB 100KB 150KB 200KB 300KB 500KB 750KB 1MB 1.5MB 2MB 3MB 5MB";

#[rustfmt::skip]
const ENTRIES: &[Entry] = &[
    ("lossless", "PFC", "At its limit the class pauses its sender. Without PFC it drops.", "false", "false true"),
    ("limit.alpha", "Alpha", "A port may hold this multiple of the shared buffer that is still free.", "", "1/512 1/256 1/128 1/64 1/32 1/16 1/8 1/4 1/2 1 2 4 8"),
    ("limit.static", "Limit", "What a port may hold of the shared buffer. With PFC, this sets XOFF.", "", SIZES),
    ("resume_offset", "Resume offset", "How far XON is below XOFF.", "3KB", "1KB 3KB 10KB 20KB 40KB 70KB 100KB 200KB 500KB"),
    ("headroom", "Headroom", "Room for what is still on its way after an XOFF.", "auto", "0B 5KB 10KB 20KB 40KB 70KB 100KB 200KB 300KB 500KB 1MB 2MB 5MB auto"),
    ("credit", "Credit", "The room on each port for which the peer is given credit.", "off", "10KB 20KB 50KB 100KB 200KB 300KB 500KB 1MB 2MB 5MB auto"),
    ("multipath", "Paths", "How frames are spread over equal paths.", "hash", "hash least_loaded flowlet spray spray_by_load"),
    ("discard", "With no room", "A trimmed frame's headers go on, and tell the receiver at once.", "drop", "drop trim"),
    ("ecn", "ECN", "Marks frames in a deep queue, so that their senders can slow down.", "off", ""),
    ("ecn.min", "ECN min", "The depth at which marking begins.", "", SIZES),
    ("ecn.max", "ECN max", "Above this depth every frame is marked.", "", SIZES),
    ("ecn.probability", "Marks at max", "The chance of a mark rises to this between min and max.", "100%", "1% 2% 5% 10% 20% 50% 100%"),
    ("weight", "Weight", "The class's share of a full link, against the other weights.", "50", "1 5 10 20 30 40 50 60 70 80 90 100"),
    ("strict", "Strict", "The class goes ahead of all that have a weight.", "false", "false true"),
    ("queueing", "Queues", "One queue for each input, one for each output, or a virtual output queue for each pair.", "voq", "input_fifo output_fifo voq"),
    ("watchdog", "PFC watchdog", "Empties a queue that has been paused for too long.", "off", ""),
    ("buffer.shared", "Shared buffer", "What all ports draw on.", "", "250KB 500KB 1MB 2MB 4MB 8MB 12MB 16MB 32MB"),
    ("cable", "Cable", "A longer cable has more on its way when a pause is sent.", "5m", "1m 5m 30m 100m 300m 1km 2km 5km 10km"),
    ("congestion_control", "DCQCN", "Senders slow down when their frames are marked.", "none", ""),
    ("rate", "Rate", "The most that each of these flows sends.", "", ""),
    ("from", "Senders", "How many hosts send.", "", ""),
];

const OF_LOSSLESS: [&str; 9] = [
    "lossless",
    "limit",
    "resume_offset",
    "headroom",
    "ecn",
    "ecn.min",
    "ecn.max",
    "ecn.probability",
    "weight",
];

const OF_CREDIT: [&str; 3] = ["credit", "multipath", "weight"];
const OF_TRIMMING: [&str; 6] = ["discard", "multipath", "ecn", "ecn.min", "ecn.max", "weight"];

/// The control for `key`, which has no label or stops unless the key is a well-known one.
pub(crate) fn standard_control(key: &str) -> Control {
    let path = split_path(key);
    let of_algorithm = tunables().into_iter().find(|(key, _)| path.ends_with(&split_path(key)));
    let of_algorithm = of_algorithm.map(|(_, own)| (own.key, own.label, own.help, "", own.stops));
    let entry = ENTRIES.iter().copied().find(|entry| path.ends_with(&split_path(entry.0)));
    let (ending, label, help, default, stops) = of_algorithm.or(entry).unwrap_or_default();
    let value = |text: &str| text.parse().ok().filter(Value::is_boolean).unwrap_or(text.into());
    let switch = |off: &str, on| vec![Stop::named("off", off.into()), Stop::named("on", on)];
    let stops = match ending {
        "ecn" => switch("off", json!({"min": "150KB", "max": "1500KB", "probability": "100%"})),
        "watchdog" => switch("off", json!({"detect": "200ms", "restore": "200ms"})),
        "congestion_control" => switch("none", "dcqcn".into()),
        "queueing" => ["Input FIFO", "Output FIFO", "VoQ"]
            .into_iter()
            .zip(stops.split(' '))
            .map(|(label, name)| Stop::named(label, name.into()))
            .collect(),
        _ => stops.split_whitespace().map(|text| Stop::of(value(text))).collect(),
    };
    let owner = path.iter().position(|step| step == "classes" || step == "traffic");
    let group = match (owner.and_then(|at| Some((&*path[at], path.get(at + 1)?))), &*path[0]) {
        (Some(("classes", name)), _) => format!("Class {name}"),
        (Some((_, name)), _) => format!("Traffic {name}"),
        (None, "host" | "hosts") => "Hosts".into(),
        (None, _) if ending == "cable" => "Links".into(),
        (None, _) => "Switch".into(),
    };
    Control {
        key: key.into(),
        group,
        label: label.into(),
        help: help.into(),
        stops,
        default: if default.is_empty() { Value::Null } else { value(default) },
        ..Control::default()
    }
}

/// The parameters of congestion controls that have a slider, each with its key in a host.
pub(crate) fn tunables() -> Vec<(String, Tunable)> {
    let (keys, mut all) = (AlgorithmKeys::default(), Vec::new());
    for (_, name, own) in keys.all() {
        let tunables = own.tunables(Rate::GIGABIT).into_iter();
        all.extend(tunables.map(|tunable| (format!("{name}.{}", tunable.key), tunable)));
    }
    all
}

/// The controls of a switch whose whole document is `switch`. Their keys start with `prefix`.
pub(crate) fn switch_controls(prefix: &str, switch: &Node) -> Vec<Control> {
    let mut keys = Vec::new();
    let mut classes: Vec<_> = switch.get("classes").into_iter().flat_map(Node::entries).collect();
    classes.sort_by_key(|(name, _)| *name == DEFAULT_CLASS);
    for (name, class) in classes {
        let is_static = class.get("limit").is_some_and(|limit| limit.get("static").is_some());
        let endings: &[&str] = match ["lossless", "ecn", "strict"].map(|key| class.get(key)) {
            [None, None, Some(_)] => &[],
            [None, None, None] => &["limit", "weight"],
            [.., Some(_)] => &OF_LOSSLESS[..OF_LOSSLESS.len() - 1],
            _ if class.get("credit").is_some_and(|credit| credit.as_str() != Some("off")) => {
                &OF_CREDIT
            }
            _ if class.get("discard").is_some() => &OF_TRIMMING,
            _ => &OF_LOSSLESS,
        };
        keys.extend(endings.iter().map(|&ending| match ending {
            "limit" if is_static => format!("classes.{}.limit.static", path_key(name)),
            "limit" => format!("classes.{}.limit.alpha", path_key(name)),
            _ => format!("classes.{}.{ending}", path_key(name)),
        }));
    }
    let keys = keys.into_iter().chain(["buffer.shared", "queueing", "watchdog"].map(String::from));
    keys.map(|key| standard_control(&format!("{prefix}{key}"))).collect()
}
