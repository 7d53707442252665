//! Gateway addresses, routes and static neighbours.

use std::collections::HashSet;
use std::net::IpAddr;

use ipnet::IpNet;
use weir_pipeline::settings::{
    CPU_FRAME_RATE, ControlPlane, FLOWLET_GAP, Gateway, Route, RoutingSettings, Settings, is_vlan,
    lag_domain, routed_domain, routed_lag,
};
use weir_pipeline::units::PortId;
use weir_quantity::{FromText, Text, parse_count};

use super::file::{ControlPlaneName, SwitchFile};
use super::{Interface, SwitchConfig};
use crate::yaml::Error;

pub(super) fn settings(
    config: &SwitchConfig,
    interfaces: &[Interface],
) -> Result<RoutingSettings, Error> {
    let SwitchConfig { file, tree } = config;
    let first_port = interfaces.first().map(|interface| interface.mac);
    let (domains, gateways) = gateways(config)?;
    let mut routing = RoutingSettings {
        control_plane: match file.control_plane {
            ControlPlaneName::Builtin => ControlPlane::Builtin,
            ControlPlaneName::Linux => ControlPlane::Linux,
        },
        cpu_frame_rate: file.cpu_frame_rate.unwrap_or(CPU_FRAME_RATE),
        domains,
        mac: file.router_mac.map(|mac| mac.0).or(first_port).unwrap_or_default(),
        gateways,
        hash_queue_pair: file.ecmp.destination_qp,
        flowlet_gap: file.ecmp.flowlet_gap.map_or(FLOWLET_GAP, |gap| gap.0),
        ..RoutingSettings::default()
    };
    if routing.mac.is_group() {
        return Err(tree.error(&["router_mac"], "a multicast address cannot be the switch's own"));
    }
    if routing.cpu_frame_rate == 0 {
        return Err(tree.error(&["cpu_frame_rate"], "the least is 1"));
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
        let is_mixed = prefix.addr().is_ipv6() && via.iter().any(IpAddr::is_ipv4);
        if is_mixed && routing.control_plane == ControlPlane::Linux {
            return Err(fail("Linux takes no IPv4 next hop for an IPv6 prefix".into()));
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

/// The domain of a routed port: its own, or its LAG's.
pub(super) fn domain_of(file: &SwitchFile, port: &str) -> u16 {
    let own = routed_domain(PortId(file.ports.get_index_of(port).unwrap_or(0) as u16));
    file.lag_of(port).map_or(own, lag_domain)
}

/// Checks that the kernel can have an interface for each domain.
pub(super) fn check_taps(config: &SwitchConfig, settings: &Settings) -> Result<(), Error> {
    let tree = &config.tree;
    if settings.routing.control_plane != ControlPlane::Linux {
        return Ok(());
    }
    if settings.scheduled.is_some() {
        let message = "a `scheduled` fabric needs the switch's own routes, and not the kernel's";
        return Err(tree.error(&["control_plane"], message));
    }
    let mut taken: HashSet<_> = config.interface_names().map(String::from).collect();
    for &domain in &settings.routing.domains {
        let (name, tap) = (settings.domain_name(domain), settings.tap_name(domain));
        let is_odd = |letter: char| letter.is_whitespace() || "/:%".contains(letter);
        let problem = if tap.len() > 15 || tap.contains(is_odd) {
            "cannot be an interface's name: that has at most 15 bytes, and no space, `/`, `:` or `%`"
        } else if !taken.insert(tap.clone()) {
            "is another interface's name too"
        } else {
            continue;
        };
        let place = match routed_lag(domain) {
            Some(_) => ["lags", &name],
            None if is_vlan(domain) => ["gateways", &name["vlan".len()..]],
            None => ["ports", &name],
        };
        return Err(tree.error(&place, format!("its TAP would be `{tap}`, which {problem}")));
    }
    Ok(())
}

/// The domains in which the switch routes, and its addresses.
fn gateways(SwitchConfig { file, tree }: &SwitchConfig) -> Result<(Vec<u16>, Vec<Gateway>), Error> {
    let (mut domains, mut gateways) = (Vec::new(), Vec::<Gateway>::new());
    let mut add = |domain, addresses: &[Text<IpNet>], path: &[&str]| {
        if !domains.contains(&domain) {
            domains.push(domain);
        }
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
            if !gateways.contains(&Gateway { domain, address }) {
                gateways.push(Gateway { domain, address });
            }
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
    for (name, port) in file.ports.iter().filter(|(_, port)| port.is_routed()) {
        add(domain_of(file, name), &port.addresses, &["ports", name, "addresses"])?;
    }
    Ok((domains, gateways))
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
