//! The drops that no other finding explains, so that none goes unsaid.

use weir_pipeline::counters::{ClassSnapshot, DropReason, Drops};

use super::UnplacedFinding;

fn is_explained(reason: DropReason, is_lossless: bool) -> bool {
    use DropReason::*;
    match reason {
        HeadroomFull | Truncated | Watchdog | Wred => true,
        RxRingFull | RxNoChunk | RxNoSocket | DeviceRx | DeviceTx => true,
        Oversize => !is_lossless,
        _ => false,
    }
}

/// `class` is the class that `drops` belong to, or `None` for those of the whole port.
pub(super) fn findings(drops: &Drops, class: Option<&ClassSnapshot>) -> Vec<UnplacedFinding> {
    let lossless = class.filter(|class| class.lossless);
    let unexplained = drops.iter().filter(|(reason, _)| !is_explained(*reason, lossless.is_some()));
    unexplained.map(|dropped| finding(dropped, lossless)).collect()
}

pub(super) fn finding(
    (reason, frames): (DropReason, u64),
    lossless: Option<&ClassSnapshot>,
) -> UnplacedFinding {
    use DropReason::*;
    let how = format!("as `{}`. {}", reason.name(), reason.help().trim_end_matches('.'));
    let (kind, message) = match (lossless, reason) {
        (_, NicOverflow) => {
            ("lossless_drops", format!("{frames} lossless frames were dropped, {how}"))
        }
        // A lossless class has the first three only from before a change, and the rest are no
        // frames on their way through.
        (None, _)
        | (_, IngressLimit | EgressLimit | NoLongerLossless)
        | (_, CpuPolicer | CpuQueueFull | KernelForwarded | MirrorFull | MirrorPort) => {
            ("drops", format!("{frames} frames were dropped, {how}"))
        }
        (Some(class), _) => {
            let means = if class.uses_pfc() { "PFC" } else { "credits" };
            ("lossless_drops", format!("{frames} frames were dropped despite {means}, {how}"))
        }
    };
    UnplacedFinding { kind, message, fix: fix(reason).into() }
}

fn fix(reason: DropReason) -> &'static str {
    use DropReason::*;
    match reason {
        IngressLimit | EgressLimit | NoLongerLossless => {
            "a lossy class drops when it is congested; slow its senders, raise its limit, or make \
             it lossless"
        }
        HeadroomPoolFull => "raise `buffer.headroom_pool`",
        NoChunk => "raise `max_frame_rate` or `buffer.memory`",
        CreditOverrun => "give the class `credit` at both ends of the link",
        NoGrant => "look for a leaf that is down or cut off, or for one without `scheduled`",
        Reassembly | CellLost => {
            "look for drops on the fabric's links, and if there are none, raise `scheduled.timeout`"
        }
        Partition => "send with a P_Key that both ports' `partitions` have",
        Oversize => "give every port on the path an `mtu` that holds the senders' path MTU",
        NotRoutable => {
            "only IP crosses a router; send RoCEv2 by choosing a v2 GID, or bridge the two hosts \
             in one VLAN"
        }
        CpuPolicer => {
            "`weir capture` can show who floods the switch; raise `cpu_frame_rate` if it is meant"
        }
        CpuQueueFull => {
            "look for a flood that the switch is answering, a bulk transfer from it, or a paused port"
        }
        KernelForwarded => {
            "only the pipeline forwards between ports; make the interface that these frames came \
             by a port, or take away the route that leads them here"
        }
        PortDisabled => "give the port `enabled: true`, or stop sending to it",
        LagInactive => "see why in `weir show lags`",
        MirrorFull => "give the mirror's port a higher `speed`, or watch less",
        MirrorPort => "take the addresses off the analyser's interface, so that it only listens",
        NoRoute | Blackhole | TtlExpired | Unresolved => {
            "see `weir show routes` here and on the neighbours"
        }
        LinkDown | NoEgress => "see which links are down in `weir show ports`",
        VlanFiltered => "give both ends of the link the same VLANs",
        UnknownUnicast => "have the receiver send first, or list it under `static_macs`",
        NicOverflow => {
            "a NIC holds back 64MB of its host's own programs, and no traffic that the host \
             forwards; slow that traffic, or make the sockets' buffers smaller"
        }
        Injected => "take `loss` off the link, if it is not meant",
        LinkCut => {
            "restore the link; between two switches, a shorter `keepalive` finds a cut sooner"
        }
        ReceiverFull => {
            "send in a lossless class, or raise the host's `receive_rate` or `receive_buffer`"
        }
        _ => "`weir capture` can show the frames that are dropped for this reason",
    }
}
