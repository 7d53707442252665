//! The NIC of each host that runs programs.

use weir_config::switch::{Clock, Interface, Resolved, SwitchConfig, nic};
use weir_config::yaml::{Error, Node, Origin, unknown_name};
use weir_sim::setup::Setup;
use weir_sim::topology::Addresses;

use super::setup::Builder;
use super::switches::check_ports;
use crate::file::HostFile;

const OWN_KEYS: [&str; 2] = ["classes", "ports"];

impl Builder<'_> {
    pub(super) fn has_nic(&self, host: usize, file: &HostFile) -> Result<bool, Error> {
        let runs_programs = self.fixed.program_hosts.contains(&host);
        if runs_programs && file.raw != self.fixed.raw_hosts.contains(&host) {
            return Err(self.tree.error(&["events"], super::RAW_IS_FIXED));
        }
        Ok(runs_programs && !file.raw)
    }

    /// Also returns the layers of its document.
    pub(super) fn nic(
        &self,
        host: usize,
        file: &HostFile,
        setup: &Setup,
    ) -> Result<(Vec<Node>, Resolved), Error> {
        let topology = &self.fixed.layout.topology;
        let (link, mac) =
            (&setup.links[topology.nodes[host].cables[0].link()], Addresses::mac(host));
        let origin = Origin::nowhere(topology.name(host));
        let mut wire = Node::scalar(format_args!("{}bps", link.speed.0), &origin).under("speed");
        if file.obey_pfc == Some(false) {
            wire.merge(Node::scalar("none", &origin).under("obey_pfc"));
        }
        let mut layers = self.switch_layers(topology.uplink(host).node);
        if let Some(own) = &file.nic {
            check_own(own)?;
            if let Some(port) = own.get("ports").and_then(|ports| ports.get("wire")) {
                wire.merge(port.clone());
            }
            layers.push(own.clone());
        }
        let queue = file.queue.map_or(nic::DEFAULT_QUEUE, |size| size.0);
        let layers = nic::layers(&layers, wire, mac, queue)?;
        let interface = Interface { mtu: link.mtu, ..Interface::assumed(mac) };
        let config = SwitchConfig::from_layers(layers.clone())?;
        Ok((layers, config.resolve(Clock::Real, &[interface; 2])?))
    }
}

/// The rest of a NIC's document is what makes it a NIC.
fn check_own(own: &Node) -> Result<(), Error> {
    if own.as_str().is_some() {
        return Err(own.error(&[], "expected `classes` or `ports`; `raw: true` leaves the NIC out"));
    }
    if let Some((key, _)) = own.entries().find(|(key, _)| !OWN_KEYS.contains(&key.as_str())) {
        return Err(own.error(&[key], unknown_name("key of a NIC", key, OWN_KEYS.into_iter())));
    }
    check_ports(own, &["wire".into()])
}
