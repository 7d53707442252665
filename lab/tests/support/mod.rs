use std::ops::ControlFlow;

use weir_control::yaml::Node;
use weir_lab::results::Results;
use weir_lab::{Lab, Request};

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
