//! Grades a student's file. Only the positions of the lesson's controls are taken from it, so
//! nothing else in it is ever run or read.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;
use weir_config::Failure;
use weir_config::yaml::{Error, Node, inline, printable, split_path};
use weir_runner::document::{files_named, in_place, written_out};

use super::controls::all_entries;
use super::lesson::out_of_reach;
use super::{Check, Lesson};
use crate::view::differing_keys;

/// A student's own words and claims make no difference.
const IGNORED: [&str; 4] = ["version", "description", "expect", "lesson"];

#[derive(Clone, Debug, Default, Serialize)]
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
        if self.source.lab().expectations.is_empty() {
            return Err(Failure::Input(format!(
                "`{}` has no goal: no `lesson`, and no `expect`",
                self.name
            )));
        }
        let start = &self.source.lab().document;
        let whole = laid_over(start, answer)?;
        let profile = |lab: &Node| {
            lab.at(&["switch".into(), "profile".into()]).map_or("roce".into(), Node::to_json)
        };
        if profile(&whole) != profile(start) {
            return Ok(Grade { refusals: vec![not_offered("switch.profile")], ..Grade::default() });
        }

        let wanted = written_out(&whole)?;
        let (mut grade, reached) = self.move_controls(written_out(start)?, &wanted)?;
        // A control's default is the same whether or not it is written.
        let is_control = |key: &String| self.controls.iter().any(|control| control.key == *key);
        if grade.refusals.is_empty() {
            let others = differing_keys(&what_matters(reached), &what_matters(wanted));
            grade
                .refusals
                .extend(others.iter().filter(|key| !is_control(key)).map(|key| not_offered(key)));
        }
        if grade.refusals.is_empty() { self.grade_changes(grade.set) } else { Ok(grade) }
    }

    /// `set` is what the page sent for the student's controls.
    pub(super) fn grade_changes(&self, set: Vec<String>) -> Result<Grade, Failure> {
        let source = match self.check_offered(&set).and_then(|()| self.source.with(&set)) {
            Ok(source) => source,
            Err(failure) => {
                let refusals = vec![printable(&failure.to_string())];
                return Ok(Grade { refusals, ..Grade::default() });
            }
        };
        let checks = self
            .judge(source.lab(), || true)?
            .map(|judgement| judgement.checks)
            .unwrap_or_default();
        let passed = checks.iter().all(|check| check.verdict.passed);
        Ok(Grade { passed, set, refusals: Vec::new(), checks })
    }

    /// Moves each control of `settings` to where `wanted` has it, and returns what that makes.
    fn move_controls(&self, mut settings: Node, wanted: &Node) -> Result<(Grade, Node), Failure> {
        let (mut grade, mut controls) = (Grade::default(), Vec::from_iter(&self.controls));
        // `ecn` comes before `ecn.min`, and a key that is gone after the one that may have removed
        // it.
        controls.sort_by_key(|control| {
            (wanted.at(&split_path(&control.key)).is_none(), control.key.len())
        });
        for control in controls {
            let value = control.value_in(wanted);
            if differing_keys(&control.value_in(&settings), &value).is_empty() {
                continue;
            }
            let assignment = |value: &Value| format!("{}={}", control.key, inline(value));
            match control.offer(&value, &self.controls) {
                Some(value) => {
                    settings.merge(Node::from_assignment(&assignment(&value))?);
                    grade.set.push(assignment(&value));
                }
                // A value that no lab takes is better explained as such.
                None => grade.refusals.push(match self.source.with(&[assignment(&value)]) {
                    Ok(_) => out_of_reach(&control.key, &value),
                    Err(failure) => printable(&failure.to_string()),
                }),
            }
        }
        Ok((grade, settings))
    }
}

/// The whole lab that an answer stands for.
fn laid_over(start: &Node, answer: Node) -> Result<Node, Error> {
    if answer.entries().next().is_none() {
        return Err(answer.error(&[], "expected a lab's settings, such as `switch:`"));
    }
    let is_nested_too = |key: &str| {
        let path = split_path(key);
        path.len() > 1 && answer.at(&path).is_some()
    };
    if let Some((key, _)) = all_entries(&answer).find(|(key, _)| is_nested_too(key)) {
        return Err(answer.error(&[key], "this key is also written nested; keep one of the two"));
    }
    let mut whole = if answer.get("topology").is_some() {
        Node::map([], &answer.origin)
    } else {
        start.clone()
    };
    for (key, node) in all_entries(&answer) {
        whole.merge(node.clone().under(key));
    }
    // The page writes the lesson's files out or gives their full paths, and the lesson may have
    // moved since.
    let file_name = |node: &Node| Some(Path::new(node.as_str()?.trim()).file_name()?.to_owned());
    for (key, file) in files_named(start) {
        let written = whole.at(&split_path(&key));
        if written.and_then(file_name) == file_name(&file)
            || written.map(Node::to_json) == in_place(&key, &file).map(|node| node.to_json())
        {
            whole.merge(file.under(&key));
        }
    }
    Ok(whole)
}

fn what_matters(settings: Node) -> Value {
    let mut settings = settings.respelled();
    for key in IGNORED {
        settings.take(key);
    }
    if settings.get("seed").and_then(Node::as_str) == Some("1") {
        // The default, whether or not it is written.
        settings.take("seed");
    }
    settings.to_json()
}

fn not_offered(key: &str) -> String {
    format!("`{}` differs from the lesson's, and is not among its controls", printable(key))
}
