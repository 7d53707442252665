//! Thresholds, pauses and scheduling, driven by raw frames and judged by counting them.

use std::time::{Duration, SystemTime};

use crate::rig::{BLOCKABLE, FAST, Rig};
use crate::support::PATIENCE;
use crate::support::frames::{LOSSLESS, LOSSY, dscp, pfc, quanta, udp};

crate::tests![
    xoff_drop_and_xon_come_at_the_configured_levels,
    a_pause_lasts_its_quanta_while_other_classes_flow,
    xoff_is_refreshed_before_it_runs_out,
    congested_ports_settle_at_their_dynamic_share,
    pause_frames_for_lossy_classes_are_counted_and_ignored,
    dwrr_shares_follow_the_weights_with_mixed_sizes,
    a_blocked_backlog_is_passed_with_voqs,
    a_blocked_backlog_blocks_an_input_fifo,
    a_stall_loses_no_lossless_frame_even_in_a_lossy_flood,
    the_watchdog_ends_a_storm,
];

/// Sends one frame at a time until host 1 is paused, and returns how many that took.
fn send_until_xoff(rig: &Rig, frame: &[u8]) -> usize {
    let is_paused = |_: &usize| {
        rig.send(1, frame, 1);
        rig.host(1).drain().iter().any(|frame| quanta(frame, 3) == Some(u16::MAX))
    };
    (1..2000).find(is_paused).expect("no XOFF came")
}

fn xoff_drop_and_xon_come_at_the_configured_levels() {
    for (length, charged) in [(1024, 1024), (1082, 1280), (64, 256)] {
        let class = "reserved: 4KiB, limit: {static: 60KiB}, headroom: 32KiB, resume_offset: 8KiB";
        let rig = Rig::new(&[FAST, BLOCKABLE], &format!("classes: {{roce: {{{class}}}}}"));
        let frame = udp(1, 2, LOSSLESS, length);
        rig.block(2, &[3]);

        let until_xoff = send_until_xoff(&rig, &frame);
        assert_eq!(until_xoff, 64 * 1024 / charged + 1);
        let fitting = 96 * 1024 / charged;
        rig.send(1, &frame, fitting + 7 - until_xoff);

        rig.host(2).send(&pfc(&[3], 0));
        let times: Vec<_> =
            (0..fitting).map(|_| rig.host(2).receive_within(PATIENCE).unwrap().1).collect();
        let mut from_switch = std::iter::from_fn(|| rig.host(1).receive_within(PATIENCE));
        let (_, xon_time) = from_switch.find(|(frame, _)| quanta(frame, 3) == Some(0)).unwrap();
        let left_before_xon = times.iter().filter(|&&time| time < xon_time).count();
        let due = fitting - 56 * 1024 / charged;
        // After a stall, a burst of the smallest frames leaves in the same round as the XON.
        assert!(left_before_xon.abs_diff(due) <= 2 + 3044 / length, "{left_before_xon}, not {due}");

        let summary = rig.stop();
        assert_eq!(summary.drops(), [("headroom_full", 7)]);
        summary.assert_every_buffer_is_back();
    }
}

fn a_pause_lasts_its_quanta_while_other_classes_flow() {
    let rig = Rig::new(&[FAST, "speed: 10M"], "");
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    rig.send(2, &pfc(&[3], 60_000), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 200), 1);
    rig.send(1, &udp(1, 2, LOSSY, 200), 100);

    for _ in 0..100 {
        assert_eq!(dscp(&rig.host(2).receive()), LOSSY);
    }
    let (frame, time) = rig.host(2).receive_within(PATIENCE).unwrap();
    let (lasted, due) = ((time - start).as_secs_f64(), 60_000.0 * 512.0 / 10e6);
    assert_eq!(dscp(&frame), LOSSLESS);
    assert!((1.0..1.05).contains(&(lasted / due)), "{lasted} s, not {due}");
    assert_eq!(rig.stop().class(2, 3, "paused_ns"), 3_072_000_000);
}

fn xoff_is_refreshed_before_it_runs_out() {
    let rig = Rig::new(&["speed: 20M", BLOCKABLE], "classes: {roce: {limit: {static: 0}}}");
    rig.block(2, &[3]);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 6);
    let pauses: Vec<_> = (0..4).map(|_| rig.host(1).receive_within(PATIENCE).unwrap()).collect();
    assert!(pauses.iter().all(|(frame, _)| quanta(frame, 3) == Some(u16::MAX)));
    let length = Duration::from_secs_f64(65535.0 * 512.0 / 20e6);
    assert!(
        pauses.windows(2).all(|pair| (length / 8..length / 2).contains(&(pair[1].1 - pair[0].1)))
    );
}

fn congested_ports_settle_at_their_dynamic_share() {
    for (senders, alpha) in [(1, 1.0), (2, 1.0), (4, 1.0), (3, 0.25), (3, 4.0)] {
        let ports: Vec<_> = [BLOCKABLE].into_iter().chain([FAST; 4]).take(senders + 1).collect();
        let settings =
            format!("buffer: {{shared: 512KiB}}\nclasses: {{roce: {{limit: {{alpha: {alpha}}}}}}}");
        let rig = Rig::new(&ports, &settings);
        rig.block(1, &[3]);
        for _ in 0..300 {
            for host in 2..=senders + 1 {
                rig.send(host, &udp(host, 1, LOSSLESS, 1024), 1);
            }
        }
        let summary = rig.stop();
        let share = 512.0 * 1024.0 * alpha / (1.0 + senders as f64 * alpha);
        for port in 2..=senders + 1 {
            let held = summary.class(port, 3, "shared_used_bytes") as f64;
            assert!(
                (held - share).abs() <= 2048.0,
                "{senders} at alpha {alpha}: {held}, not {share}"
            );
            assert!(summary.class(port, 3, "xoff_sent") > 0);
        }
    }
}

