//! The keys of a switch's document. `docs/configuration.md` describes them.

use std::net::IpAddr;

use indexmap::IndexMap;
use ipnet::IpNet;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_pipeline::settings::{Alpha, Ecn, Limit, MarkAt, StormAction, Watchdog};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::Mac;

use crate::quantity::{Auto, Cable, Off, OrWord, Probability, Ranges, Ratio, Text, Unlimited};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SwitchFile {
    pub(super) version: Option<u32>,
    /// Laid under the document before it is read.
    #[serde(rename = "profile")]
    _profile: Option<IgnoredAny>,
    /// Laid under each port before it is read.
    #[serde(rename = "port_defaults")]
    _port_defaults: Option<IgnoredAny>,
    #[serde(default)]
    pub(super) ports: IndexMap<String, PortFile>,
    #[serde(default)]
    pub(super) static_macs: IndexMap<String, String>,
    #[serde(default)]
    pub(super) mac_table: MacTableFile,
    pub(super) router_mac: Option<Text<Mac>>,
    /// The switch's addresses in each VLAN.
    #[serde(default)]
    pub(super) gateways: IndexMap<String, Vec<Text<IpNet>>>,
    #[serde(default)]
    pub(super) routes: IndexMap<String, Vec<Text<IpAddr>>>,
    #[serde(default, alias = "static_neighbours")]
    pub(super) static_neighbors: IndexMap<String, Text<Mac>>,
    #[serde(default)]
    pub(super) ecmp: EcmpFile,
    pub(super) buffer: BufferFile,
    pub(super) classes: IndexMap<String, ClassFile>,
    #[serde(default)]
    pub(super) watchdog: OrWord<WatchdogFile, Off>,
    #[serde(default)]
    pub(super) queueing: QueueingName,
    #[serde(default)]
    pub(super) xdp: XdpChoice,
    pub(super) lldp: Option<bool>,
    #[serde(default)]
    pub(super) seed: u64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PortFile {
    pub(super) interface: Option<String>,
    pub(super) speed: Option<OrWord<Text<Rate>, Unlimited>>,
    #[serde(default)]
    pub(super) cable: Text<Cable>,
    pub(super) mtu: Option<u32>,
    pub(super) reaction: Option<Text<Duration>>,
    pub(super) burst: Option<Text<Bytes>>,
    pub(super) max_frame_rate: Option<u32>,
    #[serde(default)]
    pub(super) trust: Trust,
    pub(super) vlan: Option<VlanFile>,
    /// Makes this a routed port.
    #[serde(default, alias = "address")]
    pub(super) addresses: Vec<Text<IpNet>>,
    #[serde(default)]
    pub(super) obey_pfc: ObeyPfc,
    #[serde(default)]
    pub(super) obey_pause: bool,
    pub(super) pause_quanta: Option<u16>,
    pub(super) finish_checksums: Option<bool>,
    pub(super) lldp: Option<bool>,
    /// Once read, all the classes with this port's overrides.
    pub(super) classes: Option<IndexMap<String, ClassFile>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct VlanFile {
    pub(super) access: Option<u16>,
    pub(super) trunk: Option<Vec<Text<Ranges<1, 4094>>>>,
    pub(super) native: Option<u16>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct EcmpFile {
    pub(super) destination_qp: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct MacTableFile {
    pub(super) size: Option<u32>,
    #[serde(alias = "aging")]
    pub(super) ageing: Option<Text<Duration>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BufferFile {
    pub(super) shared: Text<Bytes>,
    pub(super) cell: Text<Bytes>,
    #[serde(default)]
    pub(super) headroom_pool: OrWord<Text<Bytes>, Off>,
    pub(super) memory: Option<Text<Bytes>>,
    #[serde(default)]
    pub(super) spare: Text<Bytes>,
    pub(super) max_frame_rate: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ClassFile {
    pub(super) priority: u8,
    #[serde(default, rename = "match")]
    pub(super) matches: MatchFile,
    #[serde(default)]
    pub(super) lossless: bool,
    #[serde(default)]
    pub(super) reserved: Text<Bytes>,
    pub(super) limit: Option<LimitFile>,
    pub(super) resume_offset: Option<Text<Bytes>>,
    #[serde(default)]
    pub(super) resume_floor: Text<Bytes>,
    #[serde(default)]
    pub(super) headroom: OrWord<Text<Bytes>, Auto>,
    #[serde(default)]
    pub(super) egress_limit: OrWord<LimitFile, Off>,
    #[serde(default)]
    pub(super) ecn: OrWord<EcnFile, Off>,
    pub(super) weight: Option<u32>,
    #[serde(default)]
    pub(super) strict: bool,
    #[serde(default)]
    pub(super) unknown_unicast: UnknownUnicast,
    pub(super) watchdog: Option<OrWord<WatchdogFile, Off>>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub(super) struct MatchFile {
    pub(super) dscp: Vec<Text<Ranges<0, 63>>>,
    pub(super) pcp: Vec<Text<Ranges<0, 7>>>,
    pub(super) roce: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "LimitKeys")]
pub(super) struct LimitFile(pub(super) Limit);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `alpha` or `static`")]
struct LimitKeys {
    alpha: Option<Text<Ratio>>,
    #[serde(rename = "static")]
    fixed: Option<Text<Bytes>>,
}

impl TryFrom<LimitKeys> for LimitFile {
    type Error = &'static str;

    fn try_from(keys: LimitKeys) -> Result<Self, Self::Error> {
        match (keys.alpha, keys.fixed) {
            (Some(Text(Ratio(alpha))), None) if (1.0 / 4096.0..=1024.0).contains(&alpha) => {
                Ok(Self(Limit::Dynamic(Alpha::new(alpha))))
            }
            (Some(_), None) => Err("`alpha` is the factor itself, from 1/4096 to 1024"),
            (None, Some(size)) => Ok(Self(Limit::Static(size.0))),
            _ => Err("write either `alpha` or `static`"),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "EcnKeys")]
pub(super) struct EcnFile(pub(super) Ecn);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `min`, `max` and `probability`")]
struct EcnKeys {
    min: Text<Bytes>,
    max: Text<Bytes>,
    probability: Option<Text<Probability>>,
    #[serde(default, with = "MarkAtName")]
    at: MarkAt,
}

impl TryFrom<EcnKeys> for EcnFile {
    type Error = String;

    fn try_from(
        EcnKeys { min: Text(min), max: Text(max), probability, at }: EcnKeys,
    ) -> Result<Self, String> {
        if min > max {
            return Err(format!("`min` ({min}) is above `max` ({max})"));
        }
        Ok(Self(Ecn { min, max, probability: probability.map_or(1.0, |share| share.0.0), at }))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "WatchdogKeys")]
pub(super) struct WatchdogFile(pub(super) Watchdog);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `detect`, `restore` and `action`")]
struct WatchdogKeys {
    detect: Option<Text<Duration>>,
    restore: Option<Text<Duration>>,
    #[serde(default, with = "StormActionName")]
    action: StormAction,
}

impl TryFrom<WatchdogKeys> for WatchdogFile {
    type Error = &'static str;

    fn try_from(keys: WatchdogKeys) -> Result<Self, Self::Error> {
        let detect = keys.detect.map_or(Duration::from_millis(200), |time| time.0);
        let restore = keys.restore.map_or(detect, |time| time.0);
        if detect.min(restore) < Duration::from_micros(1) {
            return Err("`detect` and `restore` are at least 1us");
        }
        Ok(Self(Watchdog { detect, restore, action: keys.action }))
    }
}

#[derive(Deserialize)]
#[serde(remote = "MarkAt", rename_all = "snake_case")]
enum MarkAtName {
    Dequeue,
    Enqueue,
}

#[derive(Deserialize)]
#[serde(remote = "StormAction", rename_all = "snake_case")]
enum StormActionName {
    Drop,
    Forward,
    Alert,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum QueueingName {
    #[default]
    Voq,
    InputFifo,
}

/// Which XDP mode to attach in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum XdpChoice {
    /// Native where the driver has it.
    #[default]
    Auto,
    Native,
    Generic,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trust {
    #[default]
    Dscp,
    Pcp,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ObeyPfc {
    #[default]
    Lossless,
    All,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum UnknownUnicast {
    #[default]
    Flood,
    Drop,
}
