//! The frames that wait at one leaf for one destination and class.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::{Message, Task, cost, near};
use crate::units::{Bytes, Priority, Time};
use crate::wire::cell::{Header, Kind};

/// A wrapping total may be this far ahead of another.
const MOST_ASKED: u64 = 1 << 30;

pub(super) struct Voq<T> {
    destination: IpAddr,
    priority: Priority,
    home: IpAddr,
    epoch: u16,
    /// Each with its packet's length.
    frames: VecDeque<(T, usize)>,
    /// Running totals: what was queued, how much of that the far leaf was told of, and so on.
    queued: u64,
    told: u64,
    granted: u64,
    sent: u64,
    /// Goes round the links, so that each gets an equal share of this destination's cells.
    turn: usize,
    /// When it last had a grant, or began to wait for one.
    pub(super) moved_at: Time,
}

impl<T> Voq<T> {
    pub(super) fn new(
        (destination, priority): (IpAddr, Priority),
        home: IpAddr,
        epoch: u16,
    ) -> Self {
        Self {
            destination,
            priority,
            home,
            epoch,
            frames: VecDeque::new(),
            queued: 0,
            told: 0,
            granted: 0,
            sent: 0,
            turn: epoch.into(),
            moved_at: Time::ZERO,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn push(&mut self, frame: T, length: usize, now: Time) {
        if self.is_empty() {
            self.moved_at = now;
        }
        self.frames.push_back((frame, length));
        self.queued += cost(length);
    }

    fn message(&mut self, kind: Kind, length: usize, turn: usize) -> Message {
        self.told = self.queued.min(self.sent + MOST_ASKED);
        let header = Header {
            kind,
            priority: self.priority,
            epoch: self.epoch,
            position: self.sent as u32,
            asked: self.told as u32,
            offset: 0,
            length: length as u16,
        };
        Message { from: self.home, to: self.destination, header, turn }
    }

    /// Cells carry the news too, so a request is needed only when no grant is on its way.
    pub(super) fn request(&mut self) -> Option<Message> {
        (self.queued > self.told && self.told <= self.granted).then(|| self.repeat_request())
    }

    pub(super) fn repeat_request(&mut self) -> Message {
        self.turn = self.turn.wrapping_add(1);
        self.message(Kind::Request, 0, self.turn)
    }

    pub(super) fn grant(&mut self, grant: Header, now: Time) {
        let total = near(self.granted, grant.position).min(self.told);
        if grant.epoch == self.epoch && total > self.granted {
            (self.granted, self.moved_at) = (total, now);
        }
    }

    /// A frame goes once any of it is granted.
    pub(super) fn pop(&mut self, cell: Bytes) -> Option<Task<T>> {
        let (frame, length) = self.frames.pop_front_if(|_| self.sent < self.granted)?;
        let (depth, cells) = (self.queued - self.sent, length.div_ceil(cell.0 as usize));
        let first = self.message(Kind::Cell, length, self.turn.wrapping_add(1));
        self.turn = self.turn.wrapping_add(cells);
        self.sent += cost(length);
        self.granted = self.granted.max(self.sent);
        Some(Task::Cut { frame, first, cells, depth })
    }

    pub(super) fn flush(&mut self) -> impl Iterator<Item = T> {
        self.frames.drain(..).map(|(frame, _)| frame)
    }
}
