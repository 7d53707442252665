//! The Ethernet, IP and UDP headers of one flow, built once and completed for each frame.

use std::net::IpAddr;

use etherparse::PacketBuilder;
use weir_classifier::ROCE_UDP_PORT;
use weir_pipeline::wire::ethernet::{HEADER_LENGTH, Mac};
use weir_pipeline::wire::{checksum, ip};

use super::{Packet, write_icrc};

const UDP_LENGTH: usize = 8;
const TTL: u8 = 64;

/// One end of a flow, as the sender addresses it.
#[derive(Clone, Copy, Debug)]
pub struct Endpoint {
    pub mac: Mac,
    pub address: IpAddr,
}

/// The Ethernet, IP and UDP headers that all of a flow's frames share.
#[derive(Clone, Debug)]
pub struct Envelope {
    headers: [u8; HEADER_LENGTH + 40 + UDP_LENGTH],
    ip: ip::Header,
    /// IPv4's ID, which counts frames.
    identification: u16,
    /// The P_Key, with its membership bit.
    partition: u16,
}

impl Envelope {
    /// To RoCEv2's port. If only one address is IPv6, the other is mapped into IPv6.
    pub fn roce(from: Endpoint, to: Endpoint, source_port: u16) -> Self {
        Self::udp(from, to, source_port, ROCE_UDP_PORT)
    }

    pub(crate) fn udp(
        from: Endpoint,
        to: Endpoint,
        source_port: u16,
        destination_port: u16,
    ) -> Self {
        let ethernet = PacketBuilder::ethernet2(from.mac.0, to.mac.0);
        let v6 = |address| match address {
            IpAddr::V4(address) => address.to_ipv6_mapped().octets(),
            IpAddr::V6(address) => address.octets(),
        };
        let (network, is_v6) = match (from.address, to.address) {
            (IpAddr::V4(from), IpAddr::V4(to)) => {
                (ethernet.ipv4(from.octets(), to.octets(), TTL), false)
            }
            (from, to) => (ethernet.ipv6(v6(from), v6(to), TTL), true),
        };
        let mut headers = [0; _];
        let written = network.udp(source_port, destination_port).write_to_slice(&mut headers, &[]);
        let end = written.expect("the array holds the longest headers") - UDP_LENGTH;
        Self {
            headers,
            ip: ip::Header { is_v6, start: HEADER_LENGTH, end },
            identification: 0,
            partition: u16::MAX,
        }
    }

    /// Sets the P_Key, with the bit for full membership.
    pub(crate) fn in_partition(self, key: u16) -> Self {
        Self { partition: key | 0x8000, ..self }
    }

    /// The length of the headers.
    pub(crate) fn length(&self) -> usize {
        self.ip.end + UDP_LENGTH
    }

    /// The length of the whole frame that carries `packet`, without FCS.
    pub fn frame_length(&self, packet: &Packet) -> usize {
        self.length() + packet.length()
    }

    /// Writes the headers of a frame of `total` bytes, with no UDP checksum, as RoCE has it.
    #[inline]
    pub(crate) fn write(&mut self, frame: &mut [u8], total: usize, traffic_class: u8) {
        let ip = self.ip;
        frame[..self.length()].copy_from_slice(&self.headers[..self.length()]);
        let put = |frame: &mut [u8], at: usize, word: u16| {
            frame[at..at + 2].copy_from_slice(&word.to_be_bytes())
        };
        put(frame, ip.end + 4, (total - ip.end) as u16);
        put(frame, ip.end + 6, 0);
        if ip.is_v6 {
            put(frame, ip.start, 0x6000 | u16::from(traffic_class) << 4);
            put(frame, ip.start + 4, (total - ip.end) as u16);
        } else {
            self.identification = self.identification.wrapping_add(1);
            frame[ip.start + 1] = traffic_class;
            put(frame, ip.start + 2, (total - ip.start) as u16);
            put(frame, ip.start + 4, self.identification);
            put(frame, ip.start + 10, 0);
            put(frame, ip.start + 10, checksum::of(&[&frame[ip.start..ip.end]]));
        }
    }

    /// Writes a whole RoCEv2 frame, of [`Self::frame_length`], whose payload `fill` provides.
    pub fn write_roce(
        &mut self,
        frame: &mut [u8],
        traffic_class: u8,
        packet: &Packet,
        fill: impl FnOnce(&mut [u8]),
    ) {
        self.write_head(frame, traffic_class, packet);
        fill(packet.payload_of(&mut frame[self.length()..]));
        write_icrc(frame, self.ip, frame.len());
    }

    /// The length of what [`Self::write_head`] writes.
    pub(crate) fn head_length(&self, packet: &Packet) -> usize {
        self.length() + packet.head_length()
    }

    /// Writes all of the frame that says anything but its payload and its ICRC.
    #[inline]
    pub(crate) fn write_head(&mut self, frame: &mut [u8], traffic_class: u8, packet: &Packet) {
        self.write(frame, self.frame_length(packet), traffic_class);
        packet.emit(&mut frame[self.length()..], self.partition);
    }
}
