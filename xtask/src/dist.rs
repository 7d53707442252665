//! The two ways to install Weir.

use std::process::Command;

use crate::shell::{build, cargo, root, run};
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
