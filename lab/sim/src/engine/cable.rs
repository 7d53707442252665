//! One direction of each link: how long frames take on it, which it loses, and what it carried.

use std::ops::{Index, IndexMut};

use weir_pipeline::counters::DropReason;
use weir_pipeline::units::{Bytes, Duration, Time};
use weir_pipeline::wire::link_message::LinkMessage;
use weir_pipeline::wire::pause::is_mac_control;
use weir_pipeline::wire::{cell, ip};

use crate::engine::Losses;
use crate::roce::Packet;
use crate::setup::{LinkSetup, LossRule, LostFrames, Outage, Setup, Stage};
use crate::topology::{CableId, Layout};

/// A frame's time on the line comes from the time for 2^16 bytes, which saves a division.
const SCALE_BITS: u32 = 16;

/// One direction of a link.
pub struct Cable {
    pub setup: LinkSetup,
    pub outage: Option<Outage>,
    scaled_byte_time: u64,
    /// Picoseconds of all the frames so far, the last of which ends at `busy_until`.
    busy: u128,
    busy_until: Time,
    /// The frames put on it, lost ones included.
    pub frames: u64,
    /// Frames that the loss rule has looked at.
    candidates: u64,
    random: fastrand::Rng,
    pub losses: Box<Losses>,
}

/// Is shown every frame that is put on a cable, in the order of their times.
pub trait Recorder: Send {
    fn record(&mut self, cable: CableId, frame: &[u8], now: Time);
    /// Says why the record is incomplete, if it is.
    fn close(self: Box<Self>) -> Option<String>;
}

/// Every cable of a network.
pub struct Cables {
    /// Those that leave one node are in a row, and the nodes are in order.
    pub(super) by_node: Vec<Cable>,
    /// Each cable's place there, by [`CableId::index`].
    places: Vec<u32>,
    pub recorder: Option<Box<dyn Recorder>>,
}

impl Cables {
    pub(super) fn new(layout: &Layout, setup: &Setup, recorder: Option<Box<dyn Recorder>>) -> Self {
        let cable = |id: CableId| Cable {
            setup: *setup.links[id.link()],
            outage: None,
            scaled_byte_time: 0,
            busy: 0,
            busy_until: Time::ZERO,
            frames: 0,
            candidates: 0,
            random: fastrand::Rng::with_seed(!layout.seed ^ u64::from(id.0) << 24),
            losses: Box::default(),
        };
        let ids = layout.topology.nodes.values().flat_map(|node| node.cables.iter().copied());
        let mut places = vec![0; ids.clone().count()];
        for (id, place) in ids.clone().zip(0..) {
            places[id.index()] = place;
        }
        Self { by_node: ids.map(cable).collect(), places, recorder }
    }

    /// In the order of their IDs.
    pub fn iter(&self) -> impl Iterator<Item = &Cable> {
        self.places.iter().map(|&place| &self.by_node[place as usize])
    }

    pub(super) fn configure(&mut self, stage: &Stage) {
        for (link, pair) in self.places.chunks(2).enumerate() {
            for &place in pair {
                let cable = &mut self.by_node[place as usize];
                cable.setup = *stage.setup.links[link];
                cable.outage = stage.links_down.get(&link).copied();
                cable.scaled_byte_time = cable.setup.speed.time_for(Bytes(1 << SCALE_BITS)).0;
            }
        }
    }

    /// Puts a frame on a cable, and returns when its last bit will arrive, unless it is lost.
    #[inline]
    pub fn carry(&mut self, id: CableId, frame: &[u8], now: Time) -> Option<Time> {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(id, frame, now);
        }
        self[id].carry(frame, frame.len(), now)
    }
}

impl Index<CableId> for Cables {
    type Output = Cable;

    fn index(&self, id: CableId) -> &Cable {
        &self.by_node[self.places[id.index()] as usize]
    }
}

impl IndexMut<CableId> for Cables {
    fn index_mut(&mut self, id: CableId) -> &mut Cable {
        &mut self.by_node[self.places[id.index()] as usize]
    }
}

impl Cable {
    /// Like [`Cables::carry`], for a frame of which `head` may be only the start.
    #[inline(always)]
    pub(super) fn carry(&mut self, head: &[u8], length: usize, now: Time) -> Option<Time> {
        let line_time = self.line_time(length);
        self.frames += 1;
        self.busy += line_time;
        self.busy_until = Time(now.0 + line_time);
        if self.outage.is_some() || self.setup.loss.is_some() && self.loses(head) {
            self.lose(head, now);
            return None;
        }
        Some(Time(self.busy_until.0 + u128::from(self.setup.delay.0)))
    }

    pub fn has_carrier(&self) -> bool {
        self.outage != Some(Outage::Down)
    }

    /// Counts a frame that will not arrive.
    #[cold]
    pub fn lose(&mut self, frame: &[u8], now: Time) {
        if LinkMessage::parse(frame).is_some() || cell::is_overhead(frame) {
            self.losses.link_messages += 1;
            return;
        }
        let reason = match self.outage {
            None => DropReason::Injected,
            Some(Outage::Down) => DropReason::LinkDown,
            Some(Outage::Cut) => {
                self.losses.last_cut_at = Some(now);
                DropReason::LinkCut
            }
        };
        self.losses.drops.add(reason, 1);
    }

    #[inline]
    fn line_time(&self, length: usize) -> u128 {
        (u128::from(self.setup.framing.wire_length(length)) * u128::from(self.scaled_byte_time))
            >> SCALE_BITS
    }

    /// The time from the first bit sent to the last received, for the shortest frame.
    pub(super) fn least_crossing(&self) -> Duration {
        Duration(self.line_time(0) as u64) + self.setup.delay
    }

    #[inline(never)]
    fn loses(&mut self, frame: &[u8]) -> bool {
        let takes = |frames| match frames {
            LostFrames::Data => {
                ip::Header::find(frame).is_some_and(|ip| !Packet::is_signal(frame, ip))
            }
            LostFrames::Control => is_mac_control(frame),
            LostFrames::All => true,
        };
        let Some(loss) = self.setup.loss.filter(|loss| takes(loss.frames)) else {
            return false;
        };
        self.candidates += 1;
        match loss.rule {
            LossRule::Random(share) => self.random.f64() < share,
            LossRule::Every(nth) => self.candidates.is_multiple_of(nth),
        }
    }

    /// For how long it has carried frames.
    pub fn busy(&self, now: Time) -> Duration {
        Time(self.busy).since(Time::ZERO + self.busy_until.since(now))
    }
}
