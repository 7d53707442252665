//! `weir check`

mod text;

use std::path::Path;
use std::process::ExitCode;

use weir_config::switch::{self, PROFILES};
use weir_config::yaml::{Error, Node, unknown_name};
use weir_runner::BUILT_IN;

use super::Outcome;
use super::wire::survey;
use crate::arguments::check::Check;
use crate::print;

/// Keys that no switch has, so that a lab with its `topology` misspelt is still read as a lab.
const LAB_KEYS: [&str; 3] = ["traffic", "link", "expect"];

pub(super) fn run(arguments: &Check) -> Outcome {
    let document = read(&arguments.what)?;
    let report = if is_lab(&document) {
        weir_ui::review(document, &arguments.set)?
    } else {
        let overrides = arguments.set.iter().map(|assignment| Node::from_assignment(assignment));
        switch::check::report(
            [Ok(document)].into_iter().chain(overrides).collect::<Result<_, _>>()?,
            survey,
        )?
    };
    if arguments.json {
        print::json(&report);
    } else {
        print::line(text::report(&report));
    }
    let has_failed = arguments.strict && !report.warnings.is_empty();
    Ok(if has_failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

pub(super) fn is_lab(document: &Node) -> bool {
    document.get("topology").is_some()
        || document.get("ports").is_none() && LAB_KEYS.iter().any(|key| document.get(key).is_some())
}

/// A file, or a built-in profile or lab.
pub(super) fn read(what: &str) -> Result<Node, Error> {
    if Path::new(what).is_file() || what.contains(['/', '.']) {
        Node::from_file(Path::new(what))
    } else if PROFILES.iter().any(|(name, _)| *name == what) {
        Node::from_assignment(&format!("profile={what}"))
    } else if let Ok(text) = weir_runner::built_in(what) {
        Node::from_text(what, text)
    } else {
        let names = PROFILES.iter().chain(BUILT_IN).map(|(name, _)| *name);
        Err(Error::new(unknown_name("file, profile or lab", what, names)))
    }
}
