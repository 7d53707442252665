//! Nodes and links, with the addresses and routes that follow from them.

mod addresses;
mod layout;
mod paths;
mod shapes;
mod ways;

pub use addresses::{Addresses, Both};
use indexmap::IndexMap;
pub use layout::{Detours, Layout};
pub use paths::Paths;
pub use shapes::{LinkKind, Shape, ShapeLink};
pub use ways::Ways;
use weir_pipeline::settings::MAX_PORTS;
use weir_pipeline::units::PortId;

use crate::error::{Error, ensure};

const MAX_HOSTS: usize = 16_384;
const MAX_SWITCHES: usize = 2048;

/// A switch or a host, by its place among [`Topology::nodes`].
pub type NodeId = usize;

/// What a node is.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Switch,
    Host,
    /// Whatever is behind one of the machine's own interfaces.
    Outside {
        interface: String,
    },
}

/// A node, with its links.
#[derive(Clone, Debug, PartialEq)]
pub struct Vertex {
    pub role: Role,
    /// The cable that leaves each port.
    pub cables: Vec<CableId>,
}

/// One direction of a link. A link's two cables are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CableId(pub u32);

impl CableId {
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// The number of the link that it is one direction of.
    pub fn link(self) -> usize {
        self.index() / 2
    }

    /// The other direction of the same link.
    pub fn reverse(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// One port of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodePort {
    pub node: usize,
    pub port: PortId,
}

impl NodePort {
    pub fn first(node: usize) -> Self {
        Self { node, port: PortId(0) }
    }
}

/// Switches, hosts and the links between them. A host may have several, and forwards nothing.
///
/// ```
/// use weir_sim::Topology;
///
/// let mut dumbbell = Topology::new(["left", "right"], ["a", "b"])?;
/// for (one, other) in [("a", "left"), ("left", "right"), ("right", "b")] {
///     dumbbell.add_link(dumbbell.node(one)?, dumbbell.node(other)?)?;
/// }
/// assert_eq!(dumbbell.cables().count(), 6);
/// # Ok::<(), weir_sim::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Topology {
    /// Switches, then hosts, then what is outside.
    pub nodes: IndexMap<String, Vertex>,
    /// Where each cable starts.
    starts: Vec<NodePort>,
}

impl Topology {
    /// These nodes, with no link yet.
    pub fn new<'a>(
        switches: impl IntoIterator<Item = &'a str>,
        hosts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, Error> {
        let switches = switches.into_iter().map(|name| (name, Role::Switch));
        Self::with_roles(switches.chain(hosts.into_iter().map(|name| (name, Role::Host))))
    }

