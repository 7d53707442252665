//! The keys of a lab's document. `docs/labs.md` describes them.

mod host;
mod topology;
mod traffic;

use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_control::quantity::{OrWord, Text, Unlimited};
use weir_pipeline::units::{Duration, Rate};

pub(crate) use host::{HostFile, Retransmit};
pub(crate) use topology::{EndFile, LinkFile, Loss, LossRule, TopologyFile};
pub(crate) use traffic::{IpVersion, OperationName, Pattern, TrafficFile};

/// The keys that hold settings, as opposed to traffic or expectations. An event may change these.
pub(crate) const SETTINGS: [&str; 7] =
    ["switch", "switches", "host", "hosts", "link", "links", "routes"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LabFile {
    pub(crate) version: Option<u32>,
    #[serde(rename = "description")]
    _description: Option<String>,
    #[serde(rename = "fabric")]
    _fabric: Option<Fabric>,
    pub(crate) topology: TopologyFile,
    #[serde(default)]
    pub(crate) link: LinkFile,
    /// Settings for links that the topology has made.
    #[serde(default)]
    pub(crate) links: Vec<LinkFile>,
    /// Read once for each switch, under that switch's entry in `switches`.
    #[serde(rename = "switch")]
    _switch: Option<IgnoredAny>,
    #[serde(default)]
    pub(crate) switches: IndexMap<String, IgnoredAny>,
    /// Likewise for each host.
    #[serde(rename = "host")]
    _host: Option<IgnoredAny>,
    #[serde(default)]
    pub(crate) hosts: IndexMap<String, IgnoredAny>,
    /// For a switch, each destination's next hops, all by name.
    #[serde(default)]
    pub(crate) routes: IndexMap<String, IndexMap<String, Vec<String>>>,
    #[serde(default)]
    pub(crate) traffic: IndexMap<String, TrafficFile>,
    #[serde(default)]
    pub(crate) events: Vec<EventFile>,
    pub(crate) duration: Option<Text<Duration>>,
    #[serde(default)]
    pub(crate) measure_from: Text<Duration>,
    pub(crate) sample: Option<Text<Duration>>,
    pub(crate) seed: Option<u64>,
    #[serde(default)]
    pub(crate) expect: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fabric {
    Roce,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct EventFile {
    pub(crate) at: Text<Duration>,
    #[serde(rename = "for")]
    pub(crate) length: Option<Text<Duration>>,
    pub(crate) link_down: Option<Vec<String>>,
    pub(crate) link_up: Option<Vec<String>>,
    pub(crate) pause_storm: Option<StormFile>,
    pub(crate) slow_receiver: Option<SlowReceiverFile>,
    pub(crate) link: Option<LinkFile>,
    /// Read as a link's `loss`, once `between` is taken out.
    pub(crate) loss: Option<IndexMap<String, IgnoredAny>>,
    pub(crate) set: Option<IndexMap<String, IgnoredAny>>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StormFile {
    pub(crate) host: String,
    /// Without one, every lossless class.
    pub(crate) class: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlowReceiverFile {
    pub(crate) host: String,
    #[serde(rename = "rate")]
    _rate: OrWord<Text<Rate>, Unlimited>,
}
