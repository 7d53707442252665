//! The PFC watchdog, by the wall's clock.

use std::time::{Duration, SystemTime};

use crate::rig::{BLOCKABLE, FAST, Rig};
use crate::support::frames::{LOSSLESS, LOSSY, dscp, pfc, udp};
use crate::support::{PATIENCE, wait_until};

crate::tests![
    a_storm_is_dropped_both_ways_until_it_ends,
    short_storms_and_empty_queues_do_not_fire_it,
    it_acts_at_its_times,
    it_holds_on_many_ports_through_flaps_and_changes,
    bad_settings_are_refused,
];

fn await_stormed(rig: &Rig, port: usize, stormed: u64) {
    wait_until("the watchdog acts", || rig.counters().class(port, 3, "stormed") == stormed);
}

/// Each `restore` is an hour until the test shortens it, so that no step races the clock.
const PATIENT: &str = "watchdog: {detect: 100ms, restore: 3600s, action: drop}";

fn a_storm_is_dropped_both_ways_until_it_ends() {
    let rig = Rig::new(&[FAST, BLOCKABLE, FAST], PATIENT);
    rig.block(2, &[3]);
    rig.send(1, &udp(1, 2, LOSSLESS, 100), 5);
    await_stormed(&rig, 2, 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 100), 20);
    rig.send(2, &udp(2, 1, LOSSLESS, 100), 300);
    for (to, class) in [(2, LOSSY), (3, LOSSLESS)] {
        rig.host(1).send(&udp(1, to, class, 100));
        assert_eq!(dscp(&rig.host(to).receive()), class, "other classes and ports go on");
    }

    rig.send(2, &pfc(&[3], 0), 1);
    rig.place.sh("$WEIR set watchdog.restore=100ms");
    await_stormed(&rig, 2, 0);
    for (from, to) in [(1, 2), (2, 1)] {
        rig.host(from).send(&udp(from, to, LOSSLESS, 200));
        assert_eq!(rig.host(to).receive(), udp(from, to, LOSSLESS, 200));
    }
    assert_eq!(rig.stop().drops(), [("watchdog", 325)]);
}

fn short_storms_and_empty_queues_do_not_fire_it() {
    let rig = Rig::new(&[FAST, BLOCKABLE], "watchdog: {detect: 200ms, restore: 200ms}");
    for _ in 0..4 {
        // At 1M, these quanta are half of `detect`.
        rig.send(2, &pfc(&[3], 195), 1);
        rig.send(1, &udp(1, 2, LOSSLESS, 64), 5);
        for _ in 0..5 {
            rig.host(2).receive();
        }
    }
    rig.block(2, &[3]);
    std::thread::sleep(Duration::from_millis(500));
    let summary = rig.stop();
    assert_eq!((summary.class(2, 3, "storms_detected"), summary.drops()), (0, vec![]));
}

/// No run may be early. A busy machine can make one late, so SONiC's allowance is on the median.
fn it_acts_at_its_times() {
    const TIME: Duration = Duration::from_millis(200);
    const POLL: Duration = Duration::from_millis(100);
    let rig =
        Rig::new(&[FAST, BLOCKABLE], "watchdog: {detect: 200ms, restore: 200ms, action: forward}");
    let now = || SystemTime::UNIX_EPOCH.elapsed().unwrap();
    let runs = if crate::is_long() { 20 } else { 5 };
    let (mut detections, mut restorations) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        let start = now();
        rig.block(2, &[3]);
        rig.host(1).send(&udp(1, 2, LOSSLESS, 100));
        detections.push(rig.host(2).receive_within(PATIENCE).unwrap().1 - start);
        rig.host(2).send(&pfc(&[3], 0));
        await_stormed(&rig, 2, 0);
        // The time to restore starts at detection, which takes `TIME`.
        restorations.push(now() - start - TIME);
    }
    for mut times in [detections, restorations] {
        times.sort();
        assert!(times[0] >= TIME && times[runs / 2] < TIME + POLL, "{times:?}");
    }
}

fn it_holds_on_many_ports_through_flaps_and_changes() {
    let rig = Rig::new(&[BLOCKABLE; 4], PATIENT);
    let each = |work: &dyn Fn(usize)| (1..=4).for_each(work);
    for meddling in
        ["ip link set p2 down; ip link set p2 up", "$WEIR set classes.roce.limit.alpha=1/64"]
    {
        rig.place
            .sh(&format!("{meddling}; $WEIR set watchdog.detect=3600s watchdog.restore=3600s"));
        wait_until("the link is up", || rig.counters().0["ports"][1]["up"] == true);
        each(&|host| rig.block(host, &[3]));
        each(&|host| rig.send(host, &udp(host, host % 4 + 1, LOSSLESS, 100), 5));
        rig.place.sh("$WEIR set watchdog.detect=100ms");
        each(&|port| await_stormed(&rig, port, 1));

        each(&|host| rig.send(host, &pfc(&[3], 0), 1));
        rig.place.sh("$WEIR set classes.roce.limit.alpha=1 watchdog.restore=100ms");
        each(&|port| await_stormed(&rig, port, 0));
        each(&|host| rig.send(host, &udp(host, host % 4 + 1, LOSSLESS, 200), 1));
        each(&|host| assert_eq!(rig.host(host).receive().len(), 200));
    }
    let summary = rig.stop();
    each(&|port| assert_eq!(summary.class(port, 3, "storms_restored"), 2));
    assert_eq!(summary.drops(), [("watchdog", 40)]);
}

fn bad_settings_are_refused() {
    let rig = Rig::new(&[""], PATIENT);
    for setting in ["action=ignore", "detect=0", "detect=-1ms", "restore=soon"] {
        let output = rig.place.output(&format!("$WEIR set watchdog.{setting}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && message.contains("watchdog"),
            "{setting}: {message}"
        );
    }
}
