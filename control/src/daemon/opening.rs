//! Gets from interfaces that have been taken to rings that frames can arrive in.

use weir_xdp::examine::Kernel;
use weir_xdp::{Dataplane, Keeper, Options, XdpMode};

use super::seat::Seat;
use crate::Failure;
use crate::preflight::{self, zero_copy};
use crate::switch::{Clock, MAX_PORTS, Platform, Resolved, SwitchConfig, XdpChoice};

/// The fields drop in order, and before the seats.
pub(crate) struct Opened {
    pub(crate) dataplane: Dataplane,
    pub(crate) keeper: Keeper,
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

/// The plan comes last, since a port's mode, queues and speed are known only once it has the program.
pub(crate) fn open(config: &SwitchConfig, seats: &mut [Seat]) -> Result<Opened, Failure> {
    let mut holdings: Vec<_> = seats.iter_mut().flat_map(|seat| &mut seat.holding).collect();
    holdings.iter_mut().zip(config.mtus()).try_for_each(|(holding, mtu)| holding.set_mtu(mtu))?;
    let devices: Vec<_> = holdings.iter().map(|holding| holding.device.clone()).collect();
    let options = Options { xdp: xdp_mode(config.xdp()), most_ports: MAX_PORTS };
    let mut keeper = Keeper::new(&devices, options)?;
    let attached = keeper.attach(&devices)?;
    let ports: Vec<_> = holdings.iter_mut().zip(&attached).map(|(own, it)| own.learn(it)).collect();
    let interfaces: Vec<_> = holdings.iter().map(|holding| holding.found).collect();

    let kernel = Kernel::examine()?;
    let ((dataplane, resolved, platform), copy_reason) =
        zero_copy::choose(config.zero_copy(), &kernel, &ports, |platform| {
            let resolved = config.resolve_on(platform, Clock::Real, &interfaces)?;
            preflight::check_memory(&resolved.memory, &kernel)?;
            let tables: Vec<_> = resolved.settings.ports.iter().map(|port| port.table).collect();
            Ok((keeper.open(&attached, &resolved.memory, &tables)?, resolved, platform))
        })?;
    keeper.attend()?;
    Ok(Opened { dataplane, keeper, resolved, platform, copy_reason })
}
