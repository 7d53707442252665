//! The `weir` command: arguments in, tables or JSON out.

mod arguments;
mod commands;
mod print;
mod signals;

use std::io::Write;
use std::process::ExitCode;

use arguments::Command;
use clap::Parser;
use weir_config::Failure;

fn main() -> ExitCode {
    let arguments = arguments::Arguments::parse();
    start_logging(matches!(arguments.command, Command::Run(_) | Command::Nic(_)));
    let outcome = commands::dispatch(arguments.command).and_then(|status| {
        let lost = |cause| Err(Failure::Run(format!("cannot write the output: {cause}")));
        print::lost_output().map_or(Ok(status), lost)
    });
    outcome.unwrap_or_else(|failure| {
        print::note(format_args!("error: {failure}"));
        ExitCode::from(failure.exit_status())
    })
}

/// A command that runs until it is stopped `has_times` in its log.
fn start_logging(has_times: bool) {
    let filter = env_logger::Env::new().filter_or("WEIR_LOG", "off,weir=info");
    env_logger::Builder::from_env(filter)
        .format(move |out, record| {
            if has_times {
                write!(out, "{} ", out.timestamp_millis())?;
            }
            match record.level() {
                log::Level::Info => writeln!(out, "{}", record.args()),
                log::Level::Warn => writeln!(out, "warning: {}", record.args()),
                level => writeln!(out, "{}: {}", level.as_str().to_lowercase(), record.args()),
            }
        })
        .init();
}
