//! A lab's settings as they stand, and a lab as YAML that runs from any folder.

use weir_control::switch::{Document, PROFILES};
use weir_control::yaml::{Node, Value, inline, to_yaml};

/// The value that the lab or its switches' profile gives a key, if either does.
pub(super) fn present_value(document: &Node, path: &[String]) -> Option<String> {
    if let Some(node) = document.at(path) {
        return Some(inline(&node.to_json()));
    }
    let (own, keys) = match path {
        [section, keys @ ..] if section == "switch" => (None, keys),
        [section, _, keys @ ..] if section == "switches" => (document.at(&path[..2]), keys),
        _ => return None,
    };
    // A switch's document is not valid without a port.
    let port = Node::from_assignment("ports.any={}").ok()?;
    let layers = [&port].into_iter().chain(document.get("switch")).chain(own).cloned();
    let whole = Document::new(layers.collect()).ok()?.whole();
    keys.iter().try_fold(&whole, |value, key| value.get(key)).map(inline)
}

pub(super) fn write(mut document: Node, description: &str) -> String {
    document.merge(Node::scalar(description, &document.origin).under("description"));
    let is_file = |name: &str| PROFILES.iter().all(|(built_in, _)| *built_in != name);
    let anchor_profile = |switch: &mut Node| {
        anchor(switch.get_mut("profile").filter(|it| it.as_str().is_some_and(is_file)));
    };
    document.get_mut("switch").into_iter().for_each(anchor_profile);
    values_of(document.get_mut("switches")).for_each(anchor_profile);
    for entry in values_of(document.get_mut("traffic")) {
        ["sizes", "pcap"].into_iter().for_each(|key| anchor(entry.get_mut(key)));
    }
    // A key with nothing after it would be written as a map, and some are lists.
    if let Value::Map(sections) = &mut document.value {
        sections.retain(|_, section| !matches!(section.value, Value::Empty));
    }
    to_yaml(&document.to_json())
}

fn values_of(map: Option<&mut Node>) -> impl Iterator<Item = &mut Node> {
    let entries = map.and_then(|map| match &mut map.value {
        Value::Map(entries) => Some(entries.values_mut()),
        _ => None,
    });
    entries.into_iter().flatten()
}

/// A relative path starts beside the lab's file, which is not where the new one will be.
fn anchor(node: Option<&mut Node>) {
    if let Some(Node { value: Value::Scalar(text), origin }) = node
        && let Ok(path) = std::path::absolute(origin.resolve(text.trim()))
    {
        *text = path.display().to_string();
    }
}
