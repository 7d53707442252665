//! `weir apply`, `weir set` and `weir save`

use std::process::ExitCode;

use serde_json::Value;
use weir_config::switch::{Document, is_profile, without_policy};
use weir_config::yaml::{Node, read_text};

use super::run::with_overrides;
use super::{Outcome, connect};
use crate::arguments::control::{Apply, Asking, Changing, Set};
use crate::commands::check::is_lab;
use crate::print;

pub(super) fn apply(Apply { file, set, changing }: &Apply) -> Outcome {
    let text = read_text(file)?;
    let tree = Node::from_text_of(file, text.clone())?;
    if is_lab(&tree) {
        let cause = "this is a lab; `weir lab tune --output-profile` writes a profile of one";
        return Err(tree.error(&[], cause).into());
    }
    if is_profile(&tree) {
        return apply_profile(&file.display().to_string(), tree, set, changing);
    }
    // Sending the file's own text lets the switch's errors name their lines.
    let stands_alone = set.is_empty() && !Document::needs_a_file(&tree);
    let document = with_overrides(tree, set)?;
    let text = if stands_alone { text } else { document.own().to_string() };
    let client = connect(&changing.asking.target)?;
    Ok(report(&client.apply(&file.display().to_string(), text, changing.dry_run)?, changing))
}

fn apply_profile(name: &str, profile: Node, set: &[String], changing: &Changing) -> Outcome {
    print::note(format_args!(
        "note: {name} has no ports, so it is taken as a profile; the classes, buffer sizes and \
         watchdog that it leaves out go back to their defaults"
    ));
    let client = connect(&changing.asking.target)?;
    let running = Node::from_text("the running switch", &client.show("config")?.to_string())?;
    let layers = [Ok(without_policy(running)), Ok(profile)].into_iter();
    let layers = layers.chain(set.iter().map(|assignment| Node::from_assignment(assignment)));
    let document = Document::new(layers.collect::<Result<_, _>>()?)?;
    Ok(report(&client.apply(name, document.own().to_string(), changing.dry_run)?, changing))
}

pub(super) fn set(Set { assignments, changing }: &Set) -> Outcome {
    let client = connect(&changing.asking.target)?;
    Ok(report(&client.set(assignments, changing.dry_run)?, changing))
}

pub(super) fn save(asking: &Asking) -> Outcome {
    let saved = connect(&asking.target)?.save()?;
    let file = saved.file.display();
    match (asking.json, saved.written, &saved.backup) {
        (true, ..) => print::json(&saved),
        (_, false, _) => print::line(format_args!("{file} has these settings already")),
        (_, true, None) => print::line(format_args!("saved {file}")),
        (_, true, Some(backup)) => print::line(format_args!(
            "saved {file}; its old text, with any comments, is in {}",
            backup.display()
        )),
    }
    Ok(ExitCode::SUCCESS)
}

fn report(answer: &Value, changing: &Changing) -> ExitCode {
    if changing.asking.json {
        print::json(answer)
    } else {
        print::line(describe(answer))
    }
    ExitCode::SUCCESS
}

/// What `apply` or `set` did.
fn describe(answer: &Value) -> String {
    let lines = rows(&answer["changes"]).flat_map(|change| {
        [("-", "old"), ("+", "new")].into_iter().filter_map(|(sign, side)| {
            Some(format!("{sign} {}: {}", text(&change["key"]), change[side].as_str()?))
        })
    });
    let notes =
        rows(&answer["notes"]).filter_map(Value::as_str).map(|note| format!("note: {note}"));
    let warnings = rows(&answer["warnings"]).map(|warning| {
        let places: Vec<_> = rows(&warning["places"]).filter_map(Value::as_str).collect();
        let finding = print::finding(
            &places.join(", "),
            warning["class"].as_str(),
            text(&warning["problem"]),
            text(&warning["fix"]),
        );
        format!("warning: {finding}")
    });
    let count = rows(&answer["changes"]).count();
    let outcome = match (answer["applied"] == true, count) {
        (_, 0) => "no setting differs".into(),
        (true, 1) => "applied 1 change".into(),
        (true, _) => format!("applied {count} changes"),
        (false, _) => "a dry run: nothing was changed".into(),
    };
    lines.chain(notes).chain(warnings).chain([outcome]).collect::<Vec<_>>().join("\n")
}

fn rows(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
