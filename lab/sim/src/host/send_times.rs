//! When a go-back-N sender's unacknowledged packets left, from which it has their round trips.

use std::collections::VecDeque;

use weir_pipeline::units::{Duration, Time};

/// Only first transmissions, since an ACK does not say which copy it answers (RFC 6298, section 3).
#[derive(Default)]
pub(super) struct SendTimes(VecDeque<(u64, Time)>);

impl SendTimes {
    pub(super) fn note(&mut self, psn: u64, now: Time) {
        self.0.push_back((psn, now));
    }

    /// Forgets all up to `psn`, and returns the round trip of that packet if it was timed.
    pub(super) fn acknowledge(&mut self, psn: u64, now: Time) -> Option<Duration> {
        let last = std::iter::from_fn(|| self.0.pop_front_if(|(sent, _)| *sent <= psn)).last();
        last.filter(|&(sent, _)| sent == psn).map(|(_, at)| now.since(at))
    }

    /// Every packet on its way is about to be sent again.
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }
}
