//! A network in virtual time, which its owner steps, adds flows to and reads.

use std::sync::Arc;

use weir_pipeline::counters::{ClassSnapshot, Drops, Snapshot};
use weir_pipeline::units::{Duration, PortId, Time};

use crate::engine::{Element, FlowReading, LabClock, Memory, Place, Start};
use crate::flow::Flow;
use crate::setup::{Setup, Stage};
use crate::timeouts::Timeouts;
use crate::topology::{Layout, NodePort, Topology, Ways};
use crate::{Error, FlowSpec};

/// Where virtual time stops: 100 days, so that times on a cable fit 64 bits of picoseconds.
pub const LAST_MOMENT: Time = Time(8_640_000_000_000_000_000);

/// One of a simulation's flows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FlowId(usize);

/// A running network, made by a [`Builder`](crate::Builder). Time passes only in the methods that
/// start with `run`, and stops after 100 days.
pub struct Simulation {
    layout: Arc<Layout>,
    stage: Stage,
    clock: LabClock<Memory>,
    flows: Vec<Flow>,
    /// Where each started flow is on its hosts. Flows beyond these start at the next `run`.
    places: Vec<Place>,
    /// The flows that had neither finished nor been stopped when that was last looked at.
    active: Vec<usize>,
}

impl Simulation {
    pub(crate) fn new(layout: Layout, setup: Setup) -> Self {
        let (layout, (links_down, storms)) = (Arc::new(layout), Default::default());
        let stage = Stage { at: Duration::ZERO, setup: setup.into(), links_down, storms };
        let mut clock = LabClock::new(&layout, &stage.setup, Memory::default(), None);
        let Ok(()) = clock.apply(&stage);
        Self { layout, stage, clock, flows: Vec::new(), places: Vec::new(), active: Vec::new() }
    }

    pub fn topology(&self) -> &Topology {
        &self.layout.topology
    }

    /// The time since the start.
    pub fn elapsed(&self) -> Duration {
        self.clock.now().since(Time::ZERO)
    }

    /// The flow starts now.
    pub fn add_flow(&mut self, spec: FlowSpec) -> Result<FlowId, Error> {
        let network = (&*self.layout, &*self.stage.setup);
        self.flows.push(spec.flow(network, self.flows.len(), self.elapsed())?);
        self.active.push(self.flows.len() - 1);
        Ok(FlowId(self.flows.len() - 1))
    }

    /// The flow sends nothing more.
    pub fn stop_flow(&mut self, FlowId(index): FlowId) {
        self.start_new_flows(Some(index));
        if let Some(place) = self.places.get(index) {
            place.stop(&self.flows[index], self.clock.network());
            self.active.retain(|&other| other != index);
        }
    }

    /// Lets `length` of virtual time pass, whether or not anything happens.
    pub fn run_for(&mut self, length: Duration) {
        self.run(length, false);
    }

    /// Runs until every flow has ended and no frame is on its way, but for no longer than `limit`.
    /// Returns whether that came about.
    pub fn run_until_idle(&mut self, limit: Duration) -> bool {
        self.run(limit, true);
        self.clock.is_quiet()
    }

    fn run(&mut self, length: Duration, stops_when_idle: bool) {
        self.start_new_flows(None);
        let until = (self.clock.now() + length).min(LAST_MOMENT);
        while self.clock.now() < until && !(stops_when_idle && self.clock.is_quiet()) {
            let Ok(()) = self.clock.advance(until);
        }
    }

    /// Flows that join make others wait longer, so the timeouts of all are derived again. The flow
    /// `stopped` is connected, and sends nothing.
    fn start_new_flows(&mut self, stopped: Option<usize>) {
        let Self { layout, stage, clock, flows, places, active } = self;
        if places.len() == flows.len() {
            return;
        }
        let now = clock.now();
        active.retain(|&index| {
            places.get(index).is_none_or(|place| {
                place.read(&flows[index], clock.network_ref(), now).finished_at.is_none()
            })
        });
        let (stages, running) =
            (std::slice::from_ref(stage), active.iter().map(|&index| flows[index].clone()));
        let ways = Ways::new(layout, stages, true);
        let timeouts =
            Timeouts::derive(layout, &ways, stages, &Vec::from_iter(running), Duration::ZERO);
        for (&number, timeout) in active.iter().zip(timeouts.by_flow) {
            let flow = &flows[number];
            if let Some(place) = places.get(number) {
                place.renew_terms(flow, timeout, clock.network());
                continue;
            }
            places.push(clock.network().start(
                flow,
                Start { number, timeout, measure_from: Time::ZERO, is_watched: false },
                now,
            ));
            if stopped == Some(number) {
                places[number].stop(flow, clock.network());
            }
            clock.mark_dirty(flow.from);
            clock.mark_dirty(flow.to);
        }
    }

    /// What the flow has done so far.
    pub fn flow(&self, FlowId(index): FlowId) -> FlowReading {
        let read = |place: &Place| {
            place.read(&self.flows[index], self.clock.network_ref(), self.clock.now())
        };
        self.places.get(index).map(read).unwrap_or_default()
    }

    /// All of a switch's counters.
    pub fn switch(&self, name: &str) -> Result<Snapshot, Error> {
        let node = self.topology().node(name)?;
        let Element::Switch(switch) = &self.clock.network_ref().elements[node] else {
            return Err(Error(format!("`{name}` is not a switch")));
        };
        let mut snapshot = switch.snapshot(self.clock.now());
        for (port, counters) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
            counters.add_driver_counts(
                &self.clock.with_kinds(NodePort { node, port }, Default::default()),
            );
        }
        Ok(snapshot)
    }

    /// One class on the port of `switch` that leads to the node `towards`: its egress queue, the
    /// buffer that it holds on the way in, and its pauses.
    pub fn queue(&self, switch: &str, towards: &str, class: &str) -> Result<ClassSnapshot, Error> {
        let NodePort { port, .. } = self.topology().start(self.topology().cable(switch, towards)?);
        let classes = self.switch(switch)?.ports.swap_remove(port.index()).classes;
        let found = classes.into_iter().find(|each| each.name == class);
        found.ok_or_else(|| Error(format!("there is no class `{class}`")))
    }

    /// Every frame that a switch, a host or a link has dropped, by its reason.
    pub fn drops(&self) -> Drops {
        let (network, mut all) = (self.clock.network_ref(), Drops::default());
        for element in &network.elements {
            match element {
                Element::Switch(switch) => all.merge(&switch.snapshot(self.clock.now()).drops()),
                Element::Host(host) => host.nics.iter().for_each(|nic| all.merge(&nic.drops)),
            }
        }
        for cable in network.cables.iter() {
            all.merge(&cable.losses.drops);
        }
        all
    }
}
