//! Stands for `wire` in a build that has no real frames.

use weir_config::Failure;
use weir_config::switch::Interface;
use weir_sim::engine::Recorder;

use super::Observer;
use crate::plan::Lab;
use crate::results::Results;

pub(super) fn run(
    _: &Lab,
    _: impl FnOnce() -> Result<Option<Box<dyn Recorder>>, Failure>,
    _: &mut Observer,
) -> Result<Results, Failure> {
    Err(Failure::no_wire())
}

pub(crate) fn describe_interface(_: &str) -> Result<Interface, Failure> {
    Err(Failure::no_wire())
}
