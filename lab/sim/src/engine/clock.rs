//! The lab's own clock, which jumps from one event to the next.
//!
//! It moves only when an event is done with, so neither a slow CPU nor a stall is lab time.

use std::sync::Arc;

use weir_pipeline::Node;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{PortId, Time};
use weir_pipeline::wire::pause::is_mac_control;

use super::event_queue::EventQueue;
use super::region::{Books, CabledPort, NodeEvents, Region, Roads, moment, time};
use super::threads::Planner;
use super::{FrameOf, Medium, Network, Recorder};
use crate::setup::{Setup, Stage};
use crate::topology::{CableId, Layout, NodePort};

/// Events between two looks at the outside world.
pub(super) const BATCH: usize = 8192;

/// Runs a [`Network`] in virtual time, with its frames carried by `M`.
pub struct LabClock<M: Medium> {
    pub(super) network: Network<FrameOf<M>>,
    pub(super) medium: M,
    pub(super) nodes: Vec<NodeEvents>,
    /// Each node's next event.
    pub(super) events: EventQueue,
    pub(super) books: Books,
    pub(super) planner: Planner,
    /// All events are taken in the order of their times, on one thread.
    pub(super) is_in_order: bool,
}

impl<M: Medium> LabClock<M> {
    pub fn new(
        layout: &Arc<Layout>,
        setup: &Setup,
        medium: M,
        recorder: Option<Box<dyn Recorder>>,
    ) -> Self {
        let (topology, mut cables) = (&layout.topology, 0);
        let cabled = |&cable: &CableId| CabledPort::new(cable, topology.end(cable));
        let nodes = topology.nodes.values().map(|node| {
            cables += node.cables.len();
            NodeEvents {
                events: EventQueue::new(2 * node.cables.len()),
                ports: node.cables.iter().map(cabled).collect(),
                first_cable: cables - node.cables.len(),
                lookahead: 1,
                recent_events: 0,
            }
        });
        Self {
            // A capture is written in the order of events.
            is_in_order: recorder.is_some(),
            network: Network::new(layout, setup, recorder),
            medium,
            nodes: nodes.collect(),
            events: EventQueue::new(topology.nodes.len()),
            books: Books::default(),
            planner: Planner::default(),
        }
    }

    fn whole(&mut self) -> Region<'_, M> {
        let Self {
            network: Network { elements, cables, .. }, medium, nodes, events, books, ..
        } = self;
        let (recorder, cables) = (cables.recorder.as_mut(), &mut cables.by_node[..]);
        let roads = Roads { first_cable: 0, cables, recorder, medium, books, outboxes: &mut [] };
        Region { first_node: 0, elements, nodes, roads, events }
    }

    /// Gives the port its link's state. A cable that is down loses its frames.
    fn update_link(&mut self, NodePort { node, port }: NodePort) -> Result<(), M::Error> {
        let (now, state) = (self.now(), &mut self.nodes[node]);
        let cabled = &mut state.ports[port.index()];
        let cable = &mut self.network.cables[cabled.cable.reverse()];
        while let Some(lost) = cabled.incoming.pop_front_if(|_| cable.outage.is_some()) {
            self.books.frames_on_cables -= i64::from(!is_mac_control(lost.frame.head()));
            cable.lose(lost.frame.head(), now);
        }
        state.events.set(port.index(), cabled.next_arrival());
        let element = &mut self.network.elements[node];
        element.set_link(self.medium.pool(node), port, cable.has_carrier(), now);
        self.medium.set_table(NodePort { node, port }, Node::<M::Pool>::table(element, port))
    }

    pub fn network(&mut self) -> &mut Network<FrameOf<M>> {
        &mut self.network
    }

    pub fn now(&self) -> Time {
        time(self.books.now)
    }

    pub fn network_ref(&self) -> &Network<FrameOf<M>> {
        &self.network
    }

    /// Keeps every node at the same time from the next [`Self::apply`] on, which is slower. Flows
    /// that are watched need it, since their news may start a flow anywhere at once.
    pub fn keep_in_order(&mut self) {
        self.is_in_order = true;
    }

    /// The host whose news made [`Self::advance`] return.
    pub fn host_with_news(&mut self) -> Option<usize> {
        self.books.news_at.take()
    }

    /// Runs towards `until`. It returns sooner after a batch of events, if all has gone quiet, or
    /// with news.
    pub fn advance(&mut self, until: Time) -> Result<(), M::Error> {
        M::advance(self, until)
    }

    /// Does that on this thread, and returns the number of events.
    pub(super) fn run(&mut self, until: Time) -> Result<usize, M::Error> {
        let (until, mut budget) = (moment(until), BATCH);
        while budget > 0 {
            if self.events.first().0 >= until {
                self.books.now = until;
                break;
            }
            self.whole().run(until, &mut budget, |books| {
                books.frames_on_cables == 0 || books.news_at.is_some()
            })?;
            if self.books.news_at.is_some() || self.is_quiet() {
                break;
            }
        }
        Ok(BATCH - budget)
    }

    /// Gives every node and link its settings. Call it before the first [`Self::advance`].
    pub fn apply(&mut self, stage: &Stage) -> Result<(), M::Error> {
        self.network.configure(stage, self.now());
        // A cable that goes down loses the frame that it was waiting for.
        self.books.busy_until = self.books.now;
        for node in 0..self.nodes.len() {
            let (state, cables) = (&mut self.nodes[node], &self.network.cables);
            let crossings = state.ports.iter().map(|port| cables[port.cable].least_crossing());
            let lookahead = crossings.min().filter(|_| !self.is_in_order);
            state.lookahead = lookahead.unwrap_or_default().0.max(1);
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
        self.whole().wake(node);
    }

    /// What has been counted at a port, outside the pipeline.
    pub fn driver_counts(&mut self, end: NodePort) -> Result<DriverCounts, M::Error> {
        self.medium.counts(end).map(|counts| self.with_kinds(end, counts))
    }

    pub(crate) fn with_kinds(&self, end: NodePort, mut counts: DriverCounts) -> DriverCounts {
        if let Some(port) = self.nodes[end.node].ports.get(end.port.index()) {
            port.add_kinds(&mut counts.tally);
        }
        counts
    }

    /// Whether every flow has ended, and no frame but link control is queued or on a cable.
    #[inline]
    pub fn is_quiet(&mut self) -> bool {
        self.books.frames_on_cables == 0
            && !self.network.has_work()
            && self.network.queued_frames() == 0
    }

    /// The frames on cables and in switches. Pause frames and link messages on cables do not count.
    pub fn frames_in_flight(&mut self) -> u64 {
        self.books.frames_on_cables.unsigned_abs() + self.network.queued_frames()
    }
}
