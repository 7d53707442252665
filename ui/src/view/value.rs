//! Compares settings by what they mean, so that `1/8` is `0.125` and `1000KB` is `1MB`.

use std::cmp::Ordering;

use indexmap::IndexSet;
use serde_json::Value;
use weir_config::switch::check::path_key;
use weir_config::yaml::inline;
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_quantity::{Cable, FromText, Ratio};

type Reader = fn(&str) -> Result<f64, String>;

/// None unless both are quantities of one kind.
pub(super) fn compare(a: &Value, b: &Value) -> Option<Ordering> {
    let readers: [Reader; 5] = [
        |text| Ratio::from_text(text).map(|ratio| ratio.0),
        |text| Bytes::from_text(text).map(|size| size.0 as f64),
        |text| Duration::from_text(text).map(|time| time.0 as f64),
        |text| Cable::from_text(text).map(|cable| cable.0.0 as f64),
        |text| Rate::from_text(text).map(|rate| rate.0 as f64),
    ];
    let (a, b) = (inline(a), inline(b));
    readers.iter().find_map(|read| read(&a).ok()?.partial_cmp(&read(&b).ok()?))
}

pub(super) fn truth(value: &Value) -> Option<bool> {
    match &*inline(value).to_lowercase() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" | "none" => Some(false),
        _ => None,
    }
}

pub(super) fn is_same(a: &Value, b: &Value) -> bool {
    differing_keys(a, b).is_empty()
}

/// The dotted paths at which two documents differ. What is absent is as `null`.
pub(crate) fn differing_keys(a: &Value, b: &Value) -> Vec<String> {
    let is_equal = match (a, b) {
        (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
            let keys: IndexSet<_> =
                [a, b].into_iter().flat_map(Value::as_object).flat_map(|map| map.keys()).collect();
            let within = |key: &String| {
                let (inner, key) = (differing_keys(&a[key], &b[key]), path_key(key));
                inner
                    .into_iter()
                    .map(move |rest| format!("{key}.{rest}").trim_end_matches('.').into())
            };
            return keys.into_iter().flat_map(within).collect();
        }
        (Value::Array(_), _) | (_, Value::Array(_)) => {
            let (a, b) = (items(a), items(b));
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| is_same(a, b))
        }
        _ => {
            a == b
                || compare(a, b) == Some(Ordering::Equal)
                || truth(a).is_some_and(|is_on| Some(is_on) == truth(b))
        }
    };
    if is_equal { Vec::new() } else { vec![String::new()] }
}

/// A lone value stands for a list of one.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
