//! The keys of one entry under `traffic`.

use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_control::quantity::{Probability, Text};
use weir_pipeline::units::{Bytes, Duration, Rate};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrafficFile {
    #[serde(alias = "on", alias = "host")]
    pub(crate) from: Option<Vec<String>>,
    pub(crate) to: Option<Vec<String>>,
    pub(crate) pattern: Option<Pattern>,
    pub(crate) op: Option<OperationName>,
    pub(crate) size: Option<Text<Bytes>>,
    pub(crate) message: Option<Text<Bytes>>,
    pub(crate) qps: Option<u16>,
    pub(crate) rate: Option<Text<Rate>>,
    pub(crate) frame: Option<Text<Bytes>>,
    pub(crate) class: Option<String>,
    pub(crate) dscp: Option<u8>,
    pub(crate) ecn: Option<bool>,
    #[serde(default)]
    pub(crate) ip: IpVersion,
    #[serde(default)]
    pub(crate) start: Text<Duration>,
    pub(crate) stop: Option<Text<Duration>>,
    pub(crate) load: Option<Text<Probability>>,
    /// A file's name, or rows of a size and a share.
    pub(crate) sizes: Option<IgnoredAny>,
    pub(crate) pcap: Option<String>,
    pub(crate) run: Option<String>,
    #[serde(default)]
    pub(crate) background: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pattern {
    #[serde(alias = "incast")]
    AllToAll,
    Pairs,
    Permutation,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum OperationName {
    Write,
    Send,
    Read,
    Udp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum IpVersion {
    #[default]
    #[serde(alias = "4", alias = "ipv4")]
    V4,
    #[serde(alias = "6", alias = "ipv6")]
    V6,
}
