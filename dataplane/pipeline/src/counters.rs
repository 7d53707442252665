//! Every counter and drop reason, declared once. Tables, JSON and the docs derive from here.
//!
//! A name's ending gives its unit: `_bytes`, `_ns`, or else a plain count.

use serde::Serialize;

use crate::units::Priority;

/// How a value behaves over time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Only ever grows.
    Total,
    /// The present state.
    Level,
    /// A watermark, or a value noted when it was set.
    Peak,
}

#[derive(Clone, Copy, Debug)]
pub struct Field {
    pub name: &'static str,
    pub kind: Kind,
    pub help: &'static str,
}

macro_rules! counters {
    ($(#[$meta:meta])* $name:ident { $(#[doc = $help:literal] $field:ident: $kind:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
        pub struct $name { $(#[doc = $help] pub $field: u64,)* }

        impl $name {
            pub const FIELDS: &[Field] = &[
                $(Field { name: stringify!($field), kind: Kind::$kind, help: $help.trim_ascii() },)*
            ];
        }
    };
}

counters! {
    /// One port, all classes together.
    PortCounters {
        /// Frames received, control frames included.
        rx_frames: Total,
        /// Bytes received, without FCS.
        rx_bytes: Total,
        /// Frames handed to the device, pause frames included.
        tx_frames: Total,
        /// Bytes handed to the device, without FCS.
        tx_bytes: Total,
        /// Bytes of line time used: with padding, preamble, FCS and gap.
        tx_wire_bytes: Total,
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
        /// TCP and UDP checksums completed for a sender that offloads them.
        checksums_finished: Total,
        /// Learned addresses that moved to this port from another.
        mac_moves: Total,
        /// Frames whose source was not learned because the table was full.
        macs_not_learned: Total,
    }
}

counters! {
    /// One class as it enters by one port.
    IngressCounters {
        /// Frames received.
        rx_frames: Total,
        /// Bytes received.
        rx_bytes: Total,
        /// RoCE frames, v1 or v2, that the classifier put here, CNPs aside.
        rx_roce_frames: Total,
        /// CNPs that the classifier put here.
        rx_cnp_frames: Total,
    }
}

counters! {
    /// The buffer that one class holds for one ingress port, in whole cells.
    UsageCounters {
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
    }
}

counters! {
    /// One class as it leaves by one port.
    EgressCounters {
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
        ecn_marks: Total,
        /// Frames that the curve chose but that were not ECN-capable.
        congested_not_ect: Total,
        /// Pause storms that the watchdog detected.
        storms_detected: Total,
        /// Pause storms that ended.
        storms_restored: Total,
    }
}

counters! {
    /// PFC for one priority on one port.
    PauseCounters {
        /// Pauses sent, refreshes included.
        xoff_sent: Total,
        /// Resumes sent.
        xon_sent: Total,
        /// Pauses received, refreshes included.
        xoff_received: Total,
        /// Resumes received.
        xon_received: Total,
        /// Pauses and resumes received that the port does not obey.
        pfc_ignored: Total,
        /// Time for which the peer paused this port.
        paused_ns: Total,
        /// Time for which this port paused its peer.
        pausing_ns: Total,
    }
}

counters! {
    /// How long the frames of one egress queue waited, to two digits.
    DelayCounters {
        /// The median queueing delay.
        delay_p50_ns: Peak,
        /// The 99th percentile of queueing delay.
        delay_p99_ns: Peak,
        /// The longest queueing delay.
        delay_max_ns: Peak,
    }
}

counters! {
    /// The whole switch.
    BufferCounters {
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
        /// Frames that wait outside the queues: for a next hop's address, or the switch's own.
        held_frames: Level,
        /// Chunks held by queued frames.
        chunks_used: Level,
        /// Chunks that the driver has given to frames, queued or being sent. Zero when idle.
        chunks_out: Level,
    }
}

macro_rules! drop_reasons {
    ($(#[doc = $help:literal] $variant:ident = $name:literal,)*) => {
        /// Why a frame was not delivered.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub enum DropReason { $(#[doc = $help] #[serde(rename = $name)] $variant,)* }

        impl DropReason {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn help(self) -> &'static str {
                match self { $(Self::$variant => $help.trim_ascii(),)* }
            }
        }
    };
}

drop_reasons! {
    /// A lossy class was at its `limit`, or the shared buffer was full.
    IngressLimit = "ingress_limit",
    /// A lossy class's queue was at its `egress_limit`.
    EgressLimit = "egress_limit",
    /// A lossless class ran out of `headroom`: the peer sent on for too long after XOFF.
    HeadroomFull = "headroom_full",
    /// The shared `headroom_pool` was full.
    HeadroomPoolFull = "headroom_pool_full",
    /// No chunk was left for the frame: see `max_frame_rate` and `buffer.memory`.
    NoChunk = "no_chunk",
    /// The ECN curve chose a frame of a lossy class that was not ECN-capable.
    Wred = "wred",
    /// The watchdog was dropping this class on this port.
    Watchdog = "watchdog",
    /// The frame's headers were cut short or invalid.
    Malformed = "malformed",
    /// The frame was longer than this port's `mtu`.
    Oversize = "oversize",
    /// The port does not carry the frame's VLAN.
    VlanFiltered = "vlan_filtered",
    /// The destination was unknown, and the class has `unknown_unicast: drop`.
    UnknownUnicast = "unknown_unicast",
    /// The destination was on the port that the frame came from.
    SamePort = "same_port",
    /// No other port was up in the frame's VLAN, or a routed port got a frame meant for another.
    NoEgress = "no_egress",
    /// No route led to the destination.
    NoRoute = "no_route",
    /// The TTL or hop limit ran out: the routes may form a loop.
    TtlExpired = "ttl_expired",
    /// The next hop did not answer ARP or neighbour discovery.
    Unresolved = "unresolved",
    /// The link was down.
    LinkDown = "link_down",
    /// The kernel found this priority's RX ring full: the switch was too slow, or stalled.
    RxRingFull = "rx_ring_full",
    /// The kernel had no chunk to receive into, or the frame did not fit one.
    RxNoChunk = "rx_no_chunk",
    /// The frame came on an RX queue that has no socket.
    RxNoSocket = "rx_no_socket",
    /// The device dropped the frame on receipt.
    DeviceRx = "device_rx",
    /// The device refused a frame counted as sent: its peer was down, or had a smaller MTU.
    DeviceTx = "device_tx",
    /// A lab's `loss` setting took the frame from the cable.
    Injected = "injected",
    /// A lab host received faster than its `receive_rate`, and its buffer overflowed.
    ReceiverFull = "receiver_full",
}

/// Drops by reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drops([u64; DropReason::ALL.len()]);

impl Default for Drops {
    fn default() -> Self {
        Self([0; DropReason::ALL.len()])
    }
}

impl Drops {
    #[inline]
    pub fn add(&mut self, reason: DropReason, frames: u64) {
        self.0[reason as usize] += frames;
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(reason, frames)| self.add(reason, frames));
    }

    pub fn get(&self, reason: DropReason) -> u64 {
        self.0[reason as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The reasons that have dropped something.
    pub fn iter(&self) -> impl Iterator<Item = (DropReason, u64)> {
        DropReason::ALL.iter().copied().zip(self.0).filter(|&(_, frames)| frames > 0)
    }
}

impl Serialize for Drops {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

/// All of a switch's counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Snapshot {
    pub buffer: BufferCounters,
    pub ports: Vec<PortSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PortSnapshot {
    pub name: String,
    pub up: bool,
    #[serde(flatten)]
    pub counters: PortCounters,
    /// Drops that belong to no class, such as the device's.
    pub drops_by_reason: Drops,
    pub classes: Vec<ClassSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClassSnapshot {
    /// Empty for a priority that has counts but no class.
    pub name: String,
    pub priority: Priority,
    pub lossless: bool,
    /// Whether the class marks.
    pub ecn: bool,
    #[serde(flatten)]
    pub ingress: IngressCounters,
    #[serde(flatten)]
    pub usage: UsageCounters,
    #[serde(flatten)]
    pub egress: EgressCounters,
    #[serde(flatten)]
    pub pause: PauseCounters,
    #[serde(flatten)]
    pub delay: DelayCounters,
    /// Frames that this port dropped, coming in or going out.
    pub drops_by_reason: Drops,
}

impl Snapshot {
    pub fn classes(&self) -> impl Iterator<Item = &ClassSnapshot> {
        self.ports.iter().flat_map(|port| &port.classes)
    }

    /// Every drop on every port.
    pub fn drops(&self) -> Drops {
        let mut all = Drops::default();
        self.drop_entries().for_each(|(_, _, reason, frames)| all.add(reason, frames));
        all
    }

    /// Each place and reason that has dropped frames, and how many.
    pub fn drop_entries(
        &self,
    ) -> impl Iterator<Item = (&PortSnapshot, Option<&ClassSnapshot>, DropReason, u64)> {
        self.ports.iter().flat_map(|port| {
            let classes = port.classes.iter().map(|class| (Some(class), &class.drops_by_reason));
            classes.chain([(None, &port.drops_by_reason)]).flat_map(move |(class, drops)| {
                drops.iter().map(move |(reason, frames)| (port, class, reason, frames))
            })
        })
    }
}

/// What a driver counted on a port before the pipeline saw the frames, or after.
#[derive(Clone, Debug, Default)]
pub struct DriverCounts {
    pub tally: weir_classifier::Tally,
    /// By ring index.
    pub ring_drops: [Drops; weir_classifier::RINGS],
    pub port_drops: Drops,
}

impl PortSnapshot {
    /// Every drop on this port, in a class or not.
    pub fn drops(&self) -> Drops {
        let mut all = self.drops_by_reason.clone();
        self.classes.iter().for_each(|class| all.merge(&class.drops_by_reason));
        all
    }

    pub fn add_driver_counts(&mut self, counts: &DriverCounts) {
        use weir_classifier::Kind::{Cnp, RoceV1, RoceV2};
        self.drops_by_reason.merge(&counts.port_drops);
        for (ring, drops) in counts.ring_drops.iter().enumerate() {
            let is_ring = |class: &&mut ClassSnapshot| usize::from(class.priority.get()) == ring;
            let Some(class) = self.classes.iter_mut().find(is_ring) else {
                self.drops_by_reason.merge(drops);
                continue;
            };
            let frames = counts.tally.frames[ring];
            class.ingress.rx_roce_frames += frames[RoceV2 as usize] + frames[RoceV1 as usize];
            class.ingress.rx_cnp_frames += frames[Cnp as usize];
            class.drops_by_reason.merge(drops);
        }
    }
}
