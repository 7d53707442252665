//! From a lab's document to everything that a run needs, checked before anything starts.

mod addresses;
mod events;
mod flow;
mod job;
mod paths;
mod replay;
mod setup;
mod shapes;
mod sizes;
mod switches;
mod topology;
mod traffic;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use weir_control::Failure;
use weir_control::quantity::{FromText, Text};
use weir_control::switch::{Clock, Interface, check_version};
use weir_control::yaml::Node;
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::{Bytes, Duration, Rate};

use crate::expect::Expectation;
use crate::fabric::Fabric;
use crate::file::{IpVersion, LabFile};
pub(crate) use addresses::Addresses;
pub(crate) use events::{Outage, Stage, check_fixed};
pub(crate) use flow::{Flow, Kind, Timing};
pub(crate) use job::Job;
pub(crate) use paths::Paths;
pub(crate) use replay::readdress;
pub(crate) use setup::{LinkSetup, NodeSettings, Setup};
pub(crate) use topology::{CableId, Plug, Role, Topology};
#[cfg(feature = "wire")]
pub(crate) use traffic::Command;
pub(crate) use traffic::Traffic;

const MAX_SAMPLES: u64 = 100_000;

/// What a lab runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// No frame leaves the process.
    #[default]
    Virtual,
    /// Real frames, on the lab's own slow clock.
    Wire,
    /// Real frames, on the wall's clock. A lab with programs or outside interfaces always is.
    RealTime,
    /// Real time with no traffic of its own, and every host ready to run programs.
    Standing,
}

impl Mode {
    fn clock(self) -> Clock {
        if matches!(self, Self::Virtual | Self::Wire) { Clock::Lab } else { Clock::Real }
    }
}

/// Which lab to load, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A file, or the name of a built-in lab.
    pub lab: String,
    /// `KEY=VALUE` settings that override the file's.
    pub overrides: Vec<String>,
    pub seed: Option<u64>,
    pub mode: Mode,
    /// Record time series even if the file does not ask for them.
    pub wants_series: bool,
    /// Record what [`Lab::report`] plots.
    pub wants_report: bool,
    /// Take a link's `interface` even if it looks in use.
    pub takes_busy_interfaces: bool,
}

/// Why a lab is planned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    /// Asks nothing of the machine, and reviews each switch's settings.
    Check,
}

/// What no event changes.
pub(crate) struct Ground {
    purpose: Purpose,
    pub(crate) mode: Mode,
    pub(crate) seed: u64,
    pub(crate) topology: Topology,
    pub(crate) addresses: Addresses,
    pub(crate) paths: Paths,
    /// The hosts that are a kernel behind a NIC, and not a model.
    pub(crate) program_hosts: BTreeSet<usize>,
    /// The machine's interfaces, by the node that stands for what is behind each.
    outside: BTreeMap<usize, Interface>,
    uses_v6: bool,
    /// The wire bytes of the shortest frame that any flow is made of, where that is known.
    shortest_frame: Option<u64>,
}

/// A lab that is ready to run.
pub struct Lab {
    pub(crate) name: String,
    /// With its overrides, and without its fabric's defaults.
    pub(crate) document: Node,
    pub(crate) ground: Ground,
    pub(crate) stages: Vec<Stage>,
    pub(crate) traffic: Traffic,
    /// The latest that the run ends. It ends sooner if all its traffic does.
    pub(crate) end: Duration,
    /// The file gave no `duration`, so reaching `end` means that the traffic is stuck.
    pub(crate) gives_up: bool,
    /// Roughly when it will, if that can be told.
    pub(crate) expected_end: Option<Duration>,
    #[cfg_attr(not(feature = "wire"), expect(dead_code, reason = "only real time has interfaces"))]
    pub(crate) takes_busy_interfaces: bool,
    pub(crate) measure_from: Duration,
    pub(crate) sample: Option<Duration>,
    pub(crate) wants_report: bool,
    pub(crate) expectations: Vec<Expectation>,
}

impl Request {
    /// As opposed to something built in.
    pub(crate) fn is_a_file(word: &str) -> bool {
        Path::new(word).is_file() || word.contains(['/', '.'])
    }

