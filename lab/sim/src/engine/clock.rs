//! The lab's own clock, which jumps from one event to the next.
//!
//! It moves only when an event is done with, so neither a slow CPU nor a stall is lab time.
//!
//! Nodes affect each other only by cables, and no frame crosses one at once. So the node with the
//! earliest event can run on for as long as its shortest cable takes, while it is in the cache, and
//! sees just what it would if all events were taken in order.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{Duration, PortId, Time};
use weir_pipeline::wire::pause::is_mac_control;
use weir_pipeline::{HeapFrame, Node, Room};

use super::event_queue::EventQueue;
use super::{FrameOf, Medium, Network, Recorder};
use crate::setup::{Setup, Stage};
use crate::topology::{CableId, Layout, NodePort};

/// Events between two looks at the outside world.
const BATCH: usize = 8192;
/// In this time most ports of a busy node will have had a frame.
const LONG_VISIT: Duration = Duration::from_nanos(200);
const INSTANT: Duration = Duration(1);

/// One node's side of its cables.
struct NodeEvents {
    /// When each port's next frame arrives, and then when each is to be woken.
    events: EventQueue,
    ports: Box<[CabledPort]>,
    /// The least time that a frame takes to reach it.
    lookahead: Duration,
    /// A host reads all of a frame, and a switch its headers.
    bytes_read: usize,
}