fn pause_frames_for_lossy_classes_are_counted_and_ignored() {
    let rig = Rig::new(&[FAST, "speed: 1M"], "");
    let mut global_pause = pfc(&[], 0);
    global_pause[14..18].copy_from_slice(&[0, 1, 0xff, 0xff]);
    rig.send(2, &pfc(&[0], u16::MAX), 10);
    rig.send(2, &global_pause, 5);
    for class in [LOSSY, LOSSLESS] {
        rig.host(1).send(&udp(1, 2, class, 100));
        assert_eq!(dscp(&rig.host(2).receive()), class);
    }
    assert!(rig.host(1).drain().is_empty(), "a pause frame was forwarded");
    let summary = rig.stop();
    assert_eq!((summary.class(2, 0, "pfc_ignored"), summary.class(2, 0, "paused_ns")), (10, 0));
    assert_eq!(
        (summary.port(2, "pause_frames_received"), summary.class(2, 3, "paused_ns")),
        (5, 0)
    );
}

fn dwrr_shares_follow_the_weights_with_mixed_sizes() {
    let classes = "classes: {roce: {weight: 70, ecn: off}, default: {weight: 30}}";
    let rig = Rig::new(&[FAST, "speed: 5M, obey_pfc: all"], classes);
    rig.block(2, &[0, 3]);
    for _ in 0..20 {
        for length in [1500, 64, 900] {
            rig.send(1, &udp(1, 2, LOSSLESS, length), 8);
        }
        for length in [64, 200, 333] {
            rig.send(1, &udp(1, 2, LOSSY, length), 14);
        }
        rig.block(2, &[0, 3]);
    }
    rig.host(2).send(&pfc(&[0, 3], 0));

    let (mut lossless, mut total) = (0, 0);
    while total < 450_000 {
        let frame = rig.host(2).receive();
        total += frame.len() + 24;
        lossless += if dscp(&frame) == LOSSLESS { frame.len() + 24 } else { 0 };
    }
    let share = lossless as f64 / total as f64;
    assert!((share - 0.7).abs() < 0.006, "{share}");
}

/// Whether a frame to an idle port gets past a backlog for a blocked one.
fn passes_a_backlog(queueing: &str) -> bool {
    let settings = format!("queueing: {queueing}\nclasses: {{roce: {{limit: {{static: 30KB}}}}}}");
    let rig = Rig::new(&[FAST, BLOCKABLE, FAST], &settings);
    rig.block(2, &[3]);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 20);
    rig.send(1, &udp(1, 3, LOSSLESS, 1000), 1);
    let passed = rig.host(3).drain().len();
    assert!(rig.host(1).drain().is_empty(), "paused below the limit");

    // Past the limit the whole class is paused, whichever port its frames are for.
    assert!(send_until_xoff(&rig, &udp(1, 2, LOSSLESS, 1000)) < 20);
    rig.host(2).send(&pfc(&[3], 0));
    for _ in passed..1 {
        rig.host(3).receive();
    }
    passed == 1
}

fn a_blocked_backlog_is_passed_with_voqs() {
    assert!(passes_a_backlog("voq"));
}

fn a_blocked_backlog_blocks_an_input_fifo() {
    assert!(!passes_a_backlog("input_fifo"));
}

fn a_stall_loses_no_lossless_frame_even_in_a_lossy_flood() {
    let rig = Rig::new(&["speed: 1G", "speed: 1G"], "");
    rig.switch.freeze();
    let stat = format!("/proc/{}/stat", rig.switch.id());
    crate::support::wait_until("it stops", || {
        std::fs::read_to_string(&stat).unwrap().contains(") T ")
    });
    // The lossless frames are what 20 ms bring at the default `max_frame_rate`.
    for _ in 0..30_000 {
        rig.host(1).send(&udp(1, 2, LOSSY, 64));
    }
    for _ in 0..10_000 {
        rig.host(1).send(&udp(1, 2, LOSSLESS, 64));
    }
    rig.host(1).send(&pfc(&[3], 1));
    rig.switch.signal("CONT");

    let classes: Vec<_> = (0..11_024).map(|_| dscp(&rig.host(2).receive())).collect();
    assert_eq!(classes.iter().filter(|&&class| class == LOSSLESS).count(), 10_000);
    rig.settle();
    let summary = rig.stop();
    assert_eq!(summary.drops(), [("rx_ring_full", 30_000 - 1024)]);
    assert_eq!(summary.port(1, "pfc_frames_received"), 1);
    summary.assert_every_buffer_is_back();
}

fn the_watchdog_ends_a_storm() {
    let rig =
        Rig::new(&[FAST, BLOCKABLE], "watchdog: {detect: 200ms, restore: 200ms, action: forward}");
    let start = SystemTime::UNIX_EPOCH.elapsed().unwrap();
    rig.block(2, &[3]);
    rig.host(1).send(&udp(1, 2, LOSSLESS, 100));
    let (_, time) = rig.host(2).receive_within(PATIENCE).unwrap();
    assert!(time - start >= Duration::from_millis(200));
    assert_eq!(rig.stop().class(2, 3, "storms_detected"), 1);
}
