//! The ways to install Weir, and a system to try them on.

use std::process::Command;

use crate::shell::{Elevation, build, cargo, root, run};
use crate::{Result, packages};

pub(crate) fn package() -> Result {
    packages::ensure(&[packages::BUILD, &["dpkg-dev"]].concat())?;
    let weir = build(&mut cargo("build --locked --release"), "weir")?;
    run(Command::new(root().join("packaging/deb.sh")).arg(weir).arg(root().join("target/dist")))
}

/// Installs the last commit into `target/installed`, for a test to run.
pub(crate) fn install_from_git() -> Result {
    let address = format!("file://{}", root().canonicalize()?.display());
    run(cargo("install --locked --force --root target/installed weir --git").arg(address))
}

/// Makes the Debian that the packaging's tests boot and run as a container. Without it they are skipped.
pub(crate) fn bootstrap_debian() -> Result {
    let (script, folder) =
        (root().join("tests/wire/packaging/debian.sh"), root().join("target/guest/debian"));
    let made = folder.join("root.cpio").metadata().and_then(|metadata| metadata.modified());
    let is_fresh = made.ok() > Some(script.metadata()?.modified()?);
    if !packages::ensure(packages::PACKAGING)? || is_fresh {
        return Ok(());
    }
    std::fs::create_dir_all(&folder)?;
    run(Elevation::find("to bootstrap Debian").command(script, &[]).arg(folder))
}
