//! Every counter, declared once. JSON and metrics have them all. One with a `column` is also in a
//! table of `weir show`, and one among the [`Headlines`] is on the page and in a lab's totals.
//!
//! A name's ending gives its unit: `_bytes`, `_ns`, or else a plain count.

mod declare;
mod delays;
mod drops;
pub mod sample;
mod snapshot;

pub use declare::{CounterKind, Counters, Field, Headline};
use declare::{counters, headlines};
pub(crate) use delays::Delays;
pub use drops::{DropReason, Drops};
use serde::{Deserialize, Serialize};
pub use snapshot::{
    ClassSnapshot, DriverCounts, Points, PortSnapshot, Snapshot, VoqSnapshot, Waits,
};

counters!(
    /// One port, all classes together.
    struct PortCounters {
        /// Frames received, control frames included.
        #[column = "Frames in"]
        rx_frames: Total,
        /// Bytes received, without FCS.
        #[column = "Bytes in"]
        rx_bytes: Total,
        /// Frames handed to the device, pause frames included.
        #[column = "Frames out"]
        tx_frames: Total,
        /// Bytes handed to the device, without FCS.
        #[column = "Bytes out"]
        tx_bytes: Total,
        /// Bytes of line time used: with padding, preamble, FCS and gap.
        tx_wire_bytes: Total,
        /// Those of the frames out that XDP forwarded itself.
        cut_through_frames: Total,
        /// Received frames that ended at the switch.
        consumed_frames: Total,
        /// Frames that the switch itself made for this port.
        generated_frames: Total,
        /// Extra copies made by flooding frames from this port.
        flood_copies: Total,
        /// PFC frames received.
        pfc_frames_received: Total,
        /// PFC frames sent.
        pfc_frames_sent: Total,
        /// 802.3x PAUSE frames received.
        pause_frames_received: Total,
        /// LLDP frames received.
        lldp_frames_received: Total,
        /// LACPDUs received.
        lacp_frames_received: Total,
        /// LACPDUs received while the port ran no LACP.
        lacp_frames_ignored: Total,
        /// Received frames that were given to the kernel, with `control_plane: linux`.
        cpu_frames_received: Total,
        /// The kernel's frames that this port took to send.
        cpu_frames_sent: Total,
        /// Copies that a mirror gave this port to send.
        mirrored_frames: Total,
        /// Credit updates, keepalives and lost routes received.
        link_messages_received: Total,
        /// Credit updates, keepalives and lost routes sent.
        link_messages_sent: Total,
        /// Times that the link was taken out of use because keepalives had stopped.
        keepalive_failures: Total,
        /// Cells that the switch cut frames into and gave to this port.
        cells_sent: Total,
        /// Checksums completed for a sender that offloads them.
        checksums_finished: Total,
        /// Learned addresses that moved to this port from another.
        mac_moves: Total,
        /// Frames whose source was not learned because the table was full.
        macs_not_learned: Total,
        /// Moves to this port within a second of the address's last move.
        mac_flaps: Total,
        /// Frames that a capture wanted and had no room for. The traffic itself lost nothing.
        capture_lost_frames: Total,
        /// The furthest that the peer's sending ran ahead of the link's speed, in line time.
        rx_ahead_peak_ns: Peak,
        /// Line time lost because frames were due and the machine or the device was not ready.
        tx_late_ns: Total,
        /// Time for which frames were due and the device had not finished with earlier ones.
        tx_blocked_ns: Total,
    }
);

counters!(
    /// One class as it enters by one port.
    struct IngressCounters {
        /// Frames received.
        #[column = "Frames in"]
        rx_frames: Total,
        /// Bytes received.
        rx_bytes: Total,
        /// RoCE frames, v1 or v2, that the classifier put here, CNPs aside.
        rx_roce_frames: Total,
        /// CNPs that the classifier put here.
        rx_cnp_frames: Total,
        /// RoCE frames, CNPs aside, that came while the class was lossy.
        rx_lossy_roce_frames: Total,
    }
);

counters!(
    /// The buffer that one class holds for one ingress port, in whole cells.
    struct UsageCounters {
        /// Reserved space in use.
        reserved_used_bytes: Level,
        /// The most reserved space in use.
        reserved_peak_bytes: Peak,
        /// The size of the reserved space.
        reserved_bytes: Level,
        /// Shared buffer in use.
        shared_used_bytes: Level,
        /// The most shared buffer in use.
        shared_peak_bytes: Peak,
        /// The limit on shared use.
        limit_bytes: Level,
        /// The limit when shared use was at its peak.
        limit_at_peak_bytes: Peak,
        /// Headroom in use.
        headroom_used_bytes: Level,
        /// The most headroom in use.
        headroom_peak_bytes: Peak,
        /// The size of the headroom.
        headroom_bytes: Level,
        /// The headroom with which no frame would have been refused.
        headroom_needed_bytes: Peak,
    }
);

