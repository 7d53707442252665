//! The keys under `lesson`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use weir_pipeline::units::Duration;
use weir_quantity::Text;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LessonFile {
    pub title: String,
    /// Paragraphs, with `code` and **bold**.
    #[serde(default)]
    pub text: String,
    /// Each part of the goal in plain words, and the expectation that checks it.
    pub goal: IndexMap<String, String>,
    /// What the student may change: each a dotted key, or a map with its `key`.
    #[serde(rename = "controls")]
    #[schemars(with = "Vec<ControlSchema>")]
    _controls: Vec<IgnoredAny>,
    /// Shown one at a time.
    #[serde(default)]
    pub hints: Vec<String>,
    pub solution: SolutionFile,
    /// The lab time that a second of play shows.
    pub speed: Option<Text<Duration>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SolutionFile {
    /// Where the controls meet the goal, by their keys.
    #[serde(rename = "set")]
    #[schemars(with = "IndexMap<String, Value>")]
    _set: IndexMap<String, IgnoredAny>,
    /// What there is to learn from it.
    #[serde(default)]
    pub why: String,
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
pub struct ControlFile {
    pub key: String,
    pub label: Option<String>,
    pub help: Option<String>,
    /// Its stops: a list, or a map from names to values.
    #[serde(rename = "values")]
    #[schemars(with = "Option<Value>")]
    pub _values: Option<IgnoredAny>,
}
