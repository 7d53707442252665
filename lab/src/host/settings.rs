//! A host's settings, validated and complete.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_classifier::PortTable;
use weir_pipeline::settings::{LinkSettings, Service};
use weir_pipeline::units::{Bytes, Duration, PerPriority, Priorities, Priority, Rate};

use super::dcqcn::DcqcnSettings;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HostSettings {
    pub(crate) link: LinkSettings,
    /// The NIC's own map from DSCP to priority.
    pub(crate) table: PortTable,
    pub(crate) services: PerPriority<Service>,
    /// The priorities for which a slow receiver sends PFC.
    pub(crate) lossless: Priorities,
    pub(crate) obey_pfc: bool,
    pub(crate) path_mtu: u32,
    pub(crate) retransmit: Retransmit,
    /// Whether marks and trims drive a window.
    pub(crate) adapts_window: bool,
    /// Without one, each QP has that of its connection.
    pub(crate) timeout: Option<Duration>,
    pub(crate) retry_count: Option<u8>,
    pub(crate) ack_every: u64,
    pub(crate) window: Option<Bytes>,
    pub(crate) dcqcn: Option<DcqcnSettings>,
    /// Without one, each connection has the interval that suits its sender.
    pub(crate) cnp_interval: Option<Duration>,
    pub(crate) cnp_dscp: u8,
    pub(crate) receive_rate: Option<Rate>,
    /// How much may wait for a slow receiver before it sends XOFF.
    pub(crate) receive_buffer: Bytes,
    /// How much more it then has room for.
    pub(crate) receive_headroom: Bytes,
}

impl HostSettings {
    pub(crate) fn priority_of(&self, dscp: u8, is_roce: bool) -> Priority {
        let by_rule = if is_roce { self.table.roce } else { weir_classifier::UNCLAIMED };
        let choices = [self.table.dscp[usize::from(dscp & 63)], by_rule];
        let claimed = choices.into_iter().find(|&priority| priority != weir_classifier::UNCLAIMED);
        Priority::new(claimed.unwrap_or(self.table.default))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub(crate) enum Retransmit {
    #[default]
    #[serde(rename = "go_back_n")]
    GoBackN,
    #[serde(rename = "go_back_0")]
    GoBack0,
    #[serde(rename = "selective")]
    Selective,
}
