//! `weir import`

use std::path::Path;
use std::process::ExitCode;

use weir_config::Failure;
use weir_formats::{Schedule, goal, htsim, ns3, sonic};

use super::{Outcome, files};
use crate::arguments::import::{FlowFormat, Import, ScheduleFile};
use crate::print;

pub(super) fn run(what: &Import) -> Outcome {
    let import = match what {
        Import::Sonic { files, asic } => sonic::import(files, asic.as_deref())?,
        Import::Ns3 { topology, flows, config, format } => {
            let [topology, flows, config] = [topology, flows, config].map(Clone::clone);
            let format = format.map(|format| match format {
                FlowFormat::Hpcc => ns3::FlowFormat::Hpcc,
                FlowFormat::Conweave => ns3::FlowFormat::ConWeave,
                FlowFormat::Ns3Rdma => ns3::FlowFormat::Ns3Rdma,
            });
            ns3::import(&ns3::Experiment { topology, flows, config, format })?
        }
        Import::Htsim(arguments) => schedule(arguments, htsim::import)?,
        Import::Goal(arguments) => schedule(arguments, goal::import)?,
    };
    for note in &import.notes {
        print::note(format_args!("note: {note}"));
    }
    print::line(import.yaml.trim_end());
    Ok(ExitCode::SUCCESS)
}

fn schedule(
    ScheduleFile { file, flows }: &ScheduleFile,
    read: fn(&Path) -> Result<Schedule, Failure>,
) -> Result<weir_formats::Import, Failure> {
    files::check_outputs(&[flows], &file.to_string_lossy())?;
    let schedule = read(file)?;
    let yaml = schedule.yaml(flows.as_deref())?;
    if let Some(flows) = flows {
        files::write(flows, Ok(&schedule.table))?;
    }
    Ok(weir_formats::Import { yaml, notes: schedule.notes })
}
