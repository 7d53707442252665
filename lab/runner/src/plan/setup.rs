//! The settings of every link and node at one moment.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use weir_classifier::{CONTROL_RING, RINGS};
use weir_config::switch::check::Review;
use weir_config::switch::{Clock, Resolved, XdpChoice};
use weir_config::yaml::{Error, Node, Value};
use weir_pipeline::memory::{Chunking, MemoryPlan, QueuePlan, TX_RING};
use weir_pipeline::units::{Priorities, Rate};
use weir_pipeline::wire::ethernet;
use weir_quantity::Cable;
use weir_sim::host::{HostSettings, ROCE_OVERHEAD};
use weir_sim::setup::{LinkSetup, NodeSettings, Setup};
use weir_sim::topology::{Addresses, CableId};

use super::cell_timeouts::lengthen_cell_timeouts;
use super::{Described, Fixed, Mode, Names, Purpose, topology};
use crate::file::{HostFile, LabFile, LinkFile};

/// What a node needs of the machine, besides its settings.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resources {
    pub(crate) memory: MemoryPlan,
    pub(crate) xdp: XdpChoice,
}

/// What the planner knows of a [`Setup`] and the simulator does not.
#[derive(Debug, Default)]
pub(crate) struct Background {
    /// For each node.
    pub(crate) resources: Vec<Arc<Resources>>,
    /// One for each switch, in a lab that is planned to be checked.
    pub(crate) reviews: Vec<Arc<Review>>,
    /// For each switch and NIC of a standing lab.
    pub(crate) described: BTreeMap<usize, Described>,
    /// For each switch, what its author wrote.
    pub(super) written: Vec<Arc<str>>,
    /// For each switch, whether nobody wrote the timeout of its cells.
    derives_cell_timeout: Vec<bool>,
    written_for_hosts: String,
}

#[derive(Clone)]
pub(crate) struct Planned {
    pub(crate) setup: Arc<Setup>,
    pub(crate) background: Arc<Background>,
}

/// Makes a [`Setup`] from the lab's document as it stands at some moment.
pub(super) struct Builder<'a> {
    pub(super) fixed: &'a Fixed,
    pub(super) tree: &'a Node,
    pub(super) file: &'a LabFile,
}

