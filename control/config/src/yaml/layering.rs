//! Lays one document over another. The rules go by where a map stands, so that a name which a user
//! chose is never taken for a key.

use indexmap::IndexMap;

use super::{Node, Value};

/// What the keys of a map are.
#[derive(Clone, Copy, PartialEq)]
enum Keys {
    Settings,
    OfClass,
    OfTraffic,
    /// Users' names, each for a map with these keys.
    Names(&'static Keys),
    /// Users' text, here and below.
    Text,
}

impl Keys {
    fn below(self, key: &str) -> Self {
        match (self, key) {
            (Self::Names(keys), _) => *keys,
            (Self::Text, _) => Self::Text,
            (_, "classes") => Self::Names(&Self::OfClass),
            (_, "traffic") => Self::Names(&Self::OfTraffic),
            (_, "ports" | "switches" | "hosts") => Self::Names(&Self::Settings),
            (_, "routes" | "gateways" | "static_macs" | "static_neighbors" | "lesson") => {
                Self::Text
            }
            _ => Self::Settings,
        }
    }

    /// The usual spelling of a key that has several.
    fn respell(self, key: &str) -> Option<&'static str> {
        match (self, key) {
            (Self::Settings, "aging") => Some("ageing"),
            (Self::Settings, "address") => Some("addresses"),
            (Self::Settings, "static_neighbours") => Some("static_neighbors"),
            (Self::OfTraffic, "on" | "host") => Some("from"),
            _ => None,
        }
    }

    /// A key that is written in two spellings stays so, for the reader to refuse.
    fn respell_all(self, entries: &mut IndexMap<String, Node>) {
        for index in 0..entries.len() {
            let usual = entries.get_index(index).and_then(|(key, _)| self.respell(key));
            if let Some(usual) = usual {
                let _ = entries.replace_index(index, usual.into());
            }
        }
    }
}

impl Node {
    /// Lays `over` on top: maps merge, and anything else replaces.
    pub fn merge(&mut self, over: Self) {
        self.merge_as(Keys::Settings, over);
    }

    /// With each key in its usual spelling.
    pub fn respelled(self) -> Self {
        self.respelled_as(Keys::Settings)
    }

    fn respelled_as(mut self, keys: Keys) -> Self {
        self.respell(keys);
        self
    }

    fn respell(&mut self, keys: Keys) {
        if let Value::Map(entries) = &mut self.value {
            keys.respell_all(entries);
            for (key, node) in entries {
                node.respell(keys.below(key));
            }
        }
    }

    fn merge_as(&mut self, keys: Keys, over: Self) {
        let (Value::Map(base), Value::Map(_)) = (&mut self.value, &over.value) else {
            match over.value {
                // So that an error about what an empty file lacks names that file.
                Value::Empty if over.origin.line == 0 => self.origin = over.origin,
                Value::Empty => {}
                _ => *self = over.respelled_as(keys),
            }
            return;
        };
        // A class is strict or weighted, and the later layer says which.
        if keys == Keys::OfClass && over.get("weight").is_some() {
            base.shift_remove("strict");
        }
        if keys == Keys::OfClass
            && over.get("strict").is_some_and(|strict| strict.read().unwrap_or(false))
        {
            base.shift_remove("weight");
        }
        let Value::Map(mut entries) = over.value else { return };
        keys.respell_all(base);
        keys.respell_all(&mut entries);
        for (key, node) in entries {
            // A limit is a choice between forms, and merging two would make neither.
            let is_choice = match keys {
                Keys::OfClass => matches!(&*key, "limit" | "egress_limit"),
                _ => keys == Keys::Settings && key == "profile",
            };
            let is_replaced = is_choice && !matches!(node.value, Value::Empty);
            let below = keys.below(&key);
            match base.get_mut(&key) {
                Some(existing) if !is_replaced => existing.merge_as(below, node),
                _ => _ = base.insert(key, node.respelled_as(below)),
            }
        }
        self.origin = over.origin;
    }
}

/// The path with each key in its usual spelling.
pub(crate) fn respell_path(mut path: Vec<String>) -> Vec<String> {
    let mut keys = Keys::Settings;
    for key in &mut path {
        if let Some(usual) = keys.respell(key) {
            *key = usual.into();
        }
        keys = keys.below(key);
    }
    path
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_merges(base: &str, over: &str, expected: &str) {
        let [mut base, over, expected] =
            [base, over, expected].map(|text| Node::from_text("", text).unwrap());
        base.merge(over);
        assert_eq!(base.to_json(), expected.to_json());
    }

    #[test]
    fn a_users_names_follow_no_rule() {
        for section in ["traffic", "ports", "classes", "hosts", "switches"] {
            let within = |text| format!("{section}: {text}");
            assert_merges(
                &within("{limit: {a: 1}, strict: {a: 1}, ageing: {a: 1}, from: {a: 1}}"),
                &within("{limit: {b: 2}, weight: {b: 2}, aging: {b: 2}, on: {b: 2}}"),
                &within(
                    "{limit: {a: 1, b: 2}, strict: {a: 1}, ageing: {a: 1}, from: {a: 1}, \
                     weight: {b: 2}, aging: {b: 2}, on: {b: 2}}",
                ),
            );
        }
    }

    #[test]
    fn a_class_keeps_one_form_of_its_limit_and_its_service() {
        assert_merges(
            "ports: {classes: {classes: {limit: {limit: {alpha: 1}, strict: true}}}}",
            "ports: {classes: {classes: {limit: {limit: {static: 1}, weight: 2}}}}",
            "ports: {classes: {classes: {limit: {limit: {static: 1}, weight: 2}}}}",
        );
    }

    #[test]
    fn other_spellings_layer_as_one_key() {
        assert_merges("mac_table: {ageing: 1}", "mac_table: {aging: 2}", "mac_table: {ageing: 2}");
        assert_merges(
            "traffic: {a: {on: 1}}",
            "traffic: {a: {host: 2}}",
            "traffic: {a: {from: 2}}",
        );
        assert_merges(
            "{static_neighbours: {a: 1}, ports: {p: {address: 1}}}",
            "{static_neighbors: {b: 2}, ports: {p: {addresses: 2}}}",
            "{static_neighbors: {a: 1, b: 2}, ports: {p: {addresses: 2}}}",
        );
    }
}
