//! The arguments of `weir doctor`.

use clap::Args;

#[derive(Args)]
pub(crate) struct Doctor {
    /// The interfaces that are to be ports [default: every Ethernet interface]
    #[arg(value_name = "IFACE")]
    pub(crate) interfaces: Vec<String>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Exit 1 on a warning
    #[arg(long)]
    pub(crate) strict: bool,
}
