//! Changes a running switch, all at once or not at all.

use serde::Serialize;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::PortId;
use weir_xdp::claim::Claim;
use weir_xdp::examine::{self, Kernel};
use weir_xdp::host::Netlink;
use weir_xdp::{Attached, Prepared, Step};

use super::bridge::Core;
use super::{Daemon, Manner, Seat};
use crate::Failure;
use crate::preflight::zero_copy::{self, Candidate};
use crate::preflight::{self, describe};
use crate::switch::check::{self, Warning, by_remark};
use crate::switch::{
    Clock, Difference, Document, Interface, Resolved, Running, SwitchConfig, consequences,
};

/// What a change did, or would do.
#[derive(Debug, Serialize)]
pub(crate) struct Applied {
    /// False for a dry run.
    pub(crate) applied: bool,
    pub(crate) changes: Vec<Difference>,
    /// What it means for the frames on their way.
    pub(crate) notes: Vec<String>,
    /// What `weir check` would say of the new settings, and not of the old.
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    DryRun,
    Operator,
    /// A link has changed its speed, queues or MTU, and the settings must follow.
    Link,
}

/// The facts of the interfaces that are not held yet, with their ports' numbers.
type Joining = Vec<(usize, examine::Interface)>;

/// An interface that is about to be a port. It loses the program before it is given back.
struct Newcomer {
    attached: Attached,
    place: PortId,
    seat: Seat,
}

impl Daemon {
    /// Makes the switch run `document`. On failure nothing has changed.
    pub(crate) fn apply(
        &mut self,
        document: Document,
        is_dry_run: bool,
    ) -> Result<Applied, Failure> {
        if self.manner == Manner::Nic {
            return Err(Failure::Input("changing a NIC's settings needs a restart".into()));
        }
        self.change(document, if is_dry_run { Cause::DryRun } else { Cause::Operator })
    }

    pub(super) fn change(&mut self, document: Document, cause: Cause) -> Result<Applied, Failure> {
        let (config, kernel) = (document.config(), Kernel::examine()?);
        let places = self.places(config);
        let (mut interfaces, joining) = self.survey(config, &places, cause, &kernel)?;
        let mut resolved = self.resolve(config, &interfaces, &places, cause)?;

        let (mut before, mut joined) = (Snapshot::default(), Vec::new());
        if cause != Cause::DryRun {
            let newcomers = self.admit(config, joining, &places, &kernel)?;
            for Newcomer { place, seat, .. } in &newcomers {
                let port = places.iter().position(|each| each == place);
                if let (Some(port), Some(holding)) = (port, &seat.holding) {
                    interfaces[port] = holding.found;
                }
                joined.push(*place);
            }
            resolved = self.resolve(config, &interfaces, &places, cause)?;
            before = self.totals()?;
            self.switch_over(&resolved, newcomers)?;
        }
        let warnings =
            check::warnings(config, self.platform, Clock::Real, &interfaces).unwrap_or_default();
        let mut applied = Applied {
            applied: cause != Cause::DryRun,
            changes: self.document.differences(&document),
            notes: consequences(&self.resolved, &resolved),
            warnings: warnings.iter().filter(|it| !self.warnings.contains(it)).cloned().collect(),
        };
        if cause == Cause::DryRun {
            return Ok(applied);
        }
        // Before anything else can fail, since the dataplane has them.
        let old = std::mem::replace(&mut self.resolved, resolved).settings;
        (self.document, self.warnings) = (document, warnings);
        self.changes_applied += 1;
        self.mark_change(&applied.changes, &before);
        if cause == Cause::Operator {
            self.judge_afresh(&old, &before)?;
        }
        self.keeper.attend()?;
        self.bridge.call(|_| ())?;
        let name = |id: PortId| &self.settings().ports[id.index()].name;
        let remarks =
            joined.iter().flat_map(|&id| self.remarks_on(id).map(move |it| (name(id), it)));
        applied.notes.extend(by_remark(remarks));
        Ok(applied)
    }

    fn takes_busy_interfaces(&self) -> bool {
        self.manner == Manner::Switch { takes_busy_interfaces: true }
    }

    /// Each port's interface as it is expected to be.
    fn survey(
        &self,
        config: &SwitchConfig,
        places: &[PortId],
        cause: Cause,
        kernel: &Kernel,
    ) -> Result<(Vec<Interface>, Joining), Failure> {
        let netlink = Netlink::open()?;
        let (mut interfaces, mut joining) = (Vec::new(), Vec::new());
        for (port, (name, mtu)) in config.interface_names().zip(config.mtus()).enumerate() {
            let holding = self.seats.get(places[port].index()).and_then(|it| it.holding.as_ref());
            // One that was deleted and made again is another interface.
            let is_same = |index| netlink.link(name).ok().is_none_or(|link| link.index == index);
            match holding.filter(|it| cause == Cause::Link || is_same(it.device.link.index)) {
                Some(holding) => {
                    let mtu = mtu.unwrap_or(holding.found.mtu);
                    preflight::check_mtu(&holding.device.link, mtu, kernel)?;
                    interfaces.push(holding.found);
                }
                None => {
                    let facts = examine::Interface::examine(name)?;
                    Claim::check(&facts, self.takes_busy_interfaces())?;
                    let expected = preflight::expect(config, kernel, &facts, mtu);
                    self.check_newcomer(config, kernel, &expected)?;
                    interfaces.push(describe(&expected.link));
                    joining.push((port, facts));
                }
            }
        }
        Ok((interfaces, joining))
    }

