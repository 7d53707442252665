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
use super::{Spread, counted, name_seeds, seeds_from};
use crate::expect::Metric;
use crate::plan::{Mode, Request};
use crate::results::csv_cell;

/// For one machine, and for all the shards of a sweep together.
const MOST_RUNS: usize = 10_000;
pub(super) const MOST_SHARED_RUNS: usize = 1_000_000;
const USUAL_STEPS: usize = 5;

/// A sweep that is ready to run.
pub struct Sweep {
    pub(super) subject: Subject,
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
    pub(super) interrupted: bool,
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

/// What became of one run: nothing if it was interrupted, and the cause if its lab is invalid.
pub(super) type Outcome = Option<Result<Trial, String>>;

impl Sweep {
    /// Refuses bad input, and runs nothing. Without `metrics`, it takes the usual ones.
    pub fn new(
        request: &Request,
        vary: &[String],
        metrics: &[String],
        (seeds, shards): (usize, usize),
    ) -> Result<Self, Failure> {
        let (subject, axes) = (Subject::read(request)?, Axis::parse_all(vary, USUAL_STEPS)?);
        Self::of(subject, axes, request, &queries(None, metrics), (seeds, shards))
    }

    pub(super) fn of(
        subject: Subject,
        axes: Vec<Axis>,
        request: &Request,
        queries: &[String],
        (seeds, shards): (usize, usize),
    ) -> Result<Self, Failure> {
        let most = MOST_RUNS.saturating_mul(shards).min(MOST_SHARED_RUNS);
        if !(1..=most).contains(&grid_size(&axes).saturating_mul(seeds)) {
            let sizes: Vec<_> = axes.iter().map(|axis| axis.values.len().to_string()).collect();
            return Err(Failure::Input(format!(
                "{} values on {} is more than a sweep's limit of {most} runs; take fewer, or \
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
        let outcomes = self.run_some(pool, 0, 1);
        self.swept.with_outcomes(outcomes)
    }

    /// Runs every `step`th of the runs from the `first` on. They are in the grid's order, and each
    /// point's in that of their seeds.
    pub(super) fn run_some(&self, pool: &Pool, first: usize, step: usize) -> Vec<Outcome> {
        let Swept { axes, seeds, metrics, .. } = &self.swept;
        let jobs =
            grid(axes).flat_map(|point| seeds.iter().map(move |&seed| (point.clone(), seed)));
        let jobs = Vec::from_iter(jobs.skip(first).step_by(step));
        pool.begin("running", jobs.len());
        let outcomes = pool.run(
            &jobs,
            None,
            |(point, seed)| self.subject.plan(&assignments(axes, point), *seed, Mode::Virtual),
            |results| Trial::new(results, metrics),
        );
        // The lines after the first quote the file.
        let cause =
            |failure: Failure| without_argument(failure.to_string().lines().next().unwrap_or(""));
        outcomes.into_iter().map(|outcome| Some(outcome?.map_err(cause))).collect()
    }
}

impl Row {
    fn new(
        axes: &[Axis],
        point: Point,
        trials: Result<Vec<Trial>, String>,
        metrics: &[Metric],
    ) -> Self {
        let mut summary = Summary::new(trials.as_deref().unwrap_or_default(), metrics);
        let status = match trials {
            Err(cause) => {
                summary.faults.push(cause);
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
    /// `outcomes` are those of all its runs.
    pub(super) fn with_outcomes(mut self, outcomes: Vec<Outcome>) -> Self {
        self.interrupted = outcomes.iter().any(Option::is_none);
        let mut outcomes = outcomes.into_iter();
        let row = |point| {
            let own: Vec<_> = outcomes.by_ref().take(self.seeds.len()).flatten().collect();
            Row::new(&self.axes, point, own.into_iter().collect(), &self.metrics)
        };
        self.points = grid(&self.axes).map(row).collect();
        self
    }

    /// It ran to its end, and some point met the lab's expectations.
    pub fn passed(&self) -> bool {
        !self.interrupted && self.count(Status::Passed) > 0
    }

    pub fn has_usual_metrics(&self) -> bool {
        self.metrics.iter().map(Metric::text).eq(queries(None, &[]))
    }

    fn count(&self, status: Status) -> usize {
        self.points.iter().filter(|row| row.status == status).count()
    }

    pub fn title(&self) -> String {
        let (points, mut seeds) = (counted(self.points.len(), "point"), name_seeds(&self.seeds));
        if self.seeds.len() > 1 {
            seeds = format!("means of {seeds}, with 95% confidence intervals");
        }
        format!("{}: {points} in virtual time, {seeds}", self.lab)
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
            let values = self.metrics.iter().map(|metric| {
                let margin = row.summary.spread(metric).and_then(Spread::margin);
                let margin = margin.map(|margin| format!(" ±{}", metric.show(Some(margin))));
                metric.show(row.summary.mean(metric)) + &margin.unwrap_or_default()
            });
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

    /// A row for each seed, if nothing else varies and all have run.
    pub fn table_of_seeds(&self, heading: fn(&Metric) -> String) -> Option<Table> {
        let [point] = &self.points[..] else { return None };
        let metrics = self.metrics.iter().map(|metric| Column::numeric(&heading(metric)));
        let row = |(at, seed): (usize, &u64)| {
            let value =
                |metric: &Metric| metric.show(point.summary.spread(metric).map(|it| it.values[at]));
            [seed.to_string()].into_iter().chain(self.metrics.iter().map(value)).collect()
        };
        (self.seeds.len() > 1 && point.summary.runs == self.seeds.len()).then(|| Table {
            columns: [Column::numeric("seed")].into_iter().chain(metrics).collect(),
            rows: self.seeds.iter().enumerate().map(row).collect(),
        })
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
        for metric in self.metrics.iter().filter(|_| self.seeds.len() > 1) {
            let (spread, name) = (row.summary.spread(metric), metric.text());
            let end =
                |at: usize| number(spread.and_then(|it| Some(it.ci95?[at]))).unwrap_or_default();
            let values = spread.iter().flat_map(|it| &it.values).map(f64::to_string);
            fields.extend([
                (format!("{name} ci95 low"), end(0)),
                (format!("{name} ci95 high"), end(1)),
                (format!("{name} values"), json!(Vec::from_iter(values).join(" "))),
            ]);
        }
        fields
    }
}
