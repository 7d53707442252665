//! What a run found. These types are the JSON, and what expectations and CSV files read.
//!
//! A name's ending gives its unit: `_bps`, `_bytes` or `_ns`. A share runs from 0 to 1.

mod dcqcn;
mod export;
mod fct;
mod findings;
mod flows;
mod ideal;
mod judged;
mod nodes;
mod workloads;

pub use dcqcn::DcqcnResult;
pub use export::cell as csv_cell;
pub use findings::switch_findings;
pub(crate) use flows::size_ranges;
pub use flows::{FlowResult, SlowdownBin};
pub use nodes::{DropEntry, HostResult, LinkResult};
use serde::Serialize;
use serde::ser::SerializeMap;
use weir_config::findings::Finding;
use weir_pipeline::counters::sample::Sample;
use weir_pipeline::counters::{DropReason, Drops, Headlines, Snapshot};
use weir_pipeline::units::Duration;
pub use workloads::{JobResult, ReadsResult};

pub use crate::expect::Verdict;
use crate::plan::{Lab, Mode};
pub use crate::reading::CommandOutcome;
use crate::reading::Reading;

/// Beyond this many switch ports, their counters would be nearly all of the JSON: 6KB for each.
const MOST_PORTS_IN_JSON: usize = 4096;

#[derive(Debug, Serialize)]
pub struct Results {
    pub lab: String,
    pub mode: Mode,
    pub seed: u64,
    /// The run was ended early, so these results are partial.
    pub interrupted: bool,
    /// It ran to its end, and met every expectation.
    pub passed: bool,
    /// What went wrong beside the traffic, such as a full disk under a capture.
    pub errors: Vec<String>,
    /// What a reader should know, though it fails nothing.
    pub notes: Vec<String>,
    pub duration_ns: u64,
    pub measure_from_ns: u64,
    pub totals: Totals,
    pub expectations: Vec<Verdict>,
    pub findings: Vec<SwitchFinding>,
    pub drops: Vec<DropEntry>,
    pub flows: Vec<FlowResult>,
    pub slowdown: Vec<SlowdownBin>,
    pub jobs: Vec<JobResult>,
    pub reads: Vec<ReadsResult>,
    pub dcqcn: Vec<DcqcnResult>,
    pub commands: Vec<CommandResult>,
    pub links: Vec<LinkResult>,
    pub hosts: Vec<HostResult>,
    pub switches: Vec<SwitchResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub series: Option<Series>,
    /// For a report.
    #[serde(skip)]
    pub samples: Vec<Sample>,
}

#[derive(Debug, Default, Serialize)]
pub struct Totals {
    /// By switches, cables, hosts and the kernel. Of a NIC's overflow, only the lossless frames.
    pub drops: u64,
    pub drops_by_reason: Drops,
    /// What programs sent faster than their NIC could queue.
    pub nic_overflow: u64,
    /// What the lab's own hosts sent, less what they received and what is still on its way.
    pub missing_frames: Option<u64>,
    pub corrupt_frames: u64,
    pub retransmitted_frames: u64,
    pub naks: u64,
    pub timeouts: u64,
    #[serde(flatten)]
    pub headlines: Headlines,
    pub cells: u64,
    /// Credit updates, keepalives, requests, grants and all but a frame's first cell. They are not
    /// among the drops.
    pub lost_link_messages: u64,
    /// When a frame was last sent into a link that had been cut.
    pub last_cut_loss_ns: Option<u64>,
    pub storms_detected: u64,
    pub findings: u64,
    /// The most shared buffer that any one switch had in use.
    pub buffer_peak_bytes: u64,
    pub queue_peak_bytes: u64,
    /// That of the queue with the longest delays.
    pub delay_p99_ns: u64,
    pub delivered_bytes: u64,
    pub goodput_bps: u64,
    /// The busiest link's.
    pub utilisation: f64,
    /// Jain's index of the flows' goodputs.
    pub fairness: Option<f64>,
    pub flows: u64,
    pub unfinished_flows: u64,
    pub messages: u64,
    pub slowdown_p50: Option<f64>,
    pub slowdown_p95: Option<f64>,
    pub slowdown_p99: Option<f64>,
    pub frame_hops: u64,
    /// Those that ran out of retries.
    pub failed_flows: u64,
}

#[derive(Debug)]
pub struct SwitchResult {
    pub name: String,
    /// As it was at the start.
    pub queueing: &'static str,
    pub counters: Snapshot,
    /// Why it sent no pause, or marked nothing.
    pub notes: Vec<String>,
    /// Its JSON leaves its ports out.
    is_abridged: bool,
}

