//! The package under a booted systemd, and the container under Podman. `cargo xtask packaging` runs these.

mod container;
mod containerlab;
mod podman;
mod service;

use std::path::Path;

use crate::Test;
use crate::support::{Place, WEIR};

/// Where `debian.sh` puts what it makes.
const DEBIAN: &str = "target/guest/debian";
const BOOTSTRAPPED: &str = "test -e target/guest/debian/root.cpio";
const PODMAN: &str = "podman --version";

pub(crate) fn tests() -> Vec<Test> {
    [container::tests(), containerlab::tests(), service::tests()].into_iter().flatten().collect()
}

/// Packs the binary under test into a .deb in `folder`.
fn pack(folder: &Path) {
    Place::new().sh(&format!("packaging/deb.sh '{WEIR}' '{}'", folder.display()));
}

/// The first block of shell under a heading of the manual.
fn manual_block<'a>(page: &'a str, heading: &str) -> &'a str {
    let (_, section) = page.split_once(&format!("# {heading}\n")).expect(heading);
    section.split("```sh\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap()
}
