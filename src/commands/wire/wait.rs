//! `weir wait`

use std::process::ExitCode;
use std::time::{Duration, Instant};

use weir_api::socket;
use weir_config::Failure;

use super::Outcome;
use crate::arguments::Wait;

pub(super) fn run(arguments: &Wait) -> Outcome {
    let start = Instant::now();
    loop {
        match socket::find(arguments.socket.as_deref()) {
            Ok(_) => return Ok(ExitCode::SUCCESS),
            Err(Failure::Run(why)) if start.elapsed() > arguments.timeout.into() => {
                return Err(Failure::Run(format!("after {}, {why}", arguments.timeout)));
            }
            Err(Failure::Run(_)) => std::thread::sleep(Duration::from_millis(10)),
            Err(other) => return Err(other),
        }
    }
}
