//! The arguments of `weir import`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

#[derive(Subcommand)]
pub(crate) enum Import {
    /// A switch from SONiC's config_db.json, whole or in parts
    Sonic {
        /// Where they disagree, the later one holds
        #[arg(required = true, value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// A lab from the files of HPCC and its family of ns-3 simulators
    Ns3 {
        topology: PathBuf,
        flows: Option<PathBuf>,
        /// Which simulator's flow file it is [default: told from its rows]
        #[arg(long, requires = "flows")]
        format: Option<FlowFormat>,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum FlowFormat {
    Hpcc,
    Conweave,
    Ns3Rdma,
}
