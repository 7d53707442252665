//! Weir's settings as the importer gathers them, before `render` writes them out.

use indexmap::IndexMap;

/// Keys, and their values as YAML.
pub(super) type Settings = IndexMap<&'static str, String>;

/// Stands for `weight` or `strict`, which replace each other. Its value includes the real key.
pub(super) const SERVICE: &str = "service";
