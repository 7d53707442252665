//! `weir apply` and `weir set`

use std::process::ExitCode;

use serde_json::Value;
use weir_api::Client;
use weir_config::switch::Document;
use weir_config::yaml::{Node, read_text};

use super::Outcome;
use super::run::with_overrides;
use crate::arguments::control::{Apply, Changing, Set};
use crate::print;

pub(super) fn apply(Apply { file, set, changing }: &Apply) -> Outcome {
    let text = read_text(file)?;
    let tree = Node::from_text_of(file, text.clone())?;
    // The text itself lets the switch's errors name their lines.
    let stands_alone = set.is_empty() && !Document::needs_a_file(&tree);
    let document = with_overrides(tree, set)?;
    let text = if stands_alone { text } else { document.own().to_string() };
    let client = Client::new(changing.asking.socket.as_deref())?;
    Ok(report(&client.apply(&file.display().to_string(), text, changing.dry_run)?, changing))
}

pub(super) fn set(Set { assignments, changing }: &Set) -> Outcome {
    let client = Client::new(changing.asking.socket.as_deref())?;
    Ok(report(&client.set(assignments, changing.dry_run)?, changing))
}

fn report(answer: &Value, changing: &Changing) -> ExitCode {
    if changing.asking.json {
        print::json(answer)
    } else {
        print::line(super::topics::change(answer))
    }
    ExitCode::SUCCESS
}
