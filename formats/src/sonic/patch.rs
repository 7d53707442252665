//! JSON patches (RFC 6902) that add and replace.

use super::json::Json;

struct Operation {
    path: String,
    steps: Vec<String>,
    adds: bool,
    value: Json,
}

/// Turns each operation of a patch into the tables that it adds. One whose path leads through a list
/// means nothing without that list, so it changes the `earlier` file instead.
pub(super) fn resolve(file: Json, earlier: &mut [Json]) -> Result<Json, String> {
    let Json::List(parts) = file else { return Ok(file) };
    let mut tables = Vec::new();
    for part in parts {
        if part.text("op").is_none() || part.text("path").is_none() {
            tables.push(part);
            continue;
        }
        let Operation { path, steps, adds, value } = Operation::read(part)?;
        let mut files = earlier.iter_mut().chain(&mut tables).rev();
        match files.find_map(|file| list_on(file, &steps)) {
            Some((list, rest)) => edit(list, rest, adds, value)
                .ok_or_else(|| format!("{path}: the files before this one have no such place"))?,
            None if steps.iter().rev().skip(1).any(|step| step.ends_with("_LIST"))
                && steps[0].starts_with("sonic-") =>
            {
                return Err(format!("{path}: name the file that it patches before this one"));
            }
            None => tables
                .push(steps.into_iter().rfold(value, |inner, step| Json::Map(vec![(step, inner)]))),
        }
    }
    Ok(Json::List(tables))
}

impl Operation {
    fn read(part: Json) -> Result<Self, String> {
        let [name, path] = ["op", "path"].map(|key| part.text(key).unwrap_or_default().to_owned());
        if name != "add" && name != "replace" {
            return Err(format!("`{name}` of {path}: a patch can only add and replace here"));
        }
        let steps = path.split('/').filter(|step| !step.is_empty());
        let steps = steps.map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
        let value = part.take("value").unwrap_or(Json::Null);
        Ok(Self { path, steps, adds: name == "add", value })
    }
}

fn child<'a>(parent: &'a mut Json, step: &str) -> Option<&'a mut Json> {
    match parent {
        Json::List(items) => items.get_mut(step.parse::<usize>().ok()?),
        Json::Map(entries) => Some(&mut entries.iter_mut().rfind(|(name, _)| name == step)?.1),
        _ => None,
    }
}

/// The first list inside the file that the steps lead through, and the steps from there.
fn list_on<'a, 's>(
    mut place: &'a mut Json,
    steps: &'s [String],
) -> Option<(&'a mut Json, &'s [String])> {
    for (count, step) in (1..steps.len()).zip(steps) {
        place = child(place, step)?;
        if matches!(place, Json::List(_)) {
            return Some((place, &steps[count..]));
        }
    }
    None
}

fn edit(list: &mut Json, steps: &[String], adds: bool, value: Json) -> Option<()> {
    let (last, way) = steps.split_last()?;
    match way.iter().try_fold(list, |parent, step| child(parent, step))? {
        Json::List(items) if adds => {
            let place = if last == "-" { items.len() } else { last.parse().ok()? };
            (place <= items.len()).then(|| items.insert(place, value))?;
        }
        Json::Map(entries) if adds => {
            entries.retain(|(name, _)| name != last);
            entries.push((last.clone(), value));
        }
        parent => *child(parent, last)? = value,
    }
    Some(())
}
