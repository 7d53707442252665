//! Starting, refusing to start, idling and leaving.

use std::time::Duration;

use crate::support::frames::{LOSSLESS, udp};
use crate::support::{Place, wait_until};
use crate::{ETHTOOL, SETPRIV};

crate::tests![
    interfaces_are_prepared_and_restored[ETHTOOL],
    a_killed_switch_detaches_and_can_restart_at_once,
    an_interface_in_use_needs_force[ETHTOOL],
    a_failed_start_says_why_and_changes_nothing[ETHTOOL],
    the_documented_capabilities_are_enough_and_missing_ones_are_named[SETPRIV],
    an_idle_switch_sleeps,
];

fn two_ports() -> Place {
    let place = Place::new();
    place.sh("for n in 1 2; do
                ip link add p$n type veth peer name e$n
                echo 1 > /proc/sys/net/ipv6/conf/e$n/disable_ipv6; ip link set e$n up
              done");
    place
}

/// All that the switch may change about its ports.
fn state(place: &Place) -> String {
    place.sh("for p in p1 p2; do
                ip -d link show $p | grep -oE 'UP[,>]|PROMISC| mtu [0-9]+|xdp'
                ethtool -k $p | grep rx-vlan-offload; cat /proc/sys/net/ipv6/conf/$p/disable_ipv6
                ip -br address show $p scope global | grep -oE '[^ ]+/[0-9]+' || true
              done")
}

fn assert_forwards(place: &Place) {
    let (from, to) = (place.socket("e1"), place.socket("e2"));
    from.send(&udp(1, 2, LOSSLESS, 100));
    assert_eq!(to.receive_past_lldp(), udp(1, 2, LOSSLESS, 100));
}

fn interfaces_are_prepared_and_restored() {
    let place = two_ports();
    let before = state(&place);
    for signal in ["INT", "TERM"] {
        let listener = place.socket("e1");
        let switch = place.start("$WEIR run p1 p2 --set ports.p2.mtu=1400 --set lldp=off", "ready");
        let during = state(&place);
        for part in ["UP", "PROMISC", "xdp", "mtu 1400", "rx-vlan-offload: off\n1\n"] {
            assert!(during.contains(part) && !before.contains(part), "{part} in {during}");
        }
        assert_forwards(&place);
        assert!(listener.drain().is_empty(), "the kernel spoke on a port");

        switch.signal(signal);
        let (status, summary) = switch.finish();
        assert!(
            status == Some(0) && summary.contains("0 frames dropped, 0 still queued"),
            "{summary}"
        );
        assert_eq!(state(&place), before);
    }
}

fn a_killed_switch_detaches_and_can_restart_at_once() {
    let place = two_ports();
    for _ in 0..3 {
        let switch = place.start("$WEIR run p1 p2", "ready");
        assert_forwards(&place);
        switch.signal("KILL");
        switch.finish();
    }
    wait_until("XDP is detached", || !place.sh("ip link").contains("xdp"));
}

fn an_interface_in_use_needs_force() {
    for (setup, reason) in [
        ("ip address add 192.0.2.1/24 dev p2", "has the address 192.0.2.1"),
        (
            "ip link set p2 up; ip address add 2001:db8::1/64 dev p2 nodad",
            "has the address 2001:db8::1",
        ),
        ("ip link set p2 up; ip route add default dev p2", "carries a default route"),
        ("ip link add br0 type bridge; ip link set p2 master br0", "its master br0"),
    ] {
        let place = two_ports();
        place.sh(setup);
        let before = state(&place);
        let output = place.output("$WEIR run p1 p2");
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(reason) && message.contains("--force"), "{message}");
        assert_eq!((output.status.code(), state(&place)), (Some(2), before.clone()));

        let switch = place.start("$WEIR run p1 p2 --force --json", "ready");
        assert_forwards(&place);
        switch.stop();
        assert_eq!(state(&place), before);
    }
}

fn a_failed_start_says_why_and_changes_nothing() {
    let place = two_ports();
    let _other = place.start("$WEIR run e2", "ready");
    let before = state(&place);
    for (arguments, status, expected) in [
        ("p1 p3", 3, "there is no interface `p3`"),
        ("p1 e2", 3, "e2 has an XDP program attached"),
        ("p1 lo", 2, "lo is not an Ethernet interface"),
        ("p1 p1", 2, "named twice"),
        ("p1 p2 --set buffer.memory=1MB", 2, "`buffer.memory` allows 1MB"),
        ("p1 p2 --set ports.p1.sped=1G", 2, "did you mean `speed`?"),
        ("nothing.yaml", 2, "nothing.yaml: No such file"),
    ] {
        let output = place.output(&format!("$WEIR run {arguments}"));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.contains(expected) && message.lines().count() == 1, "{message}");
        assert_eq!((output.status.code(), state(&place)), (Some(status), before.clone()));
    }
}

fn the_documented_capabilities_are_enough_and_missing_ones_are_named() {
    let place = two_ports();
    let with = |capabilities: &str| {
        format!("setpriv --bounding-set=-all,{capabilities} $WEIR run p1 p2 --json")
    };
    let switch = place.start(&with("+net_admin,+net_raw,+bpf,+ipc_lock"), "ready");
    assert_forwards(&place);
    switch.stop();

    for (capabilities, expected) in [
        ("+net_admin", "missing capabilities CAP_NET_RAW, CAP_BPF; run it with sudo"),
        ("+net_admin,+net_raw,+bpf", "grant CAP_IPC_LOCK"),
    ] {
        let output = place.output(&format!("ulimit -l 64; {}", with(capabilities)));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && message.contains(expected), "{message}");
        assert!(!place.sh("ip link").contains("xdp"));
    }
}

fn an_idle_switch_sleeps() {
    let place = two_ports();
    let switch = place.start("$WEIR run p1 p2", "ready");
    assert_forwards(&place);
    let cpu_ticks = || {
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", switch.id())).unwrap();
        stat.split(' ').skip(13).take(2).map(|ticks| ticks.parse::<u64>().unwrap()).sum::<u64>()
    };
    let before = cpu_ticks();
    std::thread::sleep(Duration::from_secs(1));
    assert!(cpu_ticks() - before <= 2);
}
