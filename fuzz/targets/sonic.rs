//! Any file is refused, or becomes YAML that passes `weir check`.
#![no_main]

use weir_config::yaml::Node;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    if let Ok(import) = weir_formats::sonic::import(&[file.path().into()], None) {
        let document = Node::from_text("imported", &import.yaml).unwrap();
        weir_config::switch::check::report(vec![document], |_| None).unwrap();
    }
});
