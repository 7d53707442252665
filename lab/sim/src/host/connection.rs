//! What each end of a queue pair has.

use weir_pipeline::units::{Duration, Priority, Time};

use super::{HostSettings, Transfer};
use crate::roce::{Envelope, Packet};

/// The first QP number in use. InfiniBand keeps the lowest for management.
const FIRST_QUEUE_PAIR: u32 = 16;

/// One end of a queue pair, by its place on its NIC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    Source(u32),
    Sink(u32),
}

impl End {
    fn number(self) -> u32 {
        match self {
            Self::Source(index) => FIRST_QUEUE_PAIR + 2 * index,
            Self::Sink(index) => FIRST_QUEUE_PAIR + 2 * index + 1,
        }
    }

    pub(super) fn from_number(number: u32) -> Option<Self> {
        let place = number.checked_sub(FIRST_QUEUE_PAIR)?;
        Some(if place % 2 == 0 { Self::Source(place / 2) } else { Self::Sink(place / 2) })
    }
}

/// What the two ends agree on when they connect, as a connection manager would have them.
#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// For a host that has no timeout of its own.
    pub(crate) timeout: Duration,
    /// The least time between CNPs, if marks are to be answered with any.
    pub(crate) cnp_interval: Option<Duration>,
    /// Whether an ACK says, in its BECN bit, that a packet since the last was marked.
    pub(crate) echoes_marks: bool,
    /// Whether a SACK goes at once for each packet.
    pub(crate) sacks_each: bool,
}

pub(crate) struct Connection {
    pub(super) transfer: Transfer,
    pub(super) envelope: Envelope,
    pub(super) traffic_class: u8,
    peer: End,
    pub(super) terms: Terms,
    /// The retries since the QP last made progress.
    retries: u8,
    pub(super) has_failed: bool,
    pub(super) is_stopped: bool,
    /// It has a turn in the NIC's queues.
    pub(super) is_queued: bool,
    /// Its earliest entry among the host's timers.
    pub(super) timer_at: Time,
    /// Its flow's number, if others wait for that.
    pub(crate) watched: Option<usize>,
}

impl Connection {
    pub(crate) fn new(
        transfer: Transfer,
        envelope: Envelope,
        traffic_class: u8,
        peer: End,
        terms: Terms,
    ) -> Self {
        Self {
            transfer,
            envelope,
            traffic_class,
            peer,
            terms,
            retries: 0,
            has_failed: false,
            is_stopped: false,
            is_queued: false,
            timer_at: Time::NEVER,
            watched: None,
        }
    }

    pub(super) fn packet(&self, opcode: u8, psn: u64) -> Packet {
        Packet { opcode, queue_pair: self.peer.number(), psn: psn as u32, ..Packet::default() }
    }

    pub(super) fn priority(&self, settings: &HostSettings) -> Priority {
        settings.priority_of(self.traffic_class >> 2, true)
    }

    /// When a wait that starts `now` is given up.
    pub(super) fn timeout_at(&self, settings: &HostSettings, now: Time) -> Time {
        match settings.timeout.unwrap_or(self.terms.timeout) {
            Duration::MAX => Time::NEVER,
            timeout => now + timeout,
        }
    }

    pub(super) fn progress(&mut self) {
        self.retries = 0;
    }

    /// Counts a timeout or a sequence error, and fails the QP if it has no retry left for it.
    pub(super) fn retry(&mut self, settings: &HostSettings) {
        self.has_failed |= settings.retry_count.is_some_and(|most| self.retries >= most);
        self.is_stopped |= self.has_failed;
        self.retries = self.retries.saturating_add(1);
    }
}
