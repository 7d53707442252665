//! What a topology dictates to its switches: addresses, neighbours and routes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use weir_pipeline::settings::Route;
use weir_pipeline::units::PortId;
use weir_pipeline::wire::ethernet::Mac;

use super::{Addresses, Both, CableId, NodeId, NodePort, Paths, Role, Topology};
use crate::setup::Setup;

/// Routes that replace the shortest paths: for a switch and a destination, the cables to take.
pub type Detours = BTreeMap<(NodeId, NodeId), Vec<CableId>>;

/// The part of a network that stays the same while it runs.
pub struct Layout {
    pub topology: Topology,
    pub addresses: Addresses,
    pub paths: Paths,
    /// Seeds everything that is random.
    pub seed: u64,
    /// Whether switches route IPv6 as well as IPv4.
    has_ipv6: bool,
}

impl Layout {
    /// `topology` must have passed its [`Topology::check`].
    pub fn new(topology: Topology, seed: u64, has_ipv6: bool) -> Self {
        let (addresses, paths) = (Addresses::new(&topology), Paths::new(&topology));
        Self { topology, addresses, paths, seed, has_ipv6 }
    }

    /// Whether each address family in use is IPv6.
    fn families(&self) -> impl Iterator<Item = bool> + use<> {
        [false].into_iter().chain(self.has_ipv6.then_some(true))
    }

    fn in_use(&self, both: Option<Both<IpNet>>) -> Vec<IpNet> {
        self.families().filter_map(|is_v6| Some(both?.get(is_v6))).collect()
    }

    /// A seed for each switch, so that their ECMP hashes and ECN draws are independent.
    pub fn switch_seed(&self, switch: NodeId) -> u64 {
        fastrand::Rng::with_seed(self.seed ^ (switch as u64) << 32).u64(..)
    }

    /// The switch's addresses on its hosts' subnet. There are none if it has no host.
    pub fn gateways(&self, switch: NodeId) -> Vec<IpNet> {
        self.in_use(self.paths.is_edge(switch).then(|| self.addresses.gateway(switch)))
    }

    /// The addresses of the switch port that `cable` leaves. Only a port to another switch has any.
    pub fn port_addresses(&self, cable: CableId) -> Vec<IpNet> {
        let is_transit = self.topology.is_switch(self.topology.end(cable).node);
        self.in_use(is_transit.then(|| Addresses::transit(cable)))
    }

    /// Every address at the far end of one of the switch's links, with its MAC.
    pub fn neighbors(&self, switch: NodeId) -> Vec<(IpAddr, Mac)> {
        let mut neighbors = Vec::new();
        for &cable in &self.topology.nodes[switch].cables {
            let peer = self.topology.end(cable);
            let (addresses, mac) = match self.topology.nodes[peer.node].role {
                Role::Switch => (Addresses::transit(cable.reverse()), Addresses::mac(peer.node)),
                Role::Host => (self.addresses.nic(peer), self.addresses.nic_mac(peer)),
                Role::Outside { .. } => continue,
            };
            neighbors.extend(self.in_use(Some(addresses)).iter().map(|it| (it.addr(), mac)));
        }
        neighbors
    }

    /// The links by which the flow with this number leaves one host and reaches another, if any do:
    /// those with the fewest switches between them, of those the fastest, and then by chance.
    pub fn ports_between(
        &self,
        [from, to]: [NodeId; 2],
        setup: &Setup,
        number: usize,
    ) -> Option<[PortId; 2]> {
        let topology = &self.topology;
        let speed = |nic: NodePort| setup.links[topology.cable_from(nic).link()].speed;
        let mut random = fastrand::Rng::with_seed(self.seed.rotate_left(20) ^ number as u64);
        let pairs = topology.ports(from).flat_map(|a| topology.ports(to).map(move |b| (a, b)));
        let ranked = pairs.filter_map(|(a, b)| {
            let switches = self.paths.switches_between(topology, a, b)?;
            Some((switches, Reverse(speed(a).min(speed(b))), random.u64(..), [a.port, b.port]))
        });
        ranked.min().map(|(.., ports)| ports)
    }

    /// Every shortest path and detour from the switch.
    pub fn routes(&self, switch: NodeId, detours: &Detours) -> Vec<Route> {
        let Self { topology, addresses, paths, .. } = self;
        let (mut routes, mut cables) = (Vec::new(), Vec::new());
        for is_v6 in self.families() {
            let next_hop = |cable: &CableId| Addresses::transit(cable.reverse()).get(is_v6).addr();
            // A fat tree has millions of routes, and most have the next hops of the one before.
            let mut last: (Vec<CableId>, Arc<[IpAddr]>) = Default::default();
            let mut add = |node: NodeId, cables: &[CableId]| {
                let prefix = match topology.is_switch(node) {
                    true => addresses.gateway(node).get(is_v6).trunc(),
                    false => addresses.host(node).get(is_v6).addr().into(),
                };
                if last.0 != cables {
                    last = (cables.into(), cables.iter().map(next_hop).collect());
                }
                if !cables.is_empty() {
                    routes.push(Route { prefix, via: Arc::clone(&last.1) });
                }
            };
            for edge in paths.edges().filter(|&edge| !detours.contains_key(&(switch, edge))) {
                cables.clear();
                cables.extend(paths.towards(topology, switch, edge));
                add(edge, &cables);
            }
            for (&(_, node), cables) in detours.range((switch, 0)..(switch + 1, 0)) {
                add(node, cables);
            }
        }
        routes
    }
}