counters!(
    /// One class as it leaves by one port.
    struct EgressCounters {
        /// Frames sent.
        tx_frames: Total,
        /// Bytes sent.
        tx_bytes: Total,
        /// Frames waiting.
        queued_frames: Level,
        /// Frame bytes waiting: the depth that ECN goes by.
        depth_bytes: Level,
        /// The greatest depth.
        depth_peak_bytes: Peak,
        /// The depth above which frames may be marked.
        ecn_min_bytes: Level,
        /// The depth above which all are marked.
        ecn_max_bytes: Level,
        /// Frames marked CE.
        #[column = "Marked"]
        ecn_marks: Total,
        /// Frames that the curve chose but that were not ECN-capable.
        #[column = "Not ECT"]
        congested_not_ect: Total,
        /// Frames dropped for want of room, of which a trimmed copy was made.
        trims: Total,
        /// Grants that this queue's scheduler sent into the fabric.
        grants_sent: Total,
        /// Line bytes that it has granted and that have yet to leave.
        granted_bytes: Level,
        /// Pause storms that the watchdog detected.
        storms_detected: Total,
        /// Pause storms that ended.
        storms_restored: Total,
        /// 1 while the watchdog sees a storm.
        stormed: Level,
    }
);

counters!(
    /// PFC or credits for one priority on one port.
    struct PauseCounters {
        /// Pauses sent, refreshes included.
        xoff_sent: Total,
        /// Resumes sent.
        xon_sent: Total,
        /// Pauses received, refreshes included.
        xoff_received: Total,
        /// Resumes received.
        xon_received: Total,
        /// Pauses and resumes received that the port does not obey.
        #[column = "Ignored"]
        pfc_ignored: Total,
        /// Time for which the peer paused this port.
        paused_ns: Total,
        /// For how long the present pause has lasted without a break.
        paused_now_ns: Level,
        /// Time for which this port paused its peer.
        pausing_ns: Total,
        /// The longest after an XOFF that the peer was still sending.
        overrun_peak_ns: Peak,
        /// The room for which this port gives its peer credit.
        credit_buffer_bytes: Level,
        /// What this port has credit to send.
        credit_bytes: Level,
        /// Time for which it lacked the credit for a full frame.
        starved_ns: Total,
        /// Credit updates sent.
        credit_updates_sent: Total,
        /// Credit updates received.
        credit_updates_received: Total,
    }
);

counters!(
    /// How long the frames of one egress queue waited, to two digits.
    struct DelayCounters {
        /// The median queueing delay.
        #[column = "Delay p50"]
        delay_p50_ns: Peak,
        /// The 99th percentile of queueing delay.
        #[column = "p99"]
        delay_p99_ns: Peak,
        /// The longest queueing delay.
        #[column = "Longest"]
        delay_max_ns: Peak,
    }
);

counters!(
    /// The whole switch.
    struct BufferCounters {
        /// The size of the shared buffer.
        shared_bytes: Level,
        /// Shared buffer in use.
        shared_used_bytes: Level,
        /// The most shared buffer in use.
        shared_peak_bytes: Peak,
        /// Headroom in use on all ports.
        headroom_used_bytes: Level,
        /// The most headroom in use on all ports.
        headroom_peak_bytes: Peak,
        /// Frames that wait outside the queues: for a next hop's address or a grant, or the switch's own.
        held_frames: Level,
        /// Chunks held by queued frames.
        chunks_used: Level,
        /// Chunks that the driver has given to frames, queued or being sent. Zero when idle.
        chunks_out: Level,
    }
);

headlines!(
    /// The sums that head a lab's results, the page and `weir top`. Each is of one counter of
    /// [`ClassSnapshot`] over all classes and switches, and of what hosts add.
    struct Headlines {
        /// XOFFs from switches and hosts, refreshes included.
        #[shown(label = "Pauses", words = "pause frames", is_usual = true)]
        pause_frames: pause::xoff_sent,
        #[shown(label = "ECN marks", words = "ECN marks", is_usual = true)]
        ecn_marks: egress::ecn_marks,
        #[shown(label = "CNPs", words = "CNPs", is_usual = true)]
        cnps: hosts,
        /// Drops of which a trimmed copy went on.
        #[shown(label = "Trims", words = "trims", is_usual = false)]
        trims: egress::trims,
        #[shown(label = "Credits", words = "credit updates", is_usual = false)]
        credit_updates: pause::credit_updates_sent,
        #[shown(label = "Grants", words = "grants", is_usual = false)]
        grants: egress::grants_sent,
    }
);

impl PauseCounters {
    /// For how long the port could not send, whichever its peer used to stop it.
    pub fn stopped_ns(&self) -> u64 {
        self.paused_ns + self.starved_ns
    }
}
