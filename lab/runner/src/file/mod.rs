//! The keys of a lab's document. Their comments become the schema's descriptions.

mod host;
mod lesson;
mod topology;
mod traffic;

pub(crate) use host::HostFile;
use indexmap::IndexMap;
pub use lesson::{ControlFile, LessonFile};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
pub(crate) use topology::{EndFile, LinkFile, TopologyFile};
pub(crate) use traffic::{IpVersion, OperationName, Pattern, TrafficFile};
use weir_config::switch::schema::SwitchKeys;
use weir_pipeline::units::{Duration, Rate};
use weir_quantity::{OrWord, Text, Unlimited};

use crate::fabric::Fabric;

/// The keys that hold settings, as opposed to traffic or expectations. An event may change these.
pub(crate) const SETTINGS: [&str; 7] =
    ["switch", "switches", "host", "hosts", "link", "links", "routes"];

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LabFile {
    /// The format's version, 1.
    pub(crate) version: Option<u32>,
    /// A line that says what the lab shows.
    #[serde(rename = "description")]
    #[schemars(with = "Option<String>")]
    _description: Option<IgnoredAny>,
    /// Picks defaults for switches, hosts and links.
    #[serde(rename = "fabric")]
    _fabric: Option<Fabric>,
    /// The switches, hosts and links.
    pub(crate) topology: TopologyFile,
    /// Settings for every link.
    #[serde(default)]
    pub(crate) link: LinkFile,
    /// Settings for some of the links that the topology has made.
    #[serde(default)]
    pub(crate) links: Vec<LinkFile>,
    /// Settings for every switch. A port is called after the node that it leads to.
    #[serde(rename = "switch")]
    #[schemars(with = "Option<SwitchKeys>")]
    _switch: Option<IgnoredAny>,
    /// Settings by a switch's name, laid over `switch`.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, SwitchKeys>")]
    pub(crate) switches: IndexMap<String, IgnoredAny>,
    /// Settings for every host.
    #[serde(rename = "host")]
    #[schemars(with = "Option<HostFile>")]
    _host: Option<IgnoredAny>,
    /// Settings by a host's name, laid over `host`.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, HostFile>")]
    pub(crate) hosts: IndexMap<String, IgnoredAny>,
    /// For a switch, each destination's next hops, all by name.
    #[serde(default)]
    pub(crate) routes: IndexMap<String, IndexMap<String, Vec<String>>>,
    /// Flows and commands, under names of your choice.
    #[serde(default)]
    pub(crate) traffic: IndexMap<String, TrafficFile>,
    /// What changes during the run.
    #[serde(default)]
    pub(crate) events: Vec<EventFile>,
    /// The latest that the run ends.
    pub(crate) duration: Option<Text<Duration>>,
    /// Leaves the start out of rates and shares.
    #[serde(default)]
    pub(crate) measure_from: Text<Duration>,
    /// The interval of time series.
    pub(crate) sample: Option<Text<Duration>>,
    /// Seeds everything that is random.
    pub(crate) seed: Option<u64>,
    /// Claims about the results, such as `totals.drops == 0`.
    #[serde(default, rename = "expect")]
    _expect: Vec<String>,
    /// Makes the lab a lesson of `weir learn`.
    pub lesson: Option<LessonFile>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EventFile {
    /// When it happens.
    pub at: Text<Duration>,
    /// How long until it is undone.
    #[serde(rename = "for")]
    pub length: Option<Text<Duration>>,
    /// The two ends of a link that fails.
    pub(crate) link_down: Option<Vec<String>>,
    /// The two ends of a link that loses every frame, and keeps its carrier.
    pub(crate) link_cut: Option<Vec<String>>,
    /// The two ends of a link that returns.
    pub(crate) link_up: Option<Vec<String>>,
    /// A host pauses its switch port without end.
    pub(crate) pause_storm: Option<StormFile>,
    /// A host takes frames more slowly.
    pub(crate) slow_receiver: Option<SlowReceiverFile>,
    /// New settings for the link that is `between` two nodes.
    pub(crate) link: Option<LinkFile>,
    /// A new `loss` for the link that is `between` two nodes.
    #[schemars(schema_with = "topology::loss_event")]
    pub(crate) loss: Option<IndexMap<String, IgnoredAny>>,
    /// New settings, by their dotted paths.
    #[schemars(with = "Option<IndexMap<String, serde_json::Value>>")]
    pub(crate) set: Option<IndexMap<String, IgnoredAny>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StormFile {
    /// The host's name.
    pub(crate) host: String,
    /// The class that it pauses. Without one, every lossless class.
    pub(crate) class: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SlowReceiverFile {
    /// The host's name.
    pub(crate) host: String,
    /// The rate at which it takes frames, or `unlimited`.
    #[serde(rename = "rate")]
    _rate: OrWord<Text<Rate>, Unlimited>,
}
