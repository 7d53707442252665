//! `weir check` for a lab, which may be a lesson.

use weir_config::Failure;
use weir_config::switch::check::Report;
use weir_config::yaml::Node;
use weir_runner::check::report_for;
use weir_runner::fabric::Fabric;
use weir_runner::plan::{Mode, Request};

use crate::course::Lesson;

/// Checks a lab's document under its `KEY=VALUE` overrides. It asks nothing of the machine.
pub fn review(document: Node, overrides: &[String]) -> Result<Report, Failure> {
    let document = Fabric::overridden(document, overrides)?;
    if document.get("lesson").is_some() {
        Lesson::new("", document.clone(), &Request::default())?;
    }
    report_for(document, Mode::Virtual)
}
