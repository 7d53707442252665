//! Which lab is asked for, and on what it is to run.

use std::path::Path;

use serde::Serialize;
use ts_rs::TS;
use weir_config::Failure;
use weir_config::switch::Clock;
use weir_config::yaml::Node;
use weir_sim::engine::Threads;

/// What a lab runs on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// No frame leaves the process.
    #[default]
    Virtual,
    /// Real frames, on the lab's own slow clock.
    Wire,
    /// Real frames, on the wall's clock. A lab with programs or outside interfaces always is.
    RealTime,
    /// Real time with no traffic of its own, and every host ready to run programs.
    Standing,
}

impl Mode {
    pub(super) fn clock(self) -> Clock {
        if matches!(self, Self::Virtual | Self::Wire) { Clock::Lab } else { Clock::Real }
    }
}

/// Which lab to load, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// A file, or the name of a built-in lab.
    pub lab: String,
    /// `KEY=VALUE` settings that override the file's.
    pub overrides: Vec<String>,
    pub seed: Option<u64>,
    pub mode: Mode,
    /// Record time series even if the file does not ask for them.
    pub wants_series: bool,
    /// Record what a report plots.
    pub wants_report: bool,
    /// In virtual time, give frames their payload and ICRC, and check them.
    pub verifies: bool,
    pub threads: Threads,
    /// Take a link's `interface` even if it looks in use.
    pub takes_busy_interfaces: bool,
    /// Run the lab's commands as root even under `sudo`.
    pub runs_as_root: bool,
}

impl Request {
    /// As opposed to something built in.
    pub fn is_a_file(word: &str) -> bool {
        Path::new(word).is_file() || word.contains(['/', '.'])
    }

    /// The lab's name, and its document as it is written.
    pub fn read(&self) -> Result<(String, Node), Failure> {
        let path = Path::new(&self.lab);
        let tree = if Self::is_a_file(&self.lab) {
            Node::from_file(path)?
        } else {
            Node::from_text(&self.lab, crate::built_in(&self.lab)?)?
        };
        Ok((path.file_stem().unwrap_or_default().to_string_lossy().into(), tree))
    }
}

/// Why a lab is planned.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Run,
    /// Asks nothing of the machine, and reviews each switch's settings.
    Check,
}
