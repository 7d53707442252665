//! The half of a node's driver that moves frames. It never blocks.

use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use weir_pipeline::memory::QueuePlan;
use weir_pipeline::units::PortId;
use weir_pipeline::{Ring, Room};

use crate::cut_through::Arrays;
use crate::gate::Meter;
use crate::rings::{Kicker, PortRings, Receiver, Remains, RxRing, UmemFrame, UmemPool};

/// Whether a port's link is up. The port manager sets it from netlink, and the dataplane sooner if
/// a frame arrives.
pub(crate) type Carrier = Arc<AtomicBool>;

/// What the dataplane needs of a port to move its frames.
pub(crate) struct DataplanePort {
    pub(crate) rings: PortRings,
    pub(crate) carrier: Carrier,
}

pub struct Dataplane {
    /// None where a port was removed.
    ports: Vec<Option<DataplanePort>>,
    pool: UmemPool,
    /// Only in NIC mode: the gate's meter for the port that faces local programs.
    pub(crate) meter: Option<(PortId, Meter)>,
    /// Only in a switch that may cut through.
    pub(crate) arrays: Option<Arc<Arrays>>,
}

/// One step of a change that a [`crate::PortManager`] has prepared.
pub struct Step(pub(crate) Action);

pub(crate) enum Action {
    Refit(Vec<Refit>),
    /// XDP now redirects to the larger rings, so the ones that they replace can be drained.
    Promote,
    /// The removed ports' sockets are closed, so their chunks are ours again.
    Reclaim(Vec<Remains>),
}

pub(crate) enum Refit {
    Add(PortId, Box<DataplanePort>),
    Remove(PortId),
    Extend(PortId, Extension),
}

#[derive(Default)]
pub(crate) struct Extension {
    /// More or larger rings, each with its RX queue.
    pub(crate) rings: Vec<(usize, RxRing)>,
    pub(crate) queues: Vec<Receiver>,
    /// The new plan of each of the port's queues, old ones included.
    pub(crate) plans: Vec<QueuePlan>,
}

/// The rings that a step has retired. Closing them is slow, so the port manager does it.
#[derive(Default)]
pub struct Spent {
    pub(crate) ports: Vec<PortRings>,
    pub(crate) rings: Vec<RxRing>,
}

impl Dataplane {
    pub(crate) fn new(pool: UmemPool, arrays: Option<Arc<Arrays>>) -> Self {
        Self { ports: Vec::new(), pool, meter: None, arrays }
    }

    pub fn set_meter(&mut self, port: PortId, meter: Meter) {
        self.meter = Some((port, meter));
    }

    #[inline]
    pub fn pool(&mut self) -> &mut UmemPool {
        &mut self.pool
    }

    #[inline]
    pub(crate) fn port_count(&self) -> usize {
        self.ports.len()
    }

    #[inline]
    pub(crate) fn is_up(&self, port: PortId) -> bool {
        self.ports[port.index()].as_ref().is_some_and(|port| port.carrier.load(Ordering::Relaxed))
    }

    /// Marks the link up because a frame came: netlink may take a second to announce the carrier.
    pub(crate) fn presume_up(&self, port: PortId) {
        if let Some(port) = &self.ports[port.index()] {
            port.carrier.store(true, Ordering::Relaxed);
        }
    }

    /// Hands over the frames that have come, control frames first. Returns whether there were any.
    #[inline]
    pub fn receive(
        &mut self,
        port: PortId,
        budget: usize,
        mut deliver: impl FnMut(&mut UmemPool, UmemFrame, Ring),
    ) -> bool {
        let Some(port) = &mut self.ports[port.index()] else { return false };
        let receivers = port.rings.receivers.iter_mut();
        receivers
            .map(|receiver| receiver.receive(&mut self.pool, budget, &mut deliver))
            .sum::<usize>()
            > 0
    }

    /// Tops the port's fill rings up to their fill depth, less the chunks held in PFC headroom.
    #[inline]
    pub fn refill(&mut self, port: PortId, in_headroom: u64) {
        let Some(DataplanePort { rings, .. }) = &mut self.ports[port.index()] else { return };
        for receiver in &mut rings.receivers {
            receiver.refill(&mut self.pool, in_headroom);
        }
    }

