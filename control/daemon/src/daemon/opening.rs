//! Attaches XDP to claimed interfaces and binds their AF_XDP rings.

use weir_config::Failure;
use weir_config::switch::{Clock, Platform, Resolved, SwitchConfig, XdpChoice};
use weir_pipeline::settings::MAX_PORTS;
use weir_xdp::{Dataplane, Kernel, Options, PortManager, XdpMode};

use super::slot::Slot;
use crate::preflight::{self, zero_copy};

/// The fields drop in order. Drop this before the slots, so that XDP is detached before the
/// interfaces are restored.
pub(crate) struct Opened {
    pub(crate) dataplane: Dataplane,
    pub(crate) port_manager: PortManager,
    pub(crate) resolved: Resolved,
    pub(crate) platform: Platform,
    /// Why it is not in zero-copy mode, if it is not.
    pub(crate) copy_reason: Option<String>,
}

/// The mode to insist on, if any.
pub fn xdp_mode(choice: XdpChoice) -> Option<XdpMode> {
    match choice {
        XdpChoice::Auto => None,
        XdpChoice::Native => Some(XdpMode::Native),
        XdpChoice::Generic => Some(XdpMode::Generic),
    }
}

/// Attaches before it plans, since XDP can change a port's mode, queues and speed.
pub(crate) fn open(
    config: &SwitchConfig,
    slots: &mut [Slot],
    cut_through: bool,
) -> Result<Opened, Failure> {
    let mut claimed: Vec<_> = slots.iter_mut().flat_map(|slot| &mut slot.claimed).collect();
    for (claimed, mtu) in claimed.iter_mut().zip(config.mtus()) {
        claimed.set_mtu(mtu)?;
    }
    let devices: Vec<_> = claimed.iter().map(|claimed| claimed.device.clone()).collect();
    let options = Options { xdp: xdp_mode(config.xdp()), most_ports: MAX_PORTS, cut_through };
    let mut port_manager = PortManager::new(&devices, options)?;
    let attached = port_manager.attach(&devices)?;
    let ports: Vec<_> = claimed
        .iter_mut()
        .zip(&attached)
        .map(|(claimed, attached)| claimed.learn(attached))
        .collect();
    for claimed in claimed.iter_mut().filter(|_| cut_through) {
        claimed.allow_redirects();
    }
    let interfaces: Vec<_> = claimed.iter().map(|claimed| claimed.found).collect();

    let kernel = Kernel::examine()?;
    let ((dataplane, resolved, platform), copy_reason) =
        zero_copy::choose(config.zero_copy(), &kernel, &ports, |platform| {
            let resolved = config.resolve_on(platform, Clock::Real, &interfaces)?;
            preflight::check_memory(&resolved.memory, &kernel)?;
            let tables: Vec<_> = resolved.settings.ports.iter().map(|port| port.table).collect();
            Ok((port_manager.open(&attached, &resolved.memory, &tables)?, resolved, platform))
        })?;
    port_manager.attend()?;
    Ok(Opened { dataplane, port_manager, resolved, platform, copy_reason })
}
