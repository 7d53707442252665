//! The document that a switch runs, as something to edit, print and compare.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{SwitchConfig, profiles};
use crate::yaml::{Error, Node, Origin, Value, inline, respell_path, split_path, unknown_name};

/// A valid document that needs no file: its profile is a built-in one.
#[derive(Clone, Debug)]
pub struct Document {
    own: Node,
    config: SwitchConfig,
    /// With the profile's settings written out.
    whole: Node,
}

/// One setting that two documents have differently.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Difference {
    pub key: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

impl Document {
    /// Merges `layers`, and any profile that is a file.
    pub fn new(layers: Vec<Node>) -> Result<Self, Error> {
        let whole = profiles::write_out(layers.clone())?;
        let merged = layers.into_iter().reduce(|mut all, layer| {
            all.merge(layer);
            all
        });
        let own = merged.filter(|own| !profiles::names_a_file(own)).unwrap_or(whole).respelled();

        let mut whole = profiles::lay_under(vec![own.clone()])?;
        whole.take("profile");
        let mut ordered = Node::scalar(profiles::BOTTOM, &Origin::nowhere("")).under("profile");
        ordered.merge(Node::map(
            whole.take("ports").map(|ports| ("ports".into(), ports)),
            &whole.origin,
        ));
        ordered.merge(whole);
        Ok(Self { config: SwitchConfig::new(own.clone())?, own, whole: ordered })
    }

    /// Like [`Self::new`] for what a client sent, which may not make the switch read a file.
    pub fn from_client(layers: Vec<Node>) -> Result<Self, Error> {
        match layers.iter().find(|layer| profiles::names_a_file(layer)) {
            Some(layer) => Err(layer.error(&["profile"], profiles::only_built_in(layer))),
            None => Self::new(layers),
        }
    }

    /// Whether a running switch would refuse `layer` for the file that it names as its profile.
    pub fn needs_a_file(layer: &Node) -> bool {
        profiles::names_a_file(layer)
    }

    /// Lays each `KEY=VALUE` over the whole document. Only another `profile` brings back what that
    /// lacks.
    pub fn with(&self, assignments: &[String]) -> Result<Self, Error> {
        let (mut own, mut whole) = (self.own.clone(), self.whole.clone());
        for assignment in assignments {
            let change = Node::from_assignment(assignment)?.respelled();
            let path = split_path(assignment.split('=').next().unwrap_or_default().trim());
            let path = respell_path(path);
            if path == ["profile"] {
                whole = Self::from_client(vec![own.clone(), change.clone()])?.whole;
            } else if change.at(&path).is_some() {
                whole.merge(change.clone());
            } else if path.len() > 2 && path[0] == "ports" && whole.take_at(&path).is_some() {
                // The port inherits again.
                own.take_at(&path);
                continue;
            } else {
                check_removable(&whole, &path).map_err(|error| error.or_at(&change.origin))?;
                whole.merge(change.clone());
            }
            own.merge(change);
        }
        Ok(Self { config: SwitchConfig::new(whole.clone())?, own, whole })
    }

    pub fn config(&self) -> &SwitchConfig {
        &self.config
    }

    pub fn tree(&self) -> &Node {
        &self.whole
    }

    /// Every setting, the profile's included.
    pub fn whole(&self) -> Json {
        to_json(&self.whole, &[], false)
    }

    /// What was written, over its built-in profile, as JSON that reads the same.
    pub fn own(&self) -> Json {
        to_json(&self.own, &[], true)
    }

    pub fn differences(&self, new: &Self) -> Vec<Difference> {
        Difference::between(&self.whole(), &new.whole())
    }
}

impl Difference {
    pub fn between(old: &Json, new: &Json) -> Vec<Self> {
        let mut all = BTreeMap::<String, [Option<String>; 2]>::new();
        for (side, document) in [old, new].into_iter().enumerate() {
            visit_leaves(document, "", &mut |key, text| {
                all.entry(key).or_default()[side] = Some(text)
            });
        }
        // An empty map that gains or loses its keys is no change of its own.
        let keys: Vec<_> = all.keys().cloned().collect();
        let is_parent = |key: &str| {
            let prefix = format!("{key}.");
            keys.get(keys.partition_point(|other| *other < prefix))
                .is_some_and(|other| other.starts_with(&prefix))
        };
        all.retain(|key, [old, new]| {
            old != new
                && !(old.as_ref().or(new.as_ref()).is_some_and(|text| text == "{}")
                    && is_parent(key))
        });
        all.into_iter().map(|(key, [old, new])| Self { key, old, new }).collect()
    }
}

/// Refuses to remove what is neither there nor inherited by a port.
fn check_removable(whole: &Node, path: &[String]) -> Result<(), Error> {
    let inherited = path
        .get(2..)
        .filter(|rest| path[0] == "ports" && !rest.is_empty() && whole.at(&path[..2]).is_some())
        .and_then(|rest| {
            whole.get("port_defaults").and_then(|defaults| defaults.at(rest)).or(whole.at(rest))
        });
    let Some(depth) =
        (1..=path.len()).find(|&depth| whole.at(&path[..depth]).or(inherited).is_none())
    else {
        return Ok(());
    };
    let known = whole
        .at(&path[..depth - 1])
        .into_iter()
        .flat_map(Node::entries)
        .map(|(key, _)| key.as_str());
    Err(Error::new(format!(
        "nothing to remove: {}",
        unknown_name("setting", &path[depth - 1], known)
    )))
}

/// `path` leads to `node`. A `null` stays where it still has something to remove: within a port,
/// and everywhere if `has_profile`.
fn to_json(node: &Node, path: &[&str], has_profile: bool) -> Json {
    match &node.value {
        Value::Null | Value::Empty | Value::Scalar(_) => node.to_json(),
        Value::List(items) => items.iter().map(|item| to_json(item, path, has_profile)).collect(),
        Value::Map(entries) => {
            let is_kept = |(_, node): &(_, &Node)| match node.value {
                Value::Null => {
                    has_profile || matches!(path, ["ports", _, ..] | ["port_defaults", ..])
                }
                Value::Empty => path == ["ports"],
                _ => true,
            };
            let entry = |(key, node): (&String, _)| {
                (key.clone(), to_json(node, &[path, &[key]].concat(), has_profile))
            };
            entries.iter().filter(is_kept).map(entry).collect::<Map<_, _>>().into()
        }
    }
}

fn visit_leaves(value: &Json, path: &str, visit: &mut impl FnMut(String, String)) {
    let Some(entries) = value.as_object().filter(|entries| !entries.is_empty()) else {
        return visit(path.into(), inline(value));
    };
    for (key, value) in entries {
        let key = if key.contains('.') { format!("\"{key}\"") } else { key.clone() };
        visit_leaves(value, &if path.is_empty() { key } else { format!("{path}.{key}") }, visit);
    }
}
