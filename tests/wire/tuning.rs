//! `weir lab tune --wire`

use serde_json::Value;

use crate::support::Place;

crate::tests![
    a_tuned_profile_is_confirmed_on_real_frames,
    missing_privileges_are_found_before_the_search[crate::SETPRIV],
];

const TUNE: &str = "$WEIR lab tune incast-untuned --wire --json --minimize totals.delay_p99_ns \
                    --set duration=20ms --budget 8 --seeds 1 --check-seeds 1 \
                    --vary switch.classes.roce.ecn.min=5KB..100KB \
                    --vary switch.classes.roce.ecn.max=100KB..2MB";

fn a_tuned_profile_is_confirmed_on_real_frames() {
    let tuned: Value = serde_json::from_str(&Place::new().sh(TUNE)).unwrap();
    assert_eq!(tuned["outcome"], "improved");
    let wire = &tuned["wire"];
    assert!(wire["mode"] == "wire" && wire["after"]["runs_passed"] == 1, "{wire}");
    let delay = |side: &str| wire[side]["metrics"]["totals.delay_p99_ns"]["mean"].as_f64().unwrap();
    assert!(delay("after") > 0.0 && delay("after") < delay("before") / 2.0, "{wire}");
}

fn missing_privileges_are_found_before_the_search() {
    let output = Place::new().output(&format!("setpriv --bounding-set=-all {TUNE}"));
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(3), "{message}");
    assert!(message.starts_with("error: missing capabilities") && output.stdout.is_empty());
}
