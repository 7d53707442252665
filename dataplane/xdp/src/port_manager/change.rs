//! Adds and removes ports, queues and rings. All that can fail comes first, and is undone by
//! dropping it.

use std::os::fd::AsRawFd;
use std::time::Duration;

use weir_classifier::PortTable;
use weir_linux::error::Error;
use weir_pipeline::Ring;
use weir_pipeline::counters::DropReason;
use weir_pipeline::memory::{MemoryPlan, QueuePlan};
use weir_pipeline::units::{PortId, Priorities};

use super::port::{Bound, ManagedPort};
use super::{PortManager, Slot, ZERO_COPY_GRACE};
use crate::close_together;
use crate::dataplane::{Action, DataplanePort, Extension, Refit, Spent, Step};
use crate::program::Attached;
use crate::rings::{PortRings, Receiver, RxRing};

/// Longer than an XDP program that has already chosen its ring takes to finish.
const GRACE: Duration = Duration::from_millis(1);

/// Ports and rings that are bound, but that XDP does not redirect to yet.
#[derive(Default)]
pub struct Prepared {
    refits: Vec<Refit>,
    added: Vec<(PortId, ManagedPort)>,
    removed: Vec<PortId>,
    extended: Vec<(PortId, Vec<QueuePlan>, Vec<Bound>)>,
}

impl PortManager {
    /// Binds the queues and rings that `plan` adds; they never shrink. Each of `added` replaces the
    /// port with its ID, and a port with no queues is removed.
    pub fn prepare(
        &mut self,
        added: &[(PortId, &Attached)],
        plan: &MemoryPlan,
    ) -> Result<Prepared, Error> {
        let mut prepared = Prepared::default();
        for (id, queues) in PortId::range(plan.ports.len()).zip(&plan.ports) {
            let is_present = self.ports.get(id.index()).is_some_and(|slot| slot.port.is_some());
            let newcomer = added.iter().find(|(place, _)| *place == id);
            if is_present && (newcomer.is_some() || queues.is_empty()) {
                prepared.removed.push(id);
                prepared.refits.push(Refit::Remove(id));
            } else if is_present {
                self.extend(id, queues, &mut prepared)?;
            }
            if let Some((_, attached)) = newcomer {
                self.add(id, attached, queues, &mut prepared)?;
            }
        }
        Ok(prepared)
    }

    fn add(
        &mut self,
        id: PortId,
        attached: &Attached,
        queues: &[QueuePlan],
        prepared: &mut Prepared,
    ) -> Result<(), Error> {
        let device = &attached.device;
        self.program.make_room(id, &device.link)?;
        let others = prepared.added.iter().map(|(_, port)| port).chain(self.live_ports());
        let sharer = others
            .filter(|port| port.device().look().is_some())
            .find_map(|port| port.first_socket(0))
            .cloned();
        let binder = self.binder.as_mut().ok_or(Error::Stopped)?;
        let rings = device.enter(|| binder.bind_port(&device.link, queues, sharer.as_ref()))?;

        let mut port = ManagedPort::new(attached.clone(), queues.into());
        port.sockets.extend((0..).zip(&rings.receivers).flat_map(all_bound));
        let dataplane_port = DataplanePort { rings, carrier: port.carrier.clone() };
        prepared.refits.push(Refit::Add(id, dataplane_port.into()));
        prepared.added.push((id, port));
        Ok(())
    }