impl Serialize for SwitchResult {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", &self.name)?;
        map.serialize_entry("queueing", self.queueing)?;
        map.serialize_entry("buffer", &self.counters.buffer)?;
        if !self.is_abridged {
            map.serialize_entry("ports", &self.counters.ports)?;
        }
        map.serialize_entry("notes", &self.notes)?;
        map.end()
    }
}

#[derive(Debug, Default, Serialize)]
pub struct SwitchFinding {
    pub switch: String,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Debug, Serialize)]
pub struct CommandResult {
    pub name: String,
    pub host: String,
    pub background: bool,
    #[serde(flatten)]
    pub outcome: CommandOutcome,
}

#[derive(Debug, Serialize)]
pub struct Series {
    /// The end of each interval.
    pub time_ns: Vec<u64>,
    pub lines: Vec<Line>,
}

/// One value for each interval. What was zero throughout has no line.
#[derive(Debug, Serialize)]
pub struct Line {
    pub kind: &'static str,
    pub name: String,
    pub metric: &'static str,
    pub values: Vec<f64>,
}

impl Results {
    pub(crate) fn new(lab: &Lab, reading: Reading, flows: Vec<FlowResult>) -> Self {
        let mut results = Self {
            lab: lab.name.clone(),
            mode: lab.mode(),
            seed: lab.fixed.layout.seed,
            interrupted: false,
            passed: true,
            errors: Vec::new(),
            notes: Vec::new(),
            duration_ns: reading.end.as_nanos(),
            measure_from_ns: lab.measure_from.as_nanos(),
            totals: Totals::default(),
            expectations: Vec::new(),
            findings: Vec::new(),
            drops: Vec::new(),
            flows,
            slowdown: Vec::new(),
            jobs: Vec::new(),
            reads: Vec::new(),
            dcqcn: Vec::new(),
            commands: Vec::new(),
            links: Vec::new(),
            hosts: Vec::new(),
            switches: Vec::new(),
            series: None,
            samples: Vec::new(),
        };
        for (index, command) in lab.traffic.commands.iter().enumerate() {
            results.commands.push(CommandResult {
                name: command.name.clone(),
                host: lab.topology().name(command.host).into(),
                background: command.is_background,
                outcome: reading.commands.get(index).cloned().unwrap_or_default(),
            });
        }
        results.explain_end(lab, reading.end);
        results.add_flows(lab, reading.end);
        results.add_dcqcn(lab);
        results.add_workloads(lab, &reading);
        results.add_links(lab, &reading);
        results.add_findings(lab, &reading);
        results.add_nodes(lab, reading.nodes, reading.frames_in_flight);
        results
    }

    /// Leaves the ports' counters out of a large lab's JSON, and notes that.
    pub fn abridge(&mut self) {
        let ports: usize = self.switches.iter().map(|switch| switch.counters.ports.len()).sum();
        if ports > MOST_PORTS_IN_JSON {
            self.switches.iter_mut().for_each(|switch| switch.is_abridged = true);
            self.notes
                .push(format!("the switches' {ports} `ports` are left out; `--all` lists them"));
        }
    }

    fn explain_end(&mut self, lab: &Lab, end: Duration) {
        if lab.measure_from > Duration::ZERO && end <= lab.measure_from {
            self.errors.push(format!(
                "the run ended at {end}, before `measure_from`, so no rate was measured"
            ));
        }
        if lab.gives_up && end >= lab.end && lab.ends_with_traffic() {
            self.errors.push(format!(
                "the traffic had not ended by {end}, so the lab gave up; `duration` sets that time"
            ));
        }
        if let Some(stage) = lab.stages.iter().find(|stage| stage.at > end) {
            self.notes.push(format!(
                "the run ended at {end}, before the change that is due at {}",
                stage.at
            ));
        }
    }

    fn add_drops(&mut self, at: String, class: Option<&str>, reason: DropReason, frames: u64) {
        if reason == DropReason::CellLost {
            return self.totals.lost_link_messages += frames;
        }
        self.totals.drops += frames;
        self.totals.drops_by_reason.add(reason, frames);
        self.drops.push(DropEntry {
            at,
            class: class.map(String::from),
            frames,
            reason,
            cause: reason.help(),
        });
    }
}

/// A share or a ratio, to as many digits as mean something.
fn rounded(ratio: f64) -> f64 {
    (ratio * 1e6).round() / 1e6
}
