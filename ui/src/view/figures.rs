//! The figures of a stretch of a run, under the names that a lab's results give them.

use serde::{Deserialize, Serialize};
use ts_rs::TS;
use weir_pipeline::counters::sample::{Counts, Reading, Sample};

const MOST_LOADS: usize = 200;

#[derive(Clone, Debug, Default, Deserialize, Serialize, TS)]
pub struct Figures {
    pub duration_ns: u64,
    /// Rates, loads and delays leave out what came before this.
    pub measure_from_ns: u64,
    pub goodput_bps: u64,
    pub queue_peak_bytes: u64,
    pub delay_p99_ns: u64,
    #[serde(flatten)]
    pub counts: Counts,
    /// The busiest links by their numbers, each with its utilisation.
    pub loads: Vec<(usize, f64)>,
}

impl Figures {
    /// `utilisations` are those of all the links, in order.
    pub(crate) fn busiest(utilisations: impl Iterator<Item = f64>) -> Vec<(usize, f64)> {
        let mut loads: Vec<_> = utilisations.enumerate().filter(|&(_, load)| load > 0.0).collect();
        loads.sort_by(|a, b| b.1.total_cmp(&a.1));
        loads.truncate(MOST_LOADS);
        loads
    }
}

/// Adds samples up, from the start or from a change.
#[derive(Default)]
pub(super) struct Stretch {
    counts_before: Counts,
    length_ns: u64,
    /// Rates and utilisations, each times its sample's length.
    goodput: f64,
    loads: Vec<f64>,
}

impl Stretch {
    pub(super) fn after(counts_before: Counts) -> Self {
        Self { counts_before, ..Self::default() }
    }

    pub(super) fn add(&mut self, sample: &Sample) {
        let length = sample.length_ns as f64;
        self.length_ns += sample.length_ns;
        self.goodput += sample.flows.values().sum::<f64>() * length;
        self.loads.resize(sample.links.len(), 0.0);
        for (load, link) in self.loads.iter_mut().zip(&sample.links) {
            *load += link.utilisation * length;
        }
    }

    pub(super) fn figures(&self, last: &Reading) -> Figures {
        let length = self.length_ns.max(1) as f64;
        let classes = || last.switches.iter().flat_map(|switch| switch.snapshot.classes());
        Figures {
            duration_ns: self.length_ns,
            measure_from_ns: 0,
            goodput_bps: (self.goodput / length).round() as u64,
            queue_peak_bytes: classes()
                .map(|class| class.egress.depth_peak_bytes)
                .max()
                .unwrap_or(0),
            delay_p99_ns: classes().map(|class| class.delay.delay_p99_ns).max().unwrap_or(0),
            counts: last.counts.since(self.counts_before),
            loads: Figures::busiest(self.loads.iter().map(|load| load / length)),
        }
    }
}
