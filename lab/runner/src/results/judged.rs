//! The results as expectations read them.

use serde_json::{Value, json};

use super::{CommandResult, Results};
use crate::expect::{Expectation, Sections, judge};

impl Sections for Results {
    fn section(&self, name: &str) -> Value {
        match name {
            "totals" => json!(self.totals),
            "flows" => json!(self.flows),
            "slowdown" => json!(self.slowdown),
            "jobs" => json!(self.jobs),
            "reads" => json!(self.reads),
            "commands" => json!(self.commands),
            "links" => json!(self.links),
            "hosts" => json!(self.hosts),
            "switches" => json!(self.switches),
            _ => json!(self.duration_ns),
        }
    }
}

impl Results {
    /// What has failed fails the lab, unless an expectation asks about it.
    pub(crate) fn judge(&mut self, expectations: &[Expectation]) {
        self.expectations = judge(expectations, self);
        for index in 0..self.commands.len() {
            self.judge_command(expectations, index);
        }
        self.judge_flows(expectations);
        self.passed = !self.interrupted
            && self.errors.is_empty()
            && self.expectations.iter().all(|verdict| verdict.passed);
    }

    fn judge_command(&mut self, expectations: &[Expectation], index: usize) {
        let CommandResult { name, host, background, outcome } = &self.commands[index];
        let (status, command) = (outcome.exit_status, format!("the command `{name}` on {host}"));
        let (what, is_error) = match status {
            Some(0) => return,
            Some(status) => (format!("exited with status {status}"), !background),
            None if *background || self.interrupted => return,
            None if outcome.has_started => {
                ("was still running at the end, and was stopped".into(), false)
            }
            None => ("never started, because the lab ended first".into(), true),
        };
        let is_asked = self.asks(expectations, |results, has_failed| {
            results.commands[index].outcome.exit_status =
                Some(if has_failed { i32::MAX } else { 0 });
        });
        self.commands[index].outcome.exit_status = status;
        if !is_asked {
            let list = if is_error { &mut self.errors } else { &mut self.notes };
            list.push(format!("{command} {what}"));
        }
    }

    fn judge_flows(&mut self, expectations: &[Expectation]) {
        let failed =
            Vec::from_iter((0..self.flows.len()).filter(|&index| self.flows[index].failed));
        let Some(&first) = failed.first() else { return };
        let (count, unfinished) = (self.totals.failed_flows, self.totals.unfinished_flows);
        let is_asked = self.asks(expectations, |results, has_failed| {
            for &index in &failed {
                (results.flows[index].failed, results.flows[index].finished) =
                    (has_failed, !has_failed);
            }
            (results.totals.failed_flows, results.totals.unfinished_flows) =
                if has_failed { (count, unfinished) } else { (0, 0) };
        });
        if !is_asked {
            let name = &self.flows[first].name;
            self.errors.push(format!(
                "flows used up their `retry_count` and failed: {count}, the first `{name}`"
            ));
        }
    }

    /// Whether some expectation reads differently with the failure than without. Leaves it set.
    fn asks(
        &mut self,
        expectations: &[Expectation],
        set_failure: impl Fn(&mut Self, bool),
    ) -> bool {
        let [without, with] = [false, true].map(|has_failed| {
            set_failure(self, has_failed);
            Vec::from_iter(
                judge(expectations, self)
                    .into_iter()
                    .map(|verdict| (verdict.actual, verdict.expected)),
            )
        });
        without != with
    }
}
