//! Takes the events of some nodes: all of a network's, or one thread's share.
//!
//! Nodes affect each other only by cables, and no frame crosses one at once. So the node with the
//! earliest event can run on for as long as its shortest cable takes, while it is in the cache, and
//! sees just what it would if all events were taken in order.

use std::collections::VecDeque;

use prefetch_index::prefetch_index;
use weir_classifier::{Kind, Tally};
use weir_pipeline::units::{PortId, Time};
use weir_pipeline::wire::pause::is_mac_control;
use weir_pipeline::{Node, Ring, Room, Switch};

use super::event_queue::{EventQueue, Moment, NEVER};
use super::{Cable, Element, FrameOf, LabFrame, Medium, Recorder};
use crate::host::Host;
use crate::topology::{CableId, NodePort};

/// In this many picoseconds most ports of a busy node will have had a frame.
const LONG_VISIT: Moment = 200_000;

#[inline(always)]
pub(super) fn moment(time: Time) -> Moment {
    Moment::try_from(time.0).unwrap_or(NEVER)
}

#[inline(always)]
pub(super) fn time(moment: Moment) -> Time {
    Time(moment.into())
}

/// One node's side of its cables.
pub(super) struct NodeEvents {
    /// When each port's next frame arrives, and then when each is to be woken.
    pub(super) events: EventQueue,
    pub(super) ports: Box<[CabledPort]>,
    /// The place of its first port's cable, among the network's.
    pub(super) first_cable: usize,
    /// The least time that a frame takes to reach it.
    pub(super) lookahead: Moment,
    /// The events that it has had since the threads' shares were last weighed.
    pub(super) recent_events: usize,
}

pub(super) struct CabledPort {
    /// The cable that leaves it, and where that ends.
    pub(super) cable: CableId,
    pub(super) peer: NodePort,
    pub(super) incoming: VecDeque<InFlight>,
    /// For each priority, the RoCE frames and the CNPs that have arrived.
    kinds: [[u64; 2]; 8],
}

pub(super) struct InFlight {
    pub(super) arrives: Moment,
    pub(super) frame: LabFrame,
}

impl CabledPort {
    pub(super) fn new(cable: CableId, peer: NodePort) -> Self {
        Self { cable, peer, incoming: VecDeque::new(), kinds: Default::default() }
    }

    pub(super) fn add_kinds(&self, tally: &mut Tally) {
        for (counts, [roce, cnps]) in tally.frames.iter_mut().zip(self.kinds) {
            counts[Kind::RoceV2 as usize] += roce;
            counts[Kind::Cnp as usize] += cnps;
        }
    }

    #[inline(always)]
    pub(super) fn next_arrival(&self) -> Moment {
        self.incoming.front().map_or(NEVER, |next| next.arrives)
    }
}

impl NodeEvents {
    /// Puts a frame on its way to one of the ports. Returns whether it is the next to arrive there.
    #[inline(always)]
    fn expect(&mut self, port: PortId, InFlight { arrives, frame }: InFlight) -> bool {
        let incoming = &mut self.ports[port.index()].incoming;
        let last = incoming.back().map(|last| last.arrives);
        // A cable that an event has shortened still keeps its frames in order.
        incoming.push_back(InFlight { arrives: arrives.max(last.unwrap_or(0)), frame });
        if last.is_none() {
            self.events.set(port.index(), arrives);
        }
        last.is_none()
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Books {
    /// The latest that any node has reached.
    pub(super) now: Moment,
    /// The frames put on cables less those taken off, without pause frames and link messages.
    pub(super) frames_on_cables: i64,
    /// When the last of those arrives. The lab may end there, so no node runs ahead of it.
    pub(super) busy_until: Moment,
    /// A host that has news of a watched flow. Time stands until that has been taken.
    pub(super) news_at: Option<usize>,
}

/// A frame for a node of another region.
pub(super) type Crossing = (NodePort, InFlight);

/// Nodes that are numbered in a row, with the cables that leave them.
pub(super) struct Region<'a, M: Medium> {
    pub(super) first_node: usize,
    pub(super) elements: &'a mut [Element<FrameOf<M>>],
    pub(super) nodes: &'a mut [NodeEvents],
    pub(super) roads: Roads<'a, M>,
    /// Each node's next event.
    pub(super) events: &'a mut EventQueue,
}

/// All that a node's frames need on their way out.
pub(super) struct Roads<'a, M> {
    pub(super) first_cable: usize,
    pub(super) cables: &'a mut [Cable],
    pub(super) recorder: Option<&'a mut Box<dyn Recorder>>,
    pub(super) medium: &'a mut M,
    pub(super) books: &'a mut Books,
    /// The first node of each region, and the frames for it. Empty if there is only one.
    pub(super) outboxes: &'a mut [(usize, Vec<Crossing>)],
}

