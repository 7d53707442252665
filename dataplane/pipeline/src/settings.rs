//! A switch's settings, validated and with every default and derived value filled in.

use std::collections::BTreeMap;

use weir_classifier::PortTable;

use crate::buffer_policy::SharedPolicy;
pub use crate::lag::{LacpRate, Lag};
pub use crate::router::{CPU_FRAME_RATE, ControlPlane, Gateway, Multipath, Route, RoutingSettings};
use crate::units::{Bytes, Duration, PerPriority, PortId, Priorities, Priority, Rate};
pub use crate::vlan::{
    DEFAULT_VLAN, VlanMode, VlanSet, is_vlan, lag_domain, routed_domain, routed_lag, routed_port,
};
use crate::wire::ethernet::{self, Framing, Mac};

pub const MAX_PORTS: usize = 512;
pub const MAX_BUFFER: Bytes = Bytes(100_000_000_000);
/// The default time between keepalives on a lab's clock, where nothing stalls.
pub const LAB_KEEPALIVE: Duration = Duration::from_millis(25);
/// The default of [`RoutingSettings::flowlet_gap`].
pub const FLOWLET_GAP: Duration = Duration::from_micros(100);
/// The IP MTUs that a port can have.
pub const MTUS: std::ops::RangeInclusive<u32> = 68..=16_000;
/// Credits count blocks of this size.
pub const CREDIT_BLOCK: Bytes = Bytes(64);
/// A port returns credit when this much has been freed, or a quarter of a smaller buffer.
pub const CREDIT_STEP: Bytes = Bytes(4096);
/// The kernel's frames that may wait in one class of a port.
pub const KERNEL_QUEUE: u16 = 1024;
/// The copies that may wait for a mirror's port.
pub const MIRROR_QUEUE: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub name: Option<String>,
    pub ports: Vec<PortSettings>,
    pub lags: Vec<Lag>,
    pub mirrors: Vec<Mirror>,
    pub buffer: BufferSettings,
    /// Without one, each class has its own static or dynamic limit.
    pub buffer_policy: Option<SharedPolicy>,
    pub queueing: Queueing,
    /// Whether it fills the slots of frames that ask for telemetry.
    pub telemetry: bool,
    pub macs: MacSettings,
    pub routing: RoutingSettings,
    pub scheduled: Option<Scheduled>,
    /// Seeds ECN marking, WRED and ECMP.
    pub seed: u64,
}

impl Settings {
    /// A bridge with these ports, and every other setting at its default.
    pub fn new(ports: Vec<PortSettings>, shared: Bytes, cell: Bytes) -> Self {
        let (shared_chunks, lossy_chunks) = (u64::MAX, u64::MAX);
        Self {
            name: None,
            ports,
            lags: Vec::new(),
            mirrors: Vec::new(),
            buffer: BufferSettings {
                cell,
                shared,
                headroom_pool: None,
                shared_chunks,
                lossy_chunks,
            },
            buffer_policy: None,
            queueing: Queueing::default(),
            telemetry: false,
            macs: MacSettings::default(),
            routing: RoutingSettings {
                flowlet_gap: FLOWLET_GAP,
                cpu_frame_rate: CPU_FRAME_RATE,
                ..RoutingSettings::default()
            },
            scheduled: None,
            seed: 0,
        }
    }

