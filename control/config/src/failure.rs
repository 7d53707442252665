//! The ways in which a command fails, which decide its exit status.

use std::fmt;

#[derive(Debug)]
pub enum Failure {
    /// The run went wrong: exit status 1.
    Run(String),
    /// Bad usage or a bad file: exit status 2.
    Input(String),
    /// This machine cannot run it: exit status 3.
    Machine(String),
}

impl Failure {
    /// For what needs real frames, in a build that has none.
    pub fn no_wire() -> Self {
        Self::Machine(
            "this needs real frames, and this build of Weir lacks the `wire` feature".into(),
        )
    }

    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Run(_) => 1,
            Self::Input(_) => 2,
            Self::Machine(_) => 3,
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Run(message) | Self::Input(message) | Self::Machine(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Failure {}

impl From<crate::yaml::Error> for Failure {
    fn from(error: crate::yaml::Error) -> Self {
        Self::Input(error.to_string())
    }
}

#[cfg(feature = "wire")]
impl From<weir_linux::Error> for Failure {
    fn from(error: weir_linux::Error) -> Self {
        match error {
            weir_linux::Error::Refused(message) => Self::Input(message),
            _ => Self::Machine(error.to_string()),
        }
    }
}

impl From<std::convert::Infallible> for Failure {
    fn from(never: std::convert::Infallible) -> Self {
        match never {}
    }
}
