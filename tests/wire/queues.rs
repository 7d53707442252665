//! Interfaces with many queues, queues that come later, and many interfaces.

use crate::ETHTOOL;
use crate::rig::{LEAST_CAPABILITIES, Summary};
use crate::support::frames::roce;
use crate::support::{Place, RawSocket};

crate::tests![
    any_number_of_queues_starts_and_is_restored[ETHTOOL],
    queues_that_must_stay_are_all_served[ETHTOOL],
    queues_that_come_later_are_served[ETHTOOL],
    thirty_two_ports_start_with_the_defaults,
    the_probe_passes_a_cable_and_fails_a_bridge,
];

fn ports(count: usize, options: &str) -> (Place, Vec<RawSocket>) {
    let place = Place::new().silenced();
    place.sh(&format!(
        "for n in $(seq {count}); do
           ip link add p$n {options} type veth peer name e$n {options}; ip link set e$n up
         done"
    ));
    let sockets = (1..=count).map(|n| place.socket(&format!("e{n}"))).collect();
    (place, sockets)
}

/// Enough flows to meet every queue.
fn assert_forwards(from: &RawSocket, to: &RawSocket) {
    for flow in 0..500 {
        from.send(&roce(1, 2, flow, 1082));
        assert_eq!(to.receive_past_lldp(), roce(1, 2, flow, 1082));
    }
}

fn any_number_of_queues_starts_and_is_restored() {
    for (queues, signal) in [(2, "INT"), (16, "TERM"), (64, "QUIT"), (256, "USR1"), (3, "ABRT")] {
        let (place, sockets) = ports(2, &format!("numrxqueues {queues} numtxqueues {queues}"));
        let state = || {
            place.sh("for it in p1 e1 p2 e2; do ethtool -l $it; ethtool -k $it; ethtool $it; done")
        };
        let before = state();
        let switch = place.start(&format!("{LEAST_CAPABILITIES} $WEIR run p1 p2"), "ready:");
        for said in ["native XDP", &format!("RX queues from {queues} to 1")] {
            assert!(switch.printed.contains(said), "{}", switch.printed);
        }
        assert_forwards(&sockets[0], &sockets[1]);
        switch.signal(signal);
        assert!(switch.finish().1.contains("0 frames dropped"));
        assert_eq!(state(), before);
    }
}

/// The peers are out of reach, and a veth needs an RX queue for each of its peer's TX queues.
fn queues_that_must_stay_are_all_served() {
    for queues in [16, 64] {
        let (middle, hosts) = (Place::new(), [(); 2].map(|()| Place::new().silenced()));
        for (n, host) in (1..).zip(&hosts) {
            let options = format!("numrxqueues {queues} numtxqueues {queues}");
            middle.sh(&format!(
                "ip link add q{n} {options} type veth peer name eth1 {options} netns {}",
                host.path()
            ));
            host.sh("ip link set eth1 up");
        }
        let switch = middle.start("$WEIR run q1 q2 --json", "ready:");
        assert_eq!(middle.show("ports")["ports"][0]["rx_queues"], queues);
        assert_forwards(&hosts[0].socket("eth1"), &hosts[1].socket("eth1"));
        assert_eq!(Summary(switch.stop()).drops(), []);
    }
}

fn queues_that_come_later_are_served() {
    let (place, sockets) = ports(2, "numrxqueues 8 numtxqueues 8");
    let mut switch = place.start("$WEIR run p1 p2 --json", "ready:");
    for (port, queues) in [(1, 4), (2, 8), (1, 8)] {
        place.sh(&format!("ethtool -L p{port} rx {queues}"));
        switch.expect(&format!("p{port} now has {queues} RX queues, and its port follows"));
        place.sh(&format!("ethtool -L e{port} tx {queues}"));
    }
    assert_forwards(&sockets[0], &sockets[1]);
    let used = place.sh("ethtool -S p1 | grep -c 'rx_queue_._xdp_redirect: [1-9]'");
    assert_eq!((used.trim(), Summary(switch.stop()).drops()), ("8", vec![]));
}

fn thirty_two_ports_start_with_the_defaults() {
    let (place, sockets) = ports(32, "numrxqueues 4 numtxqueues 4");
    let switch = place.start("$WEIR run $(seq 32 | sed s/^/p/) --json", "ready: 32 ports");
    println!("{}resident: {} B", switch.printed, switch.resident_bytes());
    assert!(switch.resident_bytes() < 4_500_000_000);
    sockets[31].send(&roce(2, 1, 0, 100));
    assert_eq!(sockets[0].receive_past_lldp(), roce(2, 1, 0, 100));
    assert_forwards(&sockets[0], &sockets[31]);
    assert_eq!(Summary(switch.stop()).drops(), []);
}

fn the_probe_passes_a_cable_and_fails_a_bridge() {
    let (place, _) = ports(2, "");
    let report = place.sh("$WEIR probe p1 e1");
    assert_eq!(report.matches("10 of 10").count(), 10, "{report}");

    let unequal = place.output("ip link set e2 mtu 1000; $WEIR probe p2 e2");
    assert!(String::from_utf8_lossy(&unequal.stdout).contains("1500 are cut or lost; e2 has 1000"));

    place.sh("ip link set e2 mtu 1500; ip link add cable up type bridge mcast_snooping 0
              ip link set e1 master cable; ip link set e2 master cable");
    let output = place.output("$WEIR probe p1 p2 --json");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let failed: Vec<_> =
        checks.filter(|check| check["arrived"] != 10).map(|check| &check["check"]).collect();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(failed, ["XOFF", "XON", "XOFF", "XON"]);
}
