//! What a whole port's counters can show.

use weir_pipeline::counters::{DropReason, PortSnapshot};
use weir_pipeline::lag::MemberState;
use weir_pipeline::settings::PortSettings;
use weir_pipeline::units::{Bytes, Duration};

use super::UnplacedFinding;
use super::class::is_ignoring;

/// A host that was moved, and moved back, is not yet flapping.
const FLAPS: u64 = 2;
/// Less than this is a busy machine's hiccup.
const NOTABLY_LATE: Duration = Duration::from_millis(200);

pub(super) fn findings(port: &PortSettings, counted: &PortSnapshot) -> Vec<UnplacedFinding> {
    let rules = [
        truncated,
        mtu_exceeded,
        queue_unserved,
        peer_too_fast,
        mac_flapping,
        peer_overruns,
        host_too_slow,
        device_too_slow,
        device_drops,
        link_pause_ignored,
        link_silent,
        port_held,
        lag_member_unused,
        lacp_ignored,
    ];
    rules.into_iter().filter_map(|rule| rule(port, counted)).collect()
}

fn truncated(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let frames = counted.drops().get(DropReason::Truncated);
    let message =
        format!("{frames} frames were shorter than their IP headers say, and were dropped");
    let fix = "if the sender's frames are whole, the driver cuts them: run with `zero_copy: off`, \
               and if that does not help, `xdp: generic`";
    (frames > 0).then(|| UnplacedFinding { kind: "truncated_frames", message, fix: fix.into() })
}

/// Leaves out lossless classes, whose oversize frames are reported as `lossless_drops`.
fn mtu_exceeded(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let lossy = counted.classes.iter().filter(|class| !class.lossless);
    let drops = lossy.map(|class| &class.drops_by_reason).chain([&counted.drops_by_reason]);
    let frames: u64 = drops.map(|drops| drops.get(DropReason::Oversize)).sum();
    let message = format!("{frames} frames were too long for the port's MTU of {}", port.mtu);
    let fix = "give the ports and the hosts one MTU; a veth's peer that Weir cannot reach may also \
               need `ethtool -K PEER tx off`, which stops its TSO";
    (frames > 0).then(|| UnplacedFinding { kind: "mtu_exceeded", message, fix: fix.into() })
}

fn queue_unserved(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let frames = counted.drops_by_reason.get(DropReason::RxNoSocket);
    let message = format!("{frames} frames came on a new RX queue before the switch had bound it");
    let fix = "change an interface's queues while it is idle; if this count still grows, the log \
               says why, and a restart binds them all";
    (frames > 0).then(|| UnplacedFinding { kind: "queue_unserved", message, fix: fix.into() })
}

fn link_silent(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let failures = counted.counters.keepalive_failures;
    let state = if counted.up { "is back in use" } else { "is still out of use" };
    (failures > 0).then(|| {
        let message = format!(
            "keepalives stopped while the carrier was up (times: {failures}); the link {state}"
        );
        let fix =
            "look at the cable and the peer, whose port needs `fabric_link` and `keepalive` too";
        UnplacedFinding { kind: "link_silent", message, fix: fix.into() }
    })
}

fn port_held(port: &PortSettings, _: &PortSnapshot) -> Option<UnplacedFinding> {
    let message = "the port has `hold: true`, so it sends no data and its queues only fill".into();
    let fix = "set its `hold` to false".into();
    port.is_held.then_some(UnplacedFinding { kind: "port_held", message, fix })
}

fn lag_member_unused(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let member = counted.member.as_ref().filter(|_| port.is_enabled)?;
    let fix = match member.state {
        MemberState::Active => return None,
        MemberState::LinkDown => "look at the cable and the peer's port",
        MemberState::NoPartner => "run LACP at the far end too, or give the LAG `lacp: false`",
        MemberState::Looped => {
            "look for a cable between two members, or two switches with one `router_mac`"
        }
        MemberState::OtherPartner => {
            "cable every member to one LAG of one peer; `weir show lags` names each one's partner"
        }
        MemberState::Waiting => "look at the peer's LAG: its speeds, and its least and most links",
        MemberState::TooFewLinks => "bring the other members back, or lower `min_links`",
    };
    let message = format!("this member of {} is {}", member.lag, member.state.describe());
    Some(UnplacedFinding { kind: "lag_member_unused", message, fix: fix.into() })
}

fn lacp_ignored(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let frames = counted.counters.lacp_frames_ignored;
    let message = format!("the peer sent {frames} LACPDUs while the port ran no LACP");
    let fix = "list the port under `lags`, with `lacp: true`".into();
    (frames > 0).then_some(UnplacedFinding { kind: "lacp_ignored", message, fix })
}

