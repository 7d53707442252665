//! Counts the frames that arrive on an interface, by flow.

use std::net::IpAddr;

use indexmap::IndexMap;
use serde::Serialize;
use weir_pipeline::units::{PerPriority, Priorities, Priority};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::ip::{self, Codepoint};
use weir_pipeline::wire::pause::MacControl;

use super::Stamp;
use super::sequence::{Arrival, Sequence};
use crate::roce::Packet;

const MOST_FLOWS: usize = 4096;
/// Where a flow's first PSN is taken to be, so that an earlier one has a number too.
const FIRST_TURN: u64 = 1 << 24;

/// What arrived of one flow.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FlowCounts {
    pub from: IpAddr,
    pub to: IpAddr,
    pub from_mac: Mac,
    pub queue_pair: u32,
    /// That of its last frame.
    pub dscp: u8,
    /// As many as its stamps say, or else as its PSNs span.
    pub expected_frames: u64,
    /// Without duplicates.
    pub received_frames: u64,
    pub received_bytes: u64,
    pub lost_frames: u64,
    pub reordered_frames: u64,
    pub duplicate_frames: u64,
    /// Those with ECN's congestion mark.
    pub marked_frames: u64,
    /// The XOFFs that its sender had heard by the last frame that arrived, if it has stamps.
    pub sender_pauses: Option<u32>,
}

/// The PFC frames for one priority.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PauseCounts {
    pub priority: u8,
    pub xoff_received: u64,
    pub xon_received: u64,
}

/// The pause frames that have come to an interface. An 802.3x PAUSE counts for every priority.
pub struct Pauses {
    own: Mac,
    counts: PerPriority<PauseCounts>,
}

impl Pauses {
    pub fn new(own: Mac) -> Self {
        let none = |priority: Priority| PauseCounts {
            priority: priority.get(),
            xoff_received: 0,
            xon_received: 0,
        };
        Self { own, counts: PerPriority::from_fn(none) }
    }

    /// Returns whether it is a pause frame.
    pub fn add(&mut self, frame: &[u8]) -> bool {
        let (priorities, quanta) = match MacControl::parse(frame, self.own) {
            Some(MacControl::Pfc(pfc)) => (pfc.enabled, pfc.quanta),
            Some(MacControl::Pause { quanta }) => {
                (Priorities::ALL, PerPriority::from_fn(|_| quanta))
            }
            None => return false,
        };
        for priority in priorities {
            match quanta[priority] {
                0 => self.counts[priority].xon_received += 1,
                _ => self.counts[priority].xoff_received += 1,
            }
        }
        true
    }

    pub fn of(&self, priority: Priority) -> PauseCounts {
        self.counts[priority]
    }

    /// Each priority that any of them named.
    pub fn heard(&self) -> Vec<PauseCounts> {
        let all = Priorities::ALL.map(|priority| self.of(priority));
        all.filter(|counts| counts.xoff_received + counts.xon_received > 0).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Report {
    /// In the order of their first frames.
    pub flows: Vec<FlowCounts>,
    pub pauses: Vec<PauseCounts>,
    /// RoCE frames that are cut short, or whose ICRC is wrong. Their flows have lost them.
    pub damaged_frames: u64,
    /// Frames that carry no RoCE data, and those of flows past the most that are kept.
    pub other_frames: u64,
}

/// The addresses, the QP and the stamp's flow.
type FlowKey = (IpAddr, IpAddr, u32, Option<u32>);

pub struct Tally {
    flows: IndexMap<FlowKey, (FlowCounts, Sequence)>,
    pauses: Pauses,
    received_frames: u64,
    damaged_frames: u64,
    other_frames: u64,
}

impl Tally {
    /// `own` is the interface's address, to which a pause may be sent.
    pub fn new(own: Mac) -> Self {
        Self {
            flows: IndexMap::new(),
            pauses: Pauses::new(own),
            received_frames: 0,
            damaged_frames: 0,
            other_frames: 0,
        }
    }

    /// Of all flows, without duplicates.
    pub fn received_frames(&self) -> u64 {
        self.received_frames
    }

    /// Returns whether the frame is RoCE data, whole or not.
    pub fn add(&mut self, frame: &[u8]) -> bool {
        let is_data = |&ip: &ip::Header| Packet::is_in(frame, ip) && !Packet::is_signal(frame, ip);
        let Some(ip) = ip::Header::find(frame).filter(is_data) else {
            self.other_frames += u64::from(!self.pauses.add(frame));
            return false;
        };
        match Packet::parse(frame, ip) {
            Ok((packet, payload)) => self.add_data(frame, ip, &packet, Stamp::read(payload)),
            Err(_) => self.damaged_frames += 1,
        }
        true
    }

    fn add_data(&mut self, frame: &[u8], ip: ip::Header, packet: &Packet, stamp: Option<Stamp>) {
        let (from, to) = ip.addresses(frame);
        let key = (from, to, packet.queue_pair, stamp.map(|stamp| stamp.flow));
        if self.flows.len() == MOST_FLOWS && !self.flows.contains_key(&key) {
            self.other_frames += 1;
            return;
        }
        let first = stamp.map_or(FIRST_TURN + u64::from(packet.psn), |stamp| stamp.number);
        let (counts, sequence) = self.flows.entry(key).or_insert_with(|| {
            let counts = FlowCounts {
                from,
                to,
                from_mac: Mac(std::array::from_fn(|index| frame[6 + index])),
                queue_pair: packet.queue_pair,
                dscp: 0,
                expected_frames: 0,
                received_frames: 0,
                received_bytes: 0,
                lost_frames: 0,
                reordered_frames: 0,
                duplicate_frames: 0,
                marked_frames: 0,
                sender_pauses: None,
            };
            (counts, Sequence::starting_at(first))
        });
        let by_psn = || packet.sequence_near(sequence.next);
        let number = stamp.map(|stamp| stamp.number).or_else(by_psn).unwrap_or(first);
        let arrival = sequence.add(number);
        if arrival == Arrival::Duplicate {
            counts.duplicate_frames += 1;
            return;
        }
        self.received_frames += 1;
        counts.received_frames += 1;
        counts.received_bytes += frame.len() as u64;
        counts.reordered_frames += u64::from(arrival == Arrival::Reordered);
        counts.marked_frames += u64::from(ip.codepoint(frame) == Codepoint::Congested);
        counts.dscp = ip.roce_dscp(frame).unwrap_or_default();
        counts.sender_pauses = counts.sender_pauses.max(stamp.map(|stamp| stamp.pauses));
        counts.expected_frames = sequence.span().max(stamp.map_or(0, |stamp| stamp.count));
        counts.lost_frames = counts.expected_frames - counts.received_frames;
    }

    pub fn report(self) -> Report {
        Report {
            flows: self.flows.into_values().map(|(counts, _)| counts).collect(),
            pauses: self.pauses.heard(),
            damaged_frames: self.damaged_frames,
            other_frames: self.other_frames,
        }
    }
}
