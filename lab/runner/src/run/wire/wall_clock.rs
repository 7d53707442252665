//! Real time, for labs that outside programs or interfaces take part in.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::os::fd::AsFd;

use weir_classifier::PortTable;
use weir_config::Failure;
use weir_config::switch::nic;
use weir_daemon::control_plane::Errand;
use weir_linux::claim::Claim;
use weir_pipeline::counters::{DriverCounts, Drops};
use weir_pipeline::units::{Bytes, Duration, PortId, Priority, Time};
use weir_pipeline::{FramePool, Intake, Node, Ring, Room};
use weir_sim::engine::{Cables, Element, Network, Recorder};
use weir_sim::setup::Stage;
use weir_sim::topology::{CableId, NodePort};
use weir_xdp::{Gate, PortMode, RealTime, UmemFrame, UmemPool};

use super::bell::Bell;
use super::control_planes::ControlPlanes;
use super::programs::Programs;
use super::testbed::{PortManagers, Testbed};
use crate::plan::Lab;
use crate::results::CommandOutcome;
use crate::run::Engine;

/// How often commands and signals are looked at.
const SLICE: Duration = Duration::from_millis(10);
/// The time that the last frames get to arrive.
const LINGER: Duration = Duration::from_millis(100);
/// A veth and a wake-up take longer than this, so a shorter cable is not worth a copy.
const SHORTEST_DELAY: Duration = Duration::from_micros(5);

/// The cable that leaves one port.
struct Line {
    cable: CableId,
    /// It leads to an interface of the machine or to a raw host, where no delay can be added.
    leads_outside: bool,
    has_carrier: bool,
    delayed: VecDeque<(Time, Vec<u8>)>,
}

/// The fields drop in order: programs, dataplanes, and then the machine's own interfaces.
pub(super) struct WallClock<'a> {
    lab: &'a Lab,
    programs: Programs<'a>,
    pub(super) control_planes: ControlPlanes,
    network: Network<UmemFrame>,
    /// The nodes that have a dataplane, in the order of `lines`, the driver and the port managers.
    driven: Vec<usize>,
    /// For each of those, its ports that have a cable.
    lines: Vec<Vec<Line>>,
    driver: RealTime,
    gates: BTreeMap<usize, Gate>,
    port_managers: PortManagers,
    busy_at: Time,
    /// Ends a slice early.
    bell: Bell,
    _claims: Vec<Claim>,
}

impl<'a> WallClock<'a> {
    /// `recorder` is called once the lab is built, so that a failure leaves no file.
    pub(super) fn new(
        lab: &'a Lab,
        bell: Bell,
        recorder: impl FnOnce() -> Result<Option<Box<dyn Recorder>>, Failure>,
    ) -> Result<Self, Failure> {
        let Testbed { claims, dataplanes, port_managers, kernels, gates, user } =
            Testbed::build(lab)?;
        let (topology, driven) = (lab.topology(), Vec::from_iter(lab.driven_nodes()));
        let line = |&cable: &CableId| Line {
            cable,
            leads_outside: !driven.contains(&topology.end(cable).node),
            has_carrier: true,
            delayed: VecDeque::new(),
        };
        let of_switches = kernels.iter().filter(|(node, _)| topology.is_switch(**node));
        let of_switches = of_switches.map(|(&switch, kernel)| Ok((switch, kernel.try_clone()?)));
        let of_switches = of_switches.collect::<Result<_, Failure>>()?;
        let (programs, setup) = (Programs::new(lab, kernels, user)?, &lab.stages[0].setup);
        let mut network = Network::new(&lab.fixed.layout, setup, recorder()?);
        let mut driver = RealTime::new(dataplanes);
        let control_planes = ControlPlanes::start(
            of_switches,
            setup,
            &bell,
            &mut errands(&mut network, &mut driver),
        )?;
        Ok(Self {
            lab,
            programs,
            control_planes,
            network,
            lines: driven
                .iter()
                .map(|&node| topology.nodes[node].cables.iter().map(line).collect())
                .collect(),
            driven,
            driver,
            gates,
            port_managers,
            busy_at: Time::ZERO,
            bell,
            _claims: claims,
        })
    }

    pub(super) fn namespaces(&self) -> super::namespaces::Namespaces {
        self.programs.namespaces()
    }

    fn place(&self, node: usize) -> Option<usize> {
        self.driven.binary_search(&node).ok()
    }

