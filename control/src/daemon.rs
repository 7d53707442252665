//! A switch on real interfaces, from taking them over to giving them back.

use std::os::fd::BorrowedFd;

use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, Duration, PortId};
use weir_pipeline::{Notice, Switch};
use weir_xdp::host::{self, Claim, Device, Link, Privilege};
use weir_xdp::{Dataplane, PortMode, RealTime, UmemFrame, XdpMode};

use crate::Failure;
use crate::socket::Socket;
use crate::switch::{Clock, Interface, Resolved, SwitchConfig, XdpChoice};

/// How often the dataplane's notices are logged.
const ATTEND_EVERY: Duration = Duration::from_millis(100);

/// The fields drop in order: the dataplane lets go before the interfaces are restored.
pub struct Daemon {
    switch: Switch<UmemFrame>,
    driver: RealTime,
    memory: Bytes,
    _claim: Claim,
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

impl Daemon {
    /// Takes the interfaces over. On failure they are left as they were.
    pub fn start(config: &SwitchConfig, force: bool) -> Result<Self, Failure> {
        host::require(Privilege::Switch)?;
        host::raise_file_limit();
        let mut claim = Claim::new(config.interface_names(), force)?;
        let interfaces: Vec<_> =
            claim.devices().iter().map(|device| describe(&device.link)).collect();
        let resolved = config.resolve(Clock::Real, &interfaces)?;
        for (index, port) in resolved.settings.ports.iter().enumerate() {
            claim.set_mtu(index, port.mtu)?;
        }
        Self::open(resolved, &claim.devices(), config.xdp(), claim)
    }

    pub(crate) fn open(
        Resolved { settings, memory }: Resolved,
        devices: &[Device],
        xdp: XdpChoice,
        claim: Claim,
    ) -> Result<Self, Failure> {
        let tables = settings.ports.iter().map(|port| &port.table);
        let dataplane = Dataplane::open(devices, &memory, tables, xdp_mode(xdp))?;
        let mut switch = Switch::new(settings);
        switch.preallocate(memory.chunks as usize);
        Ok(Self {
            switch,
            driver: RealTime::new(vec![dataplane])?,
            memory: memory.bytes(),
            _claim: claim,
        })
    }

    pub fn settings(&self) -> &Settings {
        self.switch.settings()
    }

    /// The frame memory, with the kernel's headers for it.
    pub fn memory(&self) -> Bytes {
        self.memory
    }

    pub fn mode(&mut self, port: PortId) -> PortMode {
        self.driver.dataplane(0).mode(port)
    }

    /// Forwards until `stop` is readable.
    pub fn serve(&mut self, socket: Option<&Socket>, stop: BorrowedFd) -> Result<(), Failure> {
        let listener = socket.map(|it| &it.listener).filter(|it| it.set_nonblocking(true).is_ok());
        loop {
            while listener.is_some_and(|it| it.accept().is_ok()) {}
            let until = self.driver.now() + ATTEND_EVERY;
            let is_stopped =
                self.driver.run(std::slice::from_mut(&mut self.switch), Some(stop), until)?;
            while let Some(notice) = self.switch.next_notice() {
                self.log(notice);
            }
            if is_stopped {
                return Ok(());
            }
        }
    }

    fn log(&self, notice: Notice) {
        let (port, priority, event) = match notice {
            Notice::StormDetected { port, priority } => (port, priority, "detected a pause storm"),
            Notice::StormRestored { port, priority } => (port, priority, "saw the pause storm end"),
        };
        let port = &self.settings().ports[port.index()];
        log::warn!("{}: the watchdog {event} on priority {priority}", port.name);
    }

    /// The switch's counters, with the kernel's.
    pub fn snapshot(&mut self) -> Result<Snapshot, Failure> {
        let mut snapshot = self.switch.snapshot(self.driver.now());
        for (id, port) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
            port.add_driver_counts(&self.driver.dataplane(0).counts(id)?);
        }
        snapshot.buffer.chunks_out = self.driver.dataplane(0).chunks_in_frames();
        Ok(snapshot)
    }
}
