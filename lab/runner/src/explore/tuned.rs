//! What a search found, and whether it held up. These types are its JSON.

use serde::Serialize;

use super::search::Goal;
use super::table::{Column, Table};
use super::trial::{Summary, Trial};
use super::{counted, name_seeds};
use crate::expect::Metric;
use crate::plan::Mode;

#[derive(Debug, Serialize)]
pub struct Tuned {
    pub(super) lab: String,
    pub(super) goal: Goal,
    pub(super) objective: String,
    pub(super) outcome: Outcome,
    pub(super) search: Effort,
    /// The best point's, even if it did not hold up.
    pub(super) settings: Vec<Change>,
    pub(super) check: Option<Comparison>,
    pub(super) wire: Option<Comparison>,
    pub(super) wire_error: Option<String>,
    /// The lab with those settings, as YAML. There is none for settings that failed.
    pub profile: Option<String>,
    /// The switches' part of that lab, as a profile in YAML.
    pub switch_profile: Option<String>,
    /// What the results rest on, and `switch_profile` lacks.
    pub not_in_profile: Vec<String>,
    /// The objective is first.
    #[serde(skip)]
    pub(super) metrics: Vec<Metric>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Improved,
    NoBetter,
    FailsExpect,
    NothingMeetsExpect,
    NotConfirmedOnWire,
    Interrupted,
}

#[derive(Debug, Serialize)]
pub(super) struct Effort {
    pub(super) seeds: Vec<u64>,
    pub(super) points: usize,
    pub(super) runs: usize,
    pub(super) reached_time_limit: bool,
    /// On the search's own seeds, which flatter it.
    pub(super) best: Option<Summary>,
}

#[derive(Debug, Serialize)]
pub(super) struct Change {
    pub(super) key: String,
    /// None where neither the lab nor its profile sets it.
    pub(super) before: Option<String>,
    pub(super) after: String,
    /// A wider range might do better.
    pub(super) is_at_range_end: bool,
}

#[derive(Debug, Serialize)]
pub(super) struct Comparison {
    mode: Mode,
    seeds: Vec<u64>,
    before: Summary,
    after: Summary,
    /// On how many of the seeds the objective is better.
    seeds_better: usize,
    #[serde(skip)]
    pub(super) outcome: Outcome,
}

impl Comparison {
    pub(super) fn new(
        goal: Goal,
        mode: Mode,
        seeds: &[u64],
        before: &[Trial],
        after: &[Trial],
        metrics: &[Metric],
    ) -> Self {
        let is_better = |before, after| goal.cost(after) < goal.cost(before);
        let pairs = before.iter().zip(after);
        let seeds_better =
            pairs.filter(|(old, new)| is_better(old.values[0], new.values[0])).count();
        let (before, after) = (Summary::new(before, metrics), Summary::new(after, metrics));
        let objective = |summary: &Summary| summary.mean(&metrics[0]);
        // One lucky seed can move a mean.
        let wins =
            is_better(objective(&before), objective(&after)) && 2 * seeds_better > seeds.len();
        let outcome = match after.passed() {
            false => Outcome::FailsExpect,
            true if wins || !before.passed() && objective(&after).is_some() => Outcome::Improved,
            true => Outcome::NoBetter,
        };
        Self { mode, seeds: seeds.into(), before, after, seeds_better, outcome }
    }

    fn table(&self, heading: &str, metrics: &[Metric]) -> Table {
        let sides = [&self.before, &self.after];
        let row =
            |name: &str, cells: [String; 2]| [name.to_owned()].into_iter().chain(cells).collect();
        let means = metrics
            .iter()
            .map(|metric| row(metric.text(), sides.map(|side| metric.show(side.mean(metric)))));
        let passes = sides.map(|side| format!("{} of {}", side.runs_passed, side.runs));
        let heading = format!("{heading} {}", name_seeds(&self.seeds));
        Table {
            columns: vec![
                Column::text(&heading),
                Column::numeric("Before"),
                Column::numeric("After"),
            ],
            rows: means.chain([row("runs that meet `expect:`", passes)]).collect(),
        }
    }

