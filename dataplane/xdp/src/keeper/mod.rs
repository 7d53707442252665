//! The half of a node's driver that talks to the kernel: attaching, binding, counting and watching
//! links. Its calls can wait, so a switch keeps it off the thread that moves frames.

mod change;
mod port;

use std::os::fd::{AsFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use weir_classifier::PortTable;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::PortId;

use crate::close_together;
use crate::dataplane::Dataplane;
use crate::error::{Doing, Error};
use crate::host::{Device, LinkMonitor};
use crate::program::{Program, XdpMode};
use crate::rings::Binder;
pub use change::Prepared;
use port::Port;
pub use port::PortMode;

/// How to open a node's ports.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Without one, each port gets the best that its driver has.
    pub xdp: Option<XdpMode>,
    /// The most ports that it may come to have, if more than at first.
    pub most_ports: usize,
}

/// Drop it after its [`Dataplane`], so that the slow last close of each socket is done here.
pub struct Keeper {
    program: Program,
    binder: Binder,
    options: Options,
    ports: Vec<Slot>,
    /// One for each namespace, from the first look at the links.
    monitors: Vec<LinkMonitor>,
}

#[derive(Default)]
struct Slot {
    port: Option<Port>,
    /// The drops of the sockets and devices that it no longer has.
    past: DriverCounts,
}

impl Keeper {
    /// Takes over `devices`, in zero-copy mode if all of them have it.
    pub fn open(
        devices: &[Device],
        plan: &MemoryPlan,
        tables: &[PortTable],
        options: Options,
    ) -> Result<(Dataplane, Self), Error> {
        let wanted: Vec<_> = devices.iter().map(Some).collect();
        let open = |zero_copy| {
            let program =
                Program::with_room(options.most_ports, devices.iter().map(|it| &it.link))?;
            // The UMEM's own socket becomes the first port's, and a socket stays in its namespace.
            let (binder, pool) = devices[0].enter(|| Binder::new(plan, zero_copy))?;
            let mut dataplane = Dataplane::new(pool);
            let mut keeper =
                Self { program, binder, options, ports: Vec::new(), monitors: Vec::new() };
            let prepared = keeper.prepare(&wanted, plan)?;
            keeper.commit(prepared, tables, |step| {
                Some(dataplane.take_step(step, |_, _, _, _| {}))
            })?;
            Ok((dataplane, keeper))
        };
        if devices.iter().any(|it| it.link.is_virtual) || options.xdp == Some(XdpMode::Generic) {
            return open(false);
        }
        open(true).or_else(|error: Error| {
            log::debug!("no zero-copy: {error}");
            open(false)
        })
    }

    /// None for a port that was removed.
    pub fn mode(&self, port: PortId) -> Option<PortMode> {
        self.ports[port.index()].port.as_ref().map(|port| port.mode)
    }

    /// That of the port's device when [`Self::attend`] last looked. None if the device is gone.
    pub fn mtu(&self, port: PortId) -> Option<u32> {
        self.ports[port.index()].port.as_ref()?.mtu
    }

    /// The most chunks that one RX queue's stock can ever be.
    pub fn largest_stock(&self) -> u64 {
        self.binder.largest_stock()
    }

    pub fn set_table(&mut self, port: PortId, table: &PortTable) -> Result<(), Error> {
        self.program.set_table(port, table)
    }

    /// What the XDP program, the sockets and the device have counted since the start.
    pub fn counts(&mut self, id: PortId) -> Result<DriverCounts, Error> {
        let Slot { port, past } = &mut self.ports[id.index()];
        let mut counts = past.clone();
        port.iter_mut().try_for_each(|port| port.count_drops(&mut counts))?;
        counts.set_tally(self.program.tally(id)?);
        Ok(counts)
    }

    /// Descriptors that become readable when [`Self::attend`] has news of a link.
    pub fn link_news(&mut self) -> Result<Vec<OwnedFd>, Error> {
        self.attend()?;
        self.monitors
            .iter()
            .map(|it| it.as_fd().try_clone_to_owned().doing("watch the links"))
            .collect()
    }

    /// Logs for the XDP program, and looks at the links that may have changed. Returns whether one
    /// has, which the dataplane sees when it next wakes.
    pub fn attend(&mut self) -> Result<bool, Error> {
        self.program.flush_log();
        let mut has_news = self.monitors.is_empty();
        if has_news {
            let mut devices: Vec<_> = self.live_ports().map(|port| &port.device).collect();
            devices.dedup_by_key(|device| device.netlink.1.id().ok());
            let monitors = devices.iter().map(|device| device.enter(LinkMonitor::open));
            self.monitors = monitors.collect::<Result<_, _>>()?;
        }
        for monitor in &self.monitors {
            let mut polled = [PollFd::new(monitor, PollFlags::IN)];
            has_news |= poll(&mut polled, Some(&Timespec::default())) != Ok(0);
            monitor.drain();
        }
        let ports = self.ports.iter_mut().flat_map(|slot| &mut slot.port);
        let doubtful = ports.filter(|port| has_news || port.is_doubtful());
        Ok(doubtful.fold(false, |has_changed, port| port.look_at_link() | has_changed))
    }

    fn live_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().flat_map(|slot| &slot.port)
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        let ports = self.ports.drain(..).flat_map(|slot| slot.port);
        close_together(ports.flat_map(Port::into_sockets).collect());
    }
}