    /// Moves port `n` to `places[n]`, as in a switch whose settings were `before`. The places that
    /// no port takes keep their old port, as removed; any beyond them must all be taken. A LAG
    /// keeps the place that its name had.
    pub fn rearrange(&mut self, places: &[PortId], before: &Self) {
        let emptied = |lag: &Lag| Lag { members: Vec::new(), ..lag.clone() };
        let mut lags: Vec<_> = before.lags.iter().map(emptied).collect();
        let mut lag_places = Vec::new();
        for lag in &self.lags {
            let is_free = |old: &Lag| {
                old.members.is_empty() && self.lags.iter().all(|new| new.name != old.name)
            };
            let unused = (0..before.lags.len())
                .find(|place| is_free(&before.lags[*place]) && !lag_places.contains(place));
            let place = lags.iter().position(|old| old.name == lag.name).or(unused);
            lag_places.push(place.unwrap_or(lags.len()));
            match place {
                Some(place) => lags[place] = lag.clone(),
                None => lags.push(lag.clone()),
            }
        }
        self.lags = lags;

        let moved = |domain: &mut u16| {
            let port = routed_port(*domain).map(|port| routed_domain(places[port.index()]));
            let lag = routed_lag(*domain).map(|lag| lag_domain(lag_places[lag]));
            *domain = port.or(lag).unwrap_or(*domain);
        };
        let fixed = self.macs.fixed.iter_mut().map(|(_, port)| port);
        let members = self.lags.iter_mut().flat_map(|lag| &mut lag.members);
        let mirrored =
            self.mirrors.iter_mut().flat_map(|it| it.from.iter_mut().chain([&mut it.to]));
        for port in fixed.chain(members).chain(mirrored) {
            *port = places[port.index()];
        }
        let gateways = self.routing.gateways.iter_mut().map(|gateway| &mut gateway.domain);
        for domain in gateways.chain(&mut self.routing.domains) {
            moved(domain);
        }
        let removed = before.ports.iter().map(PortSettings::removed);
        let mut ports: BTreeMap<_, _> = PortId::range(before.ports.len()).zip(removed).collect();
        for (&place, mut port) in places.iter().zip(self.ports.drain(..)) {
            if let VlanMode::Routed { domain, .. } = &mut port.vlan {
                moved(domain);
            }
            ports.insert(place, port);
        }
        self.ports.extend(ports.into_values());
    }

    /// The LAG that the port is a member of.
    pub fn lag_of(&self, port: PortId) -> Option<&Lag> {
        self.lags.iter().find(|lag| lag.members.contains(&port))
    }

    /// The routed port or LAG that a domain is, or else its VLAN, as `vlan10`.
    pub fn domain_name(&self, domain: u16) -> String {
        let port = routed_port(domain).and_then(|port| Some(&self.ports.get(port.index())?.name));
        let lag = routed_lag(domain).and_then(|lag| Some(&self.lags.get(lag)?.name));
        port.or(lag).cloned().unwrap_or_else(|| format!("vlan{domain}"))
    }

    /// The name of the kernel's interface for a domain, with `control_plane: linux`.
    pub fn tap_name(&self, domain: u16) -> String {
        format!("w-{}", self.domain_name(domain))
    }
}

/// Sends copies of some ports' frames out of another.
#[derive(Clone, Debug, PartialEq)]
pub struct Mirror {
    pub from: Vec<PortId>,
    pub received: bool,
    pub sent: bool,
    pub to: PortId,
}

/// Makes the switch part of a scheduled fabric.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheduled {
    /// The most of a packet that one cell carries.
    pub cell: Bytes,
    /// The most that one grant lets through.
    pub grant: Bytes,
    /// From a grant to the last cell that it brings.
    pub round_trip: Duration,
    /// How long a grant or a cell is waited for.
    pub timeout: Duration,
    /// A VoQ that has had no grant for this long is emptied.
    pub watchdog: Duration,
}

