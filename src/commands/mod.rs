//! One file for each command.

#[cfg(feature = "wire")]
mod run;

use std::process::ExitCode;

use weir_control::Failure;

use crate::arguments::Command;

type Outcome = Result<ExitCode, Failure>;

pub(crate) fn dispatch(command: Command) -> Outcome {
    match command {
        #[cfg(feature = "wire")]
        Command::Run(arguments) => run::run(&arguments),
    }
}
