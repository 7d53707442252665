//! `cargo xtask`: sets up the machine, then builds, tests, measures or shows Weir.

mod demo;
mod dist;
mod ebpf;
#[path = "../../ebpf/fingerprint.rs"]
mod fingerprint;
mod fuzz;
mod guest;
mod packages;
mod page;
mod shell;
mod suites;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: cargo xtask TASK

  demo                    an incast with PFC off and then on, side by side
  test [--long] [FILTER]  `cargo test`, then the binary in virtual time and on veth; --long
                          adds soaks, repeats and statistics
  page [NAME]             the page, in Chromium and Firefox
  interop [--long]        only Soft-RoCE and DCTCP, in QEMU guests
  nics [--short | NAME]   Debian's kernels and emulated NICs in QEMU; --short has each once
  fuzz [SECONDS]          each parser under cargo-fuzz, for 60 s or that long
  dist                    a .deb, in target/dist
  packaging [NAME]        the .deb under systemd in QEMU, and the container and
                          containerlab's files under Podman
  bench [SECTION...]      the switch beside a bare AF_XDP forwarder, testpmd and the bridge
  lint                    rustfmt and clippy, on all code
  ebpf [--check]          rebuild the XDP object, or prove that its source produces it";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let outcome = match &arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["demo"] => demo::run(),
        ["test", "--long", filters @ ..] | ["test", filters @ .., "--long"] => {
            suites::test(true, filters)
        }
        ["test", filters @ ..] => suites::test(false, filters),
        ["page"] => suites::page(""),
        ["page", name] => suites::page(name),
        ["interop"] => suites::interop(false),
        ["interop", "--long"] => suites::interop(true),
        ["nics"] => suites::nics(false, ""),
        ["nics", "--short"] => suites::nics(true, ""),
        ["nics", name] if !name.starts_with('-') => suites::nics(false, name),
        ["fuzz"] => fuzz::run(60),
        ["fuzz", seconds] => seconds.parse().map_err(|_| USAGE.into()).and_then(fuzz::run),
        ["dist"] => dist::package(),
        ["packaging"] => suites::packaging(""),
        ["packaging", name] => suites::packaging(name),
        ["bench", sections @ ..] => suites::bench(sections),
        ["lint"] => suites::lint(),
        ["ebpf"] => ebpf::rebuild(),
        ["ebpf", "--check"] => ebpf::check(),
        ["help" | "--help" | "-h"] => {
            println!("{USAGE}");
            Ok(())
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
