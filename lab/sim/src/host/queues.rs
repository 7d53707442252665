//! A NIC's queue for each priority. It holds whose turn it is, and frames are made as they leave.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use weir_pipeline::units::{PerPriority, Priorities, Priority, Time};

/// Who has something to send, by its number on the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    Data(u32),
    Stream(u32),
    Reply(u32),
    Cnp(u32),
    Sack(u32),
}

#[derive(Default)]
struct Queue {
    /// ACKs, requests and CNPs, which go ahead of data.
    short: VecDeque<Turn>,
    /// By the time from which each may send, and then in order of arrival: a round robin.
    paced: BinaryHeap<Reverse<(Time, u64, Turn)>>,
}

impl Queue {
    fn ready_at(&self) -> Time {
        if self.short.is_empty() {
            self.paced.peek().map_or(Time::NEVER, |&Reverse((at, ..))| at)
        } else {
            Time::ZERO
        }
    }
}

#[derive(Default)]
pub(super) struct Queues {
    queues: PerPriority<Queue>,
    waiting: Priorities,
    arrivals: u64,
}

impl Queues {
    pub(super) fn push(&mut self, priority: Priority, turn: Turn, at: Time) {
        self.waiting.set(priority, true);
        self.arrivals += 1;
        match turn {
            Turn::Reply(_) | Turn::Cnp(_) | Turn::Sack(_) => {
                self.queues[priority].short.push_back(turn)
            }
            _ => self.queues[priority].paced.push(Reverse((at, self.arrivals, turn))),
        }
    }

    /// Takes a paced turn back, so that it can be pushed for an earlier time. Returns whether it was there.
    pub(super) fn remove(&mut self, priority: Priority, turn: Turn) -> bool {
        let queue = &mut self.queues[priority];
        let before = queue.paced.len();
        queue.paced.retain(|Reverse((.., waiting))| *waiting != turn);
        self.waiting.set(priority, queue.ready_at() != Time::NEVER);
        queue.paced.len() < before
    }

    pub(super) fn pop(&mut self, priority: Priority) -> Option<Turn> {
        let queue = &mut self.queues[priority];
        let turn =
            queue.short.pop_front().or_else(|| queue.paced.pop().map(|Reverse((.., turn))| turn));
        self.waiting.set(priority, queue.ready_at() != Time::NEVER);
        turn
    }

    /// Each priority that has a turn waiting, and when that may go.
    pub(super) fn waiting(&self) -> impl Iterator<Item = (Priority, Time)> {
        self.waiting.map(|priority| (priority, self.queues[priority].ready_at()))
    }
}
