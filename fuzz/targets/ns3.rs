//! Any topology, and any flows after a `|`, are imported or refused.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let write = |part| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, part).unwrap();
        file
    };
    let files: Vec<_> = bytes.splitn(2, |&byte| byte == b'|').map(write).collect();
    let _ =
        weir_formats::ns3::import(files[0].path(), files.get(1).map(|flows| flows.path()), None);
});
