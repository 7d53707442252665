//! Names each key of a document that a format does not claim.

use indexmap::IndexSet;
use weir_config::yaml::{Node, Value};

use crate::notes::{NoteKind, Notes, list};

/// Keys that only say how Weir itself is run, which no equipment has any use for.
const SOFTWARE: [&str; 16] = [
    "xdp",
    "zero_copy",
    "dataplane",
    "seed",
    "control_plane",
    "cpu_frame_rate",
    "buffer.memory",
    "buffer.spare",
    "buffer.max_frame_rate",
    "port.interface",
    "port.max_frame_rate",
    "port.finish_checksums",
    "port.reaction",
    "port.burst",
    "port.fabric_link",
    "keepalive",
];
/// Values that ask for nothing, besides `off` and `false`.
const NEUTRAL: [(&str, &str); 15] = [
    ("profile", "none"),
    ("version", "1"),
    ("queueing", "voq"),
    ("queueing", "output_fifo"),
    ("buffer.policy", "thresholds"),
    ("lldp", "true"),
    ("port.lldp", "true"),
    ("port.obey_pfc", "lossless"),
    ("obey_pfc", "true"),
    ("class.discard", "drop"),
    ("class.multipath", "hash"),
    ("class.unknown_unicast", "flood"),
    ("class.ecn.at", "dequeue"),
    ("retransmit", "go_back_n"),
    ("congestion_control", "none"),
];
/// Keys that are on unless the document turns them off.
const ON_BY_DEFAULT: [&str; 3] = ["lldp", "port.lldp", "obey_pfc"];

/// `carried` has dotted keys, each of which covers all below it. Those of any port, class or LAG
/// start with `port.`, `class.` or `lag.`.
pub(crate) fn note_uncarried(document: &Node, carried: &[&str], notes: &mut Notes) {
    let mut walk = Walk { carried, notes, software: IndexSet::new() };
    walk.visit(document, "", None);
    if !walk.software.is_empty() {
        let message = format!("keys that concern only Weir's software ({})", list(walk.software));
        notes.add(NoteKind::LeftOut, message);
    }
}

/// Real switches keep one FIFO for each port and class.
pub(crate) fn note_queueing(document: &Node, notes: &mut Notes) {
    if document.get("queueing").and_then(Node::as_str).is_none_or(|name| name.trim() == "voq") {
        let message = "`queueing` from voq to one FIFO for each port and class, where short flows \
                       wait longer; try settings that were tuned under voq with `queueing: output_fifo`";
        notes.add(NoteKind::Changed, message);
    }
}

struct Walk<'a> {
    carried: &'a [&'a str],
    notes: &'a mut Notes,
    software: IndexSet<String>,
}

impl Walk<'_> {
    /// `owner` is the port, class or LAG that `path` is within.
    fn visit(&mut self, map: &Node, path: &str, owner: Option<&str>) {
        for (key, node) in map.entries() {
            let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
            let kind = match &*path {
                "port_defaults" => {
                    self.visit(node, "port", None);
                    continue;
                }
                "ports" | "by_speed" => "port",
                "classes" | "port.classes" => "class",
                "lags" if !self.carried.contains(&"lags") => "lag",
                _ => {
                    self.judge(node, &path, owner);
                    continue;
                }
            };
            for (name, node) in node.entries() {
                self.visit(node, kind, Some(name));
            }
        }
    }

    fn judge(&mut self, node: &Node, path: &str, owner: Option<&str>) {
        let is_below =
            |key: &&str| key.strip_prefix(path).is_some_and(|rest| rest.starts_with('.'));
        if self.carried.contains(&path) || asks_nothing(node, path) {
            return;
        }
        let key = ["port.", "class.", "lag."].iter().find_map(|kind| path.strip_prefix(kind));
        let key = key.unwrap_or(path);
        if SOFTWARE.contains(&path) {
            self.software.insert(key.into());
        } else if matches!(node.value, Value::Map(_))
            && self.carried.iter().chain(&SOFTWARE).any(is_below)
        {
            self.visit(node, path, owner);
        } else if let Some(owner) = owner {
            self.notes.about(owner, NoteKind::LeftOut, format!("`{key}`"));
        } else {
            self.notes.add(NoteKind::LeftOut, format!("`{key}`"));
        }
    }
}

fn asks_nothing(node: &Node, path: &str) -> bool {
    let Some(text) = node.as_str() else { return matches!(node.value, Value::Empty) };
    let word = match node.read::<bool>() {
        Ok(flag) => flag.to_string(),
        Err(_) => text.trim().to_lowercase(),
    };
    NEUTRAL.contains(&(path, &word))
        || matches!(&*word, "false" | "off") && !ON_BY_DEFAULT.contains(&path)
}
