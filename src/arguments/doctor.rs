//! The arguments of `weir doctor`.

use clap::Args;

#[derive(Args)]
pub(crate) struct Doctor {}
