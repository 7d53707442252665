//! The results of flows: goodput, completion time, slowdown and fairness.

use serde::Serialize;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::{Results, rounded};
use crate::plan::{Flow, Kind, Lab, LinkSetup, NodeSettings, Timing};
use crate::reading::{FlowReading, Reading};
use crate::roce::Operation;

/// The upper ends of the sizes that slowdown is reported for.
const SIZE_BINS: [u64; 6] = [1000, 10_000, 100_000, 1_000_000, 10_000_000, u64::MAX];
/// Ethernet, IPv4 and UDP, with preamble, FCS and gap.
const UDP_OVERHEAD: u64 = 66;
/// BTH and ICRC.
const ROCE_OVERHEAD: u64 = 16;
const AETH: u64 = 4;
const RETH: u64 = 16;

#[derive(Debug, Serialize)]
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
    /// That payload with its headers, as a share of the slowest link on its path.
    pub utilisation: f64,
    pub delivered_bytes: u64,
    pub messages: u64,
    pub finished: bool,
    pub completion_ns: Option<u64>,
    /// The completion time over what it would be in an empty network.
    pub slowdown: Option<f64>,
    pub retransmitted_frames: u64,
    pub naks: u64,
    pub timeouts: u64,
    pub marked_frames: u64,
    pub trimmed_frames: u64,
    pub cnps: u64,
    /// For UDP and replays: sent, and lost or still on the way.
    pub undelivered_frames: u64,
}

/// The RoCE flows of one range of sizes.
#[derive(Debug, Serialize)]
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

/// A flow with what its path allows.
struct Measured<'a> {
    flow: &'a Flow,
    links: Vec<LinkSetup>,
    path_mtu: u32,
}

impl<'a> Measured<'a> {
    fn new(lab: &Lab, flow: &'a Flow) -> Self {
        let setup = &lab.stages[0].setup;
        let path = lab.ground.paths.between(lab.topology(), flow.from, flow.to).unwrap_or_default();
        let path_mtu = |host: usize| match &setup.nodes[host].settings {
            NodeSettings::Host(settings) => settings.path_mtu,
            _ => u32::MAX,
        };
        Self {
            flow,
            links: path.iter().map(|cable| setup.links[cable.link()]).collect(),
            path_mtu: path_mtu(flow.from).min(path_mtu(flow.to)),
        }
    }

    fn slowest(&self) -> Rate {
        self.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT)
    }

    fn overhead(&self) -> u64 {
        UDP_OVERHEAD + if self.flow.is_v6 { 20 } else { 0 }
    }

    /// The line time that `payload` takes, in bytes. Only a stream knows its `frames`.
    fn wire_bytes(&self, payload: u64, frames: u64) -> u64 {
        let (frames, each, extra) = match self.flow.kind {
            Kind::Roce { operation, .. } => {
                let message = self.flow.transfer(self.flow.size, self.path_mtu);
                let part = crate::host::Transfer { size: payload, ..message };
                let per_message = [(Operation::Write, RETH), (Operation::Read, AETH)]
                    .iter()
                    .find(|it| it.0 == operation)
                    .map_or(0, |it| it.1);
                (
                    part.packets(),
                    self.overhead() + ROCE_OVERHEAD,
                    payload.div_ceil(part.message) * per_message,
                )
            }
            Kind::Udp { .. } => (frames, self.overhead(), 0),
            // What follows the IP header counts as payload.
            Kind::Replay(_) => (frames, self.overhead() - 8, 0),
        };
        payload + frames * each + extra
    }

    /// Alone on its path: the cables and one frame's stores and forwards each way, and its bytes.
    fn ideal_time(&self, size: u64) -> Duration {
        let frame = Bytes(self.wire_bytes(size.min(self.path_mtu.into()), 1));
        let reply = Bytes(self.overhead() + ROCE_OVERHEAD + AETH);
        let hop = |link: &LinkSetup| link.delay + link.delay + link.speed.time_for(frame + reply);
        let rest = self.slowest().time_for(Bytes(self.wire_bytes(size, 0).saturating_sub(frame.0)));
        self.links.iter().map(hop).fold(rest, |total, hop| total + hop)
    }

    fn result(
        &self,
        lab: &Lab,
        [before, at_stop, last]: [FlowReading; 3],
        end: Duration,
    ) -> FlowResult {
        let flow = self.flow;
        let finished_at = last.finished_at.map(|at| at.since(Time::ZERO));
        let until = finished_at.into_iter().chain(flow.stop).fold(end, Duration::min);
        let seconds =
            Duration(until.0.saturating_sub(flow.start.max(lab.measure_from).0)).as_secs_f64();
        let rate = |bytes: u64| if seconds > 0.0 { bytes as f64 * 8.0 / seconds } else { 0.0 };
        let payload = at_stop.delivered.saturating_sub(before.delivered);
        let wire_bytes =
            self.wire_bytes(payload, at_stop.stream_frames.saturating_sub(before.stream_frames));
        let completion = finished_at.map(|at| Duration(at.0.saturating_sub(flow.start.0)));
        let ideal = flow
            .size
            .filter(|_| matches!(flow.kind, Kind::Roce { .. }) && flow.timing == Timing::AtOnce)
            .map(|size| self.ideal_time(size));
        FlowResult {
            name: flow.name.to_string(),
            from: lab.topology().name(flow.from).into(),
            to: lab.topology().name(flow.to).into(),
            op: flow.kind.name(),
            size_bytes: flow.size,
            start_ns: flow.start.as_nanos(),
            goodput_bps: rate(payload).round() as u64,
            utilisation: rounded(rate(wire_bytes) / self.slowest().0 as f64),
            delivered_bytes: last.delivered,
            messages: last.messages,
            finished: finished_at.is_some(),
            completion_ns: completion.map(Duration::as_nanos),
            slowdown: completion
                .zip(ideal)
                .map(|(time, ideal)| rounded((time.0 as f64 / ideal.0 as f64).max(1.0))),
            retransmitted_frames: last.retransmitted,
            naks: last.naks,
            timeouts: last.timeouts,
            marked_frames: last.marked,
            trimmed_frames: last.trimmed,
            cnps: last.cnps,
            undelivered_frames: last.undelivered,
        }
    }
}

