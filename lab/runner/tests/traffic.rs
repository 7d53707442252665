//! Small labs whose results arithmetic predicts.

mod support;

use std::ops::ControlFlow;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use support::{load, run};

const PAIR: &str = "topology: {star: {hosts: 2}}\nlink: {speed: 10G, cable: 1us}\n";

#[test]
fn a_lone_write_takes_its_bytes_and_its_round_trip() {
    let results = run(&format!("{PAIR}traffic: {{w: {{from: h1, to: h2, size: 100KiB}}}}"));
    // 100 frames of 1106 B on the line, the first with a RETH that the switch's copy of the last
    // waits behind; then an ACK of 86 B over two links. A byte is 0.8 ns, and each cable 1 µs.
    let nanos = (101 * 1106 + 2 * 16 + 2 * 86) * 8 / 10 + 4000;
    assert_eq!(results.flows[0].completion_ns, Some(nanos));
    assert!(results.flows[0].slowdown.unwrap() < 1.001);
    assert_eq!(
        (results.hosts[0].counters.sent_frames, results.hosts[1].counters.sent_frames),
        (100, 7)
    );
}

#[test]
fn goodput_is_the_payloads_share_of_the_line() {
    for (settings, traffic, payload, line) in [
        ("", "", 1024.0, 1106.0),
        ("", "ip: v6, op: send", 1024.0, 1126.0),
        ("host: {path_mtu: 4096}", "op: read, qps: 3", 4096.0, 4178.0),
        ("", "op: send, message: 64B", 64.0, 146.0),
        ("", "op: udp, frame: 1000B", 958.0, 1024.0),
    ] {
        let results = run(&format!(
            "{PAIR}{settings}\nduration: 3ms\nmeasure_from: 1ms\ntraffic: {{t: {{from: h1, to: h2, {traffic}}}}}"
        ));
        let flow = &results.flows[0];
        assert!(
            (flow.goodput_bps as f64 / (1e10 * payload / line) - 1.0).abs() < 0.003,
            "{traffic}: {flow:?}"
        );
        assert!((flow.utilisation - 1.0).abs() < 0.003, "{traffic}: {flow:?}");
    }
}