    /// The lab's name, and its document as it is written.
    pub fn read(&self) -> Result<(String, Node), Failure> {
        let path = Path::new(&self.lab);
        let tree = if Self::is_a_file(&self.lab) {
            Node::from_file(path)?
        } else {
            Node::from_text(&self.lab, crate::built_in(&self.lab)?)?
        };
        Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), tree))
    }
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
            ["traffic", "expect", "lesson", "duration", "measure_from", "sample"]
                .into_iter()
                .for_each(|key| drop(tree.take(key)));
        }
        let (tree, document) = (Fabric::fill_in(tree.clone())?, tree);
        let file: LabFile = tree.read()?;
        check_version(file.version, &tree)?;
        let (topology, links) = Topology::new(&file, &tree)?;
        let ground = Ground::new(topology, &file, &tree, request, purpose)?;
        let setup = setup::Builder { ground: &ground, tree: &tree, file: &file }.build(&links)?;
        let traffic = traffic::expand(&ground, &setup, &tree, &file)?;

        let is_open_ended = ground.mode.clock() == Clock::Real
            && (traffic.flows.is_empty() || !traffic.commands.is_empty());
        let is_endless = |flow: &Flow| {
            flow.size.is_none() && flow.stop.is_none() && !matches!(flow.kind, Kind::Replay(_))
        };
        let by_traffic =
            (!traffic.flows.is_empty() && !traffic.flows.iter().any(is_endless) && !is_open_ended)
                .then(|| expected_end(&traffic, &setup));
        let expected_end = by_traffic.into_iter().chain(file.duration.map(|it| it.0)).min();
        let stages = events::stages(&ground, &tree, &file, setup)?;
        let end = match file.duration {
            Some(Text(duration)) => duration,
            None if is_open_ended => Duration::MAX,
            // Long enough for heavy loss, yet a livelock still ends.
            None => {
                let slowest = expected_end.unwrap_or_default()
                    + stages.iter().map(|it| it.setup.longest_timeout()).max().unwrap_or_default();
                Duration(slowest.0.saturating_mul(20))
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
        let sample = file.sample.map(|it| it.0).or(request.wants_series.then_some(by_default));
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
            ground,
            stages,
            traffic,
            end,
            gives_up: file.duration.is_none(),
            expected_end,
            takes_busy_interfaces: request.takes_busy_interfaces,
            measure_from: file.measure_from.0,
            sample,
            wants_report: request.wants_report,
            expectations,
            document,
        };
        lab.check_expectations()?;
        Ok(lab)
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn mode(&self) -> Mode {
        self.ground.mode
    }

    /// What the author should know before the run.
    pub fn notes(&self) -> &[String] {
        &self.traffic.notes
    }

    /// Whether it has traffic that can finish. If not, it runs until its `end`.
    pub(crate) fn ends_with_traffic(&self) -> bool {
        !self.traffic.flows.is_empty()
            || self.traffic.commands.iter().any(|command| !command.is_background)
    }

    /// Rings and chunks are made once, so they must do for whatever the events set.
    pub(crate) fn memory_of(&self, node: usize) -> MemoryPlan {
        let mut all = self.stages[0].setup.nodes[node].memory.clone();
        self.stages[1..].iter().for_each(|stage| all.cover(&stage.setup.nodes[node].memory));
        all
    }

    /// What a node is given. A standing lab has a little more, so that its cables can grow.
    pub(crate) fn memory_for(&self, node: usize) -> MemoryPlan {
        let mut plan = self.memory_of(node);
        for port in plan.ports.iter_mut().filter(|_| self.mode() == Mode::Standing) {
            let spare = port.stock / 64;
            port.stock += spare;
            plan.chunks += spare * u64::from(port.queues);
        }
        plan
    }

    pub(crate) fn stage_at(&self, at: Duration) -> &Stage {
        self.stages.iter().rfind(|stage| stage.at <= at).unwrap_or(&self.stages[0])
    }

    pub(crate) fn topology(&self) -> &Topology {
        &self.ground.topology
    }
}

impl Ground {
    fn new(
        topology: Topology,
        file: &LabFile,
        tree: &Node,
        request: &Request,
        purpose: Purpose,
    ) -> Result<Self, Failure> {
        let is_standing = request.mode == Mode::Standing;
        let program_hosts: BTreeSet<_> = if is_standing {
            topology.hosts().collect()
        } else {
            traffic::program_hosts(&topology, file).into_iter().collect()
        };
        let mut outside = BTreeMap::new();
        for (node, vertex) in topology.nodes.values().enumerate() {
            if let Role::Outside { interface } = &vertex.role {
                let described = match purpose {
                    Purpose::Run => describe_interface(interface)?,
                    Purpose::Check => {
                        Interface::assumed(Addresses::port_mac(vertex.cables[0].reverse()))
                    }
                };
                outside.insert(node, described);
            }
        }
        let needs_real_time = !is_standing && (!program_hosts.is_empty() || !outside.is_empty());
        Ok(Self {
            purpose,
            mode: if needs_real_time { Mode::RealTime } else { request.mode },
            seed: request.seed.or(file.seed).unwrap_or(1),
            addresses: Addresses::new(&topology),
            paths: Paths::new(&topology),
            topology,
            program_hosts,
            outside,
            uses_v6: file
                .traffic
                .values()
                .any(|entry| entry.ip == IpVersion::V6 || entry.pcap.is_some()),
            shortest_frame: shortest_frame(file, tree),
        })
    }
}

#[cfg(feature = "wire")]
fn describe_interface(name: &str) -> Result<Interface, Failure> {
    Ok(weir_control::daemon::describe(&weir_xdp::host::Netlink::open()?.link(name)?))
}

#[cfg(not(feature = "wire"))]
fn describe_interface(_: &str) -> Result<Interface, Failure> {
    Err(Failure::no_wire())
}

fn shortest_frame(file: &LabFile, tree: &Node) -> Option<u64> {
    const HEADERS: u64 = 66;
    let hosts = tree
        .get("hosts")
        .into_iter()
        .flat_map(Node::entries)
        .map(|(_, host)| host)
        .chain(tree.get("host"));
    let path_mtus = hosts.filter_map(|host| Bytes::from_text(host.get("path_mtu")?.as_str()?).ok());
    let sizes = file
        .traffic
        .values()
        .flat_map(|entry| [entry.size, entry.message, entry.frame])
        .flatten()
        .map(|it| it.0);
    let is_known = file.events.is_empty()
        && file.traffic.values().all(|entry| entry.collective.is_none())
        && file.traffic.values().all(|entry| entry.pcap.is_none() && entry.load.is_none());
    is_known
        .then(|| sizes.chain(path_mtus).fold(1024, |shortest, size| size.0.min(shortest)) + HEADERS)
}

/// Roughly when the traffic would end if the busiest host's flows all shared the slowest link.
fn expected_end(traffic: &Traffic, setup: &Setup) -> Duration {
    let slowest = setup.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
    let mut busy = BTreeMap::<_, Duration>::new();
    let mut latest = Duration::ZERO;
    for flow in &traffic.flows {
        let rate = flow.rate.map_or(slowest, |rate| rate.min(slowest));
        let length = match &flow.kind {
            Kind::Replay(frames) => frames.iter().fold(Duration::ZERO, |end, (at, frame)| {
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
