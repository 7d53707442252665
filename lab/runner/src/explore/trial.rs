//! What is kept of one run, and of the same settings on several seeds.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Spread;
use crate::expect::Metric;
use crate::results::{Results, size_ranges};

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub(super) struct Trial {
    /// One for each metric.
    pub(super) values: Vec<Option<f64>>,
    /// Each expectation that failed with what was found, and each error with nothing.
    pub(super) faults: Vec<(String, Option<String>)>,
    #[serde(skip)]
    pub(super) shortfall: f64,
    pub(super) slowdown: Vec<Slowdown>,
}

/// That of the flows of one range of sizes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Slowdown {
    pub name: String,
    pub p50: f64,
    pub p95: f64,
    pub p99: f64,
}

impl Slowdown {
    /// The mean of each percentile, over the runs that had such flows.
    fn means(trials: &[Trial]) -> Vec<Self> {
        let of_range = |name: String| {
            let own = Vec::from_iter(
                trials.iter().flat_map(|trial| &trial.slowdown).filter(|own| own.name == name),
            );
            let mean = |value: fn(&Self) -> f64| {
                own.iter().copied().map(value).sum::<f64>() / own.len() as f64
            };
            let [p50, p95, p99] = [mean(|it| it.p50), mean(|it| it.p95), mean(|it| it.p99)];
            (!own.is_empty()).then_some(Self { name, p50, p95, p99 })
        };
        size_ranges().filter_map(|(name, ..)| of_range(name)).collect()
    }
}

impl Trial {
    pub(super) fn new(results: &Results, metrics: &[Metric]) -> Self {
        let failed = results.expectations.iter().filter(|verdict| !verdict.passed);
        let faults = failed
            .clone()
            .map(|verdict| (verdict.expectation.clone(), Some(verdict.actual.clone())));
        let errors = results.errors.iter().map(|error| (error.clone(), None));
        let slowdown = results.slowdown.iter().filter_map(|bin| {
            Some(Slowdown { name: bin.name.clone(), p50: bin.p50?, p95: bin.p95?, p99: bin.p99? })
        });
        Self {
            slowdown: slowdown.collect(),
            values: Metric::read_all(metrics, results),
            faults: faults.chain(errors).collect(),
            shortfall: failed.map(|verdict| verdict.shortfall).sum::<f64>()
                + results.errors.len() as f64,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Summary {
    pub(super) runs: usize,
    pub(super) runs_passed: usize,
    /// What failed, as the first seed to fail it had it.
    pub(super) faults: Vec<String>,
    metrics: IndexMap<String, Option<Spread>>,
    pub slowdown: Vec<Slowdown>,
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
            slowdown: Slowdown::means(trials),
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

    pub fn spread(&self, metric: &Metric) -> Option<&Spread> {
        self.metrics.get(metric.text())?.as_ref()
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
