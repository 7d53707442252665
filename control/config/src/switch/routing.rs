//! Gateway addresses, routes and static neighbours.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use weir_pipeline::settings::{FLOWLET_GAP, Gateway, Route, RoutingSettings, routed_domain};
use weir_pipeline::units::PortId;
use weir_quantity::{FromText, Text, parse_count};

use super::{Interface, SwitchConfig};
use crate::yaml::Error;

pub(super) fn settings(
    config: &SwitchConfig,
    interfaces: &[Interface],
) -> Result<RoutingSettings, Error> {
    let SwitchConfig { file, tree } = config;
    let first_port = interfaces.first().map(|interface| interface.mac);
    let mut routing = RoutingSettings {
        mac: file.router_mac.map(|mac| mac.0).or(first_port).unwrap_or_default(),
        gateways: gateways(config)?,
        hash_queue_pair: file.ecmp.destination_qp,
        flowlet_gap: file.ecmp.flowlet_gap.map_or(FLOWLET_GAP, |gap| gap.0),
        ..RoutingSettings::default()
    };
    if routing.mac.is_group() {
        return Err(tree.error(&["router_mac"], "a multicast address cannot be the switch's own"));
    }

    let mut prefixes = HashSet::new();
    for (text, via) in &file.routes {
        let fail = |message| tree.error(&["routes", text], message);
        let via: Vec<_> = via.iter().map(|hop| hop.0).collect();
        let first = via.first().ok_or_else(|| fail("a route needs a next hop".into()))?;
        let prefix = prefix(text, *first).map_err(fail)?;
        if !prefixes.insert(prefix) {
            return Err(fail(format!("{prefix} has a route above; list equal next hops together")));
        }
        for &hop in &via {
            check_on_link(&routing, hop).map_err(fail)?;
        }
        routing.routes.push(Route { prefix, via: via.into() });
    }
    for (text, Text(mac)) in &file.static_neighbors {
        let address = IpAddr::from_text(text)
            .and_then(|address| check_on_link(&routing, address).map(|()| address));
        routing.neighbors.push((
            address.map_err(|message| tree.error(&["static_neighbors", text], message))?,
            *mac,
        ));
    }
    Ok(routing)
}

fn gateways(SwitchConfig { file, tree }: &SwitchConfig) -> Result<Vec<Gateway>, Error> {
    let mut gateways = Vec::<Gateway>::new();
    let mut add = |domain, addresses: &[Text<IpNet>], path: &[&str]| {
        for &Text(address) in addresses {
            let clashes = |other: &&Gateway| {
                other.domain != domain && other.address.trunc() == address.trunc()
            };
            if let Some(other) = gateways.iter().find(clashes) {
                return Err(tree.error(
                    path,
                    format!("{address} is on the same subnet as {}, elsewhere", other.address),
                ));
            }
            gateways.push(Gateway { domain, address });
        }
        Ok(())
    };
    for (text, addresses) in &file.gateways {
        let Ok(vlan @ 1..=4094) = parse_count(text) else {
            return Err(tree.error(
                &["gateways", text],
                "expected a VLAN, 1 to 4094; untagged frames are in 1",
            ));
        };
        add(vlan as u16, addresses, &["gateways", text])?;
    }
    for (id, (name, port)) in PortId::range(file.ports.len()).zip(&file.ports) {
        add(routed_domain(id), &port.addresses, &["ports", name, "addresses"])?;
    }
    Ok(gateways)
}

/// A prefix, one address, or `default` in the family of `next_hop`.
fn prefix(text: &str, next_hop: IpAddr) -> Result<IpNet, String> {
    let prefix = match (text, text.parse::<IpAddr>()) {
        ("default", _) => IpNet::new_assert(next_hop, 0).trunc(),
        (_, Ok(address)) => address.into(),
        _ => IpNet::from_text(text)?,
    };
    if prefix == prefix.trunc() {
        Ok(prefix)
    } else {
        Err(format!("it has host bits set; write {}", prefix.trunc()))
    }
}

fn check_on_link(routing: &RoutingSettings, address: IpAddr) -> Result<(), String> {
    match routing.gateway_towards(address) {
        Some(gateway) if gateway.address.addr() == address => {
            Err(format!("{address} is this switch's own address"))
        }
        Some(_) => Ok(()),
        None => Err(format!(
            "{address} is on none of this switch's subnets; see `gateways` and a port's `addresses`"
        )),
    }
}
