//! Frames built by etherparse and from the standards' byte layouts.

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder};

pub(crate) const LOSSLESS: u8 = 26;
pub(crate) const STRICT: u8 = 48;
pub(crate) const LOSSY: u8 = 0;

pub(crate) fn mac(host: usize) -> [u8; 6] {
    [2, 0, 0, 0, 0, host as u8]
}

/// An ECN-capable UDP frame of `length` bytes from one host to another.
pub(crate) fn udp(from: usize, to: usize, dscp: u8, length: usize) -> Vec<u8> {
    datagram(from, to, dscp, [50_000, 9], length)
}

/// Such a frame in the lossless class, to RoCEv2's port. `flow` is its source port.
pub(crate) fn roce(from: usize, to: usize, flow: u16, length: usize) -> Vec<u8> {
    datagram(from, to, LOSSLESS, [flow, 4791], length)
}

fn datagram(from: usize, to: usize, dscp: u8, ports: [u16; 2], length: usize) -> Vec<u8> {
    let address = |host| [192, 0, 2, host as u8];
    let mut ip = Ipv4Header::new(0, 64, IpNumber::UDP, address(from), address(to)).unwrap();
    (ip.dscp, ip.ecn) = (dscp.try_into().unwrap(), 2.try_into().unwrap());
    let builder =
        PacketBuilder::ethernet2(mac(from), mac(to)).ip(IpHeaders::Ipv4(ip, Default::default()));
    let payload: Vec<_> = (0..length - 42).map(|index| (index % 251) as u8).collect();
    let mut frame = Vec::new();
    builder.udp(ports[0], ports[1]).write(&mut frame, &payload).unwrap();
    frame
}

pub(crate) fn dscp(frame: &[u8]) -> u8 {
    frame[15] >> 2
}

pub(crate) fn tagged(frame: &[u8], pcp: u16, vlan: u16) -> Vec<u8> {
    [&frame[..12], &[0x81, 0], &(pcp << 13 | vlan).to_be_bytes(), &frame[12..]].concat()
}

/// A PFC frame with the same quanta for each of `priorities`.
pub(crate) fn pfc(priorities: &[usize], quanta: u16) -> Vec<u8> {
    let mut frame = vec![1, 0x80, 0xc2, 0, 0, 1, 2, 0, 0, 0, 0, 0xee, 0x88, 0x08, 1, 1];
    frame.resize(60, 0);
    for priority in priorities {
        frame[17] |= 1 << priority;
        frame[18 + 2 * priority..][..2].copy_from_slice(&quanta.to_be_bytes());
    }
    frame
}

/// An LLDPDU whose sender has PFC on `priorities`.
pub(crate) fn lldp_with_pfc(priorities: &[usize]) -> Vec<u8> {
    let (source, enabled) = (mac(0xee), priorities.iter().map(|priority| 1 << priority).sum());
    let header = [&[1, 0x80, 0xc2, 0, 0, 0x0e], &source[..], &[0x88, 0xcc]].concat();
    let (chassis, port) = ([&[2, 7, 4], &source[..]].concat(), [4, 2, 7, b'1']);
    let (time_to_live, pfc) = ([6, 2, 0, 120], [0xfe, 6, 0, 0x80, 0xc2, 11, 8, enabled]);
    [&header, &chassis, &port[..], &time_to_live, &pfc, &[0; 21]].concat()
}

/// The quanta that a frame gives a priority, if it is PFC and enables that priority.
pub(crate) fn quanta(frame: &[u8], priority: usize) -> Option<u16> {
    let is_pfc = frame[..6] == [1, 0x80, 0xc2, 0, 0, 1] && frame[12..16] == [0x88, 0x08, 1, 1];
    let at = 18 + 2 * priority;
    (is_pfc && frame[17] >> priority & 1 == 1)
        .then(|| u16::from_be_bytes([frame[at], frame[at + 1]]))
}
