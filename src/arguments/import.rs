//! The arguments of `weir import`.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

#[derive(Subcommand)]
pub(crate) enum Import {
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
