//! `weir show routes`: each route's next hops, and which of them are in use.

use std::net::IpAddr;

use serde_json::{Value, json};
use weir_config::Failure;
use weir_pipeline::settings::{Route, routed_port};

use super::Daemon;
use super::channel::Core;

impl Daemon {
    pub(super) fn routes(&mut self) -> Result<Value, Failure> {
        let (mut next_hops, links_up, withdrawn) =
            self.channel.call(|Core { switch, .. }| {
                (switch.next_hops(), switch.links_up(), switch.withdrawn())
            })?;
        next_hops.sort();
        let (ports, routing) = (&self.settings().ports, &self.settings().routing);
        let place = |domain| {
            routed_port(domain)
                .map_or(format!("VLAN {domain}"), |it| ports[it.index()].name.clone())
        };
        let domain_of = |address| routing.gateway_towards(address).map(|gateway| gateway.domain);
        let is_down = |domain| routed_port(domain).is_some_and(|port| !links_up[port.index()]);
        let state = |route: &Route, via: IpAddr| match domain_of(via) {
            Some(domain) if is_down(domain) => "link_down",
            domain
                if domain
                    .and_then(routed_port)
                    .is_some_and(|port| route.is_within(&withdrawn[port.index()])) =>
            {
                "withdrawn"
            }
            _ if next_hops.iter().any(|(address, mac, _)| *address == via && mac.is_none()) => {
                "unresolved"
            }
            _ => "up",
        };

        let mut routes = Vec::new();
        for gateway in &routing.gateways {
            routes.push(json!({
                "prefix": gateway.address.trunc().to_string(),
                "via": null,
                "on": place(gateway.domain),
                "own_address": gateway.address.addr(),
                "state": if is_down(gateway.domain) { "link_down" } else { "up" },
            }));
        }
        let parts = routing.routes_for_parts(withdrawn.iter().flatten());
        for route in routing.routes.iter().chain(&parts) {
            routes.extend(route.via.iter().map(|&via| {
                json!({
                    "prefix": route.prefix.to_string(),
                    "via": via,
                    "on": domain_of(via).map(place),
                    "own_address": null,
                    "state": state(route, via),
                })
            }));
        }
        let next_hops = next_hops.iter().map(|&(address, mac, is_static)| {
            json!({"address": address, "mac": mac, "on": domain_of(address).map(place), "static": is_static})
        });
        Ok(json!({
            "router_mac": (!routing.gateways.is_empty()).then_some(routing.mac),
            "routes": routes,
            "next_hops": next_hops.collect::<Vec<_>>(),
        }))
    }
}
