//! The switch: its state, and its implementation of [`Node`].

mod admission;
mod change;
mod control;
mod control_plane;
mod egress;
mod fabric;
mod failover;
mod gateway;
mod ingress;
mod lags;
mod mirrors;
mod own;
mod port;
mod routing;
mod shortcuts;
mod snapshot;
mod taps;
mod traps;
mod trim;

use std::collections::VecDeque;

use control_plane::AttachedKernel;
use fabric::Waiting;
use ingress::Arrival;
use ipnet::IpNet;
use lags::LagState;
use port::{DirtyPorts, SwitchPort};
use routing::TIMER_PORT;
pub use shortcuts::{Forwarded, SHORTCUT_REVIEW, Shortcut};
use slab::Slab;
use taps::Taps;
use weir_classifier::PortTable;

use crate::buffer::{Ledger, PriorityGroupId};
use crate::lag::MemberState;
use crate::mac_table::MacTable;
use crate::policer::Policer;
use crate::queues::Queues;
use crate::router::{Balancer, Neighbors, NextHop, RecentFlows, Routes};
use crate::scheduled::Fabric;
use crate::settings::Settings;
use crate::tap::TapPoint;
use crate::units::{Bytes, Duration, PortId, Priority, Time};
use crate::wire::lacp::Lacpdu;
use crate::wire::link_message::LinkMessage;
use crate::{FramePool, Intake, Node, Ring, Room};

/// Notices that nobody has read are forgotten beyond this many; the counters still have them.
const NOTICE_LIMIT: usize = 256;

/// Something that an operator would want in a log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Notice {
    StormDetected { port: PortId, priority: Priority },
    StormRestored { port: PortId, priority: Priority },
    Member { port: PortId, state: MemberState, was_active: bool },
}

/// A switch whose frames are handles of type `F`.
pub struct Switch<F> {
    settings: Settings,
    ports: Vec<SwitchPort>,
    buffer: Ledger,
    queues: Queues<F>,
    bridge: Bridge,
    router: Router<F>,
    lags: Vec<LagState>,
    kernel: Option<Box<AttachedKernel>>,
    /// When the links' and the LAGs' states are next to be brought up to date.
    review_at: Time,
    /// When a buffer that has a policy is next to be surveyed.
    survey_at: Time,
    /// Whether any class of any port has credits.
    has_credit: bool,
    /// Kept once the switch has been in a scheduled fabric, for what is still on its way.
    fabric: Option<Box<Fabric<Waiting<F>>>>,
    /// For each port, the frames that the switch made itself.
    own_frames: Vec<VecDeque<F>>,
    /// Room in which frames are put together, kept so that making one allocates nothing.
    spare_buffers: Vec<Vec<u8>>,
    shortcuts_version: u64,
    random: fastrand::Rng,
    dirty: DirtyPorts,
    notices: VecDeque<Notice>,
    taps: Taps,
}

/// The state of layer 2 forwarding.
#[derive(Default)]
struct Bridge {
    /// For each flooded frame, how many of its copies are still queued.
    floods: Slab<u16>,
    flood_targets: Vec<PortId>,
    macs: MacTable,
}

/// The state of layer 3 forwarding.
struct Router<F> {
    routes: Routes,
    recent: RecentFlows,
    balancer: Balancer,
    /// Scratch space: the usable hops of one route, and how long a frame would wait for each.
    living: Vec<(NextHop, Duration)>,
    /// The prefixes whose every next hop is dead.
    unreachable: Vec<IpNet>,
    neighbors: Neighbors<(F, Arrival)>,
    /// Rate-limits ICMP errors, as RFC 1812 section 4.3.2.8 asks.
    icmp: Policer,
    /// Rate-limits what the kernel is asked to find, so that a scan cannot fill its table.
    questions: Policer,
}

