//! Grades a student's file. Only the positions of the lesson's controls are taken from it, so
//! nothing else in it is ever run or read.

use serde::Serialize;
use serde_json::Value;
use weir_control::Failure;
use weir_control::view::{Control, differing_keys};
use weir_control::yaml::{Node, inline};

use super::lesson::out_of_reach;
use super::{Check, Lesson};
use crate::document::written_out;

/// A student's own words and claims make no difference.
const IGNORED: [&str; 4] = ["version", "description", "expect", "lesson"];

#[derive(Debug, Default, Serialize)]
pub struct Grade {
    pub passed: bool,
    /// What the student changed, as `KEY=VALUE`.
    pub set: Vec<String>,
    /// Changes that the lesson does not offer. With any, the lab is not run.
    pub refusals: Vec<String>,
    pub checks: Vec<Check>,
}

impl Lesson {
    /// `answer` is the whole lab, as the page gives it, or only the keys that differ.
    pub fn grade(&self, answer: Node) -> Result<Grade, Failure> {
        let start = &self.source.lab().document;
        let mut whole = start.clone();
        if answer.get("topology").is_some() {
            whole = answer;
        } else if answer.entries().next().is_some() {
            whole.merge(answer);
        } else {
            return Err(answer.error(&[], "expected a lab's settings, such as `switch:`").into());
        }
        let profile = |it: &Node| {
            it.at(&["switch".into(), "profile".into()]).map_or("roce".into(), Node::to_json)
        };
        if profile(&whole) != profile(start) {
            return Ok(Grade { refusals: vec![not_offered("switch.profile")], ..Grade::default() });
        }

        let wanted = written_out(&whole)?;
        let mut grade = self.positions(&written_out(start)?, &wanted);
        if grade.refusals.is_empty() {
            let source = self.source.with(&grade.set)?;
            let reached = written_out(&source.lab().document)?;
            let others = differing_keys(&self.compared(reached), &self.compared(wanted));
            grade.refusals.extend(others.iter().map(|key| not_offered(key)));
            if grade.refusals.is_empty() {
                grade.checks = self.judge(source.lab(), || true)?.unwrap_or_default();
                grade.passed = grade.checks.iter().all(|check| check.verdict.passed);
            }
        }
        Ok(grade)
    }

    /// Moves each control from where `start` has it to where `wanted` has.
    fn positions(&self, start: &Node, wanted: &Node) -> Grade {
        let (mut grade, mut controls) = (Grade::default(), self.controls.clone());
        // `ecn` must be on before `ecn.min` is set.
        controls.sort_by_key(|control| control.key.len());
        for control in &controls {
            let value = control.value_in(wanted);
            let is_moved = !differing_keys(&control.value_in(start), &value).is_empty();
            let is_within_what_is_off =
                value.is_null() && controls.iter().any(|it| is_part_of(control, it));
            if !is_moved && !grade.set.iter().any(|it| sets_the_whole_of(it, control))
                || is_within_what_is_off
            {
                continue;
            }
            match control.offer(&value, &controls) {
                Some(value) => grade.set.push(format!("{}={}", control.key, inline(&value))),
                None => grade.refusals.push(out_of_reach(&control.key, &value)),
            }
        }
        grade
    }

    /// The settings that matter. A control's default is the same whether or not it is written.
    fn compared(&self, mut settings: Node) -> Value {
        IGNORED.into_iter().for_each(|key| drop(settings.take(key)));
        for control in &self.controls {
            let value = control.value_in(&settings);
            if let Ok(written) =
                Node::from_assignment(&format!("{}={}", control.key, inline(&value)))
                && !value.is_null()
            {
                settings.merge(written);
            }
        }
        settings.to_json()
    }
}

fn is_part_of(part: &Control, whole: &Control) -> bool {
    part.key.starts_with(&format!("{}.", whole.key))
}

fn sets_the_whole_of(assignment: &str, part: &Control) -> bool {
    assignment.split_once('=').is_some_and(|(key, _)| part.key.starts_with(&format!("{key}.")))
}

fn not_offered(key: &str) -> String {
    format!("`{key}` differs from the lesson's, and is not among its controls")
}
