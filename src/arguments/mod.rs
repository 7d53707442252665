//! The command line.

pub(crate) mod check;
pub(crate) mod control;
pub(crate) mod doctor;
pub(crate) mod explore;
pub(crate) mod export;
pub(crate) mod import;
pub(crate) mod lab;
pub(crate) mod learn;

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};
use ipnet::IpNet;
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::Mac;
use weir_quantity::{FromText, parse_count};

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
    /// Learn PFC and ECN in a browser, with no privileges
    Learn(learn::Learn),
    /// Switch frames between interfaces until stopped
    Run(Run),
    /// Look at a running switch
    Show(control::Show),
    /// Watch and tune a switch or a lab in the terminal
    Top(learn::Top),
    /// Start a running switch's counters and watermarks afresh
    Clear(control::Asking),
    /// Make a running switch follow a file, all at once or not at all
    Apply(control::Apply),
    /// Change some settings of a running switch
    Set(control::Set),
    /// Write a running switch's settings to the file that it was started with
    Save(control::Asking),
    /// Write a running switch's frames as pcapng
    Capture(control::Capture),
    /// Run a whole network of hosts and switches from one file
    #[command(subcommand)]
    Lab(lab::LabCommand),
    /// Give ordinary programs an interface that sorts, paces and obeys PFC
    Nic(Nic),
    /// Block until a switch is ready
    Wait(Wait),
    /// Send a counted number of RoCE or PFC frames
    Send(Send),
    /// Count each RoCE flow's lost, reordered and marked frames, and its pauses
    Receive(Receive),
    /// Turn another tool's files into YAML, on standard output
    #[command(subcommand)]
    Import(import::Import),
    /// Write settings for real equipment, on standard output
    #[command(subcommand)]
    Export(export::Export),
    /// Validate a switch or a lab, show its derived values, and warn
    Check(check::Check),
    /// Print a JSON Schema of the YAML, for editors
    Schema(check::Schema),
    /// Say what this machine and its interfaces can do, and how to fix what they cannot
    Doctor(doctor::Doctor),
    /// Prove that RoCE and pause frames cross both ways between two interfaces that are cabled together
    Probe(doctor::Probe),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    ManPages { folder: PathBuf },
}

#[derive(Args)]
pub(crate) struct Run {
    /// A switch's YAML file, or interfaces to switch with the built-in `roce` profile
    #[arg(required = true, value_name = "FILE | IFACE")]
    pub(crate) what: Vec<String>,
    #[command(flatten)]
    pub(crate) serving: Serving,
}

/// What a switch and a NIC have in common.
#[derive(Args)]
pub(crate) struct Serving {
    /// Override a setting, as in classes.roce.limit.alpha=1/4
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// Take an interface even if it has a global address, a default route or a master
    #[arg(long)]
    pub(crate) force: bool,
    /// Where to listen for other commands [default: in /run/weir]
    #[arg(long, value_name = "PATH")]
    pub(crate) socket: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) listening: Listening,
    /// Print the closing summary as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Args)]
pub(crate) struct Listening {
    /// Serve the page and the API on TCP, at ADDRESS:PORT; a bare port is on loopback
    #[arg(long, value_name = "ADDR")]
    pub(crate) listen: Option<String>,
    /// The token that changes over TCP need [default: $WEIR_TOKEN, or a new one, printed]
    #[arg(long, value_name = "FILE", requires = "listen")]
    pub(crate) token_file: Option<PathBuf>,
    /// A DNS name by which clients reach --listen; may be repeated
    #[arg(long, value_name = "NAME", requires = "listen")]
    pub(crate) allow_host: Vec<String>,
}

#[derive(Args)]
pub(crate) struct Nic {
    /// The interface that leads to the switch. The NIC takes it over
    #[arg(value_name = "IFACE")]
    pub(crate) wire: String,
    /// The interface to make for programs
    #[arg(long, default_value = "weir0")]
    pub(crate) name: String,
    /// An address to give it, such as 10.0.0.1/24; may be repeated
    #[arg(long, value_parser = IpNet::from_text)]
    pub(crate) address: Vec<IpNet>,
    /// The switch port's speed [default: a real NIC's, or 1G]
    #[arg(long, value_parser = Rate::from_text)]
    pub(crate) speed: Option<Rate>,
    /// A profile, or the switch's own file, to take the classes from [default: roce]
    #[arg(long, value_name = "NAME | FILE")]
    pub(crate) profile: Option<String>,
    /// The room for each class's frames while they wait
    #[arg(long, default_value = "1MB", value_parser = Bytes::from_text)]
    pub(crate) queue: Bytes,
    #[command(flatten)]
    pub(crate) serving: Serving,
}

