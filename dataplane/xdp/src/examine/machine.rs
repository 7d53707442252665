//! What the kernel offers this process, found by trying.

use std::os::fd::AsFd;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use weir_pipeline::units::Bytes;

use super::{Known, known, on_own_thread};
use crate::error::{Doing, Error};
use crate::host::{self, Link, Namespace, Privilege};
use crate::program::Program;

/// The outcome of trying something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    Works,
    /// This process lacks the capability to try.
    Untried,
    Fails(String),
}

#[derive(Clone, Debug)]
pub struct Machine {
    /// As `uname -r` prints it.
    pub kernel: Known<String>,
    /// This program's file.
    pub binary: Option<PathBuf>,
    pub missing_capabilities: Vec<&'static str>,
    /// Nothing, if there is no limit or the process is exempt.
    pub memlock: Option<Bytes>,
    pub af_xdp: Probe,
    pub program: Probe,
    pub namespaces: Probe,
}

impl Machine {
    pub fn examine() -> Result<Self, Error> {
        let missing = host::missing_capabilities(Privilege::Lab)?;
        let with = |needed: &[&str], probe: fn() -> Known<()>| {
            if needed.iter().any(|it| missing.contains(it)) {
                return Probe::Untried;
            }
            probe().map_or_else(Probe::Fails, |()| Probe::Works)
        };
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease");
        Ok(Self {
            kernel: known(release).map(|it| it.trim().into()),
            binary: std::env::current_exe().ok(),
            missing_capabilities: host::missing_capabilities(Privilege::Switch)?,
            memlock: host::lockable_memory()?.map(Bytes),
            af_xdp: open_socket(!missing.contains(&"CAP_NET_RAW")),
            program: with(&["CAP_BPF", "CAP_NET_ADMIN"], load_program),
            namespaces: with(&["CAP_SYS_ADMIN"], make_namespace),
        })
    }
}

/// A kernel without the family says so to anyone, so this is worth trying unprivileged.
fn open_socket(is_privileged: bool) -> Probe {
    match socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None) {
        Ok(_) => Probe::Works,
        Err(Errno::PERM) if !is_privileged => Probe::Untried,
        Err(cause) => Probe::Fails(cause.to_string()),
    }
}

/// The verifier runs, and nothing is attached.
fn load_program() -> Known<()> {
    let port = Link { queues: 1, ..Link::default() };
    Program::load([&port]).map(drop).map_err(|error| error.to_string())
}

fn make_namespace() -> Known<()> {
    let attempt = || {
        // From a user namespace a thread can leave, but not come back.
        move_into_link_name_space(Namespace::current()?.as_fd(), Some(LinkNameSpaceType::Network))
            .doing("move between network namespaces")?;
        Namespace::new().map(drop)
    };
    on_own_thread(|| attempt().map_err(|error| error.to_string()))
}
