//! One node's ports: the XDP program on each, and their rings over one UMEM.

use std::fmt;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

use weir_classifier::PortTable;
use weir_pipeline::counters::{DriverCounts, DropReason};
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::PortId;
use weir_pipeline::{Ring, Room};

use crate::error::{Doing, Error};
use crate::host::{Device, DeviceDrops};
use crate::program::{Program, XdpMode};
use crate::rings::{Binder, PortRings, UmemFrame, UmemPool, close_together};

/// What a port got from its driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortMode {
    pub xdp: XdpMode,
    pub zero_copy: bool,
}

impl fmt::Display for PortMode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let xdp = if self.xdp == XdpMode::Native { "native" } else { "generic" };
        write!(f, "{xdp} XDP, {}", if self.zero_copy { "zero-copy" } else { "copy" })
    }
}

struct Port {
    rings: PortRings,
    stock: u64,
    /// As it was at the start.
    device: Device,
    /// As last read; the device may be gone.
    device_drops: DeviceDrops,
    mode: PortMode,
}

/// The fields drop in order: detach, release the rings, and then really close the sockets.
pub struct Dataplane {
    pub(crate) program: Program,
    ports: Vec<Port>,
    pool: UmemPool,
    _closer: Closer,
}

/// Second descriptors for the sockets, so that the slow last close can be done side by side.
struct Closer(Vec<OwnedFd>);

impl Drop for Closer {
    fn drop(&mut self) {
        close_together(std::mem::take(&mut self.0));
    }
}

