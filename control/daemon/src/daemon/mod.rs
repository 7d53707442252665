//! A switch on real interfaces, from taking them over to giving them back.
//!
//! The dataplane has its own thread, and only gets short jobs through `channel`. Whatever may block
//! (the kernel, clients, the log) runs on the thread that calls the [`Daemon`].

mod capture;
mod capture_filter;
mod change;
mod channel;
mod journal;
mod links;
mod managed;
mod neighbors;
mod observer;
mod opening;
mod save;
mod slot;
pub mod topics;

use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::time::Instant;

pub use capture::{Capture, Captures};
pub use capture_filter::CaptureFilter;
pub use change::Applied;
use channel::{Channel, Core};
pub use managed::{Attachment, Job, Managed};
pub use neighbors::Neighbors;
pub use observer::{Event, Observer};
pub use opening::xdp_mode;
pub(crate) use opening::{Opened, open};
pub use save::Saved;
pub(crate) use slot::{Slot, examine_free};
use weir_config::Failure;
use weir_config::switch::check::{self, Warning, by_remark};
use weir_config::switch::{Clock, Document, Platform, Resolved, SwitchConfig, nic};
use weir_linux::host::{self, Privilege};
use weir_pipeline::Switch;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::{self, Settings};
use weir_pipeline::units::{Bytes, PortId};
use weir_xdp::{Gate, PortManager, PortMode, RealTime};

use crate::control_plane::ControlPlane;
use crate::preflight;

/// The fields drop in order: the dataplane stops, XDP is detached, and the interfaces are restored.
pub struct Daemon {
    control_plane: Option<ControlPlane>,
    channel: Channel,
    /// Only in NIC mode, where it applies backpressure to local programs.
    gate: Option<Gate>,
    port_manager: PortManager,
    /// Indexed by port ID. A removed interface keeps its slot, and gets the same ID if it returns.
    slots: Vec<Slot>,
    document: Document,
    /// Where `save` writes the settings.
    file: Option<PathBuf>,
    saved_text: Option<String>,
    resolved: Resolved,
    platform: Platform,
    /// Why it is not in zero-copy mode, if it is not.
    copy_reason: Option<String>,
    warnings: Vec<Warning>,
    /// The totals at the last `clear`.
    baseline: Snapshot,
    /// What findings count from: the totals at the last `clear`, or at a port's last change.
    judged_from: Snapshot,
    neighbors: Neighbors,
    observer: Option<Box<dyn Observer>>,
    mode: Mode,
    changes_applied: u64,
    started: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Switch {
        takes_busy_interfaces: bool,
    },
    /// A NIC's document is generated, so it cannot be changed live.
    Nic,
}

impl Mode {
    /// Why none of its ports cuts through, if none may.
    fn objection(self, config: &SwitchConfig) -> Option<&'static str> {
        match self {
            Self::Nic => Some("a NIC has to see each frame"),
            _ => config.dataplane().cut_through_objection(),
        }
    }
}

impl Daemon {
    /// Takes the interfaces over and starts to forward. On failure they are left as they were.
    pub fn start(document: Document, force: bool) -> Result<Self, Failure> {
        host::require(Privilege::Switch)?;
        host::raise_file_limit();
        let slots = Slot::claim_for(document.config(), force)?;
        Self::open(document, slots, Mode::Switch { takes_busy_interfaces: force })
    }

    pub(crate) fn open(
        document: Document,
        mut slots: Vec<Slot>,
        mode: Mode,
    ) -> Result<Self, Failure> {
        let Opened { port_manager, dataplane, resolved, platform, copy_reason } =
            open(document.config(), &mut slots, mode.objection(document.config()).is_none())?;
        let interfaces: Vec<_> =
            slots.iter().flat_map(|slot| &slot.claimed).map(|claimed| claimed.found).collect();
        let mut switch = Switch::new(resolved.settings.clone());
        switch.preallocate(resolved.memory.chunks as usize);
        let channel = Channel::start(Core { switch, driver: RealTime::new(vec![dataplane]) })?;
        let threads = preflight::threads(document.config());
        channel.call(move |core| core.driver.start_threads(&threads))??;
        let settings = &resolved.settings;
        let has_kernel = settings.routing.control_plane == settings::ControlPlane::Linux;
        let control_plane = has_kernel.then(|| ControlPlane::start(settings, channel.runner()));
        let mut daemon = Self {
            control_plane: control_plane.transpose()?,
            file: None,
            saved_text: None,
            channel,
            gate: None,
            port_manager,
            slots,
            warnings: check::warnings(document.config(), platform, Clock::Real, &interfaces)
                .unwrap_or_default(),
            document,
            resolved,
            platform,
            copy_reason,
            baseline: Snapshot::default(),
            judged_from: Snapshot::default(),
            neighbors: Neighbors::default(),
            observer: None,
            mode,
            changes_applied: 0,
            started: Instant::now(),
        };
        daemon.enable_interfaces();
        Ok(daemon)
    }

