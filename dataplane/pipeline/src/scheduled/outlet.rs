//! One egress port's scheduler: whose turn it is for a grant, and when.

use std::collections::VecDeque;

use super::Stream;
use crate::settings::{LinkSettings, Scheduled};
use crate::units::{Bytes, Duration, PerPriority, Priorities, Priority, Rate, Time};

/// Grants go a twentieth faster than the line, so that the port's queue does not run dry.
const EXCESS: u64 = 20;

/// Classes take turns here. Each has a window, and the port's own scheduler decides whose drains.
#[derive(Default)]
pub(super) struct Outlet {
    /// The rate at which grants are given. None on a port that is not paced.
    rate: Option<Rate>,
    catch_up: Duration,
    window: u64,
    lines: PerPriority<VecDeque<Stream>>,
    /// Granted, and on its way or in the port's queue.
    committed: PerPriority<u64>,
    waiting: Priorities,
    last: Priority,
    grant_at: Time,
}

impl Outlet {
    pub(super) fn configure(&mut self, settings: &Scheduled, link: &LinkSettings) {
        self.rate = link.paced.then_some(Rate(link.speed.0 + link.speed.0 / EXCESS));
        self.catch_up = link.speed.time_for(link.burst);
        self.window = settings.window(link).0;
    }

    pub(super) fn committed(&self, priority: Priority) -> u64 {
        self.committed[priority]
    }

    pub(super) fn commit(&mut self, priority: Priority, more: u64, less: u64) {
        self.committed[priority] = (self.committed[priority] + more).saturating_sub(less);
    }

    pub(super) fn join(&mut self, stream: Stream) {
        self.lines[stream.priority].push_back(stream);
        self.waiting.set(stream.priority, true);
    }

    pub(super) fn leave(&mut self, stream: Stream) {
        let line = &mut self.lines[stream.priority];
        line.retain(|&other| other != stream);
        self.waiting.set(stream.priority, !line.is_empty());
    }

    fn ready(&self) -> impl Iterator<Item = Priority> {
        self.waiting.filter(|&priority| self.committed[priority] < self.window)
    }

    pub(super) fn deadline(&self) -> Time {
        self.ready().next().map_or(Time::NEVER, |_| self.grant_at)
    }

    pub(super) fn next_in_line(&mut self, now: Time) -> Option<Stream> {
        let ready = self.ready().filter(|_| self.grant_at <= now);
        self.last = ready.min_by_key(|&priority| (priority <= self.last, priority))?;
        let line = &mut self.lines[self.last];
        self.waiting.set(self.last, line.len() > 1);
        line.pop_front()
    }

    pub(super) fn pace(&mut self, granted: Bytes, now: Time) {
        let length = self.rate.map(|rate| rate.time_for(granted)).unwrap_or_default();
        self.grant_at = self.grant_at.max(now - self.catch_up) + length;
    }
}
