//! The half of a node's driver that talks to the kernel: attaching, binding, counting and watching
//! links. Its calls can block, so a switch keeps it off the thread that moves frames.

mod change;
mod lanes;
mod port;

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

pub use change::Prepared;
use port::ManagedPort;
pub use port::PortMode;
use weir_classifier::PortTable;
use weir_linux::error::{Doing, Error};
use weir_linux::host::{Device, Link, LinkMonitor, await_carriers};
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::PortId;

use crate::close_together;
use crate::dataplane::Dataplane;
use crate::program::{Attached, Program, XdpMode};
use crate::rings::Binder;

/// How often links are polled, since a driver sends no notification when it changes its queues.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A zero-copy driver lets go of its chunks some time after the socket has closed.
const ZERO_COPY_GRACE: Duration = Duration::from_millis(200);

/// How to open a node's ports.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// None gives each port the fastest mode that its driver has.
    pub xdp: Option<XdpMode>,
    /// The most ports that it may come to have, if more than at first.
    pub most_ports: usize,
    /// Whether XDP may forward frames itself, between the ports where that is exact.
    pub cut_through: bool,
}

/// Drop it after its [`Dataplane`], so that the slow last close of each socket is done here.
pub struct PortManager {
    program: Program,
    /// None until [`Self::open`].
    binder: Option<Binder>,
    options: Options,
    ports: Vec<Slot>,
    /// One for each namespace, from the first look at the links.
    monitors: Vec<LinkMonitor>,
    looked_at: Instant,
}

#[derive(Default)]
struct Slot {
    port: Option<ManagedPort>,
    /// The drops counted by sockets and devices that this port ID no longer has.
    past: DriverCounts,
}

impl PortManager {
    /// Loads the XDP program, with room for these devices.
    pub fn new(devices: &[Device], options: Options) -> Result<Self, Error> {
        let links = devices.iter().map(|device| &device.link);
        let mut program = Program::with_room(options.most_ports, links, options.cut_through)?;
        if options.cut_through {
            program.allow_cut_through()?;
        }
        Ok(Self {
            program,
            binder: None,
            options,
            ports: Vec::new(),
            monitors: Vec::new(),
            looked_at: Instant::now(),
        })
    }

    /// Attaches the program, and waits for the links that this, or claiming them, has reset. Only
    /// then are their speeds and queues known.
    pub fn attach(&mut self, devices: &[Device]) -> Result<Vec<Attached>, Error> {
        let attach =
            |device: &Device| device.enter(|| self.program.attach(device, self.options.xdp));
        let mut attached = devices.iter().map(attach).collect::<Result<Vec<_>, _>>()?;
        if await_carriers(devices) {
            for Attached { device, .. } in &mut attached {
                *device = device.now();
            }
        }
        Ok(attached)
    }

    /// Creates the UMEM and binds the first ports. If it fails, another plan may be tried.
    pub fn open(
        &mut self,
        ports: &[Attached],
        plan: &MemoryPlan,
        tables: &[PortTable],
    ) -> Result<Dataplane, Error> {
        let (binder, pool) = Binder::new(plan)?;
        self.binder = Some(binder);
        let mut dataplane = Dataplane::new(pool, self.program.arrays.clone());
        let added: Vec<_> = PortId::range(ports.len()).zip(ports).collect();
        let prepared = self.prepare(&added, plan)?;
        self.commit(prepared, tables, |step| Some(dataplane.take_step(step, |_, _, _, _| {})))?;
        Ok(dataplane)
    }

    /// [`Self::new`], [`Self::attach`] and [`Self::open`] in one. RX queues beyond those in `plan`
    /// are planned like the device's first.
    pub fn start(
        devices: &[Device],
        plan: &MemoryPlan,
        tables: &[PortTable],
        options: Options,
    ) -> Result<(Dataplane, Self), Error> {
        let (mut port_manager, mut plan) = (Self::new(devices, options)?, plan.clone());
        let attached = port_manager.attach(devices)?;
        for (port, Attached { device, .. }) in attached.iter().enumerate() {
            plan.widen(port, device.link.queues as usize);
        }
        Ok((port_manager.open(&attached, &plan, tables)?, port_manager))
    }

    fn is_zero_copy(&self) -> bool {
        self.binder.as_ref().is_some_and(|binder| binder.chunking().zero_copy)
    }

    /// None for a port that was removed.
    pub fn mode(&self, port: PortId) -> Option<PortMode> {
        let xdp = self.ports[port.index()].port.as_ref()?.attached.xdp;
        Some(PortMode { xdp, zero_copy: self.is_zero_copy() })
    }

    /// The port's interface when [`Self::attend`] last looked. None if it is gone.
    pub fn link(&self, port: PortId) -> Option<&Link> {
        self.ports[port.index()].port.as_ref()?.link.as_ref()
    }

    pub fn set_table(&mut self, port: PortId, table: &PortTable) -> Result<(), Error> {
        self.program.set_table(port, table)
    }

    /// What the XDP program, the sockets and the device have counted since the start.
    pub fn counts(&mut self, id: PortId) -> Result<DriverCounts, Error> {
        let Slot { port, past } = &mut self.ports[id.index()];
        let mut counts = past.clone();
        let read_tally = || self.program.tally(id);
        let tally = match port {
            Some(port) => port.count_drops(&mut counts, read_tally)?,
            None => read_tally()?,
        };
        counts.set_tally(tally);
        Ok(counts)
    }

    /// Descriptors that become readable when [`Self::attend`] has news of a link.
    pub fn link_news(&mut self) -> Result<Vec<OwnedFd>, Error> {
        self.attend()?;
        let sockets = self.monitors.iter().flat_map(LinkMonitor::sockets);
        sockets.map(|socket| socket.try_clone_to_owned().doing("watch the links")).collect()
    }

    /// Looks at the links that may have changed. Returns whether one has, which the dataplane sees
    /// when it next wakes.
    pub fn attend(&mut self) -> Result<bool, Error> {
        let mut has_news = self.monitors.is_empty();
        if has_news {
            let mut devices: Vec<_> = self.live_ports().map(ManagedPort::device).collect();
            devices.dedup_by_key(|device| device.netlink.1.id().ok());
            let monitors = devices.iter().map(|device| device.enter(LinkMonitor::open));
            self.monitors = monitors.collect::<Result<_, _>>()?;
        }
        for monitor in &self.monitors {
            has_news |= monitor.drain();
        }
        if has_news || self.looked_at.elapsed() > LOOK_EVERY {
            (has_news, self.looked_at) = (true, Instant::now());
        }
        let ports = self.ports.iter_mut().flat_map(|slot| &mut slot.port);
        let doubtful = ports.filter(|port| has_news || port.is_doubtful());
        let has_changed =
            doubtful.fold(false, |has_changed, port| port.look_at_link() | has_changed);
        self.attend_lanes(has_news)?;
        Ok(has_changed)
    }

    fn live_ports(&self) -> impl Iterator<Item = &ManagedPort> {
        self.ports.iter().flat_map(|slot| &slot.port)
    }
}

impl Drop for PortManager {
    fn drop(&mut self) {
        let mut ports: Vec<_> = self.ports.drain(..).flat_map(|slot| slot.port).collect();
        let sockets: Vec<_> = ports.iter_mut().flat_map(ManagedPort::take_sockets).collect();
        let has_sockets = !sockets.is_empty();
        close_together(sockets);
        // A driver must still have the program when it leaves zero-copy mode.
        if has_sockets && self.is_zero_copy() {
            std::thread::sleep(ZERO_COPY_GRACE);
        }
        close_together(ports);
    }
}
