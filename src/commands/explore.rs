//! `weir lab sweep`, `merge`, `compare` and `tune`

use std::process::ExitCode;
use std::time::Duration;

use weir_config::Failure;
use weir_runner::Request;
use weir_runner::explore::{Brief, Goal, Pool, Sweep, Swept, Tuner};
use weir_ui::sweep_report;

use super::Outcome;
use super::files::{check_outputs, write};
use crate::arguments::explore::{Exploring, LabCompare, LabMerge, LabSweep, LabTune, SweepFiles};
use crate::print::runs::RunMeter;
use crate::{print, signals};

pub(super) fn sweep(arguments: &LabSweep) -> Outcome {
    let LabSweep { vary, exploring, seeds, shard, files } = arguments;
    check_outputs(&[&files.csv, &files.report], &exploring.lab)?;
    let size = (*seeds, shard.map_or(1, |part| part.count));
    let sweep = Sweep::new(&request(exploring), vary, &exploring.metric, size)?;
    if let Some(part) = *shard {
        let shard = with_pool(exploring, |pool| sweep.run_part(pool, part))?;
        print::json(&shard);
        return Ok(if shard.is_whole() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
    }
    show(&with_pool(exploring, |pool| sweep.run(pool))?, exploring.json, files)
}

pub(super) fn merge(LabMerge { shards, json, files }: &LabMerge) -> Outcome {
    for shard in shards {
        check_outputs(&[&files.csv, &files.report], &shard.to_string_lossy())?;
    }
    show(&weir_runner::explore::merge(shards)?, *json, files)
}

fn show(swept: &Swept, as_json: bool, SweepFiles { csv, report }: &SweepFiles) -> Outcome {
    if as_json {
        print::json(swept);
        print::note(swept.conclusion());
    } else {
        print::line(print::explore::sweep(swept));
    }
    if let Some(file) = csv {
        write(file, swept.csv())?;
    }
    if let Some(file) = report {
        write(file, Ok(sweep_report::sweep(swept)))?;
    }
    Ok(if swept.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn compare(arguments: &LabCompare) -> Outcome {
    let LabCompare { fabric, profile, algorithm, exploring, seeds, csv, report } = arguments;
    check_outputs(&[csv, report], &exploring.lab)?;
    let sweep = Sweep::comparing(
        &request(exploring),
        [fabric, profile, algorithm],
        &exploring.metric,
        *seeds,
    )?;
    let swept = with_pool(exploring, |pool| sweep.run(pool))?;

    if exploring.json {
        print::json(&swept);
    } else {
        print::line(print::explore::comparison(&swept));
    }
    if let Some(file) = csv {
        write(file, swept.csv())?;
    }
    if let Some(file) = report {
        write(file, Ok(sweep_report::comparison(&swept)))?;
    }
    Ok(if swept.passed() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub(super) fn tune(arguments: &LabTune) -> Outcome {
    let LabTune { exploring, minimize, maximize, output, output_profile, .. } = arguments;
    // The tuned lab may take the place of the one that it came from, and a profile may not.
    check_outputs(&[output, output_profile], "")?;
    check_outputs(&[output_profile], &exploring.lab)?;
    let brief = Brief {
        vary: arguments.vary.clone(),
        goal: if minimize.is_some() { Goal::Minimize } else { Goal::Maximize },
        objective: minimize.clone().or(maximize.clone()).unwrap_or_default(),
        metrics: exploring.metric.clone(),
        budget: arguments.budget,
        time_limit: arguments.time_limit.map(|limit| Duration::from_nanos(limit.as_nanos())),
        search_seeds: arguments.seeds,
        check_seeds: arguments.check_seeds,
        confirms_on_wire: arguments.wire,
        needs_profile: output_profile.is_some(),
    };
    let tuner = Tuner::new(&request(exploring), brief)?;
    let tuned = with_pool(exploring, |pool| tuner.run(pool))??;

    let text = print::explore::tune(&tuned);
    if exploring.json {
        print::json(&tuned);
    } else {
        print::line(&text);
    }
    if !tuned.passed() {
        let files = output.iter().chain(output_profile);
        let unwritten = files.map(|file| format!("\n{} was not written.", file.display()));
        return Err(Failure::Run(tuned.conclusion() + &unwritten.collect::<String>()));
    }
    if let Some(file) = output {
        write(file, Ok(format!("{text}\n")))?;
    }
    if let Some(file) = output_profile {
        write(file, Ok(print::explore::tuned_profile(&tuned) + "\n"))?;
        if let Some(remark) = print::explore::not_in_profile(&tuned) {
            print::note(format_args!("note: {remark}"));
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn request(Exploring { lab, set, seed, .. }: &Exploring) -> Request {
    Request { lab: lab.clone(), overrides: set.clone(), seed: *seed, ..Request::default() }
}

/// Gives `work` a pool that shows its progress, and that Ctrl-C stops.
fn with_pool<T>(exploring: &Exploring, work: impl FnOnce(&Pool) -> T) -> Result<T, Failure> {
    let (is_stopped, meter) = (signals::flag()?, RunMeter::new());
    let outcome = work(&Pool::new(exploring.jobs, &is_stopped, &|tally| meter.update(tally)));
    meter.finish();
    Ok(outcome)
}
