//! What the port manager knows of one port: its device, its sockets and its link.

use std::fmt;
use std::sync::atomic::Ordering;

use rustix::net::sockopt::xdp_statistics;
use weir_classifier::Tally;
use weir_linux::error::{Doing, Error};
use weir_linux::host::{Device, DeviceDrops, Link};
use weir_pipeline::Ring;
use weir_pipeline::counters::{DriverCounts, DropReason, Drops};
use weir_pipeline::memory::QueuePlan;

use super::lanes::Watch;
use crate::dataplane::Carrier;
use crate::program::{Attached, XdpMode};
use crate::rings::Socket;

/// The XDP and AF_XDP modes that a port runs in.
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

/// An AF_XDP socket, with the RX queue and the ring that it serves.
pub(super) struct Bound {
    pub(super) queue: u32,
    pub(super) ring: Ring,
    pub(super) socket: Socket,
}

pub(super) struct ManagedPort {
    pub(super) attached: Attached,
    pub(super) queues: Vec<QueuePlan>,
    pub(super) sockets: Vec<Bound>,
    pub(super) carrier: Carrier,
    pub(super) watch: Watch,
    /// The link as last seen. None once the device is gone.
    pub(super) link: Option<Link>,
    /// The link's state at the last netlink query, if there has been one.
    is_up: Option<bool>,
    /// The device's drops and the program's, when it became a port.
    baseline: (DeviceDrops, u64),
    /// The last reading, kept because the device may disappear.
    device_drops: DeviceDrops,
    /// The drops of sockets that have since been replaced.
    replaced: DriverCounts,
    /// The device's own RX drops. Kept as a maximum, since a difference of two readings can dip.
    device_rx: u64,
}

impl ManagedPort {
    pub(super) fn new(attached: Attached, queues: Vec<QueuePlan>) -> Self {
        Self {
            link: Some(attached.device.link.clone()),
            attached,
            queues,
            sockets: Vec::new(),
            carrier: Carrier::new(true.into()),
            watch: Watch::default(),
            is_up: None,
            baseline: Default::default(),
            device_drops: DeviceDrops::default(),
            replaced: DriverCounts::default(),
            device_rx: 0,
        }
    }

    pub(super) fn device(&self) -> &Device {
        &self.attached.device
    }

    /// Sets the baseline, so that earlier drops are not counted. `tally` is the XDP program's for
    /// this port ID.
    pub(super) fn start_counting(&mut self, tally: &Tally) {
        self.device_drops =
            self.device().look().map_or(self.device().link.drops, |link| link.drops);
        self.baseline = (self.device_drops, tally.dropped());
    }

    /// The socket that holds a queue's fill ring.
    pub(super) fn first_socket(&self, queue: u32) -> Option<&Socket> {
        self.sockets.iter().find(|bound| bound.queue == queue).map(|bound| &bound.socket)
    }

    /// Records `new`, and returns the socket that served its ring before.
    pub(super) fn replace(&mut self, new: Bound) -> Option<Socket> {
        let place = self
            .sockets
            .iter()
            .position(|bound| (bound.queue, bound.ring) == (new.queue, new.ring));
        self.sockets.push(new);
        let old = self.sockets.remove(place?);
        // A socket that gives no statistics has none to lose.
        let _ = old.count_drops(&mut self.replaced);
        Some(old.socket)
    }

    pub(super) fn take_sockets(&mut self) -> Vec<Socket> {
        self.sockets.drain(..).map(|bound| bound.socket).collect()
    }

    pub(super) fn socket_drops(&self) -> Result<DriverCounts, Error> {
        let mut counts = self.replaced.clone();
        for bound in &self.sockets {
            bound.count_drops(&mut counts)?;
        }
        Ok(counts)
    }

    /// Adds the losses that show only in the sockets' and the device's statistics, and returns the
    /// tally that it read.
    pub(super) fn count_drops(
        &mut self,
        all: &mut DriverCounts,
        read_tally: impl FnOnce() -> Result<Tally, Error>,
    ) -> Result<Tally, Error> {
        // The device first: a drop between the readings must not look like the device's own.
        self.device_drops = self.device().look().map_or(self.device_drops, |link| link.drops);
        let (tally, mut counts) = (read_tally()?, self.socket_drops()?);

        let (now, (start, tally_at_start)) = (self.device_drops, self.baseline);
        let by_sockets: u64 = counts.ring_drops.iter().map(Drops::total).sum();
        let by_program = tally.dropped() - tally_at_start;
        // Some drivers count as their own the frames that a socket, or the program too, dropped.
        // And each of virtio_net's length errors is also one of its drops.
        let length_errors = now.rx_length_errors.saturating_sub(start.rx_length_errors);
        let counted_twice = match (self.attached.xdp, self.device().link.driver.as_str()) {
            (XdpMode::Native, "veth") => by_sockets,
            (XdpMode::Native, "tun") => by_sockets + by_program,
            (XdpMode::Native, "virtio_net") => by_sockets + by_program + length_errors,
            (XdpMode::Generic, "virtio_net") => length_errors,
            _ => 0,
        };
        self.device_rx = self.device_rx.max(now.rx.saturating_sub(start.rx + counted_twice));
        counts.port_drops.add(DropReason::DeviceRx, self.device_rx);
        counts.port_drops.add(DropReason::DeviceTx, now.tx.saturating_sub(start.tx));
        all.port_drops.merge(&counts.port_drops);
        for (total, drops) in all.ring_drops.iter_mut().zip(&counts.ring_drops) {
            total.merge(drops);
        }
        Ok(tally)
    }

    /// Whether the carrier flag differs from what netlink last said, so that it needs checking.
    pub(super) fn is_doubtful(&self) -> bool {
        Some(self.carrier.load(Ordering::Relaxed)) != self.is_up
    }

    /// Reads the link and updates the carrier flag. Returns whether the flag changed.
    pub(super) fn look_at_link(&mut self) -> bool {
        let traits = |link: &Link| (link.is_up(), link.mtu, link.queues);
        let before = self.link.as_ref().map(traits);
        self.link = self.device().look_closely();
        self.watch.is_stale |= before != self.link.as_ref().map(traits);
        let is_up = self.link.as_ref().is_some_and(Link::is_up);
        // Before the log, whose reader may send at once.
        let was_up = self.carrier.swap(is_up, Ordering::Relaxed);
        if self.is_up.replace(is_up).unwrap_or(true) != is_up {
            let state = if is_up { "is up" } else { "is down" };
            let state = self.link.as_ref().map_or("is gone", |_| state);
            log::info!("{}: the link {state}", self.device().link.name);
        }
        was_up != is_up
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
