//! The lab's own clock, which jumps from one event to the next.
//!
//! It moves only when an event is done with, so neither a slow CPU nor a stall is lab time.
//!
//! Nodes affect each other only by cables, and no frame crosses one at once. So the node with the
//! earliest event can run on for as long as its shortest cable takes, while it is in the cache, and
//! sees just what it would if all events were taken in order.

use std::collections::VecDeque;

use weir_control::Failure;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{Duration, PortId, Time};
use weir_pipeline::wire::pause::is_mac_control;
use weir_pipeline::{HeapFrame, Node, Room};

use super::Engine;
use super::agenda::Agenda;
use super::capture::Recorder;
use super::medium::{FrameOf, Medium};
use super::network::Network;
use crate::plan::{CableId, Lab, Plug, Stage};

/// Events between two looks at the outside world.
const BATCH: usize = 8192;
/// In this time most ports of a busy node will have had a frame.
const LONG_VISIT: Duration = Duration::from_nanos(200);
const INSTANT: Duration = Duration(1);

/// One node's side of its cables.
struct Station {
    /// When each port's next frame arrives, and then when each is to be woken.
    agenda: Agenda,
    ports: Box<[Jack]>,
    /// The least time that a frame takes to reach it.
    lookahead: Duration,
    /// A host reads all of a frame, and a switch its headers.
    bytes_read: usize,
}

struct Jack {
    /// The cable that leaves it, and where that ends.
    cable: CableId,
    peer: Plug,
    incoming: VecDeque<InFlight>,
}

struct InFlight {
    arrives: u64,
    frame: HeapFrame,
    is_pause: bool,
}

impl InFlight {
    fn arrives(&self) -> Time {
        Time(self.arrives.into())
    }
}

pub(super) struct LabClock<M: Medium> {
    network: Network<FrameOf<M>>,
    medium: M,
    stations: Vec<Station>,
    /// Each node's next event.
    agenda: Agenda,
    /// The latest that any node has reached.
    now: Time,
    /// Pause frames and link messages aside.
    frames_on_cables: u64,
    /// When the last of those arrives. The lab may end there, so no node runs ahead of it.
    busy_until: Time,
}

impl<M: Medium> LabClock<M> {
    pub(super) fn new(lab: &Lab, medium: M, recorder: Option<Recorder>) -> Self {
        let topology = lab.topology();
        let jack =
            |&cable: &CableId| Jack { cable, peer: topology.end(cable), incoming: VecDeque::new() };
        let stations = topology.nodes.values().map(|node| Station {
            agenda: Agenda::new(2 * node.cables.len()),
            ports: node.cables.iter().map(jack).collect(),
            lookahead: INSTANT,
            bytes_read: if node.cables.len() == 1 { usize::MAX } else { 1 },
        });
        Self {
            network: Network::new(lab, recorder),
            medium,
            stations: stations.collect(),
            agenda: Agenda::new(topology.nodes.len()),
            now: Time::ZERO,
            frames_on_cables: 0,
            busy_until: Time::ZERO,
        }
    }

    /// Takes the node's events from `start` to `horizon`, and at most `budget` of them.
    #[inline]
    fn visit(
        &mut self,
        node: usize,
        start: Time,
        horizon: Time,
        budget: &mut usize,
    ) -> Result<(), Failure> {
        let Station { ports, bytes_read, .. } = &self.stations[node];
        let (count, firsts) = (ports.len(), ports.iter().filter_map(|jack| jack.incoming.front()));
        if horizon.since(start) > LONG_VISIT {
            firsts.for_each(|first| self.medium.on_cables().warm(&first.frame, *bytes_read));
        }
        while let (now, slot) = self.stations[node].agenda.first()
            && now < horizon
            && (now < self.busy_until || now == start)
            && *budget > 0
        {
            *budget -= 1;
            self.now = self.now.max(now);
            match slot.checked_sub(count) {
                None => self.arrive(Plug { node, port: PortId(slot as u16) }, now)?,
                Some(port) => self.serve(Plug { node, port: PortId(port as u16) }, now),
            }
            self.serve_stirred(node, now);
        }
        self.agenda.set(node, self.stations[node].agenda.first().0);
        Ok(())
    }

    #[inline]
    fn arrive(&mut self, Plug { node, port }: Plug, now: Time) -> Result<(), Failure> {
        let station = &mut self.stations[node];
        let jack = &mut station.ports[port.index()];
        let arrival = jack.incoming.pop_front();
        let next = jack.incoming.front();
        next.inspect(|next| self.medium.on_cables().warm(&next.frame, station.bytes_read));
        station.agenda.set(port.index(), next.map_or(Time::NEVER, InFlight::arrives));
        let Some(InFlight { frame, is_pause, .. }) = arrival else { return Ok(()) };

        self.frames_on_cables -= u64::from(!is_pause);
        let element = &mut self.network.elements[node];
        let table = Node::<M::Pool>::table(element, port);
        if let Some((frame, ring)) = self.medium.land(jack.cable.reverse(), frame, table)? {
            element.receive(self.medium.pool(node), port, frame, ring, now);
            if is_pause {
                Node::<M::Pool>::settle(element, port);
            }
        }
        Ok(())
    }

