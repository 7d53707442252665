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
mod opening;
mod routes;
mod seat;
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
use weir_xdp::host::{self, Privilege};
use weir_xdp::{Gate, Keeper, PortMode, RealTime};

use crate::switch::check::{self, Warning, by_remark};
use crate::switch::{Clock, Document, Platform, Resolved, nic};
use crate::view::History;
use crate::{Failure, preflight};
use bridge::{Bridge, Core};
pub(crate) use capture::Capture;
pub(crate) use capture_filter::CaptureFilter;
pub(crate) use change::Applied;
use neighbors::Neighbors;
pub use opening::xdp_mode;
pub(crate) use opening::{Opened, open};
pub(crate) use seat::{Seat, examine_free};
pub(crate) use topics::Topic;

/// The fields drop in order: the dataplane stops, XDP is detached, and the interfaces are restored.
pub struct Daemon {
    bridge: Bridge,
    /// A NIC's.
    gate: Option<Gate>,
    keeper: Keeper,
    /// By port. An interface keeps its place when it leaves, and comes back to it.
    seats: Vec<Seat>,
    document: Document,
    resolved: Resolved,
    platform: Platform,
    /// Why it is not in zero-copy mode, if it is not.
    copy_reason: Option<String>,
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

impl Daemon {
    /// Takes the interfaces over and starts to forward. On failure they are left as they were.
    pub fn start(document: Document, force: bool) -> Result<Self, Failure> {
        host::require(Privilege::Switch)?;
        host::raise_file_limit();
        let seats = Seat::claim_for(document.config(), force)?;
        Self::open(document, seats, Manner::Switch { takes_busy_interfaces: force })
    }

    pub(crate) fn open(
        document: Document,
        mut seats: Vec<Seat>,
        manner: Manner,
    ) -> Result<Self, Failure> {
        let Opened { keeper, dataplane, resolved, platform, copy_reason } =
            open(document.config(), &mut seats)?;
        let interfaces: Vec<_> =
            seats.iter().flat_map(|it| &it.holding).map(|it| it.found).collect();
        let mut switch = Switch::new(resolved.settings.clone());
        switch.preallocate(resolved.memory.chunks as usize);
        let mut bridge = Bridge::start(Core { switch, driver: RealTime::new(vec![dataplane]) })?;
        let threads = preflight::threads(document.config());
        bridge.call(move |core| core.driver.employ(&threads))??;
        let mut daemon = Self {
            bridge,
            gate: None,
            keeper,
            seats,
            warnings: check::warnings(document.config(), platform, Clock::Real, &interfaces)
                .unwrap_or_default(),
            document,
            resolved,
            platform,
            copy_reason,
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

    /// Has a NIC's lossless classes wait at `gate`.
    pub(crate) fn put_behind(&mut self, mut gate: Gate) -> Result<(), Failure> {
        let settings = self.settings();
        let meter = gate.hold(&settings.ports[nic::HOST.index()], nic::lossless(settings))?;
        self.gate = Some(gate);
        self.bridge.call(|core| core.driver.dataplane(0).set_meter(nic::HOST, meter))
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

    /// Why the port's mode is not the fastest, if it is not.
    fn mode_reason(&self, port: PortId) -> Option<&String> {
        let holding = self.seats[port.index()].holding.as_ref()?;
        holding.generic_reason.as_ref().or(self.copy_reason.as_ref())
    }

    /// What an operator should know of the ports: their modes, what was changed on them, what may
    /// go wrong, and what they promise.
    pub fn remarks(&self) -> Vec<String> {
        let ports = PortId::range(self.seats.len()).zip(&self.settings().ports);
        let promises = ports.clone().filter_map(|(id, port)| {
            Some((&port.name, self.resolved.promises[id.index()]?.to_string()))
        });
        let others = ports.flat_map(|(id, port)| self.remarks_on(id).map(|it| (&port.name, it)));
        by_remark(others.chain(promises))
    }

    fn remarks_on(&self, id: PortId) -> impl Iterator<Item = String> {
        let mode = self.mode(id).zip(self.mode_reason(id));
        let holding = self.seats[id.index()].holding.as_ref();
        let link = self.keeper.link(id).filter(|link| !link.is_up() && !link.is_virtual);
        let mode = mode.map(|(mode, why)| format!("{mode}: {why}"));
        let link = link.map(|_| "no carrier; it takes the link's speed when it gets one".into());
        mode.into_iter().chain(holding.into_iter().flat_map(|it| it.remarks())).chain(link)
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
        let (notices, heard, links) = self.bridge.call(|Core { switch, driver }| {
            let now = driver.now();
            switch.announce(driver.dataplane(0).pool(), now);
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
            let mut counts = self.keeper.counts(id)?;
            if let Some(gate) = self.gate.as_ref().filter(|_| id == nic::HOST) {
                gate.count_drops(&mut counts)?;
            }
            port.add_driver_counts(&counts);
        }
        if self.manner == Manner::Nic {
            nic::name_overflow(&mut snapshot);
        }
        Ok(snapshot)
    }
}
