//! A lab's nodes and links, by number.

use indexmap::IndexMap;
use weir_control::switch::MAX_PORTS;
use weir_control::yaml::{Error, Node, unknown_name};
use weir_pipeline::units::PortId;

use super::shapes::Shape;
use crate::file::{EndFile, LabFile, LinkFile};

pub(super) const MAX_HOSTS: usize = 16_384;
pub(super) const MAX_SWITCHES: usize = 2048;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Role {
    Switch,
    Host,
    /// Whatever is behind one of the machine's own interfaces.
    Outside {
        interface: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Vertex {
    pub(crate) role: Role,
    /// The cable that leaves each port.
    pub(crate) cables: Vec<CableId>,
}

/// One direction of a link. A link's two cables are numbered together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CableId(pub(crate) u32);

impl CableId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn link(self) -> usize {
        self.index() / 2
    }

    pub(crate) fn reverse(self) -> Self {
        Self(self.0 ^ 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plug {
    pub(crate) node: usize,
    pub(crate) port: PortId,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Topology {
    /// Switches, then hosts, then what is outside.
    pub(crate) nodes: IndexMap<String, Vertex>,
    /// Where each cable starts.
    plugs: Vec<Plug>,
}

impl Topology {
    /// Also returns what `topology` says of each link.
    pub(super) fn new(file: &LabFile, tree: &Node) -> Result<(Self, Vec<LinkFile>), Error> {
        let shape =
            Shape::new(&file.topology).map_err(|message| tree.error(&["topology"], message))?;
        let written = file.topology.links.iter().enumerate().map(|(index, link)| {
            ends(link)
                .map_err(|message| tree.error(&["topology", "links", &index.to_string()], message))
        });
        let written = written.collect::<Result<Vec<_>, _>>()?;
        let mut topology = Self::default();
        topology
            .add_nodes(&shape, file, &written)
            .map_err(|message| tree.error(&["topology"], message))?;

        let mut settings = Vec::new();
        for (a, b, own) in &shape.links {
            topology.add_link(a, b).map_err(|message| tree.error(&["topology"], message))?;
            settings.push(own.clone());
        }
        for (index, ((a, b, _), own)) in written.iter().zip(&file.topology.links).enumerate() {
            let fail = |message| tree.error(&["topology", "links", &index.to_string()], message);
            match topology.links_between(a, b).ok().filter(|links| links[0] < shape.links.len()) {
                Some(made) => settings[made[0]].update(own),
                None => {
                    topology.add_link(a, b).map_err(fail)?;
                    settings.push(own.clone());
                }
            }
        }
        match topology.nodes.iter().find(|(_, vertex)| vertex.cables.is_empty()) {
            Some((name, _)) => Err(tree.error(&["topology"], format!("`{name}` has no link"))),
            None => Ok((topology, settings)),
        }
    }

    /// All that is written for each link: the defaults, then its `own` from [`Self::new`], then `links`.
    pub(super) fn link_files(
        &self,
        own: &[LinkFile],
        file: &LabFile,
        tree: &Node,
    ) -> Result<Vec<LinkFile>, Error> {
        if !file.link.between.is_empty() || file.link.interface.is_some() {
            return Err(
                tree.error(&["link"], "these are the defaults; put one link's own under `links`")
            );
        }
        let mut all = vec![file.link.clone(); own.len()];
        all.iter_mut().zip(own).for_each(|(link, own)| link.update(own));
        for (index, own) in file.links.iter().enumerate() {
            let fail = |message| tree.error(&["links", &index.to_string()], message);
            for link in self.links_named(own).map_err(fail)? {
                all[link].update(own);
            }
        }
        Ok(all)
    }

    pub(super) fn links_named(&self, link: &LinkFile) -> Result<Vec<usize>, String> {
        ends(link).and_then(|(a, b, _)| self.links_between(a, b))
    }

    fn add_nodes(&mut self, shape: &Shape, file: &LabFile, links: &[Ends]) -> Result<(), String> {
        let outside = links.iter().filter_map(|&(_, name, interface)| Some((name, interface?)));
        let is_inside = |name: &&String| outside.clone().all(|(other, _)| other != *name);
        let switches = shape
            .switches
            .iter()
            .chain(&file.topology.switches)
            .map(|it| (it.as_str(), Role::Switch));
        let hosts = shape
            .hosts
            .iter()
            .chain(&file.topology.hosts)
            .filter(is_inside)
            .map(|it| (it.as_str(), Role::Host));
        let outside = outside
            .clone()
            .map(|(name, interface)| (name, Role::Outside { interface: interface.into() }));
        for (name, role) in switches.chain(hosts).chain(outside) {
            // Names appear in paths, host files and interface descriptions.
            let is_plain =
                name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
            if !is_plain || !(1..=32).contains(&name.len()) || name == "all" {
                return Err(format!(
                    "`{name}` cannot be a name: use up to 32 letters, digits, `_`, `-` and `.`"
                ));
            }
            if self.nodes.insert(name.into(), Vertex { role, cables: Vec::new() }).is_some() {
                return Err(format!("`{name}` is named twice"));
            }
        }
        match (self.switches().count(), self.hosts().count()) {
            (0, _) => Err("there is no switch; write for example `{ star: { hosts: 4 } }`".into()),
            (..=MAX_SWITCHES, ..=MAX_HOSTS) => Ok(()),
            _ => Err(format!("a lab has at most {MAX_SWITCHES} switches and {MAX_HOSTS} hosts")),
        }
    }

    fn add_link(&mut self, a: &str, b: &str) -> Result<(), String> {
        let nodes = [self.find(a, "node")?, self.find(b, "node")?];
        if nodes[0] == nodes[1] || !nodes.iter().any(|&node| self.is_switch(node)) {
            return Err("a link joins a switch to a host or to another switch".into());
        }
        for node in nodes {
            let (name, ports) = (self.name(node), self.nodes[node].cables.len());
            match (self.is_switch(node), ports) {
                (true, MAX_PORTS..) => {
                    return Err(format!("`{name}` would have more than {MAX_PORTS} ports"));
                }
                (false, 1..) => {
                    return Err(format!("`{name}` is a host, and can have only one link"));
                }
                _ => {}
            }
            self.nodes[node].cables.push(CableId(self.plugs.len() as u32));
            self.plugs.push(Plug { node, port: PortId(ports as u16) });
        }
        Ok(())
    }

    pub(crate) fn name(&self, node: usize) -> &str {
        self.nodes.get_index(node).map_or("", |(name, _)| name)
    }

    pub(crate) fn is_switch(&self, node: usize) -> bool {
        self.nodes[node].role == Role::Switch
    }

    pub(crate) fn switches(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).take_while(|&node| self.is_switch(node))
    }

    pub(crate) fn hosts(&self) -> impl Iterator<Item = usize> + Clone {
        (0..self.nodes.len()).filter(|&node| self.nodes[node].role == Role::Host)
    }

    pub(crate) fn cables(&self) -> impl Iterator<Item = CableId> + use<> {
        (0..self.plugs.len() as u32).map(CableId)
    }

    pub(crate) fn start(&self, cable: CableId) -> Plug {
        self.plugs[cable.index()]
    }

    pub(crate) fn end(&self, cable: CableId) -> Plug {
        self.start(cable.reverse())
    }

    /// As in `h1>s1`, or `s1>s2#2` for the second of several.
    pub(crate) fn cable_name(&self, cable: CableId) -> String {
        format!("{}>{}", self.name(self.start(cable).node), self.port_name(self.start(cable)))
    }

    /// The switch port that a host is cabled to.
    pub(crate) fn uplink(&self, host: usize) -> Plug {
        self.end(self.nodes[host].cables[0])
    }

    /// A port is called after the node at its far end, with a number if there are several links.
    pub(crate) fn port_name(&self, plug: Plug) -> String {
        let peers = self.nodes[plug.node].cables[..=plug.port.index()]
            .iter()
            .map(|&cable| self.end(cable).node);
        let peer = peers.clone().next_back().unwrap_or(0);
        match peers.filter(|&each| each == peer).count() {
            1 => self.name(peer).into(),
            count => format!("{}#{count}", self.name(peer)),
        }
    }

    /// The node called `name`. `kind` is `node`, `switch` or `host`, and limits which may be meant.
    pub(crate) fn find(&self, name: &str, kind: &str) -> Result<usize, String> {
        let is_kind = |vertex: &Vertex| match kind {
            "switch" => vertex.role == Role::Switch,
            "host" => vertex.role == Role::Host,
            _ => true,
        };
        let found = self.nodes.get_index_of(name).filter(|&node| is_kind(&self.nodes[node]));
        let names =
            self.nodes.iter().filter(|(_, vertex)| is_kind(vertex)).map(|(name, _)| name.as_str());
        found.ok_or_else(|| unknown_name(kind, name, names))
    }

    /// The links between two nodes: at least one. `s2#2` for either name means only the second.
    pub(crate) fn links_between(&self, a: &str, b: &str) -> Result<Vec<usize>, String> {
        let [(a_name, a_number), (b_name, b_number)] = [a, b]
            .map(|it| it.split_once('#').map_or((it, None), |(name, number)| (name, Some(number))));
        let (near, far) = (self.find(a_name, "node")?, self.find(b_name, "node")?);
        let is_meant =
            |number: &usize| a_number.or(b_number).is_none_or(|it| it == number.to_string());
        let cables = self.nodes[near].cables.iter().filter(|&&cable| self.end(cable).node == far);
        let links: Vec<_> = (1..)
            .zip(cables)
            .filter(|(number, _)| is_meant(number))
            .map(|(_, cable)| cable.link())
            .collect();
        if links.is_empty() {
            Err(format!("there is no link between `{a}` and `{b}`"))
        } else {
            Ok(links)
        }
    }

    /// The hosts that `words` name: each is a name, a range such as `h1..h8`, or `all`.
    pub(crate) fn select_hosts(&self, words: &[String]) -> Result<Vec<usize>, String> {
        let mut hosts = indexmap::IndexSet::new();
        for word in words.iter().flat_map(|word| word.split(',')).map(str::trim) {
            let range = word.split_once("..").or_else(|| word.split_once('-'));
            match range.filter(|(first, _)| {
                !self.nodes.contains_key(word) && self.nodes.contains_key(first.trim())
            }) {
                _ if word == "all" => hosts.extend(self.hosts()),
                Some((first, last)) => {
                    let range =
                        self.find(first.trim(), "host")?..=self.find(last.trim(), "host")?;
                    if range.is_empty() {
                        return Err(format!("the range `{word}` runs backwards"));
                    }
                    hosts.extend(range);
                }
                None => _ = hosts.insert(self.find(word, "host")?),
            }
        }
        Ok(hosts.into_iter().collect())
    }
}

/// The names of a link's two ends, and the machine's interface if the second is outside.
type Ends<'a> = (&'a str, &'a str, Option<&'a str>);

fn ends(link: &LinkFile) -> Result<Ends<'_>, String> {
    use EndFile::{Node, Outside};
    match (&link.between[..], &link.interface) {
        ([Node(a), Node(b)], interface) => Ok((a, b, interface.as_deref())),
        ([Node(a)], Some(interface))
        | ([Node(a), Outside { interface }] | [Outside { interface }, Node(a)], None) => {
            Ok((a, interface, Some(interface)))
        }
        _ => Err("a link is between two nodes, or between a switch and an `interface`".into()),
    }
}
