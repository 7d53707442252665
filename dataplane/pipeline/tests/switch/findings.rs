//! Each finding, provoked and then almost provoked.

use weir_config::findings::{explain_silence, find};
use weir_pipeline::Node;
use weir_pipeline::counters::{DropReason, PortSnapshot};
use weir_pipeline::units::{Duration, PortId};

use crate::bench::{Bench, LOSSLESS, LOSSY, STRICT, TracingPool, pfc, settings, udp};

fn bench(more: &str) -> Bench {
    let ports = "ports: {p1: {speed: 1G}, p2: {speed: 1G}, p3: {speed: 1G}}";
    Bench::new(settings(&format!("{ports}\nstatic_macs: {{'02:00:00:00:00:02': p2}}\n{more}")))
}

/// Each finding as `kind port: message`.
fn found(bench: &Bench) -> Vec<String> {
    let findings = find(bench.switch.settings(), &bench.snapshot());
    findings
        .iter()
        .map(|finding| {
            format!("{} {}: {}; {}", finding.kind, finding.port, finding.message, finding.fix)
        })
        .collect()
}

#[track_caller]
fn assert_only(bench: &Bench, parts: &[&str]) {
    let found = found(bench);
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{found:#?}");
}

#[track_caller]
fn assert_quiet(bench: &Bench) {
    assert_eq!(found(bench), [""; 0]);
}

/// Frames of 1024 B at line rate, from host 1 to host 2.
fn stream(bench: &mut Bench, traffic_class: u8, frames: usize) {
    for _ in 0..frames {
        bench.give(1, &udp(1, 2, traffic_class, 1024));
        bench.run(9);
    }
}

fn paused(more: &str) -> Bench {
    let mut bench = bench(more);
    bench.give(2, &pfc(1 << 3, u16::MAX));
    bench
}

#[test]
fn roce_in_a_lossy_class_is_named_with_its_dscp() {
    let mut bench = bench("");
    let (mut cnp, mut dns) = (udp(1, 2, STRICT, 74), udp(1, 2, LOSSY, 74));
    (cnp[42], dns[37]) = (0x81, 53);
    for frame in &[cnp, dns, udp(1, 2, LOSSLESS, 74)] {
        bench.give(1, frame);
    }
    assert_quiet(&bench);
    stream(&mut bench, 24 << 2, 3);
    assert_only(&bench, &["roce_in_lossy_class p1: 3 RoCE", "DSCP 24", "classes.roce.match.dscp"]);
}

#[test]
fn congested_frames_that_cannot_be_marked_are_named() {
    for (traffic_class, frames) in [(LOSSLESS, 20), (LOSSLESS & !3, 5), (LOSSLESS & !3, 20)] {
        let mut bench = paused("classes: {roce: {ecn: {min: 10KiB, max: 10KiB}}}");
        stream(&mut bench, traffic_class, frames);
        bench.give(2, &pfc(1 << 3, 0));
        bench.run(1000);
        match (traffic_class, frames) {
            (LOSSLESS, _) | (_, 5) => assert_quiet(&bench),
            _ => assert_only(&bench, &["not_ecn_capable p2: 10 frames"]),
        }
    }
}

#[test]
fn a_peer_that_ignores_pause_is_told_from_one_that_stops() {
    let mut bench = paused("classes: {roce: {reserved: 0, limit: {static: 10KiB}, headroom: 1MB}}");
    stream(&mut bench, LOSSLESS, 14);
    assert_quiet(&bench);
    stream(&mut bench, LOSSLESS, 97);
    assert_only(&bench, &["peer_ignores_pause p1", "still sending 900us"]);
}

#[test]
fn the_headroom_that_a_peer_needed_is_enough() {
    let with = |headroom: &str| {
        let mut bench = paused(&format!(
            "classes: {{roce: {{reserved: 0, limit: {{static: 10KiB}}, headroom: {headroom}}}}}"
        ));
        stream(&mut bench, LOSSLESS, 15);
        bench
    };
    assert_only(&with("2KiB"), &["headroom_short p1: 3 frames", "needed 5.12KB", "headroom: 6KB"]);
    assert_quiet(&with("6KB"));
}

#[test]
fn a_peer_is_too_fast_only_if_no_stall_explains_it() {
    let with = |micros_between_looks| {
        let mut bench = bench("");
        for _ in 0..5 {
            bench.run(micros_between_looks);
            for _ in 0..100 {
                bench.give(1, &udp(1, 2, LOSSLESS, 976));
            }
            Node::<TracingPool>::caught_up(&mut bench.switch, PortId(0), bench.now);
        }
        bench
    };
    assert_quiet(&with(800));
    assert_only(&with(600), &["peer_too_fast p1", "100KB ahead"]);
}

#[test]
fn a_flapping_address_is_told_from_one_that_moves() {
    for (micros, is_flapping) in [(2_000_000, false), (1000, true)] {
        let mut bench = bench("");
        for port in [1, 3, 1, 3, 1] {
            bench.give(port, &udp(7, 2, LOSSLESS, 100));
            bench.run(micros);
        }
        if is_flapping {
            assert_only(&bench, &["mac_flapping p1: 02:00:00:00:00:07"])
        } else {
            assert_quiet(&bench)
        }
    }
}

#[test]
fn a_machine_that_cannot_keep_the_pace_is_named() {
    for stall in [0, 300] {
        let mut bench = bench("");
        for _ in 0..3 {
            bench.give(1, &udp(1, 2, LOSSLESS, 1024));
        }
        bench.run(1);
        bench.now = bench.now + Duration::from_millis(stall);
        bench.run(1000);
        if stall > 0 {
            assert_only(&bench, &["host_too_slow p2", "lost 300ms"])
        } else {
            assert_quiet(&bench)
        }
    }
}

#[test]
fn pauses_that_are_not_obeyed_are_named() {
    let link_pause = [&pfc(0, 0)[..14], &[0, 1, 0, 9], &[0; 42]].concat();
    let mut obeying = paused("port_defaults: {obey_pause: true}");
    obeying.give(1, &link_pause);
    assert_quiet(&obeying);
    for (frame, kind) in
        [(pfc(1 << 4, 9), "pause_not_obeyed p1"), (link_pause, "link_pause_not_obeyed p1")]
    {
        let mut bench = bench("");
        bench.give(1, &frame);
        assert_only(&bench, &[kind]);
    }
}

#[test]
fn a_storm_is_named_once_the_watchdog_sees_it() {
    let mut bench = paused("watchdog: {detect: 1ms, restore: 5ms}");
    stream(&mut bench, LOSSLESS, 4);
    assert_quiet(&bench);
    bench.run(1000);
    assert_only(&bench, &["pause_storm p2", "dropped 4 frames", "still on"]);
    bench.run(5000);
    assert_only(&bench, &["is over"]);
}

#[test]
fn frames_above_the_mtu_are_named_in_any_class() {
    let mut bench = bench("");
    bench.give(1, &udp(1, 2, LOSSY, 2000));
    assert_only(&bench, &["mtu_exceeded p1", "MTU of 1500"]);
    bench.give(1, &udp(1, 2, LOSSLESS, 2000));
    assert!(
        matches!(&found(&bench)[..], [_, second] if second.contains("despite PFC, as `oversize`"))
    );
}

#[test]
fn silence_is_explained_until_it_ends() {
    let why = |bench: &Bench| explain_silence(&bench.snapshot()).join("\n");
    let mut bench = paused(
        "classes: {roce: {reserved: 0, limit: {static: 10KiB}, ecn: {min: 8KiB, max: 8KiB}}}",
    );
    assert!(why(&bench).starts_with("No data frame"));
    stream(&mut bench, LOSSY, 1);
    assert!(why(&bench).contains("no frame has come in a lossless class"));
    stream(&mut bench, LOSSLESS, 5);
    for part in
        ["held was 5.12KB (`roce` from p1), and XOFF comes at 10.2KB", "was 5.12KB (`roce` to p2)"]
    {
        assert!(why(&bench).contains(part), "{}", why(&bench));
    }
    stream(&mut bench, LOSSLESS, 7);
    bench.run(40_000);
    assert_eq!(why(&bench), "");
}

#[test]
fn a_queue_that_stays_paused_is_named_without_a_watchdog() {
    let mut bench = paused("");
    stream(&mut bench, LOSSLESS, 4);
    for round in 1..=5 {
        if round == 1 {
            assert_quiet(&bench);
        } else {
            assert_only(&bench, &["mostly_paused p2"]);
        }
        bench.give(2, &pfc(1 << 3, u16::MAX));
        bench.run(if round < 5 { 30_000 } else { 20_000 });
    }
    assert_only(&bench, &["stuck_in_pause p2", "for 140ms", "4 frames wait"]);
}

/// The kinds of finding once `change` has been made to an idle switch's first port.
fn kinds(change: impl FnOnce(&mut PortSnapshot)) -> Vec<&'static str> {
    let bench = bench("");
    let mut snapshot = bench.snapshot();
    change(&mut snapshot.ports[0]);
    find(bench.switch.settings(), &snapshot).iter().map(|finding| finding.kind).collect()
}