    /// A port's interface, and how it is attached.
    pub(super) fn interface(&self, end: NodePort) -> Option<(String, PortMode)> {
        let port_manager = &self.port_managers.0[self.place(end.node)?];
        let name = port_manager.link(end.port).map(|link| link.name.clone());
        Some((name.unwrap_or_default(), port_manager.mode(end.port)?))
    }

    pub(super) fn chunks_in_frames(&mut self, node: usize) -> u64 {
        self.place(node).map_or(0, |place| self.driver.dataplane(place).chunks_in_frames())
    }

    /// The frames that the port's link has lost on their way from it, and on their way to it from
    /// where nothing counts them.
    pub(super) fn link_losses(&self, end: NodePort) -> Drops {
        let mut lost = Drops::default();
        let line = self.place(end.node).and_then(|place| self.lines[place].get(end.port.index()));
        if let Some(Line { cable, leads_outside, .. }) = line {
            for cable in [*cable].into_iter().chain(leads_outside.then(|| cable.reverse())) {
                lost.merge(&self.network.cables[cable].losses.drops);
            }
        }
        lost
    }
}

impl Engine for WallClock<'_> {
    type Frame = UmemFrame;

    fn network(&mut self) -> &mut Network<UmemFrame> {
        &mut self.network
    }

    fn now(&self) -> Time {
        self.driver.now()
    }

    fn advance(&mut self, until: Time) -> Result<(), Failure> {
        let now = self.now();
        self.programs.attend(now)?;
        self.control_planes.attend(now)?;
        for port_manager in &mut self.port_managers.0 {
            port_manager.attend()?;
        }
        if self.programs.has_work() || self.network.has_work() {
            self.busy_at = now;
        }
        let cables = RefCell::new(&mut self.network.cables);
        let nodes = driven(&mut self.network.elements, self.lab).zip(&mut self.lines);
        let mut nodes: Vec<_> = nodes
            .map(|((_, element), lines)| CabledNode {
                element,
                lines,
                cables: &cables,
                scratch: Vec::new(),
            })
            .collect();
        if self.driver.run(&mut nodes, Some(self.bell.as_fd()), until.min(now + SLICE))? {
            self.bell.clear();
            self.control_planes.serve(&mut errands(&mut self.network, &mut self.driver));
        }
        Ok(())
    }

    fn apply(&mut self, stage: &Stage) -> Result<(), Failure> {
        let now = self.now();
        self.network.configure(stage, now);
        for (place, ((node, element), lines)) in
            driven(&mut self.network.elements, self.lab).zip(&mut self.lines).enumerate()
        {
            let dataplane = self.driver.dataplane(place);
            if let (Some(gate), Element::Switch(nic)) = (self.gates.get_mut(&node), &*element) {
                let settings = nic.settings();
                let meter =
                    gate.hold(&settings.ports[nic::HOST.index()], nic::lossless(settings))?;
                dataplane.set_meter(nic::HOST, meter);
            }
            for port in PortId::range(self.lab.backgrounds[0].resources[node].memory.ports.len()) {
                self.port_managers.0[place]
                    .set_table(port, Node::<UmemPool>::table(element, port))?;
                let Some(line) = lines.get_mut(port.index()) else { continue };
                let cable = &mut self.network.cables[line.cable];
                if cable.outage.is_some() {
                    for (_, frame) in line.delayed.drain(..) {
                        cable.lose(&frame, now);
                    }
                }
                element.set_link(
                    dataplane.pool(),
                    port,
                    cable.has_carrier() && line.has_carrier,
                    now,
                );
            }
        }
        self.control_planes.follow(&stage.setup)
    }

    fn mark_dirty(&mut self, _: usize) {
        self.busy_at = self.now();
    }

    fn driver_counts(&mut self, end: NodePort) -> Result<DriverCounts, Failure> {
        let Some(place) = self.place(end.node) else { return Ok(DriverCounts::default()) };
        let mut counts = self.port_managers.0[place].counts(end.port)?;
        if let Some(gate) = self.gates.get(&end.node).filter(|_| end.port == nic::HOST) {
            gate.count_drops(&mut counts)?;
        }
        Ok(counts)
    }

    fn is_quiet(&mut self) -> bool {
        !self.programs.has_work() && !self.network.has_work() && self.now() > self.busy_at + LINGER
    }

    /// The kernel's rings cannot be counted, so this is known only when they must be empty.
    fn frames_in_flight(&mut self) -> Option<u64> {
        let is_idle = !self.network.has_work() && self.now() > self.busy_at + LINGER;
        is_idle.then(|| self.network.queued_frames())
    }

    fn end_commands(&mut self) -> Vec<CommandOutcome> {
        self.programs.end()
    }
}

