//! Adds and removes ports and rings. All that can fail comes first, and is undone by dropping it.

use std::os::fd::AsRawFd;
use std::time::Duration;

use weir_classifier::{PortTable, RINGS};
use weir_pipeline::Ring;
use weir_pipeline::counters::DropReason;
use weir_pipeline::memory::{MemoryPlan, PortPlan};
use weir_pipeline::units::{PortId, Priorities};

use super::port::{Bound, Port, PortMode};
use super::{Keeper, Slot};
use crate::close_together;
use crate::dataplane::{self, Action, Refit, Spent, Step};
use crate::error::Error;
use crate::host::Device;
use crate::program::XdpMode;
use crate::rings::{PortRings, RxRing, Socket};

/// Longer than an XDP program that has already chosen its ring takes to finish.
const GRACE: Duration = Duration::from_millis(1);
/// A zero-copy driver lets go of its chunks some time after the socket has closed.
const ZERO_COPY_GRACE: Duration = Duration::from_millis(200);

/// Ports and rings that are attached and bound, but get no frames yet.
#[derive(Default)]
pub struct Prepared {
    refits: Vec<Refit>,
    added: Vec<(PortId, Port)>,
    removed: Vec<PortId>,
    extended: Vec<(PortId, [u32; RINGS], Vec<Bound>)>,
}

impl Keeper {
    /// Gets ready to have these devices, by place, with the rings of `plan`. Rings only grow.
    pub fn prepare(
        &mut self,
        devices: &[Option<&Device>],
        plan: &MemoryPlan,
    ) -> Result<Prepared, Error> {
        let mut prepared = Prepared::default();
        for ((id, device), plan) in PortId::range(devices.len()).zip(devices).zip(&plan.ports) {
            let present = self.ports.get(id.index()).and_then(|slot| slot.port.as_ref());
            let is_kept = present
                .zip(*device)
                .is_some_and(|(port, it)| port.device.link.index == it.link.index);
            if is_kept {
                self.extend(id, plan, &mut prepared)?;
                continue;
            }
            if present.is_some() {
                prepared.removed.push(id);
                prepared.refits.push(Refit::Remove(id));
            }
            device.map(|device| self.add(id, device, plan, &mut prepared)).transpose()?;
        }
        Ok(prepared)
    }

    fn add(
        &mut self,
        id: PortId,
        device: &Device,
        plan: &PortPlan,
        prepared: &mut Prepared,
    ) -> Result<(), Error> {
        self.program.make_room(id, &device.link)?;
        // Until a port has a table, the program passes its frames to the kernel as before.
        let (attachment, xdp) =
            device.enter(|| self.program.attach(&device.link, self.options.xdp))?;
        let mode = PortMode { xdp, zero_copy: self.binder.is_zero_copy() };
        if mode.zero_copy && xdp == XdpMode::Generic {
            let name = &device.link.name;
            return Err(Error::Unavailable(format!(
                "{name} has no zero-copy mode, so adding it needs a restart"
            )));
        }
        let mut port = Port::new(device, attachment, mode);

        // The UMEM is shared by naming a socket that has it, and whose device is still there.
        let others = prepared.added.iter().map(|(_, port)| port).chain(self.live_ports());
        let sharer = others
            .filter(|it| it.device.look().is_some())
            .find_map(|it| it.first_socket(0))
            .cloned();
        let rings = device.enter(|| self.binder.bind_port(&device.link, plan, sharer))?;
        for (queue, receiver) in (0..).zip(&rings.receivers) {
            port.sockets.extend(receiver.rings().map(|ring| bound(queue, ring)));
        }
        port.ring_sizes = plan.rings;
        let fast = dataplane::Port { rings, stock: plan.stock, carrier: port.carrier.clone() };
        prepared.refits.push(Refit::Add(id, fast.into()));
        prepared.added.push((id, port));
        Ok(())
    }

    fn extend(
        &mut self,
        id: PortId,
        plan: &PortPlan,
        prepared: &mut Prepared,
    ) -> Result<(), Error> {
        let Some(port) = &self.ports[id.index()].port else { return Ok(()) };
        let (mut rings, mut sockets) = (Vec::new(), Vec::new());
        for priority in Priorities::ALL {
            let index = usize::from(priority.get());
            let queues = (0..plan.queues).filter(|_| plan.rings[index] > port.ring_sizes[index]);
            for (queue, first) in
                queues.filter_map(|queue| Some((queue, port.first_socket(queue)?)))
            {
                let (link, ring) = (&port.device.link, Ring::Data(priority));
                let ring =
                    port.device.enter(|| self.binder.bind_ring(link, queue, ring, plan, first))?;
                sockets.push(bound(queue, &ring));
                rings.push((queue as usize, ring));
            }
        }
        prepared.refits.push(Refit::Extend(id, rings, plan.stock));
        prepared.extended.push((id, plan.rings, sockets));
        Ok(())
    }

    /// Carries the change out. `take` has the dataplane take a step, unless that has stopped. The
    /// node's own settings should change together with the first.
    pub fn commit(
        &mut self,
        prepared: Prepared,
        tables: &[PortTable],
        mut take: impl FnMut(Step) -> Option<Spent>,
    ) -> Result<(), Error> {
        let mut take = |action| take(Step(action)).ok_or(Error::Stopped);
        let Prepared { refits, added, removed, extended } = prepared;
        let mut old_sockets: Vec<Socket> = Vec::new();
        for &id in &removed {
            self.program.forget(id);
            let Slot { port, past } = &mut self.ports[id.index()];
            let Some(mut port) = port.take() else { continue };
            port.attachment = None;
            std::thread::sleep(GRACE);
            port.count_drops(past)?;
            old_sockets.extend(port.into_sockets());
        }
        let spent = take(Action::Refit(refits))?;

        for (id, port) in added {
            self.program.place(id, &port.device.link);
            port.sockets.iter().try_for_each(|it| self.register(id, it))?;
            self.ports.resize_with(self.ports.len().max(id.index() + 1), Slot::default);
            self.ports[id.index()].port = Some(port);
        }
        for (id, _, sockets) in &extended {
            sockets.iter().try_for_each(|it| self.register(*id, it))?;
        }
        for (id, table) in PortId::range(self.ports.len()).zip(tables) {
            self.program.set_table(id, table)?;
        }
        if extended.iter().any(|(_, _, sockets)| !sockets.is_empty()) {
            std::thread::sleep(GRACE);
            take(Action::Promote)?;
        }
        for (id, sizes, sockets) in extended {
            let Some(port) = &mut self.ports[id.index()].port else { continue };
            port.ring_sizes = sizes;
            old_sockets.extend(sockets.into_iter().filter_map(|it| port.replace(it)));
        }

        let remains: Vec<_> = spent.ports.into_iter().map(PortRings::into_remains).collect();
        close_together(old_sockets);
        for (id, remains) in removed.iter().zip(&remains) {
            self.ports[id.index()].past.port_drops.add(DropReason::DeviceTx, remains.unsent());
        }
        if !remains.is_empty() {
            std::thread::sleep(if self.binder.is_zero_copy() { ZERO_COPY_GRACE } else { GRACE });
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
