//! A slider or a switch: a setting, and the values that it stops at.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use ts_rs::TS;
use weir_config::yaml::{Node, inline, split_path};

use super::value::{compare, differing_keys, is_same, truth};

/// A control keeps the odd values that it has had, up to this many stops.
const MOST_STOPS: usize = 40;
/// Each end of the marking curve pushes the other along when it is moved past it.
const PUSHES: [(&str, &str, Ordering); 2] =
    [("ecn.min", "ecn.max", Ordering::Greater), ("ecn.max", "ecn.min", Ordering::Less)];

#[derive(Clone, Debug, Default, Deserialize, Serialize, TS)]
pub struct Control {
    pub key: String,
    pub group: String,
    pub label: String,
    pub help: String,
    pub stops: Vec<Stop>,
    /// The present stop. None where the setting does not apply, as alpha under a static limit.
    pub at: Option<usize>,
    /// False while what it belongs to is off.
    pub is_enabled: bool,
    /// Its value where the settings have none.
    #[serde(skip)]
    pub default: Value,
}

#[derive(Clone, Debug, Deserialize, Serialize, TS)]
pub struct Stop {
    pub label: String,
    #[serde(skip)]
    pub value: Value,
    /// The `KEY=VALUE` settings that move the control here.
    pub set: Vec<String>,
}

impl Stop {
    pub(crate) fn named(label: &str, value: Value) -> Self {
        Self { label: label.into(), value, set: Vec::new() }
    }

    pub(crate) fn of(value: Value) -> Self {
        match &value {
            Value::Bool(is_on) => Self::named(if *is_on { "on" } else { "off" }, value),
            _ => Self::named(&inline(&value), value),
        }
    }
}

impl Control {
    /// Moves each control to where `settings` has it. It keeps the stops that it had `before`.
    pub(crate) fn follow_all(controls: &mut [Self], before: &[Self], settings: &Node) {
        for control in controls.iter_mut() {
            let old =
                before.iter().find(|old| old.key == control.key && old.stops.len() < MOST_STOPS);
            if let Some(old) = old {
                control.stops.clone_from(&old.stops);
            }
            control.follow(settings);
        }
        for index in 0..controls.len() {
            let partner = controls[index].partner(controls, settings);
            let Self { key, stops, .. } = &mut controls[index];
            for stop in stops {
                let pushed = partner
                    .iter()
                    .filter(|(_, value, side)| compare(&stop.value, value) == Some(*side));
                let keys = [&*key].into_iter().chain(pushed.map(|(partner_key, ..)| partner_key));
                stop.set = keys.map(|key| format!("{key}={}", inline(&stop.value))).collect();
            }
        }
    }

    pub(crate) fn value_in(&self, settings: &Node) -> Value {
        settings.at(&split_path(&self.key)).map_or_else(|| self.default.clone(), Node::to_json)
    }

    /// What this one among `all` makes of a wish for `value`: a stop, a quantity between two
    /// stops, a place to which it can be pushed, or a map whose other controls have been moved.
    pub(crate) fn offer(&self, value: &Value, all: &[Self]) -> Option<Value> {
        let Some(stop) = self.find(value).map(|index| &self.stops[index].value) else {
            let is_pushed = self.pushed(all).is_some_and(|(other, _)| other.spans(value));
            return (self.spans(value) || is_pushed).then(|| value.clone());
        };
        let moved = differing_keys(stop, value);
        let is_offered = |key: &String| {
            let part = all.iter().find(|control| control.key == format!("{}.{key}", self.key));
            part.is_some_and(|part| part.offer(&value[key], all).is_some())
        };
        moved.iter().all(is_offered).then(|| if moved.is_empty() { stop } else { value }.clone())
    }

    fn spans(&self, value: &Value) -> bool {
        let sides = || self.stops.iter().filter_map(|stop| compare(&stop.value, value));
        sides().any(Ordering::is_le) && sides().any(Ordering::is_ge)
    }

    fn pushed<'a>(&self, all: &'a [Self]) -> Option<(&'a Self, Ordering)> {
        PUSHES.into_iter().find_map(|(own, other, side)| {
            let key = format!("{}{other}", self.key.strip_suffix(own)?);
            Some((all.iter().find(|control| control.key == key)?, side))
        })
    }

    fn partner(&self, all: &[Self], settings: &Node) -> Option<(String, Value, Ordering)> {
        self.pushed(all).map(|(other, side)| (other.key.clone(), other.value_in(settings), side))
    }

    /// A switch such as `ecn` has one stop that is a map, which stands for any map.
    fn find(&self, value: &Value) -> Option<usize> {
        let mut maps = (0..self.stops.len()).filter(|&index| self.stops[index].value.is_object());
        let only_map = maps.next().filter(|_| maps.next().is_none() && value.is_object());
        self.stops.iter().position(|stop| is_same(&stop.value, value)).or(only_map)
    }

    fn follow(&mut self, settings: &Node) {
        let (value, path) = (self.value_in(settings), split_path(&self.key));
        let parent = settings.at(&path[..path.len() - 1]).map(Node::to_json);
        self.is_enabled = parent.is_none_or(|parent| truth(&parent) != Some(false));
        self.at = self.find(&value);
        match self.at {
            // Turned off and on again, it is as it was.
            Some(at) => self.stops[at].value = value,
            None if value.is_null() => {}
            None => {
                let sides = || self.stops.iter().map(|stop| compare(&stop.value, &value));
                let after_lower =
                    sides().rposition(|side| side == Some(Ordering::Less)).map(|index| index + 1);
                let higher = sides().position(|side| side == Some(Ordering::Greater));
                let at = after_lower.or(higher).unwrap_or(self.stops.len());
                self.stops.insert(at, Stop::of(value));
                self.at = Some(at);
            }
        }
    }
}
