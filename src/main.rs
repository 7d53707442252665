//! The `weir` command: arguments in, tables or JSON out.

mod arguments;
mod commands;
mod logging;
mod print;
mod signals;

use std::process::ExitCode;

use arguments::Command;
use clap::Parser;
use weir_config::Failure;

fn main() -> ExitCode {
    let arguments = arguments::Arguments::parse();
    let log = logging::start(matches!(arguments.command, Command::Run(_) | Command::Nic(_)));
    let outcome = commands::dispatch(arguments.command).and_then(|status| {
        let lost = |cause| Err(Failure::Run(format!("cannot write the output: {cause}")));
        print::lost_output().map_or(Ok(status), lost)
    });
    drop(log);
    outcome.unwrap_or_else(|failure| {
        print::note(format_args!("error: {failure}"));
        ExitCode::from(failure.exit_status())
    })
}
