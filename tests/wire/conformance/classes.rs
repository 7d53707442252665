//! Each marking reaches its class, coming in and going out.

use crate::rig::{FAST, Rig};
use crate::support::frames::{LOSSLESS, mac, tagged, udp};

crate::tests![
    each_dscp_reaches_its_class_switched_and_routed,
    each_pcp_reaches_its_class,
    every_port_reaches_every_other,
];

/// Eight classes, in which priority N has the markings that `matching` gives for it.
fn eight_classes(matching: impl Fn(u8) -> String) -> String {
    let class = |n| format!("  c{n}: {{priority: {n}, match: {{{}}}}}\n", matching(n));
    let others: String = (1..8).map(class).collect();
    format!("profile: none\nclasses:\n  default: {{priority: 0}}\n{others}")
}

/// Sends ten frames from host 1, and returns each priority that counted all ten in and out.
fn classes_taken(rig: &Rig, frame: &[u8]) -> Vec<u8> {
    let before = rig.counters();
    rig.send(1, frame, 10);
    // A router announces itself with ARP.
    let received = std::iter::repeat_with(|| rig.host(2).receive())
        .filter(|arrived| arrived[12..14] != [8, 6]);
    for arrived in received.take(10) {
        assert_eq!(arrived[12..16], frame[12..16]);
    }
    let after = rig.counters();
    let grew = |port, class, name| after.class(port, class, name) - before.class(port, class, name);
    (0..8)
        .filter(|&class| (grew(1, class, "rx_frames"), grew(2, class, "tx_frames")) == (10, 10))
        .collect()
}

fn each_dscp_reaches_its_class_switched_and_routed() {
    let classes = eight_classes(|n| format!("dscp: [{}-{}]", 8 * n, 8 * n + 7));
    let router = format!(
        "{classes}router_mac: '02:00:00:00:00:fe'\nroutes: {{192.0.2.2/32: [10.0.2.1]}}
static_neighbors: {{10.0.2.1: '02:00:00:00:00:02'}}"
    );
    let routed = ["addresses: [10.0.1.254/24]", "addresses: [10.0.2.254/24]"];
    for (ports, settings, first_hop) in [([FAST; 2], &classes, 2), (routed, &router, 0xfe)] {
        let rig = Rig::new(&ports, settings);
        for dscp in 0..64 {
            let mut frame = udp(1, 2, dscp, 100);
            frame[..6].copy_from_slice(&mac(first_hop));
            assert_eq!(classes_taken(&rig, &frame), [dscp / 8], "DSCP {dscp}");
        }
    }
}

fn each_pcp_reaches_its_class() {
    let rig = Rig::new(&["trust: pcp", FAST], &eight_classes(|n| format!("pcp: [{}]", 8 - n)));
    let frame = udp(1, 2, LOSSLESS, 100);
    for pcp in 0..8 {
        assert_eq!(
            classes_taken(&rig, &tagged(&frame, pcp.into(), 10)),
            [(8 - pcp) % 8],
            "PCP {pcp}"
        );
    }
    assert_eq!(classes_taken(&rig, &frame), [0], "with no tag");
}

fn every_port_reaches_every_other() {
    let rig = Rig::new(&["speed: 100M"; 6], "");
    let others = |host| (1..=6).filter(move |&other| other != host);
    for from in 1..=6 {
        for to in others(from) {
            rig.send(from, &udp(from, to, LOSSLESS, 500), 20);
        }
    }
    for to in 1..=6 {
        let mut sources: Vec<_> =
            (0..100).map(|_| usize::from(rig.host(to).receive()[11])).collect();
        sources.sort_unstable();
        assert_eq!(sources, others(to).flat_map(|from| [from; 20]).collect::<Vec<_>>());
    }
    assert_eq!(rig.stop().drops(), []);
}