    /// Makes a NIC's lossless classes wait at `gate` while their queues are full.
    pub(crate) fn put_behind(&mut self, mut gate: Gate) -> Result<(), Failure> {
        let settings = self.settings();
        let meter = gate.hold(&settings.ports[nic::HOST.index()], nic::lossless(settings))?;
        self.gate = Some(gate);
        self.channel.call(|core| core.driver.dataplane(0).set_meter(nic::HOST, meter))
    }

    pub fn settings(&self) -> &Settings {
        &self.resolved.settings
    }

    pub fn document(&self) -> &Document {
        &self.document
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub fn is_nic(&self) -> bool {
        self.mode == Mode::Nic
    }

    pub fn uptime(&self) -> std::time::Duration {
        self.started.elapsed()
    }

    /// What `totals` come to when counted from the last `clear`.
    pub fn since_clear(&self, mut totals: Snapshot) -> Snapshot {
        totals.subtract(&self.baseline);
        totals
    }

    /// The frame memory, with the kernel's headers for it.
    pub fn memory(&self) -> Bytes {
        self.resolved.memory.bytes()
    }

    /// None for a port that was removed.
    pub fn mode(&self, port: PortId) -> Option<PortMode> {
        self.port_manager.mode(port)
    }

    /// Why the port's mode is not the fastest, if it is not.
    fn mode_reason(&self, port: PortId) -> Option<&String> {
        let claimed = self.slots[port.index()].claimed.as_ref()?;
        claimed.generic_reason.as_ref().or(self.copy_reason.as_ref())
    }

    /// What an operator should know of the ports: their modes, what was changed on them, what may
    /// go wrong, and what they promise.
    pub fn remarks(&self) -> Vec<String> {
        let ports = PortId::range(self.slots.len()).zip(&self.settings().ports);
        let promises = ports.clone().filter_map(|(id, port)| {
            Some((&port.name, self.resolved.promises[id.index()]?.to_string()))
        });
        let others =
            ports.flat_map(|(id, port)| self.remarks_on(id).map(|remark| (&port.name, remark)));
        by_remark(others.chain(promises))
    }

    fn remarks_on(&self, id: PortId) -> impl Iterator<Item = String> {
        let mode = self.mode(id).zip(self.mode_reason(id));
        let claimed = self.slots[id.index()].claimed.as_ref();
        let link = self.port_manager.link(id).filter(|link| !link.is_up() && !link.is_virtual);
        let mode = mode.map(|(mode, why)| format!("{mode}: {why}"));
        let link = link.map(|_| "no carrier; it takes the link's speed when it gets one".into());
        mode.into_iter()
            .chain(claimed.into_iter().flat_map(|claimed| claimed.remarks()))
            .chain(link)
    }

    /// Descriptors that become readable when a link changes, and [`Self::attend`] is due at once.
    pub fn link_news(&mut self) -> Result<Vec<OwnedFd>, Failure> {
        Ok(self.port_manager.link_news()?)
    }

    /// Follows link changes, logs what happens and runs LLDP. Call it several times a
    /// second.
    pub fn attend(&mut self) -> Result<(), Failure> {
        self.port_manager.attend()?;
        self.follow_interfaces()?;
        let (notices, heard, links) = self.channel.call(|Core { switch, driver }| {
            let now = driver.now();
            switch.announce(driver.dataplane(0).pool(), now);
            let notices: Vec<_> = std::iter::from_fn(|| switch.next_notice()).collect();
            (notices, switch.take_lldp(), switch.links_up())
        })?;
        for notice in notices {
            self.log(notice);
        }
        if let Some(control_plane) = &mut self.control_plane {
            control_plane.attend(&self.resolved.settings)?;
        }
        self.exchange_lldp(heard, &links)
    }

    /// The switch's counters since the start, with the kernel's.
    pub fn totals(&mut self) -> Result<Snapshot, Failure> {
        self.read(false)
    }

    /// Resets the displayed counters and the watermarks. [`Self::totals`] keeps counting.
    pub fn clear(&mut self) -> Result<(), Failure> {
        let totals = self.read(true)?;
        self.notify(Event::Cleared, &totals);
        (self.baseline, self.judged_from) = (totals.clone(), totals);
        log::info!("cleared the counters");
        Ok(())
    }

    fn read(&mut self, clears_peaks: bool) -> Result<Snapshot, Failure> {
        let mut snapshot = self.channel.call(move |Core { switch, driver }| {
            let mut snapshot = switch.snapshot(driver.now());
            snapshot.buffer.chunks_out = driver.dataplane(0).chunks_in_frames();
            if clears_peaks {
                switch.clear_peaks();
            }
            snapshot
        })?;
        for (id, port) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
            let mut counts = self.port_manager.counts(id)?;
            if let Some(gate) = self.gate.as_ref().filter(|_| id == nic::HOST) {
                gate.count_drops(&mut counts)?;
            }
            port.add_driver_counts(&counts);
        }
        if self.mode == Mode::Nic {
            nic::name_overflow(&mut snapshot);
        }
        Ok(snapshot)
    }
}
