//! A run as one HTML file.

use serde::Serialize;
use ts_rs::TS;
use weir_config::Failure;
use weir_config::yaml::{Node, to_yaml};
use weir_runner::Mode;
use weir_runner::document::written_out;
use weir_runner::expect::{Expectation, Verdict};
use weir_runner::plan::Lab;
use weir_runner::results::{DropEntry, FlowResult, JobResult, ReadsResult, Results, SwitchFinding};

use crate::course::Check;
use crate::live::setup_of;
use crate::page;
use crate::page::Start;
use crate::view::{Advice, Figures, Setup};

/// The JSON result has the rest.
const MOST_ROWS: usize = 200;

#[derive(Serialize, TS)]
pub(crate) struct RunReport<'a> {
    version: &'a str,
    description: Option<&'a str>,
    setup: Setup,
    switch_yaml: String,
    /// A list of `Sample` as JSON, in gzip and base64.
    samples: String,
    findings: Vec<Advice>,
    results: ReportedResults<'a>,
}

#[derive(Serialize, TS)]
struct ReportedResults<'a> {
    mode: Mode,
    seed: u64,
    passed: bool,
    interrupted: bool,
    duration_ns: u64,
    remarks: Vec<&'a str>,
    /// Of all, though the lists may be cut short.
    flow_count: u64,
    finding_count: u64,
    figures: Figures,
    checks: Vec<Check>,
    jobs: &'a [JobResult],
    reads: &'a [ReadsResult],
    flows: &'a [FlowResult],
    drops: &'a [DropEntry],
}

/// `results` must be this lab's, from a request that `wants_report`.
pub fn report(lab: &Lab, results: &Results) -> Result<String, Failure> {
    let advice = |SwitchFinding { switch, finding }: &SwitchFinding| Advice {
        places: vec![format!("{switch}:{}", finding.port)],
        ..finding.clone().into()
    };
    let check = |(line, verdict): (&Expectation, &Verdict)| Check {
        goal: line.in_words(),
        verdict: verdict.clone(),
    };
    let switch = written_out(&lab.document)?.take("switch").map(|node| to_yaml(&node.to_json()));
    fn first<T>(rows: &[T]) -> &[T] {
        &rows[..rows.len().min(MOST_ROWS)]
    }
    let report = RunReport {
        version: env!("CARGO_PKG_VERSION"),
        description: lab.document.get("description").and_then(Node::as_str),
        setup: setup_of(lab)?,
        switch_yaml: switch.unwrap_or_default(),
        samples: page::packed(&results.samples),
        findings: first(&results.findings).iter().map(advice).collect(),
        results: ReportedResults {
            mode: results.mode,
            seed: results.seed,
            passed: results.passed,
            interrupted: results.interrupted,
            duration_ns: results.duration_ns,
            remarks: results.errors.iter().chain(&results.notes).map(String::as_str).collect(),
            flow_count: results.totals.flows,
            finding_count: results.totals.findings,
            figures: Figures::from(results),
            checks: lab.expectations.iter().zip(&results.expectations).map(check).collect(),
            jobs: &results.jobs,
            reads: &results.reads,
            flows: first(&results.flows),
            drops: first(&results.drops),
        },
    };
    Ok(page::whole(Start::Report(&report)))
}
