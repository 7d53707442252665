//! `weir probe`

use std::process::ExitCode;

use weir_config::Failure;
use weir_config::switch::ports_named;
use weir_daemon::probe::{self, Report};

use super::run::with_overrides;
use super::{Outcome, signals};
use crate::arguments::doctor::Probe;
use crate::print;

pub(super) fn run(arguments: &Probe) -> Outcome {
    let document = with_overrides(ports_named(&arguments.interfaces)?, &arguments.set)?;
    if document.config().interface_names().count() != 2 {
        return Err(Failure::Input("a probe has two ports, and --set changes that".into()));
    }
    // Signals are held off, since the probe ends within seconds and must give the interfaces back.
    let _held_off = signals::flag()?;
    let report = probe::run(document.config(), arguments.force)?;
    if arguments.json {
        print::json(&report);
    } else {
        print::line(describe(&report));
    }
    Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(report: &Report) -> String {
    let ports = report.ports.iter().flat_map(|port| {
        let hazards = port.hazards.iter().map(|hazard| format!("{}: {hazard}", port.interface));
        [format!("{} ({}): {}", port.interface, port.driver, port.mode)].into_iter().chain(hazards)
    });
    let rows = report.checks.iter().map(|check| {
        [
            check.from.clone(),
            check.to.clone(),
            check.check.into(),
            format!("{} of {}", check.arrived, check.sent),
            check.problem.as_ref().map_or("ok".into(), |problem| format!("FAILED: {problem}")),
        ]
    });
    let verdict = match report.passed {
        true => "RoCE and pause frames cross both ways.",
        false => "These two cannot carry lossless traffic as they are.",
    };
    print::paragraphs([
        ports.collect::<Vec<_>>().join("\n"),
        print::table(["From", "To", "Frames", ">Whole", "Result"], rows),
        verdict.into(),
    ])
}