    fn conclusion(&self, objective: &Metric) -> String {
        let [before, after] =
            [&self.before, &self.after].map(|summary| objective.show(summary.mean(objective)));
        let (name, better, seeds) =
            (objective.text(), self.seeds_better, counted(self.seeds.len(), "seed"));
        let change = format!("{name} goes from {before} to {after}, better on {better} of {seeds}");
        match self.outcome {
            Outcome::Improved if self.before.passed() => format!("{change}, and `expect:` holds"),
            Outcome::Improved => format!("`expect:` now holds, and {change}"),
            Outcome::NoBetter => format!("the best settings are no better: {change}"),
            _ => format!("the best settings fail {}", self.after.faults.join("; ")),
        }
    }
}

impl Tuned {
    /// The settings held up in every check that was asked for.
    pub fn passed(&self) -> bool {
        self.outcome == Outcome::Improved
    }

    pub fn title(&self) -> String {
        let Effort { seeds, points, runs, reached_time_limit, .. } = &self.search;
        format!(
            "{}: {} {}\nTried {} in {} on {}{}",
            self.lab,
            self.goal.verb(),
            self.objective,
            counted(*points, "point"),
            counted(*runs, "run"),
            name_seeds(seeds),
            if *reached_time_limit { ", until the time limit" } else { "" }
        )
    }

    /// The settings, and the results of each check, before and after.
    pub fn tables(&self) -> Vec<Table> {
        let row = |change: &Change| {
            let before = change.before.clone().unwrap_or("default".into());
            let remark = if change.is_at_range_end { "an end of its range" } else { "" };
            vec![change.key.clone(), before, change.after.clone(), remark.into()]
        };
        let settings = Table {
            columns: vec![
                Column::text("Setting"),
                Column::numeric("Before"),
                Column::numeric(if self.check.is_some() { "After" } else { "Best" }),
                Column::text(""),
            ],
            rows: self.settings.iter().map(row).collect(),
        };
        let checks = [(&self.check, "Mean of held-out"), (&self.wire, "On the wire,")].into_iter();
        let checks =
            checks.filter_map(|(check, name)| Some(check.as_ref()?.table(name, &self.metrics)));
        [settings].into_iter().chain(checks).collect()
    }

    pub fn conclusion(&self) -> String {
        let checks = [(&self.check, "On held-out seeds"), (&self.wire, "On the wire")].into_iter();
        let checks = checks.filter_map(|(check, place)| {
            Some(format!("{place}, {}.", check.as_ref()?.conclusion(&self.metrics[0])))
        });
        let end = match (self.outcome, &self.search.best) {
            (Outcome::Interrupted, _) if self.profile.is_some() => Some(
                "Interrupted: these are the best settings so far, and not fully checked.".into(),
            ),
            (Outcome::Interrupted, _) => {
                Some("Interrupted before any settings met `expect:`.".into())
            }
            (Outcome::NothingMeetsExpect, Some(best)) => Some(format!(
                "Nothing that was tried meets `expect:`. The nearest settings fail {}.",
                best.faults.join("; ")
            )),
            (Outcome::NothingMeetsExpect, None) if self.search.reached_time_limit => {
                Some("No run finished within the time limit.".into())
            }
            (Outcome::NothingMeetsExpect, None) => {
                Some("The search found no valid settings; narrow the ranges.".into())
            }
            (Outcome::FailsExpect, _) => {
                Some("More --seeds make the search leave a wider margin.".into())
            }
            _ => {
                self.wire_error.as_ref().map(|error| format!("It did not run on the wire: {error}"))
            }
        };
        checks.chain(end).collect::<Vec<_>>().join("\n")
    }
}
