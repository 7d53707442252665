//! A lab that stands in a process of its own, and how other processes find, enter and end it.
//!
//! That process holds every namespace, so a crash leaves only a folder. It also holds a lock in the
//! folder, which tells a standing lab from a crashed one, and its process ID from a reused one.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use weir_config::Failure;
use weir_config::yaml::unknown_name;
use weir_linux::host::{self, Privilege};
use weir_linux::wait_until;

use super::Orders;
use crate::plan::SWITCH_NEEDS_LINUX;
use crate::results::Results;
pub use crate::run::wire::namespaces::{HostDescription, Namespaces, exit_status};
use crate::{Lab, Observer};

const ROOT: &str = "/run/weir/labs";
const LOCK: &str = "lock";
const NAMESPACES: &str = "doors.json";
const SOCKET: &str = "api.sock";
/// What the lab's process leaves for `down` to print.
pub const SUMMARY: &str = "summary.txt";
pub const RESULTS: &str = "results.json";
/// How long a lab gets to end when asked, and again when killed.
const PATIENCE: Duration = Duration::from_secs(15);

/// The folder of one standing lab, which need not exist.
pub struct Standing {
    name: String,
    folder: PathBuf,
}

/// Proof that this process is the one that the lab stands in.
pub struct Lock(#[expect(dead_code, reason = "closing it is what unlocks")] File);

impl Standing {
    pub fn named(name: &str) -> Result<Self, Failure> {
        host::require(Privilege::Lab)?;
        if !(1..=64).contains(&name.len())
            || name.starts_with('.')
            || name.contains(|c: char| c == '/' || c.is_control())
        {
            return Err(Failure::Input(format!(
                "`{}` cannot be a lab's name; give one with --name",
                name.escape_debug()
            )));
        }
        Ok(Self { name: name.into(), folder: Path::new(ROOT).join(name) })
    }

    /// Every lab that stands, or that crashed and has not been taken down.
    pub fn all() -> Vec<Self> {
        let entries = fs::read_dir(ROOT).into_iter().flatten().flatten();
        let mut all: Vec<_> = entries
            .map(|entry| Self {
                name: entry.file_name().to_string_lossy().into(),
                folder: entry.path(),
            })
            .filter(|lab| lab.file(LOCK).is_file())
            .collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    }

    /// The lab of this name or, without one, the only one there is, if any.
    pub fn find(name: Option<&str>) -> Result<Option<Self>, Failure> {
        host::require(Privilege::Lab)?;
        let mut all = Self::all();
        all.retain(|lab| name.is_none_or(|name| name == lab.name));
        if all.len() > 1 {
            let names: Vec<_> = all.iter().map(Self::name).collect();
            return Err(Failure::Input(format!(
                "several labs are up; choose with --name: {}",
                names.join(", ")
            )));
        }
        Ok(all.pop())
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// A file that goes with the lab.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn failed(&self, cause: io::Error) -> Failure {
        Failure::Machine(format!("{}: {cause}", self.folder.display()))
    }

    pub fn is_up(&self) -> bool {
        File::open(self.file(LOCK)).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    /// The lab's namespaces, once it is up.
    pub fn namespaces(&self) -> Option<Namespaces> {
        self.written_namespaces().filter(|_| self.is_up())
    }

    fn written_namespaces(&self) -> Option<Namespaces> {
        serde_json::from_slice(&fs::read(self.file(NAMESPACES)).ok()?).ok()
    }

    /// Takes the name for this process, and clears what a crashed lab of that name left.
    pub fn lock(&self) -> Result<Lock, Failure> {
        let create = || {
            fs::create_dir_all(ROOT)?;
            fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
            File::create(self.file(LOCK))
        };
        let lock = create().map_err(|cause| self.failed(cause))?;
        // Whoever only asks whether the lab is up holds the lock for a moment.
        if !wait_until(Duration::from_millis(200), || lock.try_lock().is_ok()) {
            return Err(Failure::Input(format!(
                "the lab `{}` is up; use `weir lab down`, or another --name",
                self.name
            )));
        }
        self.forget_namespaces();
        Ok(Lock(lock))
    }

    fn forget_namespaces(&self) {
        if let Some(namespaces) = self.written_namespaces() {
            let _ = fs::remove_file(namespaces.hosts_file);
            let _ = fs::remove_file(self.file(NAMESPACES));
        }
    }

    /// Where its API is.
    pub fn socket(&self) -> PathBuf {
        self.file(SOCKET)
    }

    /// Keeps the lab standing in this process until `observer` ends it. `ready` is told once it
    /// stands.
    pub fn serve(
        &self,
        _: &Lock,
        lab: &Arc<Lab>,
        orders: Orders,
        ready: impl FnOnce(&Namespaces),
        observer: &mut Observer,
    ) -> Result<Results, Failure> {
        let announce = |namespaces: Namespaces| {
            let write = || fs::write(self.file(NAMESPACES), serde_json::to_vec(&namespaces)?);
            write().map(|()| ready(&namespaces)).map_err(|cause| self.failed(cause))
        };
        let results = lab.stand(orders, announce, observer);
        let _ = fs::remove_file(self.file(NAMESPACES));
        results
    }

    /// Starts a program on one of the lab's hosts, or on a switch whose control plane is Linux.
    pub fn spawn(&self, host: &str, command: &mut Command) -> Result<io::Result<Child>, Failure> {
        let gone = || {
            Failure::Run(format!(
                "the lab `{}` has crashed or is not up yet; `weir lab down` clears it",
                self.name
            ))
        };
        let namespaces = self.namespaces().ok_or_else(gone)?;
        let names = namespaces.networks.iter().map(|entry| entry.name.as_str());
        let entry =
            namespaces.networks.iter().find(|entry| entry.name == host).ok_or_else(|| {
                Failure::Input(format!(
                    "{}; {SWITCH_NEEDS_LINUX}",
                    unknown_name("host", host, names)
                ))
            })?;
        let open = |descriptor| {
            File::open(format!("/proc/{}/fd/{descriptor}", namespaces.process)).map_err(|_| gone())
        };
        let (network, processes) = (open(entry.descriptor)?, open(namespaces.process_space)?);
        // If the lab is still up, those descriptors were its own.
        self.namespaces().ok_or_else(gone)?;
        Ok(host::spawn_in(
            network,
            processes,
            &namespaces.hosts_file,
            None,
            command.env("WEIR_HOST", host),
        ))
    }

    /// Ends the lab's process if it has one, and waits until it has gone.
    pub fn stop(&self) -> Result<(), Failure> {
        let mut process = None;
        for signal in [Signal::TERM, Signal::KILL] {
            let mut is_sent = false;
            let has_ended = wait_until(PATIENCE, || {
                process = process.or_else(|| Pid::from_raw(self.namespaces()?.process as i32));
                is_sent = is_sent
                    || process.is_some_and(|id| self.is_up() && kill_process(id, signal).is_ok());
                !self.is_up()
            });
            if has_ended {
                return Ok(());
            }
        }
        Err(Failure::Run(format!("the lab `{}` does not end", self.name)))
    }

    /// Removes what is left of a lab that has ended, and nothing that someone else put beside it.
    pub fn remove(&self) -> Result<(), Failure> {
        self.forget_namespaces();
        for name in [NAMESPACES, SOCKET, SUMMARY, RESULTS, LOCK] {
            let _ = fs::remove_file(self.file(name));
        }
        match fs::remove_dir(&self.folder) {
            Err(cause) if cause.kind() != io::ErrorKind::DirectoryNotEmpty => {
                Err(self.failed(cause))
            }
            _ => Ok(()),
        }
    }
}

/// Takes this process off its terminal, so that the lab outlives the shell that started it.
pub fn detach() {
    let _ = rustix::process::setsid();
}
