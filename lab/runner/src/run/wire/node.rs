//! A switch or a NIC of a standing lab, as an operator sees a switch that runs by itself.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;
use weir_config::Failure;
use weir_config::findings::Finding;
use weir_config::switch::check::{by_remark, path_key};
use weir_config::switch::{Difference, consequences, nic};
use weir_config::yaml::{Node, split_path, unknown_name};
use weir_daemon::Managed;
use weir_daemon::control_plane::KernelView;
use weir_daemon::daemon::{Attachment, Job, Neighbors};
use weir_pipeline::Switch;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, Duration, PortId, Time};
use weir_sim::engine::Element;
use weir_sim::topology::NodePort;
use weir_xdp::UmemFrame;

use super::Remote;
use super::remote::StandingRun;
use crate::document::written_out;
use crate::plan::{Described, Lab};
use crate::reading::NodeReading;
use crate::results::switch_findings;
use crate::run::Engine;

/// The keys of a host that set its NIC. Any other key for a NIC goes under the host's `nic`.
const HOST_KEYS: [&str; 2] = ["queue", "obey_pfc"];

/// Whether the key says how a daemon runs a switch, which a lab decides for itself.
fn is_for_daemon(key: &str) -> bool {
    let path = split_path(key);
    let top = path.first().map_or("", String::as_str);
    ["xdp", "zero_copy", "dataplane"].contains(&top) || path.last().is_some_and(|it| it == "lldp")
}

/// What the operator of a node has done to it.
#[derive(Default)]
pub(super) struct Books {
    /// The totals at the last `clear`.
    baseline: Snapshot,
    /// What findings count from: the totals at the last `clear`, or at a port's last change.
    judged_from: Snapshot,
    changes_applied: u64,
    /// Stays empty, since a lab's nodes run no LLDP.
    neighbors: Neighbors,
}

impl Books {
    pub(super) fn note_change(&mut self, totals: &Snapshot, ports: &[PortId]) {
        self.changes_applied += 1;
        self.judged_from.ports.resize_with(totals.ports.len(), Default::default);
        for port in ports {
            self.judged_from.ports[port.index()] = totals.ports[port.index()].clone();
        }
    }
}

struct LabNode<'a> {
    remote: &'a mut Remote,
    node: usize,
    now: Duration,
}

impl Remote {
    /// The names of the switches and of the hosts that have a NIC, each with whether it is a switch.
    pub fn nodes(&self) -> impl Iterator<Item = (&str, bool)> + Clone {
        let topology = self.lab.topology();
        let nodes = self.lab.described_at(Duration::ZERO).keys();
        nodes.map(|&node| (topology.name(node), topology.is_switch(node)))
    }

    /// The node of that name, or else the only switch.
    pub fn node(&mut self, name: Option<&str>) -> Result<impl Managed + use<'_>, Failure> {
        let (node, now) = (self.find(name)?, self.now()?);
        self.books.entry(node).or_default();
        Ok(LabNode { remote: self, node, now })
    }

    fn find(&self, name: Option<&str>) -> Result<usize, Failure> {
        let (topology, names) = (self.lab.topology(), self.nodes().map(|(name, _)| name));
        let message = match name.map(|name| (name, topology.nodes.get_index_of(name))) {
            None if topology.switches().count() == 1 => return Ok(0),
            None => format!(
                "the lab has several switches; choose with --switch: {}",
                Vec::from_iter(topology.switches().map(|switch| topology.name(switch))).join(", ")
            ),
            Some((name, Some(node))) if names.clone().any(|known| known == name) => {
                return Ok(node);
            }
            Some((name, Some(node))) => format!(
                "`{name}` has no NIC; its link ends at the port `{name}` of {}",
                topology.name(topology.uplink(node).node)
            ),
            Some((name, None)) => unknown_name("node", name, names),
        };
        Err(Failure::Input(message))
    }

    /// Puts `KEY=VALUE` settings of one node in the lab's terms.
    pub fn assignments_for(&self, name: &str, own: &[String]) -> Result<Vec<String>, Failure> {
        let (is_switch, name) =
            (self.lab.topology().is_switch(self.find(Some(name))?), path_key(name));
        let place = |assignment: &String| {
            Node::from_assignment(assignment)?;
            let path = split_path(assignment.split('=').next().unwrap_or_default().trim());
            let assignment = assignment.trim_start();
            Ok(match is_switch {
                true => format!("switches.{name}.{assignment}"),
                false if HOST_KEYS.contains(&&*path[0]) => format!("hosts.{name}.{assignment}"),
                false => format!("hosts.{name}.nic.{assignment}"),
            })
        };
        own.iter().map(place).collect()
    }

    /// How `new` differs, in the keys of the node that is named or else in the lab's, and what that
    /// does to the frames on their way.
    pub fn compare(
        &self,
        name: Option<&str>,
        new: &Lab,
    ) -> Result<(Vec<Difference>, Vec<String>), Failure> {
        let now = self.now()?;
        let [before, after] = [&*self.lab, new].map(|lab| lab.described_at(now));
        let nodes = before.values().zip(after.values());
        let mut keys = nodes.flat_map(|(old, new)| old.document.differences(&new.document));
        if let Some(Difference { key, .. }) = keys.find(|it| is_for_daemon(&it.key)) {
            return Err(Failure::Input(format!("`{key}` cannot change in a lab that stands")));
        }
        let differences = match name {
            Some(_) => {
                let node = self.find(name)?;
                before[&node].document.differences(&after[&node].document)
            }
            None => {
                let whole = |lab: &Lab| written_out(&lab.document).map(|whole| whole.to_json());
                Difference::between(&whole(&self.lab)?, &whole(new)?)
            }
        };
        let names: Vec<_> = self.nodes().map(|(name, _)| name.to_owned()).collect();
        let pairs = names.iter().zip(before.values().zip(after.values()));
        let notes = pairs.flat_map(|(name, (old, new))| {
            consequences(&old.resolved, &new.resolved).into_iter().map(move |note| (name, note))
        });
        Ok((differences, by_remark(notes)))
    }

    /// Each node to which `new` gives other settings, with the ports that it changes.
    pub(super) fn changed_ports(&self, new: &Lab) -> Result<Vec<(usize, Vec<PortId>)>, Failure> {
        let now = self.now()?;
        let pairs = self.lab.described_at(now).iter().zip(new.described_at(now).values());
        let changed = pairs.filter_map(|((&node, old), new)| {
            let (old, new) = (&old.resolved.settings, &new.resolved.settings);
            let ports = PortId::range(old.ports.len()).filter(|port| {
                old.ports[port.index()] != new.ports[port.index()]
                    || old.buffer.headroom_pool != new.buffer.headroom_pool
            });
            (old != new).then(|| (node, ports.collect()))
        });
        Ok(changed.collect())
    }
}

