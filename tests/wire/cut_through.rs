//! Frames that XDP forwards itself, and flows that cross between that path and the queued one.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::rig::{BLOCKABLE, FAST, LEAST_CAPABILITIES, Rig, Summary};
use crate::support::frames::{pfc, quanta, roce};
use crate::support::{Place, hosts, iperf, wait_until};
use crate::{ETHTOOL, IPERF, PING, is_long};

/// The kernel has tcx. This also runs in guests, whose tools are BusyBox's.
const RECENT: &str =
    "uname -r | awk -F. '{ exit ($1 * 100 + $2 < 606) }' && test $(uname -m) = x86_64";

crate::tests![
    a_stopped_switch_forwards_a_known_flow_until_a_pause_comes[RECENT],
    a_capture_sees_every_frame[RECENT],
    a_peer_that_is_too_fast_is_found_on_this_path_too[RECENT],
    a_port_follows_changes_at_its_peer[RECENT, ETHTOOL],
    linux_hosts_are_bridged_and_routed_and_get_their_offloads_back[RECENT, PING, IPERF, ETHTOOL],
    each_port_says_why_it_does_not[RECENT],
    the_doctor_foresees_what_a_port_gets[RECENT],
    two_switches_on_one_veth_give_its_tso_back[RECENT, ETHTOOL],
    flows_that_cross_between_the_paths_lose_nothing_and_keep_their_order[RECENT],
];

/// Sends the frame from host 1 until one is cut through to host 2.
fn prime(rig: &Rig, frame: &[u8]) {
    let before = rig.counters().port(2, "cut_through_frames");
    wait_until("a frame is cut through", || {
        rig.host(1).send(frame);
        assert_eq!(rig.host(2).receive(), frame);
        rig.counters().port(2, "cut_through_frames") > before
    });
}

fn a_stopped_switch_forwards_a_known_flow_until_a_pause_comes() {
    let (rig, frame) = (Rig::new(&[FAST, BLOCKABLE], ""), roce(1, 2, 7, 64));
    prime(&rig, &frame);
    let before = rig.counters();
    rig.switch.freeze();
    rig.host(1).send(&frame);
    assert_eq!(rig.host(2).receive(), frame);
    rig.host(2).send(&pfc(&[3], u16::MAX));
    std::thread::sleep(Duration::from_millis(2));
    rig.host(1).send(&frame);
    rig.switch.signal("CONT");
    rig.settle();
    assert!(rig.host(2).drain().is_empty());
    assert_eq!(rig.release(2, &[3], 1), [frame]);

    let after = rig.stop();
    let more = |port, counter| after.port(port, counter) - before.port(port, counter);
    assert_eq!(
        [more(1, "rx_frames"), more(2, "tx_bytes"), more(2, "cut_through_frames")],
        [2, 128, 1]
    );
}

fn a_peer_that_is_too_fast_is_found_on_this_path_too() {
    let (rig, frame) = (Rig::new(&["speed: 1M", FAST], ""), roce(1, 2, 7, 976));
    prime(&rig, &frame);
    for _ in 0..2000 {
        rig.host(1).send(&frame);
        rig.host(2).receive();
    }
    // At 1M they take 16 s.
    let summary = rig.stop();
    assert!(summary.port(2, "cut_through_frames") > 1000);
    assert!(summary.port(1, "rx_ahead_peak_ns") > 8_000_000_000);
}

fn a_port_follows_changes_at_its_peer() {
    let (middle, hosts) = hosts(1, 1500);
    let _tenant = hosts[0].occupy();
    let _switch = middle.switch("ports: {p1: {}}");
    let reason = || middle.show("ports")["ports"][0]["cut_through_reason"].to_string();
    for (change, sign) in [
        ("ip link set eth0 mtu 1400", "smaller MTU"),
        ("ip link set eth0 mtu 1500", "null"),
        ("ethtool -K eth0 gro off", "GRO"),
        ("ethtool -K eth0 gro on", "null"),
    ] {
        hosts[0].sh(change);
        wait_until(change, || reason().contains(sign));
    }
}

