//! The state of one switch port.

use hdrhistogram::Histogram;

use crate::buffer::{Buffer, GroupId, Threshold};
use crate::counters::{Drops, EgressCounters, IngressCounters, PortCounters};
use crate::link::Transmitter;
use crate::scheduler::ClassScheduler;
use crate::settings::PortSettings;
use crate::units::{PerPriority, PortId, Priorities, Priority, Time};
use crate::watchdog::PortWatchdog;
use crate::wire::ethernet::wire_length;

const DELAY_DIGITS: u8 = 2;
/// Longer delays are recorded as this.
const LONGEST_DELAY_NANOS: u64 = 1000 * 1_000_000_000;

pub(super) struct Port {
    pub(super) up: bool,
    pub(super) link: Transmitter,
    pub(super) scheduler: ClassScheduler,
    pub(super) watchdog: PortWatchdog,
    /// The input FIFO whose head is on the line. Its next frame waits until that has left.
    pub(super) serving_fifo: Option<GroupId>,
    pub(super) egress_limits: PerPriority<Option<Threshold>>,
    pub(super) counters: PortCounters,
    pub(super) ingress: PerPriority<IngressCounters>,
    pub(super) egress: PerPriority<EgressCounters>,
    pub(super) drops: Box<PerPriority<Drops>>,
    pub(super) delays: PerPriority<Option<Histogram<u64>>>,
}

impl Port {
    pub(super) fn new(settings: &PortSettings) -> Self {
        Self {
            up: true,
            link: Transmitter::new(settings.link),
            scheduler: ClassScheduler::default(),
            watchdog: PortWatchdog::default(),
            serving_fifo: None,
            egress_limits: PerPriority::default(),
            counters: PortCounters::default(),
            ingress: PerPriority::default(),
            egress: PerPriority::default(),
            drops: Box::default(),
            delays: PerPriority::default(),
        }
    }

    pub(super) fn configure(&mut self, settings: &PortSettings, buffer: &Buffer, now: Time) {
        let classes = &settings.classes;
        self.link.reconfigure(settings.link);
        self.scheduler.configure(&PerPriority::from_fn(|priority| classes[priority].service));
        self.watchdog.configure(settings);
        self.egress_limits = PerPriority::from_fn(|priority| {
            classes[priority].egress_limit.map(|limit| buffer.threshold(limit))
        });
        if !settings.obey_pause {
            let ignored = Priorities::ALL.without(settings.obey_pfc);
            ignored.for_each(|priority| self.link.pause(priority, 0, now));
        }
    }

    pub(super) fn preallocate(&mut self, priorities: Priorities) {
        for priority in priorities {
            self.delays[priority] = self.delays[priority]
                .take()
                .or_else(|| Histogram::new_with_max(LONGEST_DELAY_NANOS, DELAY_DIGITS).ok());
        }
    }

    #[inline]
    pub(super) fn record_delay(&mut self, priority: Priority, nanos: u64) {
        let delays = &mut self.delays[priority];
        if delays.is_none() {
            *delays = Histogram::new(DELAY_DIGITS).ok();
        }
        if let Some(delays) = delays {
            // In range or able to grow, so this cannot fail.
            let _ = delays.record(nanos.min(LONGEST_DELAY_NANOS));
        }
    }

    #[inline]
    pub(super) fn count_sent(&mut self, length: usize) {
        self.counters.tx_frames += 1;
        self.counters.tx_bytes += length as u64;
        self.counters.tx_wire_bytes += u64::from(wire_length(length));
    }

    #[inline]
    pub(super) fn deadline(
        &self,
        settings: &PortSettings,
        backlog: Priorities,
        has_own: bool,
    ) -> Time {
        let line = if self.serving_fifo.is_some() || has_own {
            self.link.free_at()
        } else if self.up {
            self.link.deadline(backlog)
        } else {
            Time::NEVER
        };
        let storm = self.watchdog.next_change(settings, &self.link, backlog);
        storm.map_or(line, |(at, _)| at.min(line))
    }
}

/// The ports whose deadlines may have come closer, each listed once.
pub(super) struct Stirred {
    ports: Vec<PortId>,
    is_listed: Vec<bool>,
}

impl Stirred {
    pub(super) fn new(ports: usize) -> Self {
        Self { ports: Vec::with_capacity(ports), is_listed: vec![false; ports] }
    }

    #[inline]
    pub(super) fn add(&mut self, port: PortId) {
        if !std::mem::replace(&mut self.is_listed[port.index()], true) {
            self.ports.push(port);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self) -> Option<PortId> {
        self.ports.pop().inspect(|port| self.is_listed[port.index()] = false)
    }
}
