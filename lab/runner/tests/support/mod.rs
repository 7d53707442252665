use std::ops::ControlFlow;

use weir_config::yaml::Node;
use weir_runner::results::Results;
use weir_runner::{Lab, Request};

pub(crate) fn load(text: &str) -> Result<Lab, String> {
    let tree = Node::from_text("lab", text).map_err(|error| error.to_string())?;
    Lab::new("lab", tree, &Request::default()).map_err(|failure| failure.to_string())
}

/// Runs a lab that must meet its expectations.
pub(crate) fn run(text: &str) -> Results {
    let results = load(text).unwrap().run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(results.passed, "{text}\n{:#?}\n{:#?}", results.expectations, results.totals);
    results
}
