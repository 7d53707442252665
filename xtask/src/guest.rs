//! The image that the interop tests boot.

use std::process::Command;

use crate::shell::{root, run};
use crate::{Result, packages};

/// Without it, those tests are reported as skipped.
pub(crate) fn prepare() {
    if let Err(cause) = build_image() {
        eprintln!("Soft-RoCE cannot be tested: {cause}");
    }
}

fn build_image() -> Result {
    if !packages::ensure(packages::GUEST)? {
        return Err("packages are missing".into());
    }
    let modified = |path: &str| root().join(path).metadata().and_then(|it| it.modified()).ok();
    let sources = ["tests/wire/interop/image.sh", "tests/wire/interop/init.sh"];
    if sources.iter().all(|source| modified(source) < modified("target/guest/initrd")) {
        return Ok(());
    }
    run(Command::new(root().join(sources[0])).arg(root().join("target/guest")))
}
