//! `weir lab up`, `exec`, `link` and `down`

use std::ffi::OsString;
use std::fs;
use std::io::{BufRead, BufReader, ErrorKind};
use std::ops::ControlFlow;
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::Ordering;

use serde_json::json;
use weir_api::Client;
use weir_config::Failure;
use weir_runner::run::wire::standing::{self, Namespaces, RESULTS, SUMMARY, Standing};
use weir_runner::{Mode, Source};

use super::{Outcome, listen, signals};
use crate::arguments::lab::{LabLink, LabUp};
use crate::commands::lab;
use crate::print;

/// What the lab's process says to `up` once the lab stands.
const STANDS: &str = "the lab stands";

pub(super) fn up(arguments: &LabUp) -> Outcome {
    let request = lab::request(&arguments.choice, Mode::Standing);
    let (name, document) = request.read()?;
    let source = Source::new(&name, document, &request)?;
    let standing = Standing::named(arguments.name.as_deref().unwrap_or(&name))?;
    if arguments.foreground || arguments.detached {
        return serve(source, &standing, arguments);
    }
    let failed = |cause| Failure::Machine(format!("cannot start the lab's process: {cause}"));
    let mut command = Command::new(std::env::current_exe().map_err(failed)?);
    command.args(["lab", "up", "--detached"]).args(std::env::args_os().skip(3));
    let mut child = command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(failed)?;
    let lines = child
        .stderr
        .take()
        .into_iter()
        .flat_map(|pipe| BufReader::new(pipe).lines().map_while(Result::ok));
    for line in lines {
        match standing.namespaces().filter(|_| line == STANDS) {
            Some(namespaces) => return Ok(announce(&standing, &namespaces, arguments.json)),
            None => print::note(line),
        }
    }
    Ok(ExitCode::from(standing::exit_status(child.wait().map_err(failed)?).clamp(1, 3) as u8))
}

fn announce(standing: &Standing, namespaces: &Namespaces, json: bool) -> ExitCode {
    if json {
        let hosts = &namespaces.descriptions;
        print::json(&json!({"name": standing.name(), "socket": standing.socket(), "hosts": hosts}));
    } else {
        let hosts = print::table(
            ["Host", "Addresses", "MAC"],
            namespaces.descriptions.iter().map(|host| {
                let name = format!("{}{}", host.name, if host.raw { " (raw)" } else { "" });
                let addresses = Vec::from_iter(host.addresses.iter().map(ToString::to_string));
                [name, addresses.join("  "), host.mac.clone()]
            }),
        );
        let advice =
            "`weir lab exec HOST -- PROGRAM` runs a program, and `weir lab down` removes the lab";
        print::line(print::paragraphs([
            hosts,
            format!("ready: the lab `{}` is up; {advice}", standing.name()),
        ]));
    }
    ExitCode::SUCCESS
}

fn serve(source: Source, standing: &Standing, arguments: &LabUp) -> Outcome {
    if arguments.detached {
        standing::detach();
    }
    let (is_stopped, lock) = (signals::flag()?, standing.lock()?);
    for name in [SUMMARY, RESULTS] {
        let _ = fs::remove_file(standing.file(name));
    }
    let (tcp, about_tcp) = listen::open(&arguments.listening)?.unzip();
    let ready = |namespaces: &Namespaces| {
        if let Some(about_tcp) = about_tcp {
            print::note(about_tcp);
        }
        if arguments.detached {
            print::note(STANDS)
        } else {
            _ = announce(standing, namespaces, arguments.json)
        }
    };
    let observer = &mut |_| {
        if is_stopped.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    let results = weir_ui::wire::serve_lab((standing, &lock), source, tcp, ready, observer)
        .inspect_err(|_| _ = standing.remove())?;

    let summary = print::lab::report(&results, false);
    if arguments.detached {
        let _ = fs::write(standing.file(SUMMARY), summary);
        if let Ok(text) = serde_json::to_string_pretty(&results) {
            let _ = fs::write(standing.file(RESULTS), text);
        }
    } else {
        if arguments.json {
            print::json(&results)
        } else {
            print::line(format_args!("\n{summary}"))
        }
        standing.remove()?;
    }
    Ok(ExitCode::SUCCESS)
}

fn not_up() -> Failure {
    Failure::Run("no such lab is up; start one with `weir lab up LAB`".into())
}

/// For the lab of this name, or else the only one.
pub(super) fn client(name: Option<&str>) -> Result<Client, Failure> {
    Client::new(Some(&Standing::find(name)?.filter(Standing::is_up).ok_or_else(not_up)?.socket()))
}

pub(super) fn link(LabLink { name, state, a, b }: &LabLink) -> Outcome {
    client(name.as_deref())?.set_link([a, b], state)?;
    print::line(format_args!("the link between {a} and {b} is {state}"));
    Ok(ExitCode::SUCCESS)
}

pub(super) fn exec(name: Option<&str>, host: &str, words: &[OsString]) -> Outcome {
    let standing = Standing::find(name)?.ok_or_else(not_up)?;
    let words = words.strip_prefix(&["--".into()]).filter(|rest| !rest.is_empty()).unwrap_or(words);
    let mut signals = signals::Relay::new()?;
    match standing.spawn(host, Command::new(&words[0]).args(&words[1..]))? {
        Ok(child) => Ok(ExitCode::from(standing::exit_status(signals.wait_for(child)?) as u8)),
        Err(cause) => {
            print::note(format_args!("error: cannot run {}: {cause}", words[0].display()));
            Ok(ExitCode::from(if cause.kind() == ErrorKind::NotFound { 127 } else { 126 }))
        }
    }
}

/// Succeeds when there is nothing to do, so that a script's clean-up can always call it.
pub(super) fn down(name: Option<&str>, json: bool) -> Outcome {
    let Some(standing) = Standing::find(name)? else {
        print::note("no such lab is up");
        return Ok(ExitCode::SUCCESS);
    };
    standing.stop()?;
    match fs::read_to_string(standing.file(if json { RESULTS } else { SUMMARY })) {
        Ok(text) => print::line(text),
        Err(_) => {
            print::note(format_args!("the lab `{}` is gone, and left no counters", standing.name()))
        }
    }
    standing.remove().map(|()| ExitCode::SUCCESS)
}
