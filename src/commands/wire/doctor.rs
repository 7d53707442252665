//! `weir doctor`

use std::process::ExitCode;

use weir_daemon::doctor::{Finding, Level, Report};

use super::Outcome;
use super::run::document_named;
use crate::arguments::doctor::Doctor;
use crate::print;

pub(super) fn run(arguments: &Doctor) -> Outcome {
    let is_named = !arguments.what.is_empty();
    let switch = is_named.then(|| document_named(&arguments.what, &arguments.set)).transpose()?;
    let report =
        Report::examine(switch.as_ref().map(|document| document.config()), arguments.force)?;
    if arguments.json {
        print::json(&report);
    } else {
        print::line(describe(&report));
    }
    let has_problems = report.findings().any(|finding| finding.level >= Level::Warning);
    Ok(ExitCode::from(match report.can_run {
        false => 3,
        true if arguments.strict && has_problems => 1,
        true => 0,
    }))
}

fn describe(report: &Report) -> String {
    let mut parts = vec![section("This machine", &report.machine)];
    parts.extend(report.interfaces.iter().map(|interface| {
        let driver =
            interface.driver.as_ref().map(|driver| format!(" ({driver})")).unwrap_or_default();
        section(&format!("{}{driver}", interface.name), &interface.findings)
    }));
    if report.interfaces.is_empty() {
        parts.push("This network namespace has no Ethernet interface.".into());
    }
    parts.extend((!report.switch.is_empty()).then(|| section("The switch", &report.switch)));
    parts.push(verdict(report));
    print::paragraphs(parts)
}

fn section(title: &str, findings: &[Finding]) -> String {
    let mut lines = vec![printable(title)];
    for Finding { check, level, message, fix } in findings {
        lines.push(format!("  {level:7}  {check:13}  {}", printable(message)));
        lines.extend(fix.iter().map(|command| format!("{:26}fix: {command}", "")));
    }
    lines.join("\n")
}

/// An interface's name may hold characters that a terminal would obey.
fn printable(text: &str) -> String {
    let spell = |character: char| {
        if character.is_control() { character.escape_debug().to_string() } else { character.into() }
    };
    text.chars().map(spell).collect()
}

fn verdict(report: &Report) -> String {
    let count =
        |level: Level| match report.findings().filter(|finding| finding.level == level).count() {
            1 => format!("1 {level}"),
            count => format!("{count} {level}s"),
        };
    let outcome = match report.can_run {
        false => "Weir cannot run like this",
        true if report.findings().any(|finding| finding.level == Level::Error) => {
            "Weir can run, but not on the interfaces with errors"
        }
        true => "Weir can run",
    };
    let has_fixes = report.findings().any(|finding| finding.fix.is_some());
    let advice = if has_fixes { " The fixes need root." } else { "" };
    let counts = [Level::Error, Level::Warning, Level::Unknown].map(count).join(", ");
    format!("{outcome}: {counts}.{advice}")
}
