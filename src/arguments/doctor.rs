//! The arguments of `weir doctor` and `weir probe`.

use clap::Args;

#[derive(Args)]
pub(crate) struct Doctor {
    /// A switch's YAML file, or the interfaces that are to be ports [default: every Ethernet interface]
    #[arg(value_name = "FILE | IFACE")]
    pub(crate) what: Vec<String>,
    /// Override a setting, as for `weir run`
    #[arg(long, value_name = "KEY=VALUE", requires = "what")]
    pub(crate) set: Vec<String>,
    /// Judge as for `weir run --force`
    #[arg(long)]
    pub(crate) force: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Exit 1 on a warning
    #[arg(long)]
    pub(crate) strict: bool,
}

#[derive(Args)]
pub(crate) struct Probe {
    /// The two ends of the cable. The probe takes them over as a switch would, and gives them back
    #[arg(value_name = "IFACE", num_args = 2, required = true, action = clap::ArgAction::Set)]
    pub(crate) interfaces: Vec<String>,
    /// Override a setting, as in zero_copy=on
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Take an interface even if it has a global address, a default route or a master
    #[arg(long)]
    pub(crate) force: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}
