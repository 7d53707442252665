//! The arguments of `weir lab sweep`, `merge`, `compare` and `tune`.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use clap::{ArgGroup, Args};
use weir_pipeline::units::Duration;
use weir_quantity::FromText;
use weir_runner::explore::Part;

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    (1..=most).into()
}

#[derive(Args)]
pub(crate) struct Exploring {
    /// A file, or the name of a built-in lab
    pub(crate) lab: String,

    /// A result to show, named as in `expect:`; may be repeated [default: the usual ones]
    #[arg(long, value_name = "QUERY")]
    pub(crate) metric: Vec<String>,
    /// Override a setting in every run
    #[arg(long, value_name = "KEY=VALUE")]
    pub(crate) set: Vec<String>,
    /// The first seed [default: the lab's, or 1]
    #[arg(long, value_name = "N")]
    pub(crate) seed: Option<u64>,
    /// How many runs at once, which changes no result [default: one for each core]
    #[arg(long, short, value_name = "N", value_parser = up_to(1024))]
    pub(crate) jobs: Option<usize>,
    /// Print the results as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

const VARY: &str = "A setting and its values: a list such as 25G,100G, or a range such as \
    10KB..1MB, to which :STEPS, :linear or :log may be added; may be repeated";

#[derive(Args)]
#[command(
    after_help = "A sweep, or each of its shards, has at most 10000 runs: its points times its seeds."
)]
pub(crate) struct LabSweep {
    #[arg(long, required_unless_present = "seeds", value_name = "KEY=VALUES", help = VARY)]
    pub(crate) vary: Vec<String>,
    #[command(flatten)]
    pub(crate) exploring: Exploring,
    /// Run each point on this many seeds, and show the means with their confidence intervals
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = up_to(10_000))]
    pub(crate) seeds: usize,
    /// Run only the Ith of N parts, and print it for `weir lab merge`
    #[arg(long, value_name = "I/N", conflicts_with_all = ["csv", "report"])]
    pub(crate) shard: Option<Part>,
    #[command(flatten)]
    pub(crate) files: SweepFiles,
}

#[derive(Args)]
pub(crate) struct SweepFiles {
    /// Write a row for each point as CSV
    #[arg(long, value_name = "FILE")]
    pub(crate) csv: Option<PathBuf>,
    /// Write the heat maps, table and settings as one HTML page
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
}

#[derive(Args)]
pub(crate) struct LabMerge {
    /// What `weir lab sweep --shard` printed, for every shard
    #[arg(required = true, value_name = "FILE")]
    pub(crate) shards: Vec<PathBuf>,
    /// Print the results as JSON
    #[arg(long)]
    pub(crate) json: bool,
    #[command(flatten)]
    pub(crate) files: SweepFiles,
}

#[derive(Args)]
pub(crate) struct LabCompare {
    /// The fabrics, of roce, credit, spray and scheduled [default: all, unless something else is compared]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) fabric: Vec<String>,
    /// Profiles for the switches, built in or files
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) profile: Vec<String>,
    /// Congestion controls for the hosts, such as dcqcn,hpcc
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub(crate) algorithm: Vec<String>,
    #[command(flatten)]
    pub(crate) exploring: Exploring,
    /// Run each on this many seeds, and show the means
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = up_to(2500))]
    pub(crate) seeds: usize,
    /// Write a row for each as CSV
    #[arg(long, value_name = "FILE")]
    pub(crate) csv: Option<PathBuf>,
    /// Write bar charts, the table and the settings as one HTML page
    #[arg(long, value_name = "FILE")]
    pub(crate) report: Option<PathBuf>,
}

#[derive(Args)]
#[command(group = ArgGroup::new("objective").required(true))]
pub(crate) struct LabTune {
    #[arg(long, required = true, value_name = "KEY=VALUES", help = VARY)]
    pub(crate) vary: Vec<String>,
    #[command(flatten)]
    pub(crate) exploring: Exploring,
    /// The result to make least, as in totals.delay_p99_ns
    #[arg(long, alias = "minimise", group = "objective", value_name = "QUERY")]
    pub(crate) minimize: Option<String>,
    /// The result to make greatest, as in 'min(flows.goodput_bps)'
    #[arg(long, alias = "maximise", group = "objective", value_name = "QUERY")]
    pub(crate) maximize: Option<String>,
    /// The most runs that the search takes
    #[arg(long, value_name = "RUNS", default_value_t = 120, value_parser = up_to(100_000))]
    pub(crate) budget: usize,
    /// End the search after this long, as in 30s. The result then depends on the machine
    #[arg(long, value_name = "TIME", value_parser = Duration::from_text)]
    pub(crate) time_limit: Option<Duration>,
    /// On how many seeds the winner must meet `expect:` in the search
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = up_to(1000))]
    pub(crate) seeds: usize,
    /// On how many other seeds to compare before and after
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = up_to(1000))]
    pub(crate) check_seeds: usize,
    /// Then compare them on real frames too. Needs root
    #[arg(long)]
    pub(crate) wire: bool,
    /// Write the tuned lab here too, if it holds up
    #[arg(long, short, value_name = "FILE")]
    pub(crate) output: Option<PathBuf>,
    /// Write the switches' tuned settings here, for `weir apply`, `profile:` and `weir export`
    #[arg(long, value_name = "FILE")]
    pub(crate) output_profile: Option<PathBuf>,
}
