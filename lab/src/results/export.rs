//! Results as CSV files and as a JUnit report.

use std::io;
use std::path::Path;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::Results;

impl Results {
    /// Writes one file for each kind of result that the run has.
    pub fn write_csv(&self, folder: &Path) -> io::Result<()> {
        std::fs::create_dir_all(folder)?;
        let file = |name: &str| folder.join(name).with_extension("csv");
        write_rows(&file("totals"), [&self.totals])?;
        write_rows(&file("flows"), &self.flows)?;
        write_rows(&file("slowdown"), &self.slowdown)?;
        write_rows(&file("jobs"), &self.jobs)?;
        write_rows(&file("reads"), &self.reads)?;
        write_rows(&file("links"), &self.links)?;
        write_rows(&file("hosts"), &self.hosts)?;
        write_rows(&file("drops"), &self.drops)?;
        write_rows(&file("findings"), &self.findings)?;
        write_rows(&file("queues"), self.queue_rows())?;
        let samples = self.series.iter().flat_map(|series| {
            series.lines.iter().flat_map(|line| {
                let row = |(time, value)| json!({"time_ns": time, "kind": line.kind, "name": line.name, "metric": line.metric, "value": value});
                series.time_ns.iter().zip(&line.values).map(row)
            })
        });
        write_rows(&file("series"), samples)
    }

    fn queue_rows(&self) -> impl Iterator<Item = impl Serialize> {
        #[derive(Serialize)]
        struct Row<'a, T> {
            switch: &'a str,
            port: &'a str,
            drops: u64,
            #[serde(flatten)]
            class: T,
        }
        let ports = self
            .switches
            .iter()
            .flat_map(|switch| switch.counters.ports.iter().map(move |port| (switch, port)));
        ports.flat_map(|(switch, port)| {
            port.classes.iter().map(|class| Row {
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
                status.set_message(message);
                status
            });
            let mut case = TestCase::new(name, status);
            case.set_classname(self.lab.as_str());
            case
        };
        let mut suite = TestSuite::new(self.lab.as_str());
        let fault = self
            .errors
            .first()
            .cloned()
            .or(self.interrupted.then(|| "the run was interrupted".into()));
        suite.add_test_case(case(
            "the lab runs to its end",
            fault.map(|it| (NonSuccessKind::Error, it)),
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
}

/// A file with no rows is empty, so that none is left over from an earlier run.
fn write_rows(path: &Path, rows: impl IntoIterator<Item = impl Serialize>) -> io::Result<()> {
    let mut writer = csv::Writer::from_path(path)?;
    for (index, row) in rows.into_iter().enumerate() {
        let mut fields: Map<_, _> = serde_json::from_value(serde_json::to_value(row)?)?;
        fields.retain(|_, value| !value.is_object());
        if index == 0 {
            writer.write_record(fields.keys())?;
        }
        writer.write_record(fields.values().map(cell))?;
    }
    writer.flush()
}

pub(crate) fn cell(value: &Value) -> String {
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
