//! The watchdog's times and actions.

use weir_pipeline::Notice;

use crate::bench::{Bench, LOSSLESS, pfc, settings, udp};

fn bench(action: &str) -> Bench {
    Bench::new(settings(&format!(
        "ports: {{p1: {{speed: 10G}}, p2: {{speed: 10G}}}}\n\
         static_macs: {{'02:00:00:00:00:02': p2}}\n\
         watchdog: {{detect: 200ms, restore: 300ms, action: {action}}}"
    )))
}

/// Pauses the second port each millisecond for `millis`, with a frame to it at the start and at the
/// end, and then runs for `rest`. Returns the frames sent, and the millisecond of each notice.
fn storm(bench: &mut Bench, millis: u64, rest: u64) -> (usize, Vec<(u64, bool)>) {
    let (mut sent, mut notices) = (0, Vec::new());
    for now in 0..millis + rest {
        if now < millis {
            bench.give(2, &pfc(1 << 3, u16::MAX));
        }
        if now == 0 || now == millis - 1 {
            bench.give(1, &udp(1, 2, LOSSLESS, 100));
        }
        sent += bench.run(1000).len();
        if let Some(notice) = bench.switch.next_notice() {
            notices.push((now + 1, matches!(notice, Notice::StormDetected { .. })));
        }
    }
    (sent, notices)
}

#[test]
fn a_storm_is_detected_and_restored_at_the_set_times_with_each_action() {
    for (action, sent, drops) in
        [("drop", 0, vec![("watchdog", 2)]), ("forward", 2, vec![]), ("alert", 2, vec![])]
    {
        let mut bench = bench(action);
        // The last pause comes at 499 ms.
        assert_eq!(
            storm(&mut bench, 500, 400),
            (sent, vec![(200, true), (799, false)]),
            "{action}"
        );
        assert_eq!(bench.drops(), drops);
        let paused_for = bench.class(2, "roce").pause.paused_ns / 1_000_000;
        assert_eq!(paused_for, if action == "alert" { 502 } else { 200 });
    }
}

#[test]
fn shorter_storms_never_add_up_to_one() {
    let mut bench = bench("drop");
    // The last pause lasts 3.4 ms.
    for _ in 0..5 {
        assert_eq!(storm(&mut bench, 197, 10), (2, vec![]));
    }
}
