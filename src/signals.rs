//! Turns the signals that end a program into a request, so that it can tidy up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::TERM_SIGNALS;
use weir_control::Failure;

fn ending() -> impl Iterator<Item = i32> {
    #[cfg(unix)]
    let hang_up = Some(signal_hook::consts::SIGHUP);
    #[cfg(not(unix))]
    let hang_up = None;
    TERM_SIGNALS.iter().copied().chain(hang_up)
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

/// A socket that a signal makes readable.
#[cfg(feature = "wire")]
pub(crate) fn socket() -> Result<std::os::unix::net::UnixStream, Failure> {
    let (reader, writer) = std::os::unix::net::UnixStream::pair().map_err(failed)?;
    for signal in ending() {
        let writer = writer.try_clone().map_err(failed)?;
        signal_hook::low_level::pipe::register(signal, writer).map_err(failed)?;
    }
    Ok(reader)
}
