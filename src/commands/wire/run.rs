//! `weir run`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use weir_api::socket::Socket;
use weir_api::{Endpoints, Reload};
use weir_config::Failure;
use weir_config::switch::{Document, ports_named};
use weir_config::yaml::Node;
use weir_daemon::daemon::Daemon;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::PortId;

use super::{Outcome, listen, signals};
use crate::arguments::{Run, Serving};
use crate::print;

pub(super) fn run(Run { what, serving }: &Run) -> Outcome {
    let (file, set) = (file_named(what)?, serving.set.clone());
    let document = document_named(what, &set)?;
    let reread = file.clone();
    // A saved file has what the overrides came to, and they must not undo a later change.
    let read = move |has_saved| {
        let file =
            reread.as_deref().ok_or_else(|| Failure::Input("this switch has no file".into()))?;
        with_overrides(Node::from_file(file)?, if has_saved { &[] } else { &set })
    };
    let reload = Reload { signal: signals::hang_ups()?, read: Box::new(read) };

    let interfaces: Vec<_> = document.config().interface_names().collect();
    let start = || {
        let mut daemon = Daemon::start(document.clone(), serving.force)?;
        daemon.set_file(file);
        Ok(daemon)
    };
    let snapshot = serve(start, &interfaces, serving, Some(reload))?;
    if serving.json {
        print::json(&snapshot);
    } else {
        print::line(format_args!("\n{}", super::tables::summary(&snapshot)));
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs what `start` makes until a signal comes, and returns what it counted.
pub(super) fn serve(
    start: impl FnOnce() -> Result<Daemon, Failure>,
    interfaces: &[&str],
    arguments: &Serving,
    reload: Option<Reload>,
) -> Result<Snapshot, Failure> {
    let stop = signals::socket(reload.is_none())?;
    let (tcp, about_tcp) = listen::open(&arguments.listening)?.unzip();
    let mut daemon = start()?;
    let socket = match &arguments.socket {
        Some(path) => Some(Socket::bind(path)?),
        None => {
            Socket::bind_default(interfaces[0]).inspect_err(|failure| log::warn!("{failure}")).ok()
        }
    };

    let ports = PortId::range(daemon.settings().ports.len());
    let modes: Vec<_> = ports.filter_map(|port| Some(daemon.mode(port)?.to_string())).collect();
    let banner = print::paragraphs([
        super::tables::ports(daemon.settings(), interfaces.iter().copied(), &modes),
        daemon.remarks().join("\n"),
        about_tcp.unwrap_or_default(),
        format!(
            "ready: {} ports, {} of frame memory; Ctrl-C stops it",
            modes.len(),
            daemon.memory()
        ),
    ]);
    // With --json, standard output carries nothing else.
    if arguments.json {
        print::note(banner)
    } else {
        print::line(banner)
    }

    let page = weir_ui::wire::watch_switch(&mut daemon);
    weir_api::serve(daemon, Endpoints { socket: socket.as_ref(), tcp, stop, reload }, page)?
        .totals()
}

/// The switch of one file, or of these interfaces.
pub(super) fn document_named(words: &[String], set: &[String]) -> Result<Document, Failure> {
    let tree = file_named(words)?.as_deref().map_or_else(|| ports_named(words), Node::from_file)?;
    with_overrides(tree, set)
}

fn file_named(words: &[String]) -> Result<Option<PathBuf>, Failure> {
    let is_file =
        |word: &str| word.contains('/') || word.ends_with(".yaml") || word.ends_with(".yml");
    match words {
        [file] if is_file(file) || Path::new(file).is_file() => Ok(Some(file.into())),
        names if names.iter().any(|name| is_file(name)) => {
            Err(Failure::Input("give either one file or the names of interfaces".into()))
        }
        _ => Ok(None),
    }
}

pub(super) fn with_overrides(tree: Node, assignments: &[String]) -> Result<Document, Failure> {
    let overrides = assignments.iter().map(|assignment| Node::from_assignment(assignment));
    Ok(Document::new(std::iter::once(Ok(tree)).chain(overrides).collect::<Result<_, _>>()?)?)
}
