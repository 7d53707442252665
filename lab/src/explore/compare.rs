//! One lab on each fabric, or under several profiles: a sweep whose points stand side by side.

use quick_xml::escape::escape;
use weir_control::Failure;
use weir_control::yaml::inline;

use super::axis::{Axis, assignments, grid};
use super::name_seeds;
use super::subject::Subject;
use super::sweep::{Row, Status, Sweep, Swept};
use super::table::{Column, Table};
use super::trial::{Spread, queries};
use crate::expect::Metric;
use crate::fabric::Fabric;
use crate::plan::{Flow, Lab, Request, Timing};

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
    /// With neither `fabrics` nor `profiles` it takes every fabric, and with both each pair.
    pub fn comparing(
        request: &Request,
        (fabrics, profiles): (&[String], &[String]),
        metrics: &[String],
        seeds: usize,
    ) -> Result<Self, Failure> {
        let all = Fabric::ALL.map(|fabric| fabric.name().to_owned());
        let fabrics = if fabrics.is_empty() && profiles.is_empty() { &all } else { fabrics };
        let axis = |(key, label, names): (&str, &str, &[String])| {
            let values: indexmap::IndexSet<_> =
                names.iter().map(|it| inline(&it.trim().into())).collect();
            let values: Vec<_> = values.into_iter().collect();
            (!values.is_empty()).then(|| Axis {
                key: key.into(),
                values,
                label: label.into(),
                is_ordered: false,
            })
        };
        let axes = [("fabric", "fabric", fabrics), ("switch.profile", "profile", profiles)];
        let axes: Vec<_> = axes.into_iter().filter_map(axis).collect();

        let subject = Subject::read(request)?;
        // In a sweep a bad value is a row, but here each was asked for by name.
        let mut note = None;
        for point in grid(&axes) {
            let lab = subject.draft(&assignments(&axes, &point))?;
            if let Some(cause) = lab.undone_fabric() {
                return Err(Failure::Input(cause));
            }
            note = note.or(lab.idle_fabric());
        }
        let metrics =
            if metrics.is_empty() { &usual_metrics(&subject.draft(&[])?) } else { metrics };
        let mut sweep = Self::of(subject, axes, request, &queries(None, metrics), seeds)?;
        sweep.swept.note = note;
        Ok(sweep)
    }
}

/// What each entry under `traffic` is judged by, and then the totals.
fn usual_metrics(lab: &Lab) -> Vec<String> {
    let mut entries = indexmap::IndexMap::new();
    lab.traffic.flows.iter().for_each(|flow| _ = entries.entry(&*flow.name).or_insert(flow));
    let is_word = |name: &str| name.chars().all(|it| it.is_alphanumeric() || "_-".contains(it));
    let of_entry = |(name, flow): (&str, &Flow)| match &flow.timing {
        Timing::Job(_) => OF_JOBS.map(|field| format!("jobs.{name}.{field}")).to_vec(),
        Timing::Every(_) => OF_READS.map(|field| format!("reads.{name}.{field}")).to_vec(),
        Timing::AtOnce if flow.size.is_some() => vec![format!("max(flows.{name}.completion_ns)")],
        Timing::AtOnce => vec![format!("mean(flows.{name}.utilisation)")],
    };
    let entries = entries.into_iter().filter(|(name, _)| is_word(name)).take(MOST_ENTRIES);
    entries.flat_map(of_entry).chain(OF_ALL.map(|field| format!("totals.{field}"))).collect()
}

impl Row {
    fn name(&self) -> String {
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

    fn side_by_side_under(&self, heading: fn(&Metric) -> String) -> Table {
        let names = self.points.iter().map(|point| Column::numeric(&point.name()));
        let row = |metric: &Metric| {
            let values = self.points.iter().map(|point| metric.show(point.summary.mean(metric)));
            [heading(metric)].into_iter().chain(values).collect()
        };
        let passed = self
            .points
            .iter()
            .map(|it| format!("{} of {}", it.summary.runs_passed, it.summary.runs));
        let passed = ["runs that met `expect:`".into()].into_iter().chain(passed).collect();
        Table {
            columns: [Column::text("Result")].into_iter().chain(names).collect(),
            rows: self.metrics.iter().map(row).chain([passed]).collect(),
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

    /// One page with a bar chart of each metric.
    pub fn comparison_html(&self) -> String {
        let charts: String = self.metrics.iter().map(|metric| self.chart(metric)).collect();
        let faults: String =
            self.faults().iter().map(|it| format!("<p>{}</p>\n", escape(it))).collect();
        let compared = self.compared();
        let body = format!(
            "{compared}<p>A bar is the mean, and its whisker runs from the least seed's value to the greatest.</p>\n\
             <div class=\"maps\">\n{charts}</div>\n<h2>Results</h2>\n<section>\n{}</section>\n{faults}",
            self.side_by_side_under(Metric::in_words).html()
        );
        let options = self.axes.iter().map(|it| (format!("--{}", it.label), it.values.join(",")));
        self.page(&self.comparison_title(), &body, options)
    }

    /// What differs from one bar to the next.
    fn compared(&self) -> String {
        let item = |point: &Row| {
            let parts = point.settings.iter().map(|(key, value)| {
                match Fabric::ALL.into_iter().find(|it| key == "fabric" && it.name() == value) {
                    Some(fabric) => fabric.summary().into(),
                    None => format!("every switch has the profile {value}"),
                }
            });
            let parts = Vec::from_iter(parts).join("; ");
            format!("<li><b>{}</b>: {}.</li>\n", escape(point.name()), escape(parts))
        };
        let items: String = self.points.iter().map(item).collect();
        format!(
            "<p>The same topology and traffic ran in each of these ways:</p>\n<ul>\n{items}</ul>\n"
        )
    }

    fn chart(&self, metric: &Metric) -> String {
        let spreads = self.points.iter().map(|point| point.summary.spread(metric));
        let full = spreads.clone().flatten().map(|it| it.max).fold(f64::MIN_POSITIVE, f64::max);
        let bar = |(point, spread): (&Row, Option<Spread>)| {
            let [mean, min, max] =
                spread.map_or([0.0; 3], |it| [it.mean, it.min, it.max].map(|it| it / full));
            format!(
                "<tr><th scope=\"row\">{}</th><td class=\"bar\" style=\"--mean: {mean:.3}; --min: {min:.3}; \
                 --max: {max:.3}\"></td><td class=\"number\">{}</td></tr>\n",
                escape(point.name()),
                escape(metric.show(spread.map(|it| it.mean)))
            )
        };
        format!(
            "<figure>\n<figcaption>{}</figcaption>\n<table class=\"bars\">\n{}</table>\n</figure>\n",
            escape(metric.in_words()),
            self.points.iter().zip(spreads).map(bar).collect::<String>()
        )
    }
}
