//! Why the driver cannot go on, in words that say what to do.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// This machine lacks an interface, a privilege or a kernel feature.
    #[error("{0}")]
    Unavailable(String),
    /// Going on could cut the machine off from its network.
    #[error("{0}")]
    Refused(String),
    #[error("the dataplane has stopped")]
    Stopped,
    #[error("cannot {doing}: {cause}")]
    System { doing: String, cause: io::Error },
}

/// Says what was being done when a system call failed.
pub trait Doing<T> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, what: impl std::fmt::Display) -> Result<T, Error> {
        self.map_err(|cause| Error::System { doing: what.to_string(), cause: cause.into() })
    }
}

/// The OS error at the bottom of a library's error chain, or else its last message.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> io::Error {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let code = chain.clone().find_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error());
    let text = || io::Error::other(chain.last().unwrap_or(error).to_string());
    code.map_or_else(text, io::Error::from_raw_os_error)
}
