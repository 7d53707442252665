//! Each route's next hops, and which of them are in use.

use std::net::IpAddr;

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_pipeline::kernel::{Path, Target};
use weir_pipeline::settings::{Route, Settings, is_vlan, routed_port};

use super::Answer;
use super::table::{Block, Table, or_dash, yes_or_no};
use crate::Managed;
use crate::control_plane::KernelView;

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

fn place(settings: &Settings, domain: u16) -> String {
    if is_vlan(domain) { format!("VLAN {domain}") } else { settings.domain_name(domain) }
}

impl Routes {
    /// The routes that the pipeline has taken from the kernel. It has none whose links are down.
    fn of_kernel(view: &KernelView, settings: &Settings) -> Self {
        let mut routes = Vec::new();
        for (prefix, target) in view.routes.iter() {
            let row = |via, on, own_address, state: &str| RouteRow {
                prefix: prefix.to_string(),
                via,
                on,
                own_address,
                state: state.into(),
            };
            let own = |domain| {
                let mut addresses = view.addresses.iter();
                let own =
                    addresses.find(|own| own.domain == domain && own.address.trunc() == *prefix);
                own.map(|own| own.address.addr())
            };
            match target {
                Target::Local => routes.extend(own(0).map(|own| row(None, None, Some(own), "up"))),
                Target::Blackhole => routes.push(row(None, None, None, "blackhole")),
                Target::Unreachable => routes.push(row(None, None, None, "unreachable")),
                Target::Paths(paths) => {
                    routes.extend(paths.iter().map(|&Path { domain, gateway, .. }| {
                        let is_known =
                            gateway.is_none_or(|via| view.neighbors.contains_key(&(domain, via)));
                        let state = if is_known { "up" } else { "unresolved" };
                        row(gateway, Some(place(settings, domain)), own(domain), state)
                    }))
                }
            }
        }
        let next_hops = view.neighbors.iter().map(|(&(domain, address), neighbor)| NextHopRow {
            address,
            mac: Some(neighbor.mac.to_string()),
            on: Some(place(settings, domain)),
            is_static: neighbor.is_static,
        });
        Self {
            router_mac: Some(settings.routing.mac.to_string()),
            routes,
            next_hops: next_hops.collect(),
        }
    }
}

impl Answer for Routes {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        if let Some(view) = node.kernel_view() {
            return Ok(Self::of_kernel(&view, node.settings()));
        }
        let (mut next_hops, down, withdrawn) = node.call(|switch, _| {
            let domains = switch.settings().routing.domains.iter().copied();
            let down: Vec<_> = domains.filter(|&it| !is_vlan(it) && !switch.has_link(it)).collect();
            (switch.next_hops(), down, switch.withdrawn())
        })?;
        next_hops.sort();
        let routing = &node.settings().routing;
        let place = |domain| place(node.settings(), domain);
        let domain_of = |address| routing.gateway_towards(address).map(|gateway| gateway.domain);
        let is_down = |domain| down.contains(&domain);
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
