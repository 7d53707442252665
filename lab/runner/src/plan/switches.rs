//! Each switch's document: what the topology dictates, under what the lab's author wrote.

use std::sync::Arc;

use ipnet::IpNet;
use weir_config::Failure;
use weir_config::switch::{Interface, Resolved, SwitchConfig};
use weir_config::yaml::{Error, Node, Origin, unknown_name};
use weir_pipeline::settings::{DEFAULT_VLAN, PortSettings};
use weir_pipeline::units::PortId;
use weir_sim::setup::LinkSetup;
use weir_sim::topology::{Addresses, CableId, NodePort, Role};

use super::setup::Builder;
use super::{Lab, Mode, Purpose, Request};
use crate::fabric::Fabric;

/// What a wire lab's switches may take between them before their chunks are rationed.
const WIRE_MEMORY: u64 = 2_000_000_000;

impl Lab {
    /// Plans a lab only to read its settings, which asks nothing of the machine.
    pub fn draft(document: Node, overrides: &[String]) -> Result<Self, Failure> {
        let request = Request { overrides: overrides.into(), ..Request::default() };
        Self::plan("", document, &request, Purpose::Check)
    }

    /// What the topology dictates to a switch at the start, and what the author lays over that.
    pub fn switch_layers(&self, switch: usize) -> Result<(Node, Vec<Node>), Error> {
        let tree = Fabric::fill_in(self.document.clone())?;
        let builder = Builder { fixed: &self.fixed, tree: &tree, file: &tree.read()? };
        let dictated = builder.dictated(switch, &self.stages[0].setup.links)?;
        Ok((dictated, builder.switch_layers(switch)))
    }
}

