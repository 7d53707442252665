//! The kernel's own stack on either side of the switch, with its default offloads.

use crate::rig::Summary;
use crate::support::{Place, hosts, iperf};
use crate::{IPERF, PING};

crate::tests![
    ping_and_iperf_work_with_default_offloads[PING, IPERF],
    tcp_with_ecn_is_marked_instead_of_dropped[IPERF],
    two_routers_carry_ipv4_and_ipv6[PING, IPERF],
];

fn ping_and_iperf_work_with_default_offloads() {
    for mtu in [1500, 4200, 9500] {
        let (middle, hosts) = hosts(2, mtu);
        let switch = middle.switch("ports: {p1: {}, p2: {}}");
        for address in ["192.0.2.2", "2001:db8::2"] {
            hosts[0].sh(&format!("ping -c 1 -w 20 -M do -s {} {address}", mtu - 48));
            let end = iperf(&hosts[0], &hosts[1], &format!("-c {address} -n 20M"));
            assert!(end["sum_received"]["bytes"].as_u64().unwrap() > 10_000_000);
            let end = iperf(&hosts[0], &hosts[1], &format!("-c {address} -u -b 20M -l 1001 -k 50"));
            assert_eq!(end["sum"]["lost_packets"], 0);
        }
        assert_eq!(
            counter(&hosts[1], "TcpInCsumErrors") + counter(&hosts[1], "UdpInCsumErrors"),
            0
        );
        assert!(Summary(switch.stop()).port(1, "checksums_finished") > 1000);
    }
}

fn counter(host: &Place, name: &str) -> u64 {
    host.sh(&format!("nstat -asz {name}")).split_whitespace().nth(2).unwrap().parse().unwrap()
}

fn tcp_with_ecn_is_marked_instead_of_dropped() {
    let (middle, hosts) = hosts(2, 1500);
    let switch = middle.switch(
        "ports: {p1: {}, p2: {speed: 200M}}\nclasses: {roce: {ecn: {min: 20KB, max: 100KB}}}",
    );
    for host in &hosts {
        host.sh("echo 1 > /proc/sys/net/ipv4/tcp_ecn");
    }
    let end = iperf(&hosts[0], &hosts[1], "-c 192.0.2.2 -n 50M --dscp 26 --congestion cubic");

    let summary = Summary(switch.stop());
    let marks = summary.class(2, 3, "ecn_marks");
    assert!(marks > 0 && counter(&hosts[0], "TcpExtTCPDeliveredCE") > 0);
    assert_eq!(summary.drops(), []);
    // On a busy machine TCP may send a loss probe though nothing was lost.
    assert!(end["sum_sent"]["retransmits"].as_u64().unwrap() < 35);
}

fn two_routers_carry_ipv4_and_ipv6() {
    let (middle, hosts) = hosts(2, 1500);
    middle.sh("ip link add left type veth peer name right");
    hosts[0].sh("ip route add default via 192.0.2.254; ip -6 route add default via 2001:db8::fe");
    hosts[1].sh("ip address flush dev eth0 scope global
                 ip address add 198.51.100.2/24 dev eth0; ip address add 2001:db8:2::2/64 dev eth0 nodad
                 ip route add default via 198.51.100.1; ip -6 route add default via 2001:db8:2::1");
    let left = middle.switch(
        "ports: {p1: {}, left: {mtu: 1400, addresses: [203.0.113.0/31, '2001:db8:9::/127']}}
gateways: {1: [192.0.2.254/24, '2001:db8::fe/64']}
routes: {198.51.100.0/24: 203.0.113.1, '2001:db8:2::/48': '2001:db8:9::1'}",
    );
    let _right = middle.switch(
        "ports:
  p2: {addresses: [198.51.100.1/24, '2001:db8:2::1/64']}
  right: {mtu: 1400, addresses: [203.0.113.1/31, '2001:db8:9::1/127']}
routes: {default: 203.0.113.0, '::/0': '2001:db8:9::'}",
    );

    for (gateway, far, nowhere) in [
        ("192.0.2.254", "198.51.100.2", "203.0.113.99"),
        ("2001:db8::fe", "2001:db8:2::2", "2001:db8:7::1"),
    ] {
        let ping = |options: &str| {
            hosts[0].sh(&format!("ping -n -c 1 -w 20 {options} 2>&1 || true")).to_lowercase()
        };
        assert!(ping(gateway).contains("ttl=64"));
        let first = ping(far);
        assert!(first.contains("seq=1 ttl=62"), "{first}");
        assert!(ping(&format!("-t 1 {far}")).contains("exceeded"));
        assert!(ping(nowhere).contains("unreachable"));
        // TCP gets through only if the first router tells it of the smaller MTU.
        let end = iperf(&hosts[0], &hosts[1], &format!("-c {far} -n 20M"));
        assert!(end["sum_received"]["bytes"].as_u64().unwrap() > 10_000_000);
    }
    let summary = Summary(left.stop());
    assert!(
        summary.drops().contains(&("ttl_expired", 2)) && summary.drops().contains(&("no_route", 2))
    );
}