impl Builder<'_> {
    pub(super) fn build(&self, before: Option<&Planned>) -> Result<Planned, Error> {
        let topology = &self.fixed.layout.topology;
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
            links: links
                .map(|(at, link)| shared(link, before.map(|old| &old.setup.links[at])))
                .collect(),
            nodes: Vec::new(),
            detours: self.detours()?,
        };
        let mut background =
            Background { written_for_hosts: format!("{of_hosts:?}"), ..Background::default() };
        for switch in topology.switches() {
            self.add_switch(switch, &mut setup, &mut background, before)?;
        }
        lengthen_cell_timeouts(
            &mut setup,
            &background.derives_cell_timeout,
            before.map(|old| &*old.setup),
        );
        let for_hosts =
            before.filter(|old| old.background.written_for_hosts == background.written_for_hosts);
        for (host, file) in topology.hosts().zip(&hosts) {
            let switch = topology.uplink(host).node;
            if let Some(same) =
                for_hosts.filter(|old| Arc::ptr_eq(&old.setup.nodes[switch], &setup.nodes[switch]))
            {
                setup.nodes.push(Arc::clone(&same.setup.nodes[host]));
                background.resources.push(Arc::clone(&same.background.resources[host]));
                continue;
            }
            let (settings, memory) = if self.has_nic(host, file)? {
                let Resolved { settings, memory, .. } = self.nic(host, file, &setup)?.1;
                (NodeSettings::Nic(settings), memory)
            } else {
                self.host(host, file, &setup)
            };
            setup.nodes.push(shared(settings, before.map(|old| &old.setup.nodes[host])));
            let resources =
                shared(Resources { memory, xdp: XdpChoice::Auto }, background.resources.last());
            background.resources.push(resources);
        }
        if self.fixed.mode == Mode::Standing {
            background.described = self.describe_all(&hosts, &setup)?;
        }
        Ok(Planned { setup: setup.into(), background: background.into() })
    }

    fn add_switch(
        &self,
        switch: usize,
        setup: &mut Setup,
        background: &mut Background,
        before: Option<&Planned>,
    ) -> Result<(), Error> {
        let written =
            format!("{:?}", Vec::from_iter(self.switch_layers(switch).iter().map(Node::to_json)));
        let links =
            self.fixed.layout.topology.nodes[switch].cables.iter().map(|cable| cable.link());
        let is_same = |before: &&Planned| {
            *before.background.written[switch] == written
                && before.setup.detours == setup.detours
                && links.clone().all(|link| before.setup.links[link] == setup.links[link])
        };
        if let Some(Planned { setup: same, background: old }) = before.filter(is_same) {
            setup.nodes.push(Arc::clone(&same.nodes[switch]));
            background.written.push(Arc::clone(&old.written[switch]));
            background.resources.push(Arc::clone(&old.resources[switch]));
            background.derives_cell_timeout.push(old.derives_cell_timeout[switch]);
            background.reviews.extend(old.reviews.get(switch).cloned());
            return Ok(());
        }
        let (config, Resolved { mut settings, memory, .. }) = self.switch(switch, &setup.links)?;
        self.add_routes(switch, &setup.detours, &mut settings.routing);
        if self.fixed.purpose == Purpose::Check {
            let interfaces = self.interfaces(switch, &setup.links);
            background
                .reviews
                .push(Review::new(&config, self.fixed.mode.clock(), &interfaces)?.into());
        }
        setup.nodes.push(shared(
            NodeSettings::Switch(settings),
            before.map(|old| &old.setup.nodes[switch]),
        ));
        background.written.push(written.into());
        background.resources.push(Resources { memory, xdp: config.xdp() }.into());
        background.derives_cell_timeout.push(config.derives_cell_timeout());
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
        let topology = &self.fixed.layout.topology;
        let written = topology::link_files(topology, &self.fixed.link_files, self.file, self.tree)?;
        // A core moves a few gigabits a second at best.
        let speed = if self.fixed.mode.clock() == Clock::Real {
            Rate::GIGABIT
        } else {
            LinkSetup::default().speed
        };
        let link = |(cable, file): (_, &LinkFile)| {
            let ends = [topology.start(cable).node, topology.end(cable).node];
            let outside = ends.iter().find_map(|node| self.fixed.outside.get(node));
            let mtu = file
                .mtu
                .or(outside.map(|interface| interface.mtu))
                .unwrap_or((path_mtu + ROCE_OVERHEAD).max(1500));
            if mtu < path_mtu + ROCE_OVERHEAD && outside.is_none() {
                let ([a, b], needed) =
                    (ends.map(|node| topology.name(node)), path_mtu + ROCE_OVERHEAD);
                let message = format!(
                    "a path MTU of {path_mtu} needs an `mtu` of {needed}, and the link from {a} \
                     to {b} has {mtu}"
                );
                return Err(self.link_error(cable, "mtu", |file| file.mtu.is_some(), message));
            }
            let mut speed = file
                .speed
                .map(|speed| speed.0)
                .or(outside.and_then(|interface| interface.speed))
                .unwrap_or(speed);
            match file.speedup.map(|speedup| speedup.0.0) {
                Some(speedup) if !(1.0..=4.0).contains(&speedup) => {
                    let message = "a speed-up is from 1 to 4".into();
                    return Err(self.link_error(
                        cable,
                        "speedup",
                        |file| file.speedup.is_some(),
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
                delay: file.cable.map_or(Cable::default(), |cable| cable.0).0,
                mtu,
                loss: file.loss.and_then(|loss| loss.0).map(|loss| loss.0),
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
                && topology::links_named(&self.fixed.layout.topology, file)
                    .is_ok_and(|links| links.contains(&cable.link()))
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
        match (has_key(&self.fixed.link_files[cable.link()]), &self.file.topology.rail) {
            (false, _) => self.tree.error(&["link", key], message),
            (true, Some(_)) => self.tree.error(&["topology", "rail", "uplink", key], message),
            (true, None) => self.tree.error(&["topology", "leaf_spine", "uplink", key], message),
        }
    }

    fn host_files(&self) -> Result<Vec<Rc<HostFile>>, Error> {
        let (topology, mut files, mut usual) = (&self.fixed.layout.topology, Vec::new(), None);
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
        let name = self.fixed.layout.topology.name(host);
        let mut node = self
            .tree
            .get("host")
            .cloned()
            .unwrap_or(Node { value: Value::Empty, origin: self.tree.origin.clone() });
        let general: HostFile = HostFile::read(&node).map_err(|error| error.within("host"))?;
        let own = self.tree.get("hosts").and_then(|all| all.get(name));
        let place = |error: Error| {
            if own.is_some() { error.within(name).within("hosts") } else { error.within("host") }
        };
        let file = match own {
            Some(own) => {
                node.merge(own.clone());
                HostFile::read(&node).map_err(place)?
            }
            None => general,
        };
        file.fault().map_or(Ok(file), |(keys, message)| Err(place(node.error(&keys, message))))
    }

    fn host(&self, host: usize, file: &HostFile, setup: &Setup) -> (NodeSettings, MemoryPlan) {
        let port = setup.uplink(&self.fixed.layout.topology, host);
        let link = &setup.links[self.fixed.layout.topology.nodes[host].cables[0].link()];
        let settings =
            file.over(HostSettings::behind(port, link, Addresses::mac(host)), link.speed);
        let ring = if self.fixed.mode.clock() == Clock::Real { 1024 } else { 16 };
        (NodeSettings::Host(settings), host_memory(port.priorities, link.mtu, ring))
    }
}

pub(super) fn shared<T: PartialEq>(value: T, before: Option<&Arc<T>>) -> Arc<T> {
    before.filter(|before| ***before == value).cloned().unwrap_or_else(|| value.into())
}

/// A host makes its frames as they leave and keeps none that arrive, so it needs only its rings.
fn host_memory(priorities: Priorities, mtu: u32, ring: u32) -> MemoryPlan {
    let mut rings = [0; RINGS];
    for index in priorities.map(|priority| priority.get()).chain([CONTROL_RING]) {
        rings[usize::from(index)] = ring;
    }
    let fill_depth = rings.iter().copied().map(u64::from).sum();
    MemoryPlan {
        chunking: Chunking::for_frames_up_to(ethernet::max_frame(mtu)),
        chunks: fill_depth + 2 * u64::from(TX_RING),
        ports: vec![vec![QueuePlan { rings, fill_depth, ..QueuePlan::default() }]],
        may_grow: false,
    }
}
