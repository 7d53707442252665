//! Samples rates, depths and pauses at a fixed interval.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use weir_pipeline::units::{Duration, Time};

use super::NodeReading;
use crate::plan::{Lab, Topology};
use crate::results::{Line, Series};

/// With more flows than this, those of one traffic entry make one line.
const MAX_FLOW_LINES: usize = 256;
/// The series ends here, so that a run without an end does not fill the memory.
const MAX_VALUES: usize = 50_000_000;

/// What a line is about. The lines come out in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Flow(usize),
    Link(usize),
    Queue { node: usize, port: usize, priority: u8 },
}

/// How a reading becomes a value.
#[derive(Clone, Copy)]
enum Rule {
    Level,
    /// Its growth since the last sample, times this.
    Growth(f64),
}

pub(super) struct Sampler {
    interval: Duration,
    times: Vec<Time>,
    flow_names: IndexSet<String>,
    /// Each flow's place among those names.
    flow_lines: Vec<usize>,
    /// Each line with its last reading. A line starts at its first reading above zero.
    lines: BTreeMap<(Subject, &'static str), (u64, Line)>,
}

impl Sampler {
    pub(super) fn new(lab: &Lab, interval: Duration) -> Self {
        let (flows, topology, mut flow_names) =
            (&lab.traffic.flows, lab.topology(), IndexSet::new());
        let names = flows.iter().map(|flow| match flows.len() {
            ..=MAX_FLOW_LINES => {
                format!("{} {}>{}", flow.name, topology.name(flow.from), topology.name(flow.to))
            }
            _ => flow.name.to_string(),
        });
        let flow_lines = names.map(|name| flow_names.insert_full(name).0).collect();
        Self { interval, times: Vec::new(), flow_names, flow_lines, lines: BTreeMap::new() }
    }

    pub(super) fn next_at(&self) -> Time {
        let (last, interval) =
            (self.times.last().map_or(0, |last| last.0), u128::from(self.interval.0));
        let is_full = self.times.len() * (self.lines.len() + 1) > MAX_VALUES;
        if is_full { Time::NEVER } else { Time((last / interval + 1) * interval) }
    }

    pub(super) fn take(
        &mut self,
        topology: &Topology,
        now: Time,
        delivered: &[u64],
        nodes: &[NodeReading],
        busy: &[Duration],
    ) {
        let seconds = now.since(self.times.last().copied().unwrap_or_default()).as_secs_f64();
        let (lines, earlier) = (&mut self.lines, self.times.len());
        let mut put = |subject, name: &dyn Fn() -> String, metric, rule, reading: u64| {
            if reading == 0 && !lines.contains_key(&(subject, metric)) {
                return;
            }
            let kind = match subject {
                Subject::Flow(_) => "flow",
                Subject::Link(_) => "link",
                Subject::Queue { .. } => "queue",
            };
            let new = || (0, Line { kind, name: name(), metric, values: vec![0.0; earlier] });
            let (last, line) = lines.entry((subject, metric)).or_insert_with(new);
            let growth = reading.saturating_sub(std::mem::replace(last, reading));
            line.values.push(match rule {
                Rule::Level => reading as f64,
                Rule::Growth(scale) => (growth as f64 * scale * 1e4).round() / 1e4,
            });
        };

        let mut totals = vec![0; self.flow_names.len()];
        self.flow_lines.iter().zip(delivered).for_each(|(&line, bytes)| totals[line] += bytes);
        for (index, (name, total)) in self.flow_names.iter().zip(totals).enumerate() {
            put(
                Subject::Flow(index),
                &|| name.clone(),
                "goodput_bps",
                Rule::Growth(8.0 / seconds),
                total,
            );
        }
        for (cable, busy) in topology.cables().zip(busy) {
            put(
                Subject::Link(cable.index()),
                &|| topology.cable_name(cable),
                "utilisation",
                Rule::Growth(1e-12 / seconds),
                busy.0,
            );
        }
        for (node, reading) in nodes.iter().enumerate() {
            let NodeReading::Switch(snapshot) = reading else { continue };
            for (port, each) in snapshot.ports.iter().enumerate() {
                for class in &each.classes {
                    let subject = Subject::Queue { node, port, priority: class.priority.get() };
                    let name = || format!("{}:{} {}", topology.name(node), each.name, class.name);
                    let usage = &class.usage;
                    let (share, count) = (Rule::Growth(1e-9 / seconds), Rule::Growth(1.0));
                    for (metric, rule, reading) in [
                        ("depth_bytes", Rule::Level, class.egress.depth_bytes),
                        (
                            "ingress_bytes",
                            Rule::Level,
                            usage.reserved_used_bytes
                                + usage.shared_used_bytes
                                + usage.headroom_used_bytes,
                        ),
                        ("paused_share", share, class.pause.paused_ns),
                        ("pausing_share", share, class.pause.pausing_ns),
                        ("ecn_marks", count, class.egress.ecn_marks),
                        ("drops", count, class.drops_by_reason.total()),
                    ] {
                        put(subject, &name, metric, rule, reading);
                    }
                }
            }
        }
        self.times.push(now);
        // A class that an event has removed has no reading.
        self.lines.values_mut().for_each(|(_, line)| line.values.resize(earlier + 1, 0.0));
    }

    pub(super) fn into_series(self) -> Series {
        Series {
            time_ns: self.times.iter().map(|at| at.since(Time::ZERO).as_nanos()).collect(),
            lines: self.lines.into_values().map(|(_, line)| line).collect(),
        }
    }
}
