//! A lab's document with its defaults filled in, and as YAML that runs from any folder.

use weir_control::switch::{PROFILES, write_out};
use weir_control::yaml::{Error, Node, Value, inline, to_yaml};

use crate::file::HostFile;
use crate::plan::Lab;

/// A lab's document with what its controls show filled in: the profile's and the preset's values.
pub(crate) fn written_out(document: &Node) -> Result<Node, Error> {
    let host: HostFile =
        document.get("host").map_or_else(|| Ok(HostFile::default()), Node::read)?;
    let dcqcn = host.dcqcn_parameters();
    let preset = [
        ("g", dcqcn.g.to_string()),
        ("additive_increase", dcqcn.additive_increase.to_string()),
        ("increase_period", dcqcn.increase_period.to_string()),
        ("cnp_interval", dcqcn.cnp_interval.to_string()),
    ];
    let preset = preset.map(|(key, text)| (key.into(), Node::scalar(text, &document.origin)));
    let mut whole = Node::map(preset, &document.origin).under("host.dcqcn");
    whole.merge(document.clone());
    let switch = write_out(whole.take("switch").into_iter().collect())?;
    whole.merge(switch.under("switch"));
    Ok(whole)
}

/// The value that the lab, its switches' profile or its hosts' preset gives a key, if any does.
pub(crate) fn present_value(document: &Node, path: &[String]) -> Option<String> {
    let whole = written_out(document).ok()?;
    let inherited = || match path {
        [section, _, keys @ ..] if section == "switches" => {
            let layers = document.get("switch").into_iter().chain(document.at(&path[..2]));
            write_out(layers.cloned().collect()).ok()?.at(keys).cloned()
        }
        _ => None,
    };
    whole.at(path).cloned().or_else(inherited).map(|it| inline(&it.to_json()))
}

impl Lab {
    /// A file that runs as this lab does. A lesson keeps only its goal, as `expect`.
    pub(crate) fn yaml(&self) -> String {
        let mut document = self.document.clone();
        if document.take("lesson").is_some() {
            let lines =
                self.expectations.iter().map(|it| Node::scalar(it.text(), &document.origin));
            document.merge(Node::list(lines, &document.origin).under("expect"));
        }
        if self.ground.seed != 1 || document.get("seed").is_some() {
            document.merge(Node::scalar(self.ground.seed, &document.origin).under("seed"));
        }
        portable_yaml(document)
    }
}

pub(crate) fn portable_yaml(mut document: Node) -> String {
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
