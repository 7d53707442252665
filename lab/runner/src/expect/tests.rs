use std::ops::ControlFlow;

use proptest::prelude::*;
use weir_config::yaml::Node;

use super::*;
use crate::results::Results;
use crate::{Lab, Request};

/// Two flows that finish, and one that has no time to.
fn results() -> &'static Results {
    static RESULTS: std::sync::OnceLock<Results> = std::sync::OnceLock::new();
    let text = "topology: {star: {hosts: 4}}\nduration: 100us
traffic: {small: {from: [h1, h2], to: h3, size: 10KB}, big one: {from: h4, to: h1, size: 1GB}}";
    RESULTS.get_or_init(|| {
        let lab =
            Lab::new("test", Node::from_text("test", text).unwrap(), &Request::default()).unwrap();
        lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap()
    })
}

fn evaluate(line: &str) -> Result<Verdict, String> {
    let expectation =
        Expectation::parse(line, &Origin::nowhere("test")).map_err(|error| error.to_string())?;
    expectation.evaluate(&mut Tree::new(results()))
}

#[test]
fn lines_as_people_write_them_hold() {
    for line in [
        "totals.drops==0",
        "totals.drops = 0",
        "totals.drops_by_reason.headroom_full \u{2264} 0",
        "totals.drops == totals.missing_frames",
        "flows.small.delivered_bytes == 10KB",
        "flows[name=small].finished == true",
        "flows[big one].goodput_bps within 5% of 92.6 Gb/s",
        "flows[from=h1|h2, to == 'h3'].completion_ns < 10us",
        "flows[2].utilisation > 95%",
        "flows[*].naks == 0",
        "flows[].start_ns == 0",
        "sum(flows.finished) == 2",
        "count(flows[to=h3]) == 2",
        "max(flows.small.goodput_bps) < 0.9 * flows[2].goodput_bps",
        "mean(flows.small.delivered_bytes) < flows[2].delivered_bytes / 100",
        "switches.s1.ports.h3.classes.roce.tx_frames == 20",
        "sum(switches.ports.classes[priority=3].ecn_marks) == 0",
        "links[from=s1,to=h2].utilisation < 1/100",
        "slowdown[1KB-10KB].p50 >= 1",
        "duration_ns == 100000",
    ] {
        assert!(evaluate(line).unwrap().passed, "{line}: {:?}", evaluate(line));
    }
}

#[test]
fn a_failure_says_what_was_expected_and_whose_value_fails() {
    let verdict = evaluate("flows.completion_ns < 1ms").unwrap();
    assert_eq!(
        (verdict.passed, &*verdict.expected, &*verdict.actual),
        (false, "< 1ms", "no value at h4>h1 (1 of 3 fail)")
    );
    assert_eq!(evaluate("sum(flows.small.delivered_bytes) > 1MB").unwrap().actual, "20KB");
    assert!(!evaluate("max(flows.completion_ns) < 1s").unwrap().passed);
}

#[test]
fn what_names_nothing_or_mixes_units_is_refused() {
    for (line, hint) in [
        ("total.drops == 0", "did you mean `totals`"),
        ("totals.dorps == 0", "did you mean `drops`"),
        ("totals.drops_by_reason.headroom == 0", "did you mean `headroom_full`"),
        ("flows[from=h3].naks == 0", "the choices are h1, h2, h4"),
        ("flows[finished=true].naks == 0", "key to pick by"),
        ("flows[3].naks == 0", "counted from 0"),
        ("commands.exit_status == 0", "has no commands"),
        ("flows == 0", "add a field"),
        ("flows.goodput_bps > 10ms", "a speed"),
        ("totals.utilisation > 95", "write 95%"),
        ("totals.drops < 5%", "whole number"),
        ("totals.goodput_bps > totals.drops", "different units"),
        ("totals.naks == flows.naks", "one value"),
        ("totals.drops", "write a result"),
    ] {
        let message = evaluate(line).unwrap_err();
        assert!(message.contains(hint), "{line}: {message}");
    }
}

proptest! {
    #[test]
    fn any_line_gets_a_verdict_or_a_reason(line in r"(flows|totals|switches|sum\(|[.\[\]=<*/|)%é 0-9]|name|drops|ports|within| of ){0,12}") {
        prop_assert!(evaluate(&line).map_or_else(|reason| !reason.is_empty(), |verdict| !verdict.actual.is_empty()));
    }
}
