//! The four fabrics and their workloads, against arithmetic.

mod support;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use support::{load, run};
use weir_pipeline::counters::DropReason;
use weir_runner::results::Totals;

const FABRICS: [&str; 4] = ["roce", "credit", "spray", "scheduled"];
const LEAVES: &str = "topology: {leaf_spine: {leaves: 2, spines: 4, hosts_per_leaf: 4}}";

#[test]
fn credit_gives_the_buffer_over_the_round_trip() {
    for (gigabits, kilometres, kilobytes) in
        [(100, 10, 250), (100, 4, 300), (25, 20, 200), (400, 2, 500)]
    {
        let share = f64::from(kilobytes) * 8e3
            / (f64::from(kilometres) * 1e-5)
            / (f64::from(gigabits) * 1e9);
        run(&format!(
            "fabric: credit\ntopology: {{star: {{hosts: 2}}}}\nlink: {{speed: {gigabits}G, cable: {kilometres}km}}
switch: {{classes: {{roce: {{credit: {kilobytes}KB}}}}}}\ntraffic: {{t: {{from: h1, to: h2}}}}
measure_from: {}us\nduration: {}us\nexpect: [flows.utilisation within 5% of {share}, totals.drops == 0]",
            kilometres * 50, kilometres * 250
        ));
    }
}

#[test]
fn roce_in_a_lossy_class_is_a_finding_unless_every_host_is_selective() {
    for (hosts, is_found) in
        [("host: {retransmit: selective}", false), ("hosts: {h2: {retransmit: selective}}", true)]
    {
        let results = run(&format!(
            "topology: {{star: {{hosts: 2}}}}\nswitch: {{profile: lossy}}\n{hosts}
traffic: {{t: {{from: h1, to: h2, size: 10KB}}}}"
        ));
        let mut kinds = results.findings.iter().map(|found| found.finding.kind);
        assert_eq!(kinds.any(|kind| kind == "roce_in_lossy_class"), is_found, "{hosts}");
    }
}