#[test]
fn a_window_gives_its_size_each_round_trip() {
    // 16 frames in 2 × 2 × 100 µs of cable and about 3 µs of stores and forwards.
    run("topology: {star: {hosts: 2}}\nlink: {speed: 10G, cable: 100us}\nhost: {window: 16KiB, ack_every: 1}
traffic: {w: {from: h1, to: h2}}\nduration: 100ms\nexpect: [flows.goodput_bps within 1% of 326M]");
}

#[test]
fn rates_starts_and_stops_hold() {
    run(&format!(
        "{PAIR}traffic: {{a: {{from: h1, to: h2, rate: 2G, qps: 4, start: 1ms, stop: 3ms}}, b: {{from: h2, to: h1, op: udp, size: 5KB}}}}
expect: [flows.a.utilisation within 1% of 20%, duration_ns within 1% of 3ms, flows.b.delivered_bytes == 5KB, totals.unfinished_flows == 0]"
    ));
}

#[test]
fn a_lost_last_frame_is_recovered_by_the_timeout() {
    for op in ["write", "read"] {
        run(&format!(
            "{PAIR}host: {{timeout: 1ms}}\nlinks: [{{between: [s1, h2], loss: {{every: 10}}}}]
traffic: {{w: {{from: h1, to: h2, size: 10KiB, op: {op}}}}}\nevents: [{{at: 500us, link: {{between: [s1, h2], loss: off}}}}]
expect: [totals.timeouts == 1, totals.naks == 0, totals.missing_frames == 1, flows.completion_ns within 5% of 1ms]"
        ));
    }
}

#[test]
fn events_change_settings_and_change_them_back() {
    let results = run(&format!(
        "{PAIR}traffic: {{w: {{from: h1, to: h2}}}}\nduration: 4ms\nsample: 1ms
events:
  - {{at: 1ms, for: 1ms, link: {{between: [s1, h2], speed: 1G}}}}
  - {{at: 1ms, set: {{switch.classes.roce.limit: {{static: 20KB}}}}}}
expect: [totals.drops == 0, totals.queue_peak_bytes within 25% of 25KB, flows.utilisation within 1% of 77.5%]"
    ));
    for line in results.series.unwrap().lines.iter().filter(|line| line.kind == "flow") {
        for (goodput, speed) in line.values.iter().zip([10.0, 1.0, 10.0, 10.0]) {
            assert!((goodput / (speed * 0.926e9) - 1.0).abs() < 0.03, "{goodput}");
        }
    }
}

#[test]
fn a_host_that_ignores_pfc_loses_only_its_own_frames() {
    run("topology: {star: {hosts: 3}}\nhosts: {h1: {obey_pfc: false}}\nswitch: {classes: {roce: {limit: {static: 50KB}}}}
traffic: {incast: {from: [h1, h2], to: h3}}\nduration: 300us
expect:
  - totals.drops > 0
  - totals.drops == switches.s1.ports.h1.classes.roce.drops_by_reason.headroom_full
  - flows[from=h2].retransmitted_frames == 0");
}

#[test]
fn topologies_have_their_size_and_use_every_path() {
    for (topology, switches, hosts, links) in [
        ("fat_tree: {k: 4}", 20, 16, 48),
        ("leaf_spine: {leaves: 3, spines: 2, hosts_per_leaf: 2}", 5, 6, 12),
    ] {
        for ip in ["v4", "v6"] {
            let results = run(&format!(
                "topology: {{{topology}}}\ntraffic: {{all_to_all: {{size: 4KB, qps: 2, ip: {ip}}}}}
expect: [totals.unfinished_flows == 0, totals.drops == 0, links.frames > 0]"
            ));
            assert_eq!(
                (results.switches.len(), results.hosts.len(), results.links.len()),
                (switches, hosts, 2 * links)
            );
            assert_eq!(results.flows.len(), hosts * (hosts - 1));
        }
    }
}

#[test]
fn a_labs_own_routes_override_the_shortest_paths() {
    let ring = "topology: {switches: [a, b, c], hosts: [h1, h2], links: [[h1, a], [a, b], [b, h2], [a, c], [c, b]]}
traffic: {w: {from: h1, to: h2, size: 10KiB}}\nduration: 500us\n";
    run(&format!(
        "{ring}routes: {{a: {{h2: c}}}}\nexpect: ['links[a>c].frames == 10', 'links[a>b].frames == 0', flows.finished == true]"
    ));
    run(&format!(
        "{ring}routes: {{a: {{b: c}}, c: {{b: a}}}}\nexpect: [totals.drops_by_reason.ttl_expired == 10, flows.finished == false]"
    ));
}

#[test]
fn a_permutation_gives_each_host_one_sender() {
    let results = run("topology: {star: {hosts: 9}}\ntraffic: {permutation: {size: 1KB}}");
    let receivers: std::collections::BTreeSet<_> =
        results.flows.iter().map(|flow| &flow.to).collect();
    assert!(receivers.len() == 9 && results.flows.iter().all(|flow| flow.from != flow.to));
}

#[test]
fn poisson_arrivals_offer_their_load() {
    let results = run(
        "topology: {star: {hosts: 4}}\nlink: {speed: 10G}\ntraffic: {p: {load: 30%, stop: 20ms, sizes: [[0, 0], [20KB, 100]]}}",
    );
    // 4 hosts × 30% × 10G × 20 ms, in flows of 10 KB on average: 3000, give or take 55.
    assert!(
        results.flows.len().abs_diff(3000) < 220
            && results.totals.delivered_bytes.abs_diff(30_000_000) < 2_600_000
    );
    assert_eq!(
        results.slowdown.iter().map(|bin| &*bin.name).collect::<Vec<_>>(),
        ["0B-1KB", "1KB-10KB", "10KB-100KB"]
    );
    assert!(
        results
            .slowdown
            .iter()
            .all(|bin| Some(1.0) <= bin.p50 && bin.p50 <= bin.p95 && bin.p95 < bin.p99)
    );
}

#[test]
fn a_real_capture_is_replayed_across_routers() {
    for file in ["rc_write_v4", "rc_send_v6", "rc_write_vlan100_v4"] {
        let path = format!("{}/../../tests/data/roce/{file}.pcap", env!("CARGO_MANIFEST_DIR"));
        run(&format!(
            "topology: {{leaf_spine: {{leaves: 2, spines: 1, hosts_per_leaf: 1}}}}\ntraffic: {{r: {{from: h1, to: h2, pcap: '{path}'}}}}
expect:
  - flows.finished == true
  - hosts.h2.received_frames > 5
  - hosts.h1.sent_frames == switches.leaf2.ports.spine1.classes.roce.rx_roce_frames
  - hosts.h1.sent_frames == hosts.h2.received_frames"
        ));
    }
}

#[test]
fn a_bad_lab_is_refused_with_its_line_and_cause() {
    for (rest, expected) in [
        ("traffic: {w: {from: h1, to: h3, size: 1KB}}", "traffic.w.to: unknown host `h3`"),
        ("traffic: {w: {from: h1, to: h2}}", "this never ends"),
        ("traffic: {w: {from: h1, to: h2, sise: 1KB}}", "did you mean `size`"),
        ("switch: {clases: {}}", "did you mean `classes`"),
        ("switches: {s2: {}}", "unknown switch `s2`"),
        ("host: {path_mtu: 16000}", "it is 64 to 15000"),
        ("events: [{at: 1ms, link_down: [h1, h2]}]", "there is no link between"),
        ("events: [{at: 1ms, set: {switch.buffer.cell: 128B}}]", "cannot change during a run"),
        ("expect: [totals.pauses > 0]", "did you mean `pause_frames`"),
        ("version: 2", "reads version 1"),
    ] {
        let message = load(&[PAIR, rest].concat()).err().unwrap();
        assert!(message.starts_with("lab:3:") && message.contains(expected), "{message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_byte_arrives_once_whatever_is_lost(
        op in select(&["write", "send", "read"][..]),
        host in select(&["", "window: 3KB", "ack_every: 1", "retransmit: go_back_0", "congestion_control: dcqcn"][..]),
        (size, message, qps) in (1..200_000_u64, 200..9000_u64, 1..4_u8),
        (loss, frames, seed) in (0..6_u8, select(&["data", "all"][..]), any::<u32>()),
    ) {
        run(&format!(
            "topology: {{star: {{hosts: 3}}}}\nlink: {{loss: {{rate: {loss}%, frames: {frames}}}}}\nhost: {{timeout: 100us, {host}}}\nseed: {seed}
traffic: {{t: {{from: [h1, h2], to: h3, op: {op}, size: {size}, message: {message}, qps: {qps}}}}}
expect: [flows.finished == true, flows.delivered_bytes == {size}, totals.corrupt_frames == 0, totals.drops == totals.missing_frames]"
        ));
    }

    #[test]
    fn automatic_headroom_keeps_the_promise(
        (gigabits, metres, cell) in (1..200_u32, 1..400_u32, select(&[64, 96, 208, 256][..])),
        (message, limit) in (1..5000_u32, select(&["{static: 0}", "{static: 20KB}", "{alpha: 8}"][..])),
        queueing in select(&["voq", "input_fifo", "output_fifo"][..]),
    ) {
        run(&format!(
            "topology: {{leaf_spine: {{leaves: 2, spines: 1, hosts_per_leaf: 2}}}}\nlink: {{speed: {gigabits}G, cable: {metres}m}}
switch: {{buffer: {{shared: 50KB, cell: {cell}}}, queueing: {queueing}, classes: {{roce: {{limit: {limit}}}}}}}
traffic: {{t: {{op: send, size: {}, message: {message}}}}}
events: [{{at: 0s, for: 100us, pause_storm: {{host: h4}}}}]
expect: [totals.drops == 0, totals.unfinished_flows == 0, totals.missing_frames == 0]",
            (message * 300).min(100_000)
        ));
    }
}

#[test]
fn a_window_that_shrinks_below_what_is_in_flight_still_moves() {
    run(&format!(
        "{PAIR}traffic: {{t: {{from: h1, to: h2, size: 1MB}}}}
events: [{{at: 10us, set: {{host.window: 4KB}}}}]
expect: [totals.unfinished_flows == 0, totals.timeouts == 0]"
    ));
}

#[test]
fn a_lab_outwaits_a_long_timeout_and_says_when_it_gives_up() {
    let traffic = "traffic: {t: {from: h1, to: h2, size: 10KiB}}";
    let lost_last =
        "host: {timeout: 2s, ack_every: 1}\nlinks: [{between: [h1, s1], loss: {every: 10}}]";
    let slow = run(&format!("{PAIR}{traffic}\n{lost_last}\nexpect: [totals.timeouts == 1]"));
    assert!(slow.flows[0].finished && slow.notes.is_empty());
    let stuck = load(&format!("{PAIR}{traffic}\nevents: [{{at: 0, link_down: [s1, h2]}}]"));
    let stuck = stuck.unwrap().run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(!stuck.flows[0].finished && !stuck.passed && stuck.errors[0].contains("gave up"));
}

#[test]
fn a_run_that_ends_before_measuring_starts_fails() {
    let text = format!("{PAIR}traffic: {{t: {{from: h1, to: h2, stop: 1ms}}}}\nmeasure_from: 2ms");
    let results = load(&text).unwrap().run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(!results.passed && results.errors[0].contains("before `measure_from`"));
}
