//! The settings of each host that is a model.

use std::rc::Rc;

use weir_classifier::{CONTROL_RING, RINGS};
use weir_config::switch::Clock;
use weir_config::yaml::{Error, Node, Value};
use weir_pipeline::memory::{Chunking, MemoryPlan, QueuePlan, TX_RING};
use weir_pipeline::settings::PortSettings;
use weir_pipeline::wire::ethernet;
use weir_sim::host::HostSettings;
use weir_sim::setup::{NodeSettings, Setup};

use super::setup::Builder;
use crate::file::HostFile;

impl Builder<'_> {
    pub(super) fn host_files(&self) -> Result<Vec<Rc<HostFile>>, Error> {
        let (topology, mut files, mut usual) = (&self.fixed.layout.topology, Vec::new(), None);
        for host in topology.hosts() {
            let has_own = self.file.hosts.contains_key(topology.name(host));
            files.push(match &usual {
                _ if has_own => self.host_file(host)?.into(),
                Some(usual) => Rc::clone(usual),
                None => Rc::clone(usual.insert(self.host_file(host)?.into())),
            });
        }
        Ok(files)
    }

    fn host_file(&self, host: usize) -> Result<HostFile, Error> {
        let name = self.fixed.layout.topology.name(host);
        let mut node = self
            .tree
            .get("host")
            .cloned()
            .unwrap_or(Node { value: Value::Empty, origin: self.tree.origin.clone() });
        let general: HostFile = HostFile::read(&node).map_err(|error| error.within("host"))?;
        let own = self.tree.get("hosts").and_then(|all| all.get(name));
        let place = |error: Error| {
            if own.is_some() { error.within(name).within("hosts") } else { error.within("host") }
        };
        let file = match own {
            Some(own) => {
                node.merge(own.clone());
                HostFile::read(&node).map_err(place)?
            }
            None => general,
        };
        file.fault().map_or(Ok(file), |(keys, message)| Err(place(node.error(&keys, message))))
    }

    pub(super) fn host(
        &self,
        host: usize,
        file: &HostFile,
        setup: &Setup,
    ) -> (NodeSettings, MemoryPlan) {
        let (layout, topology) = (&self.fixed.layout, &self.fixed.layout.topology);
        let settings = topology.ports(host).map(|nic| {
            let (link, mac) =
                (&setup.links[topology.cable_from(nic).link()], layout.addresses.nic_mac(nic));
            file.over(HostSettings::behind(setup.uplink(topology, nic), link, mac), link.speed)
        });
        let ports = topology.ports(host).map(|nic| setup.uplink(topology, nic));
        let ring = if self.fixed.mode.clock() == Clock::Real { 1024 } else { 16 };
        (NodeSettings::Host(settings.collect()), host_memory(ports, ring))
    }
}

/// A host makes its frames as they leave and keeps none that arrive, so it needs only its rings.
fn host_memory<'a>(ports: impl Iterator<Item = &'a PortSettings> + Clone, ring: u32) -> MemoryPlan {
    let queue = |port: &PortSettings| {
        let mut rings = [0; RINGS];
        for index in port.priorities.map(|priority| priority.get()).chain([CONTROL_RING]) {
            rings[usize::from(index)] = ring;
        }
        let fill_depth = rings.iter().copied().map(u64::from).sum();
        QueuePlan { rings, fill_depth, ..QueuePlan::default() }
    };
    let mtu = ports.clone().map(|port| port.mtu).max().unwrap_or(0);
    MemoryPlan {
        chunking: Chunking::for_frames_up_to(ethernet::max_frame(mtu)),
        chunks: ports.clone().map(|port| queue(port).fill_depth + 2 * u64::from(TX_RING)).sum(),
        ports: ports.map(|port| vec![queue(port)]).collect(),
        may_grow: false,
    }
}
