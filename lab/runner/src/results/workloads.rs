//! The results of jobs and of timed READs.

use serde::Serialize;
use ts_rs::TS;
use weir_pipeline::units::Duration;
use weir_sim::job::{Collective, Job};

use super::flows::Books;
use super::{Results, rounded};
use crate::plan::Lab;
use crate::reading::Reading;

/// Its times and rates are null if it did not finish. Rates and shares are from `measure_from` on.
#[derive(Debug, Default, Serialize, TS)]
pub struct JobResult {
    pub name: String,
    #[ts(type = "string")]
    collective: Collective,
    /// In each group.
    pub ranks: u64,
    pub groups: u64,
    pub size_bytes: u64,
    pub iterations: u64,
    pub finished: bool,
    /// Until its last message was acknowledged.
    pub time_ns: Option<u64>,
    /// `size` over one collective's time, computing left out.
    pub algorithm_bandwidth_bps: Option<u64>,
    /// That, scaled as nccl-tests do, so that it compares with a link's speed.
    pub bus_bandwidth_bps: Option<u64>,
    /// Of its time, that in which a rank was not computing.
    pub waiting_share: Option<f64>,
}

/// The READs of one entry with `every`, each timed from when it was due.
#[derive(Debug, Default, Serialize, TS)]
pub struct ReadsResult {
    pub name: String,
    pub reads: u64,
    /// Due and not answered. These are not in the percentiles.
    pub unfinished_reads: u64,
    pub p50_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub p999_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

impl JobResult {
    fn new(job: &Job, flows: &[&Books], measure_from: Duration) -> Self {
        let finished_at =
            flows.iter().try_fold(Duration::ZERO, |all, flow| Some(all.max(flow.finished_at?)));
        let since = |start: Duration| finished_at.map(|at| Duration(at.0.saturating_sub(start.0)));
        let start = flows.iter().map(|flow| flow.start).min().unwrap_or_default();
        let (time, measured) = (since(start), since(start.max(measure_from)));
        let mean = |count: fn(&Books) -> u64| {
            flows.iter().map(|flow| count(flow) as f64).sum::<f64>() / flows.len() as f64
        };
        let iterations =
            job.iterations as f64 * mean(|flow| flow.measured_bytes) / job.flow_size() as f64;
        let computing = mean(|flow| flow.computed.0).round() as u64;
        let waiting = measured.filter(|_| iterations > 0.0);
        let waiting = waiting.map(|time| Duration(time.0.saturating_sub(computing).max(1)));
        let rate = waiting.map(|time| job.size as f64 * iterations * 8.0 / time.as_secs_f64());
        Self {
            name: job.name.to_string(),
            collective: job.collective,
            ranks: job.ranks(),
            groups: job.groups.len() as u64,
            size_bytes: job.size,
            iterations: job.iterations,
            finished: time.is_some(),
            time_ns: time.map(Duration::as_nanos),
            algorithm_bandwidth_bps: rate.map(|rate| rate.round() as u64),
            bus_bandwidth_bps: rate.map(|rate| (rate * job.bus_factor()).round() as u64),
            waiting_share: waiting
                .zip(measured)
                .map(|(waiting, time)| rounded(waiting.0 as f64 / time.0 as f64)),
        }
    }
}

impl Results {
    pub(super) fn add_workloads(&mut self, lab: &Lab, reading: &Reading) {
        for job in &lab.traffic.jobs {
            let flows = self.flows.iter().filter(|flow| *flow.name == *job.name);
            let flows: Vec<_> = flows.map(|flow| &flow.books).collect();
            self.jobs.push(JobResult::new(job, &flows, lab.measure_from));
        }
        for (name, reads) in &reading.reads {
            let at = |quantile| {
                (!reads.latencies.is_empty()).then(|| reads.latencies.value_at_quantile(quantile))
            };
            self.reads.push(ReadsResult {
                name: name.to_string(),
                reads: reads.latencies.len(),
                unfinished_reads: reads.unfinished,
                p50_ns: at(0.5),
                p99_ns: at(0.99),
                p999_ns: at(0.999),
                max_ns: at(1.0),
            });
        }
    }
}