impl Scheduled {
    /// The most that one class of a port may have been granted and not yet sent.
    pub fn window(&self, link: &LinkSettings) -> Bytes {
        link.speed.bytes_in(self.round_trip) + Bytes(8 * self.grant.max(link.max_frame).0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BufferSettings {
    pub cell: Bytes,
    pub shared: Bytes,
    /// A cap on all headroom in use. Without one, each class's headroom is its own.
    pub headroom_pool: Option<Bytes>,
    /// Chunks for frames in the shared buffer.
    pub shared_chunks: u64,
    /// Of those, the most that lossy classes may hold together.
    pub lossy_chunks: u64,
}

impl BufferSettings {
    /// Whole cells that hold `size`.
    pub fn cells(&self, size: Bytes) -> u64 {
        size.0.div_ceil(self.cell.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Queueing {
    /// One queue for each ingress port, egress port and class.
    #[default]
    Voq,
    /// One queue for each ingress port and class, whose head blocks the rest.
    InputFifo,
    /// One queue for each egress port and class, which keeps the order of arrival.
    OutputFifo,
}

impl Queueing {
    pub fn name(self) -> &'static str {
        match self {
            Self::Voq => "voq",
            Self::InputFifo => "input_fifo",
            Self::OutputFifo => "output_fifo",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct MacSettings {
    /// The most learned addresses.
    pub capacity: usize,
    pub ageing: Duration,
    /// Static addresses, which hold in every VLAN.
    pub fixed: Vec<(Mac, PortId)>,
}

impl Default for MacSettings {
    /// IEEE 802.1Q recommends an ageing time of 300 s.
    fn default() -> Self {
        Self { capacity: 8192, ageing: Duration::from_millis(300_000), fixed: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct PortSettings {
    pub name: String,
    pub description: Option<String>,
    pub is_enabled: bool,
    /// It sends no data, so its queues fill.
    pub is_held: bool,
    /// It sends a mirror's copies, and carries nothing else.
    pub is_mirror: bool,
    pub link: LinkSettings,
    /// The IP MTU.
    pub mtu: u32,
    pub vlan: VlanMode,
    pub table: PortTable,
    /// The priorities for which a received PFC frame stops this port.
    pub obey_pfc: Priorities,
    /// Whether an 802.3x PAUSE stops this port.
    pub obey_pause: bool,
    /// Whether to complete TCP and UDP checksums that the sender left to its device.
    pub finish_checksums: bool,
    /// Whether the daemon advertises the port's settings by LLDP.
    pub lldp: bool,
    /// It leads to another switch of the same fabric.
    pub is_fabric_link: bool,
    /// The time between its keepalives.
    pub keepalive: Option<Duration>,
    /// The only P_Keys with which RoCEv2 frames may come or go, without their membership bit.
    pub partitions: Option<Vec<u16>>,
    pub trimming: Option<Trimming>,
    /// How long frames may go on arriving after the port decides to send XOFF.
    pub pause_delay: Duration,
    /// The port has left a running switch, which keeps its place and its counters.
    pub is_removed: bool,
    /// The priorities that have a class.
    pub priorities: Priorities,
    pub classes: PerPriority<ClassSettings>,
}

impl PortSettings {
    /// A bridged port that has no class yet, with every other setting at its default.
    pub fn new(name: String, link: LinkSettings, mtu: u32, table: PortTable) -> Self {
        Self {
            name,
            description: None,
            is_enabled: true,
            is_held: false,
            is_mirror: false,
            link,
            mtu,
            vlan: VlanMode::default(),
            table,
            obey_pfc: Priorities::NONE,
            obey_pause: false,
            finish_checksums: false,
            lldp: true,
            is_fabric_link: false,
            keepalive: None,
            partitions: None,
            trimming: None,
            pause_delay: Duration::ZERO,
            is_removed: false,
            priorities: Priorities::NONE,
            classes: PerPriority::default(),
        }
    }

    fn removed(&self) -> Self {
        Self { is_removed: true, vlan: VlanMode::none(), lldp: false, ..self.clone() }
    }

    /// The lowest DSCP that puts a frame in the class called `name`.
    pub fn dscp_of(&self, name: &str) -> Option<u8> {
        let mut priorities = self.priorities;
        let priority = priorities.find(|&priority| self.classes[priority].name == name)?.get();
        (0..64).find(|&dscp| match self.table.dscp[usize::from(dscp)] {
            weir_classifier::UNCLAIMED => self.table.default == priority,
            claimed => claimed == priority,
        })
    }

    /// The longest frame: the MTU behind two VLAN tags.
    pub fn max_frame(&self) -> Bytes {
        ethernet::max_frame(self.mtu)
    }
}

/// What is sent by a port in place of a frame that there was no room for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trimming {
    pub size: Bytes,
    pub dscp: u8,
    pub priority: Priority,
}

/// What a [`crate::Transmitter`] needs to know.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LinkSettings {
    /// The source address of pause frames.
    pub mac: Mac,
    /// The rate of the link itself, which times quanta and bounds what the peer can send.
    pub line_speed: Rate,
    /// Paces the port if `paced`. It is never above `line_speed`.
    pub speed: Rate,
    pub paced: bool,
    pub framing: Framing,
    /// How much the port may send at once to catch up after a stall.
    pub burst: Bytes,
    /// The length of the pauses it sends.
    pub pause_quanta: u16,
    pub max_frame: Bytes,
    /// The room for which the port gives its peer credit. Zero for a class that has none.
    pub credits: PerPriority<Bytes>,
}

impl LinkSettings {
    /// A link that is paced at its own speed, sends no bursts and has no credits.
    pub fn new(mac: Mac, speed: Rate, mtu: u32) -> Self {
        Self {
            mac,
            line_speed: speed,
            speed,
            paced: true,
            framing: Framing::ETHERNET,
            burst: Bytes(0),
            pause_quanta: u16::MAX,
            max_frame: ethernet::max_frame(mtu),
            credits: PerPriority::default(),
        }
    }
}

/// One class on one port.
#[derive(Clone, Debug, PartialEq)]
pub struct ClassSettings {
    pub name: String,
    pub lossless: bool,
    /// It is lossless by the link's credits, and not by PFC.
    pub has_credit: bool,
    /// What finds no room is trimmed, if the port has `trimming`.
    pub trims: bool,
    pub multipath: Multipath,
    pub reserved: Bytes,
    pub limit: Limit,
    pub resume_offset: Bytes,
    pub resume_floor: Bytes,
    pub headroom: Bytes,
    pub headroom_chunks: u64,
    pub egress_limit: Option<Limit>,
    pub ecn: Option<Ecn>,
    pub service: Service,
    /// Whether frames to an unknown unicast address are flooded, or dropped.
    pub flood_unknown: bool,
    pub watchdog: Option<Watchdog>,
}

impl ClassSettings {
    pub fn uses_pfc(&self) -> bool {
        self.lossless && !self.has_credit
    }
}

impl Default for ClassSettings {
    fn default() -> Self {
        Self {
            name: String::new(),
            lossless: false,
            has_credit: false,
            trims: false,
            multipath: Multipath::Hash,
            reserved: Bytes(0),
            limit: Limit::Dynamic(Alpha::new(1.0)),
            resume_offset: Bytes(3000),
            resume_floor: Bytes(0),
            headroom: Bytes(0),
            headroom_chunks: 0,
            egress_limit: None,
            ecn: None,
            service: Service::Weight(1),
            flood_unknown: true,
            watchdog: None,
        }
    }
}

/// A cap on the use of the shared buffer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    Static(Bytes),
    /// A multiple of what is free.
    Dynamic(Alpha),
}

/// The factor of a dynamic limit, in fixed point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alpha(u64);

impl Alpha {
    pub(crate) const FRACTION_BITS: u32 = 20;

    pub fn new(factor: f64) -> Self {
        Self(((factor * f64::from(1 << Self::FRACTION_BITS)).round() as u64).max(1))
    }

    pub fn get(self) -> f64 {
        self.0 as f64 / f64::from(1 << Self::FRACTION_BITS)
    }

    pub(crate) fn fixed_point(self) -> u64 {
        self.0
    }
}

/// The marking curve: never up to `min`, rising to `probability` at `max`, always above.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ecn {
    pub min: Bytes,
    pub max: Bytes,
    pub probability: f64,
    pub at: MarkAt,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MarkAt {
    #[default]
    Dequeue,
    Enqueue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Ahead of every weighted class, and of strict ones of lower priority.
    Strict,
    /// A DWRR weight. Never zero.
    Weight(u32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Watchdog {
    pub detect: Duration,
    pub restore: Duration,
    pub action: StormAction,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StormAction {
    /// Drop the class's frames to and from the port.
    #[default]
    Drop,
    /// Send as if not paused.
    Forward,
    /// Only count and log.
    Alert,
}

impl StormAction {
    pub fn name(self) -> &'static str {
        match self {
            Self::Drop => "drop",
            Self::Forward => "forward",
            Self::Alert => "alert",
        }
    }
}
