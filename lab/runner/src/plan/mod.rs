//! From a lab's document to everything that a run needs, checked before anything starts.

mod cell_timeouts;
mod described;
mod events;
mod fixed;
mod hosts;
mod links;
mod names;
mod nics;
mod request;
mod routes;
mod setup;
mod switches;
mod topology;
mod traffic;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use described::Described;
pub(crate) use events::check_fixed;
pub(crate) use fixed::Fixed;
pub(crate) use names::Names;
pub(crate) use request::Purpose;
pub use request::{Mode, Request};
pub(crate) use setup::Background;
pub use traffic::{Command, Traffic};
pub(crate) use traffic::{Sizes, USUAL_PORT};
use weir_config::Failure;
use weir_config::switch::{Clock, check_version};
use weir_config::yaml::Node;
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_quantity::Text;
use weir_sim::congestion::Telemetry;
use weir_sim::engine::Threads;
use weir_sim::flow::{Flow, FlowKind};
use weir_sim::setup::{Setup, Stage};
use weir_sim::timeouts::Timeouts;
use weir_sim::topology::{Topology, Ways};

use crate::expect::Expectation;
use crate::fabric::Fabric;
use crate::file::LabFile;
use crate::memory::Size;

/// How long a busy machine may keep a host from answering.
const REAL_STALLS: Duration = Duration::from_millis(200);
const MAX_SAMPLES: u64 = 100_000;
pub(crate) const SWITCH_NEEDS_LINUX: &str =
    "a switch runs programs only with `control_plane: linux`";
const LINUX_NEEDS_REAL_TIME: &str = "`control_plane: linux` needs a kernel, which a lab has only in real time: under \
    `weir lab up`, or with a command to `run`";
pub(crate) const RAW_IS_FIXED: &str = "a host's `raw` cannot change during a run";

/// A lab that is ready to run.
pub struct Lab {
    pub name: String,
    /// With its overrides, and without its fabric's defaults.
    pub document: Node,
    pub fixed: Fixed,
    pub stages: Vec<Stage>,
    /// One for each stage.
    pub(crate) backgrounds: Vec<Arc<Background>>,
    pub(crate) ways: Ways,
    pub traffic: Traffic,
    /// Each flow's retransmission timeout, for hosts that set none.
    pub(crate) timeouts: Vec<Duration>,
    /// The latest that the run ends. It ends sooner if all its traffic does.
    pub(crate) end: Duration,
    /// The file gave no `duration`, so reaching `end` means that the traffic is stuck.
    pub(crate) gives_up: bool,
    /// Roughly when the run will end, if that can be told.
    pub expected_end: Option<Duration>,
    pub takes_busy_interfaces: bool,
    pub runs_as_root: bool,
    pub(crate) measure_from: Duration,
    pub(crate) sample: Option<Duration>,
    pub(crate) wants_report: bool,
    pub(crate) verifies: bool,
    pub(crate) threads: Threads,
    pub expectations: Vec<Expectation>,
}

impl Lab {
    pub fn load(request: &Request) -> Result<Self, Failure> {
        let (name, tree) = request.read()?;
        Self::new(&name, tree, request)
    }

    /// Makes a lab of a document. The request's `lab` is not used.
    pub fn new(name: &str, tree: Node, request: &Request) -> Result<Self, Failure> {
        Self::plan(name, tree, request, Purpose::Run)
    }

