//! What a switch's settings come to, and what is unwise in them. `docs/check.md` lists the
//! warnings.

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

use derived::Derived;
use subject::Subject;
pub(crate) use warning::round_down;
pub use warning::{
    Concern, Warning, by_remark, gather, list_names, list_numbers, path_key, round_up,
};
use weir_pipeline::wire::ethernet::Mac;

use super::{Clock, Interface, Platform, SwitchConfig, ports_named};
use crate::yaml::{Error, Node, Value};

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
        Self::on(Platform::ASSUMED, config, clock, interfaces)
    }

    fn on(
        platform: Platform,
        config: &SwitchConfig,
        clock: Clock,
        interfaces: &[Interface],
    ) -> Result<Self, Error> {
        let subject = Subject::new(config, platform, clock, interfaces)?;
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
    platform: Platform,
    clock: Clock,
    interfaces: &[Interface],
) -> Result<Vec<Warning>, Error> {
    Ok(gather(Review::on(platform, config, clock, interfaces)?.warnings))
}

/// All that `weir check` says of a switch or a lab.
#[derive(Debug, serde::Serialize)]
pub struct Report {
    /// What had to be assumed, and other remarks.
    pub notes: Vec<String>,
    /// One entry for all the switches that are alike.
    pub switches: Vec<Derived>,
    /// What running it would hand to a shell.
    pub commands: Vec<Command>,
    pub warnings: Vec<Warning>,
}

#[derive(Debug, serde::Serialize)]
pub struct Command {
    pub name: String,
    pub host: String,
    pub run: String,
}

/// Checks a switch's documents, each overriding the ones before. `survey` tells what the switch
/// would find on this machine, if its interfaces are here.
pub fn report(
    mut layers: Vec<Node>,
    survey: impl FnOnce(&SwitchConfig) -> Option<(Platform, Vec<Interface>)>,
) -> Result<Report, Error> {
    let mut notes = Vec::new();
    // An empty file is more likely a failed export than a profile.
    let is_empty = layers.first().is_none_or(|file| matches!(file.value, Value::Empty));
    if !is_empty && layers.iter().all(|layer| layer.get("ports").is_none()) {
        layers.insert(0, ports_named(&ASSUMED_PORTS.map(String::from))?);
        notes.push(format!("it has no ports, so two are assumed: {}", ASSUMED_PORTS.join(" and ")));
    }
    let config = SwitchConfig::from_layers(layers)?;
    let found = if notes.is_empty() { survey(&config) } else { None };
    notes.push(match found {
        Some(_) => {
            "its interfaces are on this machine, and are taken as `weir run` would find them".into()
        }
        None => assumptions(&config),
    });
    let assumed = vec![Interface::assumed(Mac::default()); config.file.ports.len()];
    let (platform, interfaces) = found.unwrap_or((Platform::ASSUMED, assumed));
    let review = Review::on(platform, &config, Clock::Real, &interfaces)?;
    let (switches, warnings) = (vec![review.derived], gather(review.warnings));
    Ok(Report { notes, switches, commands: Vec::new(), warnings })
}

fn assumptions(config: &SwitchConfig) -> String {
    let (ports, mut assumed) = (&config.file.ports, vec!["one RX queue".to_owned()]);
    if ports.values().any(|port| port.speed.is_some() && port.link_speed.is_none()) {
        assumed.push("a link as fast as its `speed` where there is no `link_speed`".into());
    }
    if ports.values().any(|port| port.speed.is_none() && port.link_speed.is_none()) {
        assumed.push("1G where there is no `speed`".into());
    }
    if ports.values().any(|port| port.mtu.is_none()) {
        assumed.push(format!("{} where there is no `mtu`", Interface::assumed(Mac::default()).mtu));
    }
    format!("each interface is taken to have {}", assumed.join(", "))
}
