use proptest::prelude::*;
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml::Node;

use super::*;

fn port(settings: &str) -> PortSettings {
    let text = format!("ports: {{p1: {{}}}}\n{settings}");
    let config = SwitchConfig::new(Node::from_text("", &text).unwrap()).unwrap();
    let interface = Interface::assumed(Mac([2, 0, 0, 0, 0, 1]));
    config.resolve(Clock::Real, &[interface]).unwrap().settings.ports.remove(0)
}

fn advertised(settings: &str) -> Vec<u8> {
    frame(Mac([2, 0, 0, 0, 0, 9]), "leaf", "eth1", &port(settings), TIME_TO_LIVE)
}

#[test]
fn the_roce_profile_has_the_standards_bytes() {
    let frame = advertised("");
    let ets = [
        0xfe, 25, 0, 0x80, 0xc2, 9, 0, 0, 1, 0, 0x20, 50, 50, 0, 0, 0, 0, 0, 0, 2, 2, 0, 0, 0, 0,
        0, 0,
    ];
    let pfc = [0xfe, 6, 0, 0x80, 0xc2, 11, 8, 0x08];
    let roce = [0, 0x80, 0xc2, 12, 0, 0x63, 0x12, 0xb7, 0x65, 0, 26, 0xc5, 0, 48];
    for tlv in [&ets[..], &pfc, &roce] {
        assert!(frame.windows(tlv.len()).any(|window| window == tlv), "{tlv:x?}");
    }
}

#[test]
fn a_neighbour_is_read_back_and_only_a_different_one_mismatches() {
    let same = Advertisement::parse(&advertised("")).unwrap();
    assert_eq!((same.name(), &*same.chassis, &*same.port), ("leaf", "02:00:00:00:00:09", "eth1"));
    assert_eq!(same.dcbx.mismatches(&port("")), [""; 0]);

    let other = Advertisement::parse(&advertised("classes: {roce: {priority: 4, weight: 150}}"));
    assert_eq!(
        other.unwrap().dcbx.mismatches(&port("")),
        [
            "PFC is on priorities [4] there and [3] here",
            "RoCE has priority 4 there and 3 here",
            "DSCP 26 has priority 4 there and 3 here",
            "ETS makes priority 0 25% there and 50% here",
            "ETS makes priority 3 25% there and 50% here",
        ]
    );
}

proptest! {
    #[test]
    fn shares_add_up_to_100(a in 1..10_000_u32, b in 1..10_000_u32, c in 1..10_000_u32) {
        let classes = format!(
            "classes: {{roce: {{weight: {a}}}, cnp: {{weight: {b}}}, default: {{weight: {c}}}}}"
        );
        let ets = Dcbx::of(&port(&classes)).ets.unwrap();
        prop_assert_eq!(ets.bandwidth_percent.map(u32::from).iter().sum::<u32>(), 100);
    }

    #[test]
    fn a_damaged_frame_gives_printable_text_or_an_error(
        edits: Vec<(u8, u8)>,
        length in 0..200_usize,
    ) {
        let mut frame = advertised("");
        let size = frame.len();
        for &(at, byte) in edits.iter().take(6) {
            frame[usize::from(at) % size] = byte;
        }
        frame.truncate(length);
        if let Ok(neighbor) = Advertisement::parse(&frame) {
            let mismatches = neighbor.dcbx.mismatches(&port("")).concat();
            let shown = format!("{}{}{}", neighbor.name(), neighbor.port, mismatches);
            prop_assert!(!shown.contains(char::is_control));
        }
    }
}
