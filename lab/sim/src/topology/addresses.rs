//! Every MAC and IP address in a lab.
//!
//! The hosts of switch N share a subnet: 10.0.N.0/24 and fd00:0:0:N::/64, with the switch as their
//! gateway. Each link between switches, or between hosts, is a /31 and a /127 of its own.

use std::net::IpAddr;

use ipnet::IpNet;
use weir_pipeline::wire::ethernet::Mac;

use super::{CableId, NodePort, Topology};

const V6_PREFIX: u128 = 0xfd00 << 112;

/// The MAC and IP addresses that a topology gives its nodes.
pub struct Addresses {
    /// IPv4 host bits in a switch's subnet: 8, unless some switch has too many hosts for that.
    host_bits: u8,
    /// For each link of each host.
    seats: Vec<Box<[Seat]>>,
}

#[derive(Clone, Copy)]
struct Seat {
    cable: CableId,
    peer: NodePort,
    /// Its number on its switch's subnet. There is none on a link to another host.
    number: Option<u32>,
}

/// One address in each family: IPv4, then IPv6.
#[derive(Clone, Copy)]
pub struct Both<T>(pub [T; 2]);

impl<T: Copy> Both<T> {
    pub(crate) fn get(self, is_v6: bool) -> T {
        self.0[usize::from(is_v6)]
    }
}

impl Addresses {
    pub(super) fn new(topology: &Topology) -> Self {
        let mut counts = vec![0; topology.nodes.len()];
        let mut seat = |port| {
            let (cable, peer) = (topology.cable_from(port), topology.peer(port));
            counts[peer.node] += u32::from(topology.is_switch(peer.node));
            Seat { cable, peer, number: Some(counts[peer.node]).filter(|&number| number > 0) }
        };
        let of_node = |node| {
            topology.ports(node).filter(|_| !topology.is_switch(node)).map(&mut seat).collect()
        };
        let seats = (0..topology.nodes.len()).map(of_node).collect();
        Self { host_bits: if counts.iter().all(|&hosts| hosts < 254) { 8 } else { 10 }, seats }
    }

    fn seat(&self, nic: NodePort) -> Seat {
        self.seats[nic.node][nic.port.index()]
    }

    /// A host's first NIC has the host's own MAC.
    pub fn nic_mac(&self, nic: NodePort) -> Mac {
        if nic.port.0 == 0 { Self::mac(nic.node) } else { Self::port_mac(self.seat(nic).cable) }
    }

    /// A host's MAC, or the one by which a switch routes.
    pub fn mac(node: usize) -> Mac {
        let [.., high, low] = (node + 1).to_be_bytes();
        Mac([2, 0, 0, 0, high, low])
    }

    /// The MAC of the switch port from which `cable` leaves.
    pub fn port_mac(cable: CableId) -> Mac {
        let [_, a, b, c] = cable.0.to_be_bytes();
        Mac([2, 0, 1, a, b, c])
    }

    fn in_subnet(&self, switch: usize, number: u32) -> Both<IpNet> {
        let subnet = switch as u32 + 1;
        let v4 = 10 << 24 | subnet << self.host_bits | number;
        let v6 = V6_PREFIX | u128::from(subnet) << 64 | u128::from(number);
        Both([
            IpNet::new_assert(v4.to_be_bytes().into(), 32 - self.host_bits),
            IpNet::new_assert(v6.to_be_bytes().into(), 64),
        ])
    }

    /// The addresses of a host's first NIC, with the prefix length of its subnet.
    pub fn host(&self, host: usize) -> Both<IpNet> {
        self.nic(NodePort::first(host))
    }

    pub(crate) fn nic(&self, nic: NodePort) -> Both<IpNet> {
        let Seat { cable, peer, number } = self.seat(nic);
        number.map_or_else(|| Self::transit(cable), |number| self.in_subnet(peer.node, number))
    }

    /// The gateway of a switch's hosts. Given a host, that of its first link's switch.
    pub fn gateway(&self, node: usize) -> Both<IpNet> {
        let switch = self.seats[node].first().map_or(node, |seat| seat.peer.node);
        self.in_subnet(switch, (1 << self.host_bits) - 2)
    }

    /// The address of the port from which `cable` leaves for another switch.
    pub(super) fn transit(cable: CableId) -> Both<IpNet> {
        let v4 = IpAddr::from((u32::from_be_bytes([100, 64, 0, 0]) + cable.0).to_be_bytes());
        let v6 = IpAddr::from((V6_PREFIX | 1 << 96 | u128::from(cable.0 + 2)).to_be_bytes());
        Both([IpNet::new_assert(v4, 31), IpNet::new_assert(v6, 127)])
    }

    /// The MAC to which `from` sends what is for `to`.
    pub(crate) fn first_hop(&self, from: NodePort, to: NodePort) -> Mac {
        let next = self.seat(from).peer;
        let is_on_link = next == to || next.node == self.seat(to).peer.node;
        if is_on_link { self.nic_mac(to) } else { Self::mac(next.node) }
    }
}
