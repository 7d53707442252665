//! `weir top`

use std::io::IsTerminal;
use std::process::ExitCode;

use weir_control::Failure;
use weir_lab::Request;
use weir_lab::course::Lesson;

use super::Outcome;
use crate::arguments::learn::Top;
use crate::top::{self, Subject};

pub(super) fn run(arguments: &Top) -> Outcome {
    let subject = match &arguments.lab {
        Some(lab) => {
            let request = Request {
                lab: lab.clone(),
                overrides: arguments.set.clone(),
                ..Request::default()
            };
            Subject::playing(Lesson::load(&request)?)?
        }
        None => running(arguments)?,
    };
    if !std::io::stdout().is_terminal() {
        let advice = "`weir top` needs a terminal (`ssh -t`); for a script, use `weir show`";
        return Err(Failure::Input(advice.into()));
    }
    top::run(subject).map(|()| ExitCode::SUCCESS)
}

#[cfg(feature = "wire")]
fn running(Top { socket, name, .. }: &Top) -> Result<Subject, Failure> {
    use weir_control::api::Client;
    use weir_lab::standing::Standing;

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
    Ok(Subject::Running(Box::new(client.impatient())))
}

#[cfg(not(feature = "wire"))]
fn running(_: &Top) -> Result<Subject, Failure> {
    Err(Failure::no_wire())
}
