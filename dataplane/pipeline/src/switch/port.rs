//! The state of one switch port.

use super::lags::Member;
use crate::FramePool;
use crate::buffer::{Ledger, PriorityGroupId};
use crate::buffer_policy::Threshold;
use crate::counters::{
    Delays, DropReason, Drops, EgressCounters, IngressCounters, PortCounters, Waits,
};
use crate::keepalive::Keepalive;
use crate::kernel::Trap;
use crate::link::Transmitter;
use crate::policer::Policer;
use crate::scheduler::ClassScheduler;
use crate::settings::{LinkSettings, PortSettings};
use crate::units::{Bytes, PerPriority, PortId, Priorities, Priority, Time};
use crate::watchdog::PortWatchdog;
use crate::wire::ethernet::{LINE_OVERHEAD, Mac};

/// What one class has done on a port.
#[derive(Default)]
pub(super) struct PortClass {
    pub(super) ingress: IngressCounters,
    pub(super) egress: EgressCounters,
    pub(super) delays: Delays,
    pub(super) waits: Waits,
    pub(super) drops: Option<Box<Drops>>,
}

impl PortClass {
    #[inline]
    pub(super) fn count_sent(&mut self, frames: u64, bytes: u64, waited_nanos: u64) {
        self.egress.tx_frames += frames;
        self.egress.tx_bytes += bytes;
        self.delays.record(waited_nanos, frames);
        self.waits.add(waited_nanos, frames);
    }

    pub(super) fn count_drops(&mut self, reason: DropReason, frames: u64) {
        self.drops.get_or_insert_default().add(reason, frames);
    }
}

pub(super) struct SwitchPort {
    pub(super) up: bool,
    /// Whether its driver says that the link is up.
    pub(super) is_plugged: bool,
    /// Whether it is plugged and enabled.
    pub(super) has_carrier: bool,
    /// Why it takes no data frames, if it takes none.
    pub(super) refusal: Option<DropReason>,
    /// The priorities that `hold` keeps it from sending.
    pub(super) held: Priorities,
    /// What the MAC table calls it: itself, or its LAG's first member.
    pub(super) bridge_port: PortId,
    pub(super) member: Option<Box<Member>>,
    /// For frames to the kernel, and for those from it.
    pub(super) policers: Box<[[Policer; Trap::COUNT]; 2]>,
    /// The kernel's frames in each class's queue.
    pub(super) kernel_frames: PerPriority<u16>,
    pub(super) keepalive: Option<Box<Keepalive>>,
    pub(super) link: Transmitter,
    pub(super) scheduler: ClassScheduler,
    pub(super) watchdog: PortWatchdog,
    /// The input FIFO whose head is on the line. Its next frame waits until that has left.
    pub(super) serving_fifo: Option<PriorityGroupId>,
    pub(super) egress_limits: PerPriority<Option<Threshold>>,
    /// When the line would have carried the frames that the driver forwarded by itself.
    late_arrivals_end: Time,
    pub(super) counters: PortCounters,
    pub(super) classes: PerPriority<PortClass>,
    pub(super) flapping_mac: Option<Mac>,
    pub(super) lossy_roce_dscp: PerPriority<Option<u8>>,
    /// A bit for each port that lossless frames from this one have been queued for.
    pub(super) destinations: [u64; 8],
    /// Whether the router has told this link its addresses since it came up or they changed.
    pub(super) is_announced: bool,
    /// LLDP frames that the daemon has yet to fetch.
    pub(super) lldp_frames: Vec<Box<[u8]>>,
    /// The line bytes received when the driver last caught up, and the earliest that they can
    /// have ended at the link's speed.
    arrivals: (u64, Time),
}

impl SwitchPort {
    pub(super) fn new(settings: &PortSettings, now: Time) -> Self {
        Self {
            up: settings.is_enabled,
            is_plugged: true,
            has_carrier: settings.is_enabled,
            refusal: None,
            held: Priorities::NONE,
            bridge_port: PortId(0),
            member: None,
            policers: Box::default(),
            kernel_frames: PerPriority::default(),
            keepalive: None,
            link: Transmitter::new(settings.link, now),
            scheduler: ClassScheduler::default(),
            watchdog: PortWatchdog::default(),
            serving_fifo: None,
            egress_limits: PerPriority::default(),
            counters: PortCounters::default(),
            classes: PerPriority::default(),
            flapping_mac: None,
            lossy_roce_dscp: PerPriority::default(),
            destinations: [0; 8],
            late_arrivals_end: Time::ZERO,
            is_announced: false,
            lldp_frames: Vec::new(),
            arrivals: (0, Time::ZERO),
        }
    }

    pub(super) fn configure(&mut self, settings: &PortSettings, buffer: &Ledger, now: Time) {
        let classes = &settings.classes;
        self.link.reconfigure(settings.link, now);
        match (&mut self.keepalive, settings.keepalive) {
            (Some(keepalive), Some(interval)) if keepalive.interval != interval => {
                keepalive.interval = interval;
                keepalive.repeat(now);
            }
            (Some(_), Some(_)) => {}
            (_, interval) => {
                self.keepalive = interval.map(|interval| Keepalive::new(interval, now).into());
                self.up = self.has_carrier;
            }
        }
        (self.arrivals.1, self.late_arrivals_end) = (Time::ZERO, Time::ZERO);
        let held = if settings.is_held { Priorities::ALL } else { Priorities::NONE };
        if std::mem::replace(&mut self.held, held) != held {
            self.link.rest();
        }
        self.scheduler.configure(&PerPriority::from_fn(|priority| classes[priority].service));
        self.watchdog.configure(settings);
        self.egress_limits = PerPriority::from_fn(|priority| {
            classes[priority].egress_limit.map(|limit| buffer.threshold(limit))
        });
        if !settings.obey_pause {
            let ignored = Priorities::ALL.without(settings.obey_pfc);
            for priority in ignored {
                self.link.pause(priority, 0, now);
            }
        }
    }

