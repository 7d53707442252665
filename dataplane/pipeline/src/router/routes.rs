//! Longest-prefix match, and the hash that spreads flows over equal routes.

use std::net::IpAddr;

use rustc_hash::{FxHashMap, FxHashSet};
use weir_classifier::ROCE_UDP_PORT;

use super::RoutingSettings;
use crate::wire::ip;

/// Where a prefix leads.
#[derive(Debug, PartialEq)]
pub(crate) enum Hop {
    /// To the switch itself.
    Local,
    /// Straight to the destination, in this domain.
    Connected(u16),
    /// To one of these routers, each with its domain.
    Via(Box<[(u16, IpAddr)]>),
}

/// The prefixes of one length.
struct Level {
    host_bits: u32,
    prefixes: FxHashMap<u128, Hop>,
}

#[derive(Default)]
pub(crate) struct Routes {
    /// For IPv4 and IPv6, longest prefixes first.
    levels: [Vec<Level>; 2],
    domains: FxHashSet<u16>,
}

impl Routes {
    pub(crate) fn new(settings: &RoutingSettings) -> Self {
        let mut routes = Self::default();
        // Later entries replace earlier ones, so a route cannot hide a subnet or an own address.
        for route in &settings.routes {
            let hop = |&via| settings.gateway_towards(via).map(|gateway| (gateway.domain, via));
            routes.insert(route.prefix, Hop::Via(route.via.iter().filter_map(hop).collect()));
        }
        for gateway in &settings.gateways {
            routes.domains.insert(gateway.domain);
            routes.insert(gateway.address, Hop::Connected(gateway.domain));
        }
        for gateway in &settings.gateways {
            routes.insert(gateway.address.addr().into(), Hop::Local);
        }
        routes
    }

    fn insert(&mut self, prefix: ipnet::IpNet, hop: Hop) {
        let (family, bits) = split(prefix.addr());
        let host_bits = u32::from(prefix.max_prefix_len() - prefix.prefix_len());
        let levels = &mut self.levels[family];
        let at =
            levels.binary_search_by_key(&host_bits, |level| level.host_bits).unwrap_or_else(|at| {
                levels.insert(at, Level { host_bits, prefixes: FxHashMap::default() });
                at
            });
        levels[at].prefixes.insert(bits.unbounded_shr(host_bits), hop);
    }

    #[inline]
    pub(crate) fn serves(&self, domain: u16) -> bool {
        self.domains.contains(&domain)
    }

    #[inline]
    pub(crate) fn find(&self, address: IpAddr) -> Option<&Hop> {
        let (family, bits) = split(address);
        self.levels[family]
            .iter()
            .find_map(|level| level.prefixes.get(&bits.unbounded_shr(level.host_bits)))
    }
}

#[inline]
fn split(address: IpAddr) -> (usize, u128) {
    match address {
        IpAddr::V4(address) => (0, address.to_bits().into()),
        IpAddr::V6(address) => (1, address.to_bits()),
    }
}

/// Hashes the five-tuple. It is not linear as a CRC is, so switches with different seeds choose
/// independently and flows that collide at one need not collide at the next.
#[inline]
pub(crate) fn flow_hash(frame: &[u8], ip: ip::Header, with_queue_pair: bool, seed: u64) -> u64 {
    let mix = |hash: u64, word: u32| {
        let hash = (hash ^ u64::from(word)).wrapping_add(0x9e37_79b9_7f4a_7c15);
        let hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        hash ^ hash >> 31
    };
    let word =
        |offset| frame.get(ip.end + offset..)?.first_chunk().copied().map(u32::from_be_bytes);
    let protocol = ip.protocol(frame);
    let ports = word(0).filter(|_| matches!(protocol, Some(ip::TCP | ip::UDP))).unwrap_or(0);
    let is_roce = protocol == Some(ip::UDP) && ports as u16 == ROCE_UDP_PORT;
    let queue_pair = word(12).filter(|_| with_queue_pair && is_roce).unwrap_or(0) & 0xff_ffff;
    let addresses = ip.address_bytes(frame).as_chunks().0.iter().map(|&it| u32::from_be_bytes(it));
    addresses
        .chain([ports, u32::from(protocol.unwrap_or(0)) << 24 | queue_pair])
        .fold(mix(seed, 0), mix)
}
