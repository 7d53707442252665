//! The command line.

use clap::{Args, Parser, Subcommand};

const EXIT_STATUS: &str = "Exit status: 0 success, 1 a failed expectation or run, \
                           2 bad usage or a bad file, 3 this machine cannot run it.";

/// A lossless-Ethernet switch in software: PFC, ECN and VoQs for RoCEv2.
#[derive(Parser)]
#[command(version, after_help = EXIT_STATUS)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Switch frames between interfaces until stopped
    Run(Run),
}

#[derive(Args)]
pub(crate) struct Run {
    /// A switch's YAML file, or interfaces to switch with the built-in `roce` profile
    #[arg(required = true, value_name = "FILE | IFACE")]
    pub(crate) what: Vec<String>,
    /// Override a setting, as in classes.roce.limit.alpha=1/4
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Take an interface even if it has a global address, a default route or a master
    #[arg(long)]
    pub(crate) force: bool,
    /// Print the closing summary as JSON
    #[arg(long)]
    pub(crate) json: bool,
}
