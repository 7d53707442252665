//! What the keeper knows of one port: its device, its sockets and its link.

use std::fmt;
use std::sync::atomic::Ordering;

use aya::programs::xdp::XdpLink;
use rustix::net::sockopt::xdp_statistics;
use weir_classifier::RINGS;
use weir_pipeline::Ring;
use weir_pipeline::counters::{DriverCounts, DropReason};

use crate::dataplane::Carrier;
use crate::error::{Doing, Error};
use crate::host::{Device, DeviceDrops};
use crate::program::XdpMode;
use crate::rings::Socket;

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

/// A socket and the ring that it is.
pub(super) struct Bound {
    pub(super) queue: u32,
    pub(super) ring: Ring,
    pub(super) socket: Socket,
}

pub(super) struct Port {
    /// Dropping it detaches the program.
    pub(super) attachment: Option<XdpLink>,
    /// As it was when it became a port.
    pub(super) device: Device,
    pub(super) mode: PortMode,
    pub(super) ring_sizes: [u32; RINGS],
    pub(super) sockets: Vec<Bound>,
    pub(super) carrier: Carrier,
    /// As last seen. None once the device is gone.
    pub(super) mtu: Option<u32>,
    /// As the kernel last said, if it has been asked.
    is_up: Option<bool>,
    /// As last read; the device may be gone.
    device_drops: DeviceDrops,
    /// What its sockets dropped that have since been replaced.
    replaced: DriverCounts,
    /// The device's own drops only ever grow, though they are the difference of two readings.
    device_rx: u64,
}

impl Port {
    pub(super) fn new(device: &Device, attachment: XdpLink, mode: PortMode) -> Self {
        let mut device = device.clone();
        device.link.drops = device.look().map_or(device.link.drops, |link| link.drops);
        Self {
            attachment: Some(attachment),
            device_drops: device.link.drops,
            mtu: Some(device.link.mtu),
            device,
            mode,
            ring_sizes: [0; RINGS],
            sockets: Vec::new(),
            carrier: Carrier::new(true.into()),
            is_up: None,
            replaced: DriverCounts::default(),
            device_rx: 0,
        }
    }

    /// The socket that holds a queue's fill ring.
    pub(super) fn first_socket(&self, queue: u32) -> Option<&Socket> {
        self.sockets.iter().find(|it| it.queue == queue).map(|it| &it.socket)
    }

    /// Takes a socket in place of the one that its ring had, which is returned.
    pub(super) fn replace(&mut self, new: Bound) -> Option<Socket> {
        let place = self.sockets.iter().position(|it| (it.queue, it.ring) == (new.queue, new.ring));
        self.sockets.push(new);
        let old = self.sockets.remove(place?);
        // A socket that gives no statistics has none to lose.
        let _ = old.count_drops(&mut self.replaced);
        Some(old.socket)
    }

    pub(super) fn into_sockets(self) -> Vec<Socket> {
        self.sockets.into_iter().map(|it| it.socket).collect()
    }

    /// Adds the losses that show only in the sockets' and the device's statistics.
    pub(super) fn count_drops(&mut self, all: &mut DriverCounts) -> Result<(), Error> {
        // The device first: a drop between the two readings must not look like the device's own.
        self.device_drops = self.device.look().map_or(self.device_drops, |link| link.drops);
        let mut counts = self.replaced.clone();
        self.sockets.iter().try_for_each(|it| it.count_drops(&mut counts))?;
        // A veth also counts as its own each frame that a socket had no room for.
        let is_counted_twice = self.device.link.is_veth && self.mode.xdp == XdpMode::Native;
        let twice = counts.ring_drops.iter().filter(|_| is_counted_twice).map(|it| it.total());
        let (now, start) = (self.device_drops, self.device.link.drops);
        self.device_rx = self.device_rx.max(now.rx.saturating_sub(start.rx + twice.sum::<u64>()));
        counts.port_drops.add(DropReason::DeviceRx, self.device_rx);
        counts.port_drops.add(DropReason::DeviceTx, now.tx.saturating_sub(start.tx));
        all.port_drops.merge(&counts.port_drops);
        all.ring_drops.iter_mut().zip(&counts.ring_drops).for_each(|(all, own)| all.merge(own));
        Ok(())
    }

    /// Whether the dataplane takes the link to be up, and the kernel has not said so.
    pub(super) fn is_doubtful(&self) -> bool {
        Some(self.carrier.load(Ordering::Relaxed)) != self.is_up
    }

    /// Returns whether the dataplane has it wrong.
    pub(super) fn look_at_link(&mut self) -> bool {
        let link = self.device.look();
        self.mtu = link.as_ref().map(|link| link.mtu);
        let is_up = link.as_ref().is_some_and(|link| link.is_up());
        if self.is_up.replace(is_up).unwrap_or(true) != is_up {
            let state = link.map_or("is gone", |_| if is_up { "is up" } else { "is down" });
            log::info!("{}: the link {state}", self.device.link.name);
        }
        self.carrier.swap(is_up, Ordering::Relaxed) != is_up
    }
}

impl Bound {
    fn count_drops(&self, counts: &mut DriverCounts) -> Result<(), Error> {
        let statistics = xdp_statistics(&self.socket).doing("read AF_XDP statistics")?;
        let drops = &mut counts.ring_drops[usize::from(self.ring.index())];
        drops.add(DropReason::RxRingFull, statistics.rx_ring_full.unwrap_or(0));
        drops.add(DropReason::RxNoChunk, statistics.rx_dropped);
        counts.port_drops.add(DropReason::DeviceTx, statistics.tx_invalid_descs);
        Ok(())
    }
}
