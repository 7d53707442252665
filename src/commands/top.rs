//! `weir top`

use std::io::IsTerminal;
use std::process::ExitCode;

use weir_config::Failure;
use weir_runner::Request;
use weir_ui::course::Lesson;
use weir_ui::top::{self, Subject};

use super::Outcome;
use crate::arguments::learn::Top;
use crate::signals;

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
        None => Subject::Running(super::wire::watch(arguments)?),
    };
    if !std::io::stdout().is_terminal() {
        let advice = "`weir top` needs a terminal (`ssh -t`); for a script, use `weir show`";
        return Err(Failure::Input(advice.into()));
    }
    top::run(subject, &*signals::flag()?).map(|()| ExitCode::SUCCESS)
}
