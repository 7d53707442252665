//! Why frames are dropped.

use serde::{Deserialize, Serialize};

macro_rules! drop_reasons {
    ($(#[doc = $help:literal] $variant:ident = $name:literal,)*) => {
        /// Why a frame was not delivered.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(Deserialize, Serialize, ts_rs::TS)]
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
    /// The peer sent without credit, and the class's `credit` buffer was full.
    CreditOverrun = "credit_overrun",
    /// A scheduled fabric's VoQ had no answer from its egress leaf for as long as `scheduled.watchdog`.
    NoGrant = "no_grant",
    /// A frame's first cell crossed a scheduled fabric, but not all its cells did in time.
    Reassembly = "reassembly",
    /// A scheduled fabric lost a request, a grant or a cell. A frame counts apart, where its first cell ended.
    CellLost = "cell_lost",
    /// The frame's P_Key is not among the port's `partitions`.
    Partition = "partition",
    /// No chunk was left for the frame: see `max_frame_rate` and `buffer.memory`.
    NoChunk = "no_chunk",
    /// The ECN curve chose a frame of a lossy class that was not ECN-capable.
    Wred = "wred",
    /// The watchdog was dropping this class on this port.
    Watchdog = "watchdog",
    /// The frame's headers were cut short or invalid.
    Malformed = "malformed",
    /// The frame was shorter than its IP header says: a driver or the sender had cut it.
    Truncated = "truncated",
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
    /// A frame for the router was neither IP nor ARP, as RoCEv1 is not.
    NotRoutable = "not_routable",
    /// A `blackhole` route of the kernel's led to the destination.
    Blackhole = "blackhole",
    /// Frames of this kind came for the switch itself faster than `cpu_frame_rate`.
    CpuPolicer = "cpu_policer",
    /// Frames to or from the kernel came faster than the kernel or the port took them.
    CpuQueueFull = "cpu_queue_full",
    /// The kernel tried to send a frame whose source is not one of its own addresses.
    KernelForwarded = "kernel_forwarded",
    /// The TTL or hop limit ran out: the routes may form a loop.
    TtlExpired = "ttl_expired",
    /// The next hop did not answer ARP or neighbour discovery.
    Unresolved = "unresolved",
    /// The link was down.
    LinkDown = "link_down",
    /// The port has `enabled: false`.
    PortDisabled = "port_disabled",
    /// The port's LAG was not using it.
    LagInactive = "lag_inactive",
    /// Copies came for a mirror's port faster than it could send them. The traffic itself lost nothing.
    MirrorFull = "mirror_full",
    /// The frame came in by a mirror's port, which only sends.
    MirrorPort = "mirror_port",
    /// A change removed the port while frames were waiting for it.
    PortRemoved = "port_removed",
    /// A change made the class lossy while it had a backlog.
    NoLongerLossless = "no_longer_lossless",
    /// The kernel found this priority's RX ring full: the switch was too slow, or stalled.
    RxRingFull = "rx_ring_full",
    /// The kernel had no chunk to receive into.
    RxNoChunk = "rx_no_chunk",
    /// The frame came on an RX queue that had only just appeared.
    RxNoSocket = "rx_no_socket",
    /// The device dropped the frame on receipt.
    DeviceRx = "device_rx",
    /// The device refused a frame counted as sent: its peer was down, or had a smaller MTU.
    DeviceTx = "device_tx",
    /// A NIC had no room for a lossless frame whose sender could not be made to wait.
    NicOverflow = "nic_overflow",
    /// A lab's `loss` setting took the frame from the cable.
    Injected = "injected",
    /// A lab's `link_cut` event had cut the cable.
    LinkCut = "link_cut",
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
        for (reason, frames) in other.iter() {
            self.add(reason, frames);
        }
    }

    pub fn subtract(&mut self, earlier: &Self) {
        for (own, less) in self.0.iter_mut().zip(earlier.0) {
            *own = own.saturating_sub(less);
        }
    }

    pub fn get(&self, reason: DropReason) -> u64 {
        self.0[reason as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// Forgets the reason's count, and returns it.
    pub fn take(&mut self, reason: DropReason) -> u64 {
        std::mem::take(&mut self.0[reason as usize])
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
