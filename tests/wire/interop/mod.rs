//! A stack that we did not write: Linux's Soft-RoCE and DCTCP, in two guests joined by Weir.

mod soft_roce;

use std::net::IpAddr;

use serde_json::Value;
pub(crate) use soft_roce::SoftRoce;

use crate::guest::{IMAGE, QEMU};
use crate::rig::Summary;
use crate::support::{Place, Process};

crate::tests![
    perftest_and_rping_cross_a_switch_and_a_router_that_mark[QEMU, IMAGE],
    pfc_spares_soft_roce_every_retransmission[QEMU, IMAGE],
    dctcp_holds_the_queue_at_the_threshold_and_fills_the_link[QEMU, IMAGE],
];

/// An exponent: 4.096 µs × 2^22 is 17 s, far above any queueing delay here.
const QP_TIMEOUT: u8 = 22;
pub(crate) const MESSAGE: u64 = 16_384;

fn counters(place: &Place) -> Summary {
    Summary(place.show("counters"))
}

/// Runs a perftest program from guest 2 to guest 1, with DSCP 26 and ECT(0).
pub(crate) fn perftest([server, client]: &mut [SoftRoce; 2], addresses: [&str; 2], command: &str) {
    let [to, from] = addresses.map(|address| address.parse::<IpAddr>().unwrap());
    let family = if to.is_ipv6() { "--ipv6" } else { "" };
    let command = format!("{command} -F -s {MESSAGE} -u {QP_TIMEOUT} --tclass=106 {family} -x");
    let (serving, asking) = (server.gid(to), client.gid(from));
    // The programs meet over IPv4, whichever addresses RoCE has.
    let meeting = if is_routed(addresses) { ROUTED[0][0] } else { SWITCHED[0][0] };
    server.serve(&format!("{command} {serving}"), "netstat -ltn | grep -q :18515", || {
        client.sh(&format!("{command} {asking} {meeting}"))
    });
}

pub(crate) const SWITCHED: [[&str; 2]; 2] =
    [["192.0.2.1", "192.0.2.2"], ["2001:db8::1", "2001:db8::2"]];
const ROUTED: [[&str; 2]; 2] = [["10.0.1.1", "10.0.2.1"], ["fd00:1::1", "fd00:2::1"]];

fn is_routed(addresses: [&str; 2]) -> bool {
    ROUTED.contains(&addresses)
}

/// Each mark rewrites the IP header, and Soft-RoCE drops a frame whose ICRC that has spoilt.
fn perftest_and_rping_cross_a_switch_and_a_router_that_mark() {
    const MESSAGES: u64 = 40;
    let place = Place::new().silenced();
    let mut guests = SoftRoce::pair(&place);
    let router = |n| format!("addresses: [10.0.{n}.254/24, 'fd00:{n}::fe/64']");
    let mut turn = 0;
    for (families, ports) in
        [(SWITCHED, [1, 2].map(|_| String::new())), (ROUTED, [1, 2].map(router))]
    {
        let switch = place.switch(&format!(
            "ports: {{tap1: {{{}}}, tap2: {{{}}}}}\nport_defaults: {{speed: 20M}}
classes: {{roce: {{ecn: {{min: 0, max: 8KB}}}}}}",
            ports[0], ports[1]
        ));
        for addresses in families {
            for mtu in [1024, 4096] {
                // The short form has each program, and each path, but not each pair of them.
                turn += 1;
                let programs =
                    [("write", 2, 1), ("read", 1, 2), ("send", 2, 1)].into_iter().enumerate();
                for (_, (verb, from, to)) in
                    programs.filter(|(at, _)| crate::is_long() || turn % 3 == *at)
                {
                    let case = format!("{verb} to {} at {mtu}", addresses[0]);
                    place.sh("$WEIR clear");
                    perftest(
                        &mut guests,
                        addresses,
                        &format!("ib_{verb}_bw -m {mtu} -n {MESSAGES}"),
                    );
                    let seen = counters(&place);
                    assert_eq!(
                        seen.class(from, 3, "rx_roce_frames"),
                        MESSAGES * MESSAGE / mtu,
                        "{case}"
                    );
                    assert!(seen.class(to, 3, "ecn_marks") > 0, "{case}");
                }
            }
            let ([server, client], to) = (&mut guests, addresses[0]);
            let rping = format!("rping -a {to} -C 10 -S 5000 -V");
            let printed = server.serve(
                &format!("{rping} -s"),
                "rdma resource show cm_id | grep -q LISTEN",
                || client.sh(&format!("{rping} -c -v -I {} | cut -c -30", addresses[1])),
            );
            assert_eq!(printed.matches("ping data: rdma-ping-").count(), 10, "{printed}");
        }
        let summary = Summary(switch.stop());
        assert_eq!([1, 2].map(|port| summary.class_drops(port, 3)), [0, 0]);
    }
    assert_eq!(guests.each_mut().map(SoftRoce::retransmissions), [0, 0]);
}

