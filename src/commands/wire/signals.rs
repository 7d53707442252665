//! Signals as a switch's poll loop and a waiting parent need them.

use std::os::unix::net::UnixStream;
use std::process::{Child, ExitStatus};

use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use weir_config::Failure;

pub(super) use crate::signals::flag;
use crate::signals::{ending, failed};

/// A socket that a signal makes readable. A switch that reloads does not stop for SIGHUP.
pub(super) fn socket(stops_for_hang_up: bool) -> Result<UnixStream, Failure> {
    socket_for(ending().filter(|&signal| stops_for_hang_up || signal != SIGHUP))
}

pub(super) fn hang_ups() -> Result<UnixStream, Failure> {
    socket_for([SIGHUP].into_iter())
}

fn socket_for(signals: impl Iterator<Item = i32>) -> Result<UnixStream, Failure> {
    let (reader, writer) = UnixStream::pair().map_err(failed)?;
    for signal in signals {
        let writer = writer.try_clone().map_err(failed)?;
        signal_hook::low_level::pipe::register(signal, writer).map_err(failed)?;
    }
    Ok(reader)
}

/// Lets a child have the signals that are meant for it, while this process waits.
pub(super) struct Relay(SignalsInfo<WithOrigin>);

impl Relay {
    pub(super) fn new() -> Result<Self, Failure> {
        SignalsInfo::new(ending().chain([SIGCHLD])).map(Self).map_err(failed)
    }

    pub(super) fn wait_for(&mut self, mut child: Child) -> Result<ExitStatus, Failure> {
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
            for signal in sent.filter(|&signal| signal != Signal::CHILD) {
                let _ = kill_process(Pid::from_child(&child), signal);
            }
        }
    }
}
