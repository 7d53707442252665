//! The LLDP agent (IEEE 802.1AB): when each port transmits, and the neighbours that it knows.

use std::time::{Duration, Instant};

use weir_config::Failure;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::PortId;

use super::Daemon;
use super::channel::Core;
use crate::lldp::{Advertisement, TIME_TO_LIVE};

/// A quarter of the time to live, so that a lost frame does not expire us at a neighbour.
const TX_INTERVAL: Duration = Duration::from_secs(TIME_TO_LIVE as u64 / 4);
/// A new neighbour or a change is answered at once, but no more often than this.
const FAST_TX_INTERVAL: Duration = Duration::from_secs(1);
const MOST_ON_A_PORT: usize = 16;

#[derive(Default)]
pub struct Neighbors(Vec<PortAgent>);

#[derive(Default)]
struct PortAgent {
    /// Each with the time at which it was last heard.
    heard: Vec<(Advertisement, Instant)>,
    /// The last frame that the port sent, and when.
    said: Option<(Vec<u8>, Instant)>,
    has_new_neighbor: bool,
}

impl Neighbors {
    pub(crate) fn iter(&self) -> impl Iterator<Item = (PortId, &Advertisement, Duration)> {
        let ports = PortId::range(self.0.len()).zip(&self.0);
        ports.flat_map(|(id, port)| {
            port.heard.iter().map(move |(neighbor, at)| (id, neighbor, at.elapsed()))
        })
    }
}

impl PortAgent {
    fn hear(&mut self, new: Advertisement, now: Instant) {
        let is_same = |neighbor: &Advertisement| {
            (&neighbor.chassis, &neighbor.port) == (&new.chassis, &new.port)
        };
        if let Some(known) = self.heard.iter_mut().find(|(neighbor, _)| is_same(neighbor)) {
            *known = (new, now);
        } else if self.heard.len() < MOST_ON_A_PORT {
            self.heard.push((new, now));
            self.has_new_neighbor = true;
        }
    }

    fn is_due(&self, frame: &[u8], now: Instant) -> bool {
        self.said.as_ref().is_none_or(|(said, at)| {
            let is_news = self.has_new_neighbor || said != frame;
            now - *at >= if is_news { FAST_TX_INTERVAL } else { TX_INTERVAL }
        })
    }
}

impl Daemon {
    pub(super) fn exchange_lldp(
        &mut self,
        heard: Vec<(PortId, Box<[u8]>)>,
        links_up: &[bool],
    ) -> Result<(), Failure> {
        let now = Instant::now();
        self.neighbors.0.resize_with(links_up.len(), PortAgent::default);
        for (port, frame) in heard {
            match Advertisement::parse(&frame) {
                Ok(neighbor) => self.neighbors.0[port.index()].hear(neighbor, now),
                Err(why) => log::debug!("{}: bad LLDP: {why}", self.slots[port.index()].interface),
            }
        }
        let mut frames = Vec::new();
        for (id, &is_up) in PortId::range(links_up.len()).zip(links_up) {
            let is_on = self.settings().ports[id.index()].lldp;
            let frame = self.lldp_frame(id, if is_on { TIME_TO_LIVE } else { 0 });
            let agent = &mut self.neighbors.0[id.index()];
            agent.heard.retain(|(neighbor, at)| {
                is_up && now - *at < Duration::from_secs(neighbor.time_to_live.into())
            });
            if !is_up {
                agent.said = None;
            } else if !is_on {
                frames.extend(agent.said.take().map(|_| (id, frame)));
            } else if agent.is_due(&frame, now) {
                (agent.said, agent.has_new_neighbor) = (Some((frame.clone(), now)), false);
                frames.push((id, frame));
            }
        }
        self.send_lldp(frames)
    }

    /// Sends LLDPDUs with a time to live of zero, so that neighbours forget this switch at once.
    pub fn send_lldp_shutdown(&mut self) -> Result<(), Failure> {
        let ports =
            PortId::range(self.slots.len()).filter(|id| self.settings().ports[id.index()].lldp);
        self.send_lldp(ports.map(|id| (id, self.lldp_frame(id, 0))).collect())
    }

    /// Does the same on the ports that `new` disables, while they can still send.
    pub(super) fn take_leave(&mut self, new: &Settings) -> Result<(), Failure> {
        let ports = PortId::range(self.slots.len()).zip(&self.settings().ports).zip(&new.ports);
        let leaving = ports.filter(|((_, old), new)| old.lldp && old.is_enabled && !new.is_enabled);
        let frames: Vec<_> = leaving.map(|((id, _), _)| (id, self.lldp_frame(id, 0))).collect();
        for (id, _) in &frames {
            if let Some(agent) = self.neighbors.0.get_mut(id.index()) {
                agent.said = None;
            }
        }
        self.send_lldp(frames)
    }

    fn lldp_frame(&self, id: PortId, time_to_live: u16) -> Vec<u8> {
        let (settings, interface) = (self.settings(), &self.slots[id.index()].interface);
        let port = &settings.ports[id.index()];
        let host_name = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        let host = settings.name.clone().unwrap_or_else(host_name);
        crate::lldp::frame(settings.ports[0].link.mac, &host, interface, port, time_to_live)
    }

    fn send_lldp(&mut self, frames: Vec<(PortId, Vec<u8>)>) -> Result<(), Failure> {
        if frames.is_empty() {
            return Ok(());
        }
        self.channel.call(move |Core { switch, driver }| {
            let now = driver.now();
            for (port, frame) in &frames {
                switch.send_link_frame(driver.dataplane(0).pool(), *port, frame, now);
            }
        })
    }
}