/// Puts `tap2` behind a NIC, whose wire is the switch's port `p2`.
fn behind_a_nic(guests: &Place, middle: &Place) -> Process {
    guests.sh(&format!(
        "ip link add wire mtu 4200 type veth peer name p2 mtu 4200 netns {0}; ip link set tap1 netns {0}",
        middle.path()
    ));
    let nic = guests.start("$WEIR nic wire --speed 100M --queue 4MB --json", "ready");
    guests.sh(
        "ip link add br0 up type bridge; for it in tap2 weir0; do ip link set $it master br0; done",
    );
    nic
}

/// Four QPs keep 512 frames on their way, and the switch has room for 64.
fn pfc_spares_soft_roce_every_retransmission() {
    let (place, middle) = (Place::new().silenced(), Place::new().silenced());
    let mut guests = SoftRoce::pair(&place);
    let nic = behind_a_nic(&place, &middle);
    let switch = middle.switch(
        "ports: {tap1: {speed: 10M}, p2: {speed: 100M, reaction: 1s}}
classes: {roce: {limit: {static: 80KB}, ecn: off}}
buffer: {spare: 200MB}",
    );
    // A guest's IPv6 may have spoken before the other link was up.
    middle.sh("$WEIR clear");
    perftest(&mut guests, SWITCHED[0], "ib_write_bw -m 1024 -q 4 -n 40");
    let seen = counters(&middle);
    assert!(seen.class(2, 3, "xon_sent") > 0);
    assert_eq!((seen.drops(), guests.each_mut().map(SoftRoce::retransmissions)), (vec![], [0, 0]));

    middle.sh("$WEIR set classes.roce.lossless=false");
    // A lost tail waits for the QP's timeout, so this does not wait for the end.
    let [server, client] = &mut guests;
    let command = |guest: &mut SoftRoce, address: &str| {
        format!(
            "ib_write_bw -F -m 1024 -q 4 -u {QP_TIMEOUT} --tclass=106 -x {}",
            guest.gid(address.parse().unwrap())
        )
    };
    let (serving, asking) = (command(server, SWITCHED[0][0]), command(client, SWITCHED[0][1]));
    server.sh(&format!(
        "{serving} >/dev/null 2>&1 & until netstat -ltn | grep -q :18515; do sleep 0.05; done"
    ));
    client.sh(&format!("{asking} {} >/dev/null 2>&1 &", SWITCHED[0][0]));
    crate::support::wait_until("the sender repeats itself", || client.retransmissions() > 0);
    assert!(Summary(switch.stop()).class_drops(2, 3) > 0);
    assert_eq!(nic.stop()["nic_overflow"], 0);
}

/// The link is slow enough for emulated guests to fill it on a busy machine.
fn dctcp_holds_the_queue_at_the_threshold_and_fills_the_link() {
    const THRESHOLD: f64 = 30e3;
    const SPEED: f64 = 2e6;
    let place = Place::new().silenced();
    let [mut server, mut client] = SoftRoce::pair(&place);
    let _switch = place.switch(&format!(
        "ports: {{tap1: {{speed: {SPEED}bps}}, tap2: {{}}}}
classes: {{default: {{ecn: {{min: {THRESHOLD}B, max: {THRESHOLD}B}}}}}}"
    ));
    for guest in [&mut server, &mut client] {
        guest.sh("echo dctcp >/proc/sys/net/ipv4/tcp_congestion_control");
    }
    let report = server.serve("iperf3 -s -1", "netstat -ltn | grep -q :5201", || {
        client.sh("iperf3 -c 192.0.2.1 -M 1460 -O 2 -t 6 --json")
    });
    let (end, seen) =
        (serde_json::from_str::<Value>(&report).unwrap()["end"].take(), counters(&place));
    assert_eq!(
        (&end["sender_tcp_congestion"], &end["sum_sent"]["retransmits"]),
        (&"dctcp".into(), &0.into())
    );
    assert_eq!(seen.drops(), []);

    let median_queue = seen.class(1, 0, "delay_p50_ns") as f64 * 1e-9 * SPEED / 8.0;
    let share =
        end["sum_received"]["bits_per_second"].as_f64().unwrap() / (SPEED * 1448.0 / 1538.0);
    println!("the median queue is {median_queue:.0} B, with {share:.3} of the ideal goodput");
    assert!((0.6..1.4).contains(&(median_queue / THRESHOLD)) && share > 0.9);
}