#[test]
fn a_slow_receiver_withholds_credit_and_loses_nothing() {
    run("fabric: credit\ntopology: {star: {hosts: 2}}\nlink: {cable: 1km}\nhosts: {h2: {receive_rate: 10G}}
traffic: {t: {from: h1, to: h2}}\nmeasure_from: 1ms\nduration: 20ms
expect: [totals.drops == 0, totals.pause_frames == 0, flows.utilisation within 5% of 10.2%]");
}

#[test]
fn credit_that_shrinks_honours_what_it_had_promised() {
    for change in
        ["link: {between: [s1, h1], speed: 10G}", "set: {switch.classes.roce.credit: 8KB}"]
    {
        run(&format!(
            "fabric: credit\ntopology: {{star: {{hosts: 4}}}}\nlink: {{cable: 500m}}
traffic: {{incast: {{from: h1..h3, to: h4, size: 1MB}}}}\nevents: [{{at: 12us, {change}}}]
expect: [totals.drops == 0, totals.unfinished_flows == 0]"
        ));
    }
}

#[test]
fn the_watchdog_frees_a_bystander_from_a_receiver_that_gives_no_credit() {
    run("fabric: credit\ntopology: {star: {hosts: 3}}\nswitch: {watchdog: {detect: 200us, restore: 100us}}
traffic: {stuck: {from: h1, to: h2}, bystander: {from: h1, to: h3}}\nmeasure_from: 400us\nduration: 1500us
events: [{at: 10us, for: 1ms, pause_storm: {host: h2}}]
expect: [flows.bystander.utilisation > 45%, switches.s1.ports.h2.classes.roce.storms_detected == 1,
  switches.s1.ports.h2.classes.roce.storms_restored == 1]");
}

#[test]
fn trims_leave_the_line_to_data_however_wide_the_incast() {
    // The first windows alone make 3,800 trims. At 1024B those are 4MB beside 7MB of data: 59G.
    for (settings, least) in [("", "70G"), ("switch: {trimming: {size: 1024B}}", "55G")] {
        run(&format!(
            "fabric: spray\ntopology: {{star: {{hosts: 129}}}}\n{settings}\nduration: 5ms
traffic: {{incast: {{from: h1..h128, to: h129, size: 50KB}}}}
expect: [totals.unfinished_flows == 0, totals.timeouts == 0, totals.goodput_bps > {least}]"
        ));
    }
}

#[test]
fn each_collective_takes_its_steps_and_its_computing() {
    // Parts of 100 frames on a 10G line, and a step's latency: two cables and one more frame.
    let (part, latency) = (100.0 * 1106.0 * 0.8, 2000.0 + 1106.0 * 0.8);
    for (collective, parts, steps) in
        [("all_reduce", 6, 6), ("all_gather", 3, 3), ("reduce_scatter", 3, 3), ("all_to_all", 3, 1)]
    {
        for qps in [1, 4] {
            let results = run(&format!(
                "topology: {{star: {{hosts: 4}}}}\nlink: {{speed: 10G, cable: 1us}}
traffic: {{j: {{collective: {collective}, size: 400KiB, qps: {qps}, iterations: 3, compute: 200us, start: 1ms}}}}"
            ));
            let (job, waiting) =
                (&results.jobs[0], 3.0 * (f64::from(parts) * part + f64::from(steps) * latency));
            let is_near = |found: f64, expected: f64| (found / expected - 1.0).abs() < 0.03;
            assert!(is_near(job.time_ns.unwrap() as f64 - 600e3, waiting), "{job:?}");
            assert!(is_near(job.waiting_share.unwrap(), waiting / (waiting + 600e3)), "{job:?}");
            let sent_bits = 3.0 * f64::from(parts) * 102_400.0 * 8.0;
            assert!(
                is_near(job.bus_bandwidth_bps.unwrap() as f64, sent_bits / waiting * 1e9),
                "{job:?}"
            );
        }
    }
}

#[test]
fn one_slow_link_holds_up_the_whole_ring() {
    let results = run("topology: {star: {hosts: 4}}\nlinks: [{between: [h1, s1], speed: 10G}]
traffic: {j: {collective: all_reduce, size: 1MB, iterations: 4}}\nexpect: [jobs.j.bus_bandwidth_bps within 5% of 9.26G]");
    assert!(results.flows.iter().all(|flow| flow.goodput_bps < 11_000_000_000));
}

#[test]
fn rings_along_rails_leave_the_spines_idle() {
    let results = run(
        "topology: {rail: {servers: 3, rails: 2, spines: 1}}\ntraffic: {j: {collective: all_gather, size: 90KB, stride: 2}}",
    );
    assert_eq!((results.jobs[0].groups, results.jobs[0].ranks), (2, 3));
    assert!(results.links.iter().all(|link| (link.frames == 0) == link.name.contains("spine")));
}

#[test]
fn a_lone_read_takes_its_round_trip_and_one_that_waits_is_timed_from_when_it_was_due() {
    let lab = |every| {
        format!(
            "topology: {{star: {{hosts: 2}}}}\nlink: {{speed: 10G, cable: 1us}}
traffic: {{r: {{op: read, from: h1, to: h2, message: 64B, size: 64000B, every: {every}}}}}"
        )
    };
    // A request of 98 B and a response of 150 B, each over two links.
    let reads = run(&lab("10us")).reads.remove(0);
    assert!(
        reads.reads == 1000 && reads.max_ns.unwrap().abs_diff(4000 + 2 * 248 * 8 / 10) < 5,
        "{reads:?}"
    );
    // Sixteen go in each round trip, so the last is answered after 63 of them, and was due at 10 µs.
    assert!(run(&lab("10ns")).reads[0].max_ns.unwrap() > 62 * 4396 - 10_000);
}

#[test]
fn go_back_n_cannot_be_sprayed_and_selective_hosts_can() {
    let lab = |host| {
        format!(
            "{LEAVES}\nswitch: {{classes: {{roce: {{multipath: spray}}}}}}\nhost: {host}
traffic: {{pairs: {{from: h1..h4, to: h5..h8}}}}\nduration: 200us"
        )
    };
    let [ordered, selective] = ["{}", "{retransmit: selective}"].map(|host| run(&lab(host)).totals);
    assert!(ordered.naks > 100 && ordered.drops == 0, "{ordered:?}");
    assert!(selective.goodput_bps > 2 * ordered.goodput_bps, "{selective:?}");
}

#[test]
fn selective_hosts_resend_little_more_than_was_lost_even_without_trims() {
    run(&format!("fabric: spray\n{LEAVES}\nlink: {{loss: 1%}}\nswitch: {{classes: {{roce: {{discard: drop}}}}}}
traffic: {{pairs: {{from: h1..h4, to: h5..h8, size: 2MB}}}}
expect: [totals.drops > 200, totals.retransmitted_frames <= 1.1 * totals.drops, totals.timeouts == 0, totals.unfinished_flows == 0]"));
}

#[test]
fn flowlets_find_the_idle_links_and_reorder_nothing() {
    for seed in 1..6 {
        run(&format!("fabric: credit\nseed: {seed}\n{LEAVES}\ntraffic: {{pairs: {{from: h1..h4, to: h5..h8}}}}
duration: 100us\nmeasure_from: 20us\nexpect: [flows.utilisation >= 95%, totals.naks == 0]"));
    }
}

#[test]
fn a_partition_keeps_other_tenants_out() {
    run("fabric: credit\ntopology: {star: {hosts: 3}}\nswitch: {ports: {h3: {partitions: [5]}}}\nduration: 100us
traffic: {own: {from: h1, to: h3, size: 10KiB, partition: 5}, other: {from: h2, to: h3, size: 10KiB, partition: 6}}
expect: [flows.own.finished == true, flows.other.delivered_bytes == 0, totals.drops_by_reason.partition == 10]");
}

/// The cut is beyond the senders' own switch, which hears of it only from its neighbours.
#[test]
fn every_fabric_routes_around_a_silent_cut_within_three_intervals() {
    let fat_tree = ("topology: {fat_tree: {k: 4}}", "from: h1..h2, to: h15..h16", "[edge8, agg7]");
    for (topology, ends, link) in
        [(LEAVES, "from: h1..h2, to: h5..h6", "[leaf2, spine1]"), fat_tree]
    {
        for fabric in FABRICS {
            let lab = |end| {
                format!(
                "fabric: {fabric}\n{topology}\nlink: {{speed: 10G}}\nswitch: {{keepalive: 100us}}\nhost: {{timeout: 500us}}
traffic: {{pairs: {{{ends}, qps: 16, rate: 2G}}}}\nevents: [{{at: 401us, link_cut: {link}}}]\nduration: {end}\n"
            )
            };
            let early = run(&lab("701us")).totals;
            let later =
                run(&(lab("12ms") + "measure_from: 8ms\nexpect: [flows.utilisation >= 18%]"))
                    .totals;
            // What a scheduled fabric lost in the cut is found out later, as `reassembly`.
            let lost =
                |totals: &Totals| totals.drops - totals.drops_by_reason.get(DropReason::Reassembly);
            assert!(
                lost(&early) > 0 && lost(&later) == lost(&early),
                "{fabric} {link}: {early:?} {later:?}"
            );
        }
    }
}

#[test]
fn a_voq_with_no_way_out_is_emptied_unless_the_watchdog_is_off() {
    let flushed = |watchdog| {
        let lab = format!(
            "fabric: scheduled\ntopology: {{leaf_spine: {{leaves: 2, spines: 1, hosts_per_leaf: 1}}}}
switch: {{scheduled: {{watchdog: {watchdog}}}}}\ntraffic: {{t: {{from: h1, to: h2, size: 1MB}}}}
events: [{{at: 10us, link_cut: [leaf2, spine1]}}]\nduration: 600ms"
        );
        run(&lab).totals.drops_by_reason.get(DropReason::NoGrant)
    };
    assert!(flushed("1ms") > 0);
    assert_eq!(flushed("off"), 0);
}

#[test]
fn bad_settings_are_named() {
    for (text, cause) in [
        ("fabric: ib", "fabric"),
        ("host: {congestion_control: window}", "retransmit: selective"),
        ("switch: {classes: {roce: {credit: 2KB}}}", "two full frames"),
        ("switch: {keepalive: 10ns}", "eight full frames"),
        ("switch: {scheduled: {cell: 64B}}", "128B to 1024B"),
        ("fabric: spray\nswitch: {trimming: {size: 20B}}", "headers stay whole"),
        ("fabric: spray\nswitch: {trimming: {queue: 2}}", "no class has"),
        ("link: {cable: 10km}\nswitch: {keepalive: 10us}", "and the cable"),
        ("traffic: {j: {collective: all_reduce, size: 1MB, from: h1}}", "two hosts or more"),
        ("link: {speedup: 0.5}", "1 to 4"),
        ("traffic: {j: {collective: all_reduce}}", "`size`"),
        ("traffic: {j: {collective: all_reduce, size: 1MB, stride: 3}}", "3 equal groups"),
        (
            "traffic: {j: {collective: all_reduce, size: 1MB, to: h1}}",
            "no meaning for a collective",
        ),
        ("traffic: {r: {every: 1us, size: 1KB}}", "`op: read`"),
    ] {
        let error = load(&format!("{LEAVES}\n{text}")).err().unwrap_or_else(|| panic!("{text}"));
        assert!(error.contains(cause), "{text}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_transfer_ends_whole_on_every_fabric_whatever_is_lost(
        fabric in select(&FABRICS[..]),
        traffic in select(&["op: write", "op: send, message: 1500B", "op: read, message: 3000B", "op: read, message: 256B, every: 1us", "ip: v6, qps: 3"][..]),
        (size, path_mtu, seed) in (1..40_000_u64, select(&[256, 1024, 4096][..]), 0..1000),
        loss in select(&["off", "1%", "{rate: 2%, frames: all}"][..]),
        event in select(&["link_down: [leaf1, spine1]", "link_cut: [leaf2, spine2]", "link_down: [leaf2, h3]", "set: {switch.profile: roce}", "set: {switch.profile: scheduled}", "set: {switch.profile: credit, switch.buffer.cell: 256B}"][..]),
    ) {
        let results = run(&format!(
            "fabric: {fabric}\nseed: {seed}\ntopology: {{leaf_spine: {{leaves: 2, spines: 2, hosts_per_leaf: 2}}}}
link: {{speed: 25G, loss: {loss}}}\nhost: {{path_mtu: {path_mtu}, timeout: 3ms}}\nswitch: {{buffer: {{cell: 256B}}}}
traffic: {{t: {{size: {size}B, {traffic}}}, j: {{collective: all_reduce, size: {size}B}}}}
events: [{{at: 3us, for: 100us, {event}}}]
expect: [totals.unfinished_flows == 0, totals.corrupt_frames == 0, flows.t.delivered_bytes == {size}]"
        ));
        for switch in &results.switches {
            let counters = switch.counters.ports.iter().map(|port| port.counters);
            let (came, went) = counters.fold((0, 0), |(came, went), port| (came + port.rx_frames + port.generated_frames, went + port.tx_frames + port.consumed_frames));
            prop_assert_eq!(came, went + switch.counters.drops().total());
        }
    }
}
