//! Settings and ports that change while the switch holds frames.

use crate::bench::{Bench, LOSSLESS, pfc, settings, udp};

const PORTS: &str =
    "ports: {p1: {speed: 1G}, p2: {speed: 1G}}\nstatic_macs: {'02:00:00:00:00:02': p2}";

fn roce(keys: &str) -> String {
    format!("{PORTS}\nclasses: {{roce: {{reserved: 0, {keys}}}}}")
}

/// A switch whose second port is paused, with `frames` of 1024 B waiting for it.
fn blocked(text: &str, frames: usize) -> Bench {
    let mut bench = Bench::new(settings(text));
    bench.give(2, &pfc(1 << 3, u16::MAX));
    give(&mut bench, frames);
    bench
}

fn give(bench: &mut Bench, frames: usize) {
    for _ in 0..frames {
        bench.give(1, &udp(1, 2, LOSSLESS, 1024));
    }
}

fn delivered(bench: &mut Bench) -> usize {
    bench.run(100_000).iter().filter(|sent| sent.frame.len() == 1024).count()
}

#[test]
fn a_limit_that_shrinks_below_the_queue_keeps_it_and_pauses() {
    let mut bench = blocked(&roce("limit: {static: 100KiB}"), 80);
    bench.change(&format!("{}\nbuffer: {{shared: 10KB}}", roce("limit: {static: 1KiB}")), &[1, 2]);
    give(&mut bench, 1);
    assert_eq!((delivered(&mut bench), bench.drops()), (81, vec![]));
    assert_eq!(bench.class(1, "roce").pause.xon_sent, 1);
}

#[test]
fn smaller_headroom_takes_effect_once_it_has_drained() {
    let mut bench = blocked(&roce("limit: {static: 10KiB}, headroom: 20KiB"), 15);
    bench.change(&roce("limit: {static: 10KiB}, headroom: 2KiB"), &[1, 2]);
    give(&mut bench, 15);
    assert_eq!((delivered(&mut bench), bench.drops()), (30, vec![]));

    give(&mut bench, 15);
    assert_eq!((delivered(&mut bench), bench.drops()), (12, vec![("headroom_full", 3)]));
}

#[test]
fn what_losing_losslessness_costs_is_counted_as_that_until_the_backlog_is_gone() {
    let mut bench = blocked(&roce("limit: {static: 10KiB}, headroom: 20KiB"), 15);
    bench.change(&roce("limit: {static: 10KiB}, lossless: false"), &[1, 2]);
    give(&mut bench, 4);
    assert_eq!((delivered(&mut bench), bench.drops()), (15, vec![("no_longer_lossless", 4)]));

    give(&mut bench, 11);
    assert_eq!(bench.drops(), [("ingress_limit", 1), ("no_longer_lossless", 4)]);
}

#[test]
fn a_removed_port_loses_what_waits_for_it_and_not_what_came_from_it() {
    let mut bench = blocked(PORTS, 7);
    bench.change("ports: {p1: {}}", &[1]);
    assert_eq!((delivered(&mut bench), bench.drops()), (0, vec![("port_removed", 7)]));

    let mut bench = blocked(PORTS, 7);
    bench.change(
        "ports: {p3: {}, p2: {speed: 1G}}\nstatic_macs: {'02:00:00:00:00:02': p2}",
        &[3, 2],
    );
    bench.give(3, &udp(3, 2, LOSSLESS, 1024));
    assert_eq!((delivered(&mut bench), bench.drops()), (8, vec![]));
}

#[test]
fn a_change_to_voqs_frees_what_a_blocked_head_held_back_in_order() {
    let ports = "ports: {p1: {}, p2: {}, p3: {}}
static_macs: {'02:00:00:00:00:02': p2, '02:00:00:00:00:03': p3}";
    let mut bench = blocked(&format!("{ports}\nqueueing: input_fifo"), 1);
    for length in [200, 201] {
        bench.give(1, &udp(1, 3, LOSSLESS, length));
    }
    assert!(bench.run(100).is_empty());

    bench.change(ports, &[1, 2, 3]);
    bench.give(1, &udp(1, 3, LOSSLESS, 202));
    let lengths: Vec<_> = bench.run(100).iter().map(|sent| sent.frame.len()).collect();
    assert_eq!(lengths, [200, 201, 202]);
    assert_eq!((delivered(&mut bench), bench.drops()), (1, vec![]));
}
