//! `weir run`

use std::os::fd::AsFd;
use std::path::Path;
use std::process::ExitCode;

use weir_control::Failure;
use weir_control::daemon::Daemon;
use weir_control::socket::Socket;
use weir_control::switch::{SwitchConfig, ports_named};
use weir_control::yaml::Node;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::PortId;

use super::Outcome;
use crate::arguments::{Run, Serving};
use crate::{print, signals};

pub(super) fn run(arguments: &Run) -> Outcome {
    let config = read_config(arguments)?;
    let interfaces: Vec<_> = config.interface_names().collect();
    let snapshot =
        serve(|| Daemon::start(&config, arguments.serving.force), &interfaces, &arguments.serving)?;
    if arguments.serving.json {
        print::json(&snapshot);
    } else {
        print::line(format_args!("\n{}", print::switch::summary(&snapshot)));
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs what `start` makes until a signal comes, and returns what it counted.
pub(super) fn serve(
    start: impl FnOnce() -> Result<Daemon, Failure>,
    interfaces: &[&str],
    arguments: &Serving,
) -> Result<Snapshot, Failure> {
    let stop = signals::socket()?;
    let mut daemon = start()?;
    let socket = match &arguments.socket {
        Some(path) => Some(Socket::bind(path)?),
        None => {
            Socket::bind_default(interfaces[0]).inspect_err(|failure| log::warn!("{failure}")).ok()
        }
    };

    let ports = PortId::range(daemon.settings().ports.len());
    let modes: Vec<_> = ports.map(|port| daemon.mode(port).to_string()).collect();
    let banner = format!(
        "{}\n\nready: {} ports, {} of frame memory; Ctrl-C stops it",
        print::switch::ports(daemon.settings(), interfaces.iter().copied(), &modes),
        modes.len(),
        daemon.memory(),
    );
    // With --json, standard output carries nothing else.
    if arguments.json {
        print::note(banner)
    } else {
        print::line(banner)
    }

    daemon.serve(socket.as_ref(), stop.as_fd())?;
    daemon.snapshot()
}

fn read_config(arguments: &Run) -> Result<SwitchConfig, Failure> {
    let is_file =
        |word: &str| word.contains('/') || word.ends_with(".yaml") || word.ends_with(".yml");
    let document = match &arguments.what[..] {
        [file] if is_file(file) || Path::new(file).is_file() => Node::from_file(Path::new(file))?,
        names if names.iter().any(|name| is_file(name)) => {
            return Err(Failure::Input("give either one file or the names of interfaces".into()));
        }
        names => ports_named(names)?,
    };
    let overrides =
        arguments.serving.set.iter().map(|assignment| Node::from_assignment(assignment));
    let layers = std::iter::once(Ok(document)).chain(overrides).collect::<Result<Vec<_>, _>>()?;
    Ok(SwitchConfig::from_layers(layers)?)
}
