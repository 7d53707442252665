//! A run as one HTML file.

use serde_json::json;
use weir_control::view::Advice;
use weir_control::yaml::{Node, to_yaml};
use weir_control::{Failure, page};

use crate::course::Check;
use crate::document::written_out;
use crate::expect::{Expectation, Verdict};
use crate::live::setup_of;
use crate::plan::Lab;
use crate::results::{Results, SwitchFinding};

/// The JSON result has the rest.
const MOST_ROWS: usize = 200;

impl Lab {
    /// `results` must be this lab's, from a request that `wants_report`.
    pub fn report(&self, results: &Results) -> Result<String, Failure> {
        let advice = |SwitchFinding { switch, finding }: &SwitchFinding| Advice {
            places: vec![format!("{switch}:{}", finding.port)],
            ..finding.clone().into()
        };
        let check = |(line, verdict): (&Expectation, &Verdict)| Check {
            goal: line.in_words(),
            verdict: verdict.clone(),
        };
        let switch = written_out(&self.document)?.take("switch").map(|it| to_yaml(&it.to_json()));
        fn first<T>(rows: &[T]) -> &[T] {
            &rows[..rows.len().min(MOST_ROWS)]
        }
        Ok(page::whole(&json!({
            "mode": "report",
            "version": env!("CARGO_PKG_VERSION"),
            "description": self.document.get("description").and_then(Node::as_str),
            "setup": setup_of(self)?,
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
                "figures": results.figures(),
                "checks": Vec::from_iter(self.expectations.iter().zip(&results.expectations).map(check)),
                "jobs": results.jobs,
                "reads": results.reads,
                "flows": first(&results.flows),
                "drops": first(&results.drops),
            },
        })))
    }
}
