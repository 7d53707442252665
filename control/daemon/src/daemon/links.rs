//! Follows what happens to the ports' interfaces: a new speed, queues or MTU, or being made again.

use weir_config::Failure;
use weir_config::findings::Finding;
use weir_config::switch::Interface;
use weir_config::switch::check::path_key;
use weir_linux::claim::least_mtu;
use weir_linux::host::{Link, Netlink};
use weir_pipeline::settings::MTUS;
use weir_pipeline::units::{PortId, Rate};
use weir_pipeline::wire::ethernet;
use weir_xdp::Kernel;

use super::change::Cause;
use super::slot::ClaimedInterface;
use super::{Daemon, Mode};
use crate::doctor::{Level, quote};
use crate::preflight;

/// The last changes seen on an interface, so that none is acted on or logged twice.
#[derive(Default)]
pub(super) struct Noticed {
    /// The ifindex of a new interface that has the name of the deleted one.
    successor: Option<u32>,
    mtu: Option<u32>,
    speed_and_queues: Option<(Option<Rate>, u32)>,
}

/// Whether the interface's MTU is right for a port with this `mtu`.
fn suits(link: &Link, mtu: u32) -> bool {
    link.mtu == mtu.max(least_mtu(link))
}

impl Daemon {
    pub(super) fn follow_interfaces(&mut self) -> Result<(), Failure> {
        let mut returned = Vec::new();
        for id in PortId::range(self.slots.len()) {
            if let Some(link) = self.port_manager.link(id).cloned() {
                if link.is_enabled() && !self.settings().ports[id.index()].is_enabled {
                    self.enable_interfaces();
                }
                self.follow_speed_and_queues(id, &link);
                self.follow_mtu(id, &link)?;
                continue;
            }
            let slot = &mut self.slots[id.index()];
            let Some(claimed) = slot.claimed.as_mut().filter(|_| self.mode != Mode::Nic) else {
                continue;
            };
            let index = Netlink::open()?.link(&slot.interface).ok().map(|link| link.index);
            if std::mem::replace(&mut claimed.noticed.successor, index) != index && index.is_some()
            {
                returned.push(slot.interface.clone());
            }
        }
        if !returned.is_empty() {
            let names = returned.join(", ");
            match self.apply(self.document.clone(), false) {
                Ok(_) => log::info!("{names}: made again, and taken back"),
                Err(cause) => log::warn!("{names}: made again, but not taken back: {cause}"),
            }
        }
        Ok(())
    }

    /// Takes each disabled port's interface down, so that its peer sees that, and the others up.
    pub(super) fn enable_interfaces(&mut self) {
        for (slot, port) in self.slots.iter_mut().zip(&self.resolved.settings.ports) {
            let claim = slot.claimed.as_mut().and_then(|claimed| claimed.claim.as_mut());
            if let Some(Err(cause)) = claim.map(|claim| claim.set_enabled(port.is_enabled)) {
                log::warn!("{cause}");
            }
        }
    }

    fn claimed(&mut self, id: PortId) -> Option<&mut ClaimedInterface> {
        self.slots[id.index()].claimed.as_mut()
    }

    /// Replans the port for its changed interface. On failure the port stays as it was.
    fn follow(&mut self, id: PortId, now: Interface, news: &str) -> Result<(), Failure> {
        let before = self.claimed(id).map(|claimed| claimed.replace_found(now));
        let applied = self.change(self.document.clone(), Cause::Link).inspect_err(|_| {
            if let Some((claimed, before)) = self.claimed(id).zip(before) {
                claimed.replace_found(before);
            }
        })?;
        log::info!("{news}, and its port follows");
        for note in &applied.notes {
            log::info!("{note}");
        }
        for warning in &applied.warnings {
            log::warn!("{warning}");
        }
        Ok(())
    }

