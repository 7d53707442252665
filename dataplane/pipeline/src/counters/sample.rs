//! From two readings of the counters to the rates and levels between them.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use ts_rs::TS;

use crate::counters::{ClassSnapshot, DropReason, Headlines, Snapshot};

/// A queue with fewer bytes than this has only frames that are passing through.
const BACKLOG: u64 = 10_000;

/// Counters since the start.
#[derive(Clone, Debug, Default)]
pub struct Reading {
    pub at_ns: u64,
    pub links: Vec<LinkReading>,
    pub switches: Vec<SwitchReading>,
    /// The bytes of each flow.
    pub flows: IndexMap<String, u64>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct LinkReading {
    pub is_up: bool,
    /// How much it has carried, in any unit, and how much of that fills a nanosecond.
    pub carried: u64,
    pub capacity: f64,
    /// Summed over the priorities.
    pub paused_ns: u64,
}

#[derive(Clone, Debug)]
pub struct SwitchReading {
    pub node: usize,
    pub snapshot: Snapshot,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, TS)]
pub struct Counts {
    pub drops: u64,
    pub retransmitted_frames: u64,
    #[serde(flatten)]
    pub headlines: Headlines,
}

impl Counts {
    /// Adds what a switch has dropped, paused and marked.
    pub fn add_switch(&mut self, snapshot: &Snapshot) {
        let drops = snapshot.drops();
        self.drops += drops.total() - drops.get(DropReason::CellLost);
        self.headlines.add_switch(snapshot);
    }

    pub fn since(self, earlier: Self) -> Self {
        Self {
            drops: self.drops.saturating_sub(earlier.drops),
            retransmitted_frames: self
                .retransmitted_frames
                .saturating_sub(earlier.retransmitted_frames),
            headlines: self.headlines.since(earlier.headlines),
        }
    }
}

/// Levels at the end of an interval, and counts and shares within it.
#[derive(Clone, Debug, Default, Deserialize, Serialize, TS)]
pub struct Sample {
    pub at_ns: u64,
    pub length_ns: u64,
    pub links: Vec<LinkSample>,
    /// Those that have ever been used.
    pub queues: Vec<QueueSample>,
    /// Bits a second.
    pub flows: IndexMap<String, f64>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize, TS)]
pub struct LinkSample {
    pub up: bool,
    pub utilisation: f64,
    pub paused_share: f64,
}

/// One class on one port, both as it enters and as it leaves.
#[derive(Clone, Debug, Default, Deserialize, Serialize, TS)]
pub struct QueueSample {
    /// The node, the port and the priority.
    pub place: [usize; 3],
    pub port: String,
    pub class: String,
    /// Whether the way in, and the way out, had more than ACKs to deal with.
    pub is_busy: [bool; 2],
    /// In reserved space, the shared buffer and headroom.
    pub held_bytes: [u64; 3],
    pub reserved_bytes: u64,
    /// Where a lossless class sends XOFF and a lossy one drops, reserved space included.
    pub limit_bytes: u64,
    /// None for a class with no PFC.
    pub xon_bytes: Option<u64>,
    pub headroom_bytes: u64,
    pub depth_bytes: u64,
    /// The mean of the frames that left, if any did.
    pub delay_ns: Option<u64>,
    /// `min` and `max`, if the class marks.
    pub ecn_bytes: Option<[u64; 2]>,
    /// With credits: what the port may send, and the room that it offers its own peer.
    pub credit_bytes: Option<[u64; 2]>,
    /// In a scheduled fabric: what it has granted and not yet sent, and how many grants it gave.
    pub granted_bytes: u64,
    pub grants: u64,
    pub trims: u64,
    /// Of the time, for how much it was paused or out of credit.
    pub paused_share: f64,
    pub pausing_share: f64,
    pub ecn_marks: u64,
    pub drops: u64,
}

impl Sample {
    pub fn between(earlier: &Reading, later: &Reading) -> Self {
        let length = Interval(later.at_ns.saturating_sub(earlier.at_ns));
        let link = |(index, link): (usize, &LinkReading)| {
            let before = earlier.links.get(index).copied().unwrap_or_default();
            LinkSample {
                up: link.is_up,
                utilisation: length
                    .share(link.carried.saturating_sub(before.carried) as f64 / link.capacity),
                paused_share: length.share(link.paused_ns.saturating_sub(before.paused_ns) as f64),
            }
        };
        let flow = |(name, bytes): (&String, &u64)| {
            let before = earlier.flows.get(name).copied().unwrap_or_default();
            (name.clone(), length.rate(bytes.saturating_sub(before)))
        };
        let queues = later.switches.iter().enumerate().flat_map(|(index, switch)| {
            switch.queues(earlier.switches.get(index).map(|before| &before.snapshot), length)
        });
        Self {
            at_ns: later.at_ns,
            length_ns: length.0,
            links: later.links.iter().enumerate().map(link).collect(),
            queues: queues.collect(),
            flows: later.flows.iter().map(flow).collect(),
            counts: later.counts.since(earlier.counts),
        }
    }

