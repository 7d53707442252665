//! The keys of a switch as a whole, and the settings that they come to. Each key's comment becomes
//! its description in the schema.

use std::net::IpAddr;

use indexmap::IndexMap;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use weir_pipeline::buffer_policy::Abm;
use weir_pipeline::memory::Chunking;
use weir_pipeline::settings::{BufferSettings, MacSettings, Queueing, Settings};
use weir_pipeline::units::{Bytes, Duration, PortId};
use weir_pipeline::wire::ethernet::Mac;
use weir_quantity::{FromText, Off, OrWord, Text};

use super::class::ClassFile;
use super::dataplane::DataplaneFile;
use super::fabric::{ScheduledFile, TrimmingFile};
use super::lags::{LagFile, MirrorFile};
use super::port::PortFile;
use super::thresholds::WatchdogFile;
use super::{Clock, Interface, SwitchConfig, fabric, lags, memory, port, routing};
use crate::yaml::Error;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SwitchFile {
    /// The format's version, 1.
    pub(super) version: Option<u32>,
    /// What LLDP calls the switch. The default is the machine's host name.
    pub(super) name: Option<String>,
    /// What these settings are laid over: a built-in profile, a file, or settings in place. The default is `roce`.
    #[serde(rename = "profile")]
    #[schemars(schema_with = "super::schema::profile")]
    _profile: Option<IgnoredAny>,
    /// Laid under every port.
    #[serde(rename = "port_defaults")]
    #[schemars(with = "Option<PortFile>")]
    _port_defaults: Option<IgnoredAny>,
    /// Laid under the ports that have a `link_speed` or `speed`, and over `port_defaults`.
    #[serde(default, rename = "by_speed")]
    #[schemars(with = "IndexMap<String, PortFile>")]
    _by_speed: IndexMap<String, IgnoredAny>,
    /// The ports, by name.
    #[serde(default)]
    pub(super) ports: IndexMap<String, PortFile>,
    /// The link aggregation groups, by name.
    #[serde(default)]
    pub(super) lags: IndexMap<String, LagFile>,
    /// The mirrors, by name. Each sends copies of some ports' frames out of another.
    #[serde(default)]
    pub(super) mirrors: IndexMap<String, MirrorFile>,
    /// With `linux`, the kernel owns the switch's addresses, routes and neighbours, through a TAP for each routed port and VLAN.
    #[serde(default)]
    pub(super) control_plane: ControlPlaneName,
    /// The frames a second of each kind that one port may give to the kernel. The default is 10000.
    pub(super) cpu_frame_rate: Option<u32>,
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
    /// Where frames wait: `voq` serves a port's ingress ports in turn, `output_fifo` in order of arrival, and with `input_fifo` the head of an ingress class's queue blocks the rest.
    #[serde(default)]
    pub(super) queueing: QueueingName,
    /// Fills the slots that HPCC's senders reserve in their frames. A lab with such senders sets it.
    #[serde(default)]
    pub(super) telemetry: bool,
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
    /// With `abm`, a dynamic limit is shared among the congested queues, by how fast each drains.
    #[serde(default)]
    pub(super) policy: PolicyName,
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

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum QueueingName {
    #[default]
    Voq,
    InputFifo,
    OutputFifo,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum PolicyName {
    #[default]
    Thresholds,
    Abm,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ControlPlaneName {
    #[default]
    Builtin,
    Linux,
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

impl SwitchConfig {
    pub(super) fn settings(
        &self,
        chunking: Chunking,
        clock: Clock,
        interfaces: &[Interface],
    ) -> Result<(Settings, Vec<memory::PortNeeds>), Error> {
        let (file, mirrors) = (&self.file, lags::mirrors(self)?);
        lags::check(self)?;
        let context = port::Context { config: self, clock, chunking };
        let ports = file
            .ports
            .iter()
            .zip(interfaces)
            .map(|((name, port), interface)| context.port(name, port, interface));
        let (ports, needs) = ports.collect::<Result<(Vec<_>, Vec<_>), _>>()?;
        let delays: Vec<_> = needs.iter().map(|needs| needs.delays).collect();
        let settings = Settings {
            name: file.name.clone(),
            lags: lags::lags(self, &ports)?,
            mirrors,
            scheduled: fabric::scheduled(self, &ports, &delays)?,
            ports,
            buffer: BufferSettings {
                cell: file.buffer.cell.0,
                shared: file.buffer.shared.0,
                headroom_pool: file.buffer.headroom_pool.0.map(|size| size.0),
                shared_chunks: u64::MAX,
                lossy_chunks: u64::MAX,
            },
            buffer_policy: (file.buffer.policy == PolicyName::Abm).then(Abm::shared),
            queueing: match file.queueing {
                QueueingName::Voq => Queueing::Voq,
                QueueingName::InputFifo => Queueing::InputFifo,
                QueueingName::OutputFifo => Queueing::OutputFifo,
            },
            telemetry: file.telemetry,
            macs: MacSettings {
                capacity: file
                    .mac_table
                    .size
                    .map_or(MacSettings::default().capacity, |size| size as usize),
                ageing: file.mac_table.ageing.map_or(MacSettings::default().ageing, |time| time.0),
                fixed: self.static_macs()?,
            },
            routing: routing::settings(self, interfaces)?,
            seed: file.seed,
        };
        routing::check_taps(self, &settings)?;
        Ok((settings, needs))
    }

    fn static_macs(&self) -> Result<Vec<(Mac, PortId)>, Error> {
        let mut fixed = std::collections::BTreeMap::new();
        for (text, port) in &self.file.static_macs {
            let fail = |message| self.tree.error(&["static_macs", text], message);
            let mac = Mac::from_text(text).map_err(fail)?;
            // A LAG goes by its first member.
            let lag = self.file.lag_of(port).and_then(|lag| self.file.lags.get_index(lag));
            let ports = self.file.ports_named(lag.map_or(port, |(name, _)| name)).map_err(fail)?;
            if ports.first().is_some_and(|&port| fixed.insert(mac, port).is_some()) {
                return Err(fail(format!("{mac} is listed twice")));
            }
        }
        Ok(fixed.into_iter().collect())
    }
}
