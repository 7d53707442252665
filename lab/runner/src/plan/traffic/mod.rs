//! Expands the entries under `traffic` into flows and commands.

mod keys;
mod replay;
mod rows;
mod sizes;
mod table;
mod waits;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use sizes::Sizes;
use waits::Waits;
use weir_config::yaml::{Error, Node, unknown_name};
use weir_pipeline::units::{Duration, Time};
use weir_pipeline::wire::ethernet::HEADER_LENGTH;
use weir_pipeline::wire::ip;
use weir_sim::LAST_MOMENT;
use weir_sim::flow::{DEFAULT_PARTITION, Flow, FlowKind, MAX_MESSAGE, ROCE_DSCP, Timing};
use weir_sim::job::{Collective, Job};
use weir_sim::roce::Operation;
use weir_sim::setup::Setup;
use weir_sim::topology::{NodePort, Topology};

use super::{Fixed, Names, SWITCH_NEEDS_LINUX};
use crate::file::{IpVersion, LabFile, OperationName, Pattern, TrafficFile};
use crate::tasks::Tasks;

const MAX_QUEUE_PAIRS: usize = 4_000_000;
const MAX_JOB_FLOW: u64 = 1 << 50;
const UNTAGGED: &str =
    "the lab's hosts send no VLAN tags, so a port with `trust: pcp` ignores their class";

pub struct Command {
    pub(crate) name: String,
    pub(crate) host: usize,
    pub(crate) script: String,
    pub start: Duration,
    /// A server, say: the lab does not wait for it, and stops it at the end.
    pub(crate) is_background: bool,
}

#[derive(Default)]
pub struct Traffic {
    pub flows: Vec<Flow>,
    pub(crate) jobs: Vec<Arc<Job>>,
    pub(crate) commands: Vec<Command>,
    pub(crate) notes: Vec<String>,
    pub(crate) queue_pairs: usize,
    has_mixed_path_mtus: bool,
    /// What waits for what. The `start` of a flow that is among these is its wait.
    pub(crate) tasks: Tasks,
    /// Roughly when the last of those would end.
    pub(super) tasks_end: Duration,
    /// The first `origin` of a table.
    pub(crate) origin: Duration,
    /// The `port` of each flow whose row has one that is not the usual.
    pub(crate) ports: BTreeMap<usize, u16>,
}

/// The `port` of a flow in ns-3's files, unless it is part of an incast.
pub(crate) const USUAL_PORT: u16 = 100;

/// The hosts on which some entry runs a program.
pub(super) fn program_hosts(topology: &Topology, file: &LabFile) -> Vec<usize> {
    let commands = file.traffic.values().filter(|entry| entry.run.is_some());
    commands
        .flat_map(|entry| {
            topology.select_nodes(entry.from.as_deref().unwrap_or_default()).unwrap_or_default()
        })
        .filter(|&node| !topology.is_switch(node))
        .collect()
}

pub(super) fn expand(
    fixed: &Fixed,
    setup: &Setup,
    tree: &Node,
    file: &LabFile,
) -> Result<Traffic, Error> {
    let (mut traffic, mut waits) = (Traffic::default(), Waits::default());
    let nodes = tree.get("traffic").into_iter().flat_map(Node::entries).map(|(_, node)| node);
    for (place, ((name, keys), node)) in file.traffic.iter().zip(nodes).enumerate() {
        let random = fastrand::Rng::with_seed(fixed.layout.seed ^ (place as u64 + 1) << 44);
        let mut entry = Entry {
            fixed,
            setup,
            name: name.as_str().into(),
            keys,
            node,
            random,
            duration: file.duration.map(|duration| duration.0),
        };
        waits.begin_entry(keys, &mut traffic);
        entry
            .expand(&mut traffic, &mut waits)
            .map_err(|error| error.within(name).within("traffic"))?;
        waits.end_entry(&mut traffic);
    }
    waits.link(&mut traffic, setup, tree, file)?;
    Ok(traffic)
}

struct Entry<'a> {
    fixed: &'a Fixed,
    setup: &'a Setup,
    name: Arc<str>,
    keys: &'a TrafficFile,
    node: &'a Node,
    duration: Option<Duration>,
    random: fastrand::Rng,
}

