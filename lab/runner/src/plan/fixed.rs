//! The part of a lab that no event changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_config::Failure;
use weir_config::switch::{Clock, Interface};
use weir_config::yaml::Node;
use weir_pipeline::units::Bytes;
use weir_quantity::FromText;
use weir_sim::topology::{Addresses, Layout, Role};

use super::{Mode, Purpose, Request, topology, traffic};
use crate::file::{IpVersion, LabFile, LinkFile};
use crate::memory::Size;
use crate::run::wire::describe_interface;

pub struct Fixed {
    pub(super) purpose: Purpose,
    pub(crate) mode: Mode,
    pub layout: Arc<Layout>,
    /// What `topology` says of each link.
    pub(super) link_files: Vec<LinkFile>,
    /// The hosts that are a kernel, and not a model.
    pub(crate) program_hosts: BTreeSet<usize>,
    /// Those of them that have no NIC, so that no engine drives them.
    pub(crate) raw_hosts: BTreeSet<usize>,
    /// The machine's interfaces, by the node that stands for what is behind each.
    pub(super) outside: BTreeMap<usize, Interface>,
    /// The wire bytes of the shortest frame that any flow is made of, where that is known.
    pub(super) shortest_frame: Option<u64>,
}

impl Fixed {
    pub(super) fn new(
        file: &LabFile,
        tree: &Node,
        request: &Request,
        purpose: Purpose,
    ) -> Result<Self, Failure> {
        let (topology, link_files) = topology::build(file, tree)?;
        if purpose == Purpose::Run {
            let size = Size { cables: 2 * link_files.len(), queue_pairs: 0 };
            size.check().map_err(Failure::Machine)?;
        }
        let is_standing = request.mode == Mode::Standing;
        let program_hosts: BTreeSet<_> = if is_standing {
            topology.hosts().collect()
        } else {
            traffic::program_hosts(&topology, file).into_iter().collect()
        };
        let is_plain = |&host: &usize| {
            topology.ports(host).count() == 1 && topology.is_switch(topology.uplink(host).node)
        };
        if let Some(&host) = program_hosts.iter().find(|host| !is_plain(host)) {
            let name = topology.name(host);
            let message =
                format!("`{name}` runs programs, so it can have only one link, to a switch");
            return Err(tree.error(&["topology"], message).into());
        }
        let raw_hosts =
            program_hosts.iter().copied().filter(|&host| is_raw(tree, topology.name(host)));
        let raw_hosts = raw_hosts.collect();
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
        let has_commands = file.traffic.values().any(|entry| entry.run.is_some());
        let needs_real_time = !is_standing && (has_commands || !outside.is_empty());
        let mode = if needs_real_time { Mode::RealTime } else { request.mode };
        let has_ipv6 = mode.clock() == Clock::Real
            || file.traffic.values().any(|entry| entry.ip == IpVersion::V6 || entry.pcap.is_some());
        Ok(Self {
            purpose,
            mode,
            layout: Layout::new(topology, request.seed.or(file.seed).unwrap_or(1), has_ipv6).into(),
            link_files,
            program_hosts,
            raw_hosts,
            outside,
            shortest_frame: shortest_frame(file, tree),
        })
    }
}

/// A value that cannot be read is reported with the host's other keys.
fn is_raw(tree: &Node, host: &str) -> bool {
    let own = tree.get("hosts").and_then(|all| all.get(host));
    let mut keys = Node::map([], &tree.origin);
    for layer in tree.get("host").into_iter().chain(own) {
        keys.merge(layer.clone());
    }
    keys.get("raw").is_some_and(|raw| raw.read().unwrap_or(false))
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
        .map(|size| size.0);
    let is_known = file.events.is_empty()
        && file.traffic.values().all(|entry| entry.collective.is_none())
        && file.traffic.values().all(|entry| entry.pcap.is_none() && entry.load.is_none())
        && file.traffic.values().all(|entry| entry.flows.is_none());
    is_known
        .then(|| sizes.chain(path_mtus).fold(1024, |shortest, size| size.0.min(shortest)) + HEADERS)
}
