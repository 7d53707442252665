//! With default settings, labs give right figures and send nothing again that was not lost.

mod support;

use std::ops::ControlFlow;

use support::{load, run};
use weir_runner::results::Results;
use weir_runner::{Lab, Request};

fn fixture(name: &str, overrides: &[&str]) -> Result<Lab, String> {
    let lab = format!("{}/tests/fixtures/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
    let overrides = overrides.iter().map(|setting| setting.to_string()).collect();
    Lab::load(&Request { lab, overrides, ..Request::default() }).map_err(|error| error.to_string())
}

fn results(name: &str, overrides: &[&str]) -> Results {
    let lab = fixture(name, overrides).unwrap();
    let results = lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    assert!(results.passed, "{name}: {:?} {:#?}", results.errors, results.totals);
    results
}

fn repairs(results: &Results) -> [u64; 4] {
    let totals = &results.totals;
    [totals.drops, totals.naks, totals.timeouts, totals.retransmitted_frames]
}

fn millis(results: &Results) -> f64 {
    results.duration_ns as f64 / 1e6
}

#[test]
fn no_timeout_fires_in_a_deep_incast() {
    for (name, most) in [("credit-fat-tree", 11.1), ("roce-incast-timeouts", 17.4)] {
        let results = results(name, &[]);
        assert_eq!(repairs(&results), [0; 4], "{name}");
        assert!(millis(&results) < most, "{name}: {}", millis(&results));
    }
}

#[test]
fn a_fast_host_among_slow_ones_brings_no_storm_of_timeouts() {
    let results = results("spray-mixed-speed-timeouts", &[]);
    // The fast host's load is a share of its own 800G, so it should fill the links of 1G.
    let busiest = results.totals.utilisation;
    assert!(results.totals.timeouts == 0 && busiest > 0.95, "{:?}", results.totals);
}

#[test]
fn the_credit_fabric_keeps_each_flow_in_order() {
    let by_hash = results("credit-flowlet-reorders", &["switch.classes.roce.multipath=hash"]);
    let results = results("credit-flowlet-reorders", &[]);
    assert_eq!(repairs(&results), [0; 4]);
    assert!(millis(&results) < 1.02 * millis(&by_hash), "{}", millis(&results));
}

#[test]
fn a_slow_receiver_loses_nothing() {
    assert_eq!(repairs(&results("slow-receiver-drops", &[])), [0; 4]);
}

#[test]
fn a_lost_cell_costs_a_round_trip_and_one_drop() {
    let results = results("scheduled-auto-timeout", &[]);
    assert!(millis(&results) < 10.0 && results.totals.drops > 0, "{}", millis(&results));
    assert_eq!(results.totals.missing_frames, Some(results.totals.drops));
}

#[test]
fn slowdown_and_utilisation_go_by_the_path_taken() {
    let incast = results("slowdown-unequal-paths", &[]);
    assert!(incast.flows.iter().all(|flow| flow.utilisation <= 1.0 && flow.slowdown > Some(1.0)));

    let mut speeds = Vec::new();
    for seed in 1..=8 {
        let alone =
            results("slowdown-unequal-paths", &["traffic.incast.from=h1", &format!("seed={seed}")]);
        let flow = &alone.flows[0];
        assert!(
            (1.0..1.001).contains(&flow.slowdown.unwrap()) && flow.utilisation > 0.98,
            "{flow:?}"
        );
        speeds.push(flow.goodput_bps > 10_000_000_000);
    }
    assert!(speeds.contains(&true) && speeds.contains(&false), "both paths were taken");
}

#[test]
fn a_sprayed_flow_is_measured_against_all_its_paths() {
    run("fabric: scheduled
topology: {leaf_spine: {leaves: 2, spines: 4, hosts_per_leaf: 1, uplink: {speed: 25G}}}
traffic: {a: {from: h1, to: h2, size: 5MB}}
expect: [flows.goodput_bps > 75G, flows.utilisation <= 1, flows.slowdown >= 1, flows.slowdown < 1.3]");
}

#[test]
fn dcqcn_needs_only_its_sender() {
    let results = results("dcqcn-senders-only", &[]);
    assert!(
        results.flows.iter().all(|flow| flow.cnps > 0)
            && results.totals.headlines.pause_frames == 0
    );

    run("topology: {star: {hosts: 3}}\nduration: 3ms\ntraffic: {incast: {to: h3}}
events: [{at: 1ms, set: {hosts.h1.congestion_control: dcqcn}}]
expect: ['flows[from=h1].cnps > 0', 'flows[from=h2].cnps == 0']");
}

#[test]
fn dcqcn_suits_a_fast_link_and_says_how() {
    let scaled = results("dcqcn-400g", &[]);
    assert!(scaled.totals.utilisation > 0.8, "{}", scaled.totals.utilisation);
    let paper = results("dcqcn-400g", &["host.dcqcn.preset=paper", "traffic.incast.size=1KB"]);
    let used = [scaled, paper]
        .map(|run| (run.dcqcn[0].cnp_interval_ns, run.dcqcn[0].additive_increase_bps));
    assert_eq!(used, [(5_000, 400_000_000), (50_000, 40_000_000)]);
}

#[test]
fn percentiles_and_rates_start_at_measure_from() {
    assert_eq!(results("p99-ignores-measure-from", &[]).totals.delay_p99_ns, 0);

    run("topology: {star: {hosts: 9}}\nmeasure_from: 1ms
traffic: {burst: {to: h9, size: 1MB}, calm: {from: h1, to: h9, size: 1MB, start: 2ms}}
expect: [totals.slowdown_p99 < 1.001, slowdown.flows == 1]");

    // The links are ten times as fast once measuring has begun.
    let job = |rest: &str| {
        let results = run(&format!(
            "topology: {{star: {{hosts: 4}}}}\n{rest}
traffic: {{job: {{collective: all_reduce, size: 1MB, iterations: 20, compute: 100us}}}}"
        ));
        let job = &results.jobs[0];
        [job.bus_bandwidth_bps.unwrap() as f64, job.waiting_share.unwrap()]
    };
    let late = job(
        "link: {speed: 10G}\nevents: [{at: 2ms, set: {link.speed: 100G}}]\nmeasure_from: 2.5ms",
    );
    for (late, steady) in late.into_iter().zip(job("")) {
        assert!((late / steady - 1.0).abs() < 0.01, "{late} for {steady}");
    }
}

#[test]
fn an_entry_may_have_a_keys_name() {
    let results = results("entry-named-limit", &["traffic.limit.size=2MB"]);
    assert_eq!((results.totals.flows, results.totals.delivered_bytes), (1, 2_000_000));
}

#[test]
fn a_port_that_is_mostly_paused_is_named_with_its_bystanders() {
    let results = results("slow-drain", &[]);
    let [found] = &results.findings[..] else { panic!("{:#?}", results.findings) };
    assert_eq!(
        (&*found.switch, &*found.finding.port, found.finding.kind),
        ("s1", "h3", "mostly_paused")
    );
    assert!(found.finding.message.contains("from h1 to h2"), "{}", found.finding.message);
    assert_eq!(repairs(&results), [0; 4]);
}

#[test]
fn mixed_path_mtus_get_a_note() {
    let notes = fixture("mixed-path-mtu", &[]).unwrap().notes();
    assert!(matches!(&notes[..], [note] if note.contains("here 1024")), "{notes:?}");
}

#[test]
fn a_small_mtu_is_placed_at_its_link() {
    let error = fixture("one-link-mtu", &[]).err().unwrap();
    assert!(error.contains(".yaml:2:") && error.contains("leaf2 to spine1"), "{error}");
}

#[test]
fn a_description_may_be_empty() {
    assert_eq!(results("empty-description", &[]).totals.flows, 2);
}

#[test]
fn the_series_of_many_short_flows_has_all_their_bytes() {
    let results = results(
        "sample-times-flows",
        &["traffic.a.stop=100us", "duration=200us", "traffic.z={size: 1B, start: 150us}"],
    );
    let series = results.series.as_ref().unwrap();
    let line = series.lines.iter().find(|line| line.name == "a").unwrap();
    let bytes = line.values.iter().sum::<f64>() * 1e-6 / 8.0;
    let delivered =
        results.flows.iter().filter(|flow| flow.name == "a").map(|flow| flow.delivered_bytes);
    assert_eq!(bytes.round() as u64, delivered.sum::<u64>());
}

const CUT: &str = "topology: {star: {hosts: 2}}\nevents: [{at: 10us, link_cut: [s1, h2]}]\n";

#[test]
fn a_queue_pair_fails_after_its_retries() {
    for op in ["op: write, from: h1, to: h2", "op: read, from: h2, to: h1"] {
        let results = run(&format!(
            "{CUT}host: {{local_ack_timeout: 8, retry_count: 3}}\ntraffic: {{a: {{{op}, size: 1MB}}}}
expect: [totals.failed_flows == 1]"
        ));
        let flow = &results.flows[0];
        assert_eq!((flow.failed, flow.finished, flow.timeouts), (true, false, 4), "{op}");
        // Four waits of 4.096 µs x 2^8.
        assert!((4.194..4.4).contains(&millis(&results)), "{op}: {}", millis(&results));
    }
    run(&format!(
        "{CUT}host: {{local_ack_timeout: 0}}\ntraffic: {{a: {{from: h1, to: h2, size: 1MB}}}}
duration: 10s\nexpect: [totals.timeouts == 0, totals.failed_flows == 0]"
    ));
    let both = load(&format!("{CUT}host: {{local_ack_timeout: 8, timeout: 1ms}}")).err().unwrap();
    assert!(both.contains("either"), "{both}");
}

#[test]
fn a_flow_that_fails_fails_the_lab_unless_that_is_expected() {
    let failing = format!(
        "{CUT}host: {{local_ack_timeout: 8, retry_count: 0}}\ntraffic: {{a: {{from: h1, to: h2, size: 1MB}}}}"
    );
    for (expect, passes) in [("totals.naks == 0", false), ("flows.a.finished == false", true)] {
        let lab = load(&format!("{failing}\nexpect: [{expect}]")).unwrap();
        let results = lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
        assert_eq!(
            (results.passed, results.flows[0].failed),
            (passes, true),
            "{:?}",
            results.errors
        );
    }
}

#[test]
fn a_link_that_slows_down_loses_none_of_the_frames_on_it() {
    for at in (150..200).step_by(6) {
        for change in ["speed: 1G", "cable: 1m"] {
            run(&format!(
                "topology: {{star: {{hosts: 3}}}}\nlink: {{cable: 1km}}\ntraffic: {{a: {{to: h3, size: 5MB}}}}
events: [{{at: {at}us, set: {{link: {{{change}}}}}}}]\nexpect: [totals.drops == 0]"
            ));
        }
    }
}

#[test]
fn a_lost_last_grant_is_repeated() {
    // Some of these periods hit a last grant, which would otherwise wait for the fabric's timeout.
    for every in [500, 1000, 2000] {
        let results = run(&format!(
            "fabric: scheduled\ntopology: {{leaf_spine: {{leaves: 2, spines: 2, hosts_per_leaf: 2}}}}
links: [{{between: [leaf1, spine1], loss: {{every: {every}}}}}]\ntraffic: {{a: {{from: h1, to: h3, size: 10MB}}}}"
        ));
        assert!(millis(&results) < 1.2, "every {every}: {}", millis(&results));
    }
}

#[test]
fn frames_lost_on_a_cable_or_in_a_host_are_findings() {
    for (lab, place) in [
        ("links: [{between: [h1, s1], loss: {every: 50}}]", "h1:s1"),
        ("hosts: {h2: {receive_rate: 10G}}", "h2:nic"),
    ] {
        let results = run(&format!(
            "topology: {{star: {{hosts: 2}}}}\n{lab}\ntraffic: {{a: {{from: h1, to: h2, op: udp, dscp: 0, size: 5MB}}}}"
        ));
        let [found] = &results.findings[..] else { panic!("{:#?}", results.findings) };
        assert_eq!(format!("{}:{}", found.switch, found.finding.port), place);
        assert!(found.finding.message.starts_with(&format!("{} frames", results.totals.drops)));
    }
}

#[test]
fn progress_follows_the_bytes_and_never_says_all() {
    // The one link between the leaves carries eight times what any host does.
    let lab = load(
        "topology: {leaf_spine: {leaves: 2, spines: 1, hosts_per_leaf: 8}}
traffic: {pairs: {from: h1..h8, to: h9..h16, size: 10MB}}",
    );
    let mut seen = Vec::new();
    let results = lab.unwrap().run(None, &mut |progress| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        seen.extend(progress.share.map(|share| (progress.lab_time.as_nanos(), share)));
        ControlFlow::Continue(())
    });
    let end = results.unwrap().duration_ns as f64;
    assert!(!seen.is_empty());
    assert!(
        seen.iter().all(|&(at, share)| share < 1.0 && share <= at as f64 / end + 0.01),
        "{seen:?}"
    );
}

#[test]
fn exports_have_headers_and_bodies() {
    let lab =
        load("topology: {star: {hosts: 2}}\nduration: 1us\nexpect: [totals.flows == 1]").unwrap();
    let results = lab.run(None, &mut |_| ControlFlow::Continue(())).unwrap();
    let folder = tempfile::tempdir().unwrap();
    results.write_csv(folder.path()).unwrap();
    let header = |name| std::fs::read_to_string(folder.path().join(name)).unwrap();
    assert_eq!(header("drops.csv"), "at,class,frames,reason,cause\n");
    assert_eq!(header("series.csv"), "time_ns,kind,name,metric,value\n");
    let files = std::fs::read_dir(folder.path()).unwrap();
    assert!(files.flatten().all(|file| file.metadata().unwrap().len() > 0));
    let junit = results.junit().unwrap();
    assert!(junit.contains(">totals.flows == 1: expected == 1, got 0"), "{junit}");
}
