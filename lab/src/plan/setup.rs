//! The settings of every link and node at one moment.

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
use super::topology::Topology;
use super::{Ground, Purpose};
use crate::file::{HostFile, LabFile, LinkFile, Loss};
use crate::host::{HostSettings, Retransmit};

/// IPv6, UDP, BTH, RETH and ICRC, with room to spare: a path MTU of 4096 needs an MTU of 4200.
pub(super) const ROCE_OVERHEAD: u32 = 104;
const DEFAULT_CNP_DSCP: u8 = 48;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LinkSetup {
    pub(crate) speed: Rate,
    pub(crate) delay: Duration,
    pub(crate) mtu: u32,
    pub(crate) loss: Option<Loss>,
}

#[derive(Clone, Debug)]
pub(crate) enum NodeSettings {
    Switch(Settings),
    Host(HostSettings),
    /// A host that runs programs, behind a two-port switch.
    Nic(Settings),
}

#[derive(Clone, Debug)]
#[cfg_attr(
    not(feature = "wire"),
    expect(dead_code, reason = "only real frames need memory and XDP")
)]
pub(crate) struct NodeSetup {
    pub(crate) settings: NodeSettings,
    pub(crate) memory: MemoryPlan,
    pub(crate) xdp: XdpChoice,
}

#[derive(Debug)]
pub(crate) struct Setup {
    pub(crate) links: Vec<LinkSetup>,
    /// The switches and then the hosts, numbered as in the topology.
    pub(crate) nodes: Vec<NodeSetup>,
    /// One for each switch, in a lab that is planned to be checked.
    pub(crate) reviews: Vec<Review>,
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

    pub(super) fn longest_timeout(&self) -> Duration {
        let timeouts = self.nodes.iter().filter_map(|node| match &node.settings {
            NodeSettings::Host(host) => Some(host.timeout),
            _ => None,
        });
        timeouts.max().unwrap_or_default()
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
    /// `links` is what is written for each link.
    pub(super) fn build(&self, links: &[LinkFile]) -> Result<Setup, Error> {
        let topology = &self.ground.topology;
        let named = [("switches", "switch"), ("routes", "switch"), ("hosts", "host")];
        for ((key, kind), names) in named.into_iter().zip(self.names()) {
            for name in names {
                topology
                    .find(name, kind)
                    .map_err(|message| self.tree.error(&[key, name], message))?;
            }
        }
        let hosts =
            topology.hosts().map(|host| self.host_file(host)).collect::<Result<Vec<_>, _>>()?;
        let path_mtu = hosts.iter().map(HostFile::path_mtu).max().unwrap_or(0) as u32;
        let mut setup =
            Setup { links: self.links(links, path_mtu)?, nodes: Vec::new(), reviews: Vec::new() };

        let mut deepest = Bytes(0);
        for switch in topology.switches() {
            let (config, Resolved { settings, memory, .. }) = self.switch(switch, &setup.links)?;
            if self.ground.purpose == Purpose::Check {
                let interfaces = self.interfaces(switch, &setup.links);
                setup.reviews.push(Review::new(&config, self.ground.mode.clock(), &interfaces)?);
            }
            deepest = deepest.max(settings.buffer.shared);
            setup.nodes.push(NodeSetup {
                settings: NodeSettings::Switch(settings),
                memory,
                xdp: config.xdp(),
            });
        }
        let timeout = self.auto_timeout(&setup.links, deepest);
        for (host, file) in topology.hosts().zip(&hosts) {
            let node = if self.ground.program_hosts.contains(&host) {
                self.nic(host, file, &setup)?
            } else {
                self.host(host, file, &setup, timeout)
            };
            setup.nodes.push(node);
        }
        Ok(setup)
    }

    fn names(&self) -> [Vec<&String>; 3] {
        [
            self.file.switches.keys().collect(),
            self.file.routes.keys().collect(),
            self.file.hosts.keys().collect(),
        ]
    }

    fn links(&self, written: &[LinkFile], path_mtu: u32) -> Result<Vec<LinkSetup>, Error> {
        let topology = &self.ground.topology;
        // A core moves a few gigabits a second at best.
        let speed = if self.ground.mode.clock() == Clock::Real {
            Rate::GIGABIT
        } else {
            Rate(100_000_000_000)
        };
        let link = |(cable, file): (_, &LinkFile)| {
            let ends = [topology.start(cable).node, topology.end(cable).node];
            let outside = ends.iter().find_map(|node| self.ground.outside.get(node));
            let mtu = file
                .mtu
                .or(outside.map(|it| it.mtu))
                .unwrap_or((path_mtu + ROCE_OVERHEAD).max(1500));
            if mtu < path_mtu + ROCE_OVERHEAD && outside.is_none() {
                let message = format!(
                    "a path MTU of {path_mtu} needs an `mtu` of {}, not {mtu}",
                    path_mtu + ROCE_OVERHEAD
                );
                return Err(self.tree.error(&["link", "mtu"], message));
            }
            let mut speed =
                file.speed.map(|it| it.0).or(outside.and_then(|it| it.speed)).unwrap_or(speed);
            match file.speedup.map(|it| it.0.0) {
                Some(speedup) if !(1.0..=4.0).contains(&speedup) => {
                    return Err(self.tree.error(&["link", "speedup"], "a speed-up is from 1 to 4"));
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
        topology.cables().step_by(2).zip(written).map(link).collect()
    }

    /// Longer than a full buffer and the cables can delay an ACK, so that only a loss sets it off.
    fn auto_timeout(&self, links: &[LinkSetup], deepest: Bytes) -> Duration {
        let slowest = links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
        let longest = links.iter().map(|link| link.delay).max().unwrap_or_default();
        let stalls = if self.ground.mode.clock() == Clock::Real { 200 } else { 0 };
        let draining = slowest.time_for(deepest.max(Bytes(1_000_000)));
        draining + draining + Duration(longest.0 * 32) + Duration::from_millis(stalls)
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
    fn host(&self, host: usize, file: &HostFile, setup: &Setup, timeout: Duration) -> NodeSetup {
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
            timeout: file.timeout.0.map_or(timeout, |it| it.0),
            ack_every: file.ack_every.unwrap_or(16).into(),
            window: file.window.0.map(|it| it.0),
            dcqcn: file.dcqcn(),
            cnp_dscp: file.cnp_dscp.or(dscp_of(port, "cnp")).unwrap_or(DEFAULT_CNP_DSCP),
            receive_rate: file.receive_rate.0.map(|it| it.0),
            receive_buffer: file.receive_buffer.map_or(Bytes(128_000), |it| it.0),
            receive_headroom: link.speed.bytes_in(link.delay + link.delay) + frames + credit,
        };
        let ring = if self.ground.mode.clock() == Clock::Real { 1024 } else { 16 };
        let memory = host_memory(port.priorities, link.mtu, ring);
        NodeSetup { settings: NodeSettings::Host(settings), memory, xdp: XdpChoice::Auto }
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
        Ok(NodeSetup { settings: NodeSettings::Nic(settings), memory, xdp: XdpChoice::Auto })
    }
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
