//! What the process is allowed to do.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::error::{Doing, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// To run XDP and AF_XDP on existing interfaces.
    Switch,
    /// To run a switch, and to make network namespaces.
    Lab,
}

/// Names every missing capability at once.
pub fn require(privilege: Privilege) -> Result<(), Error> {
    let missing = missing_capabilities(privilege)?;
    if missing.is_empty() {
        return Ok(());
    }
    let advice = match privilege {
        Privilege::Switch => {
            "run it with sudo, or grant them with \
             `sudo setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep $(which weir)`"
        }
        Privilege::Lab => "run it with sudo, or use virtual time, which needs none",
    };
    Err(Error::Unavailable(format!("missing capabilities {}; {advice}", missing.join(", "))))
}

pub fn missing_capabilities(privilege: Privilege) -> Result<Vec<&'static str>, Error> {
    let held = held()?;
    let needed = [
        ("CAP_NET_ADMIN", CapabilitySet::NET_ADMIN),
        ("CAP_NET_RAW", CapabilitySet::NET_RAW),
        ("CAP_BPF", CapabilitySet::BPF | CapabilitySet::SYS_ADMIN),
        ("CAP_SYS_ADMIN", CapabilitySet::SYS_ADMIN),
    ];
    let needed = if privilege == Privilege::Switch { &needed[..3] } else { &needed[..] };
    Ok(needed.iter().filter(|(_, any)| !held.intersects(*any)).map(|&(name, _)| name).collect())
}

/// The bytes of frame memory that the kernel will pin for this process, if it sets a limit.
pub fn lockable_memory() -> Result<Option<u64>, Error> {
    let is_exempt = held()?.contains(CapabilitySet::IPC_LOCK);
    Ok(getrlimit(Resource::Memlock).current.filter(|_| !is_exempt))
}

fn held() -> Result<CapabilitySet, Error> {
    Ok(capabilities(None).doing("read this process's capabilities")?.effective)
}

/// Every ring is a socket, so the usual 1024 descriptors do not go far.
pub fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, the socket that does not fit reports it.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
