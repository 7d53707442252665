//! Reads the controls that a lesson names, and tries every stop of each.

use weir_config::yaml::{Error, Node, Value};
use weir_runner::Source;
use weir_runner::document::written_out;
use weir_runner::file::ControlFile;

use crate::view::{Control, Stop, standard_control};

/// `standard` are those that the lab would have without a lesson.
pub(super) fn read(
    written: &[Node],
    standard: &[Control],
    source: &Source,
) -> Result<Vec<Control>, Error> {
    let mut controls =
        written.iter().map(|node| control(node, standard)).collect::<Result<Vec<_>, _>>()?;
    Control::follow_all(&mut controls, &[], &written_out(&source.lab().document)?);
    for (index, (control, node)) in controls.iter().zip(written).enumerate() {
        if controls[..index].iter().any(|earlier| earlier.key == control.key) {
            return Err(node.error(&[], format!("`{}` is named twice", control.key)));
        }
        let cannot = |cause: &dyn std::fmt::Display| {
            node.error(&[], format!("this control cannot be moved: {cause}"))
        };
        let first = match control.is_enabled {
            true => &[],
            false => turning_on(control, &controls).ok_or_else(|| {
                cannot(&"it is part of something that is off, and no control turns that on")
            })?,
        };
        for stop in &control.stops {
            source.with(&[first, &stop.set].concat()).map_err(|cause| cannot(&cause))?;
        }
    }
    Ok(controls)
}

/// The settings that turn on what `part` belongs to.
fn turning_on<'a>(part: &Control, all: &'a [Control]) -> Option<&'a [String]> {
    let whole = all.iter().find(|control| part.key.starts_with(&format!("{}.", control.key)))?;
    Some(&whole.stops.iter().find(|stop| stop.value.is_object())?.set)
}

/// Like [`Node::entries`], but with the `null` ones too.
pub(super) fn all_entries(node: &Node) -> impl Iterator<Item = (&String, &Node)> {
    if let Value::Map(entries) = &node.value { Some(entries) } else { None }.into_iter().flatten()
}

fn control(node: &Node, standard: &[Control]) -> Result<Control, Error> {
    let file = match node.as_str() {
        Some(key) => ControlFile { key: key.into(), ..ControlFile::default() },
        None => node.read()?,
    };
    let known = standard.iter().find(|control| control.key == file.key).cloned();
    let mut control = known.unwrap_or_else(|| standard_control(&file.key));
    control.group.clear();
    control.help = file.help.unwrap_or(control.help);
    let own_label = Some(control.label).filter(|label| !label.is_empty());
    control.label = file.label.or(own_label).unwrap_or(file.key);
    control.stops = match node.get("values") {
        Some(values @ Node { value: Value::Map(_), .. }) => {
            all_entries(values).map(|(label, value)| Stop::named(label, value.to_json())).collect()
        }
        Some(values) => values.items().iter().map(|value| Stop::of(value.to_json())).collect(),
        None => control.stops,
    };
    if control.stops.len() < 2 {
        return Err(
            node.error(&["values"], format!("`{}` needs at least two `values`", control.key))
        );
    }
    Ok(control)
}
