//! The settings of every link and node at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_config::switch::check::Review;
use weir_config::switch::{Resolved, XdpChoice};
use weir_config::yaml::{Error, Node};
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::wire::ethernet::Framing;
use weir_sim::congestion::Telemetry;
use weir_sim::host::least_mtu;
use weir_sim::setup::{NodeSettings, Setup};

use super::cell_timeouts::lengthen_cell_timeouts;
use super::{Described, Fixed, Mode, Names, Purpose};
use crate::file::LabFile;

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
        let packets = hosts.iter().map(|file| (file.path_mtu() as u32, file.feedback()));
        let has_telemetry =
            packets.clone().any(|(_, feedback)| feedback.telemetry != Telemetry::Off);
        let longest = packets.map(|(mtu, feedback)| (least_mtu(mtu, feedback), mtu)).max();
        let of_hosts = ["host", "hosts"].map(|key| self.tree.get(key).map(Node::to_json));
        let links = self.links(longest.unwrap_or_default())?.into_iter().enumerate();
        let mut setup = Setup {
            links: links
                .map(|(at, link)| shared(link, before.map(|old| &old.setup.links[at])))
                .collect(),
            nodes: Vec::new(),
            detours: self.detours()?,
            direct_ports: BTreeMap::new(),
        };
        for cable in topology.cables().step_by(2).filter(|&cable| topology.is_direct(cable)) {
            setup.direct_ports.insert(cable.link(), self.direct_port(cable, &setup.links)?);
        }
        let mut background =
            Background { written_for_hosts: format!("{of_hosts:?}"), ..Background::default() };
        for switch in topology.switches() {
            self.add_switch((switch, has_telemetry), &mut setup, &mut background, before)?;
        }
        lengthen_cell_timeouts(
            &mut setup,
            &background.derives_cell_timeout,
            before.map(|old| &*old.setup),
        );
        let for_hosts =
            before.filter(|old| old.background.written_for_hosts == background.written_for_hosts);
        for (host, file) in topology.hosts().zip(&hosts) {
            let has_same_switches = |old: &&Planned| {
                topology.ports(host).map(|nic| topology.peer(nic).node).all(|peer| {
                    topology.is_switch(peer)
                        && Arc::ptr_eq(&old.setup.nodes[peer], &setup.nodes[peer])
                })
            };
            if let Some(same) = for_hosts.filter(has_same_switches) {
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
        (switch, has_telemetry): (usize, bool),
        setup: &mut Setup,
        background: &mut Background,
        before: Option<&Planned>,
    ) -> Result<(), Error> {
        let layers = self.switch_layers(switch);
        let stamps = has_telemetry && layers.iter().all(|layer| layer.get("telemetry").is_none());
        let written = format!("{stamps} {:?}", Vec::from_iter(layers.iter().map(Node::to_json)));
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
        settings.telemetry |= stamps;
        let has_overhead = settings.ports.iter().any(|port| port.link.framing != Framing::ETHERNET);
        if has_overhead && settings.scheduled.is_some() {
            let message = "a scheduled fabric times its grants by Ethernet's own overhead";
            return Err(self.tree.error(&["link", "overhead"], message));
        }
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
}

pub(super) fn shared<T: PartialEq>(value: T, before: Option<&Arc<T>>) -> Arc<T> {
    before.filter(|before| ***before == value).cloned().unwrap_or_else(|| value.into())
}
