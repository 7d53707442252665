//! The mode that a port would get, and why.

use serde::Serialize;
use weir_config::switch::XdpChoice;
use weir_linux::examine::Interface;
use weir_xdp::XdpMode;

use super::shell::quote;
use super::{Finding, Level};
use crate::preflight::xdp_mode::{self, Obstacle};

/// A veth turns its peer's TSO off only for native XDP.
pub(crate) const KEEPS_TSO: &str = "its peer, which Weir cannot reach, keeps its TSO, so long TCP \
                                    and UDP sends are lost; run `ethtool -K PEER tx off` there";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Xdp {
    Native,
    Generic,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Mode {
    pub(super) xdp: Xdp,
    pub(super) zero_copy: bool,
    /// Whether it comes from the driver's name, because the kernel did not say.
    pub(super) inferred: bool,
}

/// `copy_reason` is why the switch would not be in zero-copy mode, if it would not.
pub(super) fn judge(
    interface: &Interface,
    choice: XdpChoice,
    copy_reason: Option<&str>,
) -> (Mode, Finding) {
    let (xdp, obstacle) = xdp_mode::predict(interface, interface.link.mtu, choice);
    let mut finding = match (obstacle, copy_reason) {
        (Some(obstacle), _) => generic(interface, obstacle, choice),
        (None, Some(why)) => Level::Ok.of("xdp-mode", format!("native XDP, copy: {why}")),
        (None, None) => Level::Ok.of("xdp-mode", "native XDP, zero-copy if the device takes it"),
    };
    if let Err(why) = &interface.xdp {
        finding.message += &format!(" (going by the driver's name: {why})");
    }
    let mode = Mode {
        xdp: if xdp == XdpMode::Native { Xdp::Native } else { Xdp::Generic },
        zero_copy: obstacle.is_none() && copy_reason.is_none(),
        inferred: interface.xdp.is_err(),
    };
    (mode, finding)
}

fn generic(interface: &Interface, obstacle: Obstacle, choice: XdpChoice) -> Finding {
    let (level, why, fix) = match obstacle {
        Obstacle::Asked if matches!(interface.peer, Some(Err(_))) => {
            (Level::Warning, format!("`xdp` is generic, and {KEEPS_TSO}"), None)
        }
        Obstacle::Asked => (Level::Ok, "`xdp` is generic".into(), None),
        Obstacle::NoNativeXdp => (Level::Note, "the driver has no native XDP".into(), None),
        Obstacle::NoRedirect => (Level::Note, "the driver's XDP cannot redirect".into(), None),
        Obstacle::PeerQueues => {
            let why =
                format!("it has fewer RX queues than its peer has TX queues, and {KEEPS_TSO}");
            (Level::Warning, why, None)
        }
        Obstacle::Mtu(most) => {
            let fix = format!("ip link set dev {} mtu 1500", quote(&interface.link.name));
            (Level::Note, format!("the driver's XDP takes an MTU of at most {most}"), Some(fix))
        }
    };
    match choice {
        XdpChoice::Native => Level::Error.of("xdp-mode", format!("`xdp` is native, and {why}")),
        _ => level.of("xdp-mode", format!("generic XDP, copy: {why}")),
    }
    .fixed_by(fix)
}
