//! The results as expectations read them.

use serde_json::{Value, json};

use super::Results;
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
        self.passed = !self.interrupted
            && self.errors.is_empty()
            && self.expectations.iter().all(|it| it.passed);
    }
}
