//! Judges the facts that [`weir_xdp::examine`] gathers: what stands in Weir's way, and the fix.

mod finding;
mod interface;
mod machine;
mod mode;
mod offloads;
mod pause;
mod shell;
#[cfg(test)]
mod tests;

pub use finding::{Finding, Level};
use serde::Serialize;
use weir_xdp::examine::{self, Interface, Machine};

use crate::Failure;

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether neither the machine nor a named interface has an error.
    pub can_run: bool,
    pub machine: Vec<Finding>,
    pub interfaces: Vec<InterfaceReport>,
}

#[derive(Debug, Serialize)]
pub struct InterfaceReport {
    pub name: String,
    pub driver: Option<String>,
    /// What it would get as a port, if it can be one.
    mode: Option<mode::Mode>,
    pub findings: Vec<Finding>,
}

impl Report {
    /// Examines the machine and these interfaces, or with none named every Ethernet interface.
    pub fn examine(named: &[String]) -> Result<Self, Failure> {
        let machine = Machine::examine()?;
        let names = if named.is_empty() { examine::ethernet_names()? } else { named.to_vec() };
        let judge = |name: String| match Interface::examine(&name) {
            Ok(facts) => interface::judge(&facts, &machine),
            Err(error) => InterfaceReport {
                name,
                driver: None,
                mode: None,
                findings: vec![Level::Error.of("interface", error)],
            },
        };
        let interfaces: Vec<_> = names.into_iter().map(judge).collect();
        let machine = machine::judge(&machine);
        let wanted = interfaces.iter().filter(|_| !named.is_empty()).flat_map(|it| &it.findings);
        let can_run = machine.iter().chain(wanted).all(|it| it.level != Level::Error);
        Ok(Self { can_run, machine, interfaces })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.machine.iter().chain(self.interfaces.iter().flat_map(|it| &it.findings))
    }
}
