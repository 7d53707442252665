//! ARP (RFC 826) and IPv6 neighbour discovery (RFC 4861), as one kind of message.

use std::net::IpAddr;

use etherparse::{ArpEthIpv4Packet, ArpOperation, ArpPacket, PacketBuilder};
use weir_classifier::ether_type;

use super::ethernet::{self, Mac};
use super::icmp::Message;
use super::ip;

const SOLICITATION: u8 = 135;
const ADVERTISEMENT: u8 = 136;
const SOURCE_MAC_OPTION: u8 = 1;
const TARGET_MAC_OPTION: u8 = 2;
/// Proves that a message has crossed no router.
const ON_LINK_HOP_LIMIT: u8 = 255;
const ALL_NODES: u128 = 0xff02 << 112 | 1;
const SOLICITED_NODES: u128 = 0xff02 << 112 | 0x1_ff00_0000;

/// `sender` is at `mac`, and either asks who has `target` or is answering it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct NeighborMessage {
    pub(crate) is_question: bool,
    pub(crate) sender: IpAddr,
    pub(crate) mac: Mac,
    pub(crate) target: IpAddr,
}

impl NeighborMessage {
    pub(crate) fn parse(frame: &[u8], ethernet: &ethernet::Header) -> Option<Self> {
        if ethernet.ether_type == ether_type::ARP {
            let arp =
                ArpPacket::from_slice(frame.get(ethernet.length..)?).ok()?.try_eth_ipv4().ok()?;
            let is_question = arp.operation == ArpOperation::REQUEST;
            let (sender, target) = (arp.sender_ipv4.into(), arp.target_ipv4.into());
            return Some(Self { is_question, sender, mac: Mac(arp.sender_mac), target });
        }
        let ip = ip::Header::locate(frame, ethernet)?;
        let message =
            Message::parse(frame, ip).filter(|_| ip.is_v6 && ip.ttl(frame) == ON_LINK_HOP_LIMIT)?;
        let (subject, options) = message.body.split_first_chunk::<16>()?;
        let mac = match *options {
            [SOURCE_MAC_OPTION | TARGET_MAC_OPTION, 1, a, b, c, d, e, f, ..] => {
                Mac([a, b, c, d, e, f])
            }
            _ => ethernet.source,
        };
        let (subject, (source, destination)) = (IpAddr::from(*subject), ip.addresses(frame));
        match message.kind {
            SOLICITATION => Some(Self { is_question: true, sender: source, mac, target: subject }),
            ADVERTISEMENT => {
                Some(Self { is_question: false, sender: subject, mac, target: destination })
            }
            _ => None,
        }
    }

    /// Appends the frame to `out`. An answer goes to `target_mac`, and a question to all.
    pub(crate) fn emit(&self, target_mac: Mac, out: &mut Vec<u8>) -> Option<()> {
        match (self.sender, self.target) {
            (IpAddr::V4(sender), IpAddr::V4(target)) => {
                let arp = ArpEthIpv4Packet {
                    operation: if self.is_question {
                        ArpOperation::REQUEST
                    } else {
                        ArpOperation::REPLY
                    },
                    sender_mac: self.mac.0,
                    sender_ipv4: sender.octets(),
                    target_mac: target_mac.0,
                    target_ipv4: target.octets(),
                };
                let destination = if self.is_question { Mac::BROADCAST } else { target_mac };
                PacketBuilder::ethernet2(self.mac.0, destination.0).arp(arp.into()).write(out).ok()
            }
            (IpAddr::V6(sender), IpAddr::V6(target)) => {
                // The flags are router, solicited and override.
                let (kind, flags, subject, option, destination) = if self.is_question {
                    (
                        SOLICITATION,
                        0,
                        target,
                        SOURCE_MAC_OPTION,
                        SOLICITED_NODES | target.to_bits() & 0xff_ffff,
                    )
                } else if target.is_unspecified() {
                    (ADVERTISEMENT, 0xa0, sender, TARGET_MAC_OPTION, ALL_NODES)
                } else {
                    (ADVERTISEMENT, 0xe0, sender, TARGET_MAC_OPTION, target.to_bits())
                };
                let destination = destination.to_be_bytes();
                let destination_mac = match destination {
                    [0xff, .., a, b, c, d] => [0x33, 0x33, a, b, c, d],
                    _ => target_mac.0,
                };
                let mut body = [1; 24];
                body[..16].copy_from_slice(&subject.octets());
                body[16] = option;
                body[18..].copy_from_slice(&self.mac.0);
                let network = PacketBuilder::ethernet2(self.mac.0, destination_mac);
                let network = network.ipv6(sender.octets(), destination, ON_LINK_HOP_LIMIT);
                network.icmpv6_raw(kind, 0, [flags, 0, 0, 0]).write(out, &body).ok()
            }
            _ => None,
        }
    }
}
