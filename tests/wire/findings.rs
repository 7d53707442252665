//! The findings and the watchdog's timing that only the wall's clock can show.

use std::time::Duration;

use crate::rig::Rig;
use crate::support::frames::{LOSSLESS, LOSSY, pfc, udp};

crate::tests![
    a_stall_is_blamed_on_the_machine_and_not_on_the_peer,
    an_unpaced_sender_that_ignores_pause_is_named,
    findings_follow_the_device_and_forget_old_settings,
    the_watchdog_logs_a_storm_no_sooner_than_its_times,
];

fn a_stall_is_blamed_on_the_machine_and_not_on_the_peer() {
    let rig = Rig::new(&["speed: 10M", "speed: unlimited"], "");
    for (frames, expected) in [(200, &[][..]), (400, &["p1 host_too_slow"])] {
        rig.switch.freeze();
        for _ in 0..frames {
            rig.host(1).send(&udp(1, 2, LOSSY, 1000));
            std::thread::sleep(Duration::from_millis(1));
        }
        rig.switch.signal("CONT");
        rig.settle();
        assert_eq!(rig.findings(), expected);
    }
}

fn an_unpaced_sender_that_ignores_pause_is_named() {
    let rig = Rig::new(
        &["speed: 1M", "speed: 1M"],
        "classes: {roce: {limit: {static: 2KB}, headroom: 2MB}}",
    );
    rig.send(2, &pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 1000);
    std::thread::sleep(Duration::from_millis(300));
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 1);
    assert_eq!(rig.findings(), ["p1 peer_too_fast", "p1 peer_ignores_pause", "p2 stuck_in_pause"]);
}

fn the_watchdog_logs_a_storm_no_sooner_than_its_times() {
    let watchdog = "classes: {roce: {watchdog: {detect: 300ms, restore: 400ms, action: forward}}}";
    let mut rig = Rig::new(&["", &format!("speed: 1M, {watchdog}")], "");
    let status = |rig: &Rig| {
        rig.place.show("watchdog")["watchdog"].as_array().unwrap()[..2]
            .iter()
            .map(|row| row["status"].to_string())
            .collect::<String>()
    };
    let start = std::time::Instant::now();
    rig.send(2, &pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 1);
    assert_eq!(rig.host(2).receive(), udp(1, 2, LOSSLESS, 1000));
    assert!(start.elapsed() >= Duration::from_millis(300));

    rig.switch.expect("p2: the watchdog detected a pause storm on priority 3 (roce), paused for 300ms; action: forward");
    rig.switch.expect("restored priority 3");
    assert!(start.elapsed() >= Duration::from_millis(700));
    assert_eq!(status(&rig), r#""off""operational""#);
}

fn findings_follow_the_device_and_forget_old_settings() {
    let rig = Rig::new(&["", ""], "");
    rig.place.sh("ip link set e2 mtu 500");
    rig.send(1, &udp(1, 2, LOSSLESS, 400), 3);
    assert_eq!(rig.findings(), [""; 0]);
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 3);
    rig.place.sh("$WEIR set ports.p1.cable=9m");
    assert_eq!(rig.findings(), ["p2 device_drops"]);
    rig.place.sh("$WEIR set ports.p2.mtu=500");
    assert_eq!(rig.findings(), [""; 0]);
}
