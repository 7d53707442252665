//! The frames that wait at one leaf for one destination and class.

use std::collections::VecDeque;
use std::net::IpAddr;

use super::{MOST_MARKERS, Message, Task, cost, near};
use crate::units::{Bytes, Duration, Priority, Time};
use crate::wire::cell::{Header, MessageKind, TURN_MASK};

/// A wrapping total may be this far ahead of another.
const MOST_ASKED: u64 = 1 << 30;

/// A query about cells more than this many bytes back is ignored, since their turns may have
/// wrapped.
const OLDEST_QUERIED: u64 = 1_000_000;

pub(super) struct Voq<T> {
    destination: IpAddr,
    priority: Priority,
    home: IpAddr,
    epoch: u16,
    /// Each with its packet's length.
    frames: VecDeque<(T, usize)>,
    /// Running totals of line bytes: queued, requested from the egress leaf, granted, and sent.
    queued: u64,
    told: u64,
    granted: u64,
    sent: u64,
    /// Goes round the links, so that each gets an equal share of this destination's cells.
    turn: usize,
    /// When it last had a grant, or began to wait for one.
    pub(super) moved_at: Time,
    /// When its egress leaf last answered, and whether it has insisted on an answer since.
    heard_at: Time,
    has_insisted: bool,
    /// For how many looks its last request has gone unanswered, if it has.
    unanswered: Option<u32>,
    pub(super) is_watched: bool,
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
            heard_at: Time::ZERO,
            has_insisted: false,
            unanswered: None,
            is_watched: false,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }

    pub(super) fn depth(&self) -> u64 {
        self.queued - self.sent
    }

    pub(super) fn push(&mut self, frame: T, length: usize, now: Time) {
        if self.is_empty() {
            self.moved_at = now;
        }
        self.frames.push_back((frame, length));
        self.queued += cost(length);
    }

    fn message(&mut self, kind: MessageKind, length: usize, turn: usize) -> Message {
        self.told = self.queued.min(self.sent + MOST_ASKED);
        let header = Header {
            kind,
            priority: self.priority,
            epoch: self.epoch,
            position: self.sent as u32,
            asked: self.told as u32,
            offset: 0,
            length: length as u16,
            turn: 0,
        };
        Message { from: self.home, to: self.destination, header, turn }
    }

    /// Cells also carry the queued total, so a request is needed only when no grant is on its way.
    pub(super) fn request(&mut self) -> Option<Message> {
        (self.queued > self.told && self.told <= self.granted).then(|| {
            self.unanswered = Some(0);
            self.repeat_request()
        })
    }

    /// Repeats a request that may have been lost, but only twice: its turn may just be long in coming.
    pub(super) fn look(&mut self) -> Option<Message> {
        let looks = self.unanswered.map(|looks| looks + 1);
        self.unanswered = looks.filter(|&looks| looks < 6);
        self.is_watched = self.unanswered.is_some();
        matches!(looks, Some(2 | 6)).then(|| self.repeat_request())
    }

    /// A marker for each turn that the query names.
    pub(super) fn markers(&self, query: Header) -> impl Iterator<Item = Message> {
        let is_recent = self.sent.saturating_sub(near(self.sent, query.position)) <= OLDEST_QUERIED;
        let count = if query.epoch == self.epoch && is_recent { query.length } else { 0 };
        let ago = (self.turn as u16).wrapping_sub(query.offset) & TURN_MASK;
        (0..count.min(MOST_MARKERS)).map(move |each| Message {
            from: self.home,
            to: self.destination,
            header: Header { kind: MessageKind::Marker, ..query },
            turn: self.turn.wrapping_sub(ago.into()).wrapping_add(each.into()),
        })
    }

    /// A request that is answered even if there is nothing to grant.
    pub(super) fn insist(&mut self) -> Message {
        self.has_insisted = true;
        let mut request = self.repeat_request();
        request.header.offset = 1;
        request
    }

    /// A leaf that answers is only slow, however long its grant takes.
    pub(super) fn is_abandoned(&self, timeout: Duration, now: Time) -> bool {
        self.has_insisted && now.since(self.heard_at.max(self.moved_at)) >= timeout
    }

    fn repeat_request(&mut self) -> Message {
        self.turn = self.turn.wrapping_add(1);
        self.message(MessageKind::Request, 0, self.turn)
    }

    pub(super) fn grant(&mut self, grant: Header, now: Time) {
        let total = near(self.granted, grant.position).min(self.told);
        if grant.epoch == self.epoch {
            (self.heard_at, self.has_insisted) = (now, false);
        }
        if grant.epoch == self.epoch && total > self.granted {
            (self.granted, self.moved_at, self.unanswered) = (total, now, None);
        }
    }

    /// A frame goes once any of it is granted.
    pub(super) fn pop(&mut self, cell: Bytes) -> Option<Task<T>> {
        let (frame, length) = self.frames.pop_front_if(|_| self.sent < self.granted)?;
        let (depth, cells) = (self.depth(), length.div_ceil(cell.0 as usize));
        let first = self.message(MessageKind::Cell, length, self.turn.wrapping_add(1));
        self.turn = self.turn.wrapping_add(cells);
        self.sent += cost(length);
        self.granted = self.granted.max(self.sent);
        Some(Task::Cut { frame, first, cells, depth })
    }

    pub(super) fn flush(&mut self) -> impl Iterator<Item = T> {
        self.frames.drain(..).map(|(frame, _)| frame)
    }
}