    /// What [`Self::stage`] can take, if at most `burst` bytes of data are to wait in the TX ring.
    #[inline]
    pub(crate) fn room(&self, port: PortId, burst: u64) -> Option<Room> {
        // A removed port sends nothing, but its timers must still run.
        let port = self.ports[port.index()].as_ref();
        port.map_or(Some(Room::PauseOnly), |port| port.rings.sender.room(burst))
    }

    #[inline]
    pub fn stage(&mut self, port: PortId, frame: UmemFrame) {
        let port = self.ports[port.index()].as_mut().expect("a removed port is down");
        port.rings.sender.stage(&self.pool, frame);
    }

    /// Sends what is staged. Returns whether the kernel has finished with everything sent.
    #[inline]
    pub fn flush(&mut self, port: PortId) -> bool {
        self.flush_offering(port, |_, _| false)
    }

    /// Like [`Self::flush`], but leaves the system call to another thread if `offer` accepts it.
    #[inline]
    pub(crate) fn flush_offering(
        &mut self,
        port: PortId,
        offer: impl FnOnce(&Arc<Kicker>, u32) -> bool,
    ) -> bool {
        let Some(DataplanePort { rings, .. }) = &mut self.ports[port.index()] else { return true };
        rings.sender.flush(&mut self.pool, offer);
        rings.sender.pending() == 0
    }

    /// Chunks that are neither free nor waiting in the kernel to receive.
    pub fn chunks_in_frames(&self) -> u64 {
        let receivers = self.ports.iter().flatten().flat_map(|port| &port.rings.receivers);
        self.pool.chunks_out()
            - receivers.map(|receiver| receiver.chunks_with_kernel()).sum::<u64>()
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let receivers = self.ports.iter().flatten().flat_map(|port| &port.rings.receivers);
        receivers.flat_map(|receiver| receiver.sockets())
    }

    /// Applies one step of a change. Frames in a ring that is being retired go to `deliver` first.
    pub(crate) fn take_step(
        &mut self,
        step: Step,
        mut deliver: impl FnMut(&mut UmemPool, PortId, UmemFrame, Ring),
    ) -> Spent {
        let mut spent = Spent::default();
        let mut drain = |own: &mut Self, id| {
            own.receive(id, usize::MAX, |pool, frame, ring| deliver(pool, id, frame, ring));
        };
        match step.0 {
            Action::Refit(refits) => {
                for refit in refits {
                    if let Refit::Remove(id) = refit {
                        drain(self, id);
                        self.flush(id);
                    }
                    spent.ports.extend(self.refit(refit));
                }
            }
            Action::Promote => {
                for id in PortId::range(self.ports.len()) {
                    let Some(port) = &mut self.ports[id.index()] else { continue };
                    for receiver in &mut port.rings.receivers {
                        let deliver = |pool: &mut _, frame, ring| deliver(pool, id, frame, ring);
                        spent.rings.extend(receiver.promote(&mut self.pool, deliver));
                    }
                }
            }
            Action::Reclaim(all) => {
                for remains in all {
                    remains.reclaim(&mut self.pool);
                }
            }
        }
        spent
    }

    fn refit(&mut self, refit: Refit) -> Option<PortRings> {
        let id = match refit {
            Refit::Remove(id) => return self.ports[id.index()].take().map(|port| port.rings),
            Refit::Add(id, port) => {
                self.ports.resize_with(self.ports.len().max(id.index() + 1), || None);
                self.ports[id.index()] = Some(*port);
                id
            }
            Refit::Extend(id, Extension { rings, queues, plans }) => {
                let receivers = &mut self.ports[id.index()].as_mut()?.rings.receivers;
                receivers.extend(queues);
                for (receiver, plan) in receivers.iter_mut().zip(plans) {
                    receiver.plan = plan;
                }
                for (queue, ring) in rings {
                    receivers[queue].add(ring);
                }
                id
            }
        };
        self.refill(id, 0);
        None
    }
}
