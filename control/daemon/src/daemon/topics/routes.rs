//! Each route's next hops, and which of them are in use.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_pipeline::settings::{Route, routed_port};

use super::Answer;
use super::table::{Block, Table, or_dash, yes_or_no};
use crate::Managed;

#[derive(Deserialize, Serialize)]
pub(super) struct Routes {
    router_mac: Option<String>,
    routes: Vec<RouteRow>,
    next_hops: Vec<NextHopRow>,
}

#[derive(Deserialize, Serialize)]
struct RouteRow {
    prefix: String,
    via: Option<IpAddr>,
    on: Option<String>,
    own_address: Option<IpAddr>,
    state: String,
}

#[derive(Deserialize, Serialize)]
struct NextHopRow {
    address: IpAddr,
    mac: Option<String>,
    on: Option<String>,
    #[serde(rename = "static")]
    is_static: bool,
}

impl Answer for Routes {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let (mut next_hops, links_up, withdrawn) =
            node.call(|switch, _| (switch.next_hops(), switch.links_up(), switch.withdrawn()))?;
        next_hops.sort();
        let (ports, routing) = (&node.settings().ports, &node.settings().routing);
        let place = |domain| {
            routed_port(domain)
                .map_or(format!("VLAN {domain}"), |port| ports[port.index()].name.clone())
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
            routes.push(RouteRow {
                prefix: gateway.address.trunc().to_string(),
                via: None,
                on: Some(place(gateway.domain)),
                own_address: Some(gateway.address.addr()),
                state: if is_down(gateway.domain) { "link_down" } else { "up" }.into(),
            });
        }
        let parts = routing.routes_for_parts(withdrawn.iter().flatten());
        for route in routing.routes.iter().chain(&parts) {
            routes.extend(route.via.iter().map(|&via| RouteRow {
                prefix: route.prefix.to_string(),
                via: Some(via),
                on: domain_of(via).map(place),
                own_address: None,
                state: state(route, via).into(),
            }));
        }
        let next_hops = next_hops.iter().map(|&(address, mac, is_static)| NextHopRow {
            address,
            mac: mac.map(|mac| mac.to_string()),
            on: domain_of(address).map(place),
            is_static,
        });
        let router_mac = (!routing.gateways.is_empty()).then(|| routing.mac.to_string());
        Ok(Self { router_mac, routes, next_hops: next_hops.collect() })
    }

    fn blocks(&self) -> Vec<Block> {
        let Some(mac) = &self.router_mac else {
            return vec![Block::Text("This switch has no address, so it only bridges.".into())];
        };
        let routes = Table::of(&self.routes)
            .column("Prefix", |row| &row.prefix)
            .column("Via", |row| or_dash(row.via))
            .column("On", |row| or_dash(row.on.as_ref()))
            .column("Own address", |row| or_dash(row.own_address))
            .column("State", |row| &row.state);
        let next_hops = Table::of(&self.next_hops)
            .column("Next hop", |row| row.address)
            .column("MAC", |row| or_dash(row.mac.as_ref()))
            .column("On", |row| or_dash(row.on.as_ref()))
            .column("Static", |row| yes_or_no(row.is_static));
        vec![Block::Text(format!("Router MAC: {mac}")), routes.or(""), next_hops.or("")]
    }
}