fn a_capture_sees_every_frame() {
    let (rig, frame) = (Rig::new(&[FAST, FAST], ""), roce(1, 2, 7, 100));
    prime(&rig, &frame);
    let folder = tempfile::tempdir().unwrap();
    let command =
        format!("$WEIR capture --count 20 -w {}/it.pcapng --port p2", folder.path().display());
    let capture = rig.place.start(&command, "capturing");
    let before = rig.counters().port(2, "cut_through_frames");
    rig.send(1, &frame, 19);
    assert_eq!(rig.counters().port(2, "cut_through_frames"), before);
    rig.send(1, &frame, 1);
    assert_eq!(capture.finish().0, Some(0));
    rig.host(2).drain();
    prime(&rig, &frame);
}

fn linux_hosts_are_bridged_and_routed_and_get_their_offloads_back() {
    let (middle, hosts) = hosts(2, 1500);
    let _tenants = Vec::from_iter(hosts.iter().map(Place::occupy));
    let offloads = || [middle.sh("ethtool -k p1"), hosts[0].sh("ethtool -k eth0")];
    let before = offloads();
    for (host, n) in hosts.iter().zip(1..) {
        host.sh(&format!(
            "ip address add 198.18.{n}.1/24 dev eth0; ip route add default via 198.18.{n}.254"
        ));
    }
    let switch = middle.switch(
        "ports: {p1: {}, p2: {}}\nport_defaults: {speed: unlimited}
gateways: {1: [198.18.1.254/24, 198.18.2.254/24]}",
    );
    let cut = || Summary(middle.show("counters")).port(2, "cut_through_frames");
    for (address, ttl) in [("192.0.2.2", 64), ("2001:db8::2", 64), ("198.18.2.1", 63)] {
        let earlier = cut();
        let answers = hosts[0].sh(&format!("ping -c 20 -i 0.01 -w 20 {address}"));
        assert!(answers.matches(&format!("ttl={ttl} ")).count() >= 20, "{answers}");
        assert!(cut() > earlier, "{address}");
        iperf(&hosts[0], &hosts[1], &format!("-c {address} -n 20M"));
    }
    let errors = hosts[1].sh("nstat -as TcpInCsumErrors IpInHdrErrors TcpExtTCPOFOQueue");
    let summary = Summary(switch.stop());
    assert!(summary.dropped() > 0 || errors.lines().count() == 1, "{errors}");
    assert_eq!(offloads(), before);
}

fn each_port_says_why_it_does_not() {
    let reasons = |rig: &Rig| {
        let ports = rig.place.show("ports");
        [0, 1].map(|port| {
            ports["ports"][port]["cut_through_reason"].as_str().unwrap_or("").to_owned()
        })
    };
    let rig = Rig::new(&[FAST, "partitions: [1]"], "");
    assert_eq!(reasons(&rig), ["", "the port has `partitions`"]);
    let folder = tempfile::tempdir().unwrap();
    let _peer = rig.place.switch_by(
        &format!("$WEIR run --socket {}/other.sock", folder.path().display()),
        "ports: {e1: {}, e2: {}}",
    );
    rig.send(3, &roce(3, 1, 7, 64), 1);
    rig.place.sh("$WEIR set lldp=on");
    wait_until("it sees the peer's program", || reasons(&rig)[0].contains("XDP program"));

    let rig = Rig::new(&[FAST, FAST], "dataplane: {cut_through: off}");
    rig.send(1, &roce(1, 2, 7, 64), 300);
    assert!(reasons(&rig)[0].contains("is off") && rig.stop().port(2, "cut_through_frames") == 0);
}

