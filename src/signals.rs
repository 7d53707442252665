//! Turns the signals that end a program into a request, so that it can tidy up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::TERM_SIGNALS;
use weir_control::Failure;

/// Each that would end the process, and that is not a fault of its own.
fn ending() -> impl Iterator<Item = i32> {
    #[cfg(unix)]
    let others = {
        use signal_hook::consts::*;
        [SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGVTALRM, SIGXCPU, SIGIO, SIGABRT]
    };
    #[cfg(not(unix))]
    let others = [];
    TERM_SIGNALS.iter().copied().chain(others)
}

fn failed(cause: std::io::Error) -> Failure {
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

/// A socket that a signal makes readable. A switch that reloads does not stop for SIGHUP.
#[cfg(feature = "wire")]
pub(crate) fn socket(stops_for_hang_up: bool) -> Result<std::os::unix::net::UnixStream, Failure> {
    socket_for(
        ending().filter(|&signal| stops_for_hang_up || signal != signal_hook::consts::SIGHUP),
    )
}

#[cfg(feature = "wire")]
pub(crate) fn hang_ups() -> Result<std::os::unix::net::UnixStream, Failure> {
    socket_for([signal_hook::consts::SIGHUP].into_iter())
}

#[cfg(feature = "wire")]
fn socket_for(
    signals: impl Iterator<Item = i32>,
) -> Result<std::os::unix::net::UnixStream, Failure> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair().map_err(failed)?;
    for signal in signals {
        let writer = writer.try_clone().map_err(failed)?;
        signal_hook::low_level::pipe::register(signal, writer).map_err(failed)?;
    }
    Ok(reader)
}

/// Lets a child have the signals that are meant for it, while this process waits.
#[cfg(feature = "wire")]
pub(crate) struct Relay(
    signal_hook::iterator::SignalsInfo<signal_hook::iterator::exfiltrator::WithOrigin>,
);

#[cfg(feature = "wire")]
impl Relay {
    pub(crate) fn new() -> Result<Self, Failure> {
        signal_hook::iterator::SignalsInfo::new(ending().chain([signal_hook::consts::SIGCHLD]))
            .map(Self)
            .map_err(failed)
    }

    pub(crate) fn wait_for(
        &mut self,
        mut child: std::process::Child,
    ) -> Result<std::process::ExitStatus, Failure> {
        use rustix::process::{Pid, Signal, kill_process};
        loop {
            if let Some(status) = child.try_wait().map_err(failed)? {
                return Ok(status);
            }
            // A terminal signals the child itself, and names no sender.
            let sent = self
                .0
                .wait()
                .filter(|origin| origin.process.is_some())
                .filter_map(|origin| Signal::from_named_raw(origin.signal));
            sent.filter(|&signal| signal != Signal::CHILD)
                .for_each(|signal| _ = kill_process(Pid::from_child(&child), signal));
        }
    }
}
