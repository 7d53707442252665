//! Limits one sender to a rate below the line's.

use weir_pipeline::units::{Bytes, Duration, Rate, Time};

/// The rate is applied when asked, so that a change takes effect in the midst of a gap.
#[derive(Default)]
pub(super) struct Pace {
    last_start: Time,
    last_length: Bytes,
}

impl Pace {
    pub(super) fn ready_at(&self, rate: Option<Rate>) -> Time {
        rate.map_or(Time::ZERO, |rate| self.last_start + rate.time_for(self.last_length))
    }

    /// A frame that waited for the line may be made up for, by `slack` at most.
    pub(super) fn sent(&mut self, rate: Option<Rate>, wire_bytes: u32, slack: Duration, now: Time) {
        self.last_start = self.ready_at(rate).max(now - slack).min(now);
        self.last_length = Bytes(wire_bytes.into());
    }
}
