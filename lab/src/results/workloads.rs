//! The results of jobs and of timed READs.

use serde::Serialize;
use weir_pipeline::units::{Duration, Time};

use super::{Results, rounded};
use crate::job::{Collective, Job};
use crate::plan::Lab;
use crate::reading::Reading;

/// Its times and rates are null if it did not finish.
#[derive(Debug, Serialize)]
pub struct JobResult {
    pub name: String,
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
#[derive(Debug, Serialize)]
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
    fn new(job: &Job, finished_at: Option<Time>) -> Self {
        let time = finished_at.map(|at| at.since(Time::ZERO + job.start));
        let waiting = time.map(|time| Duration(time.0.saturating_sub(job.computing().0).max(1)));
        let rate =
            waiting.map(|it| job.size as f64 * job.iterations as f64 * 8.0 / it.as_secs_f64());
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
                .zip(time)
                .map(|(waiting, time)| rounded(waiting.0 as f64 / time.0 as f64)),
        }
    }
}

impl Results {
    pub(super) fn add_workloads(&mut self, lab: &Lab, reading: &Reading) {
        for job in &lab.traffic.jobs {
            let flows = lab
                .traffic
                .flows
                .iter()
                .zip(&reading.flows)
                .filter(|(flow, _)| flow.name == job.name);
            let finished_at = flows
                .map(|(_, [.., last])| last.finished_at)
                .try_fold(Time::ZERO, |all, at| Some(all.max(at?)));
            self.jobs.push(JobResult::new(job, finished_at));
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
