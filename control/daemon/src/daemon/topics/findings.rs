//! What the counters, the links and the neighbours say is wrong.

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_config::findings::{self, Finding};
use weir_config::switch::nic;
use weir_pipeline::counters::Snapshot;

use super::Answer;
use super::table::Block;
use crate::daemon::Mode;
use crate::{Daemon, Managed};

#[derive(Deserialize, Serialize)]
pub(super) struct Findings {
    findings: Vec<FindingRow>,
    /// Why PFC or ECN is silent.
    notes: Vec<String>,
}

#[derive(Deserialize, Serialize)]
struct FindingRow {
    kind: String,
    port: String,
    class: Option<String>,
    message: String,
    fix: String,
}

impl Answer for Findings {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let totals = node.totals()?;
        let row = |Finding { kind, port, class, message, fix }| FindingRow {
            kind: kind.into(),
            port,
            class,
            message,
            fix,
        };
        Ok(Self {
            findings: node.findings(totals.clone()).into_iter().map(row).collect(),
            notes: findings::explain_silence(&node.since_clear(totals)),
        })
    }

    fn blocks(&self) -> Vec<Block> {
        let found = self.findings.iter().map(|row| Block::Finding {
            port: row.port.clone(),
            class: row.class.clone(),
            message: row.message.clone(),
            fix: row.fix.clone(),
        });
        let none = self
            .findings
            .is_empty()
            .then(|| Block::Text("The counters show nothing wrong.".into()));
        found.chain(none).chain([Block::Text(self.notes.join("\n"))]).collect()
    }
}

impl Daemon {
    pub fn findings(&self, mut totals: Snapshot) -> Vec<Finding> {
        totals.subtract(&self.judged_from);
        let mismatched = self.neighbors.iter().filter_map(|(id, neighbor, _)| {
            let port = &self.settings().ports[id.index()];
            let mismatches = Some(neighbor.dcbx.mismatches(port)).filter(|all| !all.is_empty())?;
            Some(Finding {
                kind: "neighbor_mismatch",
                port: port.name.clone(),
                class: None,
                message: format!(
                    "the neighbour {} disagrees: {}",
                    neighbor.name(),
                    mismatches.join("; ")
                ),
                fix:
                    "give both ends of the link the same priorities; Weir never takes a neighbour's"
                        .into(),
            })
        });
        let find = if self.mode == Mode::Nic { nic::findings } else { findings::find };
        let found = find(self.settings(), &totals);
        let of_kernel =
            self.control_plane.iter().flat_map(|kernel| kernel.findings(self.settings()));
        found.into_iter().chain(self.link_findings()).chain(of_kernel).chain(mismatched).collect()
    }
}
