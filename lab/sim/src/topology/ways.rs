//! Where a frame may go at any time of a run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{CableId, Detours, NodePort};
use crate::setup::Stage;
use crate::topology::Layout;

/// The routes of all a run's stages together, from which timeouts and paths are derived.
pub struct Ways {
    /// The detours of all the stages together.
    detours: Detours,
    /// The hosts that have a detour of their own.
    singled_out: BTreeSet<usize>,
    /// No link fails and no switch is set otherwise, so a flow keeps its path.
    pub(crate) are_fixed: bool,
    /// All the paths between two hosts are alike, and none is slower than their own links.
    pub(crate) are_alike: bool,
}

impl Ways {
    /// `are_switches_fixed` says that no stage sets a switch otherwise than the first.
    pub fn new(layout: &Layout, stages: &[Stage], are_switches_fixed: bool) -> Self {
        let (first, mut detours) = (&stages[0].setup, Detours::new());
        let (mut are_fixed, mut are_alike) = (are_switches_fixed, true);
        for Stage { setup, links_down, .. } in stages {
            for (&place, cables) in &setup.detours {
                let all = detours.entry(place).or_default();
                all.extend(cables);
                all.sort();
                all.dedup();
            }
            are_fixed &= links_down.is_empty()
                && (Arc::ptr_eq(setup, first) || setup.detours == first.detours);
            are_alike &= setup.links.iter().all(|link| {
                (link.speed, link.delay) == (setup.links[0].speed, setup.links[0].delay)
            });
        }
        let destinations = detours.keys().map(|&(_, node)| node);
        Self {
            singled_out: destinations.filter(|&node| !layout.topology.is_switch(node)).collect(),
            are_alike: are_alike && detours.is_empty(),
            detours,
            are_fixed,
        }
    }

    /// The node that routes know a NIC by: its host, or its switch.
    pub(crate) fn goal(&self, layout: &Layout, nic: NodePort) -> usize {
        if self.singled_out.contains(&nic.node) { nic.node } else { layout.topology.peer(nic).node }
    }

    /// The cables by which `switch` may send on what is for `nic`.
    pub(crate) fn onward(&self, layout: &Layout, switch: usize, nic: NodePort) -> Vec<CableId> {
        let (topology, host, edge) = (&layout.topology, nic.node, layout.topology.peer(nic).node);
        if switch == edge {
            return vec![topology.cable_from(nic).reverse()];
        }
        let mut detours =
            [host, edge].into_iter().filter_map(|goal| self.detours.get(&(switch, goal)));
        let shortest = layout.paths.towards(topology, switch, edge);
        if self.are_fixed {
            return detours.next().cloned().unwrap_or_else(|| shortest.collect());
        }
        Vec::from_iter(shortest.chain(detours.flatten().copied()).collect::<BTreeSet<_>>())
    }
}
