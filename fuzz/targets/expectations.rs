//! Any line under `expect:` gets a verdict or a reason.
#![no_main]

use std::ops::ControlFlow;

use weir_config::yaml::Node;
use weir_runner::{Lab, Request};

libfuzzer_sys::fuzz_target!(|line: &str| {
    let text = format!(
        "topology: {{star: {{hosts: 3}}}}\ntraffic: {{a: {{from: h1..h2, to: h3, size: 1KB}}}}\nexpect: [{}]",
        serde_json::Value::from(line)
    );
    if let Ok(tree) = Node::from_text("fuzz", &text)
        && let Ok(lab) = Lab::new("fuzz", tree, &Request::default())
    {
        let _ = lab.run(None, &mut |_| ControlFlow::Continue(()));
    }
});
