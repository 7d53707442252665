//! Each switch's routes. They bypass YAML, since a fat tree has millions.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use weir_control::yaml::{Error, Node, Value};
use weir_pipeline::settings::{Route, RoutingSettings};

use super::addresses::Addresses;
use super::setup::Builder;
use super::topology::CableId;

/// The lab's own `routes`: for a switch and a destination, the cables to take.
pub(super) type Detours = BTreeMap<(usize, usize), Vec<CableId>>;

impl Builder<'_> {
    pub(super) fn detours(&self) -> Result<Detours, Error> {
        let (topology, mut detours) = (&self.ground.topology, Detours::new());
        for (name, routes) in &self.file.routes {
            for (destination, via) in routes {
                let fail = |message| self.tree.error(&["routes", name, destination], message);
                let switch = topology.find(name, "switch").map_err(fail)?;
                let mut cables = Vec::new();
                for hop in via {
                    topology.find(hop, "switch").map_err(fail)?;
                    let links = topology.links_between(name, hop).map_err(fail)?;
                    let own = topology.nodes[switch].cables.iter();
                    cables.extend(own.filter(|cable| links.contains(&cable.link())));
                }
                let node = topology.find(destination, "node").map_err(fail)?;
                if cables.is_empty() || node == switch {
                    let message = "a route leads elsewhere, by at least one neighbouring switch";
                    return Err(fail(message.into()));
                }
                detours.insert((switch, node), cables);
            }
        }
        Ok(detours)
    }

    /// Puts every shortest path and detour before the routes that the switch's own settings have.
    pub(super) fn add_routes(
        &self,
        switch: usize,
        detours: &Detours,
        routing: &mut RoutingSettings,
    ) {
        let (topology, addresses, paths) =
            (&self.ground.topology, &self.ground.addresses, &self.ground.paths);
        let layers = self.switch_layers(switch);
        let is_written = |prefix: &IpNet| {
            routing.routes.iter().any(|route| route.prefix == *prefix)
                || layers.iter().any(|layer| removes_route(layer, prefix))
        };
        let (mut routes, mut cables) = (Vec::new(), Vec::new());
        for is_v6 in self.families() {
            let next_hop = |cable: &CableId| Addresses::transit(cable.reverse()).get(is_v6).addr();
            let mut last: (Vec<CableId>, Arc<[IpAddr]>) = Default::default();
            let mut add = |node: usize, cables: &[CableId]| {
                let prefix = match topology.is_switch(node) {
                    true => addresses.gateway(node).get(is_v6).trunc(),
                    false => addresses.host(node).get(is_v6).addr().into(),
                };
                if last.0 != cables {
                    last = (cables.into(), cables.iter().map(next_hop).collect());
                }
                if !cables.is_empty() && !is_written(&prefix) {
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
        routes.append(&mut routing.routes);
        routes.shrink_to_fit();
        routing.routes = routes;
    }
}

/// Whether the layer has `null` for this route, or for all.
fn removes_route(layer: &Node, prefix: &IpNet) -> bool {
    let Value::Map(keys) = &layer.value else { return false };
    match keys.get("routes").map(|routes| &routes.value) {
        Some(Value::Null) => true,
        Some(Value::Map(routes)) => routes.contains_key(&prefix.to_string()),
        _ => false,
    }
}
