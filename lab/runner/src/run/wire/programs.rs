//! The commands of a lab's `run:` entries, from their start to their exit status.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::thread::JoinHandle;

use tempfile::NamedTempFile;
use weir_config::Failure;
use weir_linux::host::{Namespace, ProcessSpace, User, spawn_in};
use weir_pipeline::units::Time;
use weir_sim::topology::Addresses;

use super::namespaces::{HostDescription, Namespaces, NodeNamespace, exit_status};
use crate::plan::{Command, Lab};
use crate::results::CommandOutcome;

/// How much of the end of a command's output is kept.
const KEPT_OUTPUT: u64 = 1 << 20;

enum State {
    Waiting,
    /// On another thread, since starting a program would stall the frames.
    Starting(JoinHandle<io::Result<Child>>),
    Running(Child),
    Ended(Option<i32>),
}

struct Program<'a> {
    command: &'a Command,
    output: File,
    state: State,
}

pub(super) struct Programs<'a> {
    lab: &'a Lab,
    programs: Vec<Program<'a>>,
    kernels: BTreeMap<usize, Namespace>,
    user: Option<User>,
    /// Dropping it kills every program.
    space: Option<ProcessSpace>,
    hosts_file: NamedTempFile,
}

fn failed(cause: io::Error) -> Failure {
    Failure::Machine(format!("cannot run the lab's commands: {cause}"))
}

/// An `/etc/hosts` that knows every host by its name, and each hosts' gateway that runs programs.
fn write_hosts_file(lab: &Lab) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::with_prefix("weir-hosts-")?;
    file.as_file().set_permissions(std::fs::Permissions::from_mode(0o644))?;
    writeln!(file, "127.0.0.1 localhost\n::1 localhost")?;
    for host in lab.topology().hosts() {
        let (name, [v4, v6]) = (lab.topology().name(host), lab.fixed.layout.addresses.host(host).0);
        writeln!(file, "{} {name}\n{} {name}-v6", v4.addr(), v6.addr())?;
    }
    for switch in lab.stages[0].setup.linux_switches() {
        if let Some(gateway) = lab.fixed.layout.gateways(switch).first() {
            writeln!(file, "{} {}", gateway.addr(), lab.topology().name(switch))?;
        }
    }
    Ok(file)
}

impl<'a> Programs<'a> {
    pub(super) fn new(
        lab: &'a Lab,
        kernels: BTreeMap<usize, Namespace>,
        user: Option<User>,
    ) -> Result<Self, Failure> {
        let program =
            |command| Ok(Program { command, output: tempfile::tempfile()?, state: State::Waiting });
        Ok(Self {
            lab,
            programs: lab
                .traffic
                .commands
                .iter()
                .map(program)
                .collect::<io::Result<_>>()
                .map_err(failed)?,
            space: (!kernels.is_empty()).then(ProcessSpace::new).transpose()?,
            kernels,
            user,
            hosts_file: write_hosts_file(lab).map_err(failed)?,
        })
    }

    /// How another process can start programs on the nodes.
    pub(super) fn namespaces(&self) -> Namespaces {
        let topology = self.lab.topology();
        let host = |(&host, _): (&usize, _)| HostDescription {
            name: topology.name(host).into(),
            addresses: self.lab.fixed.layout.addresses.host(host).0.map(|own| own.addr()).into(),
            mac: Addresses::mac(host).to_string(),
            gateway_mac: Addresses::mac(topology.uplink(host).node).to_string(),
            raw: self.lab.fixed.raw_hosts.contains(&host),
        };
        let network = |(&node, kernel): (&usize, &Namespace)| NodeNamespace {
            name: topology.name(node).into(),
            descriptor: kernel.as_fd().as_raw_fd(),
        };
        let hosts = self.kernels.iter().filter(|(node, _)| !topology.is_switch(**node));
        Namespaces {
            process: std::process::id(),
            process_space: self.space.as_ref().map_or(-1, |space| space.namespace().as_raw_fd()),
            hosts_file: self.hosts_file.path().into(),
            networks: self.kernels.iter().map(network).collect(),
            descriptions: hosts.map(host).collect(),
        }
    }

    /// Starts the commands that are due, and notes those that have ended.
    pub(super) fn attend(&mut self, now: Time) -> Result<(), Failure> {
        for index in 0..self.programs.len() {
            let next = match std::mem::replace(&mut self.programs[index].state, State::Ended(None))
            {
                State::Waiting if Time::ZERO + self.programs[index].command.start <= now => {
                    self.start(&self.programs[index]).map(State::Starting)
                }
                State::Starting(thread) if thread.is_finished() => {
                    started(thread).map(State::Running)
                }
                State::Running(mut child) => child.try_wait().map(|status| {
                    status.map_or(State::Running(child), |status| {
                        State::Ended(Some(exit_status(status)))
                    })
                }),
                unchanged => Ok(unchanged),
            };
            self.programs[index].state = next.map_err(failed)?;
        }
        Ok(())
    }

    fn start(&self, program: &Program) -> io::Result<JoinHandle<io::Result<Child>>> {
        let mut shell = std::process::Command::new("sh");
        shell
            .args(["-c", &program.command.script])
            .env("WEIR_HOST", self.lab.topology().name(program.command.host));
        // Its own group, so that Ctrl-C ends the lab and the lab ends it.
        shell
            .stdin(Stdio::null())
            .stdout(program.output.try_clone()?)
            .stderr(program.output.try_clone()?)
            .process_group(0);
        let network = self.kernels[&program.command.host].as_fd().try_clone_to_owned()?;
        let processes =
            self.space.as_ref().ok_or(io::ErrorKind::NotFound)?.namespace().try_clone()?;
        let (hosts_file, user) = (self.hosts_file.path().to_owned(), self.user.clone());
        std::thread::Builder::new()
            .spawn(move || spawn_in(network, processes, &hosts_file, user.as_ref(), &mut shell))
    }

    /// Whether a command that the lab waits for has yet to end.
    pub(super) fn has_work(&self) -> bool {
        self.programs.iter().any(|program| {
            !program.command.is_background && !matches!(program.state, State::Ended(_))
        })
    }

    /// Kills what still runs. Such a command has no exit status.
    pub(super) fn end(&mut self) -> Vec<CommandOutcome> {
        self.space = None;
        let outcome = |Program { output, state, .. }| {
            let has_started = !matches!(state, State::Waiting);
            let exit_status = match state {
                State::Waiting => None,
                State::Starting(thread) => started(thread)
                    .and_then(|mut child| child.wait())
                    .ok()
                    .and_then(|status| status.code()),
                State::Running(mut child) => child.wait().ok().and_then(|status| status.code()),
                State::Ended(status) => status,
            };
            CommandOutcome {
                exit_status,
                has_started,
                output: tail(&output).unwrap_or_else(|cause| format!("unreadable: {cause}")),
            }
        };
        self.programs.drain(..).map(outcome).collect()
    }
}

fn started(thread: JoinHandle<io::Result<Child>>) -> io::Result<Child> {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn tail(file: &File) -> io::Result<String> {
    let length = file.metadata()?.len();
    let mut bytes = vec![0; length.min(KEPT_OUTPUT) as usize];
    file.read_exact_at(&mut bytes, length.saturating_sub(KEPT_OUTPUT))?;
    Ok(String::from_utf8_lossy(&bytes).into())
}