/// One node, while its events are taken.
struct Visit<'v, 'a, M: Medium, N> {
    node: usize,
    element: &'v mut N,
    own: &'v mut NodeEvents,
    /// The region's nodes before it and after it.
    others: [&'v mut [NodeEvents]; 2],
    roads: &'v mut Roads<'a, M>,
    events: &'v mut EventQueue,
}

impl<M: Medium> Region<'_, M> {
    /// Takes the events before `until` in order, and about `budget` of them at most. It stops early
    /// when `is_done`, which it asks after each node's turn.
    pub(super) fn run(
        &mut self,
        until: Moment,
        budget: &mut usize,
        is_done: fn(&Books) -> bool,
    ) -> Result<(), M::Error> {
        while *budget > 0 {
            let (start, place) = self.events.first();
            if start >= until {
                break;
            }
            let horizon = until.min(start.saturating_add(self.nodes[place].lookahead));
            let taken = self.visit(place, Some((start, horizon, *budget)))?;
            *budget -= taken;
            if is_done(self.roads.books) {
                break;
            }
        }
        Ok(())
    }

    /// Lets a node act on what it has been given from outside.
    pub(super) fn wake(&mut self, place: usize) {
        // Only an arrival can fail.
        let _ = self.visit(place, None);
    }

    pub(super) fn receive(&mut self, (NodePort { node, port }, frame): Crossing) {
        let (place, arrives) = (node - self.first_node, frame.arrives);
        if self.nodes[place].expect(port, frame) {
            self.events.advance(place, arrives);
        }
    }

    /// The loop is compiled once for switches and once for hosts.
    #[inline(never)]
    fn visit(
        &mut self,
        place: usize,
        span: Option<(Moment, Moment, usize)>,
    ) -> Result<usize, M::Error> {
        let (before, rest) = self.nodes.split_at_mut(place);
        let Some((own, after)) = rest.split_first_mut() else { return Ok(0) };
        let (node, others) = (self.first_node + place, [before, after]);
        let (roads, events) = (&mut self.roads, &mut *self.events);
        match &mut self.elements[place] {
            Element::Switch(switch) => {
                Visit::<M, Switch<_>> { node, element: switch, own, others, roads, events }
                    .run(span)
            }
            Element::Host(host) => {
                let taken =
                    Visit::<M, Host> { node, element: host, own, others, roads, events }.run(span);
                if host.has_news() {
                    self.roads.books.news_at = Some(node);
                }
                taken
            }
        }
    }
}

impl<M: Medium, N: Node<M::Pool>> Visit<'_, '_, M, N> {
    /// Takes the node's events from a start to a horizon, and at most a budget of them. With no
    /// such span, it only serves the ports that have news. Returns the number of events.
    #[inline(never)]
    fn run(mut self, span: Option<(Moment, Moment, usize)>) -> Result<usize, M::Error> {
        let (start, horizon, budget) = span.unwrap_or_default();
        if horizon - start > LONG_VISIT {
            for port in &self.own.ports {
                prefetch_index(port.incoming.as_slices().0, 0);
                prefetch_index(port.incoming.as_slices().0, 1);
            }
        }
        let (ports, mut taken) = (self.own.ports.len(), 0);
        let (mut now, mut woken) = (self.roads.books.now, None);
        let mut has_news = span.is_none();
        loop {
            while has_news && let Some(port) = woken.take().or_else(|| self.element.next_dirty()) {
                self.serve(port, now);
            }
            let (next, slot) = self.own.events.first();
            if next >= horizon
                || next >= self.roads.books.busy_until && next != start
                || taken == budget
            {
                break;
            }
            (now, taken, has_news) = (next, taken + 1, true);
            match slot.checked_sub(ports) {
                None => self.arrive(PortId(slot as u16), now)?,
                Some(port) => woken = Some(PortId(port as u16)),
            }
        }
        self.roads.books.now = self.roads.books.now.max(now);
        self.own.recent_events += taken;
        self.events.set(self.others[0].len(), self.own.events.first().0);
        Ok(taken)
    }