impl StandingRun<'_> {
    fn switch(&mut self, node: usize) -> &mut Switch<UmemFrame> {
        match &mut self.engine.network().elements[node] {
            Element::Switch(switch) => switch,
            Element::Host(_) => unreachable!("only switches and NICs are described"),
        }
    }

    /// What a link loses counts at a port, so that no frame is missing from what the nodes show.
    fn totals(&mut self, node: usize) -> Result<Snapshot, Failure> {
        let NodeReading::Switch(mut totals) = self.read_node(node, self.engine.now())? else {
            unreachable!("only switches and NICs are described")
        };
        totals.buffer.chunks_out = self.engine.chunks_in_frames(node);
        for (port, counted) in PortId::range(totals.ports.len()).zip(&mut totals.ports) {
            counted.drops_by_reason.merge(&self.engine.link_losses(NodePort { node, port }));
        }
        Ok(totals)
    }

    /// What a port did under other settings is no evidence against new ones. Returns the totals.
    pub(super) fn forget_evidence(
        &mut self,
        node: usize,
        ports: &[PortId],
    ) -> Result<Snapshot, Failure> {
        let totals = self.totals(node)?;
        for &port in ports {
            self.switch(node).clear_evidence(port);
        }
        Ok(totals)
    }
}

impl LabNode<'_> {
    fn lab(&self) -> &Arc<Lab> {
        &self.remote.lab
    }

    fn described(&self) -> &Described {
        &self.lab().described_at(self.now)[&self.node]
    }

    fn books(&self) -> &Books {
        &self.remote.books[&self.node]
    }
}

impl Managed for LabNode<'_> {
    fn settings(&self) -> &Settings {
        &self.described().resolved.settings
    }

    fn config(&self) -> Result<Value, Failure> {
        Ok(self.described().document.whole())
    }

    fn attachment(&self, port: PortId) -> Option<Attachment> {
        let (end, resolved) = (NodePort { node: self.node, port }, &self.described().resolved);
        let (interface, mode) = self.remote.call(move |run| run.engine.interface(end)).ok()??;
        Some(Attachment {
            cut_through_objection: Some("a lab's cables have to see each frame".into()),
            interface,
            mode,
            mode_reason: None,
            rx_queues: resolved.memory.ports[port.index()].len(),
            promise: resolved.promises[port.index()],
        })
    }

    fn neighbors(&self) -> &Neighbors {
        &self.books().neighbors
    }

    fn kernel_view(&self) -> Option<Arc<KernelView>> {
        let node = self.node;
        self.remote.call(move |run| Some(run.engine.control_planes.of(node)?.view())).ok()?
    }

    fn memory(&self) -> Bytes {
        self.remote.first.memory_for(self.node).bytes()
    }

    fn uptime(&self) -> std::time::Duration {
        self.now.into()
    }

    fn changes_applied(&self) -> u64 {
        self.books().changes_applied
    }

    fn totals(&mut self) -> Result<Snapshot, Failure> {
        let node = self.node;
        self.remote.call(move |run| run.totals(node))?
    }

    fn since_clear(&self, mut totals: Snapshot) -> Snapshot {
        totals.subtract(&self.books().baseline);
        totals
    }

    fn findings(&self, mut totals: Snapshot) -> Vec<Finding> {
        totals.subtract(&self.books().judged_from);
        if self.lab().topology().is_switch(self.node) {
            let (node, setup) = (self.node, &self.lab().stage_at(self.now).setup);
            let of_kernel = self.remote.call(move |run| {
                let settings =
                    run.lab.stage_at(run.engine.now().since(Time::ZERO)).setup.switch(node);
                Some(run.engine.control_planes.of(node)?.findings(settings?))
            });
            let mut found = switch_findings(setup, self.settings(), &totals);
            found.extend(of_kernel.ok().flatten().into_iter().flatten());
            found
        } else {
            nic::findings(self.settings(), &totals)
        }
    }

    fn clear(&mut self) -> Result<(), Failure> {
        let node = self.node;
        let clear = move |run: &mut StandingRun| {
            run.totals(node).inspect(|_| run.switch(node).clear_peaks())
        };
        let totals = self.remote.call(clear)??;
        let books = self.remote.books.entry(node).or_default();
        (books.baseline, books.judged_from) = (totals.clone(), totals);
        Ok(())
    }

    fn run(&mut self, job: Job) -> Result<Box<dyn Any + Send>, Failure> {
        let node = self.node;
        self.remote.call(move |run| {
            let now = run.engine.now();
            job(run.switch(node), now)
        })
    }
}
