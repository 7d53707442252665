//! Linux as the control plane: the kernel's tables in the pipeline, and programs on the switch.

mod services;
mod walk_through;

use std::collections::BTreeSet;
use std::net::UdpSocket;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use services::{
    a_host_is_served_by_a_relay_and_radvd_and_logs_in_by_ssh,
    traceroute_passes_the_switch_and_ends_at_it,
};
use walk_through::the_first_fabric_converges_loses_nothing_and_routes_round_a_cut;

use crate::PING;
use crate::rig::{LEAST_CAPABILITIES, Summary};
use crate::support::{PATIENCE, Place, Process, hosts, wait_until};

const TUN: &str = "test -w /dev/net/tun";
const FRR: &str = "/usr/lib/frr/bgpd --version";
const SERVICES: &str = "which dnsmasq dhcrelay dhclient radvd sshd ssh";
const TRACEROUTE: &str = "traceroute --version";

crate::tests![
    the_first_fabric_converges_loses_nothing_and_routes_round_a_cut[TUN, FRR, PING],
    a_host_is_served_by_a_relay_and_radvd_and_logs_in_by_ssh[TUN, SERVICES],
    traceroute_passes_the_switch_and_ends_at_it[TUN, TRACEROUTE],
    the_pipeline_takes_the_way_that_the_kernel_would[TUN],
    the_settings_reach_the_kernel_and_follow_a_change[TUN, PING],
    the_kernel_forwards_nothing_and_what_is_not_followed_is_a_finding[TUN, PING],
    a_macvlan_on_a_tap_is_a_gateway_too_as_vrrp_needs[TUN, PING],
    a_flood_of_answers_is_counted_and_holds_up_no_hello[TUN, PING],
    a_hundred_thousand_routes_go_in_while_a_lossless_flow_loses_nothing[TUN, PING],
];

/// A switch with host N at 10.0.N.1 and fd00:N::1 behind its routed port pN.
fn routed_hosts(count: usize, rest: &str) -> (Place, Vec<Place>, Process) {
    let (middle, hosts) = hosts(count, 1500);
    middle.sh("ip link set lo up");
    let port = |n| format!("  p{n}: {{addresses: [10.0.{n}.254/24, 'fd00:{n}::fe/64']}}\n");
    let rest = if rest.contains("control_plane") {
        rest.into()
    } else {
        format!("control_plane: linux\n{rest}")
    };
    let document = format!("ports:\n{}{rest}", String::from_iter((1..=count).map(port)));
    let switch = middle.switch_by(&format!("{LEAST_CAPABILITIES} $WEIR run"), &document);
    for (n, host) in (1..).zip(&hosts) {
        host.sh(&format!(
            "ip address flush dev eth0 scope global
             ip address add 10.0.{n}.1/24 dev eth0; ip address add fd00:{n}::1/64 dev eth0 nodad
             ip route add default via 10.0.{n}.254; ip route add default via fd00:{n}::fe"
        ));
    }
    for (n, host) in (1..).zip(&hosts) {
        let is_settled = |place: &Place| place.sh("ip -6 address show tentative").is_empty();
        wait_until(&format!("host {n} has its link-local address"), || {
            is_settled(host) && is_settled(&middle)
        });
    }
    (middle, hosts, switch)
}

fn json(place: &Place, command: &str) -> Value {
    serde_json::from_str(&place.sh(command)).unwrap()
}

fn address_of(host: &Place, family: &str) -> Option<String> {
    let links =
        json(host, &format!("ip -json {family} address show dev eth0 scope global -tentative"));
    let mut addresses = links[0]["addr_info"].as_array()?.iter();
    Some(addresses.find_map(|address| address["local"].as_str())?.into())
}

/// Each of the pipeline's ways to `prefix`, as its port or else its state.
fn ways(middle: &Place, prefix: &str) -> BTreeSet<String> {
    let routes = middle.show("routes");
    let rows = routes["routes"].as_array().unwrap().iter().filter(|row| row["prefix"] == prefix);
    rows.map(|row| row["on"].as_str().or(row["state"].as_str()).unwrap().into()).collect()
}

