//! The values that a switch's settings come to. Sizes are bytes, and times picoseconds.

use serde::Serialize;
use weir_pipeline::settings::{self, MarkAt, Service, StormAction};
use weir_pipeline::units::Bytes;

use super::fill::Fill;
use super::subject::{CheckedClass, CheckedPort, Subject};
use crate::switch::{Clock, Promise};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Derived {
    /// In a lab, the switches that are alike. The ports are named as on the first.
    pub names: Vec<String>,
    /// Whether it runs on the wall's clock, where headroom must cover stalls.
    pub real_time: bool,
    pub buffer: Buffer,
    pub memory: Memory,
    pub ports: Vec<Ports>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Buffer {
    pub cell_bytes: u64,
    pub shared_bytes: u64,
    /// Of all ports and classes.
    pub reserved_bytes: u64,
    /// Of all ports and classes, or the headroom pool if that is less.
    pub headroom_bytes: u64,
}

/// The frame memory that real frames need.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Memory {
    pub bytes: u64,
    pub chunks: u64,
    pub chunk_bytes: u64,
    /// What the kernel keeps for each chunk.
    pub overhead_bytes: u64,
    pub shared_chunks: u64,
    pub headroom_chunks: u64,
}

/// Ports that are alike.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ports {
    pub names: Vec<String>,
    #[serde(flatten)]
    pub each: Port,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Port {
    pub speed_bps: u64,
    pub paced: bool,
    /// What times its pauses and sizes its headroom.
    pub link_speed_bps: u64,
    pub mtu: u32,
    pub trust: &'static str,
    /// One way.
    pub cable_ps: u64,
    pub reaction_ps: u64,
    pub burst_bytes: u64,
    pub pause_quanta: u16,
    pub pause_ps: u64,
    /// If it has a lossless class.
    pub headroom: Option<Headroom>,
    /// If it has PFC in real time.
    pub promise: Option<Promise>,
    pub classes: Vec<Class>,
}

/// The terms of `headroom: auto`. The first five add up to `line_bytes`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Headroom {
    pub cable_bytes: u64,
    pub reaction_bytes: u64,
    pub full_frames_bytes: u64,
    pub pause_frame_bytes: u64,
    pub bursts_bytes: u64,
    pub line_bytes: u64,
    /// The length of frame that wastes most of its cells.
    pub worst_frame_bytes: u64,
    pub worst_frames: u64,
    pub worst_frame_charge_bytes: u64,
    pub needed_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Class {
    pub name: String,
    pub priority: u8,
    pub dscp: Vec<u16>,
    pub pcp: Vec<u16>,
    pub lossless: bool,
    /// The room for which it gives credit, if it has credits in place of PFC.
    pub credit_bytes: Option<u64>,
    /// None for a strict class.
    pub weight: Option<u32>,
    pub reserved_bytes: u64,
    pub limit: Limit,
    pub egress_limit: Option<Limit>,
    pub resume_offset_bytes: u64,
    pub resume_floor_bytes: u64,
    pub headroom_bytes: u64,
    pub ecn: Option<Ecn>,
    pub watchdog: Option<Watchdog>,
    /// How long full headroom takes to drain through the slowest port, shared with all others.
    pub longest_pause_ps: Option<u64>,
    pub one_congested: Points,
    pub all_congested: Points,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    Alpha(f64),
    StaticBytes(u64),
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ecn {
    pub min_bytes: u64,
    pub max_bytes: u64,
    pub probability: f64,
    pub at: &'static str,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Watchdog {
    pub detect_ps: u64,
    pub restore_ps: u64,
    pub action: &'static str,
}

/// What one ingress port holds of a class at each event, while the other classes are idle.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Points {
    /// The part of the shared buffer that it gets.
    pub shared_bytes: u64,
    pub xoff_bytes: Option<u64>,
    pub xon_bytes: Option<u64>,
    pub drop_bytes: u64,
}

impl Derived {
    pub(super) fn new(switch: &Subject) -> Self {
        let mut ports = Vec::<Ports>::new();
        for port in switch.ports() {
            let (name, each) = (port.settings.name.clone(), Port::new(port));
            match ports.iter_mut().find(|group| group.each == each) {
                Some(group) => group.names.push(name),
                None => ports.push(Ports { names: vec![name], each }),
            }
        }
        let (buffer, memory) = (&switch.settings.buffer, &switch.memory);
        let sum = |part: &dyn Fn(&settings::ClassSettings) -> u64| {
            switch.classes().map(|class| part(class.settings)).fold(0, u64::saturating_add)
        };
        let headroom = sum(&|class| switch.in_whole_cells(class.headroom).0);
        Self {
            names: Vec::new(),
            real_time: switch.clock == Clock::Real,
            buffer: Buffer {
                cell_bytes: buffer.cell.0,
                shared_bytes: buffer.shared.0,
                reserved_bytes: sum(&|class| switch.in_whole_cells(class.reserved).0),
                headroom_bytes: buffer.headroom_pool.map_or(headroom, |pool| pool.0.min(headroom)),
            },
            memory: Memory {
                bytes: memory.bytes().0,
                chunks: memory.chunks,
                chunk_bytes: memory.chunking.size.into(),
                overhead_bytes: memory.cost_per_chunk() - u64::from(memory.chunking.size),
                shared_chunks: buffer.cells(buffer.shared).min(buffer.shared_chunks),
                headroom_chunks: sum(&|class| class.headroom_chunks),
            },
            ports,
        }
    }

