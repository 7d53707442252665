//! Changes a running switch, all at once or not at all.

use serde::Serialize;
use weir_config::Failure;
use weir_config::switch::check::{self, Warning, by_remark};
use weir_config::switch::{
    Clock, Difference, Document, Interface, Resolved, Running, SwitchConfig, consequences,
};
use weir_linux::claim::Claim;
use weir_linux::examine;
use weir_linux::host::Netlink;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::PortId;
use weir_xdp::{Attached, Kernel, Prepared, Step};

use super::channel::Core;
use super::journal::log_changes;
use super::{Daemon, Event, Mode, Slot};
use crate::preflight::zero_copy::{self, Candidate};
use crate::preflight::{self, describe};

/// What a change did, or would do.
#[derive(Debug, Serialize)]
pub struct Applied {
    /// False for a dry run.
    pub applied: bool,
    pub changes: Vec<Difference>,
    /// How the change affects frames in flight.
    pub notes: Vec<String>,
    /// What `weir check` would say of the new settings, and not of the old.
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    DryRun,
    Operator,
    /// A link has changed its speed, queues or MTU, and the settings must follow.
    Link,
}

/// The interfaces that are not claimed yet, each with its position in the configuration.
type Joining = Vec<(usize, examine::Interface)>;

/// An interface that is about to be a port. The fields drop in order, so XDP is detached before the
/// interface is restored.
struct Newcomer {
    attached: Attached,
    place: PortId,
    slot: Slot,
}

impl Daemon {
    /// Makes the switch run `document`. On failure nothing has changed.
    pub fn apply(&mut self, document: Document, is_dry_run: bool) -> Result<Applied, Failure> {
        if self.mode == Mode::Nic {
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
            let taps = self.control_plane.as_ref().map(|kernel| kernel.prepare(&resolved.settings));
            let taps = taps.transpose()?;
            let newcomers = self.admit(config, joining, &places, &kernel)?;
            for Newcomer { place, slot, .. } in &newcomers {
                let port = places.iter().position(|known| known == place);
                if let (Some(port), Some(claimed)) = (port, &slot.claimed) {
                    interfaces[port] = claimed.found;
                }
                joined.push(*place);
            }
            resolved = self.resolve(config, &interfaces, &places, cause)?;
            before = self.totals()?;
            self.take_leave(&resolved.settings)?;
            self.switch_over(&resolved, newcomers)?;
            if let Some((kernel, taps)) = self.control_plane.as_mut().zip(taps) {
                kernel.commit(taps, &resolved.settings);
            }
        }
        let warnings =
            check::warnings(config, self.platform, Clock::Real, &interfaces).unwrap_or_default();
        let mut applied = Applied {
            applied: cause != Cause::DryRun,
            changes: self.document.differences(&document),
            notes: consequences(&self.resolved, &resolved),
            warnings: warnings
                .iter()
                .filter(|warning| !self.warnings.contains(warning))
                .cloned()
                .collect(),
        };
        if cause == Cause::DryRun {
            return Ok(applied);
        }
        // The dataplane already runs the new settings, so record them before anything can fail.
        let old = std::mem::replace(&mut self.resolved, resolved).settings;
        (self.document, self.warnings) = (document, warnings);
        self.changes_applied += 1;
        log_changes(&applied.changes);
        self.enable_interfaces();
        if let Some(kernel) = &self.control_plane {
            applied.notes.extend_from_slice(kernel.refusals());
        }
        self.notify(Event::Changed(&applied.changes), &before);
        if cause == Cause::Operator {
            self.judge_afresh(&old, &before)?;
        }
        self.port_manager.attend()?;
        self.channel.call(|_| ())?;
        let name = |id: PortId| &self.settings().ports[id.index()].name;
        let remarks =
            joined.iter().flat_map(|&id| self.remarks_on(id).map(move |remark| (name(id), remark)));
        applied.notes.extend(by_remark(remarks));
        Ok(applied)
    }

    fn takes_busy_interfaces(&self) -> bool {
        self.mode == Mode::Switch { takes_busy_interfaces: true }
    }

