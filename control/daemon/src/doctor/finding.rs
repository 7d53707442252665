//! The result of one check.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    /// Worth knowing, with nothing to put right.
    Note,
    /// It could not be found out.
    Unknown,
    /// Weir runs, but not as well as it could.
    Warning,
    /// `weir run` would fail.
    Error,
}

#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub level: Level,
    pub message: String,
    /// A line for root's shell, if one can put it right.
    pub fix: Option<String>,
}

impl Level {
    pub(super) fn of(self, check: &'static str, message: impl fmt::Display) -> Finding {
        Finding { check, level: self, message: message.to_string(), fix: None }
    }
}

impl Finding {
    pub(super) fn fixed_by(self, command: impl Into<Option<String>>) -> Self {
        Self { fix: command.into(), ..self }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}