impl Results {
    pub(super) fn add_flows(&mut self, lab: &Lab, reading: &Reading) {
        let (totals, mut measured_bytes, mut goodputs) = (&mut self.totals, 0, Vec::new());
        for (flow, &readings) in lab.traffic.flows.iter().zip(&reading.flows) {
            let (result, [before, _, last]) =
                (Measured::new(lab, flow).result(lab, readings, reading.end), readings);
            measured_bytes += last.delivered.saturating_sub(before.delivered);
            let was_over = before.finished_at.is_some()
                || flow.stop.is_some_and(|stop| stop <= lab.measure_from);
            goodputs.extend(
                (flow.start < reading.end && !was_over).then_some(result.goodput_bps as f64),
            );
            totals.flows += 1;
            totals.unfinished_flows += u64::from(flow.size.is_some() && !result.finished);
            totals.delivered_bytes += last.delivered;
            totals.messages += last.messages;
            totals.retransmitted_frames += last.retransmitted;
            totals.naks += last.naks;
            totals.timeouts += last.timeouts;
            totals.corrupt_frames += last.corrupt;
            self.flows.push(result);
        }
        let seconds =
            Duration(reading.end.0.saturating_sub(lab.measure_from.0).max(1)).as_secs_f64();
        totals.goodput_bps = (measured_bytes as f64 * 8.0 / seconds).round() as u64;
        totals.fairness = jain(&goodputs);
        [totals.slowdown_p50, totals.slowdown_p95, totals.slowdown_p99] =
            percentiles(self.flows.iter());
        let timed = lab.traffic.flows.iter().zip(&self.flows);
        self.slowdown =
            bins(timed.filter(|(flow, _)| flow.timing == Timing::AtOnce).map(|it| it.1));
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

fn bins<'a>(flows: impl Iterator<Item = &'a FlowResult> + Clone) -> Vec<SlowdownBin> {
    let bin = |(low, high): (u64, u64)| {
        let inside = flows.clone().filter(|flow| {
            flow.op != "udp" && flow.size_bytes.is_some_and(|size| low < size && size <= high)
        });
        let [p50, p95, p99] = percentiles(inside.clone());
        SlowdownBin {
            name: if high == u64::MAX {
                format!("{}+", Bytes(low))
            } else {
                format!("{}-{}", Bytes(low), Bytes(high))
            },
            flows: inside.clone().count() as u64,
            unfinished_flows: inside.filter(|flow| !flow.finished).count() as u64,
            p50,
            p95,
            p99,
        }
    };
    std::iter::once(0)
        .chain(SIZE_BINS)
        .zip(SIZE_BINS)
        .map(bin)
        .filter(|bin| bin.flows > 0)
        .collect()
}
