//! Runs other programs, as root where that is needed and can be had.

use std::ffi::OsStr;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

pub(crate) fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// `cargo` with these words, in the repository.
pub(crate) fn cargo(words: &str) -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.current_dir(root()).args(words.split_whitespace());
    command
}

pub(crate) fn run(command: &mut Command) -> Result {
    let status = command
        .status()
        .map_err(|cause| format!("cannot run {:?}: {cause}", command.get_program()))?;
    if status.success() {
        return Ok(());
    }
    let words: Vec<_> = std::iter::once(command.get_program()).chain(command.get_args()).collect();
    Err(format!("`{}` failed ({status})", words.join(" ".as_ref()).display()).into())
}

/// What a command prints, if it runs and succeeds.
pub(crate) fn output(command: &mut Command) -> Option<String> {
    let output =
        command.stderr(Stdio::null()).output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs a cargo command that builds, and returns the executable of the target called `name`.
pub(crate) fn build(command: &mut Command, name: &str) -> Result<PathBuf> {
    let output = command
        .arg("--message-format=json-render-diagnostics")
        .stderr(Stdio::inherit())
        .output()?;
    let messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
    let mut artifacts = messages.flatten().filter(|message| message["target"]["name"] == name);
    let path = artifacts.find_map(|artifact| artifact["executable"].as_str().map(PathBuf::from));
    Ok(path.filter(|_| output.status.success()).ok_or("the build failed")?)
}

/// How to run a command as root.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Elevation {
    Already,
    Sudo,
    Unavailable,
}

impl Elevation {
    /// May ask for a password on a terminal, saying `why`.
    pub(crate) fn find(why: &str) -> Self {
        if output(Command::new("id").arg("-u")).is_some_and(|id| id.trim() == "0") {
            return Self::Already;
        }
        let prompt = format!("[sudo] password for %u, {why}: ");
        let mut sudo = Command::new("sudo");
        if std::io::stdin().is_terminal() {
            sudo.args(["-p", &prompt]);
        } else {
            sudo.arg("-n");
        }
        if output(sudo.arg("true")).is_some() { Self::Sudo } else { Self::Unavailable }
    }

    /// `program` with these variables, as root if possible.
    pub(crate) fn command(self, program: impl AsRef<OsStr>, variables: &[String]) -> Command {
        let mut command = Command::new(if self == Self::Sudo { "sudo" } else { "env" });
        command.args((self == Self::Sudo).then_some("env")).args(variables).arg(program);
        command.current_dir(root());
        command
    }
}
