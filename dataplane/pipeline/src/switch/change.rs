//! Changes a switch's settings and its set of ports while it holds frames.

use std::collections::VecDeque;

use super::Switch;
use super::port::SwitchPort;
use crate::FramePool;
use crate::counters::DropReason;
use crate::scheduled::Fabric;
use crate::settings::{PortSettings, Queueing, Settings};
use crate::units::{PerPriority, PortId, Priorities, Time};

impl<F> Switch<F> {
    /// Takes new settings, keeps what is queued and counted, and returns the old ones. Ports may be
    /// added at the end. The cell size must be the same as before.
    pub fn reconfigure(&mut self, settings: Settings, now: Time) -> Settings {
        assert!(settings.ports.len() >= self.ports.len(), "a port keeps its place");
        assert_eq!(settings.buffer.cell, self.settings.buffer.cell, "the cell cannot change");
        let old = std::mem::replace(&mut self.settings, settings);
        self.configure(now);
        let (before, after) = (&old.routing, &self.settings.routing);
        if (before.mac, &before.gateways) != (after.mac, &after.gateways) {
            for port in &mut self.ports {
                port.is_announced = false;
            }
        }
        for (id, (old, new)) in
            PortId::range(old.ports.len()).zip(old.ports.iter().zip(&self.settings.ports))
        {
            if old.vlan != new.vlan {
                self.bridge.macs.forget_port(id);
            }
        }
        self.tell_kernel_of_links();
        if old.queueing == Queueing::InputFifo && self.settings.queueing != Queueing::InputFifo {
            let open = |id| {
                Priorities::ALL
                    .filter(|&priority| self.closed_reason(id, priority).is_none())
                    .collect()
            };
            let open: Vec<_> = PortId::range(self.ports.len()).map(open).collect();
            self.queues.dissolve_fifos(&open);
        }
        old
    }

    pub(super) fn configure(&mut self, now: Time) {
        let count = self.settings.ports.len();
        let added = self.settings.ports[self.ports.len()..].iter();
        self.ports.extend(added.map(|port| SwitchPort::new(port, now)));
        self.own_frames.resize_with(count, VecDeque::new);
        self.bridge.flood_targets.reserve(count);
        self.queues.grow(count);
        self.queues.set_output_fifo(self.settings.queueing == Queueing::OutputFifo, now);
        self.dirty.grow(count);
        self.router.recent.resize(count);

        self.buffer.configure(&self.settings);
        self.bridge.macs.configure(&self.settings.macs, count);

        self.router.neighbors.set_fixed(&self.settings.routing.neighbors);
        for id in PortId::range(count) {
            self.ports[id.index()].configure(&self.settings.ports[id.index()], &self.buffer, now);
            self.dirty.add(id);
        }
        self.configure_lags(now);
        self.taps.has_mirrors = !self.settings.mirrors.is_empty();
        let is_stale = |(port, settings): (&SwitchPort, &PortSettings)| {
            port.has_carrier != (port.is_plugged && settings.is_enabled) && !settings.is_removed
        };
        if self.ports.iter().zip(&self.settings.ports).any(is_stale) {
            self.review_by(now);
        }
        self.reroute(now);
        self.has_credit =
            self.settings.ports.iter().any(|port| port.link.credits != PerPriority::default());
        if let Some(scheduled) = self.settings.scheduled {
            self.fabric.get_or_insert_with(|| Fabric::new(scheduled, self.settings.seed).into());
        }
        if let Some(fabric) = &mut self.fabric {
            fabric.configure(self.settings.scheduled, &self.settings.ports);
        }
        self.resume_peers(now);
    }

    /// Sizes the tables for `frames` queued at once, so that forwarding allocates nothing.
    pub fn preallocate(&mut self, frames: usize) {
        let in_use = self.settings.ports.iter().flat_map(|port| port.priorities).collect();
        self.queues.preallocate(frames, in_use);
        self.bridge.floods.reserve(frames.saturating_sub(self.bridge.floods.len()));
        self.bridge.macs.preallocate();
        for port in &mut self.ports {
            port.preallocate(in_use);
        }
    }

    /// Drops what waits for a port whose link is down, or that the settings have removed.
    pub(super) fn close<P: FramePool<Frame = F>>(&mut self, pool: &mut P, id: PortId, now: Time) {
        if self.ports[id.index()].member.is_none() {
            self.bridge.macs.forget_port(id);
        }
        let priority = self.default_priority(id);
        let reason = self.closed_reason(id, priority).unwrap_or(DropReason::LinkDown);
        while let Some(frame) = self.own_frames[id.index()].pop_front() {
            self.refuse(pool, frame, id.with(priority), reason, now);
        }
        self.flush(pool, id, Priorities::ALL, reason, now);
    }
}
