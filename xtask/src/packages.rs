//! Installs the Debian or Ubuntu packages that a task needs.

use std::io::IsTerminal;
use std::process::Command;

use crate::Result;
use crate::shell::{Elevation, output, run};

/// The linker.
pub(crate) const BUILD: &[&str] = &["build-essential"];
/// To build libxdp, which the benchmark's bare forwarder uses through xsk-rs.
pub(crate) const LIBXDP: &[&str] = &["clang", "m4", "pkg-config", "libelf-dev", "zlib1g-dev"];
/// The outside programs that the tests check Weir against.
pub(crate) const TEST: &[&str] = &[
    "iproute2",
    "iputils-ping",
    "iperf3",
    "ethtool",
    "tshark",
    "python3-scapy",
    "python3-pytest",
    "util-linux",
    "libcap2-bin",
    "curl",
    "lldpd",
    "prometheus",
    "python3-jsonschema",
    "tmux",
    "procps",
    "dpkg-dev",
    "man-db",
    "frr",
    "isc-dhcp-relay",
    "isc-dhcp-client",
    "dnsmasq-base",
    "radvd",
    "openssh-server",
    "openssh-client",
    "traceroute",
];
/// QEMU, and what goes into its guests.
pub(crate) const GUEST: &[&str] = &[
    "qemu-system-x86",
    "busybox-static",
    "cpio",
    "kmod",
    "xz-utils",
    "perftest",
    "rdmacm-utils",
    "ibverbs-providers",
];
/// A cluster's scheduler, for the long tests.
pub(crate) const CLUSTER: &[&str] = &["slurmctld", "slurmd", "slurm-client", "munge"];
/// To make a Debian system, and to run it as a container.
pub(crate) const PACKAGING: &[&str] = &["debootstrap", "podman", "runc"];
/// GNU time for peak memory, and testpmd, which the benchmark leaves out if it is missing.
pub(crate) const BENCH: &[&str] = &["time", "dpdk-dev", "librte-net-af-xdp23"];

/// Packages whose installation starts a daemon, each with that daemon's units.
const SERVICES: &[(&str, &[&str])] = &[
    ("lldpd", &["lldpd"]),
    ("prometheus", &["prometheus"]),
    ("frr", &["frr"]),
    ("isc-dhcp-relay", &["isc-dhcp-relay"]),
    ("radvd", &["radvd"]),
    ("slurmctld", &["slurmctld"]),
    ("slurmd", &["slurmd"]),
    ("munge", &["munge"]),
    ("openssh-server", &["ssh.service", "ssh.socket"]),
];

/// Returns false if packages are missing and could not be installed, having said which.
pub(crate) fn ensure(packages: &[&str]) -> Result<bool> {
    if output(Command::new("dpkg-query").arg("--version")).is_none() {
        eprintln!(
            "Not Debian or Ubuntu: assuming that you have the like of {}.",
            packages.join(" ")
        );
        return Ok(cfg!(target_os = "linux"));
    }
    let is_installed = |package: &str| {
        let status =
            output(Command::new("dpkg-query").args(["-W", "-f=${db:Status-Status} ", package]));
        status.is_some_and(|status| status.split(' ').any(|word| word == "installed"))
    };
    let missing: Vec<_> =
        packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(true);
    }
    let list = missing.join(" ");
    let elevation = if agrees(&list)? {
        Elevation::find("to install packages")
    } else {
        Elevation::Unavailable
    };
    if elevation == Elevation::Unavailable {
        eprintln!("Not installed: {list}. As root: apt-get install {list}");
        return Ok(false);
    }
    let apt = || elevation.command("apt-get", &["DEBIAN_FRONTEND=noninteractive".into()]);
    run(apt().args(["update", "-qq"]))?;
    run(apt().args(["install", "-y", "-qq", "--no-install-recommends"]).args(&missing))?;
    // The tests run their own copies of these, in namespaces.
    for (_, units) in SERVICES.iter().filter(|(package, _)| missing.contains(package)) {
        output(elevation.command("systemctl", &[]).args(["disable", "--now"]).args(*units));
    }
    Ok(true)
}

fn agrees(list: &str) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        eprintln!("Installing {list}");
        return Ok(true);
    }
    eprint!("Install {list} with apt-get? [Y/n] ");
    let mut answer = String::new();
    let was_answered = std::io::stdin().read_line(&mut answer)? > 0;
    Ok(was_answered && matches!(&*answer.trim().to_lowercase(), "" | "y" | "yes"))
}