    #[inline]
    fn serve_stirred(&mut self, node: usize, now: Time) {
        while let Some(port) = Node::<M::Pool>::next_stirred(&mut self.network.elements[node]) {
            self.serve(Plug { node, port }, now);
        }
    }

    /// Lets the port send if it is due, and sets when to wake it.
    #[inline]
    fn serve(&mut self, Plug { node, port }: Plug, now: Time) {
        let element = &mut self.network.elements[node];
        let mut deadline = Node::<M::Pool>::deadline(element, port);
        if deadline <= now {
            let frame = element.transmit(self.medium.pool(node), port, Room::Any, now);
            // Time moves on whatever a node asks for, so that a run always ends.
            deadline = Node::<M::Pool>::deadline(element, port).max(now + INSTANT);
            if let Some(frame) = frame {
                let frame = self.medium.launch(node, frame);
                self.put_on_cable(Plug { node, port }, frame, now);
            }
        }
        let station = &mut self.stations[node];
        station.agenda.set(station.ports.len() + port.index(), deadline);
    }

    #[inline]
    fn put_on_cable(&mut self, from: Plug, frame: HeapFrame, now: Time) {
        let Jack { cable, peer, .. } = self.stations[from.node].ports[from.port.index()];
        let bytes = self.medium.on_cables().bytes(&frame);
        let Some(at) = self.network.cables.carry(cable, bytes, now) else {
            return self.medium.discard(frame);
        };
        let is_pause = is_mac_control(bytes);
        self.frames_on_cables += u64::from(!is_pause);
        let station = &mut self.stations[peer.node];
        let incoming = &mut station.ports[peer.port.index()].incoming;
        // A lab lasts 100 days at most, which 64 bits hold twice.
        let mut arrives = at.since(Time::ZERO).0;
        match incoming.back() {
            // A cable that an event has shortened still keeps its frames in order.
            Some(last) => arrives = arrives.max(last.arrives),
            None => {
                station.agenda.advance(peer.port.index(), at);
                self.agenda.advance(peer.node, at);
            }
        }
        incoming.push_back(InFlight { arrives, frame, is_pause });
        if !is_pause {
            self.busy_until = self.busy_until.max(at);
        }
    }

    /// Gives the port its link's state. A cable that is down loses its frames.
    fn plug(&mut self, Plug { node, port }: Plug) -> Result<(), Failure> {
        let jack = &mut self.stations[node].ports[port.index()];
        let cable = &mut self.network.cables.each[jack.cable.reverse().index()];
        while let Some(lost) = jack.incoming.pop_front_if(|_| cable.outage.is_some()) {
            self.frames_on_cables -= u64::from(!lost.is_pause);
            cable.lose(self.medium.on_cables().bytes(&lost.frame), self.now);
            self.medium.discard(lost.frame);
        }
        let next = jack.incoming.front().map_or(Time::NEVER, InFlight::arrives);
        self.stations[node].agenda.set(port.index(), next);
        let element = &mut self.network.elements[node];
        element.set_link(self.medium.pool(node), port, cable.has_carrier(), self.now);
        self.medium.set_table(Plug { node, port }, Node::<M::Pool>::table(element, port))
    }
}

impl<M: Medium> Engine for LabClock<M> {
    type Frame = FrameOf<M>;

    fn network(&mut self) -> &mut Network<Self::Frame> {
        &mut self.network
    }

    fn now(&self) -> Time {
        self.now
    }

    fn advance(&mut self, until: Time) -> Result<(), Failure> {
        let mut budget = BATCH;
        while budget > 0 {
            let (at, node) = self.agenda.first();
            if at >= until {
                self.now = until;
                break;
            }
            self.visit(node, at, until.min(at + self.stations[node].lookahead), &mut budget)?;
            if self.is_quiet() {
                break;
            }
        }
        Ok(())
    }

    fn apply(&mut self, stage: &Stage) -> Result<(), Failure> {
        self.network.configure(stage, self.now);
        // A cable that goes down loses the frame that it was waiting for.
        self.busy_until = self.now;
        for node in 0..self.stations.len() {
            let (station, cables) = (&mut self.stations[node], &self.network.cables);
            let crossings =
                station.ports.iter().map(|it| cables.each[it.cable.index()].least_crossing());
            // A capture is written in the order of events.
            let lookahead = crossings.min().filter(|_| cables.recorder.is_none());
            station.lookahead = lookahead.unwrap_or_default().max(INSTANT);
            PortId::range(station.ports.len())
                .try_for_each(|port| self.plug(Plug { node, port }))?;
        }
        (0..self.stations.len()).for_each(|node| self.stir(node));
        Ok(())
    }

    fn stir(&mut self, node: usize) {
        self.serve_stirred(node, self.now);
        self.agenda.set(node, self.stations[node].agenda.first().0);
    }

    fn driver_counts(&mut self, plug: Plug) -> Result<DriverCounts, Failure> {
        self.medium.counts(plug)
    }

    #[inline]
    fn is_quiet(&mut self) -> bool {
        self.frames_on_cables == 0 && !self.network.has_work() && self.network.queued_frames() == 0
    }

    fn frames_in_flight(&mut self) -> Option<u64> {
        Some(self.frames_on_cables + self.network.queued_frames())
    }
}
