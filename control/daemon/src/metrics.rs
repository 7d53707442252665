//! A switch's counters in Prometheus's text format. The names derive from the counters' own.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use weir_config::Failure;
use weir_pipeline::counters::{CounterKind, Counters, DropReason, Field};

use crate::Managed;

type Labels<'a> = [(&'a str, &'a str)];

/// The metrics of one scrape, from a switch or from each node of a lab.
pub struct Families {
    by_name: BTreeMap<String, MetricFamily>,
    /// The `node` label of what is being added, in a lab.
    node: Option<String>,
}

const fn field(name: &'static str, kind: CounterKind, help: &'static str) -> Field {
    Field { name, kind, help, column: None }
}

const UP: Field = field("up", CounterKind::Level, "1 while the link is up.");
const SPEED: Field =
    field("speed_bytes_per_second", CounterKind::Level, "The speed that paces the port.");
const LOSSLESS: Field = field("lossless", CounterKind::Level, "1 if the class is lossless.");
const DROPPED: Field = field("dropped_frames", CounterKind::Total, "Frames dropped, by reason.");
const BUILD: Field = field("info", CounterKind::Level, "Always 1; its label has the version.");
const CHANGES: Field =
    field("changes", CounterKind::Total, "Changes applied to the running switch.");

impl Families {
    fn add(&mut self, scope: &str, field: &Field, labels: &Labels, value: f64) {
        let (stem, value) = match field.name.strip_suffix("_ns") {
            Some(stem) => (format!("{stem}_seconds"), value / 1e9),
            None => (field.name.into(), value),
        };
        let node = self.node.as_deref().map(|name| ("node", name));
        let mut metric = Metric::from_label(
            node.iter()
                .chain(labels)
                .map(|&(name, value)| {
                    let mut pair = LabelPair::default();
                    pair.set_name(name.into());
                    pair.set_value(value.into());
                    pair
                })
                .collect(),
        );
        let (ending, kind) = if field.kind == CounterKind::Total {
            let mut counter = Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
            ("_total", MetricType::COUNTER)
        } else {
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
            ("", MetricType::GAUGE)
        };
        let family =
            self.by_name.entry(format!("weir_{scope}_{stem}{ending}")).or_insert_with_key(|name| {
                let mut family = MetricFamily::default();
                family.set_name(name.clone());
                family.set_help(field.help.into());
                family.set_field_type(kind);
                family
            });
        family.mut_metric().push(metric);
    }

    fn add_all(&mut self, scope: &str, counters: &impl Counters, labels: &Labels) {
        for (field, value) in counters.entries() {
            self.add(scope, field, labels, value as f64);
        }
    }
}

impl Default for Families {
    fn default() -> Self {
        let mut all = Self { by_name: BTreeMap::new(), node: None };
        all.add("build", &BUILD, &[("version", env!("CARGO_PKG_VERSION"))], 1.0);
        all
    }
}

impl Families {
    /// `name` tells the node from the others of a lab.
    pub fn add_node(&mut self, name: Option<&str>, node: &mut dyn Managed) -> Result<(), Failure> {
        self.node = name.map(Into::into);
        collect(self, node)
    }

    pub fn render(self) -> Result<String, Failure> {
        let text = TextEncoder::new().encode_to_string(&Vec::from_iter(self.by_name.into_values()));
        text.map_err(|cause| Failure::Run(cause.to_string()))
    }
}

fn collect(all: &mut Families, node: &mut dyn Managed) -> Result<(), Failure> {
    // These count from the start, so that no counter ever falls.
    let totals = node.totals()?;
    let (settings, changes) = (node.settings(), node.changes_applied());
    all.add("config", &CHANGES, &[], changes as f64);
    all.add_all("buffer", &totals.buffer, &[]);
    for (port, settings) in totals.ports.iter().zip(&settings.ports) {
        let labels = [("port", &*port.name)];
        all.add_all("port", &port.counters, &labels);
        all.add("port", &UP, &labels, port.up.into());
        if settings.link.paced {
            all.add("port", &SPEED, &labels, settings.link.speed.0 as f64 / 8.0);
        }
        // Every reason is there from the start, or `rate()` would miss its first drops.
        let drops = port.drops();
        for &reason in DropReason::ALL {
            all.add(
                "port",
                &DROPPED,
                &[labels[0], ("reason", reason.name())],
                drops.get(reason) as f64,
            );
        }
        for class in &port.classes {
            let priority = class.priority.to_string();
            let labels = [labels[0], ("class", &*class.name), ("priority", &priority)];
            all.add("class", &LOSSLESS, &labels, class.lossless.into());
            all.add_all("class", &class.ingress, &labels);
            all.add_all("class", &class.usage, &labels);
            all.add_all("class", &class.egress, &labels);
            all.add_all("class", &class.pause, &labels);
            all.add_all("class", &class.delay, &labels);
            let is_shown = |&reason: &DropReason| {
                class.drops_by_reason.get(reason) > 0 || reason == DropReason::HeadroomFull
            };
            for reason in DropReason::ALL.iter().copied().filter(is_shown) {
                let labels = [&labels[..], &[("reason", reason.name())]].concat();
                all.add("class", &DROPPED, &labels, class.drops_by_reason.get(reason) as f64);
            }
        }
    }
    Ok(())
}
