//! Each part of a lab at its slowest and deepest, over all the stages. Times are picoseconds.

use weir_pipeline::settings::{PortSettings, Settings};
use weir_pipeline::units::{Bytes, Rate};

use crate::setup::{Setup, Stage};
use crate::topology::CableId;

pub(super) struct Worst<'a> {
    /// The time for a byte, and the cable's delay.
    links: Vec<(f64, f64)>,
    /// For a slow receiver, the time for a byte, and the most bytes that wait for it.
    receivers: Vec<Option<(f64, f64)>>,
    /// As each is when its buffer is largest.
    switches: Vec<&'a Settings>,
    first: &'a Setup,
}

pub(super) fn byte_time(rate: Rate) -> f64 {
    8e12 / rate.0 as f64
}

impl<'a> Worst<'a> {
    pub(super) fn new(stages: &'a [Stage]) -> Self {
        let first = &stages[0].setup;
        let mut worst = Self {
            links: vec![(0.0, 0.0); first.links.len()],
            receivers: vec![None; first.nodes.len()],
            switches: first.switches().collect(),
            first,
        };
        let worse = |a: (f64, f64), b: (f64, f64)| (a.0.max(b.0), a.1.max(b.1));
        for Stage { setup, .. } in stages {
            for (worst, link) in worst.links.iter_mut().zip(&setup.links) {
                *worst = worse(*worst, (byte_time(link.speed), link.delay.0 as f64));
            }
            for (node, worst) in worst.receivers.iter_mut().enumerate() {
                let Some(host) = setup.host(node) else { continue };
                let Bytes(backlog) = host.receive_buffer + host.receive_headroom;
                if let Some(rate) = host.receive_rate {
                    *worst =
                        Some(worse(worst.unwrap_or_default(), (byte_time(rate), backlog as f64)));
                }
            }
            for (node, worst) in worst.switches.iter_mut().enumerate() {
                let deeper =
                    setup.switch(node).filter(|switch| switch.buffer.shared > worst.buffer.shared);
                *worst = deeper.unwrap_or(worst);
            }
        }
        worst
    }

    pub(super) fn link(&self, link: usize) -> (f64, f64) {
        self.links[link]
    }

    pub(super) fn receiver(&self, node: usize) -> Option<(f64, f64)> {
        *self.receivers.get(node)?
    }

    pub(super) fn switch(&self, node: usize) -> Option<&'a Settings> {
        self.switches.get(node).copied()
    }

    /// For a cable between two hosts.
    pub(super) fn direct_port(&self, cable: CableId) -> &'a PortSettings {
        &self.first.direct_ports[&cable.link()]
    }

    /// The time for a byte on the slowest link or at the slowest receiver.
    pub(super) fn slowest(&self) -> f64 {
        let places = self.links.iter().chain(self.receivers.iter().flatten());
        places.map(|&(byte_time, _)| byte_time).fold(0.0, f64::max)
    }
}
