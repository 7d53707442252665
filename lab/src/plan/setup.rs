//! The settings of every link and node at one moment.

use std::rc::Rc;
use std::sync::Arc;

use weir_classifier::{CONTROL_RING, RINGS};
use weir_control::findings::{self, Finding};
use weir_control::quantity::Cable;
use weir_control::switch::check::Review;
use weir_control::switch::{Clock, Interface, Resolved, XdpChoice, nic};
use weir_control::yaml::{Error, Node, Origin, Value};
use weir_pipeline::counters::Snapshot;
use weir_pipeline::memory::{Chunking, MemoryPlan, QueuePlan, TX_RING};
use weir_pipeline::settings::{LinkSettings, PortSettings, Settings};
use weir_pipeline::units::{Bytes, Duration, PerPriority, Priorities, Rate};
use weir_pipeline::wire::ethernet;

use super::addresses::Addresses;
use super::routes::Detours;
use super::timeouts::lengthen_cell_timeouts;
use super::topology::{CableId, Topology};
use super::{Ground, Purpose};
use crate::file::{HostFile, LabFile, LinkFile, Loss};
use crate::host::{HostSettings, Retransmit};

/// IPv6, UDP, BTH, RETH and ICRC, with room to spare: a path MTU of 4096 needs an MTU of 4200.
pub(super) const ROCE_OVERHEAD: u32 = 104;
const DEFAULT_CNP_DSCP: u8 = 48;
/// On the lab's own clock.
pub(crate) const DEFAULT_SPEED: Rate = Rate(100_000_000_000);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LinkSetup {
    pub(crate) speed: Rate,
    pub(crate) delay: Duration,
    pub(crate) mtu: u32,
    pub(crate) loss: Option<Loss>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum NodeSettings {
    Switch(Settings),
    Host(HostSettings),
    /// A host that runs programs, behind a two-port switch.
    Nic(Settings),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeSetup {
    pub(crate) settings: NodeSettings,
    pub(crate) memory: MemoryPlan,
    pub(crate) xdp: XdpChoice,
    pub(super) derives_cell_timeout: bool,
}

/// What an event leaves alone, it shares with the setup before it.
#[derive(Debug)]
pub(crate) struct Setup {
    pub(crate) links: Vec<Arc<LinkSetup>>,
    /// The switches and then the hosts, numbered as in the topology.
    pub(crate) nodes: Vec<Arc<NodeSetup>>,
    /// One for each switch, in a lab that is planned to be checked.
    pub(crate) reviews: Vec<Arc<Review>>,
    pub(super) detours: Detours,
    /// For each switch, what its author wrote.
    pub(super) written: Vec<Arc<str>>,
    written_for_hosts: String,
}

impl Setup {
    /// A switch cannot tell that RoCE in a lossy class is meant. A lab can, from its hosts.
    pub(crate) fn findings(&self, switch: &Settings, counted: &Snapshot) -> Vec<Finding> {
        let expects_loss = self.nodes.iter().all(|node| match &node.settings {
            NodeSettings::Switch(_) => true,
            NodeSettings::Host(host) => host.retransmit == Retransmit::Selective,
            NodeSettings::Nic(_) => false,
        });
        let mut found = findings::find(switch, counted);
        found.retain(|finding| !(expects_loss && finding.kind == "roce_in_lossy_class"));
        found
    }

    pub(crate) fn switch(&self, node: usize) -> Option<&Settings> {
        match &self.nodes.get(node)?.settings {
            NodeSettings::Switch(settings) => Some(settings),
            _ => None,
        }
    }

    pub(crate) fn host(&self, node: usize) -> Option<&HostSettings> {
        match &self.nodes.get(node)?.settings {
            NodeSettings::Host(settings) => Some(settings),
            _ => None,
        }
    }

    /// The switch port that a host is cabled to.
    pub(crate) fn uplink(&self, topology: &Topology, host: usize) -> &PortSettings {
        let plug = topology.uplink(host);
        match &self.nodes[plug.node].settings {
            NodeSettings::Switch(settings) => &settings.ports[plug.port.index()],
            _ => unreachable!("the topology cables hosts only to switches"),
        }
    }
}

/// Makes a [`Setup`] from the lab's document as it stands at some moment.
pub(super) struct Builder<'a> {
    pub(super) ground: &'a Ground,
    pub(super) tree: &'a Node,
    pub(super) file: &'a LabFile,
}

impl Builder<'_> {
    pub(super) fn build(&self, before: Option<&Setup>) -> Result<Setup, Error> {
        let topology = &self.ground.topology;
        let named = [("switches", "switch"), ("routes", "switch"), ("hosts", "host")];
        for ((key, kind), names) in named.into_iter().zip(self.names()) {
            for name in names {
                topology
                    .find(name, kind)
                    .map_err(|message| self.tree.error(&[key, name], message))?;
            }
        }
        let hosts = self.host_files()?;
        let path_mtu = hosts.iter().map(|file| file.path_mtu()).max().unwrap_or(0) as u32;
        let of_hosts = ["host", "hosts"].map(|key| self.tree.get(key).map(Node::to_json));
        let links = self.links(path_mtu)?.into_iter().enumerate();
        let mut setup = Setup {
            links: links.map(|(at, link)| shared(link, before.map(|it| &it.links[at]))).collect(),
            nodes: Vec::new(),
            reviews: Vec::new(),
            detours: self.detours()?,
            written: Vec::new(),
            written_for_hosts: format!("{of_hosts:?}"),
        };
        for switch in topology.switches() {
            self.add_switch(switch, &mut setup, before)?;
        }
        lengthen_cell_timeouts(&mut setup, before);
        let for_hosts = before.filter(|it| it.written_for_hosts == setup.written_for_hosts);
        for (host, file) in topology.hosts().zip(&hosts) {
            let switch = topology.uplink(host).node;
            if let Some(same) =
                for_hosts.filter(|it| Arc::ptr_eq(&it.nodes[switch], &setup.nodes[switch]))
            {
                setup.nodes.push(Arc::clone(&same.nodes[host]));
                continue;
            }
            let node = if self.ground.program_hosts.contains(&host) {
                self.nic(host, file, &setup)?
            } else {
                self.host(host, file, &setup)
            };
            setup.nodes.push(shared(node, before.map(|it| &it.nodes[host])));
        }
        Ok(setup)
    }

    fn add_switch(
        &self,
        switch: usize,
        setup: &mut Setup,
        before: Option<&Setup>,
    ) -> Result<(), Error> {
        let written =
            format!("{:?}", Vec::from_iter(self.switch_layers(switch).iter().map(Node::to_json)));
        let links = self.ground.topology.nodes[switch].cables.iter().map(|cable| cable.link());
        let is_same = |before: &&Setup| {
            *before.written[switch] == written
                && before.detours == setup.detours
                && links.clone().all(|link| before.links[link] == setup.links[link])
        };
        if let Some(before) = before.filter(is_same) {
            setup.written.push(Arc::clone(&before.written[switch]));
            setup.nodes.push(Arc::clone(&before.nodes[switch]));
            setup.reviews.extend(before.reviews.get(switch).cloned());
            return Ok(());
        }
        let (config, Resolved { mut settings, memory, .. }) = self.switch(switch, &setup.links)?;
        self.add_routes(switch, &setup.detours, &mut settings.routing);
        if self.ground.purpose == Purpose::Check {
            let interfaces = self.interfaces(switch, &setup.links);
            setup.reviews.push(Review::new(&config, self.ground.mode.clock(), &interfaces)?.into());
        }
        let node = NodeSetup {
            settings: NodeSettings::Switch(settings),
            memory,
            xdp: config.xdp(),
            derives_cell_timeout: config.derives_cell_timeout(),
        };
        setup.written.push(written.into());
        setup.nodes.push(shared(node, before.map(|it| &it.nodes[switch])));
        Ok(())
    }

    fn names(&self) -> [Vec<&String>; 3] {
        [
            self.file.switches.keys().collect(),
            self.file.routes.keys().collect(),
            self.file.hosts.keys().collect(),
        ]
    }

    fn links(&self, path_mtu: u32) -> Result<Vec<LinkSetup>, Error> {
        let topology = &self.ground.topology;
        let written = topology.link_files(&self.ground.link_files, self.file, self.tree)?;
        // A core moves a few gigabits a second at best.
        let speed =
            if self.ground.mode.clock() == Clock::Real { Rate::GIGABIT } else { DEFAULT_SPEED };
        let link = |(cable, file): (_, &LinkFile)| {
            let ends = [topology.start(cable).node, topology.end(cable).node];
            let outside = ends.iter().find_map(|node| self.ground.outside.get(node));
            let mtu = file
                .mtu
                .or(outside.map(|it| it.mtu))
                .unwrap_or((path_mtu + ROCE_OVERHEAD).max(1500));
            if mtu < path_mtu + ROCE_OVERHEAD && outside.is_none() {
                let ([a, b], needed) = (ends.map(|it| topology.name(it)), path_mtu + ROCE_OVERHEAD);
                let message = format!(
                    "a path MTU of {path_mtu} needs an `mtu` of {needed}, and the link from {a} to {b} has {mtu}"
                );
                return Err(self.link_error(cable, "mtu", |it| it.mtu.is_some(), message));
            }
            let mut speed =
                file.speed.map(|it| it.0).or(outside.and_then(|it| it.speed)).unwrap_or(speed);
            match file.speedup.map(|it| it.0.0) {
                Some(speedup) if !(1.0..=4.0).contains(&speedup) => {
                    let message = "a speed-up is from 1 to 4".into();
                    return Err(self.link_error(
                        cable,
                        "speedup",
                        |it| it.speedup.is_some(),
                        message,
                    ));
                }
                Some(speedup) if ends.iter().all(|&node| topology.is_switch(node)) => {
                    speed = Rate((speed.0 as f64 * speedup).round() as u64)
                }
                _ => {}
            }
            Ok(LinkSetup {
                speed,
                delay: file.cable.map_or(Cable::default(), |it| it.0).0,
                mtu,
                loss: file.loss.and_then(|it| it.0),
            })
        };
        topology.cables().step_by(2).zip(&written).map(link).collect()
    }

    /// An error at the place that gave the cable's link its `key`.
    fn link_error(
        &self,
        cable: CableId,
        key: &str,
        has_key: fn(&LinkFile) -> bool,
        message: String,
    ) -> Error {
        let names_it = |file: &LinkFile| {
            has_key(file)
                && self.ground.topology.links_named(file).is_ok_and(|it| it.contains(&cable.link()))
        };
        let lists = [
            (&["links"][..], &self.file.links),
            (&["topology", "links"], &self.file.topology.links),
        ];
        for (path, list) in lists {
            if let Some(index) = list.iter().rposition(names_it) {
                return self.tree.error(&[path, &[&index.to_string(), key]].concat(), message);
            }
        }
        match (has_key(&self.ground.link_files[cable.link()]), &self.file.topology.rail) {
            (false, _) => self.tree.error(&["link", key], message),
            (true, Some(_)) => self.tree.error(&["topology", "rail", "uplink", key], message),
            (true, None) => self.tree.error(&["topology", "leaf_spine", "uplink", key], message),
        }
    }

    fn host_files(&self) -> Result<Vec<Rc<HostFile>>, Error> {
        let (topology, mut files, mut usual) = (&self.ground.topology, Vec::new(), None);
        for host in topology.hosts() {
            let has_own = self.file.hosts.contains_key(topology.name(host));
            files.push(match &usual {
                _ if has_own => self.host_file(host)?.into(),
                Some(usual) => Rc::clone(usual),
                None => Rc::clone(usual.insert(self.host_file(host)?.into())),
            });
        }
        Ok(files)
    }

    fn host_file(&self, host: usize) -> Result<HostFile, Error> {
        let name = self.ground.topology.name(host);
        let mut node = self
            .tree
            .get("host")
            .cloned()
            .unwrap_or(Node { value: Value::Empty, origin: self.tree.origin.clone() });
        let general: HostFile = node.read().map_err(|error| error.within("host"))?;
        let own = self.tree.get("hosts").and_then(|all| all.get(name));
        let place = |error: Error| {
            if own.is_some() { error.within(name).within("hosts") } else { error.within("host") }
        };
        let file = match own {
            Some(own) => {
                node.merge(own.clone());
                node.read().map_err(place)?
            }
            None => general,
        };
        file.fault().map_or(Ok(file), |(keys, message)| Err(place(node.error(keys, message))))
    }

    /// A host sorts and schedules its traffic as its switch port does.
    fn host(&self, host: usize, file: &HostFile, setup: &Setup) -> NodeSetup {
        let port = setup.uplink(&self.ground.topology, host);
        let link = &setup.links[self.ground.topology.nodes[host].cables[0].link()];
        let frames = Bytes(4 * port.max_frame().0) + port.link.burst + port.link.burst;
        let credit = Bytes(port.priorities.map(|priority| port.link.credits[priority].0).sum());
        let settings = HostSettings {
            link: LinkSettings { mac: Addresses::mac(host), ..port.link },
            table: {
                let mut table = port.table;
                table.trust_pcp = 0;
                table
            },
            services: PerPriority::from_fn(|priority| port.classes[priority].service),
            lossless: port.classes.select(|class| class.lossless),
            obey_pfc: file.obey_pfc.unwrap_or(true),
            path_mtu: file.path_mtu() as u32,
            retransmit: file.retransmit,
            adapts_window: file.adapts_window(),
            timeout: file.timeout(),
            retry_count: file.retry_count,
            ack_every: file.ack_every.unwrap_or(16).into(),
            window: file.window.0.map(|it| it.0),
            dcqcn: file.dcqcn(link.speed),
            cnp_interval: file.cnp_interval(),
            cnp_dscp: file.cnp_dscp.or(dscp_of(port, "cnp")).unwrap_or(DEFAULT_CNP_DSCP),
            receive_rate: file.receive_rate.0.map(|it| it.0),
            receive_buffer: file.receive_buffer.map_or(Bytes(128_000), |it| it.0),
            receive_headroom: link.speed.bytes_in(link.delay + link.delay) + frames + credit,
        };
        let ring = if self.ground.mode.clock() == Clock::Real { 1024 } else { 16 };
        let memory = host_memory(port.priorities, link.mtu, ring);
        NodeSetup {
            settings: NodeSettings::Host(settings),
            memory,
            xdp: XdpChoice::Auto,
            derives_cell_timeout: false,
        }
    }

    fn nic(&self, host: usize, file: &HostFile, setup: &Setup) -> Result<NodeSetup, Error> {
        let topology = &self.ground.topology;
        let (link, mac) =
            (&setup.links[topology.nodes[host].cables[0].link()], Addresses::mac(host));
        let wire = Node::scalar(
            format_args!("{}bps", link.speed.0),
            &Origin::nowhere(topology.name(host)),
        )
        .under("speed");
        let queue = file.queue.map_or(nic::DEFAULT_QUEUE, |it| it.0);
        let config =
            nic::config(&self.switch_layers(topology.uplink(host).node), wire, mac, queue)?;
        let Resolved { mut settings, memory, .. } = config
            .resolve(Clock::Real, &[Interface { mtu: link.mtu, ..Interface::assumed(mac) }; 2])?;
        if file.obey_pfc == Some(false) {
            settings.ports[nic::WIRE.index()].obey_pfc = Priorities::NONE;
        }
        Ok(NodeSetup {
            settings: NodeSettings::Nic(settings),
            memory,
            xdp: XdpChoice::Auto,
            derives_cell_timeout: false,
        })
    }
}

