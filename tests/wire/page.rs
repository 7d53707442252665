//! The page in a real browser. The tests themselves are in `ui/page/tests`.

use crate::IPERF;
use crate::support::Place;

crate::tests![
    the_course[BROWSER, DRIVER],
    a_student_s_work[BROWSER, DRIVER],
    the_figures[BROWSER, DRIVER],
    the_layout[BROWSER, FIREFOX, DRIVER],
    a_switch_and_a_standing_lab[BROWSER, DRIVER, IPERF],
];

const BROWSER: &str =
    "command -v chromium || command -v chromium-browser || command -v google-chrome";
const FIREFOX: &str = "command -v firefox-esr || command -v firefox";
const DRIVER: &str = "node ui/page/node_modules/playwright-core/cli.js --version";

fn browser_tests(name: &str) {
    let place = Place::new().silenced();
    let report = place.sh(&format!(
        "ip link set lo up; node --test --test-reporter tap ui/page/tests/{name}.test.js"
    ));
    assert!(report.contains("# fail 0") && !report.contains("# pass 0"), "{report}");
}

fn the_course() {
    browser_tests("course");
}

fn a_student_s_work() {
    browser_tests("work");
}

fn the_figures() {
    browser_tests("figures");
}

fn the_layout() {
    browser_tests("layout");
}

fn a_switch_and_a_standing_lab() {
    browser_tests("live");
}
