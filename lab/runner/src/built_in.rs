//! The labs that are compiled in.

use weir_config::yaml::{Error, Node, unknown_name};

macro_rules! labs {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../../../configs/labs/", $name, ".yaml")))),*]
    };
}

/// Each built-in lab's name and text, in the order in which to meet them.
pub const BUILT_IN: &[(&str, &str)] = labs![
    "incast",
    "incast-dcqcn",
    "incast-untuned",
    "parking-lot",
    "parking-lot-dcqcn",
    "victim-flow",
    "victim-flow-dcqcn",
    "go-back-n",
    "go-back-0",
    "headroom-short",
    "headroom-auto",
    "slow-receiver",
    "pause-storm",
    "deadlock",
    "deadlock-watchdog",
    "link-failure",
    "mixed-traffic",
    "fat-tree",
    "algorithms",
    "swift-target",
    "nscc-incast",
    "abm-isolation",
    "all-reduce",
    "training",
    "rails",
    "remote-memory",
    "ecmp-collisions",
    "credit-incast",
    "credit-long-cable",
    "credit-lost-updates",
    "spray-paths",
    "spray-incast",
    "scheduled-paths",
    "scheduled-incast",
    "link-cut",
    "iperf",
];

/// The text of the built-in lab called `name`.
pub fn built_in(name: &str) -> Result<&'static str, Error> {
    let found = BUILT_IN.iter().find(|(each, _)| *each == name).map(|(_, text)| *text);
    found.ok_or_else(|| {
        Error::new(unknown_name("lab", name, BUILT_IN.iter().map(|(name, _)| *name)))
    })
}

/// A lab's `description`, from its text.
pub fn describe(text: &str) -> Option<String> {
    Some(Node::from_text("", text).ok()?.get("description")?.as_str()?.into())
}
