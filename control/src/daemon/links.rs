//! Follows what others do to the ports' interfaces.

use weir_pipeline::units::PortId;
use weir_xdp::host::Netlink;

use super::{Daemon, Manner};
use crate::Failure;
use crate::switch::check::path_key;

/// What has been acted on for one interface, so that nothing is tried or said twice.
#[derive(Default)]
pub(super) struct Noticed {
    successor: Option<u32>,
    mtu: Option<u32>,
}

impl Daemon {
    /// Takes back each interface that was deleted and made again, and warns of a changed MTU.
    pub(super) fn follow_interfaces(&mut self) -> Result<(), Failure> {
        if self.manner == Manner::Nic {
            return Ok(());
        }
        let mut returned = Vec::new();
        let ports = PortId::range(self.seats.len()).zip(&self.resolved.settings.ports);
        for (seat, (id, port)) in self.seats.iter_mut().zip(ports) {
            let (name, Some(holding)) = (&seat.interface, &mut seat.holding) else { continue };
            let noticed = &mut holding.noticed;
            match self.keeper.mtu(id) {
                Some(mtu) if noticed.mtu.replace(mtu) != Some(mtu) && mtu != port.mtu => {
                    log::warn!(
                        "{name} now has an MTU of {mtu}, and its port {}; to follow it: weir set ports.{}.mtu={mtu}",
                        port.mtu,
                        path_key(&port.name)
                    )
                }
                Some(_) => {}
                None => {
                    let index = Netlink::open()?.link(name).ok().map(|link| link.index);
                    if std::mem::replace(&mut noticed.successor, index) != index && index.is_some()
                    {
                        returned.push(name.clone());
                    }
                }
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
}
