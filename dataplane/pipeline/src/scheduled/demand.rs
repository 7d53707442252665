//! What a leaf knows of another's VoQ: how much it wants, and the cells that have come from it.

use std::collections::BTreeMap;

use super::{MOST_MARKERS, cost, near};
use crate::counters::DropReason;
use crate::units::{Bytes, PortId, Priority};
use crate::wire::cell::{Header, MessageKind, TURN_MASK};

/// A VoQ that waits asks again at each tick, so one that is silent for this many is idle or gone.
const SILENT_TICKS: u32 = 8;

/// For how many calls of [`Demand::look`] a final grant is repeated while no cell answers it.
const GRANT_LOOKS: u32 = 8;

/// How a stream's packets leave, as the switch forwarded its first request.
#[derive(Clone, Copy)]
pub(crate) struct Delivery {
    /// One port stands for all the links that the cells came by, which keeps the frames in order.
    pub(crate) ingress: PortId,
    pub(crate) vlan: u16,
    /// The destination and source MAC.
    pub(crate) macs: [u8; 12],
}

struct Partial {
    packet: Vec<u8>,
    missing: usize,
    has_first_cell: bool,
    /// The turn (a cell's number in the round robin of links) that follows this packet's cells.
    end_turn: u16,
}

/// Finds out whether the cells that a stream waits for are lost, or only late.
#[derive(Default)]
struct LossDetection {
    /// What had been delivered at the last look, and for how many looks it has stood there.
    delivered: u64,
    looks: u32,
    /// The last query, and how many of its markers are yet to come.
    serial: u32,
    awaited: u16,
}

pub(super) struct Demand {
    pub(super) epoch: u16,
    pub(super) delivery: Delivery,
    pub(super) is_in_line: bool,
    /// Running totals. What was `sent` a whole tick ago is `overdue`, and is not waited for.
    asked: u64,
    granted: u64,
    sent: u64,
    overdue: u64,
    delivered: u64,
    sent_at_tick: u64,
    /// The packets being reassembled, by their position in the stream.
    partials: BTreeMap<u64, Partial>,
    silent_ticks: u32,
    /// The turn after the last packet that left.
    next_turn: u16,
    loss: LossDetection,
    pub(super) is_watched: bool,
}

impl Demand {
    pub(super) fn new(request: Header, delivery: Delivery) -> Self {
        // Far enough from zero for a stale message's total to be below it.
        let start = 1 << 32 | u64::from(request.position);
        Self {
            epoch: request.epoch,
            delivery,
            is_in_line: false,
            asked: start,
            granted: start,
            sent: start,
            overdue: start,
            delivered: start,
            sent_at_tick: start,
            partials: BTreeMap::new(),
            silent_ticks: 0,
            next_turn: request.turn,
            loss: LossDetection::default(),
            is_watched: false,
        }
    }

    pub(super) fn outstanding(&self) -> u64 {
        self.granted - self.delivered
    }

    pub(super) fn wants_grant(&self) -> bool {
        self.asked > self.granted
    }

    pub(super) fn partial_packets(&self) -> usize {
        self.partials.len()
    }

    /// Takes in the VoQ's totals. `sent` may pass `granted`, since a frame may overdraw its grant.
    fn hear(&mut self, header: Header, sent: u64) {
        self.sent = self.sent.max(sent);
        self.granted = self.granted.max(sent);
        self.asked = self.asked.max(near(self.asked, header.asked));
        self.silent_ticks = 0;
    }

    /// Returns the last grant again, if the VoQ has not had it or insists on an answer.
    pub(super) fn add_request(&mut self, request: Header) -> Option<Header> {
        let sent = near(self.sent, request.position);
        self.hear(request, sent);
        (sent < self.granted || request.offset > 0).then(|| self.granted_so_far(request.priority))
    }

    /// Returns whether the cell is part of a packet that was granted and is still awaited.
    pub(super) fn add_cell(&mut self, cell: Header, part: &[u8], spare: &mut Vec<Vec<u8>>) -> bool {
        let (start, length) = (near(self.sent, cell.position), usize::from(cell.length));
        if !(self.delivered..self.granted).contains(&start) {
            return false;
        }
        self.hear(cell, start + cost(length));
        let cells_left = length.saturating_sub(cell.offset.into()).div_ceil(part.len().max(1));
        let partial = self.partials.entry(start).or_insert_with(|| {
            let mut packet = spare.pop().unwrap_or_default();
            packet.clear();
            packet.resize(length, 0);
            let end_turn = cell.turn.wrapping_add(cells_left as u16);
            Partial { packet, missing: length, has_first_cell: false, end_turn }
        });
        partial.has_first_cell |= cell.offset == 0;
        let place = partial
            .packet
            .get_mut(cell.offset.into()..)
            .and_then(|rest| rest.get_mut(..part.len()));
        let Some(place) = place else { return false };
        place.copy_from_slice(part);
        partial.missing = partial.missing.saturating_sub(part.len());
        true
    }

