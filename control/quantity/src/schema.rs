//! How values with units, and the words in their place, appear in a JSON Schema.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::{FromText, Keyword, OrWord, Text};

/// Units are left to Weir, whose errors say what to write instead.
pub const STARTS_WITH_NUMBER: &str = r"^\s*\+?[0-9.]";

/// A pattern for any of `words`, in either case and with `-` for `_`. JSON Schema has no flags.
pub fn any_case(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let either = |letter: char| match letter {
        '_' => "[_-]".into(),
        'a'..='z' => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        _ => letter.to_string(),
    };
    let words = words.into_iter().map(|word| word.as_ref().chars().map(either).collect::<String>());
    format!("^({})$", words.collect::<Vec<_>>().join("|"))
}

impl<T: FromText> JsonSchema for Text<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::EXPECTED.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "title": T::EXPECTED, "pattern": T::PATTERN })
    }
}

impl<T: JsonSchema, W: Keyword> JsonSchema for OrWord<T, W> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("{} or {}", T::schema_name(), W::SPELLINGS[0]).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let spellings =
            W::SPELLINGS.iter().map(|&word| word.parse().map_or(word.into(), Value::Bool));
        let word = json_schema!({ "type": "string", "enum": spellings.collect::<Vec<_>>() });
        json_schema!({ "anyOf": [generator.subschema_for::<T>(), word] })
    }
}