#[test]
fn every_drop_is_a_finding() {
    use DropReason::{DeviceRx, DeviceTx, RxNoSocket};
    for &reason in DropReason::ALL {
        if matches!(reason, DeviceRx | DeviceTx | RxNoSocket) {
            assert_eq!(kinds(|port| port.drops_by_reason.add(reason, 1)).len(), 1, "{reason:?}");
            continue;
        }
        for class in 0..3 {
            let found = kinds(|port| port.classes[class].drops_by_reason.add(reason, 1));
            assert_eq!(found.len(), 1, "{reason:?} in class {class}");
        }
    }
}

#[test]
fn the_machine_is_blamed_only_when_nothing_else_explains_it() {
    const SECOND: u64 = 1_000_000_000;
    let unfetched = |ahead| {
        kinds(|port| {
            port.classes[0].drops_by_reason.add(DropReason::RxRingFull, 1);
            port.counters.rx_ahead_peak_ns = ahead;
        })
    };
    assert_eq!(unfetched(0), ["host_too_slow"]);
    assert_eq!(unfetched(SECOND), ["peer_too_fast", "peer_overruns"]);
    let late = |blocked| {
        kinds(|port| (port.counters.tx_late_ns, port.counters.tx_blocked_ns) = (SECOND, blocked))
    };
    assert_eq!([late(0), late(SECOND)], [["host_too_slow"], ["device_too_slow"]]);
}

#[test]
fn a_pause_from_the_peer_is_pfc_firing_too() {
    let mut bench = paused("");
    stream(&mut bench, LOSSLESS, 1);
    assert!(explain_silence(&bench.snapshot())[0].starts_with("This switch has been paused"));
}