    /// Checks a stream for progress, with exponential backoff. For a stalled one it returns a query
    /// for the missing cells, or else the final grant again, since no later grant would make up for
    /// its loss.
    pub(super) fn look(&mut self, priority: Priority) -> Option<Header> {
        let has_moved =
            std::mem::replace(&mut self.loss.delivered, self.delivered) != self.delivered;
        self.loss.looks = if has_moved { 0 } else { self.loss.looks + 1 };
        let Some((&start, first)) = self.partials.first_key_value() else {
            self.is_watched =
                !self.wants_grant() && self.sent < self.granted && self.loss.looks < GRANT_LOOKS;
            let is_due =
                self.is_watched && self.loss.looks > 1 && self.loss.looks.is_power_of_two();
            return is_due.then(|| self.granted_so_far(priority));
        };
        let turns = first.end_turn.wrapping_sub(self.next_turn) & TURN_MASK;
        if !self.loss.looks.is_power_of_two() || turns > MOST_MARKERS {
            return None;
        }
        (self.loss.serial, self.loss.awaited) = (self.loss.serial.wrapping_add(1), turns);
        Some(Header {
            kind: MessageKind::Query,
            position: (start + cost(first.packet.len())) as u32,
            asked: self.loss.serial,
            offset: self.next_turn,
            length: turns,
            ..self.granted_so_far(priority)
        })
    }

    /// Once all a query's markers have come, what is still missing never will.
    pub(super) fn add_marker(&mut self, marker: Header) {
        if marker.asked == self.loss.serial && self.loss.awaited > 0 {
            self.loss.awaited -= 1;
            if self.loss.awaited == 0 {
                self.overdue = self.overdue.max(near(self.sent, marker.position).min(self.sent));
            }
        }
    }

    /// The next packet in order if it is whole, or its drop reason if it is overdue.
    pub(super) fn next_packet(&mut self) -> Option<Result<Vec<u8>, DropReason>> {
        let first = self.partials.first_key_value().map_or(u64::MAX, |(&start, _)| start);
        self.delivered = self.delivered.max(self.overdue.min(first));
        let entry = self.partials.first_entry().filter(|_| first <= self.delivered)?;
        let is_whole = entry.get().missing == 0;
        (is_whole || first < self.overdue).then(|| {
            let Partial { packet, has_first_cell, end_turn, .. } = entry.remove();
            self.next_turn = end_turn;
            self.delivered = self.delivered.max(first + cost(packet.len())).min(self.granted);
            let reason = if has_first_cell { DropReason::Reassembly } else { DropReason::CellLost };
            is_whole.then_some(packet).ok_or(reason)
        })
    }

    /// Grants up to `most`. Returns the message, and the bytes that it adds.
    pub(super) fn grant(&mut self, priority: Priority, most: Bytes) -> (Header, Bytes) {
        let bytes = self.asked.saturating_sub(self.granted).min(most.0);
        self.granted += bytes;
        self.is_in_line = false;
        if self.partials.is_empty() {
            self.loss.looks = 0;
        }
        (self.granted_so_far(priority), Bytes(bytes))
    }

    fn granted_so_far(&self, priority: Priority) -> Header {
        let (epoch, position) = (self.epoch, self.granted as u32);
        Header {
            kind: MessageKind::Grant,
            priority,
            epoch,
            position,
            asked: 0,
            offset: 0,
            length: 0,
            turn: 0,
        }
    }

    /// Returns whether the demand is still worth keeping.
    pub(super) fn tick(&mut self) -> bool {
        self.overdue = self.overdue.max(std::mem::replace(&mut self.sent_at_tick, self.sent));
        self.silent_ticks += 1;
        self.silent_ticks <= SILENT_TICKS
    }

    /// Gives up on every cell that has not come, and on what has not been granted.
    pub(super) fn abandon(&mut self) {
        (self.asked, self.overdue) = (self.granted, self.granted);
    }
}
