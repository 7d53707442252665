//! A leaf's part in a scheduled fabric, in which many switches act as one.
//!
//! A frame for another leaf waits in a `voq` at the leaf that it came to. The leaf that it is for
//! keeps a `demand` for each such VoQ, grants them in turn at its port's speed, and puts their cells
//! back in order. Both count in running totals, so any message may be lost.
//!
//! A late cell looks like a lost one. But each path keeps its order, so a leaf that is kept waiting
//! has markers sent after the missing cells, and gives those up only if the markers come first.
//!
//! Nothing here touches a frame: the switch carries out each [`Task`].

mod demand;
mod outlet;
mod voq;

use std::collections::{BTreeMap, VecDeque};
use std::net::IpAddr;
use std::ops::Bound;

pub(crate) use demand::Delivery;
use demand::Demand;
use outlet::Outlet;
use voq::Voq;

use crate::counters::{DropReason, VoqSnapshot, Waits};
use crate::settings::{PortSettings, Scheduled};
use crate::units::{Duration, PerPriority, PortId, Priorities, Priority, Time};
use crate::wire::cell::{Header, MessageKind};
use crate::wire::ethernet::{HEADER_LENGTH, wire_length};

/// The most remote VoQs that a leaf tracks. Further requests are ignored.
const MOST_DEMANDS: usize = 1 << 18;

/// The most cells that one query asks about. A longer gap is left to the timeout.
const MOST_MARKERS: u16 = 64;

/// The line time of an IP packet, in bytes.
fn cost(length: usize) -> u64 {
    wire_length(HEADER_LENGTH + length).into()
}

/// The total nearest to `known` that ends in these bits.
fn near(known: u64, bits: u32) -> u64 {
    known.saturating_add_signed((bits.wrapping_sub(known as u32) as i32).into())
}

/// A message on its way into the fabric.
#[derive(Clone, Copy)]
pub(crate) struct Message {
    pub(crate) from: IpAddr,
    pub(crate) to: IpAddr,
    pub(crate) header: Header,
    /// Picks its link. A frame's cells count on from here.
    pub(crate) turn: usize,
}

/// A VoQ as the leaf that it sends to knows it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stream {
    pub(crate) egress: PortId,
    pub(crate) priority: Priority,
    pub(crate) leaf: IpAddr,
    pub(crate) destination: IpAddr,
}

pub(crate) enum Task<T> {
    Send(Message),
    /// A frame has been granted, and is to go as this many cells. `depth` is its VoQ's, with it.
    Cut {
        frame: T,
        first: Message,
        cells: usize,
        depth: u64,
    },
    /// The watchdog has given up on a frame.
    Flush(T),
    /// The next packet of a stream, or how to count it if some of it never came.
    Deliver(Stream, Delivery, Result<Vec<u8>, DropReason>),
}

/// What awaits a message, and is looked at every two round trips.
enum Watched {
    Voq((IpAddr, Priority)),
    Demand(Stream),
}

/// `T` is a waiting frame with whatever the switch knows of it.
pub(crate) struct Fabric<T> {
    settings: Scheduled,
    voqs: BTreeMap<(IpAddr, Priority), Voq<T>>,
    demands: BTreeMap<Stream, Demand>,
    /// By port.
    outlets: Vec<Outlet>,
    tasks: VecDeque<Task<T>>,
    /// The buffers of packets that have been put together and sent on.
    pub(crate) spare_packets: Vec<Vec<u8>>,
    waiting: usize,
    tick_at: Time,
    /// With the time of each one's next look, in order.
    watched: VecDeque<(Time, Watched)>,
    random: fastrand::Rng,
    pub(crate) waits: PerPriority<Waits>,
}