    fn follow_speed_and_queues(&mut self, id: PortId, link: &Link) {
        let Some(ClaimedInterface { found, noticed, .. }) = self.claimed(id) else { return };
        let speed = link.speed.filter(|_| link.is_up()).or(found.speed);
        let now = Interface { speed, queues: link.queues.max(found.queues), ..*found };
        let seen = Some((now.speed, now.queues));
        if std::mem::replace(&mut noticed.speed_and_queues, seen) == seen || now == *found {
            return;
        }
        let news = match speed.filter(|_| speed != found.speed) {
            Some(speed) => format!("{} now runs at {speed}", link.name),
            None => format!("{} now has {} RX queues", link.name, now.queues),
        };
        if let Err(cause) = self.follow(id, now, &news) {
            log::warn!("{news}, and its port cannot follow: {cause}");
        }
    }

    fn follow_mtu(&mut self, id: PortId, link: &Link) -> Result<(), Failure> {
        let (in_force, is_own) = (self.settings().ports[id.index()].mtu, self.has_own_mtu(id));
        let Some(claimed) = self.claimed(id) else { return Ok(()) };
        if link.mtu < least_mtu(link) && (is_own || link.mtu == in_force) {
            return claimed.set_mtu(Some(in_force));
        }
        if claimed.noticed.mtu.replace(link.mtu) == Some(link.mtu) || suits(link, in_force) {
            return Ok(());
        }
        let now = Interface { mtu: link.mtu, ..claimed.found };
        let news = format!("{} now has an MTU of {}", link.name, link.mtu);
        if is_own || self.follow(id, now, &news).is_err() {
            log::warn!("{news}, and its port {in_force}; {}", self.mtu_advice(id, link)?);
        }
        Ok(())
    }

    /// Whether the configuration sets the port's MTU, so that it does not follow the interface's.
    fn has_own_mtu(&self, id: PortId) -> bool {
        let config = self.document.config();
        let mut mtus = self.places(config).into_iter().zip(config.mtus());
        mtus.any(|(place, mtu)| place == id && mtu.is_some())
    }

    /// How to make a port and its interface agree on the MTU.
    fn mtu_advice(&self, id: PortId, link: &Link) -> Result<String, Failure> {
        let (port, mtu) = (&self.settings().ports[id.index()], link.mtu);
        let go_back = format!("ip link set dev {} mtu {}", quote(&link.name), port.mtu);
        let key = format!("ports.{}.mtu={mtu}", path_key(&port.name));
        let fits = ethernet::max_frame(mtu) <= self.resolved.memory.chunking.longest_frame();
        Ok(match preflight::check_mtu(link, mtu, &Kernel::examine()?) {
            Err(failure) => format!("{failure}; go back with: {go_back}"),
            Ok(()) if !MTUS.contains(&mtu) => {
                format!("a port's is at most {}; go back with: {go_back}", MTUS.end())
            }
            Ok(()) if !self.has_own_mtu(id) || self.mode == Mode::Nic => {
                "to follow it, restart Weir".into()
            }
            Ok(()) if fits => format!("to follow it: weir set {}", quote(&key)),
            Ok(()) => format!("to follow it, restart Weir with --set {}", quote(&key)),
        })
    }

    /// What is wrong with the interfaces themselves.
    pub(super) fn link_findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (id, port) in PortId::range(self.slots.len()).zip(&self.settings().ports) {
            let (Some(link), Some(claimed)) =
                (self.port_manager.link(id), &self.slots[id.index()].claimed)
            else {
                continue;
            };
            let mut add = |kind, message, fix| {
                findings.push(Finding { kind, port: port.name.clone(), class: None, message, fix });
            };
            if !suits(link, port.mtu) && claimed.noticed.mtu == Some(link.mtu) {
                let message = format!(
                    "{} has an MTU of {}, and its port {}; frames longer than the smaller are lost",
                    link.name, link.mtu, port.mtu
                );
                add("mtu_changed", message, self.mtu_advice(id, link).unwrap_or_default());
            }
            for hazard in claimed.hazards.iter().filter(|hazard| hazard.level == Level::Warning) {
                let fix = hazard.fix.clone().unwrap_or("see `weir doctor`".into());
                add("interface_hazard", hazard.message.clone(), fix);
            }
        }
        findings
    }
}
