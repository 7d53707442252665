//! The first thing to run: one incast with PFC off and one with it on.

use std::path::Path;
use std::process::Stdio;

use serde_json::Value;

use crate::shell::{Elevation, build, cargo};
use crate::{Result, packages};

/// Weir's exit status for "this machine cannot run it".
const CANNOT_RUN: i32 = 3;

pub(crate) fn run() -> Result {
    let can_build_wire = packages::ensure(packages::BUILD)?;
    let features = if can_build_wire { "" } else { "--no-default-features" };
    let weir = build(&mut cargo(&format!("build --locked --release {features}")), "weir")?;
    let elevation =
        if can_build_wire { Elevation::find("to run on the wire") } else { Elevation::Unavailable };

    let on_wire = if elevation == Elevation::Unavailable { None } else { both(&weir, elevation)? };
    let (results, place) = match on_wire {
        Some(results) => (results, "real RoCEv2 frames, over veth, XDP and AF_XDP"),
        None => (
            both(&weir, Elevation::Unavailable)?.ok_or("the lab did not run")?,
            "virtual time, because the wire needs Linux and root",
        ),
    };
    print(&results, place);
    println!("\nNext: {} lab run incast --set switch.classes.roce.headroom=2KB", weir.display());
    Ok(())
}

/// The results without PFC and with it, unless this machine cannot run them.
fn both(weir: &Path, elevation: Elevation) -> Result<Option<[Value; 2]>> {
    let mut results = [Value::Null, Value::Null];
    for (result, lossless) in results.iter_mut().zip([false, true]) {
        eprintln!("Running the incast with PFC {}", if lossless { "on" } else { "off" });
        let mut command = elevation.command(weir, &[]);
        command.args(["lab", "run", "incast", "--json", "--set"]);
        command.arg(format!("switch.classes.roce.lossless={lossless}"));
        // The lab expects no loss, so without PFC its expectations are cleared.
        command.args(if lossless { &[][..] } else { &["--set", "expect=[]"] });
        command.args((elevation != Elevation::Unavailable).then_some("--wire"));
        let output = command.stderr(Stdio::inherit()).output()?;
        match output.status.code() {
            Some(0) => *result = serde_json::from_slice(&output.stdout)?,
            Some(CANNOT_RUN) => return Ok(None),
            _ => return Err(format!("the lab failed ({})", output.status).into()),
        }
    }
    Ok(Some(results))
}

fn print(results: &[Value; 2], place: &str) {
    let senders = results[0]["flows"].as_array().map_or(0, Vec::len);
    println!("\n{senders} senders into one receiver, with no congestion control: {place}.\n");
    println!("{:<34}{:>10}{:>10}", "", "PFC off", "PFC on");
    for (label, key, scale) in [
        ("frames dropped by the switch", "drops", 1.0),
        ("frames the hosts found missing", "missing_frames", 1.0),
        ("frames sent again", "retransmitted_frames", 1.0),
        ("pause frames", "pause_frames", 1.0),
        ("frames marked by ECN", "ecn_marks", 1.0),
        ("peak buffer use, KB", "buffer_peak_bytes", 1e3),
        ("goodput, Gb/s", "goodput_bps", 1e9),
        ("flows not finished", "unfinished_flows", 1.0),
    ] {
        let [off, on] =
            results.each_ref().map(|run| run["totals"][key].as_f64().unwrap_or(f64::NAN) / scale);
        let digits = usize::from(key == "goodput_bps");
        println!("{label:<34}{off:>10.digits$}{on:>10.digits$}");
    }
}
