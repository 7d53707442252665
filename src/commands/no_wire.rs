//! Stands for `wire` in a build that has no real frames.

use weir_config::Failure;
use weir_config::switch::{Interface, Platform, SwitchConfig};
use weir_ui::view::Watched;

use super::Outcome;
use crate::arguments::Command;
use crate::arguments::learn::Top;

pub(super) fn dispatch(_: Command) -> Outcome {
    Err(Failure::no_wire())
}

pub(super) fn watch(_: &Top) -> Result<Box<dyn Watched>, Failure> {
    Err(Failure::no_wire())
}

pub(super) fn survey(_: &SwitchConfig) -> Option<(Platform, Vec<Interface>)> {
    None
}

pub(crate) fn topics() -> impl Iterator<Item = (&'static str, &'static str)> {
    std::iter::empty()
}
