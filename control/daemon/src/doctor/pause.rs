//! What keeps pause frames and LLDP from passing between Weir and the cable.

use weir_linux::claim::{NEED_RX_ALL, takes_rx_all};
use weir_linux::examine::{FlowControl, Interface};

use super::shell::quote;
use super::{Finding, Level};

/// What a driver's source says that it does to pause frames, whatever its settings.
const PAUSE_FAULTS: [(&str, &str); 4] = [
    ("i40e", "drops the pause frames that software sends, so this port cannot pause its peer"),
    ("ice", "filters the pause frames that software sends, so this port may not pause its peer"),
    ("igc", "cannot pass pause frames to software, so this port does not hear its peer's"),
    ("ixgbe", "does not ask its NIC for pause frames, so this port may not hear its peer's"),
];
/// Stacked devices, whose lower device consumes the pause frames.
const STACKED_FAULTS: [(&str, &str); 4] = [
    ("bridge", "a Linux bridge drops pause frames; cable PFC peers directly"),
    (
        "macvlan",
        "a macvlan gets no pause frames, and unless it is `passthru`, no unicast for other \
         addresses; use its parent",
    ),
    (
        "ipvlan",
        "an ipvlan gets no pause frames, and no unicast for other addresses; use its parent",
    ),
    (
        "802.1Q VLAN Support",
        "a VLAN device gets no pause frames, which have no tag; use its parent, with the \
         port's `vlan`",
    ),
];
const PROBE: &str = "cable it to another port, and run `weir probe` on the two";
/// The private flags of i40e and ice, each with the value at which the firmware's agent runs.
const LLDP_FLAGS: [(&str, bool); 2] = [("disable-fw-lldp", false), ("fw-lldp-agent", true)];

pub(super) fn judge(interface: &Interface) -> Vec<Finding> {
    let driver = interface.link.driver.as_str();
    if let Some((_, message)) = STACKED_FAULTS.iter().find(|(name, _)| *name == driver) {
        return vec![Level::Warning.of("pause", message)];
    }
    if interface.link.is_virtual {
        return Vec::new();
    }
    // The agent comes first: while it runs, it may undo or refuse the fix for hardware PFC.
    let mut findings = vec![
        firmware_agent(interface),
        hardware_pfc(interface),
        flow_control(interface),
        passage(interface),
    ];
    findings.extend(firmware_roce(interface));
    findings
}

/// Whether the driver passes pause frames between software and the cable.
fn passage(interface: &Interface) -> Finding {
    let driver = interface.link.driver.as_str();
    let (level, message) = match PAUSE_FAULTS.iter().find(|(name, _)| *name == driver) {
        Some((_, fault)) => (
            Level::Warning,
            format!("{driver} {fault}; use another NIC for lossless traffic, or {PROBE}"),
        ),
        None if NEED_RX_ALL.contains(&driver) && !takes_rx_all(&interface.link) => (
            Level::Warning,
            format!(
                "{driver} hears pause frames only with rx-all, which is unsafe on a NIC without \
                 jumbo frames; use another for lossless traffic"
            ),
        ),
        None if NEED_RX_ALL.contains(&driver) => (
            Level::Unknown,
            format!(
                "{driver} hears pause frames only with rx-all, which Weir turns on; to be sure, \
                 {PROBE}"
            ),
        ),
        None => (
            Level::Unknown,
            format!("a NIC may keep pause frames to itself whatever its settings; {PROBE}"),
        ),
    };
    level.of("pause", message)
}

fn firmware_roce(interface: &Interface) -> Option<Finding> {
    let device = match &interface.firmware_roce {
        Ok(roce) => quote(&roce.as_ref()?.device),
        Err(why) => return Some(Level::Unknown.of("firmware-roce", why)),
    };
    let message = "`enable_roce` is on, so the NIC may keep RoCE frames for its own RDMA engine: \
                   ping would cross, and RDMA not";
    let fix = format!(
        "devlink dev param set {device} name enable_roce value false cmode driverinit && \
         devlink dev reload {device}"
    );
    Some(Level::Warning.of("firmware-roce", message).fixed_by(fix))
}

fn firmware_agent(interface: &Interface) -> Finding {
    let name = quote(&interface.link.name);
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
    let priorities: Vec<_> = (0..8)
        .filter(|priority| bits >> priority & 1 == 1)
        .map(|priority| priority.to_string())
        .collect();
    let message = format!(
        "on for priority {}, so the NIC acts on PFC frames in Weir's place",
        priorities.join(", ")
    );
    let fix = format!("dcb pfc set dev {} prio-pfc all:off", quote(&interface.link.name));
    Level::Warning.of("hardware-pfc", message).fixed_by(fix)
}

fn flow_control(interface: &Interface) -> Finding {
    match &interface.flow_control {
        Err(why) => Level::Unknown.of("flow-control", why),
        Ok(None) => Level::Ok.of("flow-control", "the driver has no such setting"),
        Ok(Some(pause)) if *pause == FlowControl::default() => Level::Ok.of("flow-control", "off"),
        Ok(Some(_)) => Level::Ok.of("flow-control", "Weir turns it off while it runs"),
    }
}
