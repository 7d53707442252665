//! Finds the path that a flow took, by asking the switches where they send its frames.

use std::collections::BTreeSet;

use super::{Element, Network, Place};
use crate::engine::Path;
use crate::flow::Flow;
use crate::host::End;
use crate::topology::{CableId, NodePort, Ways};

/// The cables that the flow's frames take. Where a failure or a change may have moved the flow, it
/// has every path that the flow could take.
pub fn trace_path<F>(
    ways: &Ways,
    flow: &Flow,
    place: Option<Place>,
    network: &mut Network<F>,
) -> Path {
    let [from, to] = flow.nics();
    if ways.are_alike {
        let cables = network.layout.paths.between(&network.layout.topology, from, to);
        return Path {
            out: cables.iter().map(|&cable| vec![cable]).collect(),
            back: cables.iter().rev().map(|cable| vec![cable.reverse()]).collect(),
        };
    }
    let (out, back) = match place.filter(|_| ways.are_fixed) {
        Some(Place::QueuePairs { source, sink, count, .. }) => (
            (0..count).map(|each| network.nic(from).specimen(End::Source(source + each))).collect(),
            (0..count).map(|each| network.nic(to).specimen(End::Sink(sink + each))).collect(),
        ),
        Some(Place::Stream { stream, .. }) => {
            (vec![network.nic(from).stream_specimen(stream)], Vec::new())
        }
        None => (vec![Vec::new()], vec![Vec::new()]),
    };
    Path {
        out: steps(ways, network, [from, to], &out),
        back: steps(ways, network, [to, from], &back),
    }
}

/// Every one of the frames must cross one cable of each step, and in this order.
fn steps<F>(
    ways: &Ways,
    network: &Network<F>,
    [from, to]: [NodePort; 2],
    frames: &[Vec<u8>],
) -> Vec<Vec<CableId>> {
    let (topology, mut used) = (&network.layout.topology, BTreeSet::new());
    for frame in frames {
        let (mut open, mut reached) = (vec![topology.cable_from(from)], BTreeSet::new());
        while let Some(cable) = open.pop() {
            let end = topology.end(cable);
            used.insert((topology.start(cable).node, cable));
            if let Element::Switch(switch) = &network.elements[end.node]
                && reached.insert(end.node)
            {
                match switch.way_out(end.port, frame) {
                    Some(port) => open.push(topology.nodes[end.node].cables[port.index()]),
                    None => open.extend(ways.onward(&network.layout, end.node, to)),
                }
            }
        }
    }

    let (from, to) = (from.node, to.node);
    let (mut steps, mut reached, mut front) = (Vec::new(), BTreeSet::from([from]), vec![from]);
    while !front.is_empty() && !reached.contains(&to) {
        let leaving =
            front.iter().flat_map(|&node| used.range((node, CableId(0))..(node + 1, CableId(0))));
        let step: Vec<_> = leaving
            .map(|&(_, cable)| cable)
            .filter(|&cable| !reached.contains(&topology.end(cable).node))
            .collect();
        front = step.iter().map(|&cable| topology.end(cable).node).collect();
        front.retain(|&node| reached.insert(node));
        if !step.is_empty() {
            steps.push(step);
        }
    }
    steps
}
