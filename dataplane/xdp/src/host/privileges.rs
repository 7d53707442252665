//! What the process is allowed to do.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::thread::{CapabilitySet, capabilities};

use crate::error::{Doing, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Privilege {
    /// To run XDP and AF_XDP on existing interfaces.
    Switch,
    /// That, and to make network namespaces.
    Lab,
}

/// Names every missing capability at once.
pub fn require(privilege: Privilege) -> Result<(), Error> {
    let held = capabilities(None).doing("read this process's capabilities")?.effective;
    let needed = [
        ("CAP_NET_ADMIN", CapabilitySet::NET_ADMIN),
        ("CAP_NET_RAW", CapabilitySet::NET_RAW),
        ("CAP_BPF", CapabilitySet::BPF | CapabilitySet::SYS_ADMIN),
        ("CAP_SYS_ADMIN", CapabilitySet::SYS_ADMIN),
    ];
    let (needed, advice) = match privilege {
        Privilege::Switch => (
            &needed[..3],
            "run it with sudo, or grant them with \
             `sudo setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep $(which weir)`",
        ),
        Privilege::Lab => (&needed[..], "run it with sudo, or use virtual time, which needs none"),
    };
    let missing: Vec<_> =
        needed.iter().filter(|(_, any)| !held.intersects(*any)).map(|it| it.0).collect();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::Unavailable(format!("missing capabilities {}; {advice}", missing.join(", "))))
}

/// Every ring is a socket, so the usual 1024 descriptors do not go far.
pub fn raise_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, the socket that does not fit reports it.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
}
