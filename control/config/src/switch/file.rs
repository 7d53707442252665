//! The keys of a switch's document. Their comments become the schema's descriptions.

use std::net::IpAddr;

use indexmap::IndexMap;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_pipeline::settings::{Alpha, Ecn, Limit, MarkAt, StormAction, Watchdog};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::Mac;
use weir_quantity::{Auto, Cable, Off, OrWord, Probability, Ranges, Ratio, Text, Unlimited};

use super::dataplane::DataplaneFile;
use super::fabric::{Discard, MultipathName, ScheduledFile, TrimmingFile};

/// What most switches' watchdogs are set to.
pub(super) const USUAL_DETECT: Duration = Duration::from_millis(200);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SwitchFile {
    /// The format's version, 1.
    pub(super) version: Option<u32>,
    /// What these settings are laid over: a built-in profile, a file, or settings in place. The default is `roce`.
    #[serde(rename = "profile")]
    #[schemars(schema_with = "super::schema::profile")]
    _profile: Option<IgnoredAny>,
    /// Laid under every port.
    #[serde(rename = "port_defaults")]
    #[schemars(with = "Option<PortFile>")]
    _port_defaults: Option<IgnoredAny>,
    /// The ports, by name.
    #[serde(default)]
    pub(super) ports: IndexMap<String, PortFile>,
    /// The port of each fixed MAC address, in every VLAN.
    #[serde(default)]
    pub(super) static_macs: IndexMap<String, String>,
    /// The table of learned addresses.
    #[serde(default)]
    pub(super) mac_table: MacTableFile,
    /// The MAC address that routed frames are sent to.
    pub(super) router_mac: Option<Text<Mac>>,
    /// The switch's addresses in each VLAN.
    #[serde(default)]
    pub(super) gateways: IndexMap<String, Vec<Text<IpNet>>>,
    /// The next hops for each prefix, or for `default`. Several make ECMP.
    #[serde(default)]
    pub(super) routes: IndexMap<String, Vec<Text<IpAddr>>>,
    /// The MAC address of each fixed next hop.
    #[serde(default, alias = "static_neighbours")]
    #[schemars(extend("x-aliases" = ["static_neighbours"]))]
    pub(super) static_neighbors: IndexMap<String, Text<Mac>>,
    /// What picks among equal next hops.
    #[serde(default)]
    pub(super) ecmp: EcmpFile,
    /// The time between keepalives on each `fabric_link`, or `off`. The default is 200ms, or 25ms on a lab's own clock.
    pub(super) keepalive: Option<OrWord<Text<Duration>, Off>>,
    /// What is sent in place of a frame, in a class with `discard: trim`.
    #[serde(default)]
    pub(super) trimming: TrimmingFile,
    /// Makes the switches behind each `fabric_link` act as one with this, or `off`.
    #[serde(default)]
    pub(super) scheduled: OrWord<ScheduledFile, Off>,
    /// The buffer that all ports share.
    pub(super) buffer: BufferFile,
    /// The classes by name, one for each priority. `default` takes what no other matches.
    pub(super) classes: IndexMap<String, ClassFile>,
    /// Ends a pause that lasts too long, or `off`.
    #[serde(default)]
    pub(super) watchdog: OrWord<WatchdogFile, Off>,
    /// With `input_fifo`, the head of an ingress class's queue blocks the rest.
    #[serde(default)]
    pub(super) queueing: QueueingName,
    /// The XDP mode.
    #[serde(default)]
    pub(super) xdp: XdpChoice,
    /// Whether NICs write frames straight into the switch's memory. A lab ignores it.
    #[serde(default)]
    pub(super) zero_copy: ZeroCopyChoice,
    /// The threads that move real frames. A lab ignores it.
    #[serde(default)]
    pub(super) dataplane: DataplaneFile,
    /// Whether ports advertise their settings by LLDP. On by default.
    pub(super) lldp: Option<bool>,
    /// Seeds marking, WRED and ECMP.
    #[serde(default)]
    pub(super) seed: u64,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PortFile {
    /// The interface, if it is not the port's name.
    pub(super) interface: Option<String>,
    /// Paces what the port sends, or `unlimited`. The default is its link's speed, or 1G.
    pub(super) speed: Option<OrWord<Text<Rate>, Unlimited>>,
    /// The link's own speed, where the interface tells none. It times pauses and sizes headroom.
    pub(super) link_speed: Option<Text<Rate>>,
    /// A length or a one-way delay, which sizes headroom. The default is 5m.
    #[serde(default)]
    pub(super) cable: Text<Cable>,
    /// The IP MTU. The default is the interface's.
    pub(super) mtu: Option<u32>,
    /// How long the peer may go on sending after XOFF, both sides' stalls included.
    pub(super) reaction: Option<Text<Duration>>,
    /// The most data in the TX ring, and the most catching up after a stall.
    pub(super) burst: Option<Text<Bytes>>,
    /// Frames a second, for sizing frame memory.
    pub(super) max_frame_rate: Option<u32>,
    /// The marking that sorts IP frames into classes.
    #[serde(default)]
    pub(super) trust: Trust,
    /// Without it, the port carries every VLAN unchanged.
    pub(super) vlan: Option<VlanFile>,
    /// Makes this a routed port.
    #[serde(default, alias = "address")]
    #[schemars(extend("x-aliases" = ["address"]))]
    pub(super) addresses: Vec<Text<IpNet>>,
    /// Says that this routed port leads to another Weir switch. A lab sets it.
    #[serde(default)]
    pub(super) fabric_link: bool,
    /// The only P_Keys with which RoCEv2 frames may come or go, without their membership bit.
    pub(super) partitions: Option<Vec<Text<Ranges<1, 0x7fff>>>>,
    /// The classes that a received PFC frame stops.
    #[serde(default)]
    pub(super) obey_pfc: ObeyPfc,
    /// Whether an 802.3x PAUSE stops the port.
    #[serde(default)]
    pub(super) obey_pause: bool,
    /// The length of its XOFF, in units of 512 bit times.
    pub(super) pause_quanta: Option<u16>,
    /// Completes checksums that the sender left to its device.
    pub(super) finish_checksums: Option<bool>,
    /// Whether this port advertises its settings by LLDP.
    pub(super) lldp: Option<bool>,
    /// This port's changes to the classes, which are laid over the switch's.
    pub(super) classes: Option<IndexMap<String, ClassFile>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VlanFile {
    /// The port's one VLAN, untagged.
    pub(super) access: Option<u16>,
    /// The tagged VLANs.
    pub(super) trunk: Option<Vec<Text<Ranges<1, 4094>>>>,
    /// A trunk's untagged VLAN.
    pub(super) native: Option<u16>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct EcmpFile {
    /// Whether to hash the RoCE queue pair as well as the five-tuple.
    pub(super) destination_qp: bool,
    /// The pause in a flow after which `multipath: flowlet` may move it. The default is 100us.
    pub(super) flowlet_gap: Option<Text<Duration>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct MacTableFile {
    /// The most learned addresses.
    pub(super) size: Option<u32>,
    /// How long a silent address is kept.
    #[serde(alias = "aging")]
    #[schemars(extend("x-aliases" = ["aging"]))]
    pub(super) ageing: Option<Text<Duration>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BufferFile {
    /// Its size. Reserved space and headroom come on top.
    pub(super) shared: Text<Bytes>,
    /// Frames are charged in whole cells of this size.
    pub(super) cell: Text<Bytes>,
    /// A cap on all headroom in use, or `off`.
    #[serde(default)]
    pub(super) headroom_pool: OrWord<Text<Bytes>, Off>,
    /// The most frame memory. The default is 1GB, or up to 4GB if the ports need it.
    pub(super) memory: Option<Text<Bytes>>,
    /// Extra frame memory, kept for live changes.
    #[serde(default)]
    pub(super) spare: Text<Bytes>,
    /// Frames a second on a port, for sizing frame memory.
    pub(super) max_frame_rate: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ClassFile {
    /// The 802.1p priority.
    #[schemars(range(max = 7))]
    pub(super) priority: u8,
    /// The markings that put a frame in this class, as alternatives.
    #[serde(default, rename = "match")]
    pub(super) matches: MatchFile,
    /// At its limit a lossless class sends XOFF, and a lossy one drops.
    #[serde(default)]
    pub(super) lossless: bool,
    /// Makes a lossless class use credits for this much room on each port, in place of PFC: a size,
    /// `auto` or `off`.
    #[serde(default)]
    pub(super) credit: OrWord<OrWord<Text<Bytes>, Auto>, Off>,
    /// How its frames are spread over equal next hops.
    #[serde(default)]
    pub(super) multipath: MultipathName,
    /// What becomes of a lossy frame that there is no room for.
    #[serde(default)]
    pub(super) discard: Discard,
    /// Space that each ingress port has to itself.
    #[serde(default)]
    pub(super) reserved: Text<Bytes>,
    /// A cap on each ingress port's use of the shared buffer.
    pub(super) limit: Option<LimitFile>,
    /// How far below the limit XON comes.
    pub(super) resume_offset: Option<Text<Bytes>>,
    /// Shared use at which XON comes, whatever the limit.
    #[serde(default)]
    pub(super) resume_floor: Text<Bytes>,
    /// Room on each ingress port for what arrives after XOFF, or `auto`.
    #[serde(default)]
    pub(super) headroom: OrWord<Text<Bytes>, Auto>,
    /// A cap on a lossy class's egress queue, or `off`.
    #[serde(default)]
    pub(super) egress_limit: OrWord<LimitFile, Off>,
    /// The marking curve, or `off`.
    #[serde(default)]
    pub(super) ecn: OrWord<EcnFile, Off>,
    /// Its DWRR share, by bytes on the line.
    pub(super) weight: Option<u32>,
    /// Whether it goes ahead of weighted classes, and of strict ones of lower priority.
    #[serde(default)]
    pub(super) strict: bool,
    /// What becomes of a frame to an unknown address.
    #[serde(default)]
    pub(super) unknown_unicast: UnknownUnicast,
    /// This class's own watchdog, or `off`.
    pub(super) watchdog: Option<OrWord<WatchdogFile, Off>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct MatchFile {
    /// DSCPs, 0 to 63.
    pub(super) dscp: Vec<Text<Ranges<0, 63>>>,
    /// VLAN priorities, 0 to 7.
    pub(super) pcp: Vec<Text<Ranges<0, 7>>>,
    /// Whether it takes RoCE frames that no marking claimed.
    pub(super) roce: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "LimitKeys")]
#[schemars(with = "LimitKeys")]
pub(super) struct LimitFile(pub(super) Limit);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `alpha` or `static`")]
struct LimitKeys {
    /// The limit is this times the free shared buffer.
    alpha: Option<Text<Ratio>>,
    /// A limit that does not move.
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

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "EcnKeys")]
#[schemars(with = "EcnKeys")]
pub(super) struct EcnFile(pub(super) Ecn);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `min`, `max` and `probability`")]
struct EcnKeys {
    /// The queue depth at which marking starts.
    min: Text<Bytes>,
    /// Above this depth, every frame is marked.
    max: Text<Bytes>,
    /// The chance of a mark at `max`.
    probability: Option<Text<Probability>>,
    /// When the depth is read.
    #[serde(default, with = "MarkAtName")]
    #[schemars(!default)]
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

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WatchdogKeys")]
#[schemars(with = "WatchdogKeys")]
pub(super) struct WatchdogFile(pub(super) Watchdog);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `detect`, `restore` and `action`")]
struct WatchdogKeys {
    /// How long a queue may hold frames and stay paused. The default is 200ms.
    detect: Option<Text<Duration>>,
    /// How long pauses must stop for the storm to end. The default is `detect`.
    restore: Option<Text<Duration>>,
    /// What becomes of the class's frames in a storm.
    #[serde(default, with = "StormActionName")]
    #[schemars(!default)]
    action: StormAction,
}

impl TryFrom<WatchdogKeys> for WatchdogFile {
    type Error = &'static str;

    fn try_from(keys: WatchdogKeys) -> Result<Self, Self::Error> {
        let detect = keys.detect.map_or(USUAL_DETECT, |time| time.0);
        let restore = keys.restore.map_or(detect, |time| time.0);
        if detect.min(restore) < Duration::from_micros(1) {
            return Err("`detect` and `restore` are at least 1us");
        }
        Ok(Self(Watchdog { detect, restore, action: keys.action }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "MarkAt", rename_all = "snake_case")]
enum MarkAtName {
    Dequeue,
    Enqueue,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "StormAction", rename_all = "snake_case")]
enum StormActionName {
    Drop,
    Forward,
    Alert,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum QueueingName {
    #[default]
    Voq,
    InputFifo,
}

/// Which XDP mode to attach in. `auto` is native where the driver has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum XdpChoice {
    #[default]
    Auto,
    Native,
    Generic,
}

/// `auto` is zero-copy only on the drivers and frame sizes where it has been shown to work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ZeroCopyChoice {
    #[default]
    Auto,
    #[serde(alias = "true")]
    On,
    #[serde(alias = "false")]
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trust {
    #[default]
    Dscp,
    Pcp,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ObeyPfc {
    #[default]
    Lossless,
    All,
    None,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum UnknownUnicast {
    #[default]
    Flood,
    Drop,
}
