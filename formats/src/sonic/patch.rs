//! JSON patches (RFC 6902) that add and replace.

use super::json::Json;

/// A table, a key and a field. A longer path leads into a list, or into one ASIC's tables.
const PLAIN_STEPS: usize = 3;

/// A file, or one configlet of a list.
pub(super) struct Document {
    /// The files that it has come from, for messages.
    pub(super) name: String,
    pub(super) json: Json,
}

/// Adds a file to the documents, or applies it to them if it is a patch.
pub(super) fn add_file(
    documents: &mut Vec<Document>,
    name: &str,
    file: Json,
) -> Result<(), String> {
    let stands_alone = documents.is_empty();
    for part in if let Json::List(parts) = file { parts } else { vec![file] } {
        match (part.text("op"), part.text("path").map(String::from)) {
            (Some(_), Some(path)) => Operation::read(part, &path)
                .and_then(|operation| operation.apply(documents, name, stands_alone))
                .map_err(|cause| format!("{name}: {path}: {cause}"))?,
            _ => documents.push(Document { name: name.into(), json: part }),
        }
    }
    Ok(())
}

struct Operation {
    way: Vec<String>,
    last: String,
    adds: bool,
    value: Json,
}

impl Operation {
    fn read(part: Json, path: &str) -> Result<Self, String> {
        let adds = match part.text("op").unwrap_or_default() {
            "add" => true,
            "replace" => false,
            other => return Err(format!("a patch can only add and replace here, not `{other}`")),
        };
        let steps = path.split('/').filter(|step| !step.is_empty());
        let mut way = Vec::from_iter(steps.map(|step| step.replace("~1", "/").replace("~0", "~")));
        let last = way.pop().ok_or("the path names no table")?;
        Ok(Self { way, last, adds, value: part.take("value").ok_or("`value` is missing")? })
    }

    /// A patch that `stands_alone` has no file to replace anything in, so it only adds.
    fn apply(
        self,
        documents: &mut Vec<Document>,
        name: &str,
        stands_alone: bool,
    ) -> Result<(), String> {
        let Self { way, last, adds, value } = self;
        // The latest document that has the place itself, or else its parent.
        let mut parents = Vec::from_iter(documents.iter_mut().filter_map(|document| {
            let parent = way.iter().try_fold(&mut document.json, |it, step| child(it, step))?;
            Some((child(parent, &last).is_some(), parent, &mut document.name))
        }));
        parents.sort_by_key(|(has_place, ..)| *has_place);
        let (may_add, missing) =
            (adds || stands_alone, "the files before this one have no such place");
        let Some((_, parent, source)) = parents.pop() else {
            if stands_alone && way.len() >= PLAIN_STEPS {
                return Err("name the file that it patches before this one".into());
            } else if !may_add || way.len() >= PLAIN_STEPS {
                return Err(missing.into());
            }
            let steps = way.into_iter().chain([last]);
            let json = steps.rfold(value, |inner, step| Json::Map(vec![(step, inner)]));
            documents.push(Document { name: name.into(), json });
            return Ok(());
        };
        put(parent, &last, value, (adds, may_add)).ok_or(missing)?;
        if !source.ends_with(name) {
            *source = format!("{source} with {name}");
        }
        // Or what they have there would be merged with the new value.
        for (_, other, _) in parents {
            if let Json::Map(entries) = other {
                entries.retain(|(key, _)| *key != last);
            }
        }
        Ok(())
    }
}

fn child<'a>(parent: &'a mut Json, step: &str) -> Option<&'a mut Json> {
    match parent {
        Json::List(items) => items.get_mut(step.parse::<usize>().ok()?),
        Json::Map(entries) => Some(&mut entries.iter_mut().rfind(|(key, _)| key == step)?.1),
        _ => None,
    }
}

fn put(parent: &mut Json, step: &str, value: Json, (inserts, may_add): (bool, bool)) -> Option<()> {
    match parent {
        Json::List(items) if inserts => {
            let place = if step == "-" { items.len() } else { step.parse().ok()? };
            (place <= items.len()).then(|| items.insert(place, value))?;
        }
        Json::Map(entries) if may_add && entries.iter().all(|(key, _)| key != step) => {
            entries.push((step.into(), value));
        }
        parent => *child(parent, step)? = value,
    }
    Some(())
}
