//! QEMU, and the images that the tests boot in it.

use std::process::Command;

use crate::shell::{root, run};
use crate::{Result, packages};

/// Debian 12's own kernel, which is the oldest that Weir is tried on.
pub(crate) const OLDEST: &[&str] = &["bookworm"];
pub(crate) const ALL: &[&str] = &["bookworm", "trixie", "trixie-backports"];

/// Sets up QEMU and the images. Tests that lack them are reported as skipped.
pub(crate) fn prepare(suites: &[&str]) {
    if let Err(cause) = build(suites) {
        eprintln!("Nothing can be tested in QEMU: {cause}");
    }
}

fn build(suites: &[&str]) -> Result {
    if !packages::ensure(packages::GUEST)? {
        return Err("packages are missing".into());
    }
    let (scripts, images) = (root().join("tests/wire/guest"), root().join("target/guest"));
    let modified =
        |path: std::path::PathBuf| path.metadata().and_then(|metadata| metadata.modified()).ok();
    let sources = ["image.sh", "init.sh", "qemu.sh", "suite.sh"];
    let newest = sources.iter().filter_map(|name| modified(scripts.join(name))).max();
    if modified(images.join("qemu")) <= newest {
        run(Command::new(scripts.join("qemu.sh")).arg(&images))?;
    }
    for suite in suites.iter().filter(|suite| modified(images.join(suite).join("initrd")) <= newest)
    {
        eprintln!("Making a guest with the kernel of Debian's {suite}");
        run(Command::new(scripts.join("image.sh")).arg(suite).arg(images.join(suite)))?;
    }
    Ok(())
}
