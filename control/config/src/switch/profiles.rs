//! Profiles: the documents that a switch's own is laid over.

use crate::yaml::{Error, Node, Value, unknown_name};

macro_rules! profiles {
    ($($name:literal),*) => {
        &[$(($name, include_str!(concat!("../../../../configs/profiles/", $name, ".yaml")))),*]
    };
}

/// The built-in profiles, by name.
pub const PROFILES: &[(&str, &str)] = profiles!(
    "roce",
    "sonic",
    "dcqcn-paper",
    "pfc-only",
    "lossy",
    "long-haul",
    "credit",
    "spray",
    "scheduled",
    "none"
);
/// The profile of a switch that names none.
const DEFAULT: &str = "roce";
/// The profile under every other.
pub(super) const BOTTOM: &str = "none";
const MAX_CHAIN: usize = 8;
/// What belongs to one switch, and so is left out when its file serves as another's profile.
const WIRING: [&str; 10] = [
    "name",
    "ports",
    "lags",
    "mirrors",
    "static_macs",
    "router_mac",
    "gateways",
    "routes",
    "static_neighbors",
    "static_neighbours",
];

/// What a profile decides, and so what gives way when a running switch is given another.
const POLICY: [&[&str]; 11] = [
    &["profile"],
    &["classes"],
    &["by_speed"],
    &["buffer", "policy"],
    &["watchdog"],
    &["queueing"],
    &["trimming"],
    &["scheduled"],
    &["buffer", "shared"],
    &["buffer", "cell"],
    &["buffer", "headroom_pool"],
];

/// Whether the document can only be a profile. A switch's file that has lost its ports, as one that
/// was cut short has, must not pass for one.
pub fn is_profile(document: &Node) -> bool {
    let has = |key: &str| document.get(key).is_some();
    !WIRING.into_iter().any(has) && POLICY.iter().any(|path| has(path[0]))
}

/// What a switch keeps of its written-out document when it takes another profile: its wiring, and
/// how it runs on its machine.
pub fn without_policy(mut whole: Node) -> Node {
    for path in POLICY {
        whole.take_at(&Vec::from_iter(path.iter().map(|&key| key.into())));
    }
    whole
}

/// Merges `layers` over their profile, and that over its own.
pub(super) fn lay_under(mut layers: Vec<Node>) -> Result<Node, Error> {
    for layer in &layers {
        if matches!(layer.value, Value::Scalar(_) | Value::List(_)) {
            return Err(layer.error(&[], "expected a switch's settings, such as `ports:`"));
        }
    }
    let named = layers.iter().rev().find_map(|layer| layer.get("profile"));
    let mut profile = named.map_or_else(|| built_in(DEFAULT), load)?;
    for _ in 0..MAX_CHAIN {
        let next = profile.get("profile").map(load).transpose()?;
        layers.insert(0, profile);
        let Some(next) = next else {
            let mut tree = built_in(BOTTOM)?;
            for layer in layers {
                tree.merge(layer);
            }
            return Ok(tree);
        };
        profile = next;
    }
    Err(profile.error(&["profile"], "the profiles name each other in a circle"))
}

/// `layers` with their profile's settings written out, so that they need no other.
pub fn write_out(layers: Vec<Node>) -> Result<Node, Error> {
    let mut whole = lay_under(layers)?;
    whole.merge(Node::scalar(BOTTOM, &whole.origin).under("profile"));
    Ok(whole)
}

pub(super) fn names_a_file(layer: &Node) -> bool {
    let name = layer.get("profile").and_then(Node::as_str);
    name.is_some_and(|name| PROFILES.iter().all(|(each, _)| *each != name.trim()))
}

/// Why a running switch refuses this layer's profile.
pub(super) fn only_built_in(layer: &Node) -> String {
    let name = layer.get("profile").and_then(Node::as_str).unwrap_or_default();
    let unknown = unknown_name("built-in profile", name, PROFILES.iter().map(|(name, _)| *name));
    format!("{unknown} (`weir apply` can use a profile that is a file)")
}

fn load(name: &Node) -> Result<Node, Error> {
    let place = |error: Error| error.or_at(&name.origin);
    if let Value::Map(_) = name.value {
        // So that whoever may not name a file cannot do so one level down.
        if names_a_file(name) {
            let message = "a profile that is written in place cannot name a file";
            return Err(name.error(&["profile"], message).within("profile"));
        }
        return Ok(without_wiring(name.clone()));
    }
    let text: String = name.read().map_err(|error| error.within("profile"))?;
    let path = name.origin.resolve(&text);
    let is_built_in = PROFILES.iter().any(|(name, _)| *name == text);
    if !is_built_in && (path.exists() || text.contains(['/', '.'])) {
        return Node::from_file(&path).map(without_wiring).map_err(place);
    }
    built_in(&text).map_err(|error| place(error.within("profile")))
}

/// Without what belongs to one switch, such as its ports and addresses.
pub fn without_wiring(mut profile: Node) -> Node {
    for key in WIRING {
        profile.take(key);
    }
    profile
}

/// The settings of the file that `layer` names as its profile, and of any that this names, in a
/// form that can stand in that name's place.
pub fn profile_in_place(layer: &Node) -> Result<Option<Node>, Error> {
    lay_under(vec![layer.clone()])?;
    let Some(name) = layer.get("profile").filter(|_| names_a_file(layer)) else { return Ok(None) };
    let mut profile = load(name)?;
    if let Some(below) = profile_in_place(&profile)? {
        profile.merge(below.under("profile"));
    }
    Ok(Some(profile))
}

fn built_in(name: &str) -> Result<Node, Error> {
    let names = PROFILES.iter().map(|(name, _)| *name);
    let (_, text) = PROFILES
        .iter()
        .find(|(each, _)| *each == name)
        .ok_or_else(|| Error::new(unknown_name("profile", name, names)))?;
    Node::from_text(&format!("profile {name}"), text)
}
