//! The page in a browser. The measuring is in `ui/page/bench`.

use std::process::Command;

use crate::support::{Place, WEIR};

pub(crate) fn latency() {
    println!("\nFrom a key press to the frame that shows the change, 60 times");
    measure("latency");
}

pub(crate) fn soak() {
    println!("\nMemory with a page open, and a change every five minutes");
    measure("soak");
}

fn measure(what: &str) {
    let place = Place::new().silenced();
    place.sh("ip link set lo up");
    let mut node = Command::new("node");
    node.args(["ui/page/bench/measure.js", what]).env("WEIR", WEIR);
    if !place.inside(|| node.status()).is_ok_and(|status| status.success()) {
        println!("not measured: it needs Node and Chromium");
    }
}
