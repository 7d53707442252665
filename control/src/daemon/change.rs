//! Changes a running switch, all at once or not at all.

use serde::Serialize;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::PortId;
use weir_xdp::host::{Claim, Device, Netlink};
use weir_xdp::{Prepared, Step};

use super::bridge::Core;
use super::{Daemon, Manner, Seat, describe};
use crate::Failure;
use crate::switch::check::{self, Warning};
use crate::switch::{Clock, Difference, Document, Interface, Resolved, Running, consequences};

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

/// Gives each interface its port's MTU. A claim takes that back when it is dropped.
pub(super) fn set_mtus<'a>(
    seats: impl Iterator<Item = &'a mut Seat>,
    settings: &Settings,
) -> Result<(), Failure> {
    let claims = seats.map(|seat| seat.holding.as_mut().and_then(|it| it.claim.as_mut()));
    for (claim, port) in claims.zip(&settings.ports) {
        claim.map(|claim| claim.set_mtu(0, port.mtu)).transpose()?;
    }
    Ok(())
}

impl Daemon {
    /// Makes the switch run `document`. On failure nothing has changed.
    pub(crate) fn apply(
        &mut self,
        document: Document,
        is_dry_run: bool,
    ) -> Result<Applied, Failure> {
        let Manner::Switch { takes_busy_interfaces: force } = self.manner else {
            return Err(Failure::Input("changing a NIC's settings needs a restart".into()));
        };
        let names: Vec<_> = document.config().interface_names().collect();
        let places = self.places(&names);
        let netlink = Netlink::open()?;
        let is_held = |name: &str, place: PortId| {
            let holding = self.seats.get(place.index()).and_then(|seat| seat.holding.as_ref());
            // One that was deleted and made again is another interface.
            holding.filter(|it| {
                netlink.link(name).ok().is_none_or(|link| link.index == it.device.link.index)
            })
        };
        let (mut interfaces, mut newcomers) = (Vec::new(), Vec::new());
        for (&name, &place) in names.iter().zip(&places) {
            match is_held(name, place) {
                Some(holding) => interfaces.push(holding.found),
                None => {
                    interfaces.push(describe(&netlink.link(name)?));
                    newcomers.push((name, place));
                }
            }
        }
        let new_names = || newcomers.iter().map(|(name, _)| *name);
        Claim::check(new_names(), force)?;
        let mut resolved = self.resolve(&document, &interfaces, &places)?;

        let mut before = Snapshot::default();
        if !is_dry_run {
            let seats: Vec<_> = Seat::of_each(Claim::new(new_names(), force)?).collect();
            // A NIC that was down has only now told its speed.
            for (seat, (_, place)) in seats.iter().zip(&newcomers) {
                let found = places.iter().position(|it| it == place).zip(seat.holding.as_ref());
                found.into_iter().for_each(|(port, holding)| interfaces[port] = holding.found);
            }
            resolved = self.resolve(&document, &interfaces, &places)?;
            let seats = newcomers.iter().map(|(_, place)| *place).zip(seats).collect();
            before = self.totals()?;
            self.switch_over(&resolved, seats)?;
            self.judge_afresh(&resolved.settings, &before)?;
        }
        let warnings =
            check::warnings(document.config(), Clock::Real, &interfaces).unwrap_or_default();
        let applied = Applied {
            applied: !is_dry_run,
            changes: self.document.differences(&document),
            notes: consequences(&self.resolved, &resolved),
            warnings: warnings.iter().filter(|it| !self.warnings.contains(it)).cloned().collect(),
        };
        if !is_dry_run {
            (self.document, self.resolved, self.warnings) = (document, resolved, warnings);
            self.changes_applied += 1;
            self.mark_change(&applied.changes, &before);
        }
        Ok(applied)
    }

    /// What a port did under other settings is no evidence against `new`.
    fn judge_afresh(&mut self, new: &Settings, before: &Snapshot) -> Result<(), Failure> {
        let (old, mut changed) = (&self.resolved.settings, Vec::new());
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

    /// The place that each interface has had, or else a new one.
    fn places(&self, interfaces: &[&str]) -> Vec<PortId> {
        let mut unused = self.seats.len()..;
        let known = |name: &str| self.seats.iter().position(|seat| seat.interface == name);
        interfaces
            .iter()
            .filter_map(|name| known(name).or_else(|| unused.next()))
            .map(|it| PortId(it as u16))
            .collect()
    }

    fn resolve(
        &self,
        document: &Document,
        interfaces: &[Interface],
        places: &[PortId],
    ) -> Result<Resolved, Failure> {
        let running = Running {
            config: self.document.config(),
            resolved: &self.resolved,
            largest_stock: self.keeper.largest_stock(),
        };
        Ok(document.config().resolve_over(&running, interfaces, places)?)
    }

    fn switch_over(
        &mut self,
        resolved: &Resolved,
        mut newcomers: Vec<(PortId, Seat)>,
    ) -> Result<(), Failure> {
        let prepared = self.prepare(resolved, &mut newcomers).inspect_err(|_| {
            let _ = set_mtus(self.seats.iter_mut(), &self.resolved.settings);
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

        for (place, seat) in newcomers {
            match self.seats.get_mut(place.index()) {
                Some(old) => *old = seat,
                None => self.seats.push(seat),
            }
        }
        let ports = self.seats.iter_mut().zip(&resolved.settings.ports);
        ports.filter(|(_, port)| port.is_removed).for_each(|(seat, _)| seat.holding = None);
        self.keeper.attend()?;
        self.bridge.call(|_| ())
    }

    fn prepare(
        &mut self,
        resolved: &Resolved,
        newcomers: &mut [(PortId, Seat)],
    ) -> Result<Prepared, Failure> {
        let mut seats: Vec<_> = self.seats.iter_mut().collect();
        for (place, seat) in newcomers {
            match seats.get_mut(place.index()) {
                Some(old) => *old = seat,
                None => seats.push(seat),
            }
        }
        set_mtus(seats.iter_mut().map(|seat| &mut **seat), &resolved.settings)?;
        let devices: Vec<Option<&Device>> = seats
            .iter()
            .zip(&resolved.settings.ports)
            .map(|(seat, port)| {
                seat.holding.as_ref().filter(|_| !port.is_removed).map(|it| &it.device)
            })
            .collect();
        Ok(self.keeper.prepare(&devices, &resolved.memory)?)
    }
}
