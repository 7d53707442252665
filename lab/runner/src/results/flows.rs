//! The results of flows: goodput, completion time, slowdown and fairness.

use serde::Serialize;
use ts_rs::TS;
use weir_pipeline::units::{Bytes, Duration, Time};
use weir_sim::engine::{FlowReading, Path};
use weir_sim::flow::{Flow, FlowKind, Timing};

use super::ideal::Ideal;
use super::{Results, rounded};
use crate::plan::Lab;

/// The upper ends of the sizes that slowdown is reported for.
const SIZE_BINS: [u64; 6] = [1000, 10_000, 100_000, 1_000_000, 10_000_000, u64::MAX];

#[derive(Debug, Default, Serialize, TS)]
pub struct FlowResult {
    /// The traffic entry's.
    pub name: String,
    pub from: String,
    pub to: String,
    pub op: &'static str,
    pub size_bytes: Option<u64>,
    pub start_ns: u64,
    /// Payload that arrived in order, once, over the time that the flow ran and was measured.
    pub goodput_bps: u64,
    /// That payload with its headers, as a share of the narrowest step of the path that it took.
    pub utilisation: f64,
    pub delivered_bytes: u64,
    pub messages: u64,
    pub finished: bool,
    pub completion_ns: Option<u64>,
    /// The completion time over what it would be alone on that path.
    pub slowdown: Option<f64>,
    pub retransmitted_frames: u64,
    pub naks: u64,
    pub timeouts: u64,
    pub marked_frames: u64,
    pub trimmed_frames: u64,
    pub cnps: u64,
    /// For UDP and replays: sent, and lost or still on the way.
    pub undelivered_frames: u64,
    /// It ran out of retries.
    pub failed: bool,
    /// The mean of those that its sender timed while it was measured.
    pub round_trip_ns: Option<u64>,
    #[serde(skip)]
    pub(crate) books: Books,
}

/// What other results take from a flow.
#[derive(Debug, Default)]
pub(crate) struct Books {
    pub(super) start: Duration,
    pub(crate) finished_at: Option<Duration>,
    /// Since measuring began: its payload, and in a job for how long its receiver has computed.
    pub(super) measured_bytes: u64,
    pub(super) computed: Duration,
    corrupt: u64,
    /// It had ended when measuring began.
    was_over: bool,
    /// What ns-3 takes as its time alone.
    pub(super) standalone_ns: u64,
}

/// The RoCE flows of one range of sizes.
#[derive(Debug, Default, Serialize)]
pub struct SlowdownBin {
    /// Such as `10KB-100KB`: above the first, and up to the second.
    pub name: String,
    pub flows: u64,
    /// These are not in the percentiles.
    pub unfinished_flows: u64,
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
}

impl FlowResult {
    /// The readings are from the start of measuring, from its `stop` or else the end, and the end.
    pub(crate) fn new(
        lab: &Lab,
        (flow, path): (&Flow, &Path),
        [before, at_stop, last]: [FlowReading; 3],
        end: Duration,
    ) -> Self {
        let finished_at = last.finished_at.map(|at| at.since(Time::ZERO));
        let until = finished_at.into_iter().chain(flow.stop).fold(end, Duration::min);
        let ideal = Ideal::new(lab, flow, path, finished_at.unwrap_or(end));
        let seconds =
            Duration(until.0.saturating_sub(flow.start.max(lab.measure_from).0)).as_secs_f64();
        let rate = |bytes: u64| if seconds > 0.0 { bytes as f64 * 8.0 / seconds } else { 0.0 };
        let payload = at_stop.delivered.saturating_sub(before.delivered);
        let frames = at_stop.stream_frames.saturating_sub(before.stream_frames);
        let completion = finished_at.map(|at| Duration(at.0.saturating_sub(flow.start.0)));
        let least = flow
            .size
            .filter(|_| matches!(flow.kind, FlowKind::Roce { .. }) && flow.timing == Timing::AtOnce)
            .map(|size| ideal.completion(size));
        Self {
            name: flow.name.to_string(),
            from: lab.topology().name(flow.from).into(),
            to: lab.topology().name(flow.to).into(),
            op: flow.kind.name(),
            size_bytes: flow.size,
            start_ns: flow.start.as_nanos(),
            goodput_bps: rate(payload).round() as u64,
            utilisation: rounded(ideal.utilisation(payload, frames, rate)),
            delivered_bytes: last.delivered,
            messages: last.messages,
            finished: finished_at.is_some(),
            completion_ns: completion.map(Duration::as_nanos),
            slowdown: completion.zip(least).map(|(time, least)| rounded(time.0 as f64 / least)),
            retransmitted_frames: last.retransmitted,
            naks: last.naks,
            timeouts: last.timeouts,
            marked_frames: last.marked,
            trimmed_frames: last.trimmed,
            cnps: last.cnps,
            undelivered_frames: last.undelivered,
            failed: last.has_failed,
            round_trip_ns: (last.round_trips.total_ns - before.round_trips.total_ns)
                .checked_div(last.round_trips.count - before.round_trips.count),
            books: Books {
                start: flow.start,
                finished_at,
                measured_bytes: last.delivered.saturating_sub(before.delivered),
                computed: Duration(last.computed.0.saturating_sub(before.computed.0)),
                corrupt: last.corrupt,
                was_over: before.finished_at.is_some()
                    || flow.stop.is_some_and(|stop| stop <= lab.measure_from),
                standalone_ns: ideal.standalone_in_ns3().as_nanos(),
            },
        }
    }
}

