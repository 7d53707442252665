//! The arguments of the commands that talk to a running switch.

use std::path::PathBuf;

use clap::Args;
use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser, ValueParser};
use weir_pipeline::units::Duration;
use weir_quantity::{FromText, parse_count};

/// Which switch.
#[derive(Args)]
pub(crate) struct Target {
    /// The switch's socket [default: that of the one switch in this network namespace]
    #[arg(long, value_name = "PATH")]
    pub(crate) socket: Option<PathBuf>,
    /// A standing lab's name, in place of a switch
    #[arg(long, value_name = "LAB", conflicts_with = "socket")]
    pub(crate) name: Option<String>,
    /// One of a standing lab's switches, or a host for its NIC
    #[arg(long, value_name = "NODE")]
    pub(crate) switch: Option<String>,
}

/// Which switch, and how to print its answer.
#[derive(Args)]
pub(crate) struct Asking {
    #[command(flatten)]
    pub(crate) target: Target,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Show {
    #[arg(value_parser = topics())]
    pub(crate) topic: String,
    /// Show only these ports' rows
    #[arg(value_name = "PORT")]
    pub(crate) ports: Vec<String>,
    #[command(flatten)]
    pub(crate) asking: Asking,
}

fn topics() -> ValueParser {
    let value = |(name, help)| {
        PossibleValue::new(name).help(help).aliases((name == "neighbors").then_some("neighbours"))
    };
    let values: Vec<_> = crate::commands::topics().map(value).collect();
    // A build without real frames knows none, and then says why.
    if values.is_empty() {
        return ValueParser::string();
    }
    PossibleValuesParser::new(values).map(|name| name.replace("neighbours", "neighbors")).into()
}

#[derive(Args)]
pub(crate) struct Apply {
    /// The switch's whole YAML file
    pub(crate) file: PathBuf,
    /// Override a setting of the file
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    #[command(flatten)]
    pub(crate) changing: Changing,
}

#[derive(Args)]
pub(crate) struct Set {
    /// As in classes.roce.limit.alpha=1/4; `null` removes a key
    #[arg(required = true, value_name = "KEY=VALUE")]
    pub(crate) assignments: Vec<String>,
    #[command(flatten)]
    pub(crate) changing: Changing,
}

#[derive(Args)]
pub(crate) struct Changing {
    /// Check the change and print the difference, but do not make it
    #[arg(long)]
    pub(crate) dry_run: bool,
    #[command(flatten)]
    pub(crate) asking: Asking,
}

#[derive(Args)]
pub(crate) struct Capture {
    /// Where to write the pcapng [default: standard output, as for `| wireshark -k -i -`]
    #[arg(long, short = 'w', visible_alias = "output", short_alias = 'o', value_name = "FILE")]
    pub(crate) write: Option<PathBuf>,
    /// Only this port; each filter may be repeated
    #[arg(long, short = 'i')]
    pub(crate) port: Vec<String>,
    /// Frames coming in, going out or dropped [default: in and out]
    #[arg(long, value_delimiter = ',', value_parser = ["in", "out", "drop"])]
    pub(crate) direction: Vec<String>,
    /// Only this class, by name or priority, with its pause frames
    #[arg(long)]
    pub(crate) class: Vec<String>,
    /// The frames dropped for this reason, as `weir show drops` names it
    #[arg(long, value_delimiter = ',')]
    pub(crate) reason: Vec<String>,
    /// Keep only this many bytes of each frame
    #[arg(long, short = 's', value_name = "BYTES", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) snap_length: Option<u32>,
    /// Stop after this many frames
    #[arg(long, short = 'c', value_parser = parse_count)]
    pub(crate) count: Option<u64>,
    /// Stop after this long
    #[arg(long, value_parser = Duration::from_text)]
    pub(crate) duration: Option<Duration>,
    #[command(flatten)]
    pub(crate) target: Target,
}
