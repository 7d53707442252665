//! Shortest paths between switches.

use std::collections::VecDeque;

use super::{CableId, NodePort, Topology};

const UNREACHABLE: u16 = u16::MAX;

/// The shortest paths from every switch to every switch that has hosts.
pub struct Paths {
    /// For each switch that has hosts, every switch's hops to it. Empty for the others.
    hops_to: Vec<Vec<u16>>,
}

impl Paths {
    pub(super) fn new(topology: &Topology) -> Self {
        let neighbors = |switch: usize| {
            topology.nodes[switch].cables.iter().map(|&cable| topology.end(cable).node)
        };
        let search = |goal: usize| {
            if neighbors(goal).all(|node| topology.is_switch(node)) {
                return Vec::new();
            }
            let mut hops = vec![UNREACHABLE; topology.switches().count()];
            hops[goal] = 0;
            let mut frontier = VecDeque::from([goal]);
            while let Some(switch) = frontier.pop_front() {
                for next in neighbors(switch) {
                    if hops.get(next) == Some(&UNREACHABLE) {
                        hops[next] = hops[switch] + 1;
                        frontier.push_back(next);
                    }
                }
            }
            hops
        };
        Self { hops_to: topology.switches().map(search).collect() }
    }

    pub(super) fn is_edge(&self, switch: usize) -> bool {
        !self.hops_to[switch].is_empty()
    }

    /// The switches that have hosts.
    pub(super) fn edges(&self) -> impl Iterator<Item = usize> {
        (0..self.hops_to.len()).filter(|&switch| self.is_edge(switch))
    }

    /// The cables from `switch` that lead one hop nearer to `edge`.
    pub(super) fn towards<'a>(
        &'a self,
        topology: &'a Topology,
        switch: usize,
        edge: usize,
    ) -> impl Iterator<Item = CableId> + 'a {
        let hops = &self.hops_to[edge];
        let is_nearer = move |cable: &CableId| {
            hops.get(topology.end(*cable).node).is_some_and(|&far| far < hops[switch])
        };
        topology.nodes[switch].cables.iter().copied().filter(is_nearer)
    }

    /// How many switches a shortest path between two NICs crosses, if there is any.
    pub(super) fn switches_between(
        &self,
        topology: &Topology,
        from: NodePort,
        to: NodePort,
    ) -> Option<u16> {
        let [first, last] = [from, to].map(|nic| topology.peer(nic));
        if first == to {
            return Some(0);
        }
        self.hops_to.get(last.node)?.get(first.node)?.checked_add(1)
    }

    /// The cables of one such path.
    pub(crate) fn between(
        &self,
        topology: &Topology,
        from: NodePort,
        to: NodePort,
    ) -> Vec<CableId> {
        let (mut path, edge) = (vec![topology.cable_from(from)], topology.peer(to).node);
        let mut switch = topology.peer(from).node;
        if topology.is_switch(switch) {
            while let Some(cable) = self.towards(topology, switch, edge).next() {
                path.push(cable);
                switch = topology.end(cable).node;
            }
            path.push(topology.cable_from(to).reverse());
        }
        path
    }
}
