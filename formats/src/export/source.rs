//! The document to export, out of a switch's file, a profile or a lab.

use std::sync::Arc;

use weir_config::Failure;
use weir_config::switch::{SwitchConfig, ports_named, write_out};
use weir_config::yaml::{Node, Value, unknown_name};
use weir_pipeline::settings::Route;
use weir_runner::Lab;
use weir_sim::congestion::dcqcn::Dcqcn;
use weir_sim::host::HostSettings;
use weir_sim::topology::Role;

use super::Request;
use crate::notes::{NoteKind, Notes};

pub(crate) struct Source {
    /// With its profile written out, and its LAGs' keys under their members.
    pub(crate) tree: Node,
    /// The same, without what a lab's topology dictates.
    pub(crate) written: Node,
    /// A lab's, which no document has.
    pub(super) routes: Option<Vec<Route>>,
    /// It had no ports of its own.
    pub(crate) is_profile: bool,
}

/// A lab's host.
pub(crate) struct Host {
    pub(crate) name: String,
    /// The switch's port that it is cabled to.
    pub(crate) port: String,
    /// None for a host that runs programs.
    pub(crate) settings: Option<HostSettings>,
    pub(crate) written: Node,
}

impl Source {
    pub(crate) fn switch(
        request: &Request,
        name: Option<&str>,
        notes: &mut Notes,
    ) -> Result<Self, Failure> {
        let Some(lab) = lab(request, "--switch", name, notes)? else {
            return Self::of_file(request);
        };
        let switch = choose(&lab, "switch", lab.topology().switches().collect(), name, notes)?;
        Self::of_lab(&lab, switch)
    }

    /// A lab's host, and the switch that it is cabled to.
    pub(crate) fn host(
        request: &Request,
        name: Option<&str>,
        notes: &mut Notes,
    ) -> Result<(Self, Option<Host>), Failure> {
        let Some(lab) = lab(request, "--host", name, notes)? else {
            return Ok((Self::of_file(request)?, None));
        };
        let topology = lab.topology();
        let hosts = topology.hosts().filter(|&host| topology.nodes[host].role == Role::Host);
        let node = choose(&lab, "host", hosts.collect(), name, notes)?;
        let (name, uplink) = (topology.name(node), topology.uplink(node));
        if !topology.is_switch(uplink.node) {
            return Err(Failure::Input(format!("the first link of `{name}` leads to no switch")));
        }
        if topology.ports(node).count() > 1 {
            notes.add(NoteKind::LeftOut, format!("the links of {name} after its first"));
        }
        let whole = weir_runner::document::with_fabric(&lab.document)?;
        let mut written = Node::map([], &whole.origin);
        let own = whole.get("hosts").and_then(|hosts| hosts.get(name));
        for layer in whole.get("host").into_iter().chain(own) {
            written.merge(layer.clone());
        }
        let settings = lab.stages[0].setup.host(node).cloned();
        let host = Host { name: name.into(), port: topology.port_name(uplink), settings, written };
        Ok((Self::of_lab(&lab, uplink.node)?, Some(host)))
    }

    fn of_file(Request { document, overrides, .. }: &Request) -> Result<Self, Failure> {
        if matches!(document.value, Value::Empty) {
            return Err(document.error(&[], "the file is empty").into());
        }
        let overrides = overrides.iter().map(|assignment| Node::from_assignment(assignment));
        let layers = [Ok(document.clone())].into_iter().chain(overrides);
        let written = write_out(layers.collect::<Result<_, _>>()?)?;
        let is_profile = written.get("ports").is_none();
        let tree = if is_profile { written.clone() } else { spread(vec![written.clone()])? };
        Ok(Self { written, tree, routes: None, is_profile })
    }

    fn of_lab(lab: &Lab, switch: usize) -> Result<Self, Failure> {
        let (dictated, written) = lab.switch_layers(switch)?;
        Ok(Self {
            tree: spread([dictated].into_iter().chain(written.clone()).collect())?,
            written: write_out(written)?,
            routes: lab.stages[0].setup.switch(switch).map(|own| own.routing.routes.clone()),
            is_profile: false,
        })
    }

    pub(crate) fn port_names(&self) -> Vec<String> {
        let ports = self.tree.get("ports").into_iter().flat_map(Node::entries);
        ports.map(|(name, _)| name.clone()).collect()
    }

    pub(crate) fn add_ports(&mut self, names: &[String]) -> Result<(), Failure> {
        self.tree.merge(ports_named(names)?);
        Ok(())
    }
}

impl Host {
    pub(crate) fn dcqcn(&self) -> Option<Arc<Dcqcn>> {
        self.settings.as_ref()?.congestion_control.as_ref()?.get()
    }
}

fn spread(layers: Vec<Node>) -> Result<Node, Failure> {
    Ok(SwitchConfig::new(write_out(layers)?)?.tree().clone())
}

/// None if the document is no lab. `option` would name one of its nodes as `node`.
fn lab(
    request: &Request,
    option: &str,
    node: Option<&str>,
    notes: &mut Notes,
) -> Result<Option<Lab>, Failure> {
    if !request.is_lab {
        let misplaced = || Failure::Input(format!("{option} is for a lab, and this is a switch"));
        return node.map_or(Ok(None), |_| Err(misplaced()));
    }
    let lab = Lab::draft(request.document.clone(), &request.overrides)?;
    if lab.stages.len() > 1 {
        notes.add(NoteKind::LeftOut, "the lab's `events`: these are the settings at its start");
    }
    Ok(Some(lab))
}

fn choose(
    lab: &Lab,
    kind: &str,
    nodes: Vec<usize>,
    name: Option<&str>,
    notes: &mut Notes,
) -> Result<usize, Failure> {
    let names: Vec<_> = nodes.iter().map(|&node| lab.topology().name(node)).collect();
    if names.is_empty() {
        return Err(Failure::Input(format!("the lab has no {kind} to export")));
    }
    let Some(at) = names.iter().position(|each| name.is_none_or(|name| name == *each)) else {
        return Err(Failure::Input(unknown_name(
            kind,
            name.unwrap_or_default(),
            names.into_iter(),
        )));
    };
    if name.is_none() && names.len() > 1 {
        notes.add(NoteKind::Assumed, format!("the {kind} {}; --{kind} picks another", names[at]));
    }
    Ok(nodes[at])
}
