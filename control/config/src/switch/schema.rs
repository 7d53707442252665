//! JSON Schemas for editors: derived from the file structs, then widened to what `yaml` reads.

use std::borrow::Cow;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Value, json};
use weir_quantity::{STARTS_WITH_NUMBER, any_case};

use super::PROFILES;
use super::file::SwitchFile;

/// Lists a key's or a word's other spellings, since schemars does not read serde's `alias`.
const ALIASES: &str = "x-aliases";
const BOOLEANS: [&str; 6] = ["true", "false", "yes", "no", "on", "off"];

/// Stands for a switch's settings in another document's schema.
pub struct SwitchKeys;

impl JsonSchema for SwitchKeys {
    fn schema_name() -> Cow<'static, str> {
        SwitchFile::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        SwitchFile::json_schema(generator)
    }
}

pub(super) fn profile(_: &mut SchemaGenerator) -> Schema {
    let names: Vec<_> = PROFILES.iter().map(|(name, _)| name).collect();
    schemars::json_schema!({ "type": ["string", "object"], "examples": names })
}

/// The schema of a switch's file or a profile.
pub fn switch() -> Value {
    document::<SwitchFile>("A Weir switch")
}

/// The schema of a whole file that is read as a `T`.
pub fn document<T: JsonSchema>(title: &str) -> Value {
    let settings = SchemaSettings::draft07().with_transform(RecursiveTransform(add_key_aliases));
    let mut schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    widen(&mut schema);
    schema["title"] = title.into();
    schema["patternProperties"] = json!({ "^x-": { "description": "A place for YAML anchors." } });
    schema
}

fn add_key_aliases(schema: &mut Schema) {
    let Some(Value::Object(keys)) = schema.get_mut("properties") else { return };
    let mut added = Vec::new();
    for key in keys.values_mut().filter_map(Value::as_object_mut) {
        let Some(Value::Array(aliases)) = key.shift_remove(ALIASES) else { continue };
        added.extend(
            aliases
                .iter()
                .filter_map(Value::as_str)
                .map(|alias| (alias.into(), key.clone().into())),
        );
    }
    keys.extend(added);
}

/// Lets any key be left to a lower layer or be `null`, any scalar be quoted, and a lone value
/// stand for a list.
fn widen(schema: &mut Value) {
    let Value::Object(schema) = schema else { return };
    for (keyword, inner) in schema.iter_mut() {
        match (keyword.as_str(), inner) {
            ("properties" | "definitions", Value::Object(each)) => {
                each.values_mut().for_each(widen)
            }
            ("anyOf" | "allOf", Value::Array(each)) => each.iter_mut().for_each(widen),
            ("items" | "additionalProperties", inner) => widen(inner),
            _ => {}
        }
    }
    // A default here is the struct's, which the profile overrides.
    schema.retain(|keyword, _| !matches!(keyword.as_str(), "required" | "default" | "format"));

    let kind = match schema.get("type") {
        Some(Value::Array(kinds)) => kinds[0].clone(),
        Some(kind) => kind.clone(),
        None => return,
    };
    let widened = match (kind.as_str(), schema.shift_remove("enum"), schema.get("items").cloned()) {
        (_, Some(Value::Array(words)), _) => {
            let aliases = schema.shift_remove(ALIASES).unwrap_or_default();
            let all = words.iter().chain(aliases.as_array().into_iter().flatten());
            let pattern = any_case(
                all.clone().map(|word| word.as_str().map_or(word.to_string(), String::from)),
            );
            let listed: Vec<_> = all.chain([&Value::Null]).collect();
            json!({ "anyOf": [{ "enum": listed }, { "type": "string", "pattern": pattern }] })
        }
        (Some("array"), _, Some(item)) => {
            schema.shift_remove("items");
            json!({ "anyOf": [{ "type": "array", "items": item }, item] })
        }
        (Some("integer"), ..) => {
            json!({ "type": ["integer", "string", "null"], "pattern": STARTS_WITH_NUMBER })
        }
        (Some("boolean"), ..) => {
            json!({ "type": ["boolean", "string", "null"], "pattern": any_case(BOOLEANS) })
        }
        (Some("string"), ..) if schema.contains_key("pattern") => {
            json!({ "type": ["string", "number", "null"] })
        }
        // YAML gives a name such as `1` or `on` a type of its own.
        (Some("string"), ..) => json!({ "type": ["string", "number", "boolean", "null"] }),
        (Some("object"), ..) => json!({ "type": ["object", "null"] }),
        _ => return,
    };
    schema.shift_remove("type");
    if let Value::Object(widened) = widened {
        schema.extend(widened);
    }
}
