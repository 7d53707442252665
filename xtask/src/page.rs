//! What lints and tests the page. Building Weir needs none of it.

use std::process::Command;

use crate::shell::{output, root, run};
use crate::{Result, packages};

fn is_present(program: &str) -> bool {
    output(Command::new(program).arg("--version")).is_some()
}

/// `npm` with these words, in the page's folder.
pub(crate) fn npm(words: &str) -> Command {
    let mut command = Command::new("npm");
    command.current_dir(root().join("ui/page")).args(words.split_whitespace());
    command
}

pub(crate) fn install_tools() -> Result {
    if !is_present("npm") {
        packages::ensure(&["nodejs", "npm"])?;
    }
    run(&mut npm("ci --ignore-scripts --no-audit --no-fund --prefer-offline"))
}

/// Sets up the page's tools. Tests that lack a browser are reported as skipped.
pub(crate) fn prepare() {
    if let Err(cause) = install_browsers().and_then(|()| install_tools()) {
        eprintln!("The page cannot be tested: {cause}");
    }
}

fn install_browsers() -> Result {
    if !["chromium", "chromium-browser", "google-chrome"].into_iter().any(is_present) {
        packages::ensure(&["chromium", "fonts-dejavu-core"])?;
    }
    if !["firefox-esr", "firefox"].into_iter().any(is_present) {
        packages::ensure(&["firefox-esr"])?;
    }
    Ok(())
}
