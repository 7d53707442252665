//! Each switch's routes. They bypass YAML, since a fat tree has millions.

use ipnet::IpNet;
use weir_config::yaml::{Error, Node, Value};
use weir_pipeline::settings::RoutingSettings;
use weir_sim::topology::Detours;

use super::Names;
use super::setup::Builder;

impl Builder<'_> {
    pub(super) fn detours(&self) -> Result<Detours, Error> {
        let (topology, mut detours) = (&self.fixed.layout.topology, Detours::new());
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
                if topology.ports(node).count() > 1 && !topology.is_switch(node) {
                    return Err(fail(
                        "this host has several links; name one of its switches".into(),
                    ));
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
        let layers = self.switch_layers(switch);
        let is_written = |prefix: &IpNet| {
            routing.routes.iter().any(|route| route.prefix == *prefix)
                || layers.iter().any(|layer| removes_route(layer, prefix))
        };
        let mut routes = self.fixed.layout.routes(switch, detours);
        routes.retain(|route| !is_written(&route.prefix));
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