#[derive(Args)]
pub(crate) struct Wait {
    /// The switch's socket [default: that of the one switch in this network namespace]
    #[arg(long, value_name = "PATH")]
    pub(crate) socket: Option<PathBuf>,
    /// When to give up, and exit 1
    #[arg(long, default_value = "30s", value_parser = Duration::from_text)]
    pub(crate) timeout: Duration,
}

#[derive(Args)]
pub(crate) struct Send {
    #[arg(value_name = "IFACE")]
    pub(crate) interface: String,
    /// How many frames
    #[arg(long, short = 'c', default_value = "1", value_parser = parse_count)]
    pub(crate) count: u64,
    /// Keep to this rate on the line [default: as fast as it can]
    #[arg(long, value_parser = Rate::from_text)]
    pub(crate) rate: Option<Rate>,
    /// Or start a frame this often
    #[arg(long, conflicts_with = "rate", value_parser = Duration::from_text)]
    pub(crate) interval: Option<Duration>,
    /// The source MAC [default: the interface's]
    #[arg(long, value_parser = Mac::from_text)]
    pub(crate) from_mac: Option<Mac>,
    /// Print the count as JSON
    #[arg(long)]
    pub(crate) json: bool,
    /// Send PFC frames for these priorities, as in 3 or 3,4
    #[arg(long, help_heading = "PFC", value_name = "PRIORITIES", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(0..=7), conflicts_with = "RoceFrame")]
    pub(crate) pfc: Vec<u8>,
    /// The pause's length in 512 bit times; 0 resumes
    #[arg(long, help_heading = "PFC", default_value_t = u16::MAX, requires = "pfc")]
    pub(crate) quanta: u16,
    #[command(flatten, next_help_heading = "RoCE")]
    pub(crate) roce: RoceFrame,
}

#[derive(Args)]
pub(crate) struct RoceFrame {
    /// The destination MAC
    #[arg(long, default_value = "ff:ff:ff:ff:ff:ff", value_parser = Mac::from_text)]
    pub(crate) to_mac: Mac,
    /// The source address [default: 192.0.2.1 or 2001:db8::1]
    #[arg(long)]
    pub(crate) from: Option<IpAddr>,
    /// The destination address [default: 192.0.2.2 or 2001:db8::2]
    #[arg(long)]
    pub(crate) to: Option<IpAddr>,
    /// Each SEND's payload
    #[arg(long, default_value = "1024B", value_parser = Bytes::from_text)]
    pub(crate) size: Bytes,
    /// The destination QP. It also picks the UDP source port, by which switches choose a path
    #[arg(long, default_value_t = Self::QUEUE_PAIR, value_parser = clap::value_parser!(u32).range(2..=0xff_ffff))]
    pub(crate) qp: u32,
    /// The priority whose pauses count as the flow's [default: --pcp, or else the DSCP over 8]
    #[arg(long, value_parser = clap::value_parser!(u8).range(0..=7))]
    pub(crate) priority: Option<u8>,
    #[arg(long, default_value_t = 26, value_parser = clap::value_parser!(u8).range(0..=63))]
    pub(crate) dscp: u8,
    /// Send frames that are not ECN-capable
    #[arg(long)]
    pub(crate) no_ecn: bool,
    /// Add a VLAN tag with this ID
    #[arg(long, value_parser = clap::value_parser!(u16).range(0..=4094))]
    pub(crate) vlan: Option<u16>,
    /// Add a VLAN tag with this priority
    #[arg(long, value_parser = clap::value_parser!(u16).range(0..=7))]
    pub(crate) pcp: Option<u16>,
}

impl RoceFrame {
    pub(crate) const QUEUE_PAIR: u32 = 17;
}

#[derive(Args)]
pub(crate) struct Receive {
    #[arg(value_name = "IFACE")]
    pub(crate) interface: String,
    /// Stop once this many RoCE data frames have come, and exit 1 if it stops with fewer
    #[arg(long, short = 'c', value_parser = parse_count)]
    pub(crate) count: Option<u64>,
    /// Stop after this long
    #[arg(long, value_parser = Duration::from_text)]
    pub(crate) duration: Option<Duration>,
    /// Stop when RoCE data has come, and then none for this long
    #[arg(long, value_parser = Duration::from_text)]
    pub(crate) idle: Option<Duration>,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}
