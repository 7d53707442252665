//! Judges the facts that [`weir_linux::examine`] gathers: what stands in Weir's way, and the fix.

mod cut_through;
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
use interface::Intent;
pub(crate) use interface::hazards;
pub(crate) use mode::KEEPS_TSO;
use serde::Serialize;
pub(crate) use shell::quote;
use weir_config::Failure;
use weir_config::switch::check::by_remark;
use weir_config::switch::{SwitchConfig, ports_named};
use weir_linux::examine::{self, Interface};
use weir_pipeline::units::PortId;
use weir_xdp::Machine;

use crate::preflight::{self, Preflight, zero_copy};

#[derive(Debug, Serialize)]
pub struct Report {
    /// Whether neither the machine nor the switch that was named has an error.
    pub can_run: bool,
    pub machine: Vec<Finding>,
    pub interfaces: Vec<InterfaceReport>,
    /// The plan of the switch that was named, if all its interfaces are there.
    pub switch: Vec<Finding>,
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
    /// Examines the machine and the interfaces of `switch`, or with none every Ethernet interface.
    /// `force` is that of `weir run`.
    pub fn examine(switch: Option<&SwitchConfig>, force: bool) -> Result<Self, Failure> {
        let machine = Machine::examine()?;
        let names = match switch {
            Some(config) => config.interface_names().map(String::from).collect(),
            None => examine::ethernet_names()?,
        };
        let facts: Vec<_> = names.iter().map(|name| Interface::examine(name)).collect();
        let whole: Option<Vec<_>> =
            facts.iter().map(|facts| facts.as_ref().ok().cloned()).collect();
        let whole = whole.filter(|all| all.iter().all(|facts| facts.link.is_ethernet));
        let plan = switch
            .zip(whole.as_ref())
            .map(|(config, all)| Preflight::new(config, &machine.kernel, all));
        let ports = switch.and(whole).unwrap_or_default();
        let planned = plan.as_ref().and_then(|plan| plan.as_ref().ok());

        // An interface that is not part of a plan is judged as the only port of a plain switch.
        let plain = SwitchConfig::new(ports_named(&["port".into()])?)?;
        let config = switch.unwrap_or(&plain);
        let mtus = config.mtus().chain(std::iter::repeat(None));
        let judge = |(((name, facts), mtu), index)| match facts {
            Ok(facts) => {
                let port = preflight::expect(config, &machine.kernel, &facts, mtu);
                let (mtu, queues) = (port.mtu, port.link.queues);
                let objection = (config.dataplane().cut_through_objection())
                    .or_else(|| planned?.resolved.settings.shortcut_objection(PortId(index)));
                let cut_through =
                    facts.peer.is_some().then(|| cut_through::judge(&port, &ports, objection));
                let copy_reason = match planned {
                    Some(plan) => plan.copy_reason.clone(),
                    None => zero_copy::objection(config.zero_copy(), &machine.kernel, &[port]),
                };
                let intent = Intent { xdp: config.xdp(), mtu, queues, copy_reason, force };
                let mut report = interface::judge(&facts, &machine.kernel, &intent);
                report.findings.extend(cut_through);
                report
            }
            Err(error) => InterfaceReport {
                name,
                driver: None,
                mode: None,
                findings: vec![Level::Error.of("interface", error)],
            },
        };
        let interfaces: Vec<_> =
            names.into_iter().zip(facts).zip(mtus).zip(0..=u16::MAX).map(judge).collect();

        let mut of_switch =
            plan.as_ref().map(|plan| judge_plan(plan, &machine)).unwrap_or_default();
        if let Err(failure) = preflight::threads(config).try_out() {
            of_switch.push(Level::Error.of("threads", failure));
        }
        let machine =
            machine::judge(&machine, planned.map(|plan| plan.resolved.memory.umem_bytes()));
        let wanted =
            interfaces.iter().filter(|_| switch.is_some()).flat_map(|report| &report.findings);
        let can_run = machine
            .iter()
            .chain(wanted)
            .chain(&of_switch)
            .all(|finding| finding.level != Level::Error);
        Ok(Self { can_run, machine, interfaces, switch: of_switch })
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        let of_interfaces = self.interfaces.iter().flat_map(|report| &report.findings);
        self.machine.iter().chain(of_interfaces).chain(&self.switch)
    }
}

fn judge_plan(plan: &Result<Preflight, Failure>, machine: &Machine) -> Vec<Finding> {
    let resolved = match plan {
        Ok(plan) => &plan.resolved,
        Err(failure) => return vec![Level::Error.of("plan", failure)],
    };
    let memory = match preflight::check_memory(&resolved.memory, &machine.kernel) {
        Ok(()) => Level::Ok.of("plan", format!("{} of frame memory", resolved.memory.bytes())),
        Err(failure) => Level::Error.of("plan", failure),
    };
    let ports = resolved.settings.ports.iter().zip(&resolved.promises);
    let promises =
        ports.filter_map(|(port, promise)| Some((&port.name, promise.as_ref()?.to_string())));
    let promises = by_remark(promises).into_iter().map(|text| Level::Ok.of("promise", text));
    [memory].into_iter().chain(promises).collect()
}
