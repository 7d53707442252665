//! The settings of every link and node at one moment.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::settings::{ControlPlane, PortSettings, Settings};
use weir_pipeline::units::{Duration, Priorities, Rate};
use weir_pipeline::wire::ethernet::Framing;

use crate::host::HostSettings;
use crate::topology::{Detours, NodePort, Topology};

/// Both directions of a link. The default is 100G over 5 m of fibre, with an MTU of 1500.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkSetup {
    pub speed: Rate,
    /// One way.
    pub delay: Duration,
    pub mtu: u32,
    pub loss: Option<Loss>,
    pub framing: Framing,
}

impl Default for LinkSetup {
    fn default() -> Self {
        let delay = weir_quantity::Cable::default().0;
        Self {
            speed: Rate(100_000_000_000),
            delay,
            mtu: 1500,
            loss: None,
            framing: Framing::ETHERNET,
        }
    }
}

/// The settings of one switch or host.
#[derive(Clone, Debug, PartialEq)]
pub enum NodeSettings {
    Switch(Settings),
    /// One for each of its links.
    Host(Box<[HostSettings]>),
    /// A host that runs programs, behind a two-port switch.
    Nic(Settings),
}

/// Frames that a link loses, in each direction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Loss {
    pub rule: LossRule,
    pub frames: LostFrames,
}

/// Which frames a link loses.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LossRule {
    /// Each frame, with this probability.
    Random(f64),
    /// Every nth frame.
    Every(u64),
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum LostFrames {
    Data,
    Control,
    All,
}

/// The settings of every link and node. What a change leaves alone is shared with the setup before
/// it.
#[derive(Debug, Default)]
pub struct Setup {
    pub links: Vec<Arc<LinkSetup>>,
    /// The switches and then the hosts, numbered as in the topology.
    pub nodes: Vec<Arc<NodeSettings>>,
    pub detours: Detours,
    /// For each link between two hosts, the switch port whose classes they take.
    pub direct_ports: BTreeMap<usize, PortSettings>,
}

impl Setup {
    /// The switches whose control plane is a kernel, which only a run in real time can give them.
    pub fn linux_switches(&self) -> impl Iterator<Item = usize> {
        let is_linux = |settings: &Settings| settings.routing.control_plane == ControlPlane::Linux;
        self.switches().enumerate().filter(move |(_, it)| is_linux(it)).map(|(switch, _)| switch)
    }

    pub fn switches(&self) -> impl Iterator<Item = &Settings> + Clone {
        (0..).map_while(|node| self.switch(node))
    }

    pub fn switch(&self, node: usize) -> Option<&Settings> {
        match &**self.nodes.get(node)? {
            NodeSettings::Switch(settings) => Some(settings),
            _ => None,
        }
    }

    /// A host's first NIC. Its others differ only in what follows from their links.
    pub fn host(&self, node: usize) -> Option<&HostSettings> {
        self.nic(NodePort::first(node))
    }

    pub fn nic(&self, NodePort { node, port }: NodePort) -> Option<&HostSettings> {
        match &**self.nodes.get(node)? {
            NodeSettings::Host(nics) => nics.get(port.index()),
            _ => None,
        }
    }

    /// The switch port that a host's NIC is cabled to, or that stands for one.
    pub fn uplink(&self, topology: &Topology, nic: NodePort) -> &PortSettings {
        let NodePort { node, port } = topology.peer(nic);
        match self.switch(node) {
            Some(settings) => &settings.ports[port.index()],
            None => &self.direct_ports[&topology.cable_from(nic).link()],
        }
    }
}

/// How the whole network stands from one moment on.
pub struct Stage {
    pub at: Duration,
    pub setup: Arc<Setup>,
    /// Each link that carries nothing.
    pub links_down: BTreeMap<usize, Outage>,
    /// The priorities that each storming host pauses.
    pub storms: BTreeMap<usize, Priorities>,
}

/// How a link has failed.
#[derive(Clone, Copy, PartialEq)]
pub enum Outage {
    /// Both ends lose their carrier.
    Down,
    /// Its ends still have a carrier.
    Cut,
}
