//! The switch: its state, and its face as a [`Node`].

mod control;
mod egress;
mod gateway;
mod ingress;
mod port;
mod routing;
mod snapshot;

use std::collections::VecDeque;

use slab::Slab;
use weir_classifier::PortTable;

use crate::buffer::{Buffer, GroupId};
use crate::counters::DropReason;
use crate::mac_table::MacTable;
use crate::queues::Queues;
use crate::router::{Neighbors, Routes};
use crate::settings::Settings;
use crate::units::{Bytes, PortId, Priorities, Priority, Time};
use crate::{FramePool, Node, Ring, Room};
use ingress::Arrival;
use port::{Port, Stirred};
use routing::TIMER_PORT;

/// Notices that nobody has read are forgotten beyond this many; the counters still have them.
const NOTICE_LIMIT: usize = 256;

/// Something that an operator would want in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    StormDetected { port: PortId, priority: Priority },
    StormRestored { port: PortId, priority: Priority },
}

/// A switch whose frames are handles of type `F`.
pub struct Switch<F> {
    settings: Settings,
    ports: Vec<Port>,
    buffer: Buffer,
    queues: Queues<F>,
    /// For each flooded frame, how many of its copies are still queued.
    floods: Slab<u16>,
    flood_targets: Vec<PortId>,
    macs: MacTable,
    routes: Routes,
    neighbors: Neighbors<(F, Arrival)>,
    /// For each port, the frames that the switch made itself.
    own_frames: Vec<VecDeque<F>>,
    icmp_spent_until: Time,
    random: fastrand::Rng,
    stirred: Stirred,
    notices: VecDeque<Notice>,
}

impl<F> Switch<F> {
    /// A switch with every link up.
    pub fn new(settings: Settings) -> Self {
        let count = settings.ports.len();
        let mut switch = Self {
            ports: settings.ports.iter().map(Port::new).collect(),
            buffer: Buffer::default(),
            queues: Queues::new(count),
            floods: Slab::new(),
            flood_targets: Vec::with_capacity(count),
            macs: MacTable::default(),
            routes: Routes::default(),
            neighbors: Neighbors::new(),
            own_frames: (0..count).map(|_| VecDeque::new()).collect(),
            icmp_spent_until: Time::ZERO,
            random: fastrand::Rng::with_seed(settings.seed),
            stirred: Stirred::new(count),
            notices: VecDeque::with_capacity(NOTICE_LIMIT),
            settings,
        };
        switch.configure(Time::ZERO);
        switch
    }

    /// Changes the settings, and keeps what is queued and counted. The ports and the cell size must
    /// be the same as before.
    pub fn reconfigure(&mut self, settings: Settings, now: Time) {
        assert_eq!(settings.ports.len(), self.ports.len(), "the ports cannot change");
        assert_eq!(settings.buffer.cell, self.settings.buffer.cell, "the cell cannot change");
        self.settings = settings;
        self.configure(now);
    }

    fn configure(&mut self, now: Time) {
        self.buffer.configure(&self.settings);
        self.macs.configure(&self.settings.macs);
        self.routes = Routes::new(&self.settings.routing);
        self.neighbors.set_fixed(&self.settings.routing.neighbors);
        for id in PortId::range(self.ports.len()) {
            self.ports[id.index()].configure(&self.settings.ports[id.index()], &self.buffer, now);
            self.stirred.add(id);
        }
        self.resume_peers(now);
    }

    /// Sizes the tables for `frames` queued at once, so that forwarding allocates nothing.
    pub fn preallocate(&mut self, frames: usize) {
        let in_use = self.settings.ports.iter().flat_map(|port| port.priorities).collect();
        self.queues.preallocate(frames, in_use);
        self.floods.reserve(frames);
        self.macs.preallocate();
        self.ports.iter_mut().for_each(|port| port.preallocate(in_use));
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Sends XON for every group that may resume.
    #[inline]
    fn resume_peers(&mut self, now: Time) {
        self.buffer.resume(|group| {
            self.ports[group.port.index()].link.hold_peer(group.priority, false, now);
            self.stirred.add(group.port);
        });
    }

    fn refuse<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        at: GroupId,
        reason: DropReason,
    ) {
        self.count_drop(at.port, at.priority, reason);
        pool.free(frame);
    }

    #[inline]
    fn count_drop(&mut self, port: PortId, priority: Priority, reason: DropReason) {
        self.ports[port.index()].drops[priority].add(reason, 1);
    }
}

impl<P: FramePool> Node<P> for Switch<P::Frame> {
    #[inline]
    fn table(&self, port: PortId) -> &PortTable {
        &self.settings.ports[port.index()].table
    }

    #[inline]
    fn burst(&self, port: PortId) -> Bytes {
        self.settings.ports[port.index()].link.burst
    }

    #[inline]
    fn receive(&mut self, pool: &mut P, port: PortId, frame: P::Frame, ring: Ring, now: Time) {
        let counters = &mut self.ports[port.index()].counters;
        counters.rx_frames += 1;
        counters.rx_bytes += pool.length(&frame) as u64;
        match ring {
            Ring::Data(priority) => self.receive_data(pool, GroupId { port, priority }, frame, now),
            Ring::Control => {
                self.receive_control(port, pool.head(&frame), now);
                pool.free(frame);
            }
        }
    }

    #[inline]
    fn transmit(&mut self, pool: &mut P, port: PortId, room: Room, now: Time) -> Option<P::Frame> {
        if port == TIMER_PORT {
            self.expire_awaited(pool, now);
        }
        let frame = self.next_frame(pool, port, room, now)?;
        self.ports[port.index()].count_sent(pool.length(&frame));
        Some(frame)
    }

    #[inline]
    fn deadline(&self, id: PortId) -> Time {
        let (port, backlog) = (&self.ports[id.index()], self.queues.backlog(id));
        let has_own = !self.own_frames[id.index()].is_empty();
        let deadline = port.deadline(&self.settings.ports[id.index()], backlog, has_own);
        if id == TIMER_PORT { deadline.min(self.neighbors.deadline()) } else { deadline }
    }

    #[inline]
    fn next_stirred(&mut self) -> Option<PortId> {
        self.stirred.pop()
    }

    fn set_link(&mut self, pool: &mut P, id: PortId, up: bool, now: Time) {
        let port = &mut self.ports[id.index()];
        if std::mem::replace(&mut port.up, up) == up {
            return;
        }
        port.link.reset(now);
        self.stirred.add(id);
        if !up {
            self.macs.forget_port(id);
            let priority = Priority::new(self.settings.ports[id.index()].table.default);
            while let Some(frame) = self.own_frames[id.index()].pop_front() {
                self.count_drop(id, priority, DropReason::LinkDown);
                pool.free(frame);
            }
            self.flush(pool, id, Priorities::ALL, DropReason::LinkDown, now);
        }
    }

    #[inline]
    fn headroom_chunks_used(&self, port: PortId) -> u64 {
        let used = |priority| self.buffer.headroom_chunks_used(GroupId { port, priority });
        self.settings.ports[port.index()].priorities.map(used).sum()
    }
}