impl Drop for WallClock<'_> {
    fn drop(&mut self) {
        self.control_planes.stop(&mut errands(&mut self.network, &mut self.driver));
    }
}

/// Switches come first among the nodes, so each one's number is also its dataplane's.
fn errands(network: &mut Network<UmemFrame>, driver: &mut RealTime) -> impl FnMut(usize, Errand) {
    move |node, errand| {
        if let (Element::Switch(switch), now) = (&mut network.elements[node], driver.now()) {
            errand(switch, driver.dataplane(node).pool(), now);
        }
    }
}

fn driven<'a>(
    elements: &'a mut [Element<UmemFrame>],
    lab: &Lab,
) -> impl Iterator<Item = (usize, &'a mut Element<UmemFrame>)> {
    elements.iter_mut().enumerate().filter(|(node, _)| !lab.fixed.raw_hosts.contains(node))
}

/// A node with its cables, as the driver sees it.
struct CabledNode<'a, 'b> {
    element: &'a mut Element<UmemFrame>,
    lines: &'a mut [Line],
    cables: &'a RefCell<&'b mut Cables>,
    scratch: Vec<u8>,
}

impl Node<UmemPool> for CabledNode<'_, '_> {
    fn table(&self, port: PortId) -> &PortTable {
        Node::<UmemPool>::table(self.element, port)
    }

    fn burst(&self, port: PortId) -> Bytes {
        Node::<UmemPool>::burst(self.element, port)
    }

    fn receive(
        &mut self,
        pool: &mut UmemPool,
        port: PortId,
        frame: UmemFrame,
        ring: Ring,
        now: Time,
    ) {
        let outside = self.lines.get(port.index()).filter(|line| line.leads_outside);
        let is_lost = outside.is_some_and(|line| {
            self.cables
                .borrow_mut()
                .carry(line.cable.reverse(), pool.contiguous(&frame, &mut self.scratch), now)
                .is_none()
        });
        if is_lost { pool.free(frame) } else { self.element.receive(pool, port, frame, ring, now) }
    }

    fn transmit(
        &mut self,
        pool: &mut UmemPool,
        port: PortId,
        room: Room,
        now: Time,
    ) -> Option<UmemFrame> {
        let Some(line) = self.lines.get_mut(port.index()) else {
            return self.element.transmit(pool, port, room, now);
        };
        let mut cables = self.cables.borrow_mut();
        let delay = cables[line.cable].setup.delay;
        while let Some(frame) = self.element.transmit(pool, port, room, now) {
            let bytes = pool.contiguous(&frame, &mut self.scratch);
            if cables.carry(line.cable, bytes, now).is_some() {
                if line.leads_outside || delay < SHORTEST_DELAY && line.delayed.is_empty() {
                    return Some(frame);
                }
                line.delayed.push_back((now + delay, bytes.into()));
            }
            pool.free(frame);
        }
        let (_, due) = line.delayed.front().filter(|(at, _)| *at <= now && room == Room::Any)?;
        let frame = pool.create(due.len(), |bytes| bytes.copy_from_slice(due))?;
        line.delayed.pop_front();
        Some(frame)
    }

    fn deadline(&self, port: PortId) -> Time {
        let delayed = self.lines.get(port.index()).and_then(|line| line.delayed.front());
        Node::<UmemPool>::deadline(self.element, port)
            .min(delayed.map_or(Time::NEVER, |(at, _)| *at))
    }

    fn next_dirty(&mut self) -> Option<PortId> {
        Node::<UmemPool>::next_dirty(self.element)
    }

    fn set_link(&mut self, pool: &mut UmemPool, port: PortId, up: bool, now: Time) {
        let cable_has_carrier = self.lines.get_mut(port.index()).is_none_or(|line| {
            line.has_carrier = up;
            self.cables.borrow()[line.cable].has_carrier()
        });
        self.element.set_link(pool, port, up && cable_has_carrier, now);
    }

    fn caught_up(&mut self, port: PortId, now: Time) {
        Node::<UmemPool>::caught_up(self.element, port, now);
    }

    fn settle(&mut self, port: PortId) {
        Node::<UmemPool>::settle(self.element, port);
    }

    fn intake(&self, port: PortId, priority: Priority) -> Intake {
        Node::<UmemPool>::intake(self.element, port, priority)
    }

    fn headroom_chunks_used(&self, port: PortId) -> u64 {
        Node::<UmemPool>::headroom_chunks_used(self.element, port)
    }
}
