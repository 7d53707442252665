//! `weir schema`

use std::process::ExitCode;

use super::Outcome;
use crate::arguments::check::{FileKind, Schema};
use crate::print;

pub(super) fn run(arguments: &Schema) -> Outcome {
    print::json(&match arguments.kind {
        FileKind::Switch => weir_config::switch::schema::switch(),
        FileKind::Lab => weir_runner::schema::lab(),
    });
    Ok(ExitCode::SUCCESS)
}