pub(super) fn shared<T: PartialEq>(value: T, before: Option<&Arc<T>>) -> Arc<T> {
    before.filter(|before| ***before == value).cloned().unwrap_or_else(|| value.into())
}

/// The lowest DSCP that puts a frame in the class called `name`.
pub(super) fn dscp_of(port: &PortSettings, name: &str) -> Option<u8> {
    let priority =
        port.priorities.into_iter().find(|&priority| port.classes[priority].name == name)?.get();
    let with_default =
        |claimed| if claimed == weir_classifier::UNCLAIMED { port.table.default } else { claimed };
    (0..64).find(|&dscp| with_default(port.table.dscp[usize::from(dscp)]) == priority)
}

/// A host makes its frames as they leave and keeps none that arrive, so it needs only its rings.
fn host_memory(priorities: Priorities, mtu: u32, ring: u32) -> MemoryPlan {
    let mut rings = [0; RINGS];
    priorities
        .map(|priority| priority.get())
        .chain([CONTROL_RING])
        .for_each(|index| rings[usize::from(index)] = ring);
    let stock = rings.iter().copied().map(u64::from).sum();
    MemoryPlan {
        chunking: Chunking::for_frames_up_to(ethernet::max_frame(mtu)),
        chunks: stock + 2 * u64::from(TX_RING),
        ports: vec![vec![QueuePlan { rings, stock, ..QueuePlan::default() }]],
        may_grow: false,
    }
}
