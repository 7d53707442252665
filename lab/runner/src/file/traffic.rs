//! The keys of one entry under `traffic`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_quantity::{Probability, Text};
use weir_sim::job::Collective;

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrafficFile {
    /// The senders: names, ranges such as `h1..h8`, or `all`.
    #[serde(alias = "on", alias = "host")]
    #[schemars(extend("x-aliases" = ["on", "host"]))]
    pub(crate) from: Option<Vec<String>>,
    /// The receivers.
    pub(crate) to: Option<Vec<String>>,
    /// Which senders send to which receivers.
    pub(crate) pattern: Option<Pattern>,
    /// Makes a job of the hosts in `from`, each with a buffer of `size`.
    pub(crate) collective: Option<Collective>,
    /// How many times a job computes and then runs its collective.
    pub(crate) iterations: Option<u32>,
    /// How long each of its ranks computes before each collective.
    #[serde(default)]
    pub(crate) compute: Text<Duration>,
    /// The hosts of a job that compute for longer, and by how much.
    #[serde(default)]
    pub(crate) stragglers: IndexMap<String, Text<Duration>>,
    /// Deals a job's hosts into this many groups, each with a collective of its own.
    pub(crate) stride: Option<u16>,
    /// Whether a job's ranks are placed at random.
    #[serde(default)]
    pub(crate) shuffle: bool,
    /// The RDMA operation, or `udp`, which nobody acknowledges.
    pub(crate) op: Option<OperationName>,
    /// Of each flow. Without it, a flow has no end.
    pub(crate) size: Option<Text<Bytes>>,
    /// The size of each message.
    pub(crate) message: Option<Text<Bytes>>,
    /// Issues one READ each time that this has passed, and reports their latency.
    pub(crate) every: Option<Text<Duration>>,
    /// Splits a flow over this many QPs.
    pub(crate) qps: Option<u16>,
    /// A cap on each flow, in bytes on the line.
    pub(crate) rate: Option<Text<Rate>>,
    /// The length of a UDP frame.
    pub(crate) frame: Option<Text<Bytes>>,
    /// The class to send in.
    pub(crate) class: Option<String>,
    /// The DSCP to send with, in place of `class`.
    pub(crate) dscp: Option<u8>,
    /// The P_Key to send with, 1 to 0x7fff. The default is 0x7fff.
    pub(crate) partition: Option<u16>,
    /// Whether frames are ECN-capable.
    pub(crate) ecn: Option<bool>,
    /// The IP version.
    #[serde(default)]
    pub(crate) ip: IpVersion,
    /// The entries whose flows must all have finished first.
    #[serde(default)]
    pub(crate) after: Vec<String>,
    /// When it starts, or with `after` how long it then waits.
    #[serde(default)]
    pub(crate) start: Text<Duration>,
    /// When it stops.
    pub(crate) stop: Option<Text<Duration>>,
    /// Each sender starts flows at random, to offer this share of its link.
    pub(crate) load: Option<Text<Probability>>,
    /// With `load`: rows of a size and a percentage, or the name of a file of them.
    #[schemars(with = "Option<Vec<Vec<String>>>")]
    pub(crate) sizes: Option<IgnoredAny>,
    /// What the numbers in `sizes` or `flows` count: 1B, or the payload of a packet.
    pub(crate) unit: Option<Text<Bytes>>,
    /// A table with a row for each flow: the name of its file, or its lines.
    pub(crate) flows: Option<String>,
    /// The columns of `flows`, if it has no heading.
    pub(crate) columns: Option<Vec<String>>,
    /// The time in `flows` that is the entry's start.
    #[serde(default)]
    pub(crate) origin: Text<Duration>,
    /// A capture to replay.
    pub(crate) pcap: Option<String>,
    /// A shell command, which makes the lab run in real time.
    pub(crate) run: Option<String>,
    /// Whether the lab ends without waiting for the command.
    #[serde(default)]
    pub(crate) background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-aliases" = ["incast"]))]
pub(crate) enum Pattern {
    #[serde(alias = "incast")]
    AllToAll,
    Pairs,
    Permutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OperationName {
    Write,
    Send,
    Read,
    Udp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-aliases" = [4, 6, "ipv4", "ipv6"]))]
pub(crate) enum IpVersion {
    #[default]
    #[serde(alias = "4", alias = "ipv4")]
    V4,
    #[serde(alias = "6", alias = "ipv6")]
    V6,
}
