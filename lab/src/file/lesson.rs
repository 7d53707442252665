//! The keys under `lesson`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use weir_control::quantity::Text;
use weir_pipeline::units::Duration;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct LessonFile {
    pub(crate) title: String,
    /// Paragraphs, with `code` and **bold**.
    #[serde(default)]
    pub(crate) text: String,
    /// Each part of the goal in plain words, and the expectation that checks it.
    pub(crate) goal: IndexMap<String, String>,
    /// What the student may change: each a dotted key, or a map with its `key`.
    #[serde(rename = "controls")]
    #[schemars(with = "Vec<ControlSchema>")]
    _controls: Vec<IgnoredAny>,
    /// Shown one at a time.
    #[serde(default)]
    pub(crate) hints: Vec<String>,
    pub(crate) solution: SolutionFile,
    /// The lab time that a second of play shows.
    pub(crate) speed: Option<Text<Duration>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SolutionFile {
    /// Where the controls meet the goal, by their keys.
    #[serde(rename = "set")]
    #[schemars(with = "IndexMap<String, Value>")]
    _set: IndexMap<String, IgnoredAny>,
    /// What there is to learn from it.
    #[serde(default)]
    pub(crate) why: String,
}

/// For editors. The reader tells the two apart itself, so that its errors name a key.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum ControlSchema {
    Key(String),
    Map(ControlFile),
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ControlFile {
    pub(crate) key: String,
    pub(crate) label: Option<String>,
    pub(crate) help: Option<String>,
    /// Its stops: a list, or a map from names to values.
    #[serde(rename = "values")]
    #[schemars(with = "Option<Value>")]
    pub(crate) _values: Option<IgnoredAny>,
}