impl<T> Fabric<T> {
    pub(crate) fn new(settings: Scheduled, seed: u64) -> Self {
        Self {
            settings,
            voqs: BTreeMap::new(),
            demands: BTreeMap::new(),
            outlets: Vec::new(),
            tasks: VecDeque::new(),
            spare_packets: Vec::new(),
            waiting: 0,
            tick_at: Time::NEVER,
            watched: VecDeque::new(),
            waits: PerPriority::default(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// With no `settings` it keeps the old ones, for what is still on its way.
    pub(crate) fn configure(&mut self, settings: Option<Scheduled>, ports: &[PortSettings]) {
        self.settings = settings.unwrap_or(self.settings);
        self.outlets.resize_with(ports.len(), Outlet::default);
        for (outlet, port) in self.outlets.iter_mut().zip(ports) {
            outlet.configure(&self.settings, &port.link);
        }
    }

    pub(crate) fn next_task(&mut self) -> Option<Task<T>> {
        self.tasks.pop_front()
    }

    /// The frames in VoQs, and those of which some cells have come.
    pub(crate) fn held_frames(&self) -> usize {
        self.waiting + self.demands.values().map(Demand::partial_packets).sum::<usize>()
    }

    /// Queues a packet of `length` bytes. Grants are to come to `home`.
    pub(crate) fn push(
        &mut self,
        frame: T,
        length: usize,
        key: (IpAddr, Priority),
        home: IpAddr,
        now: Time,
    ) {
        let voq = self.voqs.entry(key).or_insert_with(|| Voq::new(key, home, self.random.u16(..)));
        voq.push(frame, length, now);
        self.waiting += 1;
        self.request(key, now);
        self.tick_at = self.tick_at.min(now + self.settings.timeout);
    }

    fn request(&mut self, key: (IpAddr, Priority), now: Time) {
        let Some(voq) = self.voqs.get_mut(&key) else { return };
        let Some(request) = voq.request() else { return };
        self.tasks.push_back(Task::Send(request));
        if !std::mem::replace(&mut voq.is_watched, true) {
            self.watch(Watched::Voq(key), now);
        }
    }

    fn watch(&mut self, watched: Watched, now: Time) {
        let round_trip = self.settings.round_trip.max(Duration::from_nanos(100));
        self.watched.push_back((now + round_trip + round_trip, watched));
    }

    /// Asks again for what may have been lost.
    pub(crate) fn look(&mut self, now: Time) {
        while let Some((_, watched)) = self.watched.pop_front_if(|(at, _)| *at <= now) {
            let stays = match watched {
                Watched::Voq(key) => self.voqs.get_mut(&key).is_some_and(|voq| {
                    if let Some(request) = voq.look() {
                        self.tasks.push_back(Task::Send(request));
                    }
                    voq.is_watched
                }),
                Watched::Demand(stream) => {
                    let Some(demand) = self.demands.get_mut(&stream) else { continue };
                    let (query, stays) = (demand.look(stream.priority), demand.is_watched);
                    if let Some(query) = query {
                        self.send_back(stream, query);
                    }
                    stays
                }
            };
            if stays {
                self.watch(watched, now);
            }
        }
    }

    /// The VoQs of each class that has been used.
    pub(crate) fn snapshot(&self) -> Vec<VoqSnapshot> {
        let mut deepest = PerPriority::<u64>::default();
        for (&(_, priority), voq) in &self.voqs {
            deepest[priority] = deepest[priority].max(voq.depth());
        }
        let all = Priorities::ALL.map(|priority| VoqSnapshot {
            priority,
            depth_bytes: deepest[priority],
            waits: self.waits[priority],
        });
        all.filter(|class| class.depth_bytes > 0 || class.waits != Waits::default()).collect()
    }

    pub(crate) fn look_at(&self) -> Time {
        self.watched.front().map_or(Time::NEVER, |(at, _)| *at)
    }

    /// Takes a grant or a query from the leaf of `destination`.
    pub(crate) fn receive_answer(&mut self, destination: IpAddr, answer: Header, now: Time) {
        let key = (destination, answer.priority);
        let Some(voq) = self.voqs.get_mut(&key) else { return };
        match answer.kind {
            MessageKind::Grant => voq.grant(answer, now),
            MessageKind::Query => return self.tasks.extend(voq.markers(answer).map(Task::Send)),
            _ => return,
        }
        while let Some(task) = voq.pop(self.settings.cell) {
            self.waiting -= 1;
            self.tasks.push_back(task);
        }
        self.request(key, now);
    }

    /// Takes a request, a cell or a marker. Returns false for a cell that is of no use.
    pub(crate) fn receive(
        &mut self,
        stream: Stream,
        delivery: Delivery,
        (header, part): (Header, &[u8]),
        now: Time,
    ) -> bool {
        let is_known = self.demands.get(&stream).is_some_and(|demand| demand.epoch == header.epoch);
        if header.kind == MessageKind::Request && !is_known && self.demands.len() < MOST_DEMANDS {
            self.forget(stream);
            self.demands.insert(stream, Demand::new(header, delivery));
            self.tick_at = self.tick_at.min(now + self.settings.timeout);
        } else if !is_known {
            return header.kind != MessageKind::Cell;
        }
        let mut spare = std::mem::take(&mut self.spare_packets);
        let outcome = self.change(stream, |demand| match header.kind {
            MessageKind::Cell => {
                let is_new = !std::mem::replace(&mut demand.is_watched, true);
                (demand.add_cell(header, part, &mut spare), None, is_new)
            }
            MessageKind::Marker => {
                demand.add_marker(header);
                (true, None, false)
            }
            _ => (true, demand.add_request(header), false),
        });
        self.spare_packets = spare;
        let (is_used, lost_grant, is_to_be_watched) = outcome.unwrap_or_default();
        if let Some(grant) = lost_grant {
            self.send_back(stream, grant);
        }
        if is_to_be_watched {
            self.watch(Watched::Demand(stream), now);
        }
        is_used
    }

    /// Changes a demand, then updates its port's window and delivers the packets that are whole.
    fn change<R>(&mut self, stream: Stream, change: impl FnOnce(&mut Demand) -> R) -> Option<R> {
        let (demand, outlet) =
            (self.demands.get_mut(&stream)?, &mut self.outlets[stream.egress.index()]);
        let before = demand.outstanding();
        let result = change(demand);
        let mut queued = 0;
        while let Some(packet) = demand.next_packet() {
            queued += packet.as_ref().map_or(0, |packet| cost(packet.len()));
            self.tasks.push_back(Task::Deliver(stream, demand.delivery, packet));
        }
        outlet.commit(stream.priority, demand.outstanding() + queued, before);
        if demand.wants_grant() && !std::mem::replace(&mut demand.is_in_line, true) {
            outlet.join(stream);
        }
        Some(result)
    }

    fn forget(&mut self, stream: Stream) {
        if self.change(stream, Demand::abandon).is_some() {
            self.demands.remove(&stream);
            self.outlets[stream.egress.index()].leave(stream);
        }
    }

    /// Says that a delivered frame of `length` bytes has left its port, or has been dropped.
    pub(crate) fn drained(&mut self, port: PortId, priority: Priority, length: usize) {
        self.outlets[port.index()].commit(priority, 0, wire_length(length).into());
    }

    /// Gives the port's next grant if one is due, and returns its class.
    pub(crate) fn grant(&mut self, port: PortId, now: Time) -> Option<Priority> {
        let (stream, most) = (self.outlets[port.index()].next_in_line(now)?, self.settings.grant);
        let ((grant, bytes), is_to_be_watched) = self.change(stream, |demand| {
            let granted = demand.grant(stream.priority, most);
            (granted, !demand.wants_grant() && !std::mem::replace(&mut demand.is_watched, true))
        })?;
        if is_to_be_watched {
            self.watch(Watched::Demand(stream), now);
        }
        self.outlets[port.index()].pace(bytes, now);
        self.send_back(stream, grant);
        Some(stream.priority)
    }

    fn send_back(&mut self, stream: Stream, header: Header) {
        let turn = self.random.u16(..).into();
        self.tasks.push_back(Task::Send(Message {
            from: stream.destination,
            to: stream.leaf,
            header,
            turn,
        }));
    }

    pub(crate) fn grant_at(&self, port: PortId) -> Time {
        self.outlets[port.index()].deadline()
    }

    pub(crate) fn granted_bytes(&self, port: PortId, priority: Priority) -> u64 {
        self.outlets[port.index()].committed(priority)
    }

    pub(crate) fn tick_at(&self) -> Time {
        self.tick_at
    }

    /// Asks again for grants that have not come, gives up on cells, and forgets what is idle.
    pub(crate) fn tick(&mut self, now: Time) {
        if now < self.tick_at {
            return;
        }
        let Scheduled { timeout, watchdog, .. } = self.settings;
        self.voqs.retain(|_, voq| {
            let stalled = now.since(voq.moved_at);
            if voq.is_empty() {
                return stalled < Duration(timeout.0.saturating_mul(4));
            }
            if !voq.is_abandoned(watchdog, now) {
                if stalled >= timeout {
                    self.tasks.push_back(Task::Send(voq.insist()));
                }
                return true;
            }
            for frame in voq.flush() {
                self.waiting -= 1;
                self.tasks.push_back(Task::Flush(frame));
            }
            false
        });
        let mut after = Bound::Unbounded;
        while let Some((&stream, _)) = self.demands.range((after, Bound::Unbounded)).next() {
            if self.change(stream, Demand::tick) == Some(false) {
                self.forget(stream);
            }
            after = Bound::Excluded(stream);
        }
        let is_idle = self.voqs.is_empty() && self.demands.is_empty();
        self.tick_at = if is_idle { Time::NEVER } else { now + timeout };
    }
}
