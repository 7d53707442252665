//! Frames through the driver: VLANs, floods, jumbo frames, queues and modes.

use crate::rig::Rig;
use crate::support::frames::{LOSSLESS, LOSSY, mac, tagged, udp};

crate::tests![
    tags_are_pushed_and_popped_at_every_size,
    a_flood_reaches_each_port_in_its_own_form_and_is_freed_once,
    an_unknown_address_is_learned_or_dropped,
    generic_xdp_forwards_too,
    frames_that_a_device_refuses_are_counted,
    a_link_that_goes_down_drops_its_frames_and_comes_back,
];

fn tags_are_pushed_and_popped_at_every_size() {
    for mtu in [1500, 3000, 4200, 9500] {
        let rig = Rig::with_links(
            &["vlan: {access: 100}", "vlan: {trunk: [100-101]}"],
            "",
            &format!("mtu {mtu}"),
        );
        for length in [60, 1500, 1791, 1792, 1793, 3585, mtu + 14]
            .into_iter()
            .filter(|&length| length <= mtu + 14)
        {
            rig.host(1).send(&udp(1, 2, LOSSLESS, length));
            assert_eq!(rig.host(2).receive(), tagged(&udp(1, 2, LOSSLESS, length), 3, 100));
            rig.host(2).send(&tagged(&udp(2, 1, LOSSY, length), 0, 100));
            assert_eq!(rig.host(1).receive(), udp(2, 1, LOSSY, length));
        }
        rig.send(2, &tagged(&udp(2, 1, LOSSY, 60), 0, 7), 1);
        let summary = rig.stop();
        assert_eq!(summary.drops(), [("vlan_filtered", 1)]);
        summary.assert_every_buffer_is_back();
    }
}

fn a_flood_reaches_each_port_in_its_own_form_and_is_freed_once() {
    let marking = "classes: {roce: {ecn: {min: 0, max: 0}}}";
    let ports = ["", "vlan: {access: 5}", "", marking, "vlan: {access: 6}"];
    let rig = Rig::with_links(&ports, "", "mtu 9500");
    for length in [100, 9000] {
        let mut plain = udp(1, 2, LOSSLESS, length);
        plain[..6].fill(0xff);
        for _ in 0..300 {
            rig.host(1).send(&tagged(&plain, 3, 5));
            assert_eq!(rig.host(2).receive(), plain);
            assert_eq!(rig.host(3).receive(), tagged(&plain, 3, 5));
            let marked = rig.host(4).receive();
            assert_eq!((marked[19] & 3, &marked[30..]), (3, &plain[26..]));
        }
    }
    rig.settle();
    assert!(rig.host(1).drain().is_empty() && rig.host(5).drain().is_empty());
    let summary = rig.stop();
    assert_eq!(summary.port(1, "flood_copies"), 2 * 600);
    summary.assert_every_buffer_is_back();
}

fn an_unknown_address_is_learned_or_dropped() {
    let rig = Rig::new(&["", "", ""], "classes: {roce: {unknown_unicast: drop}}");
    let arrivals = |class| {
        rig.send(1, &udp(1, 50, class, 64), 1);
        [2, 3].map(|host| rig.host(host).drain().len())
    };
    assert_eq!((arrivals(LOSSY), arrivals(LOSSLESS)), ([1, 1], [0, 0]));
    rig.host(3).send(&udp(50, 1, LOSSY, 64));
    assert_eq!(rig.host(1).receive()[6..12], mac(50));
    assert_eq!((arrivals(LOSSY), arrivals(LOSSLESS)), ([0, 1], [0, 1]));
    assert_eq!(rig.stop().drops(), [("unknown_unicast", 1)]);
}

fn generic_xdp_forwards_too() {
    for (choice, mtu) in [("auto", 1500), ("generic", 1500), ("generic", 4200)] {
        let rig = Rig::with_links(&["", ""], &format!("xdp: {choice}"), &format!("mtu {mtu}"));
        let expected = if choice == "auto" { "native XDP, copy" } else { "generic XDP, copy" };
        assert!(rig.switch.printed.contains(expected), "{}", rig.switch.printed);
        for frame in [udp(1, 2, LOSSLESS, mtu + 14), tagged(&udp(1, 2, LOSSY, 100), 5, 9)] {
            rig.host(1).send(&frame);
            assert_eq!(rig.host(2).receive(), frame);
        }
    }
}

fn frames_that_a_device_refuses_are_counted() {
    let rig = Rig::new(&["", ""], "");
    rig.place.sh("ip link set e2 mtu 500");
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 150);
    rig.host(1).send(&udp(1, 2, LOSSLESS, 100));
    assert_eq!(rig.host(2).receive().len(), 100);
    rig.settle();
    let summary = rig.stop();
    assert_eq!(summary.drops(), [("device_tx", 150)]);
    summary.assert_every_buffer_is_back();
}

fn a_link_that_goes_down_drops_its_frames_and_comes_back() {
    let mut rig = Rig::new(&["", "speed: 1M"], "");
    rig.send(2, &crate::support::frames::pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 100), 5);
    rig.place.sh("ip link set e2 down");
    rig.switch.expect("p2: the link is down");
    rig.settle();
    rig.send(1, &udp(1, 2, LOSSLESS, 100), 2);
    rig.place.sh("ip link set e2 up");
    rig.switch.expect("p2: the link is up");
    rig.settle();

    let host = rig.place.socket("e2");
    rig.host(1).send(&udp(1, 2, LOSSLESS, 200));
    assert_eq!(host.receive().len(), 200);
    assert_eq!(rig.stop().drops(), [("link_down", 7)]);
}
