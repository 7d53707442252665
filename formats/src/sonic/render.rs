//! Writes the document: what most ports have is said once, and a port has only its differences.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::port::{ImportedClass, ImportedPort};
use super::settings::{SERVICE, Settings};
use super::wiring::Wiring;
use crate::notes::{list, runs};
use crate::tally::most_common;

/// What Weir has where nothing is written.
const UNWRITTEN: [(&str, &str); 6] = [
    ("lossless", "false"),
    ("reserved", "0B"),
    ("resume_floor", "0B"),
    ("ecn", "off"),
    ("trust", "dscp"),
    ("obey_pfc", "lossless"),
];

/// A class of the whole switch.
struct SwitchClass {
    name: String,
    priority: u16,
    /// One for each port.
    on_ports: Vec<Settings>,
    common: Settings,
}

pub(super) fn document(buffer: &Settings, ports: &[ImportedPort], wiring: &Wiring) -> String {
    // A lab that takes this file as its profile gets only what is common, so ports with PFC decide.
    let has_pfc = ports.iter().any(ImportedPort::has_pfc);
    let voters: Vec<_> = (0..ports.len()).filter(|&at| !has_pfc || ports[at].has_pfc()).collect();
    let classes = classes(ports, &voters);
    let watchdog = most_common(classes.iter().filter_map(|class| class.common.get("watchdog")));
    let watchdog = watchdog.map_or("off", String::as_str);
    let links: Vec<_> = ports.iter().map(link_settings).collect();
    let common_link = common(&voters.iter().map(|&at| &links[at]).collect::<Vec<_>>());

    let mut yaml = String::from("# Imported from SONiC.\n");
    if let Some(name) = &wiring.name {
        yaml += &format!("name: {}\n", quoted(name));
    }
    yaml += "profile: none\nqueueing: output_fifo\nbuffer:\n";
    yaml += &block(buffer, "  ");
    yaml += &format!("watchdog: {watchdog}\nclasses:\n");
    for class in &classes {
        let mut own = class.common.clone();
        own.retain(|key, value| *key != "watchdog" || value != watchdog);
        yaml += &format!("  {}:\n    priority: {}\n", class.name, class.priority);
        yaml += &block(&own, "    ");
    }
    yaml += "port_defaults:\n";
    yaml += &block(&common_link, "  ");

    let (mut variants, mut lines) = (IndexSet::new(), String::new());
    for (at, port) in ports.iter().enumerate() {
        let mut own = differences(&links[at], &common_link);
        own.push(format!("mtu: {}", port.link.mtu));
        own.extend(wiring.ports[at].iter().cloned());
        let changes = classes.iter().filter_map(|class| {
            let changed = differences(&class.on_ports[at], &class.common);
            (!changed.is_empty()).then(|| format!("    {}: {{ {} }}\n", class.name, list(changed)))
        });
        let changes: String = changes.collect();
        if !changes.is_empty() {
            own.push(format!("classes: *variant{}", variants.insert_full(changes).0 + 1));
        }
        lines += &format!("  {}: {{ {} }}\n", quoted(&port.link.name), list(own));
    }
    if !variants.is_empty() {
        yaml += "x-variants:   # how the classes differ on some ports\n";
    }
    for (number, changes) in (1..).zip(&variants) {
        yaml += &format!("  - &variant{number}\n{changes}");
    }
    yaml + "ports:   # each has its own mtu, so that as a lab's profile this leaves it to the \
         links\n"
        + &lines
        + &section("lags", &wiring.lags)
        + &section("gateways", &wiring.gateways)
        + &section("routes", &wiring.routes)
}

fn section(key: &str, entries: &[String]) -> String {
    let lines: String = entries.iter().map(|entry| format!("  {entry}\n")).collect();
    if lines.is_empty() { lines } else { format!("{key}:\n{lines}") }
}

