//! Turns the signals that end a program into a request, so that it can tidy up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::TERM_SIGNALS;
use weir_config::Failure;

/// Each that would end the process, and that is not a fault of its own.
pub(crate) fn ending() -> impl Iterator<Item = i32> {
    #[cfg(unix)]
    let others = {
        use signal_hook::consts::*;
        [SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGXCPU, SIGIO, SIGABRT]
    };
    #[cfg(not(unix))]
    let others = [];
    TERM_SIGNALS.iter().copied().chain(others)
}

pub(crate) fn failed(cause: std::io::Error) -> Failure {
    Failure::Machine(format!("cannot catch signals: {cause}"))
}

/// A flag that a signal sets.
pub(crate) fn flag() -> Result<Arc<AtomicBool>, Failure> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in ending() {
        signal_hook::flag::register(signal, Arc::clone(&flag)).map_err(failed)?;
    }
    Ok(flag)
}
