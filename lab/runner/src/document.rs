//! A lab's document with its defaults filled in, and as YAML that runs from any folder.

use std::ops::Range;

use weir_config::switch::check::path_key;
use weir_config::switch::{Document, profile_in_place, write_out};
use weir_config::yaml::{Error, Node, Value, inline, split_path, to_yaml};
use weir_pipeline::units::{Duration, Rate};
use weir_quantity::Text;
use weir_sim::congestion::Tunable;
use weir_sim::setup::LinkSetup;

use crate::fabric::Fabric;
use crate::file::{EventFile, HostFile};
use crate::plan::{Lab, Sizes};

/// A lab's document with what its controls show filled in: the fabric's, profile's and preset's
/// values.
pub fn written_out(document: &Node) -> Result<Node, Error> {
    let document = &Fabric::fill_in(document.clone())?;
    let host: HostFile =
        document.get("host").map_or_else(|| Ok(HostFile::default()), HostFile::read)?;
    let speed = document.get("link").and_then(|link| link.get("speed")?.read::<Text<Rate>>().ok());
    let speed = speed.map_or(LinkSetup::default().speed, |speed| speed.0);
    let mut whole = Node::map([], &document.origin);
    for (_, name, keys) in host.algorithms.all() {
        for Tunable { key, value, .. } in keys.tunables(speed) {
            whole.merge(Node::scalar(value, &document.origin).under(&format!("host.{name}.{key}")));
        }
    }
    whole.merge(document.clone());
    let switch = write_out(whole.take("switch").into_iter().collect())?;
    whole.merge(switch.under("switch"));
    Ok(whole)
}

/// A lab's document with its fabric's value for each key that it leaves out.
pub fn with_fabric(document: &Node) -> Result<Node, Error> {
    Fabric::fill_in(document.clone())
}

/// The value that the lab, its switches' profile or its hosts' preset gives a key, if any does.
pub(crate) fn present_value(document: &Node, path: &[String]) -> Option<String> {
    let whole = written_out(document).ok()?;
    let inherited = || match path {
        [section, _, keys @ ..] if section == "switches" => {
            let document = Fabric::fill_in(document.clone()).ok()?;
            let layers = document.get("switch").into_iter().chain(document.at(&path[..2]));
            write_out(layers.cloned().collect()).ok()?.at(keys).cloned()
        }
        _ => None,
    };
    whole.at(path).cloned().or_else(inherited).map(|node| inline(&node.to_json()))
}

impl Lab {
    /// A file that runs as this lab does. A lesson keeps only its goal, as `expect`.
    pub fn yaml(&self) -> String {
        let mut document = self.document.clone();
        if document.take("lesson").is_some() {
            let lines = self
                .expectations
                .iter()
                .map(|expectation| Node::scalar(expectation.text(), &document.origin));
            document.merge(Node::list(lines, &document.origin).under("expect"));
        }
        if self.fixed.layout.seed != 1 || document.get("seed").is_some() {
            document.merge(Node::scalar(self.fixed.layout.seed, &document.origin).under("seed"));
        }
        portable_yaml(document)
    }
}

pub fn portable_yaml(mut document: Node) -> String {
    for (key, node) in files_named(&document) {
        if let Some(portable) = in_place(&key, &node) {
            document.merge(portable.under(&key));
        }
    }
    // A key with nothing after it would be written as a map, and some are lists.
    if let Value::Map(sections) = &mut document.value {
        sections.retain(|_, section| !matches!(section.value, Value::Empty));
    }
    to_yaml(&document.to_json())
}

/// What can stand for one of [`files_named`] in any folder: its settings or, for a capture or a
/// table of flows, its full path.
pub fn in_place(key: &str, name: &Node) -> Option<Node> {
    if key.ends_with(".profile") {
        profile_in_place(&name.clone().under("profile")).ok()?
    } else if key.ends_with(".sizes") {
        Some(Sizes::read(name).ok()?.rows(&name.origin))
    } else {
        let path = std::path::absolute(name.origin.resolve(name.as_str()?.trim())).ok()?;
        Some(Node::scalar(path.display(), &name.origin))
    }
}

/// Each dotted key whose value is the name of a file.
pub fn files_named(document: &Node) -> Vec<(String, Node)> {
    let each = |section: &'static str| {
        let entries = document.get(section).into_iter().flat_map(Node::entries);
        entries.map(move |(name, node)| (format!("{section}.{}", path_key(name)), node))
    };
    let switches = document
        .get("switch")
        .map(|node| ("switch".into(), node))
        .into_iter()
        .chain(each("switches"));
    let profiles =
        switches.filter(|(_, node)| Document::needs_a_file(node)).map(|switch| (switch, "profile"));
    let data = each("traffic")
        .flat_map(|entry| ["sizes", "pcap", "flows"].map(|key| (entry.clone(), key)));
    // A table of flows may be written in place.
    let is_a_name = |value: &&Node| value.as_str().is_some_and(|text| !text.trim().contains('\n'));
    let named = |((owner, node), key): ((String, &Node), &str)| {
        Some((format!("{owner}.{key}"), node.get(key).filter(is_a_name)?.clone()))
    };
    profiles.chain(data).filter_map(named).collect()
}

/// Each key that an event sets, and from when until when.
pub(crate) fn keys_of_events(document: &Node) -> Vec<(Vec<String>, Range<Duration>)> {
    let mut keys = Vec::new();
    for node in document.get("events").map_or(&[][..], Node::items) {
        let Ok(EventFile { at, length, set: Some(set), .. }) = node.read() else { continue };
        let end = length.map_or(Duration::MAX, |length| at.0 + length.0);
        keys.extend(set.keys().map(|key| (split_path(key), at.0..end)));
    }
    keys
}
