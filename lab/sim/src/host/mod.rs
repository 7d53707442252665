//! A RoCE host as a state machine, free of I/O like the switch.
//!
//! A host has a `nic` for each of its links, and a `rank` for each job that it is in. A reliable
//! connection has a `source` on one NIC and a `sink` on another.

mod connection;
#[cfg(test)]
mod fixture;
mod frames;
mod nic;
mod pace;
mod probe;
mod queues;
mod rank;
mod receiver;
mod sack;
mod selective;
mod send_times;
mod settings;
mod sink;
mod slots;
mod source;
mod specimen;
mod stream;
mod transfer;

pub(crate) use connection::{Connection, End, Terms};
pub use nic::{HostCounters, Nic};
pub(crate) use probe::Probe;
use rank::Rank;
pub use settings::{DEFAULT_PATH_MTU, HostSettings, PATH_MTUS, Retransmit, least_mtu};
pub use source::SenderState;
pub use stream::Captured;
pub(crate) use stream::{Content, StreamTally, UDP_PORT, readdress, replay_address};
pub use transfer::Transfer;
use weir_classifier::PortTable;
use weir_pipeline::units::{Bytes, PortId, Priorities, Time};
use weir_pipeline::{FramePool, Node, Ring, Room};

/// A model of a RoCEv2 host. It is driven as a [`Node`], and forwards nothing between its ports.
pub struct Host {
    pub nics: Box<[Nic]>,
    ranks: Vec<Rank>,
}

impl Host {
    pub(crate) fn new(settings: &[HostSettings]) -> Self {
        Self { nics: settings.iter().cloned().map(Nic::new).collect(), ranks: Vec::new() }
    }

    pub(crate) fn reconfigure(&mut self, settings: &[HostSettings], storm: Priorities, now: Time) {
        for (nic, settings) in self.nics.iter_mut().zip(settings) {
            nic.reconfigure(settings.clone(), storm, now);
        }
    }

    /// Whether it has traffic of its own still to finish.
    pub(crate) fn has_work(&self) -> bool {
        self.nics.iter().any(Nic::has_work)
    }

    #[inline]
    pub(crate) fn has_news(&self) -> bool {
        self.nics.iter().any(|nic| !nic.news.is_empty())
    }

    /// The watched flows of which an end has finished since the last call.
    pub fn take_news(&mut self) -> impl Iterator<Item = usize> {
        self.nics.iter_mut().flat_map(|nic| nic.news.drain(..))
    }
}

impl<P: FramePool> Node<P> for Host {
    fn table(&self, port: PortId) -> &PortTable {
        &self.nics[port.index()].settings.table
    }

    fn burst(&self, port: PortId) -> Bytes {
        self.nics[port.index()].settings.link.burst
    }

    fn receive(&mut self, pool: &mut P, port: PortId, frame: P::Frame, ring: Ring, now: Time) {
        let nic = &mut self.nics[port.index()];
        nic.receive(pool, frame, ring, now);
        if let Some(rank) = nic.advanced_rank.take() {
            self.advance_rank(rank as usize, now);
        }
    }

    fn transmit(&mut self, pool: &mut P, port: PortId, room: Room, now: Time) -> Option<P::Frame> {
        self.nics[port.index()].run_timers(now);
        self.finish_computing(now);
        self.nics[port.index()].transmit(pool, room, now)
    }

    fn deadline(&self, port: PortId) -> Time {
        self.nics[port.index()].deadline().min(self.computed_at())
    }

    fn next_dirty(&mut self) -> Option<PortId> {
        let port = self.nics.iter_mut().position(|nic| std::mem::take(&mut nic.is_dirty))?;
        Some(PortId(port as u16))
    }

    fn settle(&mut self, port: PortId) {
        let nic = &mut self.nics[port.index()];
        nic.is_dirty |= nic.link.settle();
    }

    fn set_link(&mut self, _: &mut P, port: PortId, up: bool, now: Time) {
        let nic = &mut self.nics[port.index()];
        if std::mem::replace(&mut nic.is_up, up) != up {
            nic.link.reset(now);
            nic.is_dirty = true;
        }
    }
}
