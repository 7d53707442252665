//! What the kernel offers this process, found by trying.

use std::os::fd::AsFd;
use std::path::PathBuf;

use rustix::io::Errno;
use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};
use weir_linux::error::{Doing, Error};
use weir_linux::examine::{Known, on_own_thread, release, version_in};
use weir_linux::host::{self, Link, Namespace, Privilege};
use weir_pipeline::memory::Chunking;
use weir_pipeline::units::Bytes;

use crate::program::Program;
use crate::rings;

/// The outcome of trying something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Probe {
    Works,
    /// This process lacks the capability to try.
    Untried,
    Fails(String),
}

/// The kernel's features and limits that a switch's plan depends on.
#[derive(Clone, Debug)]
pub struct Kernel {
    /// As `uname -r` prints it.
    pub release: String,
    /// Whether AF_XDP can chain chunks. Without the privilege to try, it goes by the version.
    pub has_multi_buffer: bool,
    /// `nr_cpu_ids`.
    pub possible_cpus: u32,
    pub total_memory: Bytes,
    /// What can be had without swapping.
    pub available_memory: Option<Bytes>,
    /// Nothing, if there is no limit or the process is exempt.
    pub memlock: Option<Bytes>,
}

impl Kernel {
    pub fn examine() -> Result<Self, Error> {
        let system = rustix::system::sysinfo();
        let mut kernel = Self {
            release: release(),
            has_multi_buffer: false,
            possible_cpus: aya::util::nr_cpus().map_or(1, |count| count as u32),
            total_memory: Bytes(system.totalram as u64 * u64::from(system.mem_unit)),
            available_memory: available_memory(),
            memlock: host::lockable_memory()?.map(Bytes),
        };
        kernel.has_multi_buffer = rings::has_multi_buffer().unwrap_or(kernel.is_at_least((6, 6)));
        Ok(kernel)
    }

    pub fn version(&self) -> Option<(u32, u32)> {
        version_in(&self.release)
    }

    pub fn is_at_least(&self, version: (u32, u32)) -> bool {
        self.version() >= Some(version)
    }
}

fn available_memory() -> Option<Bytes> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let kibibytes = text.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    Some(Bytes(1024 * kibibytes.trim_end_matches("kB").trim().parse::<u64>().ok()?))
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub kernel: Kernel,
    /// This program's file.
    pub binary: Option<PathBuf>,
    pub missing_capabilities: Vec<&'static str>,
    pub af_xdp: Probe,
    pub program: Probe,
    pub namespaces: Probe,
}

impl Machine {
    pub fn examine() -> Result<Self, Error> {
        let missing = host::missing_capabilities(Privilege::Lab)?;
        let with = |needed: &[&str], probe: fn() -> Known<()>| {
            if needed.iter().any(|capability| missing.contains(capability)) {
                return Probe::Untried;
            }
            probe().map_or_else(Probe::Fails, |()| Probe::Works)
        };
        Ok(Self {
            kernel: Kernel::examine()?,
            binary: std::env::current_exe().ok(),
            missing_capabilities: host::missing_capabilities(Privilege::Switch)?,
            af_xdp: open_socket(!missing.contains(&"CAP_NET_RAW")),
            program: with(&["CAP_BPF", "CAP_NET_ADMIN"], load_program),
            namespaces: with(&["CAP_SYS_ADMIN"], make_namespace),
        })
    }
}

/// A kernel without AF_XDP says so even to an unprivileged process, so this always tries.
fn open_socket(is_privileged: bool) -> Probe {
    match rings::open_socket() {
        Ok(_) => Probe::Works,
        Err(Errno::PERM) if !is_privileged => Probe::Untried,
        Err(cause) => Probe::Fails(cause.to_string()),
    }
}

/// The verifier runs, and nothing is attached.
fn load_program() -> Known<()> {
    let mut port = Link::default();
    port.most_queues = 1;
    Program::load([&port], Chunking::for_frames_up_to(Bytes(0)))
        .map(drop)
        .map_err(|error| error.to_string())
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
