//! One lab on each fabric, or under several profiles or congestion controls: a sweep whose points stand side by side.

use weir_config::Failure;
use weir_config::yaml::{Node, inline};
use weir_sim::flow::{Flow, Timing};

use super::axis::{Axis, assignments, grid};
use super::name_seeds;
use super::subject::Subject;
use super::sweep::{Row, Status, Sweep, Swept};
use super::table::{Column, Table};
use super::trial::{Slowdown, queries};
use crate::expect::Metric;
use crate::fabric::Fabric;
use crate::plan::{Lab, Request};
use crate::results::size_ranges;

const OF_JOBS: [&str; 3] = ["time_ns", "bus_bandwidth_bps", "waiting_share"];
const OF_READS: [&str; 2] = ["p50_ns", "p99_ns"];
const OF_ALL: [&str; 6] = [
    "delay_p99_ns",
    "queue_peak_bytes",
    "drops",
    "retransmitted_frames",
    "timeouts",
    "pause_frames",
];
/// Later entries under `traffic` get no rows unless they are asked for.
const MOST_ENTRIES: usize = 6;

impl Sweep {
    /// It takes every combination of those that are named, or with none named every fabric.
    pub fn comparing(
        request: &Request,
        [fabrics, profiles, algorithms]: [&[String]; 3],
        metrics: &[String],
        seeds: usize,
    ) -> Result<Self, Failure> {
        let all = Fabric::ALL.map(|fabric| fabric.name().to_owned());
        let fabrics =
            if [fabrics, profiles, algorithms].concat().is_empty() { &all } else { fabrics };
        let axis = |(key, label, names): (&str, &str, &[String])| {
            let values: indexmap::IndexSet<_> =
                names.iter().map(|name| inline(&name.trim().into())).collect();
            let values: Vec<_> = values.into_iter().collect();
            (!values.is_empty()).then(|| Axis {
                key: key.into(),
                values,
                label: label.into(),
                is_ordered: false,
            })
        };
        let axes = [
            ("fabric", "fabric", fabrics),
            ("switch.profile", "profile", profiles),
            ("host.congestion_control", "algorithm", algorithms),
        ];
        let axes: Vec<_> = axes.into_iter().filter_map(axis).collect();

        let subject = Subject::read(request)?;
        // In a sweep a bad value is a row, but here each was asked for by name.
        let mut note = own_algorithm(&subject.document).filter(|_| !algorithms.is_empty());
        for point in grid(&axes) {
            let lab = subject.draft(&assignments(&axes, &point))?;
            if let Some(cause) = lab.undone_fabric() {
                return Err(Failure::Input(cause));
            }
            note = note.or(lab.idle_fabric());
        }
        let metrics =
            if metrics.is_empty() { &usual_metrics(&subject.draft(&[])?) } else { metrics };
        let mut sweep = Self::of(subject, axes, request, &queries(None, metrics), (seeds, 1))?;
        sweep.swept.note = note;
        Ok(sweep)
    }
}

fn own_algorithm(lab: &Node) -> Option<String> {
    let has_one = |(_, host): &(_, &Node)| host.get("congestion_control").is_some();
    let (name, _) = lab.get("hosts")?.entries().find(has_one)?;
    Some(format!("a host with a `congestion_control` of its own, such as {name}, keeps it"))
}

/// What each entry under `traffic` is judged by, and then the totals.
fn usual_metrics(lab: &Lab) -> Vec<String> {
    let mut entries = indexmap::IndexMap::new();
    for flow in &lab.traffic.flows {
        let (first, has_many_sizes) = entries.entry(&*flow.name).or_insert((flow, false));
        *has_many_sizes |= flow.size != first.size;
    }
    let is_word = |name: &str| {
        name.chars().all(|character| character.is_alphanumeric() || "_-".contains(character))
    };
    let of_entry = |(name, (flow, has_many_sizes)): (&str, (&Flow, bool))| match &flow.timing {
        Timing::Job(_) => OF_JOBS.map(|field| format!("jobs.{name}.{field}")).to_vec(),
        Timing::Every(_) => OF_READS.map(|field| format!("reads.{name}.{field}")).to_vec(),
        Timing::AtOnce if has_many_sizes => {
            ["mean", "max"].map(|of| format!("{of}(flows.{name}.completion_ns)")).to_vec()
        }
        Timing::AtOnce if flow.size.is_some() => vec![format!("max(flows.{name}.completion_ns)")],
        Timing::AtOnce => vec![format!("mean(flows.{name}.utilisation)")],
    };
    let entries = entries.into_iter().filter(|(name, _)| is_word(name)).take(MOST_ENTRIES);
    entries.flat_map(of_entry).chain(OF_ALL.map(|field| format!("totals.{field}"))).collect()
}

impl Row {
    pub fn slowdown(&self, range: &str) -> Option<&Slowdown> {
        self.summary.slowdown.iter().find(|own| own.name == range)
    }

    pub fn name(&self) -> String {
        self.settings.values().map(String::as_str).collect::<Vec<_>>().join(", ")
    }
}

impl Swept {
    pub fn comparison_title(&self) -> String {
        let of_each = if self.seeds.len() > 1 { "means of " } else { "" };
        format!("{} in virtual time, {of_each}{}", self.lab, name_seeds(&self.seeds))
    }

    /// A row for each metric, and a column for each point.
    pub fn side_by_side(&self) -> Table {
        self.side_by_side_under(|metric| metric.label().into())
    }

    pub fn side_by_side_under(&self, heading: fn(&Metric) -> String) -> Table {
        let names = self.points.iter().map(|point| Column::numeric(&point.name()));
        let row = |metric: &Metric| {
            let values = self.points.iter().map(|point| metric.show(point.summary.mean(metric)));
            [heading(metric)].into_iter().chain(values).collect()
        };
        let passed = self
            .points
            .iter()
            .map(|point| format!("{} of {}", point.summary.runs_passed, point.summary.runs));
        let passed = ["runs that met `expect:`".into()].into_iter().chain(passed).collect();
        Table {
            columns: [Column::text("Result")].into_iter().chain(names).collect(),
            rows: self.metrics.iter().map(row).chain([passed]).collect(),
        }
    }

    /// The ranges of sizes that any point has flows in, if there are several.
    pub fn size_ranges(&self) -> Vec<String> {
        let has = |name: &String| self.points.iter().any(|point| point.slowdown(name).is_some());
        let names = Vec::from_iter(size_ranges().map(|(name, ..)| name).filter(has));
        if names.len() > 1 { names } else { Vec::new() }
    }

    /// A row for each of those, and a column for each point.
    pub fn slowdown_table(&self) -> Table {
        let names = self.points.iter().map(|point| Column::numeric(&point.name()));
        let row = |range: String| {
            let cell = |point: &Row| {
                point
                    .slowdown(&range)
                    .map_or("-".into(), |it| format!("{:.2} / {:.2}", it.p50, it.p95))
            };
            [range.clone()].into_iter().chain(self.points.iter().map(cell)).collect()
        };
        Table {
            columns: [Column::text("Slowdown, p50 / p95")].into_iter().chain(names).collect(),
            rows: self.size_ranges().into_iter().map(row).collect(),
        }
    }

    /// A line for each point that did not pass, or that did not use its fabric.
    pub fn faults(&self) -> Vec<String> {
        let failed = self.points.iter().filter(|point| point.status != Status::Passed);
        failed
            .map(|point| format!("{}: {}", point.name(), point.verdict(self.seeds.len())))
            .chain(self.note.iter().map(|note| format!("note: {note}")))
            .collect()
    }
}