/// After each change, the ports that the kernel's own lookup gives are the pipeline's.
fn the_pipeline_takes_the_way_that_the_kernel_would() {
    let (middle, _hosts, _switch) = routed_hosts(3, "");
    for (prefix, via) in [
        ("10.9.0.0/16", "10.0.N.1"),
        ("fd09::/32", "fd00:N::1"),
        ("10.8.0.0/16", "inet6 fd00:N::1"),
    ] {
        let [one, two, three] =
            ["1", "2", "3"].map(|n| format!("via {} dev w-p{n}", via.replace('N', n)));
        let family = if prefix.contains(':') { "-6" } else { "-4" };
        let object = |n: usize| {
            format!("{} dev w-p{n}", via.trim_start_matches("inet6 ").replace('N', &n.to_string()))
        };
        let changes = [
            format!("route add {prefix} {one} metric 50"),
            format!("route add {prefix} metric 20 nexthop {two} nexthop {three}"),
            format!("route replace {prefix} metric 20 nexthop {one} nexthop {three}"),
            format!("route append {prefix} {two} metric 20"),
            format!("route del {prefix} {two} metric 20"),
            format!("route del {prefix} metric 20"),
            format!("nexthop add id 2 via {}; ip nexthop add id 3 via {}", object(2), object(3)),
            format!("nexthop add id 9 group 2/3; ip route add {prefix} nhid 9 metric 10"),
            "nexthop replace id 9 group 3".into(),
            "nexthop replace id 9 group 2/3,5".into(),
            "nexthop del id 3".into(),
            "nexthop del id 2".into(),
            format!("route add {prefix} {three} metric 5"),
            "link set p3 down".into(),
            "link set p3 up".into(),
            format!("route flush {prefix}"),
        ];
        for change in changes {
            let own_family = if change.starts_with("route") { family } else { "" };
            middle.sh(&format!("ip {own_family} {change}"));
            let has_carrier = !change.ends_with("down");
            wait_until(&change, || {
                let address = prefix.split('/').next().unwrap();
                let found = middle.output(&format!("ip -json route get fibmatch {address}")).stdout;
                let route = &serde_json::from_slice(&found).unwrap_or(Value::Null)[0];
                let hops =
                    route["nexthops"].as_array().map_or(vec![route], |hops| hops.iter().collect());
                let ports =
                    hops.iter().filter_map(|hop| Some(hop["dev"].as_str()?[2..].to_string()));
                middle.sh("ip link show w-p3").contains("LOWER_UP") == has_carrier
                    && ways(&middle, prefix) == ports.collect()
            });
        }
    }
    // A route goes without a word from the kernel when its interface goes down.
    middle.sh("ip route add 10.7.0.0/16 via 10.0.2.1; ip route add blackhole 10.7.0.0/16 metric 9");
    wait_until("the route is in", || ways(&middle, "10.7.0.0/16") == ["p2".into()].into());
    middle.sh("ip link set w-p2 down");
    wait_until("it is out", || ways(&middle, "10.7.0.0/16") == ["blackhole".into()].into());
}

fn the_settings_reach_the_kernel_and_follow_a_change() {
    let routes =
        "routes: {10.9.0.0/16: [10.0.2.1], 10.8.0.0/16: ['fd00:2::1'], 'fd09::/32': ['fd00:2::1']}";
    let (middle, hosts, switch) = routed_hosts(2, routes);
    hosts[1].sh("for own in 10.9.0.1 10.8.0.1 fd09::1; do ip address add $own dev lo; done");
    let pings = "for far in 10.9.0.1 10.8.0.1 fd09::1; do ping -c 1 -W 10 $far; done";
    hosts[0].sh(pings);
    middle.sh(pings);

    middle.sh("$WEIR set ports.p1.addresses=null ports.p1.vlan.access=7 gateways.7='[10.0.1.254/24, fd00:1::fe/64]' \
               ports.p2.mtu=1400 'routes.\"10.9.0.0/16\"=null'");
    let taps = json(&middle, "ip -json link show type tun");
    let taps =
        taps.as_array().unwrap().iter().map(|tap| format!("{} {}", tap["ifname"], tap["mtu"]));
    assert_eq!(Vec::from_iter(taps), ["\"w-p2\" 1400", "\"w-vlan7\" 1500"]);
    assert_eq!(middle.sh("ip route show 10.9.0.0/16"), "");
    let reaches = || hosts[0].output("ping -c 1 -W 1 10.8.0.1").status.success();
    wait_until("the VLAN is routed", reaches);

    middle.sh("ip link add w-vlan8 type veth");
    let refused = middle.output("$WEIR set gateways.8=[] gateways.6=[]");
    assert!(String::from_utf8_lossy(&refused.stderr).contains("interface w-vlan8 already"));
    assert!(!middle.sh("ip link; $WEIR show config").contains("vlan6"));

    middle.sh("ip link set w-p2 down");
    wait_until("that is a finding", || middle.sh("$WEIR show findings").contains("w-p2 is down"));
    for mishap in ["ip link set w-p2 up", "ip route del 10.8.0.0/16", "ip address flush dev w-p2"] {
        middle.sh(mishap);
        wait_until(mishap, || !middle.sh("ip route show 10.8.0.0/16").is_empty() && reaches());
    }

    middle.sh("ip link delete w-p2");
    wait_until("the TAP is made again", reaches);
    switch.stop();
    assert_eq!(middle.sh("ip link show type tun"), "");
}

