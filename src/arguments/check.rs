//! The arguments of `weir check` and `weir schema`.

use clap::Args;

#[derive(Args)]
pub(crate) struct Check {}

#[derive(Args)]
pub(crate) struct Schema {}
