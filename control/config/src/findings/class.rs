//! What one class's counters on one port can show.

use weir_pipeline::counters::{ClassSnapshot, DropReason};
use weir_pipeline::settings::{ClassSettings, Multipath, PortSettings};
use weir_pipeline::units::{Bytes, Duration};

use super::UnplacedFinding;

pub(super) fn findings(port: &PortSettings, class: &ClassSnapshot) -> Vec<UnplacedFinding> {
    let rules = [
        roce_in_lossy_class,
        not_ecn_capable,
        peer_ignores_pause,
        headroom_short,
        pause_ignored,
        pause_storm,
        stuck_in_pause,
        no_credit,
    ];
    rules.into_iter().filter_map(|rule| rule(port, class)).collect()
}

fn roce_in_lossy_class(port: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let frames = class.ingress.rx_lossy_roce_frames;
    let lossless = port
        .priorities
        .map(|priority| &port.classes[priority])
        .find(|candidate| candidate.lossless);
    let dscp =
        class.lossy_roce_dscp.map_or(String::new(), |dscp| format!(", the last with DSCP {dscp}"));
    let fix = match (lossless, class.lossy_roce_dscp) {
        (None, _) => format!("make the class lossless: `classes.{}.lossless: true`", class.name),
        (Some(target), Some(dscp)) if port.table.trust_pcp == 0 => format!(
            "have the sender use a DSCP of the class `{0}`, or add {dscp} to \
             `classes.{0}.match.dscp`",
            target.name
        ),
        (Some(target), _) => {
            format!("these go by PCP: have the sender tag them for the class `{}`", target.name)
        }
    };
    let message =
        format!("{frames} RoCE frames landed in a lossy class{dscp}; PFC does not protect them");
    // Only a transport that resends selectively can be sprayed or trimmed, and it needs no PFC.
    let is_meant = |candidate: &ClassSettings| {
        candidate.trims || matches!(candidate.multipath, Multipath::Spray | Multipath::SprayByLoad)
    };
    (frames > 0 && port.classes.select(is_meant).is_empty()).then_some(UnplacedFinding {
        kind: "roce_in_lossy_class",
        message,
        fix,
    })
}

fn not_ecn_capable(_: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let (spared, dropped) =
        (class.egress.congested_not_ect, class.drops_by_reason.get(DropReason::Wred));
    let fate = if dropped > 0 {
        format!("{dropped} were dropped instead")
    } else {
        "their senders were not told to slow down".into()
    };
    (spared + dropped > 0).then(|| {
        let message = format!(
            "{} frames met congestion and were not ECN-capable, so {fate}",
            spared + dropped
        );
        let fix = "have the senders set ECT: a RoCE traffic class of 4 x DSCP + 2, or \
                   `net.ipv4.tcp_ecn=1`";
        UnplacedFinding { kind: "not_ecn_capable", message, fix: fix.into() }
    })
}

/// Allows twice the expected delay, so that a peer that is only slow gets `headroom_short`.
pub(super) fn is_ignoring(port: &PortSettings, class: &ClassSnapshot) -> bool {
    Duration::from_nanos(class.pause.overrun_peak_ns) > port.pause_delay + port.pause_delay
}

fn peer_ignores_pause(port: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    is_ignoring(port, class).then(|| {
        let message = format!(
            "the peer ignores pause: it was still sending {} after an XOFF, and should stop \
             within {}",
            Duration::from_nanos(class.pause.overrun_peak_ns),
            port.pause_delay
        );
        let fix = format!(
            "turn PFC on for priority {} at the peer, or put a Linux host behind `weir nic`; a \
             link that loses pause frames looks the same",
            class.priority
        );
        UnplacedFinding { kind: "peer_ignores_pause", message, fix }
    })
}

fn headroom_short(port: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let (lost, needed) =
        (class.drops_by_reason.get(DropReason::HeadroomFull), class.usage.headroom_needed_bytes);
    let fix = if is_ignoring(port, class) {
        "no headroom is enough for a peer that does not stop".into()
    } else {
        format!(
            "give it `headroom: {}KB` or more; `auto` covers the port's `cable` and `reaction`",
            needed.div_ceil(1000)
        )
    };
    let message = format!(
        "{lost} frames were dropped despite PFC: the peer needed {} of headroom, and the class \
         has {}",
        Bytes(needed),
        Bytes(class.usage.headroom_bytes)
    );
    (lost > 0).then_some(UnplacedFinding { kind: "headroom_short", message, fix })
}

fn pause_ignored(_: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    // `pfc_ignored` also counts bare XONs and pauses that the watchdog overruled, which are fine.
    let is_so = class.pause.pfc_ignored > 0
        && class.pause.xoff_received > 0
        && class.egress.storms_detected + class.egress.stormed == 0;
    is_so.then(|| {
        let message = format!(
            "the peer sent {} pauses and resumes for priority {}, which this port does not obey",
            class.pause.pfc_ignored, class.priority
        );
        let fix = "make the two ends agree on which priorities are lossless, or see the port's \
                   `obey_pfc`";
        UnplacedFinding { kind: "pause_not_obeyed", message, fix: fix.into() }
    })
}

fn pause_storm(_: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let (storms, dropped) = (
        class.egress.storms_detected.max(class.egress.stormed),
        class.drops_by_reason.get(DropReason::Watchdog),
    );
    let state = if class.egress.stormed > 0 { "is still on" } else { "is over" };
    (storms + dropped > 0).then(|| {
        let message = format!(
            "the watchdog found this queue stuck in pause (storms: {storms}), and dropped \
             {dropped} frames; the storm {state}"
        );
        let fix = "look for a stalled receiver behind this port, or for routes that wait on each \
                   other in a circle";
        UnplacedFinding { kind: "pause_storm", message, fix: fix.into() }
    })
}

/// What a watchdog would fire on, where there is none.
fn stuck_in_pause(port: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let four_pauses = Duration(4 * port.link.line_speed.quanta(u16::MAX).0.min(u64::MAX / 4));
    let (paused, frames) =
        (Duration::from_nanos(class.pause.paused_now_ns), class.egress.queued_frames);
    let is_long = paused > four_pauses.clamp(Duration::from_millis(10), Duration::from_millis(200));
    (is_long && frames > 0 && port.classes[class.priority].watchdog.is_none()).then(|| {
        let message = format!(
            "the peer has kept this queue paused for {paused} without a break, and {frames} \
             frames wait"
        );
        let fix = "look for a stalled receiver behind this port, or for a deadlock; a `watchdog` \
                   ends both, by dropping";
        UnplacedFinding { kind: "stuck_in_pause", message, fix: fix.into() }
    })
}

fn no_credit(_: &PortSettings, class: &ClassSnapshot) -> Option<UnplacedFinding> {
    let (pause, frames) = (&class.pause, class.egress.queued_frames);
    let has_had_none = pause.credit_updates_received == 0 && pause.credit_bytes == 0;
    (frames > 0 && pause.credit_buffer_bytes > 0 && has_had_none).then(|| {
        let message = format!("{frames} frames wait for credit, and the peer has given none");
        let fix = "give the class `credit` at both ends of the link; a Linux host needs `weir \
                   nic` for that";
        UnplacedFinding { kind: "no_credit", message, fix: fix.into() }
    })
}
