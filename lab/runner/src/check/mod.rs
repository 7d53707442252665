//! Checks a lab without running it: each switch, and whether neighbours agree.

mod neighbors;

use std::collections::HashSet;
use std::sync::Arc;

use weir_config::Failure;
use weir_config::switch::check::derived::Derived;
use weir_config::switch::check::{Command, Concern, Report, Warning, gather, path_key};
use weir_config::yaml::Node;
use weir_sim::setup::Setup;
use weir_sim::topology::{Role, Topology};

use crate::plan::{Background, Lab, Mode, Purpose, Request};

pub fn report_for(document: Node, mode: Mode) -> Result<Report, Failure> {
    let are_set_alike = document.get("switches").is_none();
    let lab = Lab::plan("", document, &Request { mode, ..Request::default() }, Purpose::Check)?;
    let topology = lab.topology();

    let mut notes = lab.notes();
    for vertex in topology.nodes.values() {
        if let Role::Outside { interface } = &vertex.role {
            notes.push(format!(
                "`{interface}` is taken to be a veth with an MTU of 1500, unless its link says \
                 otherwise"
            ));
        }
    }
    let mut warnings = over_time(&lab);
    if are_set_alike {
        for warning in &mut warnings {
            set_on_all_switches(warning, topology);
        }
    }
    let commands = lab.traffic.commands.iter().map(|command| Command {
        name: command.name.clone(),
        host: topology.name(command.host).into(),
        run: command.script.clone(),
    });
    let switches = alike(topology, &lab.backgrounds[0]);
    Ok(Report { notes, switches, commands: commands.collect(), warnings })
}

/// The warnings at the start, and then those that each event brings.
fn over_time(lab: &Lab) -> Vec<Warning> {
    let (mut setups, mut said, mut warnings) = (HashSet::new(), HashSet::new(), Vec::new());
    for (index, stage) in lab.stages.iter().enumerate() {
        if !setups.insert(Arc::as_ptr(&stage.setup)) {
            continue;
        }
        for mut warning in at_one_moment(lab.topology(), &stage.setup, &lab.backgrounds[index]) {
            let key = (warning.concern, warning.places.first().cloned(), warning.problem.clone());
            if !said.insert((key, warning.class.clone())) {
                continue;
            }
            if index > 0 {
                warning.problem = format!("from {}, {}", stage.at, warning.problem);
                // A `--set` cannot fix this, since the event would override it.
                warning.set.clear();
            }
            warnings.push(warning);
        }
    }
    gather(warnings)
}

fn at_one_moment(topology: &Topology, setup: &Setup, background: &Background) -> Vec<Warning> {
    let mut warnings = neighbors::warnings(topology, setup, background);
    for (switch, review) in background.reviews.iter().enumerate() {
        // Inside a lab there is no need to guess at the neighbour's watchdog.
        let faces_outside = |port: &String| {
            topology.nodes.get(port).is_some_and(|peer| matches!(peer.role, Role::Outside { .. }))
        };
        let own = review.warnings.iter().filter(|warning| {
            warning.concern != Concern::WatchdogTrips || warning.places.iter().any(faces_outside)
        });
        warnings.extend(own.map(|warning| on_switch(topology.name(switch), warning.clone())));
    }
    warnings
}

/// Puts a switch's own places and settings in the lab's terms.
fn on_switch(switch: &str, mut warning: Warning) -> Warning {
    warning.places = warning.places.iter().map(|port| format!("{switch}:{port}")).collect();
    warning.set =
        warning.set.iter().map(|setting| format!("{}{setting}", settings_of(switch))).collect();
    if warning.places.is_empty() { warning.at(switch) } else { warning }
}

fn settings_of(switch: &str) -> String {
    format!("switches.{}.", path_key(switch))
}

/// Where every switch needs the same setting, one under `switch` does for them all.
fn set_on_all_switches(warning: &mut Warning, topology: &Topology) {
    let prefixes: Vec<_> =
        topology.switches().map(|switch| settings_of(topology.name(switch))).collect();
    let on_first = warning.set.iter().filter_map(|setting| setting.strip_prefix(prefixes.first()?));
    let everywhere = |setting: &str| {
        prefixes.iter().map(|prefix| format!("{prefix}{setting}")).collect::<Vec<_>>()
    };
    let common = on_first
        .filter(|setting| everywhere(setting).iter().all(|each| warning.set.contains(each)));
    for setting in common.map(String::from).collect::<Vec<_>>() {
        let replaced: HashSet<_> = everywhere(&setting).into_iter().collect();
        warning.set.retain(|setting| !replaced.contains(setting));
        warning.set.insert(format!("switch.{setting}"));
    }
}

fn alike(topology: &Topology, background: &Background) -> Vec<Derived> {
    let mut groups = Vec::<Derived>::new();
    for (switch, review) in background.reviews.iter().enumerate() {
        let name = topology.name(switch).to_owned();
        match groups.iter_mut().find(|group| group.is_like(&review.derived)) {
            Some(group) => group.names.push(name),
            None => groups.push(Derived { names: vec![name], ..review.derived.clone() }),
        }
    }
    groups
}
