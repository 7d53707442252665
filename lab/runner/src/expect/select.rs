//! Finds the values that a path such as `flows[from=h1].goodput_bps` names in the results' JSON.

use std::collections::HashMap;

use serde_json::Value;
use weir_config::yaml::unknown_name;
use weir_pipeline::counters::DropReason;

use super::unit::Unit;

const SECTIONS: [&str; 10] = [
    "totals",
    "flows",
    "slowdown",
    "jobs",
    "reads",
    "commands",
    "links",
    "hosts",
    "switches",
    "duration_ns",
];
/// What an item may be picked by. None depends on how the run goes.
const SELECTORS: [&str; 8] =
    ["name", "from", "to", "host", "op", "priority", "lossless", "background"];
const AGGREGATES: [&str; 5] = ["sum", "min", "max", "mean", "count"];

/// What a path starts from: a run's results.
pub(crate) trait Sections {
    /// `name` is one of [`SECTIONS`].
    fn section(&self, name: &str) -> Value;
}

/// The results as JSON, each section made when it is first asked for.
pub(super) struct Tree<'a> {
    results: &'a dyn Sections,
    sections: HashMap<String, Value>,
}

impl<'a> Tree<'a> {
    pub(super) fn new(results: &'a dyn Sections) -> Self {
        Self { results, sections: HashMap::new() }
    }

    fn section(&mut self, name: &str) -> &Value {
        let results = self.results;
        self.sections.entry(name.into()).or_insert_with(|| results.section(name))
    }
}

#[derive(Debug)]
enum Step {
    /// A field. In a list, the items of that name, or else that field of every item.
    Word(String),
    Index(usize),
    /// The items in which each key has one of its values.
    Where(Vec<(String, Vec<String>)>),
}

#[derive(Debug)]
pub(super) struct Query {
    aggregate: Option<&'static str>,
    section: String,
    steps: Vec<Step>,
}

pub(super) struct Found {
    pub(super) unit: Unit,
    /// Each with words that say whose it is. A result may have no value, as an unfinished flow's
    /// time.
    pub(super) values: Vec<(String, Option<f64>)>,
}

/// A value on the way down, and the names of the items that led to it.
type Visit<'a> = (String, &'a Value);

fn split_word(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_alphanumeric() && !"_-#".contains(c)).unwrap_or(text.len()),
    )
}

impl Query {
    /// Reads the query that `text` starts with, and returns the rest.
    pub(super) fn parse(text: &str) -> Result<(Self, &str), String> {
        let (word, rest) = split_word(text);
        let Some(inner) = rest.trim_start().strip_prefix('(') else {
            return Self::parse_path(text, None);
        };
        let aggregate = AGGREGATES
            .into_iter()
            .find(|name| *name == word)
            .ok_or_else(|| unknown_name("function", word, AGGREGATES.into_iter()))?;
        let (query, rest) = Self::parse_path(inner.trim_start(), Some(aggregate))?;
        Ok((query, rest.trim_start().strip_prefix(')').ok_or("a `)` is missing")?))
    }

    fn parse_path<'a>(
        text: &'a str,
        aggregate: Option<&'static str>,
    ) -> Result<(Self, &'a str), String> {
        let (section, mut rest) = split_word(text);
        if !SECTIONS.contains(&section) {
            return Err(unknown_name("result", section, SECTIONS.into_iter()));
        }
        let mut steps = Vec::new();
        loop {
            if let Some(after) = rest.strip_prefix('.') {
                let (word, after) =
                    after.strip_prefix('*').map_or_else(|| split_word(after), |after| ("*", after));
                steps.push(if word == "*" {
                    Step::Where(Vec::new())
                } else {
                    Step::Word(word.into())
                });
                rest = after;
            } else if let Some(after) = rest.strip_prefix('[') {
                let (inside, after) = after.split_once(']').ok_or("a `]` is missing")?;
                steps.push(Step::parse(inside.trim())?);
                rest = after;
            } else {
                return Ok((Self { aggregate, section: section.into(), steps }, rest));
            }
        }
    }

    pub(super) fn find(&self, tree: &mut Tree) -> Result<Found, String> {
        let (mut visits, mut field) =
            (vec![(String::new(), tree.section(&self.section))], self.section.as_str());
        for step in &self.steps {
            visits = step.take(visits, field)?;
            if let Step::Word(word) = step {
                field = word;
            }
        }
        let mut unit = Unit::of(field);
        let mut values = Vec::new();
        for (label, value) in if self.aggregate == Some("count") { items(visits) } else { visits } {
            let number = match value {
                _ if self.aggregate == Some("count") => None,
                Value::Number(number) => number.as_f64(),
                Value::Null => None,
                Value::Bool(truth) => {
                    unit = if self.aggregate.is_some() { Unit::Number } else { Unit::Truth };
                    Some(f64::from(u8::from(*truth)))
                }
                Value::String(_) => {
                    return Err(format!(
                        "`{field}` is text; pick by it instead, as in `[{field}=...]`"
                    ));
                }
                _ => {
                    return Err(format!(
                        "`{field}` is not one value; add a field: {}",
                        fields(value).collect::<Vec<_>>().join(", ")
                    ));
                }
            };
            values.push((label.trim().into(), number));
        }
        let Some(aggregate) = self.aggregate else { return Ok(Found { unit, values }) };
        let (count, all) = (
            values.len() as f64,
            values.iter().map(|(_, value)| *value).collect::<Option<Vec<_>>>(),
        );
        let all = all.map(Vec::into_iter);
        let (unit, value) = match aggregate {
            "count" => (Unit::Number, Some(count)),
            "min" => (unit, all.and_then(|all| all.reduce(f64::min))),
            "max" => (unit, all.and_then(|all| all.reduce(f64::max))),
            "sum" => (unit, all.map(Iterator::sum)),
            _ => (unit, all.map(|all| all.sum::<f64>() / count)),
        };
        Ok(Found { unit, values: vec![(String::new(), value)] })
    }
}