fn the_kernel_forwards_nothing_and_what_is_not_followed_is_a_finding() {
    let (middle, hosts, switch) = routed_hosts(2, "");
    let outside = Place::new();
    middle.sh(&format!(
        "ip link add mgmt up type veth peer name eth0 netns {}; ip address add 10.5.0.254/24 dev mgmt
         echo 1 >/proc/sys/net/ipv4/ip_forward
         ip route add 10.4.0.0/16 via 10.0.2.1 table 7",
        outside.path()
    ));
    outside.sh("ip link set eth0 up; ip address add 10.5.0.1/24 dev eth0; ip route add default via 10.5.0.254");
    hosts[0].sh("ping -c 1 -W 10 10.0.2.1; ping -c 1 -W 10 10.5.0.254");
    assert!(!outside.output("ping -c 3 -i 0.2 -W 1 10.0.2.1").status.success());
    let unreachable = hosts[0].output("ping -c 1 -W 10 10.5.0.1").stdout;
    assert!(String::from_utf8_lossy(&unreachable).contains("Net Unreachable"));
    let findings = middle.sh("$WEIR show findings");
    assert!(findings.contains("does not follow 1 of the kernel's routes"), "{findings}");
    assert_eq!(Summary(switch.stop()).drops(), [("kernel_forwarded", 3), ("no_route", 1)]);
}

fn a_macvlan_on_a_tap_is_a_gateway_too_as_vrrp_needs() {
    let (middle, hosts, _switch) = routed_hosts(2, "");
    middle.sh(
        "ip link add vrrp4 link w-p1 address 00:00:5e:00:01:05 type macvlan mode bridge
         ip address add 10.0.1.250/24 dev vrrp4; ip link set vrrp4 up
         echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore; ip link set w-p2 address 02:00:00:00:00:77",
    );
    hosts[0].sh("ip route replace default via 10.0.1.250");
    let reaches = |far| hosts[0].output(&format!("ping -c 1 -W 1 {far}")).status.success();
    wait_until("the virtual router works", || reaches("10.0.1.250") && reaches("10.0.2.1"));
    assert!(hosts[0].sh("ip neighbour show 10.0.1.250").contains("00:00:5e:00:01:05"));
    middle.sh("ip link set vrrp4 protodown on");
    wait_until("a backup routes nothing", || !reaches("10.0.2.1"));
}

/// The port is held, so the answers stay in their queue, and all that passes has gone ahead of them.
fn a_flood_of_answers_is_counted_and_holds_up_no_hello() {
    const ECHOES: u64 = 3000;
    let (middle, hosts, _switch) = routed_hosts(1, "cpu_frame_rate: 100000");
    hosts[0].sh("ping -c 1 -W 10 10.0.1.254");
    middle.sh("$WEIR set ports.p1.hold=true; $WEIR clear");
    // With DSCP 26, in a class of their own.
    for _ in 0..ECHOES / 100 {
        hosts[0].output("ping -q -Q 104 -c 100 -l 100 -W 0.01 10.0.1.254");
    }
    wait_until("each answer waits or is counted", || {
        let counters = Summary(middle.show("counters"));
        counters.class(1, 3, "queued_frames") + counters.dropped() == ECHOES
    });
    let peer = hosts[0].inside(|| UdpSocket::bind("0.0.0.0:3784").unwrap());
    middle.inside(|| {
        UdpSocket::bind("0.0.0.0:0").unwrap().send_to(b"hello", "10.0.1.1:3784").unwrap()
    });
    peer.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(peer.recv(&mut [0; 9]).unwrap(), 5);
    assert_eq!(Summary(middle.show("counters")).drops(), [("cpu_queue_full", ECHOES - 1024)]);
}

fn a_hundred_thousand_routes_go_in_while_a_lossless_flow_loses_nothing() {
    let (middle, hosts, switch) = routed_hosts(2, "port_defaults: {speed: 100M, reaction: 500ms}");
    let routes = tempfile::NamedTempFile::new().unwrap();
    let route = |n: u32| {
        format!("route add {}/24 via 10.0.2.1\n", std::net::Ipv4Addr::from((20 << 24) + (n << 8)))
    };
    std::fs::write(&routes, String::from_iter((0..100_000).map(route))).unwrap();
    hosts[1].sh("ip address add 21.134.159.1 dev lo");
    hosts[0].sh("ping -c 1 -W 10 10.0.2.1");
    let (mac, is_done) = (middle.show("routes")["router_mac"].clone(), AtomicBool::new(false));

    let (sent, took) = std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let burst = format!(
                "$WEIR send eth0 --to-mac {mac} --from 10.0.1.1 --to 10.0.2.1 -c 2000 --rate 50M"
            );
            std::iter::from_fn(|| (!is_done.load(Ordering::Relaxed)).then(|| hosts[0].sh(&burst)))
                .count()
        });
        let start = Instant::now();
        middle.sh(&format!("ip -batch {}", routes.path().display()));
        let is_in = || hosts[0].output("ping -c 1 -W 1 21.134.159.1").status.success();
        while !is_in() && start.elapsed() < Duration::from_secs(100) {}
        let took = start.elapsed();
        is_done.store(true, Ordering::Relaxed);
        (sender.join().unwrap() as u64 * 2000, took)
    });
    println!("100,000 routes took {took:.2?}, beside {sent} lossless frames");
    assert_eq!(middle.show("routes")["routes"].as_array().unwrap().len(), 100_004);
    wait_until("all have left", || {
        Summary(middle.show("counters")).class(2, 3, "tx_frames") == sent
    });
    let summary = Summary(switch.stop());
    assert_eq!([1, 2].map(|port| summary.class_drops(port, 3)), [0, 0]);
}
