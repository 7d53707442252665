//! A switch's counters and findings in Prometheus's text format. The names derive from the counters' own.

use std::collections::BTreeMap;

use prometheus::TextEncoder;
use prometheus::proto::{Counter, Gauge, LabelPair, Metric, MetricFamily, MetricType};
use weir_config::Failure;
use weir_config::findings::Finding;
use weir_pipeline::counters::{CounterKind, Counters, DropReason, Drops, Field, Snapshot};
use weir_pipeline::units::PortId;

use crate::Managed;
use crate::lldp::Dcbx;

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
const ENABLED: Field = field("enabled", CounterKind::Level, "1 if the link is meant to be up.");
const SPEED: Field =
    field("speed_bytes_per_second", CounterKind::Level, "The speed that paces the port.");
const LOSSLESS: Field = field("lossless", CounterKind::Level, "1 if the class is lossless.");
const DROPPED: Field = field("dropped_frames", CounterKind::Total, "Frames dropped, by reason.");
const FINDINGS: Field = field("findings", CounterKind::Level, "Findings that the switch has now.");
const NEIGHBORS: Field = field("neighbors", CounterKind::Level, "Neighbours known by LLDP.");
const MISMATCHES: Field =
    field("dcbx_mismatches", CounterKind::Level, "DCBX settings in which the neighbours differ.");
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

    /// Every reason is there from the start, or `rate()` would miss its first drops.
    fn add_drops(&mut self, scope: &str, drops: &Drops, labels: &Labels) {
        for &reason in DropReason::ALL {
            let labels = [labels, &[("reason", reason.name())]].concat();
            self.add(scope, &DROPPED, &labels, drops.get(reason) as f64);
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
        all.add("port", &ENABLED, &labels, (settings.is_enabled && !settings.is_removed).into());
        if settings.link.paced {
            all.add("port", &SPEED, &labels, settings.link.speed.0 as f64 / 8.0);
        }
        all.add_drops("port", &port.drops(), &labels);
        for class in &port.classes {
            let priority = class.priority.to_string();
            let labels = [labels[0], ("class", &*class.name), ("priority", &priority)];
            all.add("class", &LOSSLESS, &labels, class.lossless.into());
            all.add_all("class", &class.ingress, &labels);
            all.add_all("class", &class.usage, &labels);
            all.add_all("class", &class.egress, &labels);
            all.add_all("class", &class.pause, &labels);
            all.add_all("class", &class.delay, &labels);
            all.add_drops("class", &class.drops_by_reason, &labels);
        }
    }
    collect_findings(all, &node.findings(totals.clone()), &totals);
    collect_neighbors(all, node);
    Ok(())
}

fn collect_findings(all: &mut Families, findings: &[Finding], totals: &Snapshot) {
    all.add("switch", &FINDINGS, &[], findings.len() as f64);
    let mut counts = BTreeMap::<_, u32>::new();
    for Finding { port, class, kind, .. } in findings {
        *counts.entry((port, class, kind)).or_default() += 1;
    }
    for ((port, class, kind), count) in counts {
        let ports = totals.ports.iter().filter(|counted| counted.name == *port);
        let class = ports
            .flat_map(|counted| &counted.classes)
            .find(|counted| Some(counted.label()) == *class)
            .map(|class| (&class.name, class.priority.to_string()));
        let mut labels = vec![("port", &**port)];
        if let Some((name, priority)) = &class {
            labels.extend([("class", &***name), ("priority", priority)]);
        }
        labels.push(("kind", kind));
        all.add("port", &FINDINGS, &labels, count.into());
    }
}

fn collect_neighbors(all: &mut Families, node: &dyn Managed) {
    let ports = &node.settings().ports;
    for (id, port) in PortId::range(ports.len()).zip(ports) {
        let heard = node.neighbors().iter().filter(|&(on, ..)| on == id);
        let verdicts =
            Vec::from_iter(heard.map(|(_, said, _)| said.dcbx.mismatches_by_feature(port)));
        all.add("port", &NEIGHBORS, &[("port", &port.name)], verdicts.len() as f64);
        for (index, feature) in Dcbx::FEATURES.into_iter().enumerate() {
            let count: usize = verdicts.iter().map(|verdict| verdict[index].len()).sum();
            let labels = [("port", &*port.name), ("feature", feature)];
            all.add("port", &MISMATCHES, &labels, count as f64);
        }
    }
}
