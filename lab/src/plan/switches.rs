//! Each switch's document: what the topology dictates, under what the lab's author wrote.

use std::sync::Arc;

use ipnet::IpNet;
use weir_control::switch::{Clock, Interface, Resolved, SwitchConfig};
use weir_control::yaml::{Error, Node, Origin, unknown_name};
use weir_pipeline::settings::DEFAULT_VLAN;
use weir_pipeline::units::PortId;

use super::Mode;
use super::addresses::{Addresses, Both};
use super::setup::{Builder, LinkSetup};
use super::topology::{CableId, Plug, Role};

/// What a wire lab's switches may take between them before their chunks are rationed.
const WIRE_MEMORY: u64 = 2_000_000_000;

impl Builder<'_> {
    pub(super) fn switch(
        &self,
        switch: usize,
        links: &[Arc<LinkSetup>],
    ) -> Result<(SwitchConfig, Resolved), Error> {
        let topology = &self.ground.topology;
        let cables = &topology.nodes[switch].cables;
        let port_names: Vec<_> = PortId::range(cables.len())
            .map(|port| topology.port_name(Plug { node: switch, port }))
            .collect();
        let written = self.switch_layers(switch);
        written.iter().try_for_each(|layer| check_ports(layer, &port_names))?;
        let interfaces = self.interfaces(switch, links);
        let dictated = self.dictated(switch, &port_names, links)?;

        let resolve = |memory: Option<u64>| {
            let ration =
                memory.map(|bytes| Node::scalar(bytes, &dictated.origin).under("buffer.memory"));
            let config = SwitchConfig::from_layers(
                [dictated.clone()].into_iter().chain(ration).chain(written.clone()),
            )?;
            let resolved = config.resolve(self.ground.mode.clock(), &interfaces)?;
            Ok((config, resolved))
        };
        if self.ground.mode == Mode::Wire
            && let Ok(rationed) = resolve(Some(WIRE_MEMORY / topology.switches().count() as u64))
        {
            return Ok(rationed);
        }
        resolve(None)
    }

    /// What the lab says of all switches, and then of this one.
    pub(super) fn switch_layers(&self, switch: usize) -> Vec<Node> {
        let own =
            self.tree.get("switches").and_then(|all| all.get(self.ground.topology.name(switch)));
        self.tree.get("switch").into_iter().chain(own).cloned().collect()
    }

    pub(super) fn interfaces(&self, switch: usize, links: &[Arc<LinkSetup>]) -> Vec<Interface> {
        let cables = &self.ground.topology.nodes[switch].cables;
        cables.iter().map(|&cable| self.interface(cable, links)).collect()
    }

    fn interface(&self, cable: CableId, links: &[Arc<LinkSetup>]) -> Interface {
        let outside = self.ground.outside.get(&self.ground.topology.end(cable).node).copied();
        Interface {
            mtu: links[cable.link()].mtu,
            ..outside.unwrap_or(Interface::assumed(Addresses::port_mac(cable)))
        }
    }

    fn dictated(
        &self,
        switch: usize,
        port_names: &[String],
        links: &[Arc<LinkSetup>],
    ) -> Result<Node, Error> {
        let (topology, addresses) = (&self.ground.topology, &self.ground.addresses);
        let origin = &Origin::nowhere(&format!("switch {}", topology.name(switch)));
        let text = |value: &dyn std::fmt::Display| Node::scalar(value, origin);
        let map = |entries: Vec<(&str, Node)>| {
            Node::map(entries.into_iter().map(|(key, node)| (key.into(), node)), origin)
        };
        let list = |both: Both<IpNet>| {
            Node::list(self.families().map(|is_v6| text(&both.get(is_v6))), origin)
        };

        let (mut ports, mut macs, mut neighbors) = (Vec::new(), Vec::new(), Vec::new());
        for (&cable, name) in topology.nodes[switch].cables.iter().zip(port_names) {
            let (link, peer) = (&links[cable.link()], topology.end(cable).node);
            let mut port = vec![
                ("speed", text(&format_args!("{}bps", link.speed.0))),
                ("mtu", text(&link.mtu)),
                ("cable", text(&format_args!("{}ps", link.delay.0))),
            ];
            if let Some(frame) =
                self.ground.shortest_frame.filter(|_| self.ground.mode == Mode::Wire)
            {
                // Chunks are real memory here. Each data frame may bring an ACK and a CNP.
                port.push((
                    "max_frame_rate",
                    text(&(3 * link.speed.0 / 8 / frame).clamp(1, u32::MAX.into())),
                ));
            }
            let peer_addresses = match topology.nodes[peer].role {
                Role::Switch => {
                    port.push(("addresses", list(Addresses::transit(cable))));
                    port.push(("fabric_link", text(&true)));
                    Some(Addresses::transit(cable.reverse()))
                }
                Role::Host => {
                    macs.push((Addresses::mac(peer).to_string(), text(name)));
                    Some(addresses.host(peer))
                }
                Role::Outside { .. } => None,
            };
            for address in peer_addresses
                .into_iter()
                .flat_map(|both| self.families().map(move |it| both.get(it)))
            {
                neighbors.push((address.addr().to_string(), text(&Addresses::mac(peer))));
            }
            ports.push((name.clone(), map(port)));
        }

        let mut document = vec![
            ("ports", Node::map(ports, origin)),
            ("static_macs", Node::map(macs, origin)),
            ("router_mac", text(&Addresses::mac(switch))),
            ("static_neighbors", Node::map(neighbors, origin)),
            (
                "seed",
                text(&fastrand::Rng::with_seed(self.ground.seed ^ (switch as u64) << 32).u64(..)),
            ),
        ];
        if self.ground.paths.edges().any(|edge| edge == switch) {
            document.push((
                "gateways",
                list(addresses.gateway(switch)).under(&DEFAULT_VLAN.to_string()),
            ));
        }
        Ok(map(document))
    }

    /// Whether each address family in use is IPv6.
    pub(super) fn families(&self) -> impl Iterator<Item = bool> + use<> {
        [false]
            .into_iter()
            .chain((self.ground.uses_v6 || self.ground.mode.clock() == Clock::Real).then_some(true))
    }
}

/// Refuses a port that the switch lacks, and settings that both ends of a link must share.
fn check_ports(layer: &Node, names: &[String]) -> Result<(), Error> {
    let ports = layer.get("ports").into_iter().flat_map(Node::entries);
    if let Some((name, _)) = ports.clone().find(|(name, _)| !names.contains(name)) {
        return Err(layer.error(
            &["ports", name],
            unknown_name("port", name, names.iter().map(String::as_str)),
        ));
    }
    let settings = ports.map(|(_, port)| port).chain(layer.get("port_defaults"));
    for (port, key) in
        settings.flat_map(|port| ["speed", "mtu", "interface", "addresses"].map(|key| (port, key)))
    {
        if port.get(key).is_some() {
            return Err(
                port.error(&[key], "in a lab this comes from the link; see `link` and `links`")
            );
        }
    }
    Ok(())
}
