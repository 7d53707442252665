//! The arguments of `weir export`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

/// The releases of Cumulus Linux 5 whose schemas the commands fit.
const CUMULUS_MINORS: std::ops::RangeInclusive<u32> = 9..=18;

#[derive(Subcommand)]
pub(crate) enum Export {
    /// A switch as SONiC's config_db.json
    Sonic {
        #[command(flatten)]
        exported: Exported,
        #[command(flatten)]
        target: Target,
        /// The real switch's config_db.json, into which the settings go
        #[arg(long, value_name = "FILE")]
        base: Option<PathBuf>,
    },
    /// A switch as the `nv set` commands of NVIDIA's Cumulus Linux
    Nvue {
        #[command(flatten)]
        exported: Exported,
        #[command(flatten)]
        target: Target,
        /// The release of Cumulus Linux, from 5.9 to 5.18
        #[arg(long, value_name = "5.N", default_value = "5.18", value_parser = cumulus_minor)]
        release: u32,
    },
    /// A script that makes a Linux host's NIC agree with the switch: `dcb` commands, and DCQCN
    Dcb {
        #[command(flatten)]
        exported: Exported,
        /// The NIC's interface
        #[arg(long, value_name = "IFACE", default_value = "eth0")]
        dev: String,
        /// The lab's host [default: its first]
        #[arg(long, value_name = "NODE")]
        host: Option<String>,
        /// The switch's port that the NIC is cabled to [default: the first with PFC]
        #[arg(long, value_name = "PORT")]
        port: Option<String>,
    },
}

#[derive(Args)]
pub(crate) struct Exported {
    /// A switch's, a profile's or a lab's YAML file, or the name of a built-in profile or lab
    #[arg(value_name = "FILE | NAME")]
    pub(crate) what: String,
    /// Override a setting, as in classes.roce.limit.alpha=1/4
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Target {
    /// The lab's switch [default: its first]
    #[arg(long, value_name = "NODE")]
    pub(crate) switch: Option<String>,
    /// The equipment's names for the switch's ports, in order. A profile gets these ports
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) ports: Vec<String>,
}

/// Takes 5.11 or 5.11.2.
fn cumulus_minor(text: &str) -> Result<u32, &'static str> {
    let minor = text.strip_prefix("5.").and_then(|rest| rest.split('.').next()?.parse().ok());
    minor.filter(|minor| CUMULUS_MINORS.contains(minor)).ok_or("expected 5.9 to 5.18")
}
