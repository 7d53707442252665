//! The arguments of `weir import`.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};

#[derive(Subcommand)]
pub(crate) enum Import {
    /// A switch from SONiC's config_db.json, whole or in parts
    Sonic {
        /// Where they disagree, the later one holds
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Which ASIC, as in asic0, of a file that has several
        #[arg(long, value_name = "NAME")]
        asic: Option<String>,
    },
    /// A lab from the files of HPCC and its family of ns-3 simulators
    Ns3 {
        /// [default: the config's TOPOLOGY_FILE]
        #[arg(required_unless_present = "config")]
        topology: Option<PathBuf>,
        /// [default: the config's FLOW_FILE]
        flows: Option<PathBuf>,
        /// The experiment's config.txt, which sets the switches and the hosts
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
        /// Which simulator's flow file it is [default: told from its rows]
        #[arg(long)]
        format: Option<FlowFormat>,
    },
    /// A lab from one of htsim's connection matrices, with its triggers
    Htsim(ScheduleFile),
    /// A lab from a GOAL schedule in text form, as LogGOPSim and ATLAHS have them
    Goal(ScheduleFile),
}

#[derive(Args)]
pub(crate) struct ScheduleFile {
    pub(crate) file: PathBuf,
    /// Write the table of flows here, and have the lab name it
    #[arg(long, value_name = "FILE")]
    pub(crate) flows: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FlowFormat {
    Hpcc,
    Conweave,
    Ns3Rdma,
}