impl Builder<'_> {
    pub(super) fn switch(
        &self,
        switch: usize,
        links: &[Arc<LinkSetup>],
    ) -> Result<(SwitchConfig, Resolved), Error> {
        let topology = &self.fixed.layout.topology;
        let (port_names, written) = (self.port_names(switch), self.switch_layers(switch));
        for layer in &written {
            check_ports(layer, &port_names)?;
        }
        let interfaces = self.interfaces(switch, links);
        let dictated = self.dictated(switch, links)?;

        let resolve = |memory: Option<u64>| {
            let ration =
                memory.map(|bytes| Node::scalar(bytes, &dictated.origin).under("buffer.memory"));
            let config = SwitchConfig::from_layers(
                [dictated.clone()].into_iter().chain(ration).chain(written.clone()),
            )?;
            let resolved = config.resolve(self.fixed.mode.clock(), &interfaces)?;
            Ok((config, resolved))
        };
        if self.fixed.mode == Mode::Wire
            && let Ok(rationed) = resolve(Some(WIRE_MEMORY / topology.switches().count() as u64))
        {
            return Ok(rationed);
        }
        resolve(None)
    }

    /// The port that a switch would have on a link between two hosts, which gives them their classes.
    pub(super) fn direct_port(
        &self,
        cable: CableId,
        links: &[Arc<LinkSetup>],
    ) -> Result<PortSettings, Error> {
        let origin = Origin::nowhere(&self.fixed.layout.topology.cable_name(cable));
        let keys = link_keys(&links[cable.link()], &origin).into_iter();
        let port =
            Node::map(keys.map(|(key, node)| (key.into(), node)), &origin).under("ports.link");
        let mut written = self.tree.get("switch").cloned();
        if let Some(layer) = &mut written {
            layer.take("ports");
        }
        let config = SwitchConfig::from_layers([port].into_iter().chain(written))?;
        let mut resolved =
            config.resolve(self.fixed.mode.clock(), &[self.interface(cable, links)])?;
        Ok(resolved.settings.ports.swap_remove(0))
    }

    /// What the lab says of all switches, and then of this one.
    pub(super) fn switch_layers(&self, switch: usize) -> Vec<Node> {
        let own = self
            .tree
            .get("switches")
            .and_then(|all| all.get(self.fixed.layout.topology.name(switch)));
        self.tree.get("switch").into_iter().chain(own).cloned().collect()
    }

    pub(super) fn interfaces(&self, switch: usize, links: &[Arc<LinkSetup>]) -> Vec<Interface> {
        let cables = &self.fixed.layout.topology.nodes[switch].cables;
        cables.iter().map(|&cable| self.interface(cable, links)).collect()
    }

    fn interface(&self, cable: CableId, links: &[Arc<LinkSetup>]) -> Interface {
        let outside = self.fixed.outside.get(&self.fixed.layout.topology.end(cable).node).copied();
        Interface {
            mtu: links[cable.link()].mtu,
            framing: links[cable.link()].framing,
            ..outside.unwrap_or(Interface::assumed(Addresses::port_mac(cable)))
        }
    }

    fn port_names(&self, switch: usize) -> Vec<String> {
        let topology = &self.fixed.layout.topology;
        let ports = PortId::range(topology.nodes[switch].cables.len());
        ports.map(|port| topology.port_name(NodePort { node: switch, port })).collect()
    }

    pub(super) fn dictated(&self, switch: usize, links: &[Arc<LinkSetup>]) -> Result<Node, Error> {
        let (layout, port_names) = (&self.fixed.layout, &self.port_names(switch));
        let topology = &layout.topology;
        let origin = &Origin::nowhere(&format!("switch {}", topology.name(switch)));
        let text = |value: &dyn std::fmt::Display| Node::scalar(value, origin);
        let map = |entries: Vec<(&str, Node)>| {
            Node::map(entries.into_iter().map(|(key, node)| (key.into(), node)), origin)
        };
        let list = |addresses: Vec<IpNet>| {
            Node::list(addresses.iter().map(|address| text(address)), origin)
        };

        let (mut ports, mut macs) = (Vec::new(), Vec::new());
        for (&cable, name) in topology.nodes[switch].cables.iter().zip(port_names) {
            let (link, peer) = (&links[cable.link()], topology.end(cable).node);
            let mut port = link_keys(link, origin);
            if let Some(frame) = self.fixed.shortest_frame.filter(|_| self.fixed.mode == Mode::Wire)
            {
                // Chunks are real memory here. Each data frame may bring an ACK and a CNP.
                port.push((
                    "max_frame_rate",
                    text(&(3 * link.speed.0 / 8 / frame).clamp(1, u32::MAX.into())),
                ));
            }
            match topology.nodes[peer].role {
                Role::Switch => {
                    port.push(("addresses", list(layout.port_addresses(cable))));
                    port.push(("fabric_link", text(&true)));
                }
                Role::Host => macs
                    .push((layout.addresses.nic_mac(topology.end(cable)).to_string(), text(name))),
                Role::Outside { .. } => {}
            }
            ports.push((name.clone(), map(port)));
        }

        let neighbors = layout
            .neighbors(switch)
            .into_iter()
            .map(|(address, mac)| (address.to_string(), text(&mac)));
        let mut document = vec![
            ("ports", Node::map(ports, origin)),
            ("static_macs", Node::map(macs, origin)),
            ("router_mac", text(&Addresses::mac(switch))),
            ("static_neighbors", Node::map(neighbors, origin)),
            ("seed", text(&layout.switch_seed(switch))),
        ];
        let gateways = layout.gateways(switch);
        if !gateways.is_empty() {
            document.push(("gateways", list(gateways).under(&DEFAULT_VLAN.to_string())));
        }
        Ok(map(document))
    }
}

fn link_keys(link: &LinkSetup, origin: &Origin) -> Vec<(&'static str, Node)> {
    vec![
        ("speed", Node::scalar(format_args!("{}bps", link.speed.0), origin)),
        ("mtu", Node::scalar(link.mtu, origin)),
        ("cable", Node::scalar(format_args!("{}ps", link.delay.0), origin)),
    ]
}

/// Refuses a port that the switch lacks, and settings that both ends of a link must share.
pub(super) fn check_ports(layer: &Node, names: &[String]) -> Result<(), Error> {
    let ports = layer.get("ports").into_iter().flat_map(Node::entries);
    if let Some((name, _)) = ports.clone().find(|(name, _)| !names.contains(name)) {
        return Err(layer.error(
            &["ports", name],
            unknown_name("port", name, names.iter().map(String::as_str)),
        ));
    }
    let by_speed = layer.get("by_speed").into_iter().flat_map(Node::entries);
    let settings = ports.chain(by_speed).map(|(_, port)| port).chain(layer.get("port_defaults"));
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
