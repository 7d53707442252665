//! Runs a lab at every point of a grid.

use std::io;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};
use weir_config::Failure;
use weir_config::yaml::to_yaml;

use super::axis::{Axis, Point, assignments, grid, grid_size};
use super::pool::Pool;
use super::subject::Subject;
use super::table::{Column, Table};
use super::trial::{Summary, Trial, queries};
use super::{counted, name_seeds, seeds_from};
use crate::expect::Metric;
use crate::plan::{Mode, Request};
use crate::results::csv_cell;

const MOST_RUNS: usize = 10_000;
const USUAL_STEPS: usize = 5;

/// A sweep that is ready to run.
pub struct Sweep {
    subject: Subject,
    pub(super) swept: Swept,
}

/// What a sweep found. This is its JSON.
#[derive(Debug, Serialize)]
pub struct Swept {
    pub(super) lab: String,
    pub set: Vec<String>,
    pub seeds: Vec<u64>,
    pub axes: Vec<Axis>,
    pub metrics: Vec<Metric>,
    interrupted: bool,
    /// In the grid's order, whether they ran or not.
    pub points: Vec<Row>,
    /// The lab as YAML, with `set`.
    #[serde(skip)]
    pub document: String,
    #[serde(skip)]
    pub(super) note: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Status {
    Passed,
    Failed,
    Invalid,
    NotRun,
}

#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(skip)]
    pub(super) point: Point,
    pub settings: IndexMap<String, String>,
    pub(super) status: Status,
    #[serde(flatten)]
    pub summary: Summary,
}

impl Sweep {
    /// Refuses bad input, and runs nothing. Without `metrics`, it takes the usual ones.
    pub fn new(
        request: &Request,
        vary: &[String],
        metrics: &[String],
        seeds: usize,
    ) -> Result<Self, Failure> {
        let (subject, axes) = (Subject::read(request)?, Axis::parse_all(vary, USUAL_STEPS)?);
        Self::of(subject, axes, request, &queries(None, metrics), seeds)
    }

    pub(super) fn of(
        subject: Subject,
        axes: Vec<Axis>,
        request: &Request,
        queries: &[String],
        seeds: usize,
    ) -> Result<Self, Failure> {
        if !(1..=MOST_RUNS).contains(&grid_size(&axes).saturating_mul(seeds)) {
            let sizes: Vec<_> = axes.iter().map(|axis| axis.values.len().to_string()).collect();
            return Err(Failure::Input(format!(
                "{} values on {} is more than a sweep's limit of {MOST_RUNS} runs; take fewer, or \
                 use `weir lab tune`",
                sizes.join(" x "),
                counted(seeds, "seed")
            )));
        }
        subject.check_not_set(&axes)?;
        subject.check_keys(&axes)?;
        // A metric may name a host that only some points have, so they are asked from all over.
        let mut points: Vec<_> = grid(&axes).collect();
        fastrand::Rng::with_seed(0).shuffle(&mut points[1..]);
        let (seed, metrics) = subject.survey(&axes, points.into_iter(), queries)?;
        let swept = Swept {
            lab: subject.name.clone(),
            set: request.overrides.clone(),
            seeds: seeds_from(seed, 0, seeds),
            axes,
            metrics,
            interrupted: false,
            note: None,
            points: Vec::new(),
            document: to_yaml(&subject.document.to_json()),
        };
        Ok(Self { subject, swept })
    }

    pub fn run(self, pool: &Pool) -> Swept {
        let Self { subject, mut swept } = self;
        let (axes, seeds, metrics) = (&swept.axes, &swept.seeds, &swept.metrics);
        let jobs: Vec<_> = grid(axes)
            .flat_map(|point| seeds.iter().map(move |&seed| (point.clone(), seed)))
            .collect();
        pool.begin("running", jobs.len());
        let outcomes = pool.run(
            &jobs,
            None,
            |(point, seed)| subject.plan(&assignments(axes, point), *seed, Mode::Virtual),
            |results| Trial::new(results, metrics),
        );
        swept.interrupted = outcomes.iter().any(Option::is_none);
        let mut outcomes = outcomes.into_iter();
        let row = |point| {
            let own: Vec<_> = outcomes.by_ref().take(seeds.len()).flatten().collect();
            Row::new(axes, point, own.into_iter().collect(), metrics)
        };
        swept.points = grid(axes).map(row).collect();
        swept
    }
}

impl Row {
    fn new(
        axes: &[Axis],
        point: Point,
        trials: Result<Vec<Trial>, Failure>,
        metrics: &[Metric],
    ) -> Self {
        let mut summary = Summary::new(trials.as_deref().unwrap_or_default(), metrics);
        let status = match trials {
            Err(failure) => {
                // The lines after the first quote the file.
                summary.faults.extend(failure.to_string().lines().next().map(without_argument));
                Status::Invalid
            }
            Ok(_) if summary.runs == 0 => Status::NotRun,
            Ok(_) if summary.passed() => Status::Passed,
            Ok(_) => Status::Failed,
        };
        let setting = |(axis, &at): (&Axis, &usize)| (axis.key.clone(), axis.values[at].clone());
        Self { settings: axes.iter().zip(&point).map(setting).collect(), point, status, summary }
    }

