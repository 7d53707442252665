//! Congestion controls, queueing and buffer policies, against what their papers derive.

mod support;

use support::{load, run};
use weir_runner::results::Results;

fn incast(senders: u32, rest: &str) -> Results {
    run(&format!(
        "topology: {{star: {{hosts: 17}}}}\nlink: {{speed: 10G, cable: 5us}}
traffic: {{t: {{from: h1..h{senders}, to: h17}}}}\nduration: 40ms\nmeasure_from: 20ms\n{rest}"
    ))
}

/// What waits on average, from the senders' round trips. The empty path's is 22 µs.
fn queue_bytes(results: &Results) -> f64 {
    let sum: u64 = results.flows.iter().map(|flow| flow.round_trip_ns.unwrap()).sum();
    (sum as f64 / results.flows.len() as f64 - 22_000.0) * 1.25
}

#[test]
fn dctcp_fills_the_link_with_its_queue_at_the_threshold() {
    let results = incast(
        4,
        "host: {congestion_control: dctcp}
switch: {queueing: output_fifo, classes: {roce: {ecn: {min: 30KB, max: 30KB}}}}",
    );
    assert!(results.totals.utilisation > 0.99 && results.totals.fairness > Some(0.98));
    // Its paper has the queue peak at K and one packet for each flow.
    assert!((20_000.0..34_500.0).contains(&queue_bytes(&results)), "{}", queue_bytes(&results));
}

#[test]
fn hpcc_holds_its_target_load_with_no_queue() {
    for target in [0.8, 0.95] {
        let host = format!("host: {{congestion_control: hpcc, hpcc: {{utilisation: {target}}}}}");
        let results = incast(4, &host);
        assert!((results.totals.utilisation - target).abs() < 0.02, "{:?}", results.totals);
        assert!(queue_bytes(&results) < 2000.0 && results.totals.corrupt_frames == 0);
    }
}

#[test]
fn timely_keeps_the_round_trip_between_its_thresholds() {
    let results = incast(4, "host: {congestion_control: timely}\nswitch: {queueing: output_fifo}");
    assert!(results.totals.utilisation > 0.9, "{:?}", results.totals);
    assert!(results.flows.iter().all(|flow| flow.round_trip_ns < Some(500_000)));
}

#[test]
fn swifts_round_trip_follows_its_target() {
    for micros in [40, 70, 150] {
        let results = incast(
            8,
            &format!(
                "switch: {{queueing: output_fifo}}\nhost: {{congestion_control: swift, swift: \
                 {{base_target: {micros}us, per_hop: 0s, flow_scaling: 0s}}}}"
            ),
        );
        let round_trip = results.flows[0].round_trip_ns.unwrap() as f64 / 1000.0;
        assert!((round_trip / f64::from(micros) - 1.0).abs() < 0.15, "{micros}: {round_trip}");
        assert!(results.totals.utilisation > 0.98);
    }
}

#[test]
fn every_algorithm_delivers_through_losses_under_both_kinds_of_retransmission() {
    for algorithm in ["dctcp", "timely", "swift", "hpcc", "nscc"] {
        for retransmit in ["go_back_n", "selective"] {
            run(&format!(
                "topology: {{leaf_spine: {{leaves: 2, spines: 2, hosts_per_leaf: 3}}}}
link: {{speed: 10G, loss: 0.2%}}\nhost: {{congestion_control: {algorithm}, retransmit: {retransmit}}}
traffic: {{w: {{from: h1..h3, to: h4, size: 1MB}}, r: {{from: h5, to: h1, op: read, size: 1MB}}}}
expect: [totals.delivered_bytes == 4MB, totals.corrupt_frames == 0, totals.drops > 0]"
            ));
        }
    }
}

#[test]
fn behind_one_fifo_a_short_flow_waits_for_the_whole_queue() {
    let time = |queueing| {
        let results = run(&format!(
            "topology: {{star: {{hosts: 4}}}}\nlink: {{speed: 10G}}\nswitch: {{queueing: {queueing}}}
traffic: {{mouse: {{from: h3, to: h4, size: 1KB, start: 400us}}, big: {{from: h1..h2, to: h4, size: 1MB}}}}"
        ));
        assert_eq!(results.switches[0].queueing, queueing);
        results.flows[0].completion_ns.unwrap()
    };
    // Two senders fill the queue as fast as the link drains it.
    assert!((400_000..404_000).contains(&time("output_fifo")), "{}", time("output_fifo"));
    // In turn it waits only for the other two ports' turns.
    assert!(time("voq") < 10_000, "{}", time("voq"));
}

#[test]
fn abm_bounds_a_prioritys_share_where_a_dynamic_threshold_does_not() {
    let lab = weir_runner::built_in("abm-isolation").unwrap().split("expect:").next().unwrap();
    for (lab, share) in [(lab.into(), 1.0 / 3.0), (lab.replace(", policy: abm", ""), 0.8)] {
        let held = run(&lab).switches[0].counters.buffer.shared_used_bytes as f64;
        assert!((held / 3e6 / share - 1.0).abs() < 0.05, "{share}: {held}");
    }
}

#[test]
fn a_senders_state_is_sampled() {
    let results = incast(2, "host: {congestion_control: hpcc}\nsample: 1ms");
    let series = serde_json::to_value(&results).unwrap()["series"]["lines"].take();
    let last = |metric: &str| {
        let mut lines = series.as_array().unwrap().iter();
        let line = lines.find(|line| line["kind"] == "sender" && line["metric"] == metric);
        line.unwrap()["values"].as_array().unwrap().last().unwrap().as_f64().unwrap()
    };
    assert!((4e9..5.5e9).contains(&last("rate_bps")) && (0.9..1.0).contains(&last("alpha")));
    assert!((21.9e3..25e3).contains(&last("round_trip_ns")));
    assert!((last("window_bytes") / (last("rate_bps") / 8.0 * 22e-6) - 1.0).abs() < 0.05);
}

#[test]
fn a_parameter_out_of_range_is_named() {
    let lab = "topology: {star: {hosts: 2}}\ntraffic: {t: {size: 1}}\nhost: {hpcc: {hops: 9}}";
    assert!(load(lab).err().unwrap().contains("host.hpcc.hops: it is 1 to 8"));
}

#[test]
fn a_lone_flow_is_hardly_slowed_by_spraying_under_any_algorithm() {
    for algorithm in ["dctcp", "timely", "swift", "hpcc", "nscc"] {
        run(&format!(
            "topology: {{leaf_spine: {{leaves: 2, spines: 8, hosts_per_leaf: 1}}}}\nfabric: spray
host: {{congestion_control: {algorithm}}}\ntraffic: {{x: {{from: h1, to: h2, size: 2MB}}}}
expect: [flows.x.slowdown < 1.25]"
        ));
    }
}

#[test]
fn timely_recovers_while_it_has_only_trimmed_packets_to_send() {
    run("topology: {star: {hosts: 4}}\nlinks: [{between: [s1, h4], speed: 25G}]\nfabric: spray
host: {congestion_control: timely}\ntraffic: {x: {from: h1..h3, to: h4, size: 2MB}}
expect: [totals.trims > 0, max(flows.completion_ns) < 4ms]");
}

#[test]
fn hpcc_without_telemetry_gets_a_note() {
    let lab = "topology: {star: {hosts: 2}}\nhost: {congestion_control: hpcc}\nduration: 1us\n";
    assert!(load(lab).unwrap().notes().is_empty());
    let notes = load(&format!("{lab}switch: {{telemetry: false}}")).unwrap().notes();
    assert!(notes[0].starts_with("s1 has `telemetry` off"));
}
