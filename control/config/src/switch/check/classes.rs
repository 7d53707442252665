//! Faults in how frames are sorted into classes, and in how classes share a port.

use std::collections::BTreeSet;

use weir_pipeline::settings::Service;
use weir_quantity::Ranges;

use super::subject::{CheckedClass, Subject};
use super::{Concern, Warning, list_numbers};
use crate::switch::class::{DEFAULT_CLASS, DEFAULT_WEIGHT};
use crate::switch::port::Trust;

/// From CS6 up, markings are for CNPs and routing protocols, which send too little to starve
/// others.
const FIRST_CONTROL_DSCP: u16 = 48;
const FIRST_CONTROL_PCP: u16 = 6;

pub(super) fn warnings(switch: &Subject) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for class in switch.classes() {
        for higher in class.port.classes().filter(|other| other.priority > class.priority) {
            warnings.extend(overlap(class, higher, "dscp", dscps));
            warnings.extend(overlap(class, higher, "pcp", pcps));
            warnings.extend(roce_overlap(class, higher));
        }
        warnings.extend(unreachable(class));
        warnings.extend(strict_starves(class));
    }
    warnings
}

fn dscps(class: CheckedClass) -> BTreeSet<u16> {
    Ranges::flatten(&class.file.matches.dscp).collect()
}

fn pcps(class: CheckedClass) -> BTreeSet<u16> {
    Ranges::flatten(&class.file.matches.pcp).collect()
}

fn overlap(
    lower: CheckedClass,
    higher: CheckedClass,
    key: &str,
    claims: fn(CheckedClass) -> BTreeSet<u16>,
) -> Option<Warning> {
    let list = |numbers: BTreeSet<u16>| list_numbers(&Vec::from_iter(numbers));
    let both = &claims(lower) & &claims(higher);
    if both.is_empty() {
        return None;
    }
    // The wider claim is the likelier to have swept up the other's by accident.
    let wider = if claims(higher).len() > claims(lower).len() { higher } else { lower };
    let rest = format!("[{}]", list(&claims(wider) - &both));
    let problem = format!(
        "`{}` also matches {} {}, and gets those frames because its priority is higher",
        higher.settings.name,
        key.to_uppercase(),
        list(both),
    );
    let warning = lower.warn(Concern::ClassesOverlap, problem, "give each marking to one class");
    Some(warning.setting(wider.assign(&format!("match.{key}"), rest)))
}

fn roce_overlap(lower: CheckedClass, higher: CheckedClass) -> Option<Warning> {
    (lower.file.matches.roce && higher.file.matches.roce).then(|| {
        let problem = format!(
            "`{}` also has `roce: true`, and gets those frames because its priority is higher",
            higher.settings.name
        );
        lower
            .warn(Concern::ClassesOverlap, problem, "give unmarked RoCE to one class")
            .setting(lower.assign("match.roce", false))
    })
}

fn unreachable(class: CheckedClass) -> Option<Warning> {
    let matches = &class.file.matches;
    if !class.settings.lossless || matches.roce || class.settings.name == DEFAULT_CLASS {
        return None;
    }
    let (trusted, other) =
        match (class.port.file.trust, matches.dscp.is_empty(), matches.pcp.is_empty()) {
            (Trust::Dscp, true, false) => ("dscp", "pcp"),
            (Trust::Pcp, false, true) => ("pcp", "dscp"),
            _ => return None,
        };
    let problem = format!(
        "the class matches only by `{other}` and the port trusts `{trusted}`, so no IP frame, \
         RoCEv2 included, lands in it"
    );
    let fix = format!("add `match.{trusted}` to the class, or change what the port trusts");
    Some(
        class
            .warn(Concern::ClassUnreachable, problem, fix)
            .setting(class.port.assign("trust", other)),
    )
}

fn strict_starves(class: CheckedClass) -> Option<Warning> {
    if class.settings.service != Service::Strict {
        return None;
    }
    let takes_trims =
        class.port.settings.trimming.is_some_and(|trimming| trimming.priority == class.priority);
    let carries_data = class.settings.lossless
        || class.settings.name == DEFAULT_CLASS
        || takes_trims
        || class.file.matches.roce
        || dscps(class).first().is_some_and(|&dscp| dscp < FIRST_CONTROL_DSCP)
        || pcps(class).first().is_some_and(|&pcp| pcp < FIRST_CONTROL_PCP);
    let behind = class.port.classes().filter(|other| {
        other.settings.service != Service::Strict || other.priority < class.priority
    });
    let behind: Vec<_> = behind.map(|other| format!("`{}`", other.settings.name)).collect();
    (carries_data && !behind.is_empty()).then(|| {
        let load = if takes_trims { "trimmed frames" } else { "data" };
        let problem = format!(
            "the class is strict and carries {load}, so while it fills the port nothing is sent \
             for {}",
            behind.join(", ")
        );
        class
            .warn(Concern::StrictStarves, problem, "give it a weight instead")
            .setting(class.assign("weight", DEFAULT_WEIGHT))
    })
}
