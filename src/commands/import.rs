//! `weir import`

use std::process::ExitCode;

use weir_formats::{ns3, sonic};

use super::Outcome;
use crate::arguments::import::{FlowFormat, Import};
use crate::print;

pub(super) fn run(what: &Import) -> Outcome {
    let (yaml, notes) = match what {
        Import::Sonic { files } => {
            let import = sonic::import(files)?;
            (import.yaml, import.notes)
        }
        Import::Ns3 { topology, flows, format } => {
            let format = format.map(|format| match format {
                FlowFormat::Hpcc => ns3::FlowFormat::Hpcc,
                FlowFormat::Conweave => ns3::FlowFormat::ConWeave,
                FlowFormat::Ns3Rdma => ns3::FlowFormat::Ns3Rdma,
            });
            let import = ns3::import(topology, flows.as_deref(), format)?;
            (import.yaml, import.notes)
        }
    };
    for note in &notes {
        print::note(format_args!("note: {note}"));
    }
    print::line(yaml.trim_end());
    Ok(ExitCode::SUCCESS)
}
