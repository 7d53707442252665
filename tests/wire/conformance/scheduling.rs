//! The order and the pace in which backlogs leave.

use crate::rig::{BLOCKABLE, FAST, Rig};
use crate::support::PATIENCE;
use crate::support::frames::{LOSSLESS, LOSSY, STRICT, dscp, udp};

crate::tests![
    backlogs_sized_by_weight_end_together,
    a_strict_class_takes_the_link,
    a_port_keeps_to_its_speed,
    floods_and_unicast_cannot_starve_each_other,
];

fn backlogs_sized_by_weight_end_together() {
    let rig = Rig::new(&[FAST, BLOCKABLE], "");
    for (lossy, lossless) in [(14, 15), (8, 30)] {
        rig.place.sh(&format!(
            "$WEIR set classes.default.weight={lossy} classes.roce.weight={lossless}"
        ));
        rig.block(2, &[0, 3]);
        rig.send(1, &udp(1, 2, LOSSY, 100), 10 * lossy);
        rig.send(1, &udp(1, 2, LOSSLESS, 100), 10 * lossless);
        let frames = rig.release(2, &[0, 3], 10 * (lossy + lossless));
        let order: Vec<_> = frames.iter().rev().map(|frame| dscp(frame)).collect();
        let left = order.iter().take_while(|&&class| class == order[0]).count();
        assert!(left < 80, "{left} were left when the other ended");
    }
}

fn a_strict_class_takes_the_link() {
    let rig = Rig::new(&[FAST, BLOCKABLE], "");
    rig.block(2, &[0, 3, 6]);
    for class in [LOSSY, LOSSLESS, STRICT] {
        rig.send(1, &udp(1, 2, class, 100), 100);
    }
    let frames = rig.release(2, &[0, 3, 6], 300);
    assert!(frames[..100].iter().all(|frame| dscp(frame) == STRICT));
}

/// The rate is taken over the whole run, less the time that the switch lost to a busy machine.
fn a_port_keeps_to_its_speed() {
    let rig = Rig::new(&[FAST, "speed: 10M"], "classes: {roce: {limit: {static: 5MB}}}");
    rig.send(1, &udp(1, 2, LOSSLESS, 1226), 1500);
    let times: Vec<_> =
        (0..1500).map(|_| rig.host(2).receive_within(PATIENCE).unwrap().1).collect();
    let late_ms = rig.counters().port(2, "tx_late_ns") as f64 / 1e6;
    // A frame takes 1 ms of the line.
    let elapsed_ms = (times[1499] - times[0]).as_secs_f64() * 1e3;
    assert!(elapsed_ms > 0.99 * 1499.0, "{elapsed_ms}");
    assert!(elapsed_ms - late_ms < 1.02 * 1499.0, "{elapsed_ms} with {late_ms} late");
}

/// Each ingress port has its own limit, and an equal turn.
fn floods_and_unicast_cannot_starve_each_other() {
    let rig = Rig::new(&[FAST, FAST, BLOCKABLE], "classes: {default: {limit: {static: 64KiB}}}");
    let (unicast, mut broadcast) = (udp(1, 3, LOSSY, 100), udp(2, 0, LOSSY, 100));
    broadcast[..6].fill(0xff);
    let kinds = [(1, &unicast), (2, &broadcast)];
    for [(heavy, overload), (light, frame)] in [kinds, [kinds[1], kinds[0]]] {
        rig.block(3, &[0]);
        rig.send(heavy, overload, 1000);
        rig.send(light, frame, 50);
        let frames = rig.release(3, &[0], 256 + 50);
        assert_eq!(frames[..130].iter().filter(|arrived| arrived == &frame).count(), 50);
    }
}