    pub(super) fn verdict(&self, seeds: usize) -> String {
        let Summary { runs, runs_passed, faults, .. } = &self.summary;
        let faults = faults.join("; ");
        match self.status {
            Status::Passed if *runs < seeds => format!("ok on the {} run", counted(*runs, "seed")),
            Status::Passed => "ok".into(),
            Status::Failed if seeds == 1 => format!("FAILED {faults}"),
            Status::Failed => format!("FAILED on {} of {runs}: {faults}", runs - runs_passed),
            Status::Invalid => format!("invalid: {faults}"),
            Status::NotRun => "not run".into(),
        }
    }
}

/// An error starts with the `KEY=VALUE` that caused it, which its row shows already.
fn without_argument(error: &str) -> String {
    let after = error.strip_prefix('`').and_then(|rest| rest.split_once("`: "));
    after.map_or(error, |(_, cause)| cause).into()
}

impl Swept {
    /// It ran to its end, and some point met the lab's expectations.
    pub fn passed(&self) -> bool {
        !self.interrupted && self.count(Status::Passed) > 0
    }

    fn count(&self, status: Status) -> usize {
        self.points.iter().filter(|row| row.status == status).count()
    }

    pub fn title(&self) -> String {
        let of_each = if self.seeds.len() > 1 { "means of " } else { "" };
        let (points, seeds) = (counted(self.points.len(), "point"), name_seeds(&self.seeds));
        format!("{}: {points} in virtual time, {of_each}{seeds}", self.lab)
    }

    pub fn conclusion(&self) -> String {
        let others =
            [(Status::Failed, "failed"), (Status::Invalid, "invalid"), (Status::NotRun, "not run")];
        let others = others.into_iter().filter(|(status, _)| self.count(*status) > 0);
        let others: String =
            others.map(|(status, word)| format!(", {} {word}", self.count(status))).collect();
        let start =
            if self.interrupted { "interrupted, so these results are partial: " } else { "" };
        format!("{start}{} passed{others}", counted(self.count(Status::Passed), "point"))
    }

    /// A row for each point that was reached.
    pub fn table(&self) -> Table {
        self.table_under(|metric| metric.label().into())
    }

    pub fn table_under(&self, heading: fn(&Metric) -> String) -> Table {
        let settings = self.axes.iter().map(|axis| Column::text(&axis.label));
        let metrics = self.metrics.iter().map(|metric| Column::numeric(&heading(metric)));
        let row = |row: &Row| {
            let values = self.metrics.iter().map(|metric| metric.show(row.summary.mean(metric)));
            let verdict = row.verdict(self.seeds.len());
            row.settings.values().cloned().chain(values).chain([verdict]).collect()
        };
        Table {
            columns: settings.chain(metrics).chain([Column::text("expect")]).collect(),
            rows: self
                .points
                .iter()
                .filter(|point| point.status != Status::NotRun)
                .map(row)
                .collect(),
        }
    }

    /// A row for each point, with numbers in the units that their names end in.
    pub fn csv(&self) -> io::Result<Vec<u8>> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (index, row) in self.points.iter().enumerate() {
            let fields = self.fields(row);
            if index == 0 {
                writer.write_record(fields.iter().map(|(name, _)| csv_cell(&json!(name))))?;
            }
            writer.write_record(fields.iter().map(|(_, value)| csv_cell(value)))?;
        }
        writer.into_inner().map_err(|error| error.into_error())
    }

    fn fields(&self, row: &Row) -> Vec<(String, Value)> {
        // Without the ".0" that JSON gives a whole number.
        let number = |value: Option<f64>| value.and_then(|value| value.to_string().parse().ok());
        let mut fields: Vec<_> = row.settings.iter().map(|(k, v)| (k.clone(), json!(v))).collect();
        for metric in &self.metrics {
            let spread = row.summary.spread(metric);
            let parts = [
                ("", spread.map(|spread| spread.mean)),
                (" min", spread.map(|spread| spread.min)),
                (" max", spread.map(|spread| spread.max)),
            ];
            for (suffix, value) in parts.into_iter().take(if self.seeds.len() > 1 { 3 } else { 1 })
            {
                fields.push((
                    format!("{}{suffix}", metric.text()),
                    number(value).unwrap_or_default(),
                ));
            }
        }
        fields.extend([
            ("status".into(), json!(row.status)),
            ("runs".into(), json!(row.summary.runs)),
            ("runs_passed".into(), json!(row.summary.runs_passed)),
            ("faults".into(), json!(row.summary.faults.join("; "))),
        ]);
        fields
    }
}
