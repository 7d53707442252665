use super::*;

fn table() -> PortTable {
    let mut table = PortTable::new(0);
    table.dscp[26] = 3;
    table.dscp[48] = 6;
    table.pcp[5] = 5;
    table
}

fn frame(parts: &[&[u8]]) -> Vec<u8> {
    [&[2; 12][..], &parts.concat()].concat()
}

fn ipv4_udp(dscp: u8, port: u16, opcode: u8) -> Vec<u8> {
    let ip = [8, 0, 0x45, dscp << 2 | 2, 0, 40, 0, 0, 0x40, 0, 64, 17, 0, 0];
    [&ip[..], &[9; 8], &[0xc0, 0], &port.to_be_bytes(), &[0, 20, 0, 0, opcode]].concat()
}

fn verdict(frame: &[u8], table: &PortTable) -> (Kind, u8) {
    let Verdict { kind, ring } = classify(frame, table);
    (kind, ring)
}

const PCP_5: &[u8] = &[0x81, 0, 0xa0, 100];

#[test]
fn dscp_decides_for_ip_and_pcp_for_the_rest() {
    assert_eq!(verdict(&frame(&[PCP_5, &ipv4_udp(26, 4791, 4)]), &table()), (Kind::RoceV2, 3));
    assert_eq!(verdict(&frame(&[PCP_5, &ipv4_udp(1, 53, 4)]), &table()), (Kind::Other, 0));
    assert_eq!(verdict(&frame(&[PCP_5, &[0x89, 0x15]]), &table()), (Kind::RoceV1, 5));
    assert_eq!(verdict(&frame(&[&ipv4_udp(48, 4791, 0x81)]), &table()), (Kind::Cnp, 6));
}

#[test]
fn a_port_that_trusts_pcp_ignores_dscp() {
    let mut table = table();
    table.trust_pcp = 1;
    assert_eq!(verdict(&frame(&[PCP_5, &ipv4_udp(26, 4791, 4)]), &table), (Kind::RoceV2, 5));
    assert_eq!(verdict(&frame(&[&ipv4_udp(26, 4791, 4)]), &table), (Kind::RoceV2, 0));
}

#[test]
fn the_roce_rule_takes_only_what_no_marking_claimed() {
    let mut table = table();
    table.roce = 4;
    assert_eq!(verdict(&frame(&[&ipv4_udp(0, 4791, 4)]), &table).1, 4);
    assert_eq!(verdict(&frame(&[&ipv4_udp(48, 4791, 4)]), &table).1, 6);
    assert_eq!(verdict(&frame(&[&ipv4_udp(0, 4790, 4)]), &table).1, 0);
}

#[test]
fn ipv6_is_read_behind_two_tags() {
    let ip = [0x86, 0xdd, 0x66, 0xa0, 0, 0, 0, 20, 17, 64];
    let udp = [0xc0, 0, 0x12, 0xb7, 0, 20, 0, 0, 10];
    let frame = frame(&[&[0x88, 0xa8, 0, 7], PCP_5, &ip, &[1; 32], &udp]);
    assert_eq!(verdict(&frame, &table()), (Kind::RoceV2, 3));
}

#[test]
fn a_later_fragment_is_not_roce() {
    let mut frame = frame(&[&ipv4_udp(26, 4791, 4)]);
    frame[21] = 1;
    assert_eq!(verdict(&frame, &table()), (Kind::Other, 3));
}

#[test]
fn control_frames_get_their_own_ring() {
    for (bytes, kind) in [
        ([0x88, 0x08, 1, 1], Kind::Pfc),
        ([0x88, 0x08, 0, 1], Kind::Pause),
        ([0x88, 0x08, 0, 2], Kind::OtherMacControl),
        ([0x88, 0xcc, 2, 7], Kind::Lldp),
    ] {
        assert_eq!(verdict(&frame(&[&bytes]), &table()), (kind, CONTROL_RING));
    }
}

#[test]
fn a_truncated_frame_is_never_roce() {
    let whole = frame(&[PCP_5, &ipv4_udp(26, 4791, 4)]);
    for length in 0..whole.len() {
        assert_eq!(verdict(&whole[..length], &table()).0, Kind::Other);
    }
}

#[test]
fn a_frame_that_a_driver_cuts_is_one_drop_and_spares_the_next() {
    let port = PortEntry {
        cuts_through: 0,
        table: table(),
        tally: 0,
        first_socket: 0,
        queues: 1,
        longest_frame: 3022,
        piece_length: 3072,
    };
    let (roce, other) =
        (Verdict { kind: Kind::RoceV2, ring: 3 }, Verdict { kind: Kind::Other, ring: 0 });
    let mut tally = Tally::default();
    let arrivals = [
        // 9014 B in three pieces, and then a whole frame.
        (roce, 3072, false),
        (other, 3072, false),
        (other, 2870, false),
        (other, 3022, true),
        // 3072 B exactly, which has no rest.
        (roce, 3072, false),
        (roce, 1082, true),
        (other, 60, true),
    ];
    for (verdict, length, is_whole) in arrivals {
        assert_eq!(tally.admit(&port, verdict, length), is_whole, "{length} B");
    }
    assert_eq!((tally.oversize[3], tally.dropped()), (2, 2));
}