    /// Predicts each port's interface after the change, and lists those that must be claimed.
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
            let claimed =
                self.slots.get(places[port].index()).and_then(|slot| slot.claimed.as_ref());
            // One that was deleted and made again is another interface.
            let is_same = |index| netlink.link(name).ok().is_none_or(|link| link.index == index);
            match claimed
                .filter(|claimed| cause == Cause::Link || is_same(claimed.device.link.index))
            {
                Some(claimed) => {
                    let mtu = mtu.unwrap_or(claimed.found.mtu);
                    preflight::check_mtu(&claimed.device.link, mtu, kernel)?;
                    interfaces.push(claimed.found);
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
        let mut slots = Slot::claim(&facts, self.takes_busy_interfaces())?;
        let mut claimed: Vec<_> = slots.iter_mut().flat_map(|slot| &mut slot.claimed).collect();
        for (claimed, &port) in claimed.iter_mut().zip(&ports) {
            claimed.set_mtu(config.mtus().nth(port).flatten())?;
        }
        let devices: Vec<_> = claimed.iter().map(|claimed| claimed.device.clone()).collect();
        let attached = self.port_manager.attach(&devices)?;
        for (claimed, attached) in claimed.into_iter().zip(&attached) {
            self.check_newcomer(config, kernel, &claimed.learn(attached))?;
            if config.dataplane().cuts_through() {
                claimed.allow_redirects();
            }
        }
        let newcomer = |((attached, slot), port)| Newcomer { attached, place: places[port], slot };
        Ok(attached.into_iter().zip(slots).zip(ports).map(newcomer).collect())
    }

    /// Resets the findings of each changed port: what it counted under the `old` settings says
    /// nothing about the new.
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
        self.channel.call(move |core| {
            for id in changed {
                core.switch.clear_evidence(id);
            }
        })
    }

    /// Each configured interface's port ID: the one that it had before, or else an unused one.
    pub(super) fn places(&self, config: &SwitchConfig) -> Vec<PortId> {
        // A NIC's ports are not named after their interfaces, and never move.
        if self.mode == Mode::Nic {
            return PortId::range(self.slots.len()).collect();
        }
        let mut unused = self.slots.len()..;
        let known = |name: &str| self.slots.iter().position(|slot| slot.interface == name);
        config
            .interface_names()
            .filter_map(|name| known(name).or_else(|| unused.next()))
            .map(|index| PortId(index as u16))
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
            let _ = set_mtus(&mut self.slots, &self.resolved.settings);
        })?;
        let tables: Vec<_> = resolved.settings.ports.iter().map(|port| port.table).collect();
        let (mut settings, chunks) =
            (Some(resolved.settings.clone()), resolved.memory.chunks as usize);
        let take = |step: Step| {
            let settings = settings.take();
            let job = move |Core { switch, driver }: &mut Core| {
                let spent = driver.take_step(0, switch, step);
                // Return the old settings, so that the dataplane's thread does not spend time
                // freeing them.
                let old = settings.map(|new| switch.reconfigure(new, driver.now()));
                switch.preallocate(chunks);
                (spent, old)
            };
            self.channel.call(job).ok().map(|(spent, _)| spent)
        };
        self.port_manager.commit(prepared, &tables, take)?;

        for Newcomer { place, slot, .. } in newcomers {
            match self.slots.get_mut(place.index()) {
                Some(old) => *old = slot,
                None => self.slots.push(slot),
            }
        }
        for (slot, port) in self.slots.iter_mut().zip(&resolved.settings.ports) {
            if port.is_removed {
                slot.claimed = None;
            }
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        resolved: &Resolved,
        newcomers: &[Newcomer],
    ) -> Result<Prepared, Failure> {
        set_mtus(&mut self.slots, &resolved.settings)?;
        let added: Vec<_> =
            newcomers.iter().map(|newcomer| (newcomer.place, &newcomer.attached)).collect();
        Ok(self.port_manager.prepare(&added, &resolved.memory)?)
    }
}

/// Gives each interface its port's MTU. Dropping a claim restores the original.
fn set_mtus(slots: &mut [Slot], settings: &Settings) -> Result<(), Failure> {
    for (slot, port) in slots.iter_mut().zip(&settings.ports) {
        if let Some(claimed) = &mut slot.claimed {
            claimed.set_mtu(Some(port.mtu))?;
        }
    }
    Ok(())
}
