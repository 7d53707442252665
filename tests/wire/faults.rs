//! What goes wrong around a switch, each during an incast from hosts 1 to 3 into host 4.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::load::{Load, SENDER};
use crate::rig::{API, Rig, Summary};
use crate::support::frames::{LOSSLESS, LOSSY, mac, pfc, udp};
use crate::support::wait_until;

crate::tests![
    a_stall_of_10_ms_loses_nothing,
    a_stall_of_500_ms_is_counted_and_explained,
    a_killed_switch_restarts_under_load,
    a_flapping_link_loses_only_counted_frames,
    any_interface_may_be_deleted_and_made_again,
    so_may_all_of_them_at_once,
    a_peer_with_a_smaller_mtu_has_its_losses_counted,
    a_peer_that_ignores_pfc_loses_only_its_own_frames,
    a_mac_flood_fills_the_table_and_no_more,
    a_broadcast_storm_takes_no_lossless_frame,
    stuck_clients_and_a_full_disk_take_no_frame,
    a_soak_ends_with_every_buffer_back_and_flat_memory,
];

/// Hosts 5 and 6 are free for the test.
fn loaded(rest: &str) -> (Rig, Load) {
    let settings = format!("classes: {{roce: {{limit: {{static: 50KB}}}}}}\n{rest}");
    let rig =
        Rig::new(&[SENDER, SENDER, SENDER, "speed: 20M", "speed: 1G", "speed: 1G"], &settings);
    let load = Load::start(&rig, &[1, 2, 3], 4);
    wait_until("the senders are paused", || rig.counters().class(1, 3, "xon_sent") > 0);
    (rig, load)
}

/// Stops a switch whose queues have emptied.
fn stopped(rig: Rig) -> Summary {
    wait_until("the queues are empty", || rig.counters().0["buffer"]["chunks_out"] == 0);
    let summary = rig.stop();
    summary.assert_every_buffer_is_back();
    summary
}

/// Stops the switch while host 5 sends what its line carries in that time. Returns how many.
fn stall(rig: &Rig, milliseconds: u64) -> u64 {
    let (frame, count) = (udp(5, 6, LOSSLESS, 1226), 100 * milliseconds);
    rig.switch.freeze();
    let end = Instant::now() + Duration::from_millis(milliseconds);
    for _ in 0..count {
        rig.host(5).send(&frame);
    }
    std::thread::sleep(end.saturating_duration_since(Instant::now()));
    rig.switch.signal("CONT");
    count
}

fn a_stall_of_10_ms_loses_nothing() {
    let (rig, load) = loaded("");
    for _ in 0..5 {
        for _ in 0..stall(&rig, 10) {
            rig.host(6).receive();
        }
    }
    assert_eq!((load.finish(), stopped(rig).drops()), (0, vec![]));
}

fn a_stall_of_500_ms_is_counted_and_explained() {
    let (rig, load) = loaded("");
    let (sent, mut received) = (stall(&rig, 500), 0);
    wait_until("each frame has come or is counted", || {
        received += rig.host(6).drain().len() as u64;
        received + rig.counters().dropped_on(5) == sent
    });
    assert!(received < sent && rig.findings().contains(&"p5 host_too_slow".into()));

    rig.send(5, &udp(5, 6, LOSSLESS, 1000), 1000);
    for _ in 0..1000 {
        rig.host(6).receive();
    }
    assert_eq!((load.finish(), stopped(rig).dropped()), (0, sent - received));
}

fn a_killed_switch_restarts_under_load() {
    let (mut rig, load) = loaded("");
    for _ in 0..3 {
        rig.kill_and_restart();
        // A sender that was paused when the switch died goes on when the pause runs out.
        load.await_progress();
    }
    assert!(load.finish() > 0, "the queues went with the process");
    stopped(rig);
}

fn a_flapping_link_loses_only_counted_frames() {
    let (rig, load) = loaded("");
    for end in ["p4", "e4"].repeat(5) {
        rig.place.sh(&format!("ip link set {end} down; sleep 0.05; ip link set {end} up"));
        load.await_progress();
    }
    let (lost, summary) = (load.finish(), stopped(rig));
    assert!(lost > 0);
    assert_eq!((summary.dropped_on(4), summary.dropped()), (lost, lost), "{:?}", summary.drops());
}

fn assert_forwards(rig: &Rig, from: usize, to: usize) {
    rig.host(from).send(&udp(from, to, LOSSLESS, 100));
    assert_eq!(rig.host(to).receive(), udp(from, to, LOSSLESS, 100));
}

/// The first port's socket is the one that made the UMEM.
fn any_interface_may_be_deleted_and_made_again() {
    let mut rig = Rig::new(&["speed: 1M", SENDER, SENDER, "speed: 20M", "speed: 1M"], "");
    let load = Load::start(&rig, &[2, 3], 4);
    for (victim, other) in [(1, 5), (5, 1), (1, 5)] {
        rig.send(victim, &pfc(&[3], u16::MAX), 1);
        rig.send(other, &udp(other, victim, LOSSLESS, 500), 7);
        rig.remake(&[victim], "and taken back");
        assert_forwards(&rig, victim, other);
        assert_forwards(&rig, other, victim);
    }
    assert_eq!((load.finish(), stopped(rig).drops()), (0, vec![("link_down", 21)]));
}

