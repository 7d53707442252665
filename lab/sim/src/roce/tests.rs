use std::fs::File;

use pcap_file::pcap::PcapReader;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::ip;

use super::*;

/// Every frame that Linux's Soft-RoCE sent in the captures.
fn captured() -> Vec<Vec<u8>> {
    let folder =
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/roce")).unwrap();
    let mut frames = Vec::new();
    for path in
        folder.map(|entry| entry.unwrap().path()).filter(|path| path.extension().unwrap() == "pcap")
    {
        let mut reader = PcapReader::new(File::open(path).unwrap()).unwrap();
        frames.extend(std::iter::from_fn(|| Some(reader.next_packet()?.unwrap().data().to_vec())));
    }
    frames
}

fn parse(frame: &[u8]) -> Result<(Packet, &[u8]), Malformed> {
    Packet::parse(frame, ip::Header::find(frame).ok_or(Malformed)?)
}

#[test]
fn every_soft_roce_frame_parses_with_a_good_icrc() {
    let packets: Vec<_> = captured().iter().map(|frame| parse(frame).unwrap().0).collect();
    for opcode in [0x00, 0x01, 0x02, 0x04, 0x06, 0x07, 0x08, 0x0c, 0x0d, 0x0e, 0x0f, 0x11, 0x64] {
        assert!(packets.iter().any(|packet| packet.opcode == opcode), "no opcode {opcode:#x}");
    }
    assert!(packets.iter().any(|packet| packet.aeth.syndrome == Aeth::OUT_OF_SEQUENCE));
    // First and middle packets carry exactly the path MTU, so no header was taken for payload.
    let is_full =
        |packet: &&Packet| matches!(packet.opcode, 0x00 | 0x01 | 0x06 | 0x07 | 0x0d | 0x0e);
    assert!(packets.iter().filter(is_full).all(|packet| packet.payload_length == 1024));
}

#[test]
fn our_transport_headers_are_soft_roces_byte_for_byte() {
    for frame in captured() {
        let (ip, (packet, payload)) = (ip::Header::find(&frame).unwrap(), parse(&frame).unwrap());
        if packet.opcode < 0x20 {
            let mut ours = frame.clone();
            ours[ip.end + 8..].fill(0xee);
            packet.emit(&mut ours[ip.end + 8..], u16::MAX);
            packet.payload_of(&mut ours[ip.end + 8..]).copy_from_slice(payload);
            // We leave the solicited and migration bits clear.
            ours[ip.end + 9] |= frame[ip.end + 9] & 0xc0;
            write_icrc(&mut ours, ip, frame.len());
            assert_eq!(ours, frame);
        }
    }
}

#[test]
fn a_cnp_has_the_published_shape() {
    let endpoint = Endpoint { mac: Mac([2; 6]), address: [192, 0, 2, 1].into() };
    let (mut envelope, cnp) = (
        Envelope::roce(endpoint, endpoint, 0),
        Packet { opcode: opcode::CNP, ..Packet::default() },
    );
    let mut frame = vec![0xee; envelope.frame_length(&cnp)];
    envelope.write_roce(&mut frame, 0xc2, &cnp, |_| {});
    assert_eq!((frame.len(), frame[15], frame[42], frame[46]), (74, 0xc2, 0x81, 0x40));
    assert_eq!(frame[54..70], [0; 16]);
}

#[test]
fn sequence_numbers_unwrap_across_24_bits() {
    let with = |psn| Packet { psn, ..Packet::default() };
    assert_eq!(with(2).sequence_near(0xff_fffe), Some(0x100_0002));
    assert_eq!(with(0xff_fffe).sequence_near(0x100_0002), Some(0xff_fffe));
    assert_eq!(with(0xff_ffff).sequence_near(0), None);
}

#[test]
fn a_damaged_or_cut_frame_is_refused() {
    let inputs = (any::<Vec<u8>>(), any::<prop::sample::Index>(), 0..8_u8);
    let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
    let outcome = runner.run(&inputs, |(payload, at, bit)| {
        let endpoint = Endpoint { mac: Mac([2; 6]), address: [1; 16].into() };
        let (mut envelope, packet) =
            (Envelope::roce(endpoint, endpoint, 9), Packet::send_only(5, 6, payload.len()));
        let mut frame = vec![0; envelope.frame_length(&packet)];
        envelope.write_roce(&mut frame, 0, &packet, |bytes| bytes.copy_from_slice(&payload));
        prop_assert_eq!(parse(&frame), Ok((packet, &payload[..])));

        prop_assert!(parse(&frame[..at.index(frame.len())]).is_err());
        let covered = &mut frame[67..];
        covered[at.index(covered.len())] ^= 1 << bit;
        prop_assert!(parse(&frame).is_err());
        Ok(())
    });
    outcome.unwrap();
}