    /// Leaves out what a page has no room for, so that a large lab's samples stay small.
    pub fn abridged(mut self) -> Self {
        const MOST_QUEUES: usize = 40;
        const MOST_LINKS: usize = 768;
        if self.links.len() > MOST_LINKS {
            self.links = Vec::new();
        }
        if self.queues.len() > MOST_QUEUES {
            let deepest = self.queues.iter().map(|queue| queue.depth_bytes).max().unwrap_or(0);
            self.queues.sort_by_key(|queue| {
                std::cmp::Reverse((
                    queue.depth_bytes == deepest && deepest > 0,
                    queue.drops,
                    queue.pausing_share > 0.0,
                    queue.held() + queue.depth_bytes,
                    queue.is_busy.contains(&true),
                ))
            });
            self.queues.truncate(MOST_QUEUES);
            self.queues.shrink_to_fit();
            self.queues.sort_by_key(|queue| queue.place);
        }
        self
    }
}

impl QueueSample {
    pub fn held(&self) -> u64 {
        self.held_bytes.iter().sum()
    }
}

/// In nanoseconds.
#[derive(Clone, Copy)]
struct Interval(u64);

impl Interval {
    fn share(self, nanos: f64) -> f64 {
        (nanos / self.0.max(1) as f64 * 1e4).round() / 1e4
    }

    fn rate(self, bytes: u64) -> f64 {
        (bytes as f64 * 8e9 / self.0.max(1) as f64).round()
    }
}

impl SwitchReading {
    fn queues(&self, earlier: Option<&Snapshot>, length: Interval) -> Vec<QueueSample> {
        let mut growth = self.snapshot.clone();
        if let Some(earlier) = earlier {
            growth.subtract(earlier);
        }
        let mut queues = Vec::new();
        for (index, (port, grown)) in self.snapshot.ports.iter().zip(&growth.ports).enumerate() {
            let used = port.classes.iter().zip(&grown.classes).filter(|(class, _)| is_used(class));
            for (_, class) in used.filter(|_| !port.removed) {
                let (usage, egress) = (&class.usage, &class.egress);
                let room = class.pause.credit_buffer_bytes;
                let credit = (room > 0).then_some([class.pause.credit_bytes, room]);
                queues.push(QueueSample {
                    place: [self.node, index, class.priority.get().into()],
                    port: port.name.clone(),
                    class: class.label(),
                    is_busy: busy_sides(class),
                    held_bytes: [
                        usage.reserved_used_bytes,
                        usage.shared_used_bytes,
                        usage.headroom_used_bytes,
                    ],
                    reserved_bytes: usage.reserved_bytes,
                    limit_bytes: if credit.is_some() {
                        usage.reserved_bytes
                    } else {
                        class.points.xoff_bytes
                    },
                    xon_bytes: class.uses_pfc().then_some(class.points.xon_bytes),
                    headroom_bytes: if class.lossless { usage.headroom_bytes } else { 0 },
                    depth_bytes: egress.depth_bytes,
                    delay_ns: class.waits.mean_ns(),
                    ecn_bytes: class.ecn.then_some([egress.ecn_min_bytes, egress.ecn_max_bytes]),
                    credit_bytes: credit,
                    granted_bytes: egress.granted_bytes,
                    grants: egress.grants_sent,
                    trims: egress.trims,
                    paused_share: length.share(class.pause.stopped_ns() as f64),
                    pausing_share: length.share(class.pause.pausing_ns as f64),
                    ecn_marks: egress.ecn_marks,
                    drops: class.drops_by_reason.total(),
                });
            }
        }
        // A class's VoQs stand after the ports, as one queue with the depth of the deepest.
        for voqs in &growth.voqs {
            let class = growth.classes().find(|class| class.priority == voqs.priority);
            queues.push(QueueSample {
                place: [self.node, growth.ports.len(), voqs.priority.get().into()],
                port: "VoQ".into(),
                class: class.map(ClassSnapshot::label).unwrap_or_default(),
                is_busy: [false, voqs.depth_bytes > BACKLOG],
                depth_bytes: voqs.depth_bytes,
                delay_ns: voqs.waits.mean_ns(),
                ..QueueSample::default()
            });
        }
        queues
    }
}

/// `class` has the counts of one interval.
fn busy_sides(class: &ClassSnapshot) -> [bool; 2] {
    const LONGEST_SIGNAL: u64 = 128;
    let (ingress, egress, usage) = (&class.ingress, &class.egress, &class.usage);
    let has_data = |bytes, frames| bytes > LONGEST_SIGNAL * frames;
    [
        has_data(ingress.rx_bytes, ingress.rx_frames)
            || usage.reserved_used_bytes + usage.shared_used_bytes > BACKLOG
            || class.pause.pausing_ns > 0,
        has_data(egress.tx_bytes, egress.tx_frames)
            || egress.depth_bytes > BACKLOG
            || class.pause.paused_ns > 0,
    ]
}

fn is_used(class: &ClassSnapshot) -> bool {
    let egress = &class.egress;
    class.ingress.rx_frames + egress.tx_frames + egress.queued_frames + class.pause.paused_ns > 0
        || class.drops_by_reason.total() > 0
}
