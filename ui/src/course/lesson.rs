//! One lesson. A lab without a `lesson` is one too: it has every control, and `expect` is its goal.

use std::ops::{ControlFlow, RangeInclusive};

use serde::Serialize;
use ts_rs::TS;
use weir_config::Failure;
use weir_config::yaml::{Node, inline, unknown_name};
use weir_pipeline::units::Duration;
use weir_runner::Source;
use weir_runner::document::{portable_yaml, written_out};
use weir_runner::file::{LabFile, LessonFile};
use weir_runner::plan::{Lab, Mode, Request};
use weir_runner::results::Verdict;

use super::controls::{self, all_entries};
use crate::live::{Playback, standard_controls};
use crate::view::{Control, Figures};

/// Without a `speed`, a lab's own length takes this many seconds to play.
const SECONDS_OF_PLAY: u64 = 12;

/// The lab time that a second of play may show.
pub(crate) const SPEEDS_NS: RangeInclusive<u64> = 1000..=1_000_000_000;

/// The fields that are serialised are the page's `Lesson`.
#[derive(Serialize, TS)]
pub struct Lesson {
    /// Its part of the page's address. A lab and a lesson may have the same name.
    pub id: String,
    pub name: String,
    /// Differs if its settings or its goal do, so that a browser can tell what its changes were made to.
    pub(super) basis: u32,
    pub title: String,
    pub description: String,
    text: String,
    /// The words for each of the lab's expectations.
    goal: Vec<String>,
    hints: Vec<String>,
    solution: Option<Solution>,
    /// Lab time in a second of play.
    pub speed_ns: u64,
    #[serde(skip)]
    pub(super) source: Source,
    #[serde(skip)]
    pub(super) controls: Vec<Control>,
}

#[derive(Serialize, TS)]
struct Solution {
    set: Vec<String>,
    why: String,
}

/// How one part of a goal came out.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Check {
    pub goal: String,
    #[serde(flatten)]
    pub verdict: Verdict,
}

/// The run from the start.
#[derive(Serialize, TS)]
pub(crate) struct Judgement {
    pub(super) checks: Vec<Check>,
    figures: Figures,
}

impl Lesson {
    pub fn load(request: &Request) -> Result<Self, Failure> {
        let (name, document) = request.read()?;
        Self::new(&name, document, request)
    }

    pub(crate) fn new(name: &str, document: Node, request: &Request) -> Result<Self, Failure> {
        let source = Source::new(name, document, request)?;
        let (lab, document) = (source.lab(), &source.lab().document);
        if lab.mode() != Mode::Virtual {
            return Err(Failure::Input(format!(
                "`{name}` has programs or interfaces, and so cannot play in virtual time; \
                 `weir lab up --listen` shows a lab in real time"
            )));
        }
        let length = lab.expected_end.unwrap_or(Duration::from_millis(10));
        let mut lesson = Self {
            id: format!(
                "{}/{name}",
                if document.get("lesson").is_some() { "lesson" } else { "lab" }
            ),
            name: name.into(),
            basis: basis(lab),
            title: name.into(),
            description: document.get("description").and_then(Node::as_str).unwrap_or("").into(),
            text: String::new(),
            goal: lab.expectations.iter().map(|expectation| expectation.in_words()).collect(),
            hints: Vec::new(),
            solution: None,
            speed_ns: (length.as_nanos() / SECONDS_OF_PLAY)
                .clamp(*SPEEDS_NS.start(), *SPEEDS_NS.end()),
            controls: standard_controls(lab)?,
            source: source.clone(),
        };
        if let (Some(file), Some(node)) =
            (document.read::<LabFile>()?.lesson, document.get("lesson"))
        {
            lesson.teach(file, node)?;
        } else {
            Control::follow_all(&mut lesson.controls, &[], &written_out(document)?);
        }
        Ok(lesson)
    }

