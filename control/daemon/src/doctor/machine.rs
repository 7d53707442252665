//! Whether the kernel and this process's privileges let a switch run.

use weir_pipeline::units::Bytes;
use weir_xdp::{Machine, Probe};

use super::shell::quote;
use super::{Finding, Level};
use crate::preflight::LARGEST_SINGLE_BUFFER_MTU;

/// The oldest kernel with the BPF helpers that the XDP program calls.
const OLDEST_KERNEL: (u32, u32) = (5, 18);
/// The oldest kernel that `cargo xtask nics` boots.
const OLDEST_TRIED: (u32, u32) = (6, 1);
/// Two 1G ports of the built-in profile need more than this.
const LEAST_MEMLOCK: Bytes = Bytes(150_000_000);
/// What `buffer.memory` usually allows.
const AMPLE_MEMLOCK: Bytes = Bytes(1_000_000_000);

/// `umem` is the UMEM size of the switch that is to run, if one was named.
pub(super) fn judge(machine: &Machine, umem: Option<Bytes>) -> Vec<Finding> {
    vec![
        kernel(machine),
        capabilities(machine),
        memlock(machine, umem),
        af_xdp(&machine.af_xdp),
        program(&machine.program),
        labs(&machine.namespaces),
    ]
}

fn kernel(Machine { kernel, program, .. }: &Machine) -> Finding {
    let (level, remark) = match kernel.version() {
        None => (Level::Unknown, ", which is not a version number".into()),
        // Distributions backport BPF features, so a program that loads outweighs an old version.
        Some(version) if version < OLDEST_KERNEL && *program != Probe::Works => {
            (Level::Error, " is too old; boot 6.1 or later".into())
        }
        Some(version) if version < OLDEST_TRIED => {
            (Level::Warning, " is older than 6.1, the oldest on which Weir has been tried".into())
        }
        Some(_) if !kernel.has_multi_buffer => {
            (Level::Note, format!("; an MTU above {LARGEST_SINGLE_BUFFER_MTU} needs 6.6"))
        }
        Some(_) => (Level::Ok, String::new()),
    };
    level.of("kernel", format!("Linux {}{remark}", kernel.release))
}

fn grant(machine: &Machine) -> Option<String> {
    let binary = quote(machine.binary.as_ref()?.to_str()?);
    Some(format!("setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep {binary}"))
}

fn capabilities(machine: &Machine) -> Finding {
    if machine.missing_capabilities.is_empty() {
        return Level::Ok.of("capabilities", "CAP_NET_ADMIN, CAP_NET_RAW and CAP_BPF");
    }
    let message = format!(
        "missing {}; use sudo, or grant them to all who can run this file (in a container, add \
         --privileged)",
        machine.missing_capabilities.join(", ")
    );
    Level::Error.of("capabilities", message).fixed_by(grant(machine))
}

fn memlock(machine: &Machine, umem: Option<Bytes>) -> Finding {
    let Some(limit) = machine.kernel.memlock else {
        return Level::Ok.of("memlock", "no limit applies");
    };
    let (level, need) = match umem {
        _ if limit >= umem.unwrap_or(AMPLE_MEMLOCK) => {
            return Level::Ok.of("memlock", format!("up to {limit} of frame memory"));
        }
        Some(umem) => (Level::Error, format!("and this switch needs {umem}")),
        None if limit < LEAST_MEMLOCK => {
            (Level::Error, "too little for two ports of the built-in profile".into())
        }
        None => (Level::Warning, format!("and a switch may want {AMPLE_MEMLOCK}")),
    };
    let message = format!("the limit is {limit}, {need}; raise `ulimit -l`, or grant CAP_IPC_LOCK");
    level.of("memlock", message).fixed_by(grant(machine))
}

fn af_xdp(probe: &Probe) -> Finding {
    match probe {
        Probe::Works => Level::Ok.of("af-xdp", "a socket opens"),
        Probe::Untried => Level::Unknown.of("af-xdp", "opening a socket takes CAP_NET_RAW"),
        Probe::Fails(why) => Level::Error.of(
            "af-xdp",
            format!(
                "cannot open a socket: {why}; it takes a kernel with CONFIG_XDP_SOCKETS, and no \
                 sandbox or user namespace in the way"
            ),
        ),
    }
}

fn program(probe: &Probe) -> Finding {
    match probe {
        Probe::Works => Level::Ok.of("xdp-program", "the kernel loads it"),
        Probe::Untried => {
            Level::Unknown.of("xdp-program", "loading it takes CAP_BPF and CAP_NET_ADMIN")
        }
        Probe::Fails(why) => Level::Error.of("xdp-program", why),
    }
}

/// A switch needs no namespaces, so this is never a problem.
fn labs(probe: &Probe) -> Finding {
    let why = match probe {
        Probe::Works => return Level::Ok.of("labs", "network namespaces can be made"),
        Probe::Untried => "making network namespaces takes CAP_SYS_ADMIN, so use sudo",
        Probe::Fails(why) => why,
    };
    Level::Note.of("labs", format!("only in virtual time: {why}"))
}