fn the_doctor_foresees_what_a_port_gets() {
    let (middle, hosts) = hosts(2, 1500);
    let _tenants = Vec::from_iter(hosts.iter().map(Place::occupy));
    hosts[1].sh("ip link set eth0 mtu 1400");
    middle.sh("ip link add p3 up type veth peer name p4; ip link set p4 up");
    let foreseen_and_got = |privileges: &str| {
        let report = middle.sh(&format!("{privileges} $WEIR doctor p1 p2 p3 p4 || true"));
        let foreseen = report.lines().filter_map(|line| line.split_once(" cut-through "));
        let foreseen = Vec::from_iter(foreseen.map(|(_, message)| message.trim().to_owned()));
        let command = format!("{privileges} $WEIR run");
        let _switch = middle.switch_by(&command, "ports: {p1: {}, p2: {}, p3: {}, p4: {}}");
        let reasons = || {
            let ports = middle.show("ports");
            [0, 1, 2, 3].map(|port| ports["ports"][port]["cut_through_reason"].to_string())
        };
        wait_until("it has examined them", || !reasons().concat().contains("just joined"));
        (foreseen, reasons())
    };
    let (foreseen, got) = foreseen_and_got("");
    assert!(foreseen[0].contains("rx-gro on at the peer") && got[0] == "null", "{foreseen:?}");
    assert!([&foreseen[1], &got[1]].iter().all(|said| said.contains("smaller MTU")), "{got:?}");
    assert_eq!([&foreseen[2], &got[2]], ["the veth allows it", "null"]);
    let (foreseen, got) = foreseen_and_got(LEAST_CAPABILITIES);
    assert!([&foreseen[2], &got[2]].iter().all(|said| said.contains("CAP_PERFMON")), "{got:?}");
    for (setting, sign) in [
        ("ports.p2.mtu=1400", "the veth allows it"),
        ("queueing=input_fifo", "queues: `queueing`"),
        ("dataplane.cut_through=off", "is off"),
    ] {
        let report = middle.sh(&format!("$WEIR doctor p2 --set {setting}"));
        assert!(report.contains(sign), "{report}");
    }
}

fn flows_that_cross_between_the_paths_lose_nothing_and_keep_their_order() {
    const FLOWS: usize = 3;
    let total: u32 = if is_long() { 100_000_000 } else { 300_000 };
    let (rig, is_over) = (Rig::new(&[FAST, FAST, FAST], ""), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for turn in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                match turn % 3 {
                    0 => drop(
                        rig.place.sh(&format!("$WEIR set classes.roce.weight={}", 1 + turn % 50)),
                    ),
                    1 => rig.host(3).send(&pfc(&[3], 2000)),
                    _ => {
                        rig.switch.freeze();
                        rig.switch.signal("CONT");
                    }
                }
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let mut frames = [(1, 7), (1, 8), (2, 7)].map(|(from, flow)| roce(from, 3, flow, 100));
        let (mut sent, mut expected) = (0, [0_u32; FLOWS]);
        let mut numbers = expected;
        // Up to 500 at a time, which is less than it takes for the switch to pause the senders.
        while sent < total {
            let burst = (1 + sent.wrapping_mul(2_654_435_761) % 500).min(total - sent);
            for flow in (sent..sent + burst).map(|number| number as usize % FLOWS) {
                frames[flow][95] = flow as u8;
                frames[flow][96..].copy_from_slice(&numbers[flow].to_be_bytes());
                rig.host(1 + flow / 2).send(&frames[flow]);
                numbers[flow] += 1;
            }
            for _ in 0..burst {
                let frame = rig.host(3).receive();
                let (flow, number) = (usize::from(frame[95]), *frame.last_chunk().unwrap());
                is_over.fetch_or(u32::from_be_bytes(number) != expected[flow], Ordering::Relaxed);
                assert_eq!(u32::from_be_bytes(number), expected[flow]);
                expected[flow] += 1;
            }
            sent += burst;
        }
        is_over.store(true, Ordering::Relaxed);
    });
    assert!(rig.host(3).drain().iter().all(|frame| quanta(frame, 3).is_some()));
    let (summary, total) = (rig.stop(), u64::from(total));
    assert_eq!(summary.drops(), []);
    assert_eq!(summary.class(1, 3, "rx_frames") + summary.class(2, 3, "rx_frames"), total);
    assert_eq!(["tx_frames", "tx_bytes"].map(|it| summary.class(3, 3, it)), [total, 100 * total]);
    let cut = summary.port(3, "cut_through_frames");
    assert!(cut > 0 && cut < total, "{cut}");
    eprintln!("{cut} of {total} frames were cut through");
}

fn two_switches_on_one_veth_give_its_tso_back() {
    let place = Place::new();
    place.sh("ip link add left type veth peer name right");
    let offloads = || place.sh("ethtool -k left; ethtool -k right");
    let before = offloads();
    for switch in ["ports: {left: {}}", "ports: {right: {}}"].map(|it| place.switch(it)) {
        switch.signal("TERM");
        let said = switch.finish().1;
        assert!(!said.contains("not fully restored"), "{said}");
    }
    assert_eq!(offloads(), before);
}