    #[inline(always)]
    fn arrive(&mut self, port: PortId, now: Moment) -> Result<(), M::Error> {
        let cabled = &mut self.own.ports[port.index()];
        let arrival = cabled.incoming.pop_front();
        prefetch_index(cabled.incoming.as_slices().0, 2);
        self.own.events.set(port.index(), cabled.next_arrival());
        let Some(InFlight { frame, .. }) = arrival else { return Ok(()) };

        let (is_pause, medium) = (is_mac_control(frame.head()), &mut *self.roads.medium);
        self.roads.books.frames_on_cables -= i64::from(!is_pause);
        let landed = medium.land(cabled.cable.reverse(), frame, self.element.table(port))?;
        let Some((frame, verdict)) = landed else { return Ok(()) };
        if matches!(verdict.kind, Kind::RoceV2 | Kind::RoceV1 | Kind::Cnp) {
            cabled.kinds[usize::from(verdict.ring & 7)][usize::from(verdict.kind == Kind::Cnp)] +=
                1;
        }
        let ring = Ring::from_index(verdict.ring);
        self.element.receive(medium.pool(self.node), port, frame, ring, time(now));
        if is_pause {
            self.element.settle(port);
        }
        Ok(())
    }

    /// Lets the port send if it is due, and sets when to wake it.
    #[inline(always)]
    fn serve(&mut self, port: PortId, now: Moment) {
        let mut deadline = moment(self.element.deadline(port));
        if deadline <= now {
            let pool = self.roads.medium.pool(self.node);
            if let Some(frame) = self.element.transmit(pool, port, Room::Any, time(now)) {
                let frame = self.roads.medium.launch(self.node, frame);
                self.put_on_cable(port, frame, now);
            }
            // Time moves on whatever a node asks for, so that a run always ends.
            deadline = moment(self.element.deadline(port)).max(now + 1);
        }
        self.own.events.set(self.own.ports.len() + port.index(), deadline);
    }

    #[inline(always)]
    fn put_on_cable(&mut self, port: PortId, frame: LabFrame, now: Moment) {
        let (CabledPort { cable: id, peer, .. }, roads) =
            (&self.own.ports[port.index()], &mut *self.roads);
        if let Some(recorder) = &mut roads.recorder {
            recorder.record(*id, frame.head(), time(now));
        }
        let cable = &mut roads.cables[self.own.first_cable - roads.first_cable + port.index()];
        let Some(arrives) = cable.carry(frame.head(), frame.length(), time(now)).map(moment) else {
            return;
        };
        if !is_mac_control(frame.head()) {
            roads.books.frames_on_cables += 1;
            roads.books.busy_until = roads.books.busy_until.max(arrives);
        }
        let ([before, after], frame) = (&mut self.others, InFlight { arrives, frame });
        let own_place = before.len();
        let place = (peer.node + own_place).wrapping_sub(self.node);
        let other = if place < own_place {
            before.get_mut(place)
        } else {
            after.get_mut(place.wrapping_sub(own_place + 1))
        };
        match other {
            Some(other) => {
                if other.expect(peer.port, frame) {
                    self.events.advance(place, arrives);
                }
            }
            None => {
                let region = roads.outboxes.partition_point(|(first, _)| *first <= peer.node) - 1;
                roads.outboxes[region].1.push((*peer, frame));
            }
        }
    }
}