fn peer_too_fast(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let ahead = Duration::from_nanos(counted.counters.rx_ahead_peak_ns);
    (ahead > port.pause_delay).then(|| {
        let message = format!(
            "the peer sends faster than the port's speed of {}: it got {} ahead of the line",
            port.link.line_speed,
            port.link.line_speed.bytes_in(ahead)
        );
        let fix = "headroom is sized for that speed; pace the peer, as `weir nic` does, or raise \
                   the port's `speed`";
        UnplacedFinding { kind: "peer_too_fast", message, fix: fix.into() }
    })
}

fn mac_flapping(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let (flaps, mac) = (counted.counters.mac_flaps, counted.flapping_mac?);
    (flaps >= FLAPS).then(|| {
        let message =
            format!("{mac} is flapping between this port and another: {flaps} quick moves to here");
        let fix =
            "look for a loop, since there is no spanning tree, or for two hosts with one address";
        UnplacedFinding { kind: "mac_flapping", message, fix: fix.into() }
    })
}

/// Frames that the kernel dropped before the switch had fetched them, and whether the peer sent
/// more than the port was built to take.
fn unfetched(port: &PortSettings, counted: &PortSnapshot) -> (u64, bool) {
    let drops = counted.drops();
    let is_peers_doing = peer_too_fast(port, counted).is_some()
        || counted.classes.iter().any(|class| is_ignoring(port, class));
    (drops.get(DropReason::RxRingFull) + drops.get(DropReason::RxNoChunk), is_peers_doing)
}

fn peer_overruns(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let (lost, is_peers_doing) = unfetched(port, counted);
    let message = format!(
        "the kernel dropped {lost} frames that had no room in the port's rings, as the peer sent \
         faster than the port's speed or through a pause"
    );
    let fix = "pace the peer and have it obey PFC, as `weir nic` does for a Linux host";
    (lost > 0 && is_peers_doing).then(|| UnplacedFinding {
        kind: "peer_overruns",
        message,
        fix: fix.into(),
    })
}

fn is_notable(lost: Duration, port: &PortSettings, counted: &PortSnapshot) -> bool {
    let busy = port.link.speed.time_for(Bytes(counted.counters.tx_wire_bytes));
    lost > NOTABLY_LATE && lost.0 > busy.0 / 4
}

fn device_too_slow(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let blocked = counted.counters.tx_blocked_ns.min(counted.counters.tx_late_ns);
    let blocked = Duration::from_nanos(blocked);
    let message = format!(
        "the device took frames more slowly than the port's speed of {}: they waited {blocked} \
         for it",
        port.link.speed
    );
    let fix = "lower the port's `speed` to what its link carries, and look for 802.3x pauses or a \
               slow tunnel below it";
    is_notable(blocked, port, counted).then(|| UnplacedFinding {
        kind: "device_too_slow",
        message,
        fix: fix.into(),
    })
}

fn host_too_slow(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let (lost, is_peers_doing) = unfetched(port, counted);
    let late = counted.counters.tx_late_ns.saturating_sub(counted.counters.tx_blocked_ns);
    let late = Duration::from_nanos(late);
    let is_late = is_notable(late, port, counted);
    let mut evidence = Vec::new();
    evidence.extend(
        (lost > 0 && !is_peers_doing)
            .then(|| format!("the kernel dropped {lost} frames that the switch had not fetched")),
    );
    evidence.extend(is_late.then(|| {
        format!("the port lost {late} of line time at {} while frames waited", port.link.speed)
    }));
    (!evidence.is_empty()).then(|| {
        let message = format!(
            "this machine is too slow for the configured speeds, or stalled: {}",
            evidence.join(", and ")
        );
        let fix =
            "lower the ports' `speed`, raise `reaction`, or give the switch a core of its own";
        UnplacedFinding { kind: "host_too_slow", message, fix: fix.into() }
    })
}

fn device_drops(_: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let [coming, going] = [DropReason::DeviceRx, DropReason::DeviceTx]
        .map(|reason| counted.drops_by_reason.get(reason));
    (coming + going > 0).then(|| {
        let message = format!(
            "the device dropped {coming} frames coming in and {going} going out, of any class"
        );
        let fix = "the link's ends may have different MTUs, the peer may be down or slow to read, \
                   or a tunnel may have no route; see `weir doctor`";
        UnplacedFinding { kind: "device_drops", message, fix: fix.into() }
    })
}

fn link_pause_ignored(port: &PortSettings, counted: &PortSnapshot) -> Option<UnplacedFinding> {
    let frames = counted.counters.pause_frames_received;
    (frames > 0 && !port.obey_pause).then(|| {
        let message = format!(
            "the peer sent {frames} 802.3x PAUSE frames, which are not PFC, and which this port \
             does not obey"
        );
        let fix = "switch the peer from link-level flow control to PFC, or set the port's \
                   `obey_pause`";
        UnplacedFinding { kind: "link_pause_not_obeyed", message, fix: fix.into() }
    })
}
