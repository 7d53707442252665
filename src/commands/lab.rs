//! `weir lab run`, `list` and `show`

use std::fs::File;
use std::io::BufWriter;
use std::ops::ControlFlow;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use serde_json::json;
use weir_runner::{BUILT_IN, Capture, Lab, Mode, Request, Threads};

use super::{Outcome, files};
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
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let threads = arguments.threads.map(|count| Threads::Exactly(count.into()));
    let lab = Lab::load(&Request {
        verifies: arguments.verify,
        threads: threads.unwrap_or_else(|| Threads::IfFaster(cores())),
        wants_series: arguments.csv.is_some(),
        wants_report: arguments.report.is_some(),
        runs_as_root: arguments.root,
        ..request(&arguments.choice, mode)
    })?;
    for note in &lab.notes() {
        print::note(format_args!("note: {note}"));
    }
    files::check_outputs(
        &[&arguments.junit, &arguments.pcap, &arguments.report, &arguments.fct],
        &arguments.choice.lab,
    )?;
    if let Some(folder) = &arguments.csv {
        files::check_folder(folder)?;
    }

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
    let (wall_time, mut results) = (meter.finish(), results?);

    // The same seed gives the same bytes on standard output, so the wall's time goes elsewhere.
    print::note(print::lab::pace(&results, wall_time));
    if arguments.json {
        if !arguments.all {
            results.abridge();
        }
        print::json(&results);
        for fault in print::lab::faults(&results) {
            print::note(fault);
        }
    } else {
        print::line(print::lab::report(&results, arguments.all));
    }
    if let Some(file) = &arguments.junit {
        files::write(file, results.junit())?;
    }
    if let Some(file) = &arguments.report {
        files::write(file, Ok(weir_ui::report(&lab, &results)?))?;
    }
    if let Some(file) = &arguments.fct {
        let written =
            File::create(file).and_then(|out| results.write_fct(&lab, BufWriter::new(out)));
        written.map_err(|cause| files::unwritten(file, &cause))?;
    }
    if let Some(folder) = &arguments.csv {
        results.write_csv(folder).map_err(|cause| files::unwritten(folder, &cause))?;
    }
    Ok(if results.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn list(json: bool) -> Outcome {
    let labs = BUILT_IN
        .iter()
        .map(|(name, text)| [name.to_string(), weir_runner::describe(text).unwrap_or_default()]);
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
    print::line(weir_runner::built_in(name)?.trim_end());
    Ok(ExitCode::SUCCESS)
}
