//! Runs each fuzz target for a while, starting from the repository's own files.

use crate::Result;
use crate::shell::{cargo, output, root, run as run_command};

/// Each target, with the folders of its first inputs.
const TARGETS: &[(&str, &[&str])] = &[
    ("units", &["fuzz/seeds/units"]),
    ("frames", &["tests/data/roce"]),
    ("lldp", &["fuzz/seeds/lldp"]),
    ("expectations", &["fuzz/seeds/expectations"]),
    ("settings", &["configs/labs", "configs/lessons", "configs/profiles", "configs/switches"]),
    ("sonic", &["tests/fixtures/sonic"]),
    ("ns3", &["fuzz/seeds/ns3"]),
];

pub(crate) fn require_tool() -> Result {
    match output(&mut cargo("fuzz --version")) {
        Some(_) => Ok(()),
        None => Err("this needs cargo-fuzz: cargo install --locked cargo-fuzz".into()),
    }
}

pub(crate) fn run(seconds: u32) -> Result {
    require_tool()?;
    for (target, seeds) in TARGETS {
        let corpus = root().join("target/corpus").join(target);
        std::fs::create_dir_all(&corpus)?;
        // The sanitizers need a nightly compiler, and these crates have no unsafe code.
        let mut command = cargo(&format!("fuzz run --sanitizer none --target-dir target {target}"));
        command.arg(corpus).args(*seeds);
        command.args([
            "--",
            "-timeout=20",
            "-max_len=16384",
            &format!("-max_total_time={seconds}"),
        ]);
        run_command(&mut command)?;
    }
    Ok(())
}