    pub fn port(&self, name: &str) -> Option<&Port> {
        let group = self.ports.iter().find(|group| group.names.iter().any(|each| each == name));
        group.map(|group| &group.each)
    }

    /// Whether the two differ in nothing but the names and order of their ports.
    pub fn is_like(&self, other: &Self) -> bool {
        let has_match = |own: &Ports| {
            other
                .ports
                .iter()
                .any(|group| group.names.len() == own.names.len() && group.each == own.each)
        };
        (&self.buffer, &self.memory, self.ports.len())
            == (&other.buffer, &other.memory, other.ports.len())
            && self.ports.iter().all(has_match)
    }
}

impl Port {
    fn new(port: CheckedPort) -> Self {
        let (link, delays) = (port.settings.link, port.delays);
        let (terms, worst) =
            (delays.terms(), delays.worst_packing(port.switch.settings.buffer.cell));
        Self {
            speed_bps: link.speed.0,
            paced: link.paced,
            link_speed_bps: link.line_speed.0,
            mtu: port.settings.mtu,
            trust: if port.settings.table.trust_pcp == 0 { "dscp" } else { "pcp" },
            cable_ps: delays.cable.0,
            reaction_ps: delays.reaction.0,
            burst_bytes: delays.burst.0,
            pause_quanta: link.pause_quanta,
            pause_ps: link.line_speed.quanta(link.pause_quanta).0,
            headroom: port.has_pfc().then(|| Headroom {
                cable_bytes: terms.cable.0,
                reaction_bytes: terms.reaction.0,
                full_frames_bytes: terms.frames.0,
                pause_frame_bytes: terms.pause_frame.0,
                bursts_bytes: terms.bursts.0,
                line_bytes: delays.line_bytes().0,
                worst_frame_bytes: worst.length.0,
                worst_frames: worst.frames,
                worst_frame_charge_bytes: worst.each.0,
                needed_bytes: worst.buffer().0,
            }),
            promise: port.promise(),
            classes: {
                let mut classes: Vec<_> = port.classes().map(Class::new).collect();
                classes.sort_by_key(|class| class.priority);
                classes
            },
        }
    }
}

impl Class {
    fn new(class: CheckedClass) -> Self {
        let (switch, table, own) = (class.port.switch, &class.port.settings.table, class.settings);
        // With credits, the shared buffer holds only what was promised before they shrank.
        let limit = if own.has_credit { settings::Limit::Static(Bytes(0)) } else { own.limit };
        let own = &settings::ClassSettings { limit, ..own.clone() };
        let priority = class.priority.get();
        let claimed = |map: &[u8]| {
            (0..).zip(map).filter(|(_, mapped)| **mapped == priority).map(|(at, _)| at).collect()
        };
        let points = |fill: Fill, pausing: usize| {
            let pool = switch.settings.buffer.headroom_pool.unwrap_or(Bytes(u64::MAX));
            let headroom =
                switch.in_whole_cells(own.headroom).0.min(pool.0 / pausing.max(1) as u64);
            Points {
                shared_bytes: fill.shared(own.limit).0,
                xoff_bytes: own.uses_pfc().then(|| fill.full(own).0),
                xon_bytes: own.uses_pfc().then(|| fill.resume(own).0),
                drop_bytes: fill.full(own).0 + headroom,
            }
        };
        let all = class.everywhere();
        Self {
            name: own.name.clone(),
            priority,
            dscp: claimed(&table.dscp),
            pcp: claimed(&table.pcp),
            lossless: own.lossless,
            credit_bytes: own
                .has_credit
                .then_some(class.port.settings.link.credits[class.priority].0),
            weight: match own.service {
                Service::Strict => None,
                Service::Weight(weight) => Some(weight),
            },
            reserved_bytes: switch.in_whole_cells(own.reserved).0,
            limit: own.limit.into(),
            egress_limit: own.egress_limit.map(Limit::from),
            resume_offset_bytes: own.resume_offset.0,
            resume_floor_bytes: own.resume_floor.0,
            headroom_bytes: switch.in_whole_cells(own.headroom).0,
            ecn: own.ecn.map(Ecn::from),
            watchdog: own.watchdog.filter(|_| own.uses_pfc()).map(Watchdog::from),
            longest_pause_ps: class.drain().map(|drain| drain.time().0),
            one_congested: points(switch.fill([own]), 1),
            all_congested: points(
                switch.fill(all.clone()),
                all.filter(|settings| settings.lossless).count(),
            ),
        }
    }
}

impl From<settings::Limit> for Limit {
    fn from(limit: settings::Limit) -> Self {
        match limit {
            settings::Limit::Static(size) => Self::StaticBytes(size.0),
            settings::Limit::Dynamic(alpha) => Self::Alpha(alpha.get()),
        }
    }
}

impl From<settings::Ecn> for Ecn {
    fn from(settings::Ecn { min, max, probability, at }: settings::Ecn) -> Self {
        let at = if at == MarkAt::Dequeue { "dequeue" } else { "enqueue" };
        Self { min_bytes: min.0, max_bytes: max.0, probability, at }
    }
}

impl From<settings::Watchdog> for Watchdog {
    fn from(settings::Watchdog { detect, restore, action }: settings::Watchdog) -> Self {
        let action = match action {
            StormAction::Drop => "drop",
            StormAction::Forward => "forward",
            StormAction::Alert => "alert",
        };
        Self { detect_ps: detect.0, restore_ps: restore.0, action }
    }
}