    fn check_newcomer(
        &self,
        config: &SwitchConfig,
        kernel: &Kernel,
        port: &Candidate,
    ) -> Result<(), Failure> {
        preflight::check_mtu(&port.link, port.mtu, kernel)?;
        match zero_copy::objection(config.zero_copy(), kernel, std::slice::from_ref(port)) {
            Some(why) if self.platform.zero_copy => Err(Failure::Machine(format!(
                "the switch is in zero-copy mode, so adding {} needs a restart: {why}",
                port.link.name
            ))),
            _ => Ok(()),
        }
    }

    /// Takes the interfaces, and attaches the program to them.
    fn admit(
        &mut self,
        config: &SwitchConfig,
        joining: Joining,
        places: &[PortId],
        kernel: &Kernel,
    ) -> Result<Vec<Newcomer>, Failure> {
        let (ports, facts): (Vec<_>, Vec<_>) = joining.into_iter().unzip();
        let mut seats = Seat::claim(&facts, self.takes_busy_interfaces())?;
        let mut holdings: Vec<_> = seats.iter_mut().flat_map(|seat| &mut seat.holding).collect();
        for (holding, &port) in holdings.iter_mut().zip(&ports) {
            holding.set_mtu(config.mtus().nth(port).flatten())?;
        }
        let devices: Vec<_> = holdings.iter().map(|holding| holding.device.clone()).collect();
        let attached = self.keeper.attach(&devices)?;
        for (holding, attached) in holdings.into_iter().zip(&attached) {
            self.check_newcomer(config, kernel, &holding.learn(attached))?;
        }
        let newcomer = |((attached, seat), port)| Newcomer { attached, place: places[port], seat };
        Ok(attached.into_iter().zip(seats).zip(ports).map(newcomer).collect())
    }

    /// What a port did under the `old` settings is no evidence against the present ones.
    fn judge_afresh(&mut self, old: &Settings, before: &Snapshot) -> Result<(), Failure> {
        let (new, mut changed) = (&self.resolved.settings, Vec::new());
        self.judged_from.ports.resize_with(before.ports.len(), Default::default);
        for (id, port) in PortId::range(old.ports.len()).zip(&before.ports) {
            if old.ports[id.index()] != new.ports[id.index()]
                || old.buffer.headroom_pool != new.buffer.headroom_pool
            {
                self.judged_from.ports[id.index()] = port.clone();
                changed.push(id);
            }
        }
        self.bridge
            .call(move |core| changed.into_iter().for_each(|id| core.switch.clear_evidence(id)))
    }

    /// The place that each port's interface has had, or else a new one.
    pub(super) fn places(&self, config: &SwitchConfig) -> Vec<PortId> {
        // A NIC's ports are not named after their interfaces, and never move.
        if self.manner == Manner::Nic {
            return PortId::range(self.seats.len()).collect();
        }
        let mut unused = self.seats.len()..;
        let known = |name: &str| self.seats.iter().position(|seat| seat.interface == name);
        config
            .interface_names()
            .filter_map(|name| known(name).or_else(|| unused.next()))
            .map(|it| PortId(it as u16))
            .collect()
    }

    fn resolve(
        &self,
        config: &SwitchConfig,
        interfaces: &[Interface],
        places: &[PortId],
        cause: Cause,
    ) -> Result<Resolved, Failure> {
        let running = Running {
            config: self.document.config(),
            resolved: &self.resolved,
            platform: self.platform,
            has_happened: cause == Cause::Link,
        };
        Ok(config.resolve_over(&running, interfaces, places)?)
    }

    fn switch_over(
        &mut self,
        resolved: &Resolved,
        newcomers: Vec<Newcomer>,
    ) -> Result<(), Failure> {
        let prepared = self.prepare(resolved, &newcomers).inspect_err(|_| {
            let _ = set_mtus(&mut self.seats, &self.resolved.settings);
        })?;
        let tables: Vec<_> = resolved.settings.ports.iter().map(|port| port.table).collect();
        let (mut settings, chunks) =
            (Some(resolved.settings.clone()), resolved.memory.chunks as usize);
        let take = |step: Step| {
            let settings = settings.take();
            let job = move |Core { switch, driver }: &mut Core| {
                let spent = driver.take_step(0, switch, step);
                // The old settings go back to be freed.
                let old = settings.map(|it| switch.reconfigure(it, driver.now()));
                switch.preallocate(chunks);
                (spent, old)
            };
            self.bridge.call(job).ok().map(|(spent, _)| spent)
        };
        self.keeper.commit(prepared, &tables, take)?;

        for Newcomer { place, seat, .. } in newcomers {
            match self.seats.get_mut(place.index()) {
                Some(old) => *old = seat,
                None => self.seats.push(seat),
            }
        }
        let ports = self.seats.iter_mut().zip(&resolved.settings.ports);
        ports.filter(|(_, port)| port.is_removed).for_each(|(seat, _)| seat.holding = None);
        Ok(())
    }

    fn prepare(
        &mut self,
        resolved: &Resolved,
        newcomers: &[Newcomer],
    ) -> Result<Prepared, Failure> {
        set_mtus(&mut self.seats, &resolved.settings)?;
        let added: Vec<_> = newcomers.iter().map(|each| (each.place, &each.attached)).collect();
        Ok(self.keeper.prepare(&added, &resolved.memory)?)
    }
}

/// Gives each interface its port's MTU. A claim takes that back when it is dropped.
fn set_mtus(seats: &mut [Seat], settings: &Settings) -> Result<(), Failure> {
    for (seat, port) in seats.iter_mut().zip(&settings.ports) {
        seat.holding.iter_mut().try_for_each(|holding| holding.set_mtu(Some(port.mtu)))?;
    }
    Ok(())
}
