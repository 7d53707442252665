//! Notices that a link has died although its carrier is up, and hears which routes its peer has lost.
//!
//! Each interval a port sends the prefixes that its switch cannot reach, and then a keepalive.

use std::collections::BTreeSet;

use ipnet::IpNet;

use crate::units::{Duration, Time};
use crate::wire::link_message::LinkMessage;

/// A peer's longer list is cut short.
const MOST_PREFIXES: usize = 1 << 16;

/// How long a peer may be silent. Two keepalives in a row must be lost, and half an interval is
/// left for telling the neighbours before a third is due.
fn detection_time(interval: Duration) -> Duration {
    interval + interval + Duration(interval.0 / 2)
}

pub(crate) struct Keepalive {
    pub(crate) interval: Duration,
    send_at: Time,
    /// The prefixes that have been sent since the last keepalive.
    prefixes_sent: usize,
    /// When the peer will have been silent for too long, or never if it has.
    silent_at: Time,
    is_heard: bool,
    /// The prefixes that the peer cannot reach.
    pub(crate) unreachable: BTreeSet<IpNet>,
    /// The list that is arriving, which replaces `unreachable` at the next keepalive.
    incoming: BTreeSet<IpNet>,
}

impl Keepalive {
    /// The link counts as alive until it proves otherwise.
    pub(crate) fn new(interval: Duration, now: Time) -> Self {
        Self {
            interval,
            send_at: now + interval,
            prefixes_sent: 0,
            silent_at: now + detection_time(interval),
            is_heard: true,
            unreachable: BTreeSet::new(),
            incoming: BTreeSet::new(),
        }
    }

    pub(crate) fn hears_peer(&self) -> bool {
        self.silent_at != Time::NEVER
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.hears_peer() && self.is_heard
    }

    /// Sends the unreachable prefixes and a keepalive again, at once.
    pub(crate) fn repeat(&mut self, now: Time) {
        (self.send_at, self.prefixes_sent) = (now, 0);
    }

    pub(crate) fn hear_unreachable(&mut self, prefix: IpNet) {
        if self.incoming.len() < MOST_PREFIXES {
            self.incoming.insert(prefix);
        }
    }

    /// Returns whether what the peer can reach has changed.
    pub(crate) fn hear(&mut self, peer_interval: Duration, is_heard: bool, now: Time) -> bool {
        // Either end that has not heard the other is waiting for this answer.
        if !self.hears_peer() || !is_heard && self.is_heard {
            self.repeat(now);
        }
        (self.silent_at, self.is_heard) = (now + detection_time(peer_interval), is_heard);
        let before = std::mem::replace(&mut self.unreachable, std::mem::take(&mut self.incoming));
        before != self.unreachable
    }

    /// Returns whether the peer has just fallen silent. A stall of our own is not held against it.
    pub(crate) fn expire(&mut self, now: Time) -> bool {
        if now > self.send_at + Duration(self.interval.0 / 2) {
            self.silent_at = self.silent_at.max(now + self.interval);
        }
        let has_expired = self.silent_at <= now;
        if has_expired {
            self.silent_at = Time::NEVER;
            self.repeat(now);
        }
        has_expired
    }

    /// Takes the message that is due. `unreachable` is what this switch cannot reach.
    pub(crate) fn next_message(&mut self, unreachable: &[IpNet], now: Time) -> Option<LinkMessage> {
        if now < self.send_at {
            return None;
        }
        if let Some(&prefix) = unreachable.get(self.prefixes_sent) {
            (self.send_at, self.prefixes_sent) = (now, self.prefixes_sent + 1);
            return Some(LinkMessage::Unreachable(prefix));
        }
        (self.send_at, self.prefixes_sent) = (now + self.interval, 0);
        Some(LinkMessage::Keepalive { interval: self.interval, hears_peer: self.hears_peer() })
    }

    /// Whether [`Self::expire`] or [`Self::next_message`] may have something to do.
    #[inline]
    pub(crate) fn is_due(&self, now: Time) -> bool {
        self.send_at.min(self.silent_at) <= now
    }

    #[inline]
    pub(crate) fn deadline(&self, line_free_at: Time) -> Time {
        self.send_at.max(line_free_at).min(self.silent_at)
    }
}
