//! What every export starts from: one switch's settings, resolved as hardware would run them.
//!
//! A `source` is a switch's file, a profile or a lab's switch, and resolves to a `switch` with its
//! `wiring`. `keys` names whatever a format does not claim, so a new key is never left out in silence.

mod keys;
mod names;
pub(crate) mod shares;
pub(crate) mod shell;
mod source;
mod switch;
mod wiring;

use weir_config::yaml::Node;

pub(crate) use self::keys::{note_queueing, note_uncarried};
pub(crate) use self::names::{Naming, is_hostname};
pub(crate) use self::source::{Host, Source};
pub(crate) use self::switch::{Link, Port, Switch};
pub(crate) use self::wiring::{Attachment, Wiring};

/// What to export.
pub struct Request {
    pub document: Node,
    pub is_lab: bool,
    /// `KEY=VALUE` settings that override the document's.
    pub overrides: Vec<String>,
}

/// Which switch to export, and as which ports.
pub struct Target {
    /// A switch of the lab. Without one, its first.
    pub switch: Option<String>,
    /// The equipment's names for the switch's ports, in order. A profile gets these ports.
    pub ports: Vec<String>,
}

/// Another tool's file, and what its reader should know.
#[derive(Debug)]
pub struct Export {
    pub text: String,
    pub notes: Vec<String>,
}