impl<F> Switch<F> {
    /// A switch with every link up.
    pub fn new(settings: Settings) -> Self {
        let mut switch = Self {
            ports: Vec::new(),
            buffer: Ledger::default(),
            queues: Queues::new(),
            bridge: Bridge::default(),
            router: Router {
                routes: Routes::default(),
                recent: RecentFlows::default(),
                balancer: Balancer::new(settings.seed),
                living: Vec::with_capacity(64),
                unreachable: Vec::new(),
                neighbors: Neighbors::new(),
                icmp: Policer::default(),
                questions: Policer::default(),
            },
            lags: Vec::new(),
            kernel: None,
            review_at: Time::NEVER,
            survey_at: Time::ZERO,
            has_credit: false,
            fabric: None,
            own_frames: Vec::new(),
            spare_buffers: Vec::with_capacity(4),
            shortcuts_version: 0,
            random: fastrand::Rng::with_seed(settings.seed),
            dirty: DirtyPorts::default(),
            taps: Taps::default(),
            notices: VecDeque::with_capacity(NOTICE_LIMIT),
            settings,
        };
        switch.configure(Time::ZERO);
        switch
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn next_notice(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Lends `work` an empty buffer.
    fn with_buffer<T>(&mut self, work: impl FnOnce(&mut Self, &mut Vec<u8>) -> T) -> T {
        let mut buffer = self.spare_buffers.pop().unwrap_or_default();
        buffer.clear();
        let outcome = work(self, &mut buffer);
        self.spare_buffers.push(buffer);
        outcome
    }

    fn notify(&mut self, notice: Notice) {
        if self.notices.len() < NOTICE_LIMIT {
            self.notices.push_back(notice);
        }
    }

    /// Sends XON for every group that may resume.
    #[inline(always)]
    fn resume_peers(&mut self, now: Time) {
        self.buffer.resume(|group| {
            self.ports[group.port.index()].link.set_xoff(group.priority, false, now);
            self.dirty.add(group.port);
        });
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
            Ring::Data(priority) => {
                self.watch(pool, &frame, (port, Some(priority)), TapPoint::Received, now);
                self.receive_data(pool, port.with(priority), frame, now);
            }
            Ring::Control => {
                self.show(pool, &frame, (port, None), TapPoint::Received, now);
                let head = pool.head(&frame);
                if let Some(message) = LinkMessage::parse(head) {
                    self.receive_link_message(pool, port, message, now);
                } else if let Some(pdu) = Lacpdu::parse(head) {
                    self.receive_lacp(pool, port, pdu, now);
                } else {
                    self.receive_control(port, head, now);
                }
                pool.free(frame);
            }
        }
    }

    #[inline]
    fn transmit(&mut self, pool: &mut P, port: PortId, room: Room, now: Time) -> Option<P::Frame> {
        if port == TIMER_PORT {
            self.expire_awaited(pool, now);
            if self.review_at <= now {
                self.review(pool, now);
            }
        }
        if self.fabric.is_some() {
            self.run_fabric(pool, port, now);
        }
        let (frame, priority) = self.next_frame(pool, port, room, now)?;
        self.watch(pool, &frame, (port, priority), TapPoint::Sent, now);
        self.ports[port.index()].count_sent(pool.length(&frame));
        Some(frame)
    }

    #[inline(always)]
    fn deadline(&self, id: PortId) -> Time {
        let (port, backlog) = (&self.ports[id.index()], self.queues.backlog(id));
        let has_own = !self.own_frames[id.index()].is_empty();
        let deadline = port.deadline(&self.settings.ports[id.index()], backlog, has_own);
        let deadline = match &self.fabric {
            Some(fabric) if id == TIMER_PORT => {
                deadline.min(fabric.grant_at(id)).min(fabric.tick_at()).min(fabric.look_at())
            }
            Some(fabric) => deadline.min(fabric.grant_at(id)),
            None => deadline,
        };
        if id == TIMER_PORT {
            deadline.min(self.router.neighbors.deadline()).min(self.review_at)
        } else {
            deadline
        }
    }

    #[inline]
    fn next_dirty(&mut self) -> Option<PortId> {
        self.dirty.pop()
    }

    fn set_link(&mut self, pool: &mut P, id: PortId, up: bool, now: Time) {
        self.ports[id.index()].is_plugged = up;
        self.update_carrier(pool, id, now);
    }

    #[inline]
    fn as_switch(&mut self) -> Option<&mut Switch<P::Frame>> {
        Some(self)
    }

    #[inline]
    fn settle(&mut self, port: PortId) {
        if self.has_credit && self.ports[port.index()].link.settle() {
            self.dirty.add(port);
        }
    }

    #[inline]
    fn caught_up(&mut self, port: PortId, now: Time) {
        self.ports[port.index()].time_arrivals(&self.settings.ports[port.index()].link, now);
    }

    fn intake(&self, port: PortId, priority: Priority) -> Intake {
        let usage = self.buffer.usage(port.with(priority));
        Intake {
            frames: self.ports[port.index()].classes[priority].ingress.rx_frames,
            held: Bytes(usage.reserved_used_bytes + usage.shared_used_bytes),
        }
    }

    #[inline]
    fn headroom_chunks_used(&self, port: PortId) -> u64 {
        let used = |priority| self.buffer.headroom_chunks_used(PriorityGroupId { port, priority });
        self.settings.ports[port.index()].priorities.map(used).sum()
    }
}
