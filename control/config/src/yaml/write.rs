//! A tree as JSON or YAML that reads the same.

use serde_json::{Map, Value as Json};

use super::{Node, Value};

impl Node {
    /// Whole numbers and booleans keep their type, and all else is text.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Empty => Map::new().into(),
            Value::Scalar(text) => {
                let plain =
                    text.parse::<Json>().ok().filter(|json| json.is_u64() || json.is_boolean());
                plain
                    .filter(|json| json.to_string().eq(text))
                    .unwrap_or_else(|| text.as_str().into())
            }
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => Json::Object(
                entries.iter().map(|(key, node)| (key.clone(), node.to_json())).collect(),
            ),
        }
    }
}

pub fn to_yaml(document: &Json) -> String {
    serde_saphyr::to_string(document).expect("all JSON is YAML")
}

/// On one line, as `KEY=VALUE` takes it.
pub fn inline(value: &Json) -> String {
    let join = |parts: Vec<String>| parts.join(", ");
    match value {
        Json::String(text) if is_plain(text) => text.clone(),
        Json::Array(items) => format!("[{}]", join(items.iter().map(inline).collect())),
        Json::Object(entries) => {
            let entry = |(key, value): (&String, _)| {
                format!("{}: {}", inline(&key[..].into()), inline(value))
            };
            format!("{{{}}}", join(entries.iter().map(entry).collect()))
        }
        _ => value.to_string(),
    }
}

fn is_plain(text: &str) -> bool {
    text.starts_with(char::is_alphanumeric)
        && text != "null"
        && !text.ends_with([':', ' '])
        && !text.contains(": ")
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || " %+-./:_".contains(character))
}
