//! Turns an experiment of the HPCC family of ns-3 simulators into a lab.
//!
//! Like those simulators, it reads as many rows as a file declares and leaves the rest.

mod config;
mod flows;
mod hosts;
mod switches;
#[cfg(test)]
mod tests;
mod topology;

use std::path::PathBuf;

use config::Config;
pub use flows::FlowFormat;
use flows::Flows;
use topology::Network;
use weir_config::Failure;
use weir_config::yaml::Node;
use weir_pipeline::units::Duration;
use weir_runner::Lab;

use crate::Import;
use crate::rows::{Rows, exactly, read};

/// The files of one experiment. Those that are not given are taken from `config`.
pub struct Experiment {
    pub topology: Option<PathBuf>,
    pub flows: Option<PathBuf>,
    pub config: Option<PathBuf>,
    /// Without it, the rows must show which one the flow file has.
    pub format: Option<FlowFormat>,
}

pub fn import(experiment: &Experiment) -> Result<Import, Failure> {
    let config = experiment.config.as_deref().map(read).transpose()?;
    let config = config.as_ref().map(|(name, text)| Config::new(Rows::new(name, text)));
    let file = |given: &Option<PathBuf>, key| {
        let named = config.as_ref().and_then(|config| config.file(key));
        given.clone().or(named).as_deref().map(read).transpose()
    };
    let (topology, flows) =
        (file(&experiment.topology, "TOPOLOGY_FILE")?, file(&experiment.flows, "FLOW_FILE")?);
    let topology = topology.ok_or_else(|| {
        Failure::Input("name a topology file, since the config has no TOPOLOGY_FILE".into())
    })?;
    convert(
        Rows::new(&topology.0, &topology.1),
        flows.as_ref().map(|(name, text)| Rows::new(name, text)),
        (config.as_ref(), experiment.format),
    )
}

fn convert(
    topology: Rows,
    flows: Option<Rows>,
    settings: (Option<&Config>, Option<FlowFormat>),
) -> Result<Import, Failure> {
    let import = lab(topology, flows, settings).map_err(Failure::Input)?;
    Lab::draft(Node::from_text("the imported lab", &import.yaml)?, &[])?;
    Ok(import)
}

fn lab(
    topology: Rows,
    flows: Option<Rows>,
    (config, format): (Option<&Config>, Option<FlowFormat>),
) -> Result<Import, String> {
    let mut notes = Vec::new();
    let network = Network::read(topology, &mut notes)?;
    let flows =
        flows.map(|rows| Flows::read(rows, format, &network, &mut notes)).transpose()?.flatten();
    let origin = flows.as_ref().map(|flows| flows.origin).unwrap_or_default();
    let mut yaml = network.yaml();
    let Some(config) = config else {
        yaml +=
            "switch: { queueing: output_fifo }\nhost: { congestion_control: none }   # or dcqcn\n";
        yaml += &flows.map(|flows| flows.yaml()).transpose()?.unwrap_or_default();
        notes.push(
            "without --config, the lab has the `roce` profile, a path MTU of 1024 and no \
             congestion control"
                .into(),
        );
        return Ok(Import { yaml, notes });
    };
    let hosts = hosts::read(config, &network, &mut notes)?;
    yaml += &format!("link: {{ overhead: {}B{} }}\n", hosts.overhead, switches::loss(config)?);
    yaml += &switches::yaml(config, &network)?;
    yaml += &hosts.yaml;
    if let Some(flows) = flows {
        yaml += &flows.by_name(hosts.payload, &hosts.traffic_keys)?;
    }
    yaml += &schedule(config, &network, origin)?;
    config.note_the_rest(&mut notes);
    Ok(Import { yaml, notes })
}

/// When the link fails and when the run ends, counted from `origin`.
fn schedule(config: &Config, network: &Network, origin: Duration) -> Result<String, String> {
    const FAILURES_FROM: Duration = Duration::from_millis(2000);
    let mut yaml = String::new();
    if let Some(row) = config.row("LINK_DOWN") {
        row.require(4..=usize::MAX, "LINK_DOWN microseconds a b")?;
        if row.count(1)? > 0 {
            let at = FAILURES_FROM + Duration(row.count(1)?.saturating_mul(1_000_000));
            let [a, b] = [network.name(row, 2)?, network.name(row, 3)?];
            let at = exactly(Duration(at.0.saturating_sub(origin.0)));
            yaml += &format!("events:\n  - {{ at: {at}, link_down: [{a}, {b}] }}\n");
        }
    }
    let stop = config.time("SIMULATOR_STOP_TIME", "s")?.unwrap_or(Duration::from_millis(3010));
    match stop.0.checked_sub(origin.0) {
        Some(length @ 1..) => Ok(yaml + &format!("duration: {}\n", exactly(Duration(length)))),
        _ => Err(config.error(
            "SIMULATOR_STOP_TIME",
            format_args!("it stops at {stop}, before its first flow at {origin}"),
        )),
    }
}
