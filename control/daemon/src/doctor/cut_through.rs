//! Whether a veth would cut through, and what Weir would change for that.

use weir_linux::claim::{Adjustment, redirect_adjustments};
use weir_linux::examine::{Interface, redirect_objection};
use weir_xdp::XdpMode;

use super::{Finding, Level};
use crate::preflight::zero_copy::Candidate;

/// `ports` are all those of its switch, whose settings may have an `objection`. A port works either
/// way, so this is never a problem.
pub(super) fn judge(port: &Candidate, ports: &[Interface], objection: Option<&str>) -> Finding {
    let is_port = |index| ports.iter().any(|other| other.link.index == index);
    let mut link = port.link.clone();
    link.mtu = port.mtu;
    let changes = match objection.or_else(|| redirect_objection(&link)) {
        Some(objection) => Err(objection.into()),
        None if port.xdp != XdpMode::Native => Err("it has generic XDP".into()),
        None if link.peer_nearby().is_some_and(is_port) => Ok(Vec::new()),
        None => redirect_adjustments(&link),
    };
    let message = match changes {
        Err(why) => format!("every frame takes the queues: {why}"),
        Ok(changes) if changes.is_empty() => "the veth allows it".into(),
        Ok(changes) => {
            let placed = |it: &Adjustment| {
                if it.peer.is_some() { it.to_string() } else { format!("{it} at the port") }
            };
            let changes = Vec::from_iter(changes.iter().map(placed));
            format!("the veth allows it, and Weir turns {} while it runs", changes.join(" and "))
        }
    };
    Level::Ok.of("cut-through", message)
}
