//! What is kept of one run, and of the same settings on several seeds.

use indexmap::IndexMap;
use serde::Serialize;

use crate::expect::Metric;
use crate::results::Results;

#[derive(Clone, Debug)]
pub(super) struct Trial {
    /// One for each metric.
    pub(super) values: Vec<Option<f64>>,
    /// Each expectation that failed with what was found, and each error with nothing.
    pub(super) faults: Vec<(String, Option<String>)>,
    pub(super) shortfall: f64,
}

impl Trial {
    pub(super) fn new(results: &Results, metrics: &[Metric]) -> Self {
        let failed = results.expectations.iter().filter(|verdict| !verdict.passed);
        let faults = failed
            .clone()
            .map(|verdict| (verdict.expectation.clone(), Some(verdict.actual.clone())));
        let errors = results.errors.iter().map(|error| (error.clone(), None));
        Self {
            values: Metric::read_all(metrics, results),
            faults: faults.chain(errors).collect(),
            shortfall: failed.map(|verdict| verdict.shortfall).sum::<f64>()
                + results.errors.len() as f64,
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
}

impl Spread {
    /// None if any run has no value, since a mean of the rest would flatter.
    pub(super) fn of(trials: &[Trial], metric: usize) -> Option<Self> {
        let values: Vec<_> =
            trials.iter().map(|trial| trial.values[metric]).collect::<Option<_>>()?;
        let min = values.iter().copied().reduce(f64::min)?;
        let max = values.iter().copied().reduce(f64::max)?;
        // Rounding must not put the mean of equal values beside them.
        let mean = (values.iter().sum::<f64>() / values.len() as f64).clamp(min, max);
        Some(Self { mean, min, max })
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub(super) runs: usize,
    pub(super) runs_passed: usize,
    /// What failed, as the first seed to fail it had it.
    pub(super) faults: Vec<String>,
    metrics: IndexMap<String, Option<Spread>>,
}

impl Summary {
    pub(super) fn new(trials: &[Trial], metrics: &[Metric]) -> Self {
        let mut faults = IndexMap::new();
        for (fault, actual) in trials.iter().flat_map(|trial| &trial.faults) {
            let found = actual.as_ref().map_or(String::new(), |actual| format!(" (got {actual})"));
            faults.entry(fault).or_insert(format!("{fault}{found}"));
        }
        let spreads = metrics.iter().enumerate();
        Self {
            runs: trials.len(),
            runs_passed: trials.iter().filter(|trial| trial.faults.is_empty()).count(),
            faults: faults.into_values().collect(),
            metrics: spreads
                .map(|(at, metric)| (metric.text().into(), Spread::of(trials, at)))
                .collect(),
        }
    }

    pub(super) fn passed(&self) -> bool {
        self.runs > 0 && self.runs_passed == self.runs
    }

    pub fn spread(&self, metric: &Metric) -> Option<Spread> {
        self.metrics.get(metric.text()).copied().flatten()
    }

    pub(super) fn mean(&self, metric: &Metric) -> Option<f64> {
        self.spread(metric).map(|spread| spread.mean)
    }
}

/// The columns of a table when the user names none.
const USUAL_METRICS: [&str; 6] = [
    "totals.delay_p99_ns",
    "totals.utilisation",
    "totals.goodput_bps",
    "totals.fairness",
    "totals.drops",
    "totals.pause_frames",
];

/// `first`, and then the queries that were asked for or else the usual ones, each once.
pub(super) fn queries(first: Option<&str>, asked: &[String]) -> Vec<String> {
    let usual = USUAL_METRICS.into_iter().filter(|_| asked.is_empty());
    let all = first.into_iter().chain(asked.iter().map(|query| query.trim())).chain(usual);
    all.collect::<indexmap::IndexSet<_>>().into_iter().map(String::from).collect()
}
