//! What a switch's settings come to, and what is unwise in them. `docs/check.md` lists the warnings.

mod buffer;
mod classes;
pub mod derived;
mod fill;
mod lossless;
mod pauses;
mod subject;
#[cfg(test)]
mod tests;
mod threads;
mod warning;

use weir_pipeline::wire::ethernet::Mac;

use super::{Clock, Interface, SwitchConfig, ports_named};
use crate::yaml::{Error, Node, Value};
use derived::Derived;
use subject::Subject;
pub use warning::{Concern, Warning, gather, list_names, list_numbers, path_key, round_up};

const ASSUMED_PORTS: [&str; 2] = ["p1", "p2"];

/// One switch's derived values, and its warnings for each port apart.
#[derive(Debug)]
pub struct Review {
    pub derived: Derived,
    pub warnings: Vec<Warning>,
}

impl Review {
    /// Fails where [`SwitchConfig::resolve`] does. `interfaces` are in port order.
    pub fn new(
        config: &SwitchConfig,
        clock: Clock,
        interfaces: &[Interface],
    ) -> Result<Self, Error> {
        let subject = Subject::new(config, clock, interfaces)?;
        let rules = [
            lossless::warnings,
            buffer::warnings,
            classes::warnings,
            pauses::warnings,
            threads::warnings,
        ];
        let warnings = rules.iter().flat_map(|rule| rule(&subject)).collect();
        Ok(Self { derived: Derived::new(&subject), warnings })
    }
}

/// What is unwise in these settings, with one warning for all the ports that share a fault.
pub fn warnings(
    config: &SwitchConfig,
    clock: Clock,
    interfaces: &[Interface],
) -> Result<Vec<Warning>, Error> {
    Ok(gather(Review::new(config, clock, interfaces)?.warnings))
}

/// All that `weir check` says of a switch or a lab.
#[derive(Debug, serde::Serialize)]
pub struct Report {
    /// What had to be assumed, and other remarks.
    pub notes: Vec<String>,
    /// One entry for all the switches that are alike.
    pub switches: Vec<Derived>,
    pub warnings: Vec<Warning>,
}

/// Checks a switch's documents, each overriding the ones before, without asking the machine.
pub fn report(mut layers: Vec<Node>) -> Result<Report, Error> {
    let mut notes = Vec::new();
    // An empty file is more likely a failed export than a profile.
    let is_empty = layers.first().is_none_or(|file| matches!(file.value, Value::Empty));
    if !is_empty && layers.iter().all(|layer| layer.get("ports").is_none()) {
        layers.insert(0, ports_named(&ASSUMED_PORTS.map(String::from))?);
        notes.push(format!("it has no ports, so two are assumed: {}", ASSUMED_PORTS.join(" and ")));
    }
    let config = SwitchConfig::from_layers(layers)?;
    let interface = Interface::assumed(Mac::default());
    let ports = &config.file.ports;
    let review = Review::new(&config, Clock::Real, &vec![interface; ports.len()])?;

    let mut assumed = vec!["one RX queue".to_owned()];
    if ports.values().any(|port| port.speed.is_none()) {
        assumed.push("1G where there is no `speed`".into());
    }
    if ports.values().any(|port| port.mtu.is_none()) {
        assumed.push(format!("{} where there is no `mtu`", interface.mtu));
    }
    notes.push(format!("each interface is taken to have {}", assumed.join(", ")));
    Ok(Report { notes, switches: vec![review.derived], warnings: gather(review.warnings) })
}
