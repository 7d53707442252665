//! The arguments of `weir lab`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub(crate) enum LabCommand {
    /// Run a lab, print its results and check its `expect:`
    Run(LabRun),
    /// Play a lab in a browser, in virtual time, with every control
    Open(super::learn::LabOpen),
    /// Run a lab at every combination of some settings, and tabulate the results
    Sweep(super::explore::LabSweep),
    /// Put the shards of a sweep together, and show what one machine would have
    Merge(super::explore::LabMerge),
    /// Run a lab on each fabric, or under several profiles or congestion controls, and put the results side by side
    Compare(super::explore::LabCompare),
    /// Search some settings for the best value of a result that keeps the lab's `expect:`
    Tune(super::explore::LabTune),
    /// Name the built-in labs
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a built-in lab, to copy
    Show { name: String },
    /// Leave a lab standing in real time, with hosts that run programs
    Up(LabUp),
    /// Run a program on a host of a standing lab, or on a switch with `control_plane: linux`, and exit as it does
    Exec {
        /// Which lab, if several are up
        #[arg(long)]
        name: Option<String>,
        host: String,
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "PROGRAM"
        )]
        command: Vec<std::ffi::OsString>,
    },
    /// Take a link of a standing lab down, cut it, or bring it back
    Link(LabLink),
    /// Remove a standing lab with its programs, and print its counters
    Down {
        /// Which lab, if several are up
        #[arg(value_name = "NAME")]
        lab: Option<String>,
        /// The same, as `up` and `exec` take it
        #[arg(long, conflicts_with = "lab")]
        name: Option<String>,
        #[arg(long)]
        json: bool,
    },
}

/// Which lab, and with what changed.
#[derive(Args)]
pub(crate) struct LabChoice {
    /// A file, or the name of a built-in lab
    pub(crate) lab: String,
    /// Override a setting, as in switch.classes.roce.lossless=false
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Seeds marking, ECMP, loss and arrivals [default: the lab's, or 1]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// Take a link's `interface` even if it has a global address, a default route or a master
    #[arg(long)]
    pub(crate) force: bool,
}

#[derive(Args)]
pub(crate) struct LabRun {
    #[command(flatten)]
    pub(crate) choice: LabChoice,
    /// Use real frames, over veth, XDP and AF_XDP. Needs root
    #[arg(long)]
    pub(crate) wire: bool,
    /// Give each frame in virtual time its payload and ICRC, and check them. The results are the same
    #[arg(long, conflicts_with = "wire")]
    pub(crate) verify: bool,
    /// Threads for virtual time. The results are the same [default: every core, while that is faster]
    #[arg(long, value_name = "N", conflicts_with = "wire", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub(crate) threads: Option<u16>,
    /// Under sudo, run the lab's commands as root and not as the user who ran it
    #[arg(long)]
    pub(crate) root: bool,
    /// Print the results as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Print every row of each table, or in a large lab's JSON every port's counters
    #[arg(long)]
    pub(crate) all: bool,
    /// Write the expectations as a JUnit report
    #[arg(long, value_name = "FILE")]
    pub(crate) junit: Option<PathBuf>,
    /// Write one HTML file with the plots, the findings and the settings
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
    /// Write the results and time series as CSV files
    #[arg(long, value_name = "FOLDER")]
    pub(crate) csv: Option<PathBuf>,
    /// Write each flow's completion time as the HPCC simulator's fct.txt has it
    #[arg(long, value_name = "FILE")]
    pub(crate) fct: Option<PathBuf>,
    /// Write the frames as pcapng
    #[arg(long, value_name = "FILE")]
    pub(crate) pcap: Option<PathBuf>,
    /// Capture only this link, as in s1,h1, or this node's; may be repeated
    #[arg(long, value_name = "A,B", requires = "pcap")]
    pub(crate) link: Vec<String>,
}

#[derive(Args)]
pub(crate) struct LabUp {
    #[command(flatten)]
    pub(crate) choice: LabChoice,
    /// What `exec` and `down` call it [default: the lab's name]
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// Stay in this terminal until Ctrl-C
    #[arg(long)]
    pub(crate) foreground: bool,
    #[command(flatten)]
    pub(crate) listening: super::Listening,
    /// Print the hosts as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// This is the process that `up` leaves behind
    #[arg(long, hide = true)]
    pub(crate) detached: bool,
}

#[derive(Args)]
pub(crate) struct LabLink {
    /// Which lab, if several are up
    #[arg(long)]
    pub(crate) name: Option<String>,
    /// A link that is `cut` loses every frame, and keeps its carrier
    #[arg(value_parser = ["down", "cut", "up"])]
    pub(crate) state: String,
    /// The node at one end
    pub(crate) a: String,
    /// The node at the other; s2#2 means only the second link to s2
    pub(crate) b: String,
}
