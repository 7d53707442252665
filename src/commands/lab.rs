//! `weir lab run`, `list` and `show`

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use serde_json::json;
use weir_control::Failure;
use weir_lab::{BUILT_IN, Capture, Lab, Mode, Request};

use super::Outcome;
use crate::arguments::lab::{LabChoice, LabRun};
use crate::print::progress::Meter;
use crate::{print, signals};

pub(super) fn request(LabChoice { lab, set, seed, force }: &LabChoice, mode: Mode) -> Request {
    let (lab, overrides) = (lab.clone(), set.clone());
    Request {
        lab,
        overrides,
        seed: *seed,
        mode,
        takes_busy_interfaces: *force,
        ..Request::default()
    }
}

pub(super) fn run(arguments: &LabRun) -> Outcome {
    let mode = if arguments.wire { Mode::Wire } else { Mode::Virtual };
    let lab = Lab::load(&Request {
        wants_series: arguments.csv.is_some(),
        wants_report: arguments.report.is_some(),
        ..request(&arguments.choice, mode)
    })?;
    lab.notes().iter().for_each(|note| print::note(format_args!("note: {note}")));
    // A long run must not end in finding that its results have nowhere to go.
    let files = arguments.junit.iter().chain(&arguments.pcap).chain(&arguments.report);
    files
        .map(|file| check_file(file))
        .chain(arguments.csv.iter().map(|folder| check_folder(folder)))
        .collect::<Result<(), _>>()?;

    let capture =
        arguments.pcap.clone().map(|file| Capture { file, links: arguments.link.clone() });
    let (is_stopped, mut meter) = (signals::flag()?, Meter::new(lab.name()));
    let results = lab.run(capture.as_ref(), &mut |progress| {
        meter.update(progress);
        if is_stopped.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    });
    let (wall_time, results) = (meter.finish(), results?);

    // The same seed gives the same bytes on standard output, so the wall's time goes elsewhere.
    print::note(print::lab::pace(&results, wall_time));
    if arguments.json {
        print::json(&results);
        print::lab::faults(&results).for_each(print::note);
    } else {
        print::line(print::lab::report(&results, arguments.all));
    }
    let unwritten = |path: &Path, cause| Failure::Run(format!("{}: {cause}", path.display()));
    if let Some(file) = &arguments.junit {
        results
            .junit()
            .and_then(|report| fs::write(file, report))
            .map_err(|cause| unwritten(file, cause))?;
    }
    if let Some(file) = &arguments.report {
        fs::write(file, lab.report(&results)?).map_err(|cause| unwritten(file, cause))?;
    }
    if let Some(folder) = &arguments.csv {
        results.write_csv(folder).map_err(|cause| unwritten(folder, cause))?;
    }
    Ok(if results.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn check_file(file: &Path) -> Result<(), Failure> {
    let folder =
        file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    match (file.is_dir(), folder.is_dir()) {
        (true, _) => Err(Failure::Input(format!("{} is a folder; name a file", file.display()))),
        (_, false) => Err(Failure::Input(format!(
            "cannot write {}: there is no folder {}",
            file.display(),
            folder.display()
        ))),
        _ => Ok(()),
    }
}

fn check_folder(folder: &Path) -> Result<(), Failure> {
    match folder.ancestors().find(|path| path.exists()).filter(|path| !path.is_dir()) {
        Some(file) => {
            Err(Failure::Input(format!("--csv names a folder, and {} is a file", file.display())))
        }
        None => Ok(()),
    }
}

pub(super) fn list(json: bool) -> Outcome {
    let labs = BUILT_IN
        .iter()
        .map(|(name, text)| [name.to_string(), weir_lab::describe(text).unwrap_or_default()]);
    if json {
        print::json(
            &labs
                .map(|[name, description]| json!({"name": name, "description": description}))
                .collect::<Vec<_>>(),
        );
    } else {
        print::line(print::table(["Lab", "Shows"], labs));
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn show(name: &str) -> Outcome {
    print::line(weir_lab::built_in(name)?.trim_end());
    Ok(ExitCode::SUCCESS)
}
