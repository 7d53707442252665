//! What the flows have delivered, at a cost in proportion to those still running.

use indexmap::IndexMap;
use weir_pipeline::units::{Duration, Time};
use weir_sim::flow::{Flow, FlowKind};

use super::Engine;
use super::runner::{HoldsLab, Runner};
use crate::plan::Lab;

/// With more flows than this, those of one traffic entry make one line.
pub(super) const MAX_FLOW_LINES: usize = 256;
/// Progress stays below 100% until the run has really ended.
const ALMOST: f64 = 0.99;

pub(super) struct Deliveries {
    /// The bytes of the flows that have finished, by their line in a plot.
    finished: IndexMap<String, u64>,
    /// For each flow.
    lines: Vec<usize>,
    /// The flows that have started, and are not among the finished.
    pub(super) running: Vec<usize>,
    /// Of the flows that end with their size: all their bytes, and those of the finished ones.
    sized: [u64; 2],
    /// The last time at which a flow starts or stops, unless one has no end.
    latest: Option<Duration>,
}

pub(super) fn line_name(lab: &Lab, flow: &Flow) -> String {
    let [from, to] = [flow.from, flow.to].map(|host| lab.topology().name(host));
    format!("{} {from}>{to}", flow.name)
}

impl Deliveries {
    fn new(lab: &Lab, running: Vec<usize>) -> Self {
        let flows = &lab.traffic.flows;
        let (mut finished, mut lines) = (IndexMap::new(), Vec::new());
        let (mut size, mut latest) = (0_u64, Some(Duration::ZERO).filter(|_| !flows.is_empty()));
        for flow in flows {
            let name = match flows.len() {
                ..=MAX_FLOW_LINES => line_name(lab, flow),
                _ => flow.name.to_string(),
            };
            lines.push(finished.insert_full(name, 0).0);
            size = size.saturating_add(flow.size.filter(|_| flow.stop.is_none()).unwrap_or(0));
            let last = match &flow.kind {
                FlowKind::Replay(frames) => frames.last().map(|(at, _)| flow.start + *at),
                _ => flow.size.map(|_| flow.start),
            };
            latest = latest.zip(flow.stop.or(last)).map(|(all, own)| all.max(own));
        }
        Self { finished, lines, running, sized: [size, 0], latest }
    }
}

impl<L: HoldsLab, E: Engine> Runner<L, E> {
    /// Tells `visit` the number and the bytes of each flow that is still running.
    fn read_deliveries(&mut self, mut visit: impl FnMut(usize, u64)) -> &Deliveries {
        let mut all = self.deliveries.take().unwrap_or_else(|| {
            let started = (0..self.flows.len()).filter(|&index| self.flows[index].has_started());
            Deliveries::new(&self.lab, started.collect())
        });
        all.running.retain(|&index| {
            let reading = self.read_flow(index);
            let is_over = reading.finished_at.is_some() && reading.undelivered == 0;
            let flow = &self.lab.traffic.flows[index];
            if is_over {
                all.finished[all.lines[index]] += reading.delivered;
                all.sized[1] += flow.size.filter(|_| flow.stop.is_none()).unwrap_or(0);
            } else {
                visit(index, reading.delivered);
            }
            !is_over
        });
        self.deliveries.insert(all)
    }

    pub(super) fn delivered_by_line(&mut self) -> IndexMap<String, u64> {
        let mut running = Vec::new();
        let all = self.read_deliveries(|index, bytes| running.push((index, bytes)));
        let mut lines = all.finished.clone();
        for (index, bytes) in running {
            lines[all.lines[index]] += bytes;
        }
        lines
    }

    /// How far the run has come, where that can be told.
    pub(super) fn share(&mut self) -> Option<f64> {
        let mut running = Vec::new();
        let &Deliveries { sized: [size, finished], latest, .. } =
            self.read_deliveries(|index, bytes| running.push((index, bytes)));
        running.retain(|&(index, _)| self.lab.traffic.flows[index].stop.is_none());
        let delivered = finished + running.iter().map(|(_, bytes)| bytes).sum::<u64>();
        let now = self.engine.now().since(Time::ZERO).0;
        let part =
            |part: u64, whole: u64| if whole == 0 { 1.0 } else { part as f64 / whole as f64 };

        let by_traffic = latest
            .filter(|_| self.lab.traffic.commands.is_empty())
            .map(|latest| part(delivered, size).min(part(now, latest.0)));
        let by_duration = (!self.lab.gives_up).then(|| part(now, self.lab.end.0));
        by_traffic.into_iter().chain(by_duration).reduce(f64::max).map(|share| share.min(ALMOST))
    }
}
