//! One file for each command.

#[cfg(feature = "wire")]
mod apply;
#[cfg(feature = "wire")]
mod capture;
mod check;
#[cfg(feature = "wire")]
mod doctor;
mod explore;
mod files;
mod import;
mod lab;
mod learn;
#[cfg(feature = "wire")]
mod listen;
mod manual;
#[cfg(feature = "wire")]
mod nic;
#[cfg(feature = "wire")]
mod probe;
#[cfg(feature = "wire")]
mod run;
mod schema;
#[cfg(feature = "wire")]
mod send;
#[cfg(feature = "wire")]
mod show;
#[cfg(feature = "wire")]
mod standing;
mod top;
#[cfg(feature = "wire")]
mod wait;

use std::process::ExitCode;

use weir_control::Failure;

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
        #[cfg(feature = "wire")]
        Command::Doctor(arguments) => doctor::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Probe(arguments) => probe::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Apply(arguments) => apply::apply(&arguments),
        #[cfg(feature = "wire")]
        Command::Capture(arguments) => capture::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Clear(arguments) => show::clear(&arguments),
        #[cfg(feature = "wire")]
        Command::Set(arguments) => apply::set(&arguments),
        #[cfg(feature = "wire")]
        Command::Show(arguments) => show::show(&arguments),
        Command::Import(what) => import::run(&what),
        Command::Lab(LabCommand::Run(arguments)) => lab::run(&arguments),
        Command::Lab(LabCommand::Sweep(arguments)) => explore::sweep(&arguments),
        Command::Lab(LabCommand::Compare(arguments)) => explore::compare(&arguments),
        Command::Lab(LabCommand::Tune(arguments)) => explore::tune(&arguments),
        Command::Lab(LabCommand::List { json }) => lab::list(json),
        Command::Lab(LabCommand::Show { name }) => lab::show(&name),
        #[cfg(feature = "wire")]
        Command::Lab(LabCommand::Up(arguments)) => standing::up(&arguments),
        #[cfg(feature = "wire")]
        Command::Lab(LabCommand::Exec { name, host, command }) => {
            standing::exec(name.as_deref(), &host, &command)
        }
        #[cfg(feature = "wire")]
        Command::Lab(LabCommand::Down { lab, name, json }) => {
            standing::down(lab.or(name).as_deref(), json)
        }
        #[cfg(feature = "wire")]
        Command::Nic(arguments) => nic::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Run(arguments) => run::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Send(arguments) => send::run(&arguments),
        #[cfg(feature = "wire")]
        Command::Wait(arguments) => wait::run(&arguments),
        #[cfg(not(feature = "wire"))]
        _ => Err(Failure::no_wire()),
    }
}