/// The kernel shares a UMEM only through a socket whose device is still there.
fn so_may_all_of_them_at_once() {
    let mut rig = Rig::new(&["", ""], "");
    rig.remake(&[1, 2, 3], "and taken back");
    assert_forwards(&rig, 1, 2);
    rig.remake(&[1, 2, 3, 4], "and taken back");
    assert_forwards(&rig, 1, 2);
    assert_eq!(stopped(rig).drops(), []);
}

fn a_peer_with_a_smaller_mtu_has_its_losses_counted() {
    let (mut rig, load) = loaded("");
    rig.place.sh("ip link set p4 mtu 3000");
    rig.switch.expect("p4 now has an MTU of 3000, and its port follows");
    rig.place.sh("ip link set p4 mtu 1500; ip link set e4 mtu 600");
    wait_until("the device drops", || rig.findings().contains(&"p4 device_drops".into()));
    rig.place.sh("ip link set e4 mtu 1500");
    let (lost, summary) = (load.finish(), stopped(rig));
    assert_eq!(summary.drops(), [("device_tx", lost)]);
}

fn a_peer_that_ignores_pfc_loses_only_its_own_frames() {
    let (rig, load) = loaded("");
    rig.place.sh("$WEIR set ports.p5.speed=20M");
    let end = Instant::now() + Duration::from_millis(500);
    while Instant::now() < end || rig.counters().dropped_on(5) == 0 {
        rig.send(5, &udp(5, 4, LOSSLESS, 1000), 100);
    }
    let findings = rig.findings();
    assert!(findings.contains(&"p5 peer_ignores_pause".into()), "{findings:?}");
    assert_eq!(
        findings
            .iter()
            .filter(|finding| finding.contains("peer_") && !finding.starts_with("p5"))
            .count(),
        0
    );
    let (lost, summary) = (load.finish(), stopped(rig));
    assert_eq!((lost, summary.drops()), (0, vec![("headroom_full", summary.dropped_on(5))]));
}

fn a_mac_flood_fills_the_table_and_no_more() {
    let (rig, load) = loaded("mac_table: {size: 1000}");
    rig.send(6, &udp(60, 5, LOSSY, 64), 1);
    let mut frame = udp(5, 6, LOSSY, 64);
    for number in 0..20_000_u32 {
        frame[7..11].copy_from_slice(&(number + 1).to_be_bytes());
        rig.send(5, &frame, usize::from(number % 500 == 0));
        rig.host(5).send(&frame);
    }
    rig.settle();
    let listed = rig.place.show("macs")["macs"].as_array().unwrap().clone();
    assert!((1000..1010).contains(&listed.len()), "{}", listed.len());
    assert!(
        listed.iter().any(|entry| entry["mac"] == "02:00:00:00:00:3c"),
        "a learned address was evicted"
    );
    let (lost, summary) = (load.finish(), stopped(rig));
    assert!(lost == 0 && summary.port(5, "macs_not_learned") > 18_000);
}

fn a_broadcast_storm_takes_no_lossless_frame() {
    let (rig, load) = loaded("buffer: {shared: 1MB}");
    let mut frame = udp(5, 0, LOSSY, 1000);
    frame[..6].fill(0xff);
    rig.send(5, &frame, 20_000);
    let (lost, summary) = (load.finish(), stopped(rig));
    assert_eq!((lost, summary.drops()), (0, vec![("ingress_limit", summary.dropped_on(5))]));
}

fn stuck_clients_and_a_full_disk_take_no_frame() {
    let (rig, load) = loaded("");
    let mut stuck = rig.place.inside(|| TcpStream::connect(API).unwrap());
    stuck
        .write_all(format!("GET /metrics HTTP/1.1\r\nHost: {API}\r\n\r\n").repeat(500).as_bytes())
        .unwrap();

    let disk = tempfile::tempdir().unwrap();
    let output = rig.place.output(&format!(
        "unshare --mount sh -ec 'mount -t tmpfs -o size=256k none {0}; $WEIR capture -w {0}/all.pcapng'",
        disk.path().display()
    ));
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && message.contains("No space left"), "{message}");
    rig.place.sh("$WEIR capture --count 10 -w /dev/null");
    assert_eq!((load.finish(), stopped(rig).drops()), (0, vec![]));
}

/// Ten minutes with long tests. Meanwhile the switch is read, changed, captured and flooded.
fn a_soak_ends_with_every_buffer_back_and_flat_memory() {
    let (rig, load) = loaded("");
    let mut flooded = udp(5, 0, LOSSY, 200);
    flooded[..6].copy_from_slice(&mac(77));
    let soak = |seconds| {
        let end = Instant::now() + Duration::from_secs(seconds);
        while Instant::now() < end {
            rig.send(5, &flooded, 20);
            rig.place.sh("$WEIR set classes.roce.weight=60; $WEIR show findings; $WEIR set classes.roce.weight=50
                          $WEIR capture --count 20 -w /dev/null; $WEIR clear; sleep 0.05");
            rig.host(6).drain();
        }
        rig.switch.resident_bytes()
    };
    let [warm, end] = if crate::is_long() { [60, 540] } else { [3, 5] }.map(soak);
    println!("resident memory went from {warm} B to {end} B");
    assert!(end < warm + 4_000_000);
    assert_eq!((load.finish(), stopped(rig).drops()), (0, vec![]));
}