impl Dataplane {
    /// Takes over `devices`. Without `mode`, each gets the best that its driver has.
    pub fn open<'a>(
        devices: &[Device],
        plan: &MemoryPlan,
        tables: impl IntoIterator<Item = &'a PortTable>,
        mode: Option<XdpMode>,
    ) -> Result<Self, Error> {
        let mut program = Program::load(devices.iter().map(|device| &device.link))?;
        // Until a port has a table, the program passes its frames to the kernel as before.
        let modes = devices
            .iter()
            .map(|it| it.enter(|| program.attach(&it.link, mode)))
            .collect::<Result<Vec<_>, _>>()?;
        let may_be_zero_copy =
            devices.iter().all(|it| !it.link.is_virtual) && !modes.contains(&XdpMode::Generic);
        let zero_copy = may_be_zero_copy.then(|| bind(devices, plan, true)).and_then(|outcome| {
            outcome.inspect_err(|error| log::debug!("no zero-copy: {error}")).ok()
        });
        let is_zero_copy = zero_copy.is_some();
        let (mut pool, all_rings) = zero_copy.map_or_else(|| bind(devices, plan, false), Ok)?;

        let mut closer = Closer(Vec::new());
        let mut ports = Vec::new();
        for ((id, mut rings), table) in PortId::range(devices.len()).zip(all_rings).zip(tables) {
            let stock = plan.ports[id.index()].stock;
            for (queue, receiver) in (0..).zip(&mut rings.receivers) {
                receiver.refill(&mut pool, stock);
                for (ring, socket) in receiver.sockets() {
                    program.set_socket(id, queue, ring, socket.as_raw_fd())?;
                    closer.0.push(socket.try_clone_to_owned().doing("open another descriptor")?);
                }
            }
            let mut device = devices[id.index()].clone();
            device.link.drops = device.look().map_or(device.link.drops, |link| link.drops);
            program.set_table(id, table)?;
            let mode = PortMode { xdp: modes[id.index()], zero_copy: is_zero_copy };
            ports.push(Port { rings, stock, device_drops: device.link.drops, device, mode });
        }
        Ok(Self { program, ports, pool, _closer: closer })
    }

    pub fn mode(&self, port: PortId) -> PortMode {
        self.ports[port.index()].mode
    }

    #[inline]
    pub fn pool(&mut self) -> &mut UmemPool {
        &mut self.pool
    }

    pub fn set_table(&mut self, port: PortId, table: &PortTable) -> Result<(), Error> {
        self.program.set_table(port, table)
    }

    /// Hands over the frames that have come, control frames first. Returns whether there were any.
    #[inline]
    pub fn receive(
        &mut self,
        port: PortId,
        budget: usize,
        mut deliver: impl FnMut(&mut UmemPool, UmemFrame, Ring),
    ) -> bool {
        let receivers = self.ports[port.index()].rings.receivers.iter_mut();
        receivers
            .map(|receiver| receiver.receive(&mut self.pool, budget, &mut deliver))
            .sum::<usize>()
            > 0
    }

    /// Restocks the port's fill rings, but for the chunks that its headroom has taken from them.
    #[inline]
    pub fn refill(&mut self, port: PortId, in_headroom: u64) {
        let Port { rings, stock, .. } = &mut self.ports[port.index()];
        for receiver in &mut rings.receivers {
            receiver.refill(&mut self.pool, stock.saturating_sub(in_headroom));
        }
    }

    /// What [`Self::stage`] can take, if at most `burst` bytes of data are to wait in the TX ring.
    #[inline]
    pub fn room(&self, port: PortId, burst: u64) -> Option<Room> {
        self.ports[port.index()].rings.sender.room(burst)
    }

    #[inline]
    pub fn stage(&mut self, port: PortId, frame: UmemFrame) {
        self.ports[port.index()].rings.sender.stage(&self.pool, frame);
    }

    /// Sends what is staged. Returns whether the kernel has finished with everything sent.
    #[inline]
    pub fn flush(&mut self, port: PortId) -> bool {
        let sender = &mut self.ports[port.index()].rings.sender;
        sender.flush(&mut self.pool);
        sender.pending() == 0
    }

    /// Chunks that are neither free nor waiting in the kernel to receive.
    pub fn chunks_in_frames(&self) -> u64 {
        let receivers = self.ports.iter().flat_map(|port| &port.rings.receivers);
        self.pool.chunks_out()
            - receivers.map(|receiver| receiver.chunks_with_kernel()).sum::<u64>()
    }

    /// What the XDP program, the sockets and the device have counted since the start.
    pub fn counts(&mut self, id: PortId) -> Result<DriverCounts, Error> {
        let port = &mut self.ports[id.index()];
        // The device first: a drop between the two readings must not look like the device's own.
        if let Some(link) = port.device.look() {
            port.device_drops = link.drops;
        }
        let mut counts = DriverCounts { tally: self.program.tally(id)?, ..DriverCounts::default() };
        let mut at_sockets = 0;
        for receiver in &port.rings.receivers {
            at_sockets += receiver.count_drops(&mut counts).doing("read AF_XDP statistics")?;
        }
        // A veth also counts as its own each frame that a socket had no room for.
        let counted_twice = if port.device.link.is_veth && port.mode.xdp == XdpMode::Native {
            at_sockets
        } else {
            0
        };
        let (now, start) = (port.device_drops, port.device.link.drops);
        let drops = &mut counts.port_drops;
        drops.add(DropReason::RxNoSocket, counts.tally.no_socket);
        drops.add(DropReason::DeviceRx, now.rx.saturating_sub(start.rx + counted_twice));
        drops.add(DropReason::DeviceTx, now.tx.saturating_sub(start.tx));
        Ok(counts)
    }

    pub(crate) fn devices(&self) -> impl ExactSizeIterator<Item = &Device> {
        self.ports.iter().map(|port| &port.device)
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        let receivers = self.ports.iter().flat_map(|port| &port.rings.receivers);
        receivers.flat_map(|receiver| receiver.sockets().map(|(_, socket)| socket))
    }
}

fn bind(
    devices: &[Device],
    plan: &MemoryPlan,
    zero_copy: bool,
) -> Result<(UmemPool, Vec<PortRings>), Error> {
    // The UMEM's own socket becomes the first port's, and a socket stays in its namespace.
    let mut binder = devices[0].enter(|| Binder::new(plan, zero_copy))?;
    let rings = devices
        .iter()
        .zip(&plan.ports)
        .map(|(it, plan)| it.enter(|| binder.bind_port(&it.link, plan)));
    let rings = rings.collect::<Result<_, _>>()?;
    Ok((binder.pool, rings))
}
