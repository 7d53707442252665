//! A switch on real interfaces, from taking them over to giving them back.
//!
//! The dataplane has a thread of its own, and is only ever handed short jobs through `bridge`.
//! Whatever can wait (the kernel, clients, the log) is done by the [`Daemon`]'s caller.

mod bridge;
mod capture;
mod capture_filter;
mod change;
mod links;
mod neighbors;
mod topics;
mod view;

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, PortId};
use weir_pipeline::{Notice, Switch};
use weir_xdp::host::{self, Claim, Device, Link, Netlink, Privilege};
use weir_xdp::{Keeper, Options, PortMode, RealTime, Threads, XdpMode};

use crate::Failure;
use crate::switch::check::{self, Warning};
use crate::switch::{Clock, DataplaneFile, Document, Interface, MAX_PORTS, Resolved, XdpChoice};
use crate::view::History;
use crate::waiting::outwait;
use bridge::{Bridge, Core};
pub(crate) use capture::Capture;
pub(crate) use capture_filter::CaptureFilter;
pub(crate) use change::Applied;
use neighbors::Neighbors;
pub(crate) use topics::Topic;

/// The fields drop in order: the dataplane stops, XDP is detached, and the interfaces are restored.
pub struct Daemon {
    bridge: Bridge,
    keeper: Keeper,
    /// By port. An interface keeps its place when it leaves, and comes back to it.
    seats: Vec<Seat>,
    document: Document,
    resolved: Resolved,
    warnings: Vec<Warning>,
    /// The totals at the last `clear`.
    baseline: Snapshot,
    /// Likewise, or for each port at the last change to its settings: what findings count from.
    judged_from: Snapshot,
    neighbors: Neighbors,
    history: History,
    manner: Manner,
    /// How many frames each running capture has chosen.
    captures: BTreeMap<u64, Arc<AtomicU64>>,
    captures_started: u64,
    changes_applied: u64,
    started: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Manner {
    Switch {
        takes_busy_interfaces: bool,
    },
    /// Its document is derived, and so cannot be changed.
    Nic,
}

pub(crate) struct Seat {
    interface: String,
    holding: Option<Holding>,
}

/// An interface that is a port.
struct Holding {
    device: Device,
    /// As it was before it became one.
    found: Interface,
    claim: Option<Claim>,
    noticed: links::Noticed,
}

impl Seat {
    pub(crate) fn new(device: Device, claim: Option<Claim>) -> Self {
        let (interface, found) = (device.link.name.clone(), describe(&device.link));
        Self {
            interface,
            holding: Some(Holding { device, found, claim, noticed: Default::default() }),
        }
    }

    pub(crate) fn of_each(claim: Claim) -> impl Iterator<Item = Self> {
        claim
            .devices()
            .into_iter()
            .zip(claim.split())
            .map(|(device, claim)| Self::new(device, Some(claim)))
    }
}

/// Takes the interfaces that a switch or a NIC starts with.
pub(crate) fn claim(names: &[&str], force: bool) -> Result<Claim, Failure> {
    let netlink = Netlink::open()?;
    outwait(|| names.iter().any(|name| netlink.link(name).is_ok_and(|link| link.has_xdp)));
    Ok(Claim::new(names.iter().copied(), force)?)
}

/// What the settings need to know of an interface.
pub fn describe(link: &Link) -> Interface {
    Interface {
        mac: link.mac,
        mtu: link.mtu,
        speed: link.speed,
        is_virtual: link.is_virtual,
        queues: link.queues,
    }
}

/// The mode to insist on, if any.
pub fn xdp_mode(choice: XdpChoice) -> Option<XdpMode> {
    match choice {
        XdpChoice::Auto => None,
        XdpChoice::Native => Some(XdpMode::Native),
        XdpChoice::Generic => Some(XdpMode::Generic),
    }
}

fn threads(file: &DataplaneFile) -> Threads {
    let (cores, realtime_priority) = (file.cores(), file.realtime_priority());
    Threads { cores, busy_poll: file.busy_poll, realtime_priority }
}

impl Daemon {
    /// Takes the interfaces over and starts to forward. On failure they are left as they were.
    pub fn start(document: Document, force: bool) -> Result<Self, Failure> {
        host::require(Privilege::Switch)?;
        host::raise_file_limit();
        let seats =
            Seat::of_each(claim(&document.config().interface_names().collect::<Vec<_>>(), force)?);
        Self::open(document, seats.collect(), Manner::Switch { takes_busy_interfaces: force })
    }

