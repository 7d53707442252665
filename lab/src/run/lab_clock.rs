//! The lab's own clock, which jumps from one event to the next.
//!
//! It moves only when an event is done with, so neither a slow CPU nor a stall is lab time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use weir_classifier::ether_type::MAC_CONTROL;
use weir_control::Failure;
use weir_pipeline::counters::{DriverCounts, DropReason};
use weir_pipeline::units::Time;
use weir_pipeline::{HeapFrame, Node, Room};

use super::Engine;
use super::capture::Recorder;
use super::medium::{FrameOf, Medium};
use super::network::Network;
use crate::plan::{CableId, Lab, Plug, Stage, Topology};

/// Events between two looks at the outside world.
const BATCH: usize = 8192;

/// Sorts by time, then arrivals before wake-ups, then by cable, so a run has only one order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event(u128);

impl Event {
    const WAKE: u32 = 1 << 31;

    fn arrival(at: Time, cable: CableId) -> Self {
        Self(at.0 << 32 | u128::from(cable.0))
    }

    fn wake(at: Time, cable: CableId) -> Self {
        Self(at.0 << 32 | u128::from(Self::WAKE | cable.0))
    }

    fn at(self) -> Time {
        Time(self.0 >> 32)
    }

    fn cable(self) -> CableId {
        CableId(self.0 as u32 & !Self::WAKE)
    }

    fn is_wake(self) -> bool {
        self.0 as u32 & Self::WAKE != 0
    }
}

/// One cable's frames, and the port that feeds it.
struct Lane {
    from: Plug,
    to: Plug,
    /// Only the first has an event.
    frames: VecDeque<(Time, HeapFrame)>,
    /// When the port is next woken. Its events at other times are stale.
    wake_at: Time,
}

pub(super) struct LabClock<'a, M: Medium> {
    topology: &'a Topology,
    network: Network<FrameOf<M>>,
    medium: M,
    lanes: Vec<Lane>,
    events: BinaryHeap<Reverse<Event>>,
    now: Time,
    /// Pause frames aside.
    frames_on_cables: u64,
}

fn is_pause(frame: &HeapFrame) -> bool {
    frame.bytes().get(12..14) == Some(&MAC_CONTROL.to_be_bytes())
}

impl<'a, M: Medium> LabClock<'a, M> {
    pub(super) fn new(lab: &'a Lab, medium: M, recorder: Option<Recorder>) -> Self {
        let topology = lab.topology();
        let lane = |cable| Lane {
            from: topology.start(cable),
            to: topology.end(cable),
            frames: VecDeque::new(),
            wake_at: Time::NEVER,
        };
        Self {
            topology,
            network: Network::new(lab, recorder),
            medium,
            lanes: topology.cables().map(lane).collect(),
            events: BinaryHeap::new(),
            now: Time::ZERO,
            frames_on_cables: 0,
        }
    }

    /// Returns whether that was the last frame on any cable.
    #[inline]
    fn arrive(&mut self, cable: CableId) -> Result<bool, Failure> {
        let (lane, now) = (&mut self.lanes[cable.index()], self.now);
        // The link may have gone down since, and taken the frame with it.
        let Some((_, frame)) = lane.frames.pop_front_if(|(at, _)| *at <= now) else {
            return Ok(false);
        };
        if let Some(&(at, _)) = lane.frames.front() {
            self.events.push(Reverse(Event::arrival(at, cable)));
        }
        let (Plug { node, port }, is_counted) = (lane.to, !is_pause(&frame));
        self.frames_on_cables -= u64::from(is_counted);
        let element = &mut self.network.elements[node];
        if let Some((frame, ring)) =
            self.medium.land(cable, frame, Node::<M::Pool>::table(element, port))?
        {
            element.receive(self.medium.pool(node), port, frame, ring, now);
            self.serve_stirred(node);
        }
        Ok(is_counted && self.frames_on_cables == 0)
    }

    #[inline]
    fn serve_stirred(&mut self, node: usize) {
        while let Some(port) = Node::<M::Pool>::next_stirred(&mut self.network.elements[node]) {
            self.serve(self.topology.nodes[node].cables[port.index()]);
        }
    }

