//! A switch's counters as one value.

use serde::Serialize;

use super::{
    BufferCounters, Counters, DelayCounters, DropReason, Drops, EgressCounters, IngressCounters,
    PauseCounters, PortCounters, UsageCounters,
};
use crate::lag::MemberSnapshot;
use crate::units::{PortId, Priority};
use crate::wire::ethernet::Mac;

/// All of a switch's counters at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Snapshot {
    pub buffer: BufferCounters,
    pub ports: Vec<PortSnapshot>,
    /// In a scheduled fabric, each class's VoQs.
    #[serde(skip)]
    pub voqs: Vec<VoqSnapshot>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct VoqSnapshot {
    pub priority: Priority,
    /// The depth of the deepest VoQ.
    pub depth_bytes: u64,
    pub waits: Waits,
}

/// What one class may hold of an ingress port's buffer, reserved space included.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Points {
    /// Here a lossless class sends XOFF, and a lossy one drops.
    pub xoff_bytes: u64,
    /// `xoff_bytes` as it was when the class's use of the shared buffer peaked.
    pub xoff_at_peak_bytes: u64,
    pub xon_bytes: u64,
}

/// The frames that have left a queue, and their queueing delays together.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Waits {
    frames: u64,
    nanos: u64,
}

impl Waits {
    #[inline]
    pub(crate) fn add(&mut self, nanos: u64, frames: u64) {
        (self.frames, self.nanos) = (self.frames + frames, self.nanos.wrapping_add(nanos * frames));
    }

    fn subtract(&mut self, earlier: Self) {
        self.frames = self.frames.saturating_sub(earlier.frames);
        self.nanos = self.nanos.wrapping_sub(earlier.nanos);
    }

    pub fn mean_ns(self) -> Option<u64> {
        self.nanos.checked_div(self.frames)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PortSnapshot {
    pub name: String,
    pub up: bool,
    /// It has left the switch, and only its counters remain.
    pub removed: bool,
    /// Its part in a LAG.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<MemberSnapshot>,
    /// The address that last flapped to this port.
    pub flapping_mac: Option<Mac>,
    /// The ports that lossless frames from this one have been queued for.
    #[serde(skip)]
    pub destinations: Vec<PortId>,
    #[serde(flatten)]
    pub counters: PortCounters,
    /// Drops that belong to no class, such as the device's.
    pub drops_by_reason: Drops,
    pub classes: Vec<ClassSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct ClassSnapshot {
    /// Empty for a priority that has counts but no class.
    pub name: String,
    pub priority: Priority,
    pub lossless: bool,
    /// Whether the class marks.
    pub ecn: bool,
    /// The DSCP of the last RoCE frame that came in this class while it was lossy.
    pub lossy_roce_dscp: Option<u8>,
    #[serde(flatten)]
    pub ingress: IngressCounters,
    #[serde(flatten)]
    pub usage: UsageCounters,
    #[serde(flatten)]
    pub egress: EgressCounters,
    #[serde(flatten)]
    pub pause: PauseCounters,
    #[serde(flatten)]
    pub delay: DelayCounters,
    #[serde(skip)]
    pub waits: Waits,
    #[serde(skip)]
    pub points: Points,
    /// Frames that this port dropped, coming in or going out.
    pub drops_by_reason: Drops,
}

impl Snapshot {
    pub fn classes(&self) -> impl Iterator<Item = &ClassSnapshot> {
        self.ports.iter().flat_map(|port| &port.classes)
    }

    /// Makes the totals count from `earlier`, a snapshot of the same switch.
    pub fn subtract(&mut self, earlier: &Self) {
        for voqs in &mut self.voqs {
            let earlier = earlier.voqs.iter().find(|before| before.priority == voqs.priority);
            voqs.waits.subtract(earlier.map(|before| before.waits).unwrap_or_default());
        }
        for (port, earlier) in self.ports.iter_mut().zip(&earlier.ports) {
            port.counters.subtract(&earlier.counters);
            port.drops_by_reason.subtract(&earlier.drops_by_reason);
            for earlier in &earlier.classes {
                let is_same = |class: &&mut ClassSnapshot| class.priority == earlier.priority;
                let Some(class) = port.classes.iter_mut().find(is_same) else { continue };
                class.ingress.subtract(&earlier.ingress);
                class.egress.subtract(&earlier.egress);
                class.pause.subtract(&earlier.pause);
                class.waits.subtract(earlier.waits);
                class.drops_by_reason.subtract(&earlier.drops_by_reason);
            }
        }
    }

    /// Every drop on every port.
    pub fn drops(&self) -> Drops {
        let mut all = Drops::default();
        for (_, _, reason, frames) in self.drop_entries() {
            all.add(reason, frames);
        }
        all
    }

    /// Each place and reason that has dropped frames, and how many.
    pub fn drop_entries(
        &self,
    ) -> impl Iterator<Item = (&PortSnapshot, Option<&ClassSnapshot>, DropReason, u64)> {
        self.ports.iter().flat_map(|port| {
            let classes = port.classes.iter().map(|class| (Some(class), &class.drops_by_reason));
            classes.chain([(None, &port.drops_by_reason)]).flat_map(move |(class, drops)| {
                drops.iter().map(move |(reason, frames)| (port, class, reason, frames))
            })
        })
    }
}

/// What a driver counted on a port before the pipeline saw the frames, or after.
#[derive(Clone, Debug, Default)]
pub struct DriverCounts {
    pub tally: weir_classifier::Tally,
    /// By ring index.
    pub ring_drops: [Drops; weir_classifier::RINGS],
    pub port_drops: Drops,
}

impl DriverCounts {
    pub fn set_tally(&mut self, tally: weir_classifier::Tally) {
        self.port_drops.add(DropReason::RxNoSocket, tally.no_socket);
        for (drops, frames) in self.ring_drops.iter_mut().zip(tally.oversize) {
            drops.add(DropReason::Oversize, frames);
        }
        self.tally = tally;
    }
}

impl ClassSnapshot {
    pub fn uses_pfc(&self) -> bool {
        self.lossless && self.pause.credit_buffer_bytes == 0
    }

    /// The class's name, or its priority if it has none.
    pub fn label(&self) -> String {
        if self.name.is_empty() { format!("priority {}", self.priority) } else { self.name.clone() }
    }
}

impl PortSnapshot {
    /// Every drop on this port, in a class or not.
    pub fn drops(&self) -> Drops {
        let mut all = self.drops_by_reason.clone();
        for class in &self.classes {
            all.merge(&class.drops_by_reason);
        }
        all
    }

    pub fn add_driver_counts(&mut self, counts: &DriverCounts) {
        use weir_classifier::Kind::{Cnp, RoceV1, RoceV2};
        self.drops_by_reason.merge(&counts.port_drops);
        for (ring, drops) in counts.ring_drops.iter().enumerate() {
            let is_ring = |class: &&mut ClassSnapshot| usize::from(class.priority.get()) == ring;
            let Some(class) = self.classes.iter_mut().find(is_ring) else {
                self.drops_by_reason.merge(drops);
                continue;
            };
            let frames = counts.tally.frames[ring];
            class.ingress.rx_roce_frames += frames[RoceV2 as usize] + frames[RoceV1 as usize];
            class.ingress.rx_cnp_frames += frames[Cnp as usize];
            class.drops_by_reason.merge(drops);
        }
    }
}