impl Step {
    /// Reads what stands between brackets.
    fn parse(text: &str) -> Result<Self, String> {
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        if let Ok(index) = text.parse() {
            return Ok(Self::Index(index));
        }
        let condition = |part: &str| {
            let (key, values) =
                part.split_once("==").or(part.split_once('=')).unwrap_or(("name", part));
            if !SELECTORS.contains(&key.trim()) {
                return Err(unknown_name("key to pick by", key.trim(), SELECTORS.into_iter()));
            }
            Ok((key.trim().into(), values.split('|').map(unquoted).collect()))
        };
        text.split(',')
            .filter(|part| !matches!(part.trim(), "" | "*"))
            .map(condition)
            .collect::<Result<_, _>>()
            .map(Self::Where)
    }

    /// Never returns nothing. `field` is what the visits are values of.
    fn take<'a>(&self, visits: Vec<Visit<'a>>, field: &str) -> Result<Vec<Visit<'a>>, String> {
        let all = items(visits);
        if all.is_empty() {
            return Err(format!("this lab has no {field}"));
        }
        match self {
            Self::Index(index) => {
                let item = all
                    .get(*index)
                    .ok_or_else(|| format!("there are {} {field}, counted from 0", all.len()))?;
                Ok(vec![item.clone()])
            }
            Self::Where(conditions) => {
                conditions.iter().try_fold(all, |all, (key, values)| pick(all, key, values))
            }
            Self::Word(word) if field == "drops_by_reason" => {
                static ZERO: std::sync::LazyLock<Value> = std::sync::LazyLock::new(|| 0.into());
                let reasons = DropReason::ALL.iter().map(|reason| reason.name());
                if !reasons.clone().any(|reason| reason == word) {
                    return Err(unknown_name("drop reason", word, reasons));
                }
                Ok(all
                    .into_iter()
                    .map(|(label, drops)| (label, drops.get(word).unwrap_or(&ZERO)))
                    .collect())
            }
            Self::Word(word) if all[0].1.get(word).is_some() => {
                Ok(all.into_iter().map(|(label, item)| (label, &item[word])).collect())
            }
            Self::Word(word) => {
                pick(all.clone(), "name", std::slice::from_ref(word)).map_err(|_| {
                    let names: indexmap::IndexSet<_> =
                        all.iter().filter_map(|(_, item)| item["name"].as_str()).collect();
                    unknown_name(
                        &format!("name in `{field}`,"),
                        word,
                        names.iter().copied().chain(fields(all[0].1)),
                    )
                })
            }
        }
    }
}

/// Replaces each list by its items.
fn items(visits: Vec<Visit>) -> Vec<Visit> {
    let mut all = Vec::new();
    for (label, value) in visits {
        let Value::Array(list) = value else {
            all.push((label, value));
            continue;
        };
        all.extend(list.iter().map(|item| {
            let own = match (item["from"].as_str(), item["to"].as_str(), item["host"].as_str()) {
                (Some(from), Some(to), _) => format!("{from}>{to}"),
                (.., Some(host)) => format!("{} on {host}", text(&item["name"])),
                _ => text(&item["name"]),
            };
            (format!("{label} {own}"), item)
        }));
    }
    all
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

fn fields(value: &Value) -> impl Iterator<Item = &str> + Clone {
    value
        .get(0)
        .unwrap_or(value)
        .as_object()
        .into_iter()
        .flat_map(|object| object.keys().map(String::as_str))
}

/// The items whose `key` has one of `values`, each of which must pick something.
fn pick<'a>(
    mut all: Vec<Visit<'a>>,
    key: &str,
    values: &[String],
) -> Result<Vec<Visit<'a>>, String> {
    let present: indexmap::IndexSet<_> =
        all.iter().filter_map(|(_, item)| item.get(key).map(text)).collect();
    if let Some(missing) = values.iter().find(|value| !present.contains(*value)) {
        return Err(unknown_name(
            &format!("`{key}` here,"),
            missing,
            present.iter().map(String::as_str),
        ));
    }
    all.retain(|(_, item)| values.contains(&text(&item[key])));
    Ok(all)
}