    /// Lets the port that feeds `cable` send if it is due, and sets when to wake it.
    #[inline]
    fn serve(&mut self, cable: CableId) {
        let (Plug { node, port }, now) = (self.lanes[cable.index()].from, self.now);
        let element = &mut self.network.elements[node];
        let mut deadline = Node::<M::Pool>::deadline(element, port);
        if deadline <= now {
            let frame = element.transmit(self.medium.pool(node), port, Room::Any, now);
            // Time moves on whatever a node asks for, so that a run always ends.
            deadline = Node::<M::Pool>::deadline(element, port).max(Time(now.0 + 1));
            if let Some(frame) = frame {
                let frame = self.medium.launch(node, frame);
                self.put_on_cable(cable, frame);
            }
        }
        let lane = &mut self.lanes[cable.index()];
        if deadline < lane.wake_at {
            lane.wake_at = deadline;
            self.events.push(Reverse(Event::wake(deadline, cable)));
        }
    }

    #[inline]
    fn put_on_cable(&mut self, cable: CableId, frame: HeapFrame) {
        let Some(at) = self.network.cables.carry(cable, frame.bytes(), self.now) else {
            return self.medium.discard(frame);
        };
        self.frames_on_cables += u64::from(!is_pause(&frame));
        let frames = &mut self.lanes[cable.index()].frames;
        // A cable that an event has shortened still keeps its frames in order.
        let at = frames.back().map_or(at, |last| at.max(last.0));
        if frames.is_empty() {
            self.events.push(Reverse(Event::arrival(at, cable)));
        }
        frames.push_back((at, frame));
    }

    fn empty_cable(&mut self, cable: CableId) {
        while let Some((_, frame)) = self.lanes[cable.index()].frames.pop_front() {
            self.frames_on_cables -= u64::from(!is_pause(&frame));
            self.network.cables.each[cable.index()].drops.add(DropReason::LinkDown, 1);
            self.medium.discard(frame);
        }
    }
}

impl<M: Medium> Engine for LabClock<'_, M> {
    type Frame = FrameOf<M>;

    fn network(&mut self) -> &mut Network<Self::Frame> {
        &mut self.network
    }

    fn now(&self) -> Time {
        self.now
    }

    fn advance(&mut self, until: Time) -> Result<(), Failure> {
        for _ in 0..BATCH {
            let Some(&Reverse(event)) = self.events.peek().filter(|next| next.0.at() < until)
            else {
                self.now = until;
                break;
            };
            self.events.pop();
            self.now = event.at();
            let cable = event.cable();
            let may_be_quiet = if !event.is_wake() {
                self.arrive(cable)?
            } else if self.lanes[cable.index()].wake_at == self.now {
                self.lanes[cable.index()].wake_at = Time::NEVER;
                self.serve(cable);
                self.serve_stirred(self.lanes[cable.index()].from.node);
                self.frames_on_cables == 0
            } else {
                false
            };
            if may_be_quiet && self.is_quiet() {
                break;
            }
        }
        Ok(())
    }

    fn apply(&mut self, stage: &Stage) -> Result<(), Failure> {
        self.network.configure(stage, self.now);
        for cable in self.topology.cables() {
            let (plug, is_up) =
                (self.topology.start(cable), self.network.cables.each[cable.index()].is_up);
            if !is_up {
                self.empty_cable(cable);
            }
            let element = &mut self.network.elements[plug.node];
            element.set_link(self.medium.pool(plug.node), plug.port, is_up, self.now);
            self.medium.set_table(plug, Node::<M::Pool>::table(element, plug.port))?;
        }
        (0..self.network.elements.len()).for_each(|node| self.serve_stirred(node));
        Ok(())
    }

    fn stir(&mut self, host: usize) {
        self.serve_stirred(host);
    }

    fn driver_counts(&mut self, plug: Plug) -> Result<DriverCounts, Failure> {
        self.medium.counts(plug)
    }

    fn is_quiet(&mut self) -> bool {
        self.frames_on_cables == 0 && !self.network.has_work() && self.network.queued_frames() == 0
    }

    fn frames_in_flight(&mut self) -> Option<u64> {
        Some(self.frames_on_cables + self.network.queued_frames())
    }
}
