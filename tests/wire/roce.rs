//! Frames from a real RDMA stack, judged by tshark and scapy.

use std::fs::File;
use std::time::Duration;

use pcap_file::pcap::{PcapPacket, PcapReader, PcapWriter};

use crate::rig::Rig;
use crate::support::frames::mac;

crate::tests![
    captured_frames_cross_byte_for_byte_in_their_class,
    marked_frames_keep_a_valid_checksum_and_icrc[crate::TSHARK, crate::SCAPY],
];

/// Prints how many frames have the ICRC that scapy computes. Debian's scapy knows RoCE over IPv4
/// only, so for IPv6 this applies the masks itself and takes the CRC from zlib.
const COUNT_VALID_ICRCS: &str = "
import sys, zlib
from scapy.all import IP, IPv6, raw, rdpcap
from scapy.contrib.roce import BTH
valid = 0
for frame in rdpcap(sys.argv[1]):
    stated = raw(frame)[-4:]
    if IP in frame:
        frame[BTH].icrc = None
        valid += raw(frame)[-4:] == stated
    else:
        masked = bytearray(raw(frame[IPv6])[:-4])
        masked[0] |= 15
        for at in 1, 2, 3, 7, 46, 47, 52:
            masked[at] = 255
        valid += zlib.crc32(bytes([255] * 8) + masked).to_bytes(4, \"little\") == stated
print(valid)";

/// Every captured frame, and whether its file is the one sent with ToS 0.
fn captured() -> Vec<(Vec<u8>, bool)> {
    let mut frames = Vec::new();
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/roce")).unwrap()
    {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "pcap") {
            let mut reader = PcapReader::new(File::open(&path).unwrap()).unwrap();
            while let Some(packet) = reader.next_packet() {
                frames.push((
                    packet.unwrap().data().to_vec(),
                    path.to_string_lossy().contains("tos0"),
                ));
            }
        }
    }
    assert!(frames.len() > 100);
    frames
}

fn sender(frame: &[u8]) -> usize {
    if frame[6..12] == mac(1) { 1 } else { 2 }
}

fn cross(rig: &Rig, frame: &[u8]) -> Vec<u8> {
    rig.host(sender(frame)).send(frame);
    rig.host(3 - sender(frame)).receive()
}

fn captured_frames_cross_byte_for_byte_in_their_class() {
    let frames = captured();
    for (settings, unmarked_priority) in [("", 0), ("classes: {roce: {match: {roce: true}}}", 3)] {
        let rig = Rig::new(&["", ""], settings);
        for (frame, _) in &frames {
            assert_eq!(cross(&rig, frame), *frame);
        }
        let summary = rig.stop();
        for (port, priority) in [(1, 0), (1, 3), (2, 0), (2, 3)] {
            let belongs = |(frame, is_unmarked): &&(Vec<u8>, bool)| {
                sender(frame) == port
                    && priority == if *is_unmarked { unmarked_priority } else { 3 }
            };
            let expected = frames.iter().filter(belongs).count() as u64;
            assert_eq!(summary.class(port, priority, "rx_roce_frames"), expected);
            assert_eq!(summary.class(3 - port, priority, "tx_frames"), expected);
        }
    }
}

fn marked_frames_keep_a_valid_checksum_and_icrc() {
    let rig = Rig::new(&["", ""], "classes: {roce: {match: {roce: true}, ecn: {min: 0, max: 0}}}");
    let (frames, file) = (captured(), tempfile::NamedTempFile::new().unwrap());
    let mut writer = PcapWriter::new(file.reopen().unwrap()).unwrap();
    let mut expected = Vec::new();
    for (frame, _) in &frames {
        let marked = cross(&rig, frame);
        writer
            .write_packet(
                &PcapPacket::new(Duration::ZERO, marked.len() as u32, &marked[..]).unwrap(),
            )
            .unwrap();
        let ip = if frame[12] == 0x81 { 18 } else { 14 };
        let is_v6 = frame[ip] >> 4 == 6;
        let ecn = if frame[ip + 1] & if is_v6 { 0x30 } else { 3 } == 0 { 0 } else { 3 };
        expected.push(if is_v6 { format!(",,{ecn},") } else { format!("{ecn},1,,") });
    }

    let path = file.path().display();
    let fields = "-e ip.dsfield.ecn -e ip.checksum.status -e ipv6.tclass.ecn -e _ws.malformed";
    let decoded = rig.place.sh(&format!(
        "tshark -r {path} --disable-protocol rpcordma -o ip.check_checksum:TRUE -Y infiniband.bth \
         -T fields -E separator=, {fields}"
    ));
    assert_eq!(decoded.lines().collect::<Vec<_>>(), expected);
    let valid = rig.place.sh(&format!("/usr/bin/python3 -c '{COUNT_VALID_ICRCS}' {path}"));
    assert_eq!(valid.trim(), frames.len().to_string());
}
