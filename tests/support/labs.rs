//! The built-in labs and the variations on them that both clocks are tested with.

use std::process::{Command, Output};

use serde_json::Value;

pub(crate) const PFC_OFF: &str = "--set switch.classes.roce.lossless=false --set expect=[]";
pub(crate) const SMALL_PAYLOADS: &str = "--set host.path_mtu=64 --set traffic.incast.size=2MB";

/// Runs the binary. No argument has a space in it.
pub(crate) fn weir(arguments: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_weir")).args(arguments.split_whitespace()).output().unwrap()
}

/// Runs a lab that must meet its expectations, and returns its results.
pub(crate) fn passing(arguments: &str) -> Value {
    let output = weir(&format!("lab run --json {arguments}"));
    assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

pub(crate) fn total(results: &Value, name: &str) -> u64 {
    results["totals"][name].as_u64().expect(name)
}

/// Every built-in lab that needs no outside program.
pub(crate) fn modelled() -> Vec<String> {
    let labs: Vec<Value> = serde_json::from_slice(&weir("lab list --json").stdout).unwrap();
    let names: Vec<_> = labs
        .iter()
        .map(|lab| lab["name"].as_str().unwrap().to_owned())
        .filter(|name| name != "iperf")
        .collect();
    assert!(names.len() >= 15);
    names
}

pub(crate) fn senders(count: u32) -> String {
    format!("incast-dcqcn --set traffic.incast.from=h1..h{count}")
}

/// Enough data to overrun the limit and go on for a round trip, in frames of `payload`.
pub(crate) fn headroom(gigabits: u64, metres: u64, payload: u64) -> String {
    let size = 200_000 + gigabits * metres * 3 / 2;
    format!(
        "headroom-auto --set link.speed={gigabits}G --set link.cable={metres}m --set host.path_mtu={payload} \
         --set traffic.incast.size={size}"
    )
}