impl Entry<'_> {
    fn expand(&mut self, traffic: &mut Traffic, waits: &mut Waits) -> Result<(), Error> {
        self.check()?;
        let keys = self.keys;
        if let Some(script) = &keys.run {
            let command = |host| Command {
                name: self.name.to_string(),
                host,
                script: script.clone(),
                start: keys.start.0,
                is_background: keys.background,
            };
            traffic.commands.extend(self.kernels()?.into_iter().map(command));
            return Ok(());
        }
        if let Some(table) = &keys.flows {
            return self.table(table, traffic, waits);
        }
        let (from, to) =
            (self.hosts("from", keys.from.as_deref())?, self.hosts("to", keys.to.as_deref())?);
        if from.is_empty() || to.is_empty() || from.len() == 1 && from == to {
            return Err(self
                .node
                .error(&[], "this makes no flow: a flow needs two different hosts"));
        }
        let job =
            keys.collective.map(|collective| self.job(collective, from.clone())).transpose()?;
        traffic.jobs.extend(job.clone());
        let kind = self.kind(traffic, job.as_deref())?;
        let timing =
            job.clone().map(Timing::Job).or(keys.every.map(|interval| Timing::Every(interval.0)));
        let mut add = |entry: &Self, from, to, start, size: Option<u64>, stop| {
            let flow = entry
                .flow([from, to], &kind, traffic)
                .map_err(|cause| entry.node.error(&[], cause))?;
            let flow = Flow { traffic_class: entry.traffic_class(&flow)?, ..flow };
            let timing = timing.clone().unwrap_or(Timing::AtOnce);
            traffic.flows.push(Flow { start, stop, size: size.or(flow.size), timing, ..flow });
            Ok(())
        };
        if let Some(job) = &job {
            return job.pairs().try_for_each(|(from, to)| {
                add(self, from, to, keys.start.0, Some(job.flow_size()), None)
            });
        }
        if keys.load.is_some() {
            return self.arrivals(&from, &to, |entry, from, to, start, size| {
                add(entry, from, to, start, Some(size), None)
            });
        }
        for (from, to) in self.pairs(from, to)? {
            add(self, from, to, keys.start.0, None, keys.stop.map(|stop| stop.0))?;
        }
        Ok(())
    }

    fn mixed_path_mtus(&self, from: usize, to: usize) -> Option<String> {
        let [a, b] = [self.setup.host(from)?.path_mtu, self.setup.host(to)?.path_mtu];
        let [from, to] = [from, to].map(|host| self.fixed.layout.topology.name(host));
        (a != b).then(|| {
            format!(
                "{from} has a path MTU of {a} and {to} one of {b}; a flow uses the smaller of its \
                 two hosts', here {}",
                a.min(b)
            )
        })
    }

    /// The hosts and switches on which a command is to run.
    fn kernels(&self) -> Result<Vec<usize>, Error> {
        let (topology, words) = (&self.fixed.layout.topology, self.keys.from.as_deref());
        let fail = |message| self.node.error(&["from"], message);
        let nodes = topology.select_nodes(words.unwrap_or_default()).map_err(fail)?;
        let lacks_one = |&&node: &&usize| {
            topology.is_switch(node) && self.setup.linux_switches().all(|linux| linux != node)
        };
        match nodes.iter().find(lacks_one) {
            Some(&switch) => {
                Err(fail(format!("{SWITCH_NEEDS_LINUX}, which `{}` lacks", topology.name(switch))))
            }
            None => Ok(nodes),
        }
    }

    fn hosts(&self, key: &str, words: Option<&[String]>) -> Result<Vec<usize>, Error> {
        let topology = &self.fixed.layout.topology;
        let modelled =
            || topology.hosts().filter(|host| !self.fixed.program_hosts.contains(host)).collect();
        words
            .map_or_else(|| Ok(modelled()), |words| topology.select_hosts(words))
            .map_err(|message| self.node.error(&[key], message))
    }

    fn job(&mut self, collective: Collective, mut hosts: Vec<usize>) -> Result<Arc<Job>, Error> {
        let keys = self.keys;
        if keys.shuffle {
            self.random.shuffle(&mut hosts);
        }
        let mut stragglers = BTreeMap::new();
        for (name, extra) in &keys.stragglers {
            let fail = |message| self.node.error(&["stragglers", name], message);
            for host in
                self.fixed.layout.topology.select_hosts(std::slice::from_ref(name)).map_err(fail)?
            {
                if !hosts.contains(&host) {
                    return Err(fail("this names a host that is not in the job".into()));
                }
                stragglers.insert(host, extra.0);
            }
        }
        let groups = Job::deal(&hosts, keys.stride.unwrap_or(1).into());
        let job = Job {
            name: Arc::clone(&self.name),
            collective,
            groups: groups.map_err(|message| {
                self.node.error(&[if keys.stride.is_some() { "stride" } else { "from" }], message)
            })?,
            size: keys.size.map_or(0, |size| size.0.0),
            iterations: keys.iterations.unwrap_or(1).into(),
            compute: keys.compute.0,
            queue_pairs: keys.qps.unwrap_or(1).into(),
            stragglers,
        };
        if job.message() > MAX_MESSAGE {
            return Err(self
                .node
                .error(&["size"], "a QP carries at most 256MiB in one step; use more `qps`"));
        }
        if job.flow_size() > MAX_JOB_FLOW {
            return Err(self
                .node
                .error(&["iterations"], "a rank would send one peer more than a petabyte"));
        }
        Ok(job.into())
    }

    fn kind(&self, traffic: &mut Traffic, job: Option<&Job>) -> Result<FlowKind, Error> {
        let mtu = self.setup.links.iter().map(|link| link.mtu).min().unwrap_or(0);
        if let (Some(name), Some(node)) = (&self.keys.pcap, self.node.get("pcap")) {
            let (frames, others) = replay::read(&node.origin.resolve(name), mtu)
                .map_err(|message| self.node.error(&["pcap"], message))?;
            traffic.notes.extend(
                (others > 0)
                    .then(|| format!("{name}: {others} frames are not IP, and are not replayed")),
            );
            let outlasts = frames.iter().any(|(at, _)| Time::ZERO + *at > LAST_MOMENT);
            traffic.notes.extend((outlasts && self.keys.rate.is_none()).then(|| {
                format!("{name}: it spans more than a lab's 100 days; a `rate` replays all of it")
            }));
            return Ok(FlowKind::Replay(frames.into()));
        }
        let operation = match self.keys.op.unwrap_or(OperationName::Write) {
            OperationName::Write => Operation::Write,
            OperationName::Send => Operation::Send,
            OperationName::Read => Operation::Read,
            OperationName::Udp => {
                let longest = u64::from(mtu) + HEADER_LENGTH as u64;
                return match self.keys.frame.map_or(longest, |size| size.0.0) {
                    length @ 60.. if length <= longest => {
                        Ok(FlowKind::Udp { frame_length: length as usize })
                    }
                    _ => Err(self
                        .node
                        .error(&["frame"], format!("a frame is 60 to {longest} bytes here"))),
                };
            }
        };
        Ok(FlowKind::Roce {
            operation,
            message: job.map(Job::message).or(self.keys.message.map(|size| size.0.0)),
            queue_pairs: self.keys.qps.unwrap_or(1),
        })
    }

    /// Who sends to whom. An entry that is named after a pattern has it, unless it says otherwise.
    fn pairs(
        &mut self,
        from: Vec<usize>,
        mut to: Vec<usize>,
    ) -> Result<Box<dyn Iterator<Item = (usize, usize)>>, Error> {
        let named = Node::scalar(&self.name, &self.node.origin).read().ok();
        let pattern = self.keys.pattern.or(named).unwrap_or(Pattern::AllToAll);
        if pattern == Pattern::AllToAll {
            let row = move |from| {
                to.clone().into_iter().filter(move |&to| to != from).map(move |to| (from, to))
            };
            return Ok(Box::new(from.into_iter().flat_map(row)));
        }
        let fail = |message| Err(self.node.error(&["to"], message));
        if from.len() != to.len() {
            return fail(format!(
                "this pattern needs as many receivers as senders, not {} for {}",
                to.len(),
                from.len()
            ));
        }
        let sends_to_itself = |to: &[usize]| from.iter().zip(to).any(|(from, to)| from == to);
        if pattern == Pattern::Permutation {
            // At least a third of all shuffles have no host send to itself, so this ends soon.
            self.random.shuffle(&mut to);
            while sends_to_itself(&to) {
                self.random.shuffle(&mut to);
            }
        } else if sends_to_itself(&to) {
            return fail("a host would send to itself".into());
        }
        Ok(Box::new(from.into_iter().zip(to)))
    }

    /// Each sender starts flows at random, to random receivers, to offer `load` of its link.
    fn arrivals(
        &mut self,
        from: &[usize],
        to: &[usize],
        mut add: impl FnMut(&Self, usize, usize, Duration, u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let sizes = Sizes::read(self.node.get("sizes").unwrap_or(self.node))
            .map_err(|error| error.within("sizes"))?;
        let sizes = sizes
            .in_unit(self.keys.unit.map(|unit| unit.0))
            .map_err(|message| self.node.error(&["sizes"], message))?;
        let load = self.keys.load.map_or(0.0, |load| load.0.0);
        let end = self
            .keys
            .stop
            .map(|stop| stop.0)
            .into_iter()
            .chain(self.duration)
            .min()
            .unwrap_or_default();
        for &sender in from {
            let receivers: Vec<_> = to.iter().copied().filter(|&host| host != sender).collect();
            let speed =
                self.setup.uplink(&self.fixed.layout.topology, NodePort::first(sender)).link.speed;
            let mean_gap = sizes.mean() * 8e12 / (load * speed.0 as f64);
            let mut at = self.keys.start.0.0 as f64;
            while let Some(&receiver) = self.random.choice(&receivers) {
                at -= mean_gap * (1.0 - self.random.f64()).ln();
                if at.is_nan() || at >= end.0 as f64 {
                    break;
                }
                let size = sizes.draw(&mut self.random);
                add(self, sender, receiver, Duration(at as u64), size)?;
            }
        }
        Ok(())
    }

    /// The entry's next flow, but for its traffic class.
    fn flow(
        &self,
        [from, to]: [usize; 2],
        kind: &FlowKind,
        traffic: &mut Traffic,
    ) -> Result<Flow, String> {
        let (keys, layout) = (self.keys, &self.fixed.layout);
        let name = |host| layout.topology.name(host);
        traffic.queue_pairs += usize::from(keys.qps.unwrap_or(1));
        if traffic.queue_pairs > MAX_QUEUE_PAIRS {
            return Err(format!("a lab has at most {MAX_QUEUE_PAIRS} flows, each QP counted"));
        }
        if let Some(&host) = [from, to].iter().find(|host| self.fixed.program_hosts.contains(host))
        {
            return Err(format!(
                "`{}` runs programs, so it cannot also carry the lab's own flows",
                name(host)
            ));
        }
        let ports = layout
            .ports_between([from, to], self.setup, traffic.flows.len())
            .ok_or_else(|| format!("no path leads from `{}` to `{}`", name(from), name(to)))?;
        let port = self.setup.uplink(&layout.topology, NodePort { node: from, port: ports[0] });
        if port.table.trust_pcp != 0 && !traffic.notes.iter().any(|note| note == UNTAGGED) {
            traffic.notes.push(UNTAGGED.into());
        }
        if matches!(kind, FlowKind::Roce { .. }) && !traffic.has_mixed_path_mtus {
            let note = self.mixed_path_mtus(from, to);
            traffic.has_mixed_path_mtus = note.is_some();
            traffic.notes.extend(note);
        }
        Ok(Flow {
            name: Arc::clone(&self.name),
            from,
            to,
            ports,
            start: keys.start.0,
            stop: None,
            size: keys.size.map(|size| size.0.0),
            rate: keys.rate.map(|rate| rate.0),
            traffic_class: 0,
            is_v6: keys.ip == IpVersion::V6,
            kind: kind.clone(),
            partition: keys.partition.unwrap_or(DEFAULT_PARTITION),
            timing: Timing::AtOnce,
        })
    }

    fn traffic_class(&self, flow: &Flow) -> Result<u8, Error> {
        let (keys, is_roce) = (self.keys, matches!(flow.kind, FlowKind::Roce { .. }));
        let port = self.setup.uplink(&self.fixed.layout.topology, flow.nics()[0]);
        let dscp = match (&keys.class, keys.dscp) {
            (Some(class), _) => port.dscp_of(class).ok_or_else(|| {
                let reachable = port
                    .priorities
                    .map(|priority| port.classes[priority].name.as_str())
                    .filter(|name| port.dscp_of(name).is_some());
                self.node.error(&["class"], unknown_name("class with a DSCP", class, reachable))
            })?,
            (None, Some(dscp)) => dscp,
            (None, None) if is_roce => port.dscp_of("roce").unwrap_or(ROCE_DSCP),
            (None, None) => 0,
        };
        Ok(ip::traffic_class(dscp, keys.ecn.unwrap_or(is_roce)))
    }
}