    fn extend(
        &mut self,
        id: PortId,
        plans: &[QueuePlan],
        prepared: &mut Prepared,
    ) -> Result<(), Error> {
        let binder = self.binder.as_mut().ok_or(Error::Stopped)?;
        let Some(port) = &self.ports[id.index()].port else { return Ok(()) };
        let (device, mut sockets) = (port.device(), Vec::new());
        let mut extension = Extension { plans: plans.into(), ..Extension::default() };
        for (queue, plan) in (0..).zip(plans) {
            let old = port.queues.get(queue as usize);
            let first = port.first_socket(old.map_or(0, |_| queue)).ok_or(Error::Stopped)?;
            let Some(old) = old else {
                let added = device.enter(|| binder.bind_queue(&device.link, queue, plan, first))?;
                sockets.extend(all_bound((queue, &added)));
                extension.queues.push(added);
                continue;
            };
            for ring in Priorities::ALL.map(Ring::Data) {
                let index = usize::from(ring.index());
                if plan.rings[index] > old.rings[index] {
                    let bind = || binder.bind_ring(&device.link, queue, (ring, plan), first);
                    let ring = device.enter(bind)?;
                    sockets.push(bound(queue, &ring));
                    extension.rings.push((queue as usize, ring));
                }
            }
        }
        prepared.refits.push(Refit::Extend(id, extension));
        prepared.extended.push((id, plans.into(), sockets));
        Ok(())
    }

    /// Applies a prepared change. `take` runs a step on the dataplane, and returns None if that has
    /// stopped. The node's settings should change together with the first step.
    pub fn commit(
        &mut self,
        prepared: Prepared,
        tables: &[PortTable],
        mut take: impl FnMut(Step) -> Option<Spent>,
    ) -> Result<(), Error> {
        let mut take = |action| take(Step(action)).ok_or(Error::Stopped);
        let chunking = self.binder.as_ref().ok_or(Error::Stopped)?.chunking();
        let Prepared { refits, added, removed, extended } = prepared;
        let (mut old_ports, mut old_sockets) = (Vec::new(), Vec::new());
        for port in self.ports.iter_mut().flat_map(|slot| &mut slot.port) {
            port.watch.is_stale |= !added.is_empty() || !removed.is_empty();
        }
        for &id in &removed {
            self.shut_lanes(id);
            self.program.forget(id);
            let Slot { port, past } = &mut self.ports[id.index()];
            let Some(mut port) = port.take() else { continue };
            std::thread::sleep(GRACE);
            port.count_drops(past, || self.program.tally(id))?;
            old_sockets.extend(port.take_sockets());
            old_ports.push(port);
        }
        let spent = take(Action::Refit(refits))?;

        for (id, mut port) in added {
            self.program.place(id, &port.device().link, chunking);
            for socket in &port.sockets {
                self.register(id, socket)?;
            }
            port.start_counting(&self.program.tally(id)?);
            self.ports.resize_with(self.ports.len().max(id.index() + 1), Slot::default);
            self.ports[id.index()].port = Some(port);
        }
        for (id, _, sockets) in &extended {
            for socket in sockets {
                self.register(*id, socket)?;
            }
        }
        for (id, table) in PortId::range(self.ports.len()).zip(tables) {
            self.program.set_table(id, table)?;
        }
        if extended.iter().any(|(_, _, sockets)| !sockets.is_empty()) {
            std::thread::sleep(GRACE);
            take(Action::Promote)?;
        }
        for (id, queues, sockets) in extended {
            let Some(port) = &mut self.ports[id.index()].port else { continue };
            port.queues = queues;
            old_sockets.extend(sockets.into_iter().filter_map(|socket| port.replace(socket)));
        }

        let remains: Vec<_> = spent.ports.into_iter().map(PortRings::into_remains).collect();
        close_together(old_sockets);
        for (id, remains) in removed.iter().zip(&remains) {
            self.ports[id.index()].past.port_drops.add(DropReason::DeviceTx, remains.unsent());
        }
        if !remains.is_empty() {
            std::thread::sleep(if chunking.zero_copy { ZERO_COPY_GRACE } else { GRACE });
            take(Action::Reclaim(remains))?;
        }
        Ok(())
    }

    fn register(&mut self, id: PortId, Bound { queue, ring, socket }: &Bound) -> Result<(), Error> {
        self.program.set_socket(id, *queue, *ring, socket.as_raw_fd())
    }
}

fn bound(queue: u32, ring: &RxRing) -> Bound {
    Bound { queue, ring: ring.ring, socket: ring.socket.clone() }
}

fn all_bound((queue, receiver): (u32, &Receiver)) -> impl Iterator<Item = Bound> {
    receiver.rings().map(move |ring| bound(queue, ring))
}