fn classes(ports: &[ImportedPort], voters: &[usize]) -> Vec<SwitchClass> {
    let all = || ports.iter().flat_map(|port| &port.classes);
    let markings =
        voters.iter().flat_map(|&at| &ports[at].classes).filter(|(_, class)| !class.lane.lossless);
    let markings = markings.flat_map(|(&priority, class)| {
        std::iter::repeat_n(priority, class.lane.dscp.len() + class.lane.pcp.len())
    });
    let priorities: BTreeSet<_> = all().map(|(&priority, _)| priority).collect();
    let default = most_common(markings).or(priorities.first().copied());
    let uses_dscp = all().any(|(_, class)| !class.lane.dscp.is_empty());
    let uses_pcp = all().any(|(_, class)| !class.lane.pcp.is_empty());

    let on_port = |priority: u16, class: Option<&ImportedClass>| {
        let mut settings = Settings::new();
        if Some(priority) != default {
            let (dscp, pcp) =
                class.map_or((&[][..], &[][..]), |class| (&class.lane.dscp, &class.lane.pcp));
            let dscp = uses_dscp.then(|| format!("dscp: [{}]", ranges(dscp)));
            let pcp = uses_pcp.then(|| format!("pcp: [{}]", ranges(pcp)));
            settings.insert("match", format!("{{ {} }}", list(dscp.into_iter().chain(pcp))));
        }
        settings.extend(class.into_iter().flat_map(|class| class.settings.clone()));
        settings
    };
    let mut has_roce = false;
    let classes = priorities.into_iter().map(|priority| {
        let on_ports: Vec<_> =
            ports.iter().map(|port| on_port(priority, port.classes.get(&priority))).collect();
        let common = common(&voters.iter().map(|&at| &on_ports[at]).collect::<Vec<_>>());
        let is_lossless = common.get("lossless").is_some_and(|value| value == "true");
        let name = if Some(priority) == default {
            "default".into()
        } else if is_lossless && !std::mem::replace(&mut has_roce, true) {
            // A lab's hosts send in the class of this name.
            "roce".into()
        } else {
            format!("priority{priority}")
        };
        SwitchClass { name, priority, on_ports, common }
    });
    classes.collect()
}

fn link_settings(port: &ImportedPort) -> Settings {
    let link = &port.link;
    let speed = match link.megabits {
        megabits if megabits.is_multiple_of(1000) => format!("{}G", megabits / 1000),
        megabits => format!("{megabits}M"),
    };
    Settings::from([
        ("speed", speed),
        ("cable", format!("{}m", link.metres)),
        ("reaction", format!("{}ns", link.reaction_nanos())),
        ("burst", "0B".into()),
        ("trust", if port.trusts_pcp { "pcp" } else { "dscp" }.into()),
        ("obey_pfc", if link.obeys_all_priorities { "all" } else { "lossless" }.into()),
    ])
}

/// The settings that most have. They are taken whole, so that they make sense together.
fn common(all: &[&Settings]) -> Settings {
    let pairs = most_common(all.iter().map(|settings| settings.iter().collect::<Vec<_>>()));
    pairs.into_iter().flatten().map(|(key, value)| (*key, value.clone())).collect()
}

fn is_unwritten(key: &str, value: &str) -> bool {
    UNWRITTEN.contains(&(key, value))
}

fn pair(key: &str, value: &str) -> String {
    if key == SERVICE { value.into() } else { format!("{key}: {value}") }
}

fn block(settings: &Settings, indent: &str) -> String {
    let written = settings.iter().filter(|(key, value)| !is_unwritten(key, value));
    written.map(|(key, value)| format!("{indent}{}\n", pair(key, value))).collect()
}

fn differences(own: &Settings, common: &Settings) -> Vec<String> {
    let differing = own.iter().filter(|&(key, value)| {
        common.get(key).map_or(!is_unwritten(key, value), |usual| usual != value)
    });
    differing.map(|(key, value)| pair(key, value)).collect()
}

pub(super) fn ranges(numbers: &[u16]) -> String {
    list(runs(numbers.iter().copied()))
}

/// Only a word that ends in a digit goes bare: YAML reads none of those as anything but text.
pub(super) fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.ends_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric());
    if is_plain { name.into() } else { serde_json::Value::from(name).to_string() }
}