    pub(crate) fn plan(
        name: &str,
        tree: Node,
        request: &Request,
        purpose: Purpose,
    ) -> Result<Self, Failure> {
        let mut tree = Fabric::overridden(tree, &request.overrides)?;

        if request.mode == Mode::Standing {
            for key in ["traffic", "expect", "lesson", "duration", "measure_from", "sample"] {
                tree.take(key);
            }
        }
        let (tree, document) = (Fabric::fill_in(tree.clone())?, tree);
        let file: LabFile = tree.read()?;
        check_version(file.version, &tree)?;
        let fixed = Fixed::new(&file, &tree, request, purpose)?;
        let planned = setup::Builder { fixed: &fixed, tree: &tree, file: &file }.build(None)?;
        if let Some(switch) = planned.setup.linux_switches().next()
            && fixed.mode.clock() == Clock::Lab
            && purpose == Purpose::Run
        {
            let own = ["switches", fixed.layout.topology.name(switch), "control_plane"];
            let has_own = tree.at(&own.map(String::from)).is_some();
            let message = format!("{LINUX_NEEDS_REAL_TIME}; in virtual time, set it to `builtin`");
            let place = if has_own { &own[..] } else { &["switch", "control_plane"] };
            return Err(tree.error(place, message).into());
        }
        let traffic = traffic::expand(&fixed, &planned.setup, &tree, &file)?;

        let is_open_ended = fixed.mode.clock() == Clock::Real
            && (traffic.flows.is_empty() || !traffic.commands.is_empty());
        let is_endless = |flow: &Flow| {
            flow.size.is_none() && flow.stop.is_none() && !matches!(flow.kind, FlowKind::Replay(_))
        };
        let has_traffic = !traffic.flows.is_empty() || !traffic.tasks.is_empty();
        let by_traffic = (has_traffic && !traffic.flows.iter().any(is_endless) && !is_open_ended)
            .then(|| expected_end(&traffic, &planned.setup));
        let expected_end =
            by_traffic.into_iter().chain(file.duration.map(|duration| duration.0)).min();
        let (stages, backgrounds) = events::stages(&fixed, &tree, &file, planned)?;
        let are_switches_fixed =
            backgrounds.iter().all(|each| each.written == backgrounds[0].written);
        let ways = Ways::new(&fixed.layout, &stages, are_switches_fixed);
        let stalls = if fixed.mode.clock() == Clock::Real { REAL_STALLS } else { Duration::ZERO };
        let timeouts = Timeouts::derive(&fixed.layout, &ways, &stages, &traffic.flows, stalls);
        let end = match file.duration {
            Some(Text(duration)) => duration,
            None if is_open_ended => Duration::MAX,
            // Long enough for heavy loss, yet a livelock still ends.
            None => {
                let hosts = stages.iter().flat_map(|stage| {
                    fixed.layout.topology.hosts().filter_map(|host| stage.setup.host(host)?.timeout)
                });
                let finite = hosts
                    .chain(timeouts.by_flow.clone())
                    .filter(|&timeout| timeout < Duration::MAX);
                let slowest = expected_end.unwrap_or_default() + finite.max().unwrap_or_default();
                Duration(slowest.0.saturating_mul(20))
                    + timeouts.one_by_one.unwrap_or_default()
                    + Duration::from_millis(1000)
                    + stages[stages.len() - 1].at
            }
        };
        if end == Duration::ZERO {
            return Err(tree.error(&["duration"], "it must be above zero").into());
        }
        if file.measure_from.0 >= end {
            return Err(tree
                .error(&["measure_from"], format!("it must be before the lab's end, at {end}"))
                .into());
        }
        let by_default = expected_end
            .map_or(Duration::from_millis(100), |end| Duration((end.0 / 200).max(1000)));
        let sample =
            file.sample.map(|interval| interval.0).or(request.wants_series.then_some(by_default));
        if sample.is_some_and(|sample| {
            sample == Duration::ZERO || expected_end.unwrap_or_default().0 / sample.0 > MAX_SAMPLES
        }) {
            return Err(tree
                .error(&["sample"], format!("this would take more than {MAX_SAMPLES} samples"))
                .into());
        }

        let goal = tree.at(&["lesson".into(), "goal".into()]).into_iter().flat_map(Node::entries);
        let lines =
            goal.map(|(_, line)| line).chain(tree.get("expect").map_or(&[][..], Node::items));
        let expectations =
            lines.map(|line| Expectation::parse(&line.read::<String>()?, &line.origin));
        let expectations = expectations.collect::<Result<_, _>>()?;
        let lab = Self {
            name: name.into(),
            fixed,
            stages,
            backgrounds,
            ways,
            traffic,
            timeouts: timeouts.by_flow,
            end,
            gives_up: file.duration.is_none(),
            expected_end,
            takes_busy_interfaces: request.takes_busy_interfaces,
            runs_as_root: request.runs_as_root,
            measure_from: file.measure_from.0,
            sample,
            wants_report: request.wants_report,
            verifies: request.verifies,
            threads: request.threads,
            expectations,
            document,
        };
        if purpose == Purpose::Run {
            lab.size().check().map_err(Failure::Machine)?;
        }
        lab.check_expectations()?;
        Ok(lab)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn mode(&self) -> Mode {
        self.fixed.mode
    }

    /// What the author should know before the run.
    pub fn notes(&self) -> Vec<String> {
        let has_linux = self.stages[0].setup.linux_switches().next().is_some();
        self.undone_fabric()
            .into_iter()
            .chain(self.idle_fabric())
            .chain(self.missing_telemetry())
            .chain(
                (has_linux && self.mode().clock() == Clock::Lab)
                    .then(|| LINUX_NEEDS_REAL_TIME.into()),
            )
            .chain(self.traffic.notes.iter().cloned())
            .collect()
    }

    fn missing_telemetry(&self) -> Option<String> {
        let (setup, topology) = (&self.stages[0].setup, self.topology());
        let mut controls =
            topology.hosts().filter_map(|host| setup.host(host)?.congestion_control.as_ref());
        controls.find(|control| control.feedback().telemetry != Telemetry::Off)?;
        let is_silent = |&node: &usize| setup.switch(node).is_some_and(|own| !own.telemetry);
        let name = topology.name(topology.switches().find(is_silent)?);
        Some(format!("{name} has `telemetry` off, so HPCC cannot see congestion there"))
    }

    pub(crate) fn undone_fabric(&self) -> Option<String> {
        let switches = self.stages[0].setup.switches();
        Fabric::undone(&self.document, switches)
    }

    /// Only what crosses from one switch to another is scheduled.
    pub(crate) fn idle_fabric(&self) -> Option<String> {
        let is_local = |flow: &Flow| {
            let [first, last] = flow.nics().map(|nic| self.topology().peer(nic).node);
            first == last
                && self.stages[0].setup.switch(first).is_some_and(|own| own.scheduled.is_some())
        };
        let flows = &self.traffic.flows;
        (!flows.is_empty() && flows.iter().all(is_local)).then(|| {
            "no flow crosses from one switch to another, so the `scheduled` fabric has nothing to \
             schedule"
                .into()
        })
    }

    pub(crate) fn size(&self) -> Size {
        Size { cables: 2 * self.stages[0].setup.links.len(), queue_pairs: self.traffic.queue_pairs }
    }

    /// Whether it has traffic that can finish. If not, it runs until its `end`.
    pub(crate) fn ends_with_traffic(&self) -> bool {
        !self.traffic.flows.is_empty()
            || !self.traffic.tasks.is_empty()
            || self.traffic.commands.iter().any(|command| !command.is_background)
    }

    /// The switches and hosts whose frames an engine moves.
    pub(crate) fn driven_nodes(&self) -> impl Iterator<Item = usize> {
        (0..self.stages[0].setup.nodes.len()).filter(|node| !self.fixed.raw_hosts.contains(node))
    }

    /// Rings and chunks are made once, so they must do for whatever the events set.
    pub(crate) fn memory_of(&self, node: usize) -> MemoryPlan {
        let mut all = self.backgrounds[0].resources[node].memory.clone();
        for later in &self.backgrounds[1..] {
            all.cover(&later.resources[node].memory);
        }
        all
    }

    /// What a node is given. A standing lab has a little more, so that its cables can grow.
    pub(crate) fn memory_for(&self, node: usize) -> MemoryPlan {
        let mut plan = self.memory_of(node);
        for queue in plan.ports.iter_mut().flatten().filter(|_| self.mode() == Mode::Standing) {
            let spare = queue.fill_depth / 64;
            queue.fill_depth += spare;
            queue.headroom += spare;
            plan.chunks += spare;
        }
        plan
    }

    pub fn stage_at(&self, at: Duration) -> &Stage {
        &self.stages_during(at, at)[0]
    }

    /// A standing lab's switches and NICs as they are at that time.
    #[cfg(feature = "wire")]
    pub(crate) fn described_at(&self, at: Duration) -> &BTreeMap<usize, Described> {
        &self.backgrounds[self.stages.partition_point(|stage| stage.at <= at) - 1].described
    }

    pub(crate) fn stages_during(&self, start: Duration, end: Duration) -> &[Stage] {
        let after = |at| self.stages.partition_point(|stage| stage.at <= at);
        &self.stages[after(start) - 1..after(end.max(start))]
    }

    pub fn topology(&self) -> &Topology {
        &self.fixed.layout.topology
    }
}

/// Roughly when the traffic would end if the busiest host's flows all shared the slowest link.
fn expected_end(traffic: &Traffic, setup: &Setup) -> Duration {
    let slowest = setup.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
    let mut busy = BTreeMap::<_, Duration>::new();
    let mut latest = traffic.tasks_end;
    for flow in &traffic.flows {
        let rate = flow.rate.map_or(slowest, |rate| rate.min(slowest));
        let length = match &flow.kind {
            FlowKind::Replay(frames) => frames.iter().fold(Duration::ZERO, |end, (at, frame)| {
                end.max(*at) + rate.time_for(Bytes(frame.len() as u64))
            }),
            _ => rate.time_for(Bytes(flow.size.unwrap_or(0))),
        };
        for end in [(flow.from, false), (flow.to, true)] {
            let total = busy.entry(end).or_default();
            *total = *total + length;
        }
        latest = latest.max(flow.stop.unwrap_or(flow.start + flow.least_wait()));
    }
    latest + busy.into_values().max().unwrap_or_default()
}
