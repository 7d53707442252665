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
    pub(crate) fn judge(&mut self, expectations: &[Expectation]) {
        self.expectations = judge(expectations, self);
        for index in 0..self.commands.len() {
            let status = self.commands[index].outcome.exit_status.unwrap_or(0);
            if status != 0 && !self.asks_for_status(expectations, index) {
                let CommandResult { name, host, background, .. } = &self.commands[index];
                let list = if *background { &mut self.notes } else { &mut self.errors };
                list.push(format!("the command `{name}` on {host} exited with status {status}"));
            }
        }
        self.passed = !self.interrupted
            && self.errors.is_empty()
            && self.expectations.iter().all(|it| it.passed);
    }

    /// Whether some expectation would read otherwise if the command had another status.
    fn asks_for_status(&mut self, expectations: &[Expectation], command: usize) -> bool {
        let status = self.commands[command].outcome.exit_status;
        let [low, high] = [i32::MIN, i32::MAX].map(|other| {
            self.commands[command].outcome.exit_status = Some(other);
            Vec::from_iter(judge(expectations, self).into_iter().map(|it| (it.actual, it.expected)))
        });
        self.commands[command].outcome.exit_status = status;
        low != high
    }
}
