//! A host's settings, validated and complete.

use std::ops::RangeInclusive;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_classifier::PortTable;
use weir_pipeline::settings::{LinkSettings, PortSettings, Service};
use weir_pipeline::units::{Bytes, Duration, PerPriority, Priorities, Priority, Rate};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::telemetry;

use crate::congestion::{CongestionControl, Feedback};
use crate::setup::LinkSetup;

/// InfiniBand has only powers of two, and simulators any payload.
pub const PATH_MTUS: RangeInclusive<u32> = 64..=15_000;
pub const DEFAULT_PATH_MTU: u32 = 1024;
/// IPv6, UDP, BTH, RETH and ICRC, with room to spare: a path MTU of 4096 needs an MTU of 4200.
const ROCE_OVERHEAD: u32 = 104;
const DEFAULT_CNP_DSCP: u8 = 48;

/// The IP MTU for full packets, with any telemetry.
pub fn least_mtu(path_mtu: u32, feedback: Feedback) -> u32 {
    path_mtu + ROCE_OVERHEAD + telemetry::length(feedback.telemetry.slots(usize::MAX)) as u32
}

/// A RoCE host's NIC.
#[derive(Clone, Debug, PartialEq)]
pub struct HostSettings {
    pub link: LinkSettings,
    /// The NIC's own map from DSCP to priority.
    pub table: PortTable,
    /// How the NIC schedules each priority.
    pub services: PerPriority<Service>,
    /// The priorities for which a slow receiver sends PFC.
    pub lossless: Priorities,
    pub obey_pfc: bool,
    /// The payload of a full packet.
    pub path_mtu: u32,
    pub retransmit: Retransmit,
    pub congestion_control: Option<CongestionControl>,
    /// The retransmission timeout. Without one, it is derived for each flow.
    pub timeout: Option<Duration>,
    /// A QP fails after this many retries in a row.
    pub retry_count: Option<u8>,
    /// Packets between requests for an ACK.
    pub ack_every: u64,
    /// The most unacknowledged bytes on a QP.
    pub window: Option<Bytes>,
    /// That window shrinks with the QP's rate, as a share of its link.
    pub window_follows_rate: bool,
    /// The least time between a QP's CNPs. Without one, the sender's congestion control sets it.
    pub cnp_interval: Option<Duration>,
    pub cnp_dscp: u8,
    /// How fast the host takes data from its NIC. If that is slower than the link, the NIC sends
    /// PFC.
    pub receive_rate: Option<Rate>,
    /// How much may wait for a slow receiver before it sends XOFF.
    pub receive_buffer: Bytes,
    /// How much more it then has room for.
    pub receive_headroom: Bytes,
}

impl HostSettings {
    /// The defaults. A host sorts and schedules its traffic as its switch port does.
    pub fn behind(port: &PortSettings, link: &LinkSetup, mac: Mac) -> Self {
        let frames = Bytes(4 * port.max_frame().0) + port.link.burst + port.link.burst;
        let credit = Bytes(port.priorities.map(|priority| port.link.credits[priority].0).sum());
        let mut table = port.table;
        table.trust_pcp = 0;
        Self {
            link: LinkSettings { mac, ..port.link },
            table,
            services: PerPriority::from_fn(|priority| port.classes[priority].service),
            lossless: port.classes.select(|class| class.lossless),
            obey_pfc: true,
            path_mtu: DEFAULT_PATH_MTU,
            retransmit: Retransmit::default(),
            congestion_control: None,
            timeout: None,
            retry_count: None,
            ack_every: 16,
            window: None,
            window_follows_rate: false,
            cnp_interval: None,
            cnp_dscp: port.dscp_of("cnp").unwrap_or(DEFAULT_CNP_DSCP),
            receive_rate: None,
            receive_buffer: Bytes(128_000),
            receive_headroom: link.speed.bytes_in(link.delay + link.delay) + frames + credit,
        }
    }

    pub(super) fn slack(&self) -> Duration {
        self.link.speed.time_for(self.link.burst + Bytes(self.path_mtu.into()))
    }

    /// The IP MTU that its full packets need.
    pub(crate) fn least_mtu(&self) -> u32 {
        least_mtu(self.path_mtu, self.feedback())
    }

    pub(crate) fn feedback(&self) -> Feedback {
        self.congestion_control.as_ref().map(|algorithm| algorithm.feedback()).unwrap_or_default()
    }

    pub(crate) fn priority_of(&self, dscp: u8, is_roce: bool) -> Priority {
        let by_rule = if is_roce { self.table.roce } else { weir_classifier::UNCLAIMED };
        let choices = [self.table.dscp[usize::from(dscp & 63)], by_rule];
        let claimed = choices.into_iter().find(|&priority| priority != weir_classifier::UNCLAIMED);
        Priority::new(claimed.unwrap_or(self.table.default))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum Retransmit {
    #[default]
    #[serde(rename = "go_back_n")]
    GoBackN,
    #[serde(rename = "go_back_0")]
    GoBack0,
    #[serde(rename = "selective")]
    Selective,
}
