//! The part of a tuned lab that a switch can take as its profile.

use weir_config::Failure;
use weir_config::switch::{Document, without_wiring, write_out};
use weir_config::yaml::{Node, to_yaml};

use super::axis::Axis;
use crate::fabric::Fabric;
use crate::plan::Lab;

/// Which settings of a lab make the profile.
pub(super) struct Scope {
    /// The one switch whose own settings are varied, which go over those of all switches.
    switch: Option<String>,
    /// The varied keys, and the settings of single switches and ports, that no profile can hold.
    pub(super) left_out: Vec<String>,
}

impl Scope {
    /// Fails, with the reason, if the search can give no profile.
    pub(super) fn new(axes: &[Axis]) -> Result<Self, String> {
        let (mut switch, mut left_out) = (None, Vec::new());
        for axis in axes {
            let path = axis.path();
            let path: Vec<_> = path.iter().map(String::as_str).collect();
            match path[..] {
                ["switch", "ports", ..] | ["switches", _, "ports", ..] => {
                    left_out.push(axis.key.clone())
                }
                ["switch", ..] | ["fabric"] => {}
                ["switches", name, ..] => {
                    if let Some(other) =
                        switch.replace(name.to_owned()).filter(|other| other != name)
                    {
                        return Err(format!(
                            "a profile is for one switch, and both {other} and {name} are varied"
                        ));
                    }
                }
                _ => left_out.push(axis.key.clone()),
            }
        }
        if left_out.len() == axes.len() {
            return Err(
                "no varied key is one that a profile has; those start with `switch.`".into()
            );
        }
        Ok(Self { switch, left_out })
    }

    /// As YAML that needs no other file.
    pub(super) fn profile(&mut self, lab: Node) -> Result<String, Failure> {
        let draft = Lab::draft(lab.clone(), &[])?;
        if let [only] = Vec::from_iter(draft.topology().switches())[..] {
            self.switch = Some(draft.topology().name(only).into());
        }
        let lab = Fabric::fill_in(lab)?;
        let own = self.switch.as_ref().and_then(|name| lab.get("switches")?.get(name));
        self.name_the_rest(&lab);
        let layers: Vec<_> = lab.get("switch").into_iter().chain(own).cloned().collect();
        // Without a word of its own, a profile would be laid over `none`, and a switch over `roce`.
        let mut profile = Node::scalar("roce", &lab.origin).under("profile");
        for layer in layers.clone() {
            profile.merge(layer);
        }
        if Document::needs_a_file(&profile) {
            profile = write_out(layers)?;
        }
        // In a lab each link has its own, so this one was never tried.
        profile.take_at(&["port_defaults".into(), "cable".into()]);
        Ok(to_yaml(&without_wiring(profile).to_json()))
    }

    /// Names what the lab says of single switches and ports, and the profile cannot.
    fn name_the_rest(&mut self, lab: &Node) {
        let ports = |layer: &Node, key: &str| layer.get("ports").map(|_| format!("{key}.ports"));
        let switches = lab.get("switches").into_iter().flat_map(Node::entries);
        let rest = switches.filter_map(|(name, own)| {
            let key = format!("switches.{name}");
            if self.switch.as_ref() == Some(name) { ports(own, &key) } else { Some(key) }
        });
        let rest = Vec::from_iter(
            lab.get("switch").and_then(|all| ports(all, "switch")).into_iter().chain(rest),
        );
        self.left_out
            .retain(|varied| !rest.iter().any(|key| varied.starts_with(&format!("{key}."))));
        self.left_out.extend(rest);
    }
}
