//! `weir export`

use std::process::ExitCode;

use weir_config::Failure;
use weir_formats::export::{self, Request};
use weir_formats::{dcb, nvue, sonic};

use super::Outcome;
use super::check::{is_lab, read};
use crate::arguments::export::{Export, Exported, Target};
use crate::print;

pub(super) fn run(what: Export) -> Outcome {
    let export = match what {
        Export::Sonic { exported, target, base } => {
            sonic::export(&request(exported)?, &target.into(), base.as_deref())?
        }
        Export::Nvue { exported, target, release } => {
            nvue::export(&request(exported)?, &target.into(), release)?
        }
        Export::Dcb { exported, dev, host, port } => {
            dcb::export(&request(exported)?, &dcb::Nic { device: dev, host, port })?
        }
    };
    for note in &export.notes {
        print::note(format_args!("note: {note}"));
    }
    print::line(export.text.trim_end());
    Ok(ExitCode::SUCCESS)
}

fn request(Exported { what, set }: Exported) -> Result<Request, Failure> {
    let document = read(&what)?;
    Ok(Request { is_lab: is_lab(&document), document, overrides: set })
}

impl From<Target> for export::Target {
    fn from(Target { switch, ports }: Target) -> Self {
        Self { switch, ports }
    }
}