    pub(super) fn set_refusal(&mut self, settings: &PortSettings) {
        let is_detached = self.member.as_ref().is_some_and(|member| !member.is_attached);
        self.refusal = (!settings.is_enabled)
            .then_some(DropReason::PortDisabled)
            .or(settings.is_mirror.then_some(DropReason::MirrorPort))
            .or(is_detached.then_some(DropReason::LagInactive));
    }

    pub(super) fn preallocate(&mut self, priorities: Priorities) {
        for priority in Priorities::ALL {
            self.classes[priority].drops.get_or_insert_default();
        }
        for priority in priorities {
            self.classes[priority].delays.preallocate();
        }
    }

    /// Sees whether the frames since the last call could have come at the link's speed. They get
    /// all the time in between, so a stall of our own is never held against the peer.
    #[inline]
    pub(super) fn time_arrivals(&mut self, link: &LinkSettings, now: Time) {
        let bytes = self.counters.rx_bytes + self.counters.rx_frames * LINE_OVERHEAD as u64;
        let (before, mut ends) = self.arrivals;
        if bytes > before && link.paced && ends > Time::ZERO {
            ends = ends + link.line_speed.time_for(Bytes(bytes - before));
            let peak = &mut self.counters.rx_ahead_peak_ns;
            *peak = ends.since(now).as_nanos().max(*peak);
        }
        self.arrivals = (bytes, ends.max(now));
    }

    /// Keeps bytes that are counted late out of [`Self::time_arrivals`], and times them apart.
    pub(super) fn add_late_arrivals(&mut self, link: &LinkSettings, bytes: u64) {
        self.arrivals.0 += bytes;
        if link.paced {
            self.late_arrivals_end =
                self.late_arrivals_end + link.line_speed.time_for(Bytes(bytes));
        }
    }

    /// They had all come by `after`, and the next will have come since `before`.
    pub(super) fn time_late_arrivals(&mut self, [before, after]: [Time; 2]) {
        if self.late_arrivals_end > after {
            let ahead = self.late_arrivals_end.since(after) + self.arrivals.1.since(after);
            let peak = &mut self.counters.rx_ahead_peak_ns;
            *peak = ahead.as_nanos().max(*peak);
        }
        self.late_arrivals_end = self.late_arrivals_end.max(before);
    }

    pub(super) fn clear_evidence(&mut self) {
        self.link.clear_peaks();
        self.destinations = [0; 8];
        (self.counters.rx_ahead_peak_ns, self.arrivals.1) = (0, Time::ZERO);
        self.late_arrivals_end = Time::ZERO;
        (self.flapping_mac, self.lossy_roce_dscp) = (None, PerPriority::default());
    }

    pub(super) fn clear_peaks(&mut self, depth: impl Fn(Priority) -> u64) {
        for priority in Priorities::ALL {
            self.classes[priority].egress.depth_peak_bytes = depth(priority);
        }
        self.clear_delays();
    }

    pub(super) fn clear_delays(&mut self) {
        for priority in Priorities::ALL {
            self.classes[priority].delays.clear();
        }
    }

    #[inline]
    pub(super) fn add_destination(&mut self, egress: PortId) {
        self.destinations[egress.index() / 64 % 8] |= 1 << (egress.0 % 64);
    }

    pub(super) fn has_destination(&self, egress: PortId) -> bool {
        self.destinations[egress.index() / 64 % 8] >> (egress.0 % 64) & 1 == 1
    }

    /// The PFC frame that is due, if any.
    #[inline]
    pub(super) fn pause_frame<P: FramePool>(
        &mut self,
        pool: &mut P,
        now: Time,
    ) -> Option<P::Frame> {
        let frame = self.link.pause_frame(pool, now)?;
        self.counters.generated_frames += 1;
        self.counters.pfc_frames_sent += 1;
        Some(frame)
    }

    #[inline]
    pub(super) fn count_sent(&mut self, length: usize) {
        self.counters.tx_frames += 1;
        self.counters.tx_bytes += length as u64;
        self.counters.tx_wire_bytes += u64::from(self.link.wire_length(length));
    }

    #[inline(always)]
    pub(super) fn deadline(
        &self,
        settings: &PortSettings,
        backlog: Priorities,
        has_own: bool,
    ) -> Time {
        let line = if self.serving_fifo.is_some() || has_own {
            self.link.free_at()
        } else if self.up {
            self.link.deadline(backlog.without(self.held))
        } else {
            Time::NEVER
        };
        let line = if self.up { line.min(self.link.unpaced_pause_at()) } else { line };
        let line = match &self.keepalive {
            Some(keepalive) if self.has_carrier => {
                keepalive.deadline(self.link.free_at()).min(line)
            }
            _ => line,
        };
        let storm = self.watchdog.next_change(settings, &self.link, backlog);
        storm.map_or(line, |(at, _)| at.min(line))
    }
}

/// The ports whose deadlines may have come closer, each listed once.
#[derive(Default)]
pub(super) struct DirtyPorts {
    ports: Vec<PortId>,
    is_listed: Vec<bool>,
}

impl DirtyPorts {
    pub(super) fn grow(&mut self, ports: usize) {
        self.ports.reserve(ports);
        self.is_listed.resize(ports, false);
    }

    #[inline]
    pub(super) fn add(&mut self, port: PortId) {
        if !std::mem::replace(&mut self.is_listed[port.index()], true) {
            self.ports.push(port);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<PortId> {
        let port = self.ports.pop()?;
        self.is_listed[port.index()] = false;
        Some(port)
    }
}