    fn teach(&mut self, file: LessonFile, node: &Node) -> Result<(), Failure> {
        let fail = |path: &[&str], message: &str| node.error(path, message).within("lesson");
        if file.goal.is_empty() {
            return Err(fail(&["goal"], "a lesson needs a goal").into());
        }
        if let Some(speed) = file.speed {
            self.speed_ns = Some(speed.0.as_nanos())
                .filter(|speed_ns| SPEEDS_NS.contains(speed_ns))
                .ok_or_else(|| fail(&["speed"], "it is 1us to 1s"))?;
        }
        self.goal.splice(..file.goal.len(), file.goal.into_keys());
        (self.title, self.text, self.hints) = (file.title, file.text, file.hints);

        let controls = controls::read(
            node.get("controls").map_or(&[][..], Node::items),
            &self.controls,
            &self.source,
        );
        self.controls = controls.map_err(|error| error.within("controls").within("lesson"))?;

        let mut set = Vec::new();
        for (key, value) in
            node.at(&["solution".into(), "set".into()]).into_iter().flat_map(all_entries)
        {
            let value = self
                .offer(key, value)
                .map_err(|message| fail(&["solution", "set", key], &message))?;
            set.push(format!("{key}={}", inline(&value)));
        }
        self.source.with(&set)?;
        self.solution = Some(Solution { set, why: file.solution.why });
        Ok(())
    }

    /// What the control for `key` makes of a wish for `value`.
    fn offer(&self, key: &str, value: &Node) -> Result<serde_json::Value, String> {
        let keys = self.controls.iter().map(|control| control.key.as_str());
        let control = self.controls.iter().find(|control| control.key == key);
        let control = control.ok_or_else(|| unknown_name("control", key, keys))?;
        let value = value.to_json();
        control.offer(&value, &self.controls).ok_or_else(|| out_of_reach(key, &value))
    }

    /// Refuses what the controls cannot do.
    pub(super) fn check_offered(&self, assignments: &[String]) -> Result<(), Failure> {
        for assignment in assignments {
            let (key, value) = assignment.split_once('=').unwrap_or((assignment, ""));
            let key = key.trim();
            self.offer(key, &Node::from_text(key, value.trim())?).map_err(Failure::Input)?;
        }
        Ok(())
    }

    /// A run of its own, from the start, with these changes to its controls.
    pub fn play(&self, set: &[String]) -> Result<Playback, Failure> {
        self.check_offered(set)?;
        Playback::new(self.source.with(set)?, self.controls.clone())
    }

    /// The lab as it is when it has been solved.
    pub fn solution_yaml(&self) -> Result<String, Failure> {
        let none = || Failure::Input(format!("`{}` is a lab with no `lesson`", self.name));
        Ok(self.source.with(&self.solution.as_ref().ok_or_else(none)?.set)?.lab().yaml())
    }

    /// Runs `lab`, which is this lesson's with some changes. None if `is_wanted` ended it.
    pub(super) fn judge(
        &self,
        lab: &Lab,
        is_wanted: impl Fn() -> bool,
    ) -> Result<Option<Judgement>, Failure> {
        let observer =
            &mut |_| if is_wanted() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
        let results = lab.run(None, observer)?;
        let figures = Figures::from(&results);
        let checks = self.goal.iter().cloned().zip(results.expectations);
        let checks = checks.map(|(goal, verdict)| Check { goal, verdict }).collect();
        Ok((!results.interrupted).then_some(Judgement { checks, figures }))
    }
}

fn basis(lab: &Lab) -> u32 {
    let mut settings = lab.document.clone();
    for words in ["description", "lesson"] {
        settings.take(words);
    }
    let goal: Vec<_> = lab.expectations.iter().map(|line| line.text()).collect();
    crc32fast::hash(
        format!("{} {goal:?} {}", lab.fixed.layout.seed, portable_yaml(settings)).as_bytes(),
    )
}

pub(super) fn out_of_reach(key: &str, value: &serde_json::Value) -> String {
    format!("the control for `{key}` does not reach {}", inline(value))
}
