//! One file for each command.

mod check;
mod explore;
mod export;
mod files;
mod import;
mod lab;
mod learn;
mod manual;
mod schema;
mod top;
#[cfg(feature = "wire")]
mod wire;
#[cfg(not(feature = "wire"))]
#[path = "no_wire.rs"]
mod wire;

use std::process::ExitCode;

use weir_config::Failure;
pub(crate) use wire::topics;

use crate::arguments::Command;
use crate::arguments::lab::LabCommand;

type Outcome = Result<ExitCode, Failure>;

pub(crate) fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Check(arguments) => check::run(&arguments),
        Command::Learn(arguments) => learn::run(&arguments),
        Command::Lab(LabCommand::Open(arguments)) => learn::open(&arguments),
        Command::Completions { shell } => manual::completions(shell),
        Command::ManPages { folder } => manual::man_pages(&folder),
        Command::Top(arguments) => top::run(&arguments),
        Command::Schema(arguments) => schema::run(&arguments),
        Command::Export(what) => export::run(what),
        Command::Import(what) => import::run(&what),
        Command::Lab(LabCommand::Run(arguments)) => lab::run(&arguments),
        Command::Lab(LabCommand::Sweep(arguments)) => explore::sweep(&arguments),
        Command::Lab(LabCommand::Merge(arguments)) => explore::merge(&arguments),
        Command::Lab(LabCommand::Compare(arguments)) => explore::compare(&arguments),
        Command::Lab(LabCommand::Tune(arguments)) => explore::tune(&arguments),
        Command::Lab(LabCommand::List { json }) => lab::list(json),
        Command::Lab(LabCommand::Show { name }) => lab::show(&name),
        other => wire::dispatch(other),
    }
}
