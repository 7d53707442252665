//! What keeps pause frames and LLDP from passing between Weir and the cable.

use weir_xdp::examine::Interface;

use super::shell::quote;
use super::{Finding, Level};

/// Each installs a filter that drops EtherType 0x8808 on its way out, with no setting to lift it.
const FILTERING_DRIVERS: [&str; 2] = ["i40e", "ice"];
/// The private flags of i40e and ice, each with the value at which the firmware's agent runs.
const LLDP_FLAGS: [(&str, bool); 2] = [("disable-fw-lldp", false), ("fw-lldp-agent", true)];

pub(super) fn judge(interface: &Interface) -> Vec<Finding> {
    let driver = interface.driver.as_deref().unwrap_or_default();
    if driver == "bridge" {
        let message = "a Linux bridge drops pause frames; cable PFC peers directly";
        return vec![Level::Warning.of("pause", message)];
    }
    if interface.is_virtual {
        return Vec::new();
    }
    let passage = if FILTERING_DRIVERS.contains(&driver) {
        let message = format!(
            "{driver} drops the pause frames that software sends, and has no setting for it, so \
             this port cannot pause its peer; use another NIC for lossless traffic"
        );
        Level::Warning.of("pause", message)
    } else {
        let message = "a NIC may keep pause frames to itself whatever its settings; send some \
                       from the peer with `weir send IFACE --pfc 3`, and see that they are counted";
        Level::Unknown.of("pause", message)
    };
    // The agent first: while it runs it may undo, or refuse, the other two fixes.
    vec![firmware_agent(interface), hardware_pfc(interface), flow_control(interface), passage]
}

fn firmware_agent(interface: &Interface) -> Finding {
    let name = quote(&interface.name);
    let flags = interface.private_flags.as_ref();
    let flag = LLDP_FLAGS
        .iter()
        .find_map(|&(flag, runs_at)| Some((flag, runs_at, *flags.ok()?.get(flag)? == runs_at)));
    let fix = match (flag, &interface.dcb, flags) {
        (Some((flag, runs_at, true)), ..) => {
            format!("ethtool --set-priv-flags {name} {flag} {}", if runs_at { "off" } else { "on" })
        }
        (None, Ok(dcb), _) if dcb.firmware_negotiates => {
            format!("dcb dcbx set dev {name} host ieee")
        }
        (None, Err(why), _) | (None, _, Err(why)) => {
            return Level::Unknown.of("firmware-lldp", why);
        }
        _ => return Level::Ok.of("firmware-lldp", "the driver reports no agent"),
    };
    let message = "the firmware's agent takes LLDP frames, and may turn on the NIC's own PFC";
    Level::Warning.of("firmware-lldp", message).fixed_by(fix)
}

fn hardware_pfc(interface: &Interface) -> Finding {
    let bits = match &interface.dcb {
        Ok(dcb) if dcb.pfc_priorities == 0 => return Level::Ok.of("hardware-pfc", "off"),
        Ok(dcb) => dcb.pfc_priorities,
        Err(why) => return Level::Unknown.of("hardware-pfc", why),
    };
    let priorities: Vec<_> =
        (0..8).filter(|it| bits >> it & 1 == 1).map(|it| it.to_string()).collect();
    let message = format!(
        "on for priority {}, so the NIC acts on PFC frames in Weir's place",
        priorities.join(", ")
    );
    let fix = format!("dcb pfc set dev {} prio-pfc all:off", quote(&interface.name));
    Level::Warning.of("hardware-pfc", message).fixed_by(fix)
}

fn flow_control(interface: &Interface) -> Finding {
    match &interface.flow_control {
        Err(why) => Level::Unknown.of("flow-control", why),
        Ok(None) => Level::Ok.of("flow-control", "the driver has no such setting"),
        Ok(Some(pause)) if pause.rx || pause.tx => {
            let harm = match pause.rx {
                true => "the NIC takes pause frames for itself, and stops every priority",
                false => "the NIC sends pause frames of its own, which stop every priority",
            };
            // Not `autoneg off` as well: i40e and ice refuse to change that here.
            let fix = format!("ethtool -A {} rx off tx off", quote(&interface.name));
            Level::Warning.of("flow-control", format!("on, so {harm}")).fixed_by(fix)
        }
        Ok(Some(_)) => Level::Ok.of("flow-control", "off"),
    }
}