    pub(crate) fn open(
        document: Document,
        mut seats: Vec<Seat>,
        manner: Manner,
    ) -> Result<Self, Failure> {
        let holdings = || seats.iter().flat_map(|seat| &seat.holding);
        let (interfaces, devices): (Vec<_>, Vec<_>) =
            holdings().map(|it| (it.found, it.device.clone())).unzip();
        let resolved = document.config().resolve(Clock::Real, &interfaces)?;
        change::set_mtus(seats.iter_mut(), &resolved.settings)?;

        let tables: Vec<_> = resolved.settings.ports.iter().map(|port| port.table).collect();
        let options = Options { xdp: xdp_mode(document.config().xdp()), most_ports: MAX_PORTS };
        let (dataplane, mut keeper) = Keeper::open(&devices, &resolved.memory, &tables, options)?;
        keeper.attend()?;
        let mut switch = Switch::new(resolved.settings.clone());
        switch.preallocate(resolved.memory.chunks as usize);
        let mut bridge = Bridge::start(Core { switch, driver: RealTime::new(vec![dataplane]) })?;
        let threads = threads(document.config().dataplane());
        bridge.call(move |core| core.driver.employ(&threads))??;
        let mut daemon = Self {
            bridge,
            keeper,
            seats,
            warnings: check::warnings(document.config(), Clock::Real, &interfaces)
                .unwrap_or_default(),
            document,
            resolved,
            baseline: Snapshot::default(),
            judged_from: Snapshot::default(),
            neighbors: Neighbors::default(),
            history: History::default(),
            manner,
            captures: BTreeMap::new(),
            captures_started: 0,
            changes_applied: 0,
            started: Instant::now(),
        };
        daemon.describe();
        Ok(daemon)
    }

    pub fn settings(&self) -> &Settings {
        &self.resolved.settings
    }

    pub(crate) fn document(&self) -> &Document {
        &self.document
    }

    /// The frame memory, with the kernel's headers for it.
    pub fn memory(&self) -> Bytes {
        self.resolved.memory.bytes()
    }

    /// None for a port that was removed.
    pub fn mode(&self, port: PortId) -> Option<PortMode> {
        self.keeper.mode(port)
    }

    pub(crate) fn changes_applied(&self) -> u64 {
        self.changes_applied
    }

    /// Descriptors that become readable when [`Self::attend`] should not wait for its turn.
    pub(crate) fn link_news(&mut self) -> Result<Vec<OwnedFd>, Failure> {
        Ok(self.keeper.link_news()?)
    }

    /// Sees to links, the log and LLDP. Call it several times a second.
    pub(crate) fn attend(&mut self) -> Result<(), Failure> {
        self.keeper.attend()?;
        self.follow_interfaces()?;
        let (notices, heard, links) = self.bridge.call(|Core { switch, .. }| {
            let notices: Vec<_> = std::iter::from_fn(|| switch.next_notice()).collect();
            (notices, switch.take_lldp(), switch.links_up())
        })?;
        notices.into_iter().for_each(|notice| self.log(notice));
        self.exchange_lldp(heard, &links)
    }

    fn log(&self, notice: Notice) {
        let (Notice::StormDetected { port, priority } | Notice::StormRestored { port, priority }) =
            notice;
        let port = &self.settings().ports[port.index()];
        let (name, class) = (&port.name, &port.classes[priority]);
        match (notice, class.watchdog) {
            (Notice::StormDetected { .. }, Some(dog)) => log::warn!(
                "{name}: the watchdog detected a pause storm on priority {priority} ({}), paused for {}; action: {}",
                class.name,
                dog.detect,
                dog.action.name()
            ),
            (_, None) => {
                log::warn!("{name}: the watchdog is now off, and restored priority {priority}")
            }
            _ => log::warn!(
                "{name}: the watchdog saw the pause storm end, and restored priority {priority}"
            ),
        }
    }

    /// The switch's counters since the start, with the kernel's.
    pub fn totals(&mut self) -> Result<Snapshot, Failure> {
        self.read(false)
    }

    /// Starts the counters and watermarks afresh. The totals go on.
    pub(crate) fn clear(&mut self) -> Result<(), Failure> {
        let totals = self.read(true)?;
        self.mark("cleared".into(), &totals);
        (self.baseline, self.judged_from) = (totals.clone(), totals);
        Ok(())
    }

    fn read(&mut self, clears_peaks: bool) -> Result<Snapshot, Failure> {
        let mut snapshot = self.bridge.call(move |Core { switch, driver }| {
            let mut snapshot = switch.snapshot(driver.now());
            snapshot.buffer.chunks_out = driver.dataplane(0).chunks_in_frames();
            if clears_peaks {
                switch.clear_peaks();
            }
            snapshot
        })?;
        for (id, port) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
            port.add_driver_counts(&self.keeper.counts(id)?);
        }
        Ok(snapshot)
    }
}
