//! Samples a run as it goes: at a fixed interval for its time series, and for its report.

use std::collections::BTreeMap;

use weir_pipeline::counters::sample::{Reading, Sample};
use weir_pipeline::units::{Duration, Time};
use weir_sim::host::SenderState;

use super::progress::line_name;
use crate::plan::Lab;
use crate::results::{Line, Series};

/// The series ends here, so that a run without an end does not fill the memory.
const MAX_VALUES: usize = 50_000_000;
/// A report's interval doubles after this many samples, and again after each quarter as many.
const EVEN_SAMPLES: usize = 400;

/// Reads at the multiples of an interval.
struct Beat {
    interval: Duration,
    last: Reading,
    last_at: Time,
}

impl Beat {
    fn new(interval: Duration) -> Self {
        Self { interval, last: Reading::default(), last_at: Time::ZERO }
    }

    fn next_at(&self) -> Time {
        let interval = u128::from(self.interval.0);
        Time((self.last_at.0 / interval + 1) * interval)
    }

    fn take(&mut self, reading: Reading, now: Time) -> Sample {
        let sample = Sample::between(&self.last, &reading);
        (self.last, self.last_at) = (reading, now);
        sample
    }
}

/// What a line is about. The lines come out in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Flow(usize),
    Link(usize),
    Queue([usize; 3]),
    Sender(usize),
}

pub(super) struct SeriesSampler {
    beat: Beat,
    time_ns: Vec<u64>,
    /// A line starts at its first value above zero.
    lines: BTreeMap<(Subject, &'static str), Line>,
}

impl SeriesSampler {
    pub(super) fn new(interval: Duration) -> Self {
        Self { beat: Beat::new(interval), time_ns: Vec::new(), lines: BTreeMap::new() }
    }

    pub(super) fn full_at(&self) -> Option<Duration> {
        let is_full = self.time_ns.len() * (self.lines.len() + 1) > MAX_VALUES;
        is_full.then(|| self.beat.last_at.since(Time::ZERO))
    }

    pub(super) fn next_at(&self) -> Time {
        if self.full_at().is_some() { Time::NEVER } else { self.beat.next_at() }
    }

    pub(super) fn take(
        &mut self,
        lab: &Lab,
        reading: Reading,
        senders: &[(usize, Vec<SenderState>)],
        now: Time,
    ) {
        let topology = lab.topology();
        let (sample, earlier) = (self.beat.take(reading, now), self.time_ns.len());
        let mut put = |subject, name: &dyn Fn() -> String, metric, value: f64| {
            let kind = match subject {
                Subject::Flow(_) => "flow",
                Subject::Link(_) => "link",
                Subject::Queue(_) => "queue",
                Subject::Sender(_) => "sender",
            };
            if value > 0.0 {
                let new = || Line { kind, name: name(), metric, values: vec![0.0; earlier] };
                self.lines.entry((subject, metric)).or_insert_with(new).values.push(value);
            }
        };
        for (index, (name, &rate)) in sample.flows.iter().enumerate() {
            put(Subject::Flow(index), &|| name.clone(), "goodput_bps", rate);
        }
        for (cable, link) in topology.cables().zip(&sample.links) {
            let name = || topology.cable_name(cable);
            put(Subject::Link(cable.index()), &name, "utilisation", link.utilisation);
        }
        for queue in &sample.queues {
            let name =
                || format!("{}:{} {}", topology.name(queue.place[0]), queue.port, queue.class);
            for (metric, value) in [
                ("depth_bytes", queue.depth_bytes as f64),
                ("ingress_bytes", queue.held() as f64),
                ("paused_share", queue.paused_share),
                ("pausing_share", queue.pausing_share),
                ("ecn_marks", queue.ecn_marks as f64),
                ("drops", queue.drops as f64),
            ] {
                put(Subject::Queue(queue.place), &name, metric, value);
            }
        }
        for (index, queue_pairs) in senders {
            let name = || line_name(lab, &lab.traffic.flows[*index]);
            for (metric, value) in sender_metrics(queue_pairs) {
                put(Subject::Sender(*index), &name, metric, value);
            }
        }
        self.time_ns.push(sample.at_ns);
        for line in self.lines.values_mut() {
            line.values.resize(earlier + 1, 0.0);
        }
    }

    pub(super) fn into_series(self) -> Series {
        Series { time_ns: self.time_ns, lines: self.lines.into_values().collect() }
    }
}

/// A flow's rate and window are those of all its QPs, and the others their mean.
fn sender_metrics(queue_pairs: &[SenderState]) -> [(&'static str, f64); 4] {
    let values = |value: fn(&SenderState) -> Option<f64>| queue_pairs.iter().filter_map(value);
    let mean = |value| values(value).sum::<f64>() / values(value).count().max(1) as f64;
    [
        ("rate_bps", values(|state| Some(state.rate.0 as f64)).sum()),
        ("window_bytes", values(|state| Some(state.window?.0 as f64)).sum()),
        ("alpha", mean(|state| state.alpha)),
        ("round_trip_ns", mean(|state| Some(state.round_trip?.as_nanos() as f64))),
    ]
}

pub(super) struct ReportSampler {
    beat: Beat,
    pub(super) samples: Vec<Sample>,
}

impl ReportSampler {
    /// `length` is roughly how long the run will be, if that can be told.
    pub(super) fn new(length: Option<Duration>) -> Self {
        let interval = length.map(|length| Duration((length.0 / EVEN_SAMPLES as u64).max(1000)));
        Self { beat: Beat::new(interval.unwrap_or(Duration::from_millis(50))), samples: Vec::new() }
    }

    pub(super) fn next_at(&self) -> Time {
        self.beat.next_at()
    }

    pub(super) fn take(&mut self, reading: Reading, now: Time) {
        // A sliver at the end would show rates that mean nothing.
        if self.samples.is_empty() || now.since(self.beat.last_at).0 >= self.beat.interval.0 / 4 {
            self.samples.push(self.beat.take(reading, now).abridged());
        }
        let count = self.samples.len();
        if count >= EVEN_SAMPLES && count.is_multiple_of(EVEN_SAMPLES / 4) {
            self.beat.interval = self.beat.interval + self.beat.interval;
        }
    }
}
