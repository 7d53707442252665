//! A run as one HTML file.

use serde_json::json;
use weir_config::Failure;
use weir_config::yaml::{Node, to_yaml};
use weir_runner::document::written_out;
use weir_runner::expect::{Expectation, Verdict};
use weir_runner::plan::Lab;
use weir_runner::results::{Results, SwitchFinding};

use crate::course::Check;
use crate::live::setup_of;
use crate::page;
use crate::view::{Advice, Figures};

/// The JSON result has the rest.
const MOST_ROWS: usize = 200;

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
    let switch = written_out(&lab.document)?.take("switch").map(|it| to_yaml(&it.to_json()));
    fn first<T>(rows: &[T]) -> &[T] {
        &rows[..rows.len().min(MOST_ROWS)]
    }
    Ok(page::whole(&json!({
        "mode": "report",
        "version": env!("CARGO_PKG_VERSION"),
        "description": lab.document.get("description").and_then(Node::as_str),
        "setup": setup_of(lab)?,
        "switch_yaml": switch,
        "samples": page::packed(&results.samples),
        "findings": first(&results.findings).iter().map(advice).collect::<Vec<_>>(),
        "results": {
            "mode": results.mode,
            "seed": results.seed,
            "passed": results.passed,
            "interrupted": results.interrupted,
            "duration_ns": results.duration_ns,
            "remarks": results.errors.iter().chain(&results.notes).collect::<Vec<_>>(),
            "totals": results.totals,
            "figures": Figures::from(results),
            "checks": Vec::from_iter(lab.expectations.iter().zip(&results.expectations).map(check)),
            "jobs": results.jobs,
            "reads": results.reads,
            "flows": first(&results.flows),
            "drops": first(&results.drops),
        },
    })))
}