struct CabledPort {
    /// The cable that leaves it, and where that ends.
    cable: CableId,
    peer: NodePort,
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

/// Runs a [`Network`] in virtual time, with its frames carried by `M`.
pub struct LabClock<M: Medium> {
    network: Network<FrameOf<M>>,
    medium: M,
    nodes: Vec<NodeEvents>,
    /// Each node's next event.
    events: EventQueue,
    /// The latest that any node has reached.
    now: Time,
    /// The frames on cables, without pause frames and link messages.
    frames_on_cables: u64,
    /// When the last of those arrives. The lab may end there, so no node runs ahead of it.
    busy_until: Time,
}

impl<M: Medium> LabClock<M> {
    pub fn new(
        layout: &Arc<Layout>,
        setup: &Setup,
        medium: M,
        recorder: Option<Box<dyn Recorder>>,
    ) -> Self {
        let topology = &layout.topology;
        let cabled = |&cable: &CableId| CabledPort {
            cable,
            peer: topology.end(cable),
            incoming: VecDeque::new(),
        };
        let nodes = topology.nodes.values().map(|node| NodeEvents {
            events: EventQueue::new(2 * node.cables.len()),
            ports: node.cables.iter().map(cabled).collect(),
            lookahead: INSTANT,
            bytes_read: if node.cables.len() == 1 { usize::MAX } else { 1 },
        });
        Self {
            network: Network::new(layout, setup, recorder),
            medium,
            nodes: nodes.collect(),
            events: EventQueue::new(topology.nodes.len()),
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
    ) -> Result<(), M::Error> {
        let NodeEvents { ports, bytes_read, .. } = &self.nodes[node];
        let (count, firsts) =
            (ports.len(), ports.iter().filter_map(|cabled| cabled.incoming.front()));
        if horizon.since(start) > LONG_VISIT {
            for first in firsts {
                self.medium.on_cables().warm(&first.frame, *bytes_read);
            }
        }
        while let (now, slot) = self.nodes[node].events.first()
            && now < horizon
            && (now < self.busy_until || now == start)
            && *budget > 0
        {
            *budget -= 1;
            self.now = self.now.max(now);
            match slot.checked_sub(count) {
                None => self.arrive(NodePort { node, port: PortId(slot as u16) }, now)?,
                Some(port) => self.serve(NodePort { node, port: PortId(port as u16) }, now),
            }
            self.serve_dirty(node, now);
        }
        self.events.set(node, self.nodes[node].events.first().0);
        Ok(())
    }

    #[inline]
    fn arrive(&mut self, NodePort { node, port }: NodePort, now: Time) -> Result<(), M::Error> {
        let state = &mut self.nodes[node];
        let cabled = &mut state.ports[port.index()];
        let arrival = cabled.incoming.pop_front();
        let next = cabled.incoming.front();
        if let Some(next) = next {
            self.medium.on_cables().warm(&next.frame, state.bytes_read);
        }
        state.events.set(port.index(), next.map_or(Time::NEVER, InFlight::arrives));
        let Some(InFlight { frame, is_pause, .. }) = arrival else { return Ok(()) };

        self.frames_on_cables -= u64::from(!is_pause);
        let element = &mut self.network.elements[node];
        let table = Node::<M::Pool>::table(element, port);
        if let Some((frame, ring)) = self.medium.land(cabled.cable.reverse(), frame, table)? {
            element.receive(self.medium.pool(node), port, frame, ring, now);
            if is_pause {
                Node::<M::Pool>::settle(element, port);
            }
        }
        Ok(())
    }

    #[inline]
    fn serve_dirty(&mut self, node: usize, now: Time) {
        while let Some(port) = Node::<M::Pool>::next_dirty(&mut self.network.elements[node]) {
            self.serve(NodePort { node, port }, now);
        }
    }

    /// Lets the port send if it is due, and sets when to wake it.
    #[inline]
    fn serve(&mut self, NodePort { node, port }: NodePort, now: Time) {
        let element = &mut self.network.elements[node];
        let mut deadline = Node::<M::Pool>::deadline(element, port);
        if deadline <= now {
            let frame = element.transmit(self.medium.pool(node), port, Room::Any, now);
            // Time moves on whatever a node asks for, so that a run always ends.
            deadline = Node::<M::Pool>::deadline(element, port).max(now + INSTANT);
            if let Some(frame) = frame {
                let frame = self.medium.launch(node, frame);
                self.put_on_cable(NodePort { node, port }, frame, now);
            }
        }
        let state = &mut self.nodes[node];
        state.events.set(state.ports.len() + port.index(), deadline);
    }

    #[inline]
    fn put_on_cable(&mut self, from: NodePort, frame: HeapFrame, now: Time) {
        let CabledPort { cable, peer, .. } = self.nodes[from.node].ports[from.port.index()];
        let bytes = self.medium.on_cables().bytes(&frame);
        let Some(at) = self.network.cables.carry(cable, bytes, now) else {
            return self.medium.discard(frame);
        };
        let is_pause = is_mac_control(bytes);
        self.frames_on_cables += u64::from(!is_pause);
        let state = &mut self.nodes[peer.node];
        let incoming = &mut state.ports[peer.port.index()].incoming;
        // A lab lasts 100 days at most, which 64 bits hold twice.
        let mut arrives = at.since(Time::ZERO).0;
        match incoming.back() {
            // A cable that an event has shortened still keeps its frames in order.
            Some(last) => arrives = arrives.max(last.arrives),
            None => {
                state.events.advance(peer.port.index(), at);
                self.events.advance(peer.node, at);
            }
        }
        incoming.push_back(InFlight { arrives, frame, is_pause });
        if !is_pause {
            self.busy_until = self.busy_until.max(at);
        }
    }

    /// Gives the port its link's state. A cable that is down loses its frames.
    fn update_link(&mut self, NodePort { node, port }: NodePort) -> Result<(), M::Error> {
        let cabled = &mut self.nodes[node].ports[port.index()];
        let cable = &mut self.network.cables.each[cabled.cable.reverse().index()];
        while let Some(lost) = cabled.incoming.pop_front_if(|_| cable.outage.is_some()) {
            self.frames_on_cables -= u64::from(!lost.is_pause);
            cable.lose(self.medium.on_cables().bytes(&lost.frame), self.now);
            self.medium.discard(lost.frame);
        }
        let next = cabled.incoming.front().map_or(Time::NEVER, InFlight::arrives);
        self.nodes[node].events.set(port.index(), next);
        let element = &mut self.network.elements[node];
        element.set_link(self.medium.pool(node), port, cable.has_carrier(), self.now);
        self.medium.set_table(NodePort { node, port }, Node::<M::Pool>::table(element, port))
    }

    pub fn network(&mut self) -> &mut Network<FrameOf<M>> {
        &mut self.network
    }

    pub fn now(&self) -> Time {
        self.now
    }

    pub(crate) fn medium(&self) -> &M {
        &self.medium
    }

    pub fn network_ref(&self) -> &Network<FrameOf<M>> {
        &self.network
    }

    /// Runs towards `until`. It returns sooner after a batch of events, or if all has gone quiet.
    pub fn advance(&mut self, until: Time) -> Result<(), M::Error> {
        M::advance(self, until)
    }

    pub(super) fn run(&mut self, until: Time) -> Result<(), M::Error> {
        let mut budget = BATCH;
        while budget > 0 {
            let (at, node) = self.events.first();
            if at >= until {
                self.now = until;
                break;
            }
            self.visit(node, at, until.min(at + self.nodes[node].lookahead), &mut budget)?;
            if self.is_quiet() {
                break;
            }
        }
        Ok(())
    }

    /// Gives every node and link its settings. Call it before the first [`Self::advance`].
    pub fn apply(&mut self, stage: &Stage) -> Result<(), M::Error> {
        self.network.configure(stage, self.now);
        // A cable that goes down loses the frame that it was waiting for.
        self.busy_until = self.now;
        for node in 0..self.nodes.len() {
            let (state, cables) = (&mut self.nodes[node], &self.network.cables);
            let crossings =
                state.ports.iter().map(|port| cables.each[port.cable.index()].least_crossing());
            // A capture is written in the order of events.
            let lookahead = crossings.min().filter(|_| cables.recorder.is_none());
            state.lookahead = lookahead.unwrap_or_default().max(INSTANT);
            for port in PortId::range(state.ports.len()) {
                self.update_link(NodePort { node, port })?;
            }
        }
        for node in 0..self.nodes.len() {
            self.mark_dirty(node);
        }
        Ok(())
    }

    /// Says that the node has been given something to do.
    pub fn mark_dirty(&mut self, node: usize) {
        self.serve_dirty(node, self.now);
        self.events.set(node, self.nodes[node].events.first().0);
    }

    /// What the medium has counted at a port, outside the pipeline.
    pub fn driver_counts(&mut self, node_port: NodePort) -> Result<DriverCounts, M::Error> {
        self.medium.counts(node_port)
    }

    /// Whether every flow has ended, and no frame but link control is queued or on a cable.
    #[inline]
    pub fn is_quiet(&mut self) -> bool {
        self.frames_on_cables == 0 && !self.network.has_work() && self.network.queued_frames() == 0
    }

    /// The frames on cables and in switches. Pause frames and link messages on cables do not count.
    pub fn frames_in_flight(&mut self) -> u64 {
        self.frames_on_cables + self.network.queued_frames()
    }
}