impl Results {
    pub(super) fn add_flows(&mut self, lab: &Lab, end: Duration) {
        let (totals, mut measured_bytes, mut goodputs) = (&mut self.totals, 0, Vec::new());
        for flow @ FlowResult { books, .. } in &self.flows {
            measured_bytes += books.measured_bytes;
            goodputs
                .extend((books.start < end && !books.was_over).then_some(flow.goodput_bps as f64));
            totals.flows += 1;
            totals.unfinished_flows += u64::from(flow.size_bytes.is_some() && !flow.finished);
            totals.failed_flows += u64::from(flow.failed);
            totals.delivered_bytes += flow.delivered_bytes;
            totals.messages += flow.messages;
            totals.retransmitted_frames += flow.retransmitted_frames;
            totals.naks += flow.naks;
            totals.timeouts += flow.timeouts;
            totals.corrupt_frames += books.corrupt;
        }
        let seconds = Duration(end.0.saturating_sub(lab.measure_from.0).max(1)).as_secs_f64();
        totals.goodput_bps = (measured_bytes as f64 * 8.0 / seconds).round() as u64;
        totals.fairness = jain(&goodputs);
        let timed = lab.traffic.flows.iter().zip(&self.flows).filter_map(|(flow, result)| {
            (flow.timing == Timing::AtOnce && result.books.start >= lab.measure_from)
                .then_some(result)
        });
        [totals.slowdown_p50, totals.slowdown_p95, totals.slowdown_p99] =
            percentiles(timed.clone());
        self.slowdown = bins(timed);
        if totals.failed_flows > 0 {
            let count = totals.failed_flows;
            self.notes
                .push(format!("{count} of the flows failed, having used up their `retry_count`"));
        }
    }
}

fn jain(rates: &[f64]) -> Option<f64> {
    let (sum, squares) =
        rates.iter().fold((0.0, 0.0), |(sum, squares), rate| (sum + rate, squares + rate * rate));
    (squares > 0.0).then(|| rounded(sum * sum / (rates.len() as f64 * squares)))
}

/// The 50th, 95th and 99th percentile of slowdown, by nearest rank.
fn percentiles<'a>(flows: impl Iterator<Item = &'a FlowResult>) -> [Option<f64>; 3] {
    let mut slowdowns: Vec<_> = flows.filter_map(|flow| flow.slowdown).collect();
    slowdowns.sort_by(f64::total_cmp);
    [50, 95, 99].map(|percent| {
        slowdowns.get((slowdowns.len() * percent).div_ceil(100).checked_sub(1)?).copied()
    })
}

/// Each range of sizes that slowdown is reported for: above the first number, and up to the second.
pub(crate) fn size_ranges() -> impl Iterator<Item = (String, u64, u64)> {
    std::iter::once(0).chain(SIZE_BINS).zip(SIZE_BINS).map(|(low, high)| match high {
        u64::MAX => (format!("{}+", Bytes(low)), low, high),
        _ => (format!("{}-{}", Bytes(low), Bytes(high)), low, high),
    })
}

fn bins<'a>(flows: impl Iterator<Item = &'a FlowResult> + Clone) -> Vec<SlowdownBin> {
    let bin = |(name, low, high)| {
        let inside = flows.clone().filter(|flow| {
            flow.op != "udp" && flow.size_bytes.is_some_and(|size| low < size && size <= high)
        });
        let [p50, p95, p99] = percentiles(inside.clone());
        SlowdownBin {
            name,
            flows: inside.clone().count() as u64,
            unfinished_flows: inside.filter(|flow| !flow.finished).count() as u64,
            p50,
            p95,
            p99,
        }
    };
    size_ranges().map(bin).filter(|bin| bin.flows > 0).collect()
}
