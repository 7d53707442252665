//! The commands that need real frames, and so Linux.

mod apply;
mod capture;
mod doctor;
mod listen;
mod nic;
mod probe;
mod run;
mod send;
mod show;
mod signals;
mod standing;
mod tables;
mod wait;

pub(crate) use show::topics;
use weir_api::Client;
use weir_config::Failure;
pub(super) use weir_daemon::preflight::survey;
use weir_runner::run::wire::standing::Standing;
use weir_ui::view::Watched;

use super::Outcome;
use crate::arguments::Command;
use crate::arguments::lab::LabCommand;
use crate::arguments::learn::Top;

pub(super) fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Probe(arguments) => probe::run(&arguments),
        Command::Apply(arguments) => apply::apply(&arguments),
        Command::Capture(arguments) => capture::run(&arguments),
        Command::Clear(arguments) => show::clear(&arguments),
        Command::Set(arguments) => apply::set(&arguments),
        Command::Show(arguments) => show::show(&arguments),
        Command::Lab(LabCommand::Up(arguments)) => standing::up(&arguments),
        Command::Lab(LabCommand::Exec { name, host, command }) => {
            standing::exec(name.as_deref(), &host, &command)
        }
        Command::Lab(LabCommand::Down { lab, name, json }) => {
            standing::down(lab.or(name).as_deref(), json)
        }
        Command::Nic(arguments) => nic::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Send(arguments) => send::run(&arguments),
        Command::Wait(arguments) => wait::run(&arguments),
        _ => unreachable!("the caller runs every other command"),
    }
}

/// The switch or the standing lab that `weir top` is to show.
pub(super) fn watch(Top { socket, name, .. }: &Top) -> Result<Box<dyn Watched>, Failure> {
    let standing = || {
        let lab = Standing::find(name.as_deref())?.filter(Standing::is_up);
        Client::new(Some(&lab.ok_or_else(|| Failure::Run("no such lab is up".into()))?.socket()))
    };
    let client = match (socket, name) {
        (None, Some(_)) => standing()?,
        (None, None) if Standing::all().iter().any(Standing::is_up) => {
            Client::new(None).or_else(|_| standing())?
        }
        _ => Client::new(socket.as_deref())?,
    };
    Ok(Box::new(client.impatient()))
}