    /// Like [`Self::new`], for a network that also leads outside.
    pub fn with_roles<'a>(nodes: impl Iterator<Item = (&'a str, Role)>) -> Result<Self, Error> {
        let mut topology = Self::default();
        for (name, role) in nodes {
            // Names appear in paths, host files and interface descriptions.
            let is_plain =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            ensure(is_plain && (1..=32).contains(&name.len()) && name != "all", || {
                format!("`{name}` cannot be a name: use up to 32 letters, digits, `_`, `-` and `.`")
            })?;
            let earlier = topology.nodes.insert(name.into(), Vertex { role, cables: Vec::new() });
            ensure(earlier.is_none(), || format!("`{name}` is named twice"))?;
        }
        topology.nodes.sort_by_key(|_, vertex| match vertex.role {
            Role::Switch => 0,
            Role::Host => 1,
            Role::Outside { .. } => 2,
        });
        let (switches, hosts) = (topology.switches().count(), topology.hosts().count());
        ensure(switches > 0 || hosts > 1, || {
            "there is no switch; write for example `{ star: { hosts: 4 } }`".into()
        })?;
        check_size(switches, hosts).map(|()| topology)
    }

    /// Links a new port of `a` to a new port of `b`, and returns the link's number.
    pub fn add_link(&mut self, a: NodeId, b: NodeId) -> Result<usize, Error> {
        ensure(a.max(b) < self.nodes.len(), || format!("there is no node {}", a.max(b)))?;
        let is_outside = |node: NodeId| matches!(self.nodes[node].role, Role::Outside { .. });
        let has_switch = self.is_switch(a) || self.is_switch(b);
        ensure(a != b && (has_switch || !is_outside(a) && !is_outside(b)), || {
            "a link joins two different nodes, and an interface only to a switch".into()
        })?;
        for node in [a, b] {
            let (name, ports) = (self.name(node), self.nodes[node].cables.len());
            ensure(ports < MAX_PORTS, || {
                format!("`{name}` would have more than {MAX_PORTS} ports")
            })?;
            ensure(!is_outside(node) || ports == 0, || {
                format!("`{name}` is an interface, and can have only one link")
            })?;
        }
        for node in [a, b] {
            let cables = &mut self.nodes[node].cables;
            let port = PortId(cables.len() as u16);
            cables.push(CableId(self.starts.len() as u32));
            self.starts.push(NodePort { node, port });
        }
        Ok(self.starts.len() / 2 - 1)
    }

    /// Refuses a node that has no link.
    pub fn check(&self) -> Result<(), Error> {
        ensure(!self.nodes.is_empty(), || "there is no switch".into())?;
        match self.nodes.iter().find(|(_, vertex)| vertex.cables.is_empty()) {
            Some((name, _)) => Err(Error(format!("`{name}` has no link"))),
            None => Ok(()),
        }
    }

    /// Finds a node by its name.
    pub fn node(&self, name: &str) -> Result<NodeId, Error> {
        self.nodes.get_index_of(name).ok_or_else(|| Error(format!("there is no node `{name}`")))
    }

    /// The first cable that leads from one node straight to another.
    pub fn cable(&self, from: &str, to: &str) -> Result<CableId, Error> {
        let (near, far) = (self.node(from)?, self.node(to)?);
        let found = self.nodes[near].cables.iter().find(|&&cable| self.end(cable).node == far);
        found.copied().ok_or_else(|| Error(format!("there is no link between `{from}` and `{to}`")))
    }

    pub fn name(&self, node: usize) -> &str {
        self.nodes.get_index(node).map_or("", |(name, _)| name)
    }

    pub fn is_switch(&self, node: usize) -> bool {
        self.nodes[node].role == Role::Switch
    }

    pub fn switches(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).take_while(|&node| self.is_switch(node))
    }

    pub fn hosts(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].role == Role::Host)
    }

    /// Both directions of every link.
    pub fn cables(&self) -> impl Iterator<Item = CableId> + use<> {
        (0..self.starts.len() as u32).map(CableId)
    }

    /// The port that sends on the cable.
    pub fn start(&self, cable: CableId) -> NodePort {
        self.starts[cable.index()]
    }

    /// The port that receives from the cable.
    pub fn end(&self, cable: CableId) -> NodePort {
        self.start(cable.reverse())
    }

    /// As in `h1>s1`, or `s1>s2#2` for the second of several.
    pub fn cable_name(&self, cable: CableId) -> String {
        format!("{}>{}", self.name(self.start(cable).node), self.port_name(self.start(cable)))
    }

    pub fn ports(&self, node: usize) -> impl Iterator<Item = NodePort> + Clone + use<> {
        (0..self.nodes[node].cables.len() as u16)
            .map(move |port| NodePort { node, port: PortId(port) })
    }

    pub fn cable_from(&self, NodePort { node, port }: NodePort) -> CableId {
        self.nodes[node].cables[port.index()]
    }

    /// Whether the cable joins two hosts.
    pub fn is_direct(&self, cable: CableId) -> bool {
        [self.start(cable), self.end(cable)].iter().all(|end| !self.is_switch(end.node))
    }

    /// The port at the other end of the link.
    pub fn peer(&self, port: NodePort) -> NodePort {
        self.end(self.cable_from(port))
    }

    /// The port that a host's first link leads to.
    pub fn uplink(&self, host: usize) -> NodePort {
        self.peer(NodePort::first(host))
    }

    /// A port is called after the node at its far end, with a number if there are several links.
    pub fn port_name(&self, node_port: NodePort) -> String {
        let peers = self.nodes[node_port.node].cables[..=node_port.port.index()]
            .iter()
            .map(|&cable| self.end(cable).node);
        let peer = peers.clone().next_back().unwrap_or(0);
        match peers.filter(|&each| each == peer).count() {
            1 => self.name(peer).into(),
            count => format!("{}#{count}", self.name(peer)),
        }
    }
}

fn check_size(switches: usize, hosts: usize) -> Result<(), Error> {
    ensure(switches <= MAX_SWITCHES && hosts <= MAX_HOSTS, || {
        format!("a lab has at most {MAX_SWITCHES} switches and {MAX_HOSTS} hosts")
    })
}
