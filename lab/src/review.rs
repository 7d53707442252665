//! `weir check` for a lab, which may be a lesson.

use weir_control::Failure;
use weir_control::switch::check::Report;
use weir_control::yaml::Node;

use crate::check::report_for;
use crate::course::Lesson;
use crate::fabric::Fabric;
use crate::plan::{Mode, Request};

/// Checks a lab's document under its `KEY=VALUE` overrides. It asks nothing of the machine.
pub fn review(document: Node, overrides: &[String]) -> Result<Report, Failure> {
    let document = Fabric::overridden(document, overrides)?;
    if document.get("lesson").is_some() {
        Lesson::new("", document.clone(), &Request::default())?;
    }
    report_for(document, Mode::Virtual)
}
