//! The arguments of the commands that show a run: `weir learn`, `weir lab open` and `weir top`.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::lab::LabChoice;

#[derive(Args)]
#[command(group(ArgGroup::new("instead").args(["list", "show", "solution", "grade"]).conflicts_with("listen")))]
pub(crate) struct Learn {
    /// A lesson's name or number, a lesson's file, or a folder of them [default: the whole course]
    pub(crate) lesson: Option<String>,
    /// Name the lessons
    #[arg(long)]
    pub(crate) list: bool,
    /// Print a built-in lesson's file, to copy
    #[arg(long, requires = "lesson")]
    pub(crate) show: bool,
    /// Print the lesson's lab, solved
    #[arg(long, requires = "lesson")]
    pub(crate) solution: bool,
    /// Check students' files, or folders of them, against the goals; exits 1 unless all meet all
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub(crate) grade: Vec<PathBuf>,
    /// Write the grades as one table, with a row for each file
    #[arg(long, value_name = "FILE", requires = "grade")]
    pub(crate) csv: Option<PathBuf>,
    /// Print the list, the grades or the page's address as JSON
    #[arg(long, conflicts_with_all = ["show", "solution"])]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) hosting: Hosting,
}

#[derive(Args)]
pub(crate) struct Hosting {
    /// Serve at ADDRESS:PORT; `:PORT` lets a whole class in [default: on loopback, 9470 for the course and 9480 for a lab, or the next free port]
    #[arg(long, value_name = "ADDR")]
    pub(crate) listen: Option<String>,
    /// A DNS name by which browsers reach --listen; may be repeated
    #[arg(long, value_name = "NAME", requires = "listen")]
    pub(crate) allow_host: Vec<String>,
}

#[derive(Args)]
pub(crate) struct LabOpen {
    #[command(flatten)]
    pub(crate) choice: LabChoice,
    #[command(flatten)]
    pub(crate) hosting: Hosting,
}

#[derive(Args)]
pub(crate) struct Top {
    /// A switch's socket [default: the one switch in this network namespace, or the one standing lab]
    #[arg(long, value_name = "PATH", group = "what")]
    pub(crate) socket: Option<PathBuf>,
    /// A standing lab's name
    #[arg(long, group = "what")]
    pub(crate) name: Option<String>,
    /// Play this lab in virtual time: a file, or a built-in name
    #[arg(long, group = "what")]
    pub(crate) lab: Option<String>,
    /// Override a setting of --lab
    #[arg(long, value_name = "KEY=VALUE", requires = "lab")]
    pub(crate) set: Vec<String>,
}
