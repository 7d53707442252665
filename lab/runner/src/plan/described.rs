//! The switches and NICs of a standing lab, in the terms of a switch that runs by itself.

use std::collections::BTreeMap;
use std::rc::Rc;

use weir_config::switch::{Document, Resolved};
use weir_config::yaml::{Error, Node, Origin};
use weir_pipeline::settings::{Route, Settings};
use weir_sim::setup::Setup;

use super::setup::Builder;
use crate::file::HostFile;

#[derive(Debug)]
#[cfg_attr(not(feature = "wire"), expect(dead_code, reason = "only real frames stand"))]
pub(crate) struct Described {
    pub(crate) document: Document,
    pub(crate) resolved: Resolved,
}

impl Builder<'_> {
    pub(super) fn describe_all(
        &self,
        hosts: &[Rc<HostFile>],
        setup: &Setup,
    ) -> Result<BTreeMap<usize, Described>, Error> {
        let mut all = BTreeMap::new();
        for (switch, settings) in setup.switches().enumerate() {
            let (_, mut resolved) = self.switch(switch, &setup.links)?;
            let written = std::mem::replace(&mut resolved.settings, settings.clone());
            let mut layers = vec![self.dictated(switch, &setup.links)?];
            layers.extend(self.switch_layers(switch));
            layers.extend(routes_of_topology(settings, &written));
            all.insert(switch, Described { document: Document::new(layers)?, resolved });
        }
        for (host, file) in self.fixed.layout.topology.hosts().zip(hosts) {
            if self.has_nic(host, file)? {
                let (layers, resolved) = self.nic(host, file, setup)?;
                all.insert(host, Described { document: Document::new(layers)?, resolved });
            }
        }
        Ok(all)
    }
}

/// The routes that the planner gave the switch directly, as a layer.
fn routes_of_topology(all: &Settings, written: &Settings) -> Option<Node> {
    let origin = &Origin::nowhere("the lab's routes");
    let routes = &all.routing.routes[..all.routing.routes.len() - written.routing.routes.len()];
    let entry = |Route { prefix, via, .. }: &Route| {
        (prefix.to_string(), Node::list(via.iter().map(|hop| Node::scalar(hop, origin)), origin))
    };
    (!routes.is_empty()).then(|| Node::map(routes.iter().map(entry), origin).under("routes"))
}
