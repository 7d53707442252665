//! Results as CSV files and as a JUnit report.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::{Map, Value};
use weir_pipeline::counters::{ClassSnapshot, DropReason};
use weir_sim::congestion::dcqcn::Dcqcn;

use super::{CommandResult, DcqcnResult, DropEntry, Results, SwitchFinding};

/// The lines of a failed command's output that a JUnit report has.
const LAST_LINES: usize = 50;

#[derive(Serialize)]
struct QueueRow<'a> {
    switch: &'a str,
    port: &'a str,
    drops: u64,
    #[serde(flatten)]
    class: &'a ClassSnapshot,
}

#[derive(Default, Serialize)]
struct SeriesRow<'a> {
    time_ns: u64,
    kind: &'a str,
    name: &'a str,
    metric: &'a str,
    value: f64,
}

impl Results {
    /// Writes one file for each kind of result that the run has.
    pub fn write_csv(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let file = |name: &str| folder.join(name).with_extension("csv");
        write_list(&file("totals"), std::slice::from_ref(&self.totals))?;
        write_list(&file("flows"), &self.flows)?;
        write_list(&file("slowdown"), &self.slowdown)?;
        write_list(&file("jobs"), &self.jobs)?;
        write_list(&file("reads"), &self.reads)?;
        write_list(&file("links"), &self.links)?;
        write_list(&file("hosts"), &self.hosts)?;
        write_list(&file("findings"), &self.findings)?;
        write_rows(&file("dcqcn"), DcqcnResult::new(&Dcqcn::PAPER, &[]), &self.dcqcn)?;
        let (at, reason) = (String::new(), DropReason::Injected);
        let no_drop = DropEntry { at, class: None, frames: 0, reason, cause: "" };
        write_rows(&file("drops"), no_drop, &self.drops)?;
        let no_queue =
            QueueRow { switch: "", port: "", drops: 0, class: &ClassSnapshot::default() };
        write_rows(&file("queues"), no_queue, self.queue_rows())?;
        let samples = self.series.iter().flat_map(|series| {
            series.lines.iter().flat_map(|line| {
                series.time_ns.iter().zip(&line.values).map(|(&time_ns, &value)| SeriesRow {
                    time_ns,
                    kind: line.kind,
                    name: &line.name,
                    metric: line.metric,
                    value,
                })
            })
        });
        write_rows(&file("series"), SeriesRow::default(), samples)
    }

    fn queue_rows(&self) -> impl Iterator<Item = QueueRow<'_>> {
        let ports = self
            .switches
            .iter()
            .flat_map(|switch| switch.counters.ports.iter().map(move |port| (switch, port)));
        ports.flat_map(|(switch, port)| {
            port.classes.iter().map(|class| QueueRow {
                switch: &switch.name,
                port: &port.name,
                drops: class.drops_by_reason.total(),
                class,
            })
        })
    }

    /// One test case for the run itself, and one for each expectation.
    pub fn junit(&self) -> io::Result<String> {
        let case = |name: &str, fault: Option<(NonSuccessKind, String)>| {
            let status = fault.map_or(TestCaseStatus::success(), |(kind, message)| {
                let mut status = TestCaseStatus::non_success(kind);
                // GitLab shows only the body.
                status.set_description(format!("{name}: {message}\n{}", self.circumstances()));
                status.set_message(message);
                status
            });
            let mut case = TestCase::new(name, status);
            case.set_classname(self.lab.as_str());
            case
        };
        let mut suite = TestSuite::new(self.lab.as_str());
        let interrupted = self.interrupted.then(|| "the run was interrupted".into());
        let faults: Vec<_> = self.errors.iter().cloned().chain(interrupted).collect();
        let fault = (!faults.is_empty()).then(|| faults.join("; "));
        suite.add_test_case(case(
            "the lab runs to its end",
            fault.map(|message| (NonSuccessKind::Error, message)),
        ));
        for verdict in &self.expectations {
            let message = format!("expected {}, got {}", verdict.expected, verdict.actual);
            suite.add_test_case(case(
                &verdict.expectation,
                (!verdict.passed).then_some((NonSuccessKind::Failure, message)),
            ));
        }
        let mut report = Report::new("weir");
        report.add_test_suite(suite).to_string().map_err(io::Error::other)
    }

    /// What may explain a failure: the first finding of each kind, and what failed commands
    /// printed.
    fn circumstances(&self) -> String {
        let (mut lines, mut kinds) = (Vec::new(), HashSet::new());
        for SwitchFinding { switch, finding } in &self.findings {
            if kinds.insert(finding.kind) {
                lines.push(format!("{switch}:{}: {}", finding.port, finding.message));
            }
        }
        for CommandResult { name, host, outcome, .. } in &self.commands {
            if outcome.exit_status.is_some_and(|status| status != 0) {
                lines.push(format!("{name} on {host} printed:"));
                let skipped = outcome.output.lines().count().saturating_sub(LAST_LINES);
                lines
                    .extend(outcome.output.lines().skip(skipped).map(|line| format!("  | {line}")));
            }
        }
        lines.join("\n")
    }
}

fn write_list<T: Serialize + Default>(path: &Path, rows: &[T]) -> io::Result<()> {
    write_rows(path, T::default(), rows)
}

/// The header comes from `blank`, so that a file with no rows has one too.
fn write_rows(
    path: &Path,
    blank: impl Serialize,
    rows: impl IntoIterator<Item = impl Serialize>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    writer.write_record(columns(blank)?.keys())?;
    for row in rows {
        writer.write_record(columns(row)?.values().map(cell))?;
    }
    writer.flush()
}

fn columns(row: impl Serialize) -> io::Result<Map<String, Value>> {
    let mut fields: Map<_, _> = serde_json::from_value(serde_json::to_value(row)?)?;
    fields.retain(|_, value| !value.is_object());
    Ok(fields)
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
