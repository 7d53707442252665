//! Any text is checked as a switch and as a lab, or refused. Nothing is run.
#![no_main]

use weir_config::yaml::Node;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(document) = Node::from_text("fuzz", text) {
        let _ = weir_config::switch::check::report(vec![document.clone()], |_| None);
        let _ = weir_ui::review(document, &[]);
    }
});
