//! READs that are issued by the clock, as a processor's loads of remote memory are.

use hdrhistogram::Histogram;
use weir_pipeline::units::{Duration, Time};

/// Longer latencies are recorded as this.
const LONGEST_NANOS: u64 = 1000 * 1_000_000_000;

pub(crate) struct Probe {
    start: Time,
    every: Duration,
    measure_from: Time,
    /// How many have come due, whether or not the QP has had room to send them.
    pub(crate) issued: u64,
    /// Measured from when each READ was due, so that waiting for earlier ones counts.
    pub(crate) latencies: Histogram<u64>,
}

impl Probe {
    pub(crate) fn new(every: Duration, measure_from: Time, start: Time) -> Self {
        Self { start, every, measure_from, issued: 0, latencies: Self::no_latencies() }
    }

    pub(crate) fn no_latencies() -> Histogram<u64> {
        Histogram::new(3).expect("three digits are within its range")
    }

    pub(super) fn due_at(&self, read: u64) -> Time {
        self.start + Duration(self.every.0.saturating_mul(read))
    }

    pub(super) fn issue(&mut self, most: u64, now: Time) {
        self.issued = (now.since(self.start).0 / self.every.0 + 1).min(most);
    }

    pub(super) fn complete(&mut self, read: u64, now: Time) {
        if self.due_at(read) >= self.measure_from {
            // It grows as needed, so this cannot fail.
            let _ =
                self.latencies.record(now.since(self.due_at(read)).as_nanos().min(LONGEST_NANOS));
        }
    }
}
