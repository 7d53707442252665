//! Every MAC and IP address in a lab.
//!
//! The hosts of switch N share a subnet: 10.0.N.0/24 and fd00:0:0:N::/64, with the switch as their
//! gateway. Each link between switches is a /31 and a /127 of its own.

use std::net::IpAddr;

use ipnet::IpNet;
use weir_pipeline::wire::ethernet::Mac;

use super::{CableId, Topology};

const V6_PREFIX: u128 = 0xfd00 << 112;

/// The MAC and IP addresses that a topology gives its nodes.
pub struct Addresses {
    /// IPv4 host bits in a switch's subnet: 8, unless some switch has too many hosts for that.
    host_bits: u8,
    /// For each host, its switch and its number there.
    places: Vec<(usize, u32)>,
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
        let mut place = |node| {
            let switch = if topology.is_switch(node) { node } else { topology.uplink(node).node };
            counts[switch] += u32::from(switch != node);
            (switch, counts[switch])
        };
        let places = (0..topology.nodes.len()).map(&mut place).collect();
        Self { host_bits: if counts.iter().all(|&hosts| hosts < 254) { 8 } else { 10 }, places }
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

    /// A host's addresses, with the prefix length of its subnet.
    pub fn host(&self, host: usize) -> Both<IpNet> {
        self.in_subnet(self.places[host].0, self.places[host].1)
    }

    /// The gateway of a switch's hosts. Given a host, that of its switch.
    pub fn gateway(&self, node: usize) -> Both<IpNet> {
        self.in_subnet(self.places[node].0, (1 << self.host_bits) - 2)
    }

    /// The address of the port from which `cable` leaves for another switch.
    pub(super) fn transit(cable: CableId) -> Both<IpNet> {
        let v4 = IpAddr::from((u32::from_be_bytes([100, 64, 0, 0]) + cable.0).to_be_bytes());
        let v6 = IpAddr::from((V6_PREFIX | 1 << 96 | u128::from(cable.0 + 2)).to_be_bytes());
        Both([IpNet::new_assert(v4, 31), IpNet::new_assert(v6, 127)])
    }

    /// The MAC to which `from` sends what is for `to`.
    pub(crate) fn first_hop(&self, from: usize, to: usize) -> Mac {
        let switch = self.places[from].0;
        Self::mac(if switch == self.places[to].0 { to } else { switch })
    }
}
