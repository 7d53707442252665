//! How fast a lab runs in virtual time, and in how much memory.

use std::process::Command;
use std::time::Instant;

use serde_json::Value;

use crate::figures::{Spread, interleave, table};
use crate::support::WEIR;

struct Sample {
    hops: f64,
    seconds: f64,
    megabytes: f64,
}

/// Each host of a fat tree sends 2 MB to the one half the tree away, and each packet is acknowledged.
fn sample(k: usize, cable: &str, threads: &str) -> Sample {
    let hosts = k.pow(3) / 4;
    let flow = |n| {
        format!("  f{n}: {{from: h{}, to: h{}, size: 2MB}}\n", n + 1, (n + hosts / 2) % hosts + 1)
    };
    let lab = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let text = format!(
        "topology: {{fat_tree: {{k: {k}}}}}\nlink: {{speed: 100G, cable: {cable}}}
host: {{congestion_control: none, ack_every: 1}}\ntraffic:\n{}",
        (0..hosts).map(flow).collect::<String>()
    );
    std::fs::write(&lab, text).unwrap();

    let start = Instant::now();
    let mut command = Command::new("time");
    let output = command
        .args(["-f", "%M", WEIR, "lab", "run", "--json", "--threads", threads])
        .arg(lab.path())
        .output()
        .unwrap();
    let (seconds, notes) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{notes}");
    let result: Value = serde_json::from_slice(&output.stdout).unwrap();
    let kibibytes: f64 = notes.lines().last().unwrap().parse().unwrap();
    let hops = result["totals"]["frame_hops"].as_f64().unwrap();
    Sample { hops, seconds, megabytes: kibibytes * 1024.0 / 1e6 }
}

pub(crate) fn at_two_sizes() {
    let columns =
        ["Hosts", "Cable", "Threads", "Frame-hops", "Seconds", "ns a hop", "Over the first", "MB"];
    table("Virtual time", &columns);
    let cases = [(8, "1us", "1"), (16, "1us", "1"), (16, "1us", "2"), (8, "5m", "1")];
    let samples = interleave(&cases, |&(k, cable, threads)| sample(k, cable, threads));
    let cost = |samples: &[Sample]| Spread::of(samples, |run| 1e9 * run.seconds / run.hops);
    for ((k, cable, threads), own) in cases.iter().zip(&samples) {
        println!(
            "| {} | {cable} | {threads} | {} | {:.2} | {} | {:.2} | {:.0} |",
            k.pow(3) / 4,
            own[0].hops,
            Spread::of(own, |run| run.seconds).median(),
            cost(own),
            cost(own).over(&cost(&samples[0])),
            Spread::of(own, |run| run.megabytes).median(),
        );
    }
    let gain = cost(&samples[1]).over(&cost(&samples[2]));
    println!("\nTwo threads are {gain:.2} times as fast as one.");
}
