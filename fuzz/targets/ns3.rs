//! Any topology, with any flows and config after a `|`, is imported or refused. So is the first as
//! a connection matrix and as a GOAL schedule.
#![no_main]

use weir_formats::{goal, htsim, ns3};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let write = |part| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, part).unwrap();
        file
    };
    let files: Vec<_> = bytes.splitn(3, |&byte| byte == b'|').map(write).collect();
    let [topology, flows, config] = [0, 1, 2].map(|at| Some(files.get(at)?.path().into()));
    let _ = ns3::import(&ns3::Experiment { topology, flows, config, format: None });
    let _ = (htsim::import(files[0].path()), goal::import(files[0].path()));
});
