//! The interfaces that a switch has claimed, and what it knows of each.

use weir_config::Failure;
use weir_config::switch::{Interface, SwitchConfig};
use weir_linux::claim::Claim;
use weir_linux::examine;
use weir_linux::host::{Device, Netlink};
use weir_linux::outwait;
use weir_xdp::{Attached, Kernel, XdpMode};

use super::links::Noticed;
use crate::doctor::{self, Level};
use crate::preflight::zero_copy::Candidate;
use crate::preflight::{self, Preflight, describe, xdp_mode};

pub(crate) struct Slot {
    pub(super) interface: String,
    pub(super) claimed: Option<ClaimedInterface>,
}

/// An interface that is a port.
pub(super) struct ClaimedInterface {
    /// The device as it was before it was claimed.
    pub(super) device: Device,
    /// The properties from which the port's settings were resolved.
    pub(super) found: Interface,
    pub(super) claim: Option<Claim>,
    has_zero_copy: bool,
    /// Why it has generic XDP, if it has.
    pub(super) generic_reason: Option<String>,
    pub(super) hazards: Vec<doctor::Finding>,
    pub(super) noticed: Noticed,
}

impl Slot {
    /// For a veth that Weir made, which needs no restoring.
    pub(crate) fn own(device: Device) -> Self {
        Self { interface: device.link.name.clone(), claimed: Some(ClaimedInterface::new(device)) }
    }

    /// Takes the interfaces that were examined.
    pub(crate) fn claim(facts: &[examine::Interface], force: bool) -> Result<Vec<Self>, Failure> {
        let slot = |(claim, facts): (Claim, &examine::Interface)| {
            let claimed = ClaimedInterface {
                has_zero_copy: xdp_mode::support(facts).zero_copy,
                hazards: doctor::hazards(facts),
                ..ClaimedInterface::new(claim.device().clone())
            };
            let claimed = Some(ClaimedInterface { claim: Some(claim), ..claimed });
            Self { interface: facts.link.name.clone(), claimed }
        };
        Ok(Claim::all(facts, force)?.into_iter().zip(facts).map(slot).collect())
    }

    /// What is known to go wrong with its interface.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let hazards = self.claimed.iter().flat_map(|claimed| &claimed.hazards);
        hazards
            .filter(|hazard| hazard.level == Level::Warning)
            .map(|hazard| hazard.message.clone())
            .collect()
    }

    /// Takes the interfaces of a switch, unless its plan shows that it could not run on them.
    pub(crate) fn claim_for(config: &SwitchConfig, force: bool) -> Result<Vec<Self>, Failure> {
        let (facts, kernel) =
            (examine_free(&Vec::from_iter(config.interface_names()))?, Kernel::examine()?);
        for interface in &facts {
            Claim::check(interface, force)?;
        }
        Preflight::new(config, &kernel, &facts)?;
        Self::claim(&facts, force)
    }
}

/// Examines interfaces once a switch that was just killed has let go of them.
pub(crate) fn examine_free(names: &[&str]) -> Result<Vec<examine::Interface>, Failure> {
    let netlink = Netlink::open()?;
    outwait(|| names.iter().any(|name| netlink.link(name).is_ok_and(|link| link.has_xdp)));
    preflight::examine_all(names.iter().copied())
}

impl ClaimedInterface {
    fn new(device: Device) -> Self {
        Self {
            found: describe(&device.link),
            device,
            claim: None,
            has_zero_copy: false,
            generic_reason: None,
            hazards: Vec::new(),
            noticed: Noticed::default(),
        }
    }

    /// Gives the interface its port's own MTU, or else the one that it came with.
    pub(super) fn set_mtu(&mut self, mtu: Option<u32>) -> Result<(), Failure> {
        let mtu = mtu.unwrap_or(self.found.mtu);
        Ok(self.claim.as_mut().map_or(Ok(()), |claim| claim.set_mtu(mtu))?)
    }

    pub(super) fn allow_redirects(&mut self) {
        if let Some(claim) = self.claim.as_mut().filter(|_| self.generic_reason.is_none()) {
            claim.allow_redirects();
        }
    }

    /// Replaces the properties that the port is planned from, and returns the old ones.
    pub(super) fn replace_found(&mut self, now: Interface) -> Interface {
        if let Some(claim) = self.claim.as_mut().filter(|_| now.mtu != self.found.mtu) {
            claim.accept_mtu(now.mtu);
        }
        std::mem::replace(&mut self.found, now)
    }

    /// Records the XDP mode, queues and speed that the interface has now that XDP is attached.
    pub(super) fn learn(&mut self, attached: &Attached) -> Candidate {
        let link = attached.device.link.clone();
        self.found = Interface { mtu: self.found.mtu, ..describe(&link) };
        self.generic_reason = (attached.xdp == XdpMode::Generic)
            .then(|| attached.refusal.clone().unwrap_or("`xdp` is generic".into()));
        if attached.xdp == XdpMode::Generic
            && let Some(hazard) = self.hazards.iter_mut().find(|hazard| hazard.check == "peer")
        {
            hazard.message = format!("in generic mode {}. {}", doctor::KEEPS_TSO, hazard.message);
            hazard.level = Level::Warning;
        }
        Candidate { mtu: link.mtu, link, xdp: attached.xdp, has_zero_copy: self.has_zero_copy }
    }

    /// What was changed on it, and what may go wrong with it.
    pub(super) fn remarks(&self) -> Vec<String> {
        let changes = self.claim.iter().flat_map(Claim::adjustments).map(ToString::to_string);
        let changes = Some(changes.collect::<Vec<_>>().join("; ")).filter(|all| !all.is_empty());
        let hazards = self.hazards.iter().map(|hazard| {
            let level = if hazard.level == Level::Warning { "warning" } else { "note" };
            let fix = hazard.fix.as_ref().map(|fix| format!("; fix: {fix}")).unwrap_or_default();
            format!("{level}: {}{fix}", hazard.message)
        });
        changes
            .map(|all| format!("until the switch stops, {all}"))
            .into_iter()
            .chain(hazards)
            .collect()
    }
}
