//! The JSON Schema of a lab's file, for editors.

use serde_json::{Value, json};

use crate::file::LabFile;

pub fn lab() -> Value {
    let mut schema = weir_config::switch::schema::document::<LabFile>("A Weir lab");
    schema["required"] = json!(["topology"]);
    schema
}
