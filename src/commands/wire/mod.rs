//! The commands that need real frames, and so Linux.

mod apply;
mod capture;
mod doctor;
mod listen;
mod nic;
mod probe;
mod receive;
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
use crate::arguments::control::Target;
use crate::arguments::lab::LabCommand;
use crate::arguments::learn::Top;

pub(super) fn dispatch(command: Command) -> Outcome {
    match command {
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::Probe(arguments) => probe::run(&arguments),
        Command::Apply(arguments) => apply::apply(&arguments),
        Command::Capture(arguments) => capture::run(&arguments),
        Command::Save(arguments) => apply::save(&arguments),
        Command::Clear(arguments) => show::clear(&arguments),
        Command::Set(arguments) => apply::set(&arguments),
        Command::Show(arguments) => show::show(&arguments),
        Command::Lab(LabCommand::Up(arguments)) => standing::up(&arguments),
        Command::Lab(LabCommand::Exec { name, host, command }) => {
            standing::exec(name.as_deref(), &host, &command)
        }
        Command::Lab(LabCommand::Link(arguments)) => standing::link(&arguments),
        Command::Lab(LabCommand::Down { lab, name, json }) => {
            standing::down(lab.or(name).as_deref(), json)
        }
        Command::Nic(arguments) => nic::run(&arguments),
        Command::Receive(arguments) => receive::run(&arguments),
        Command::Run(arguments) => run::run(&arguments),
        Command::Send(arguments) => send::run(&arguments),
        Command::Wait(arguments) => wait::run(&arguments),
        _ => unreachable!("the caller runs every other command"),
    }
}

/// The switch, the standing lab or the node of one that a command is for.
fn connect(Target { socket, name, switch }: &Target) -> Result<Client, Failure> {
    let client = match (socket, name.as_ref().or(switch.as_ref())) {
        (None, Some(_)) => standing::client(name.as_deref())?,
        _ => Client::new(socket.as_deref())?,
    };
    match switch {
        Some(node) => client.at_node(node),
        None => Ok(client),
    }
}

/// The switch or the standing lab that `weir top` is to show.
pub(super) fn watch(Top { socket, name, .. }: &Top) -> Result<Box<dyn Watched>, Failure> {
    let client = match (socket, name) {
        (None, Some(name)) => standing::client(Some(name))?,
        (None, None) if Standing::all().iter().any(Standing::is_up) => {
            Client::new(None).or_else(|_| standing::client(None))?
        }
        _ => Client::new(socket.as_deref())?,
    };
    Ok(Box::new(client.impatient()))
}
