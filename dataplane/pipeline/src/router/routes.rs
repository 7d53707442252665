//! Longest-prefix match, and the hash that spreads flows over equal routes.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use rustc_hash::FxHashMap;
use weir_classifier::ROCE_UDP_PORT;

use super::{Gateway, Route, RoutingSettings};
use crate::kernel::{Path, Target};
use crate::vlan::{VlanSet, is_vlan};
use crate::wire::ethernet::Mac;
use crate::wire::ip;

/// Where a prefix leads.
#[derive(Debug, PartialEq)]
pub(crate) enum Hop {
    /// To the switch itself.
    Local,
    /// Straight to the destination, in this domain.
    Connected(u16),
    /// To one of these neighbours.
    Via(Box<[NextHop]>),
    Blackhole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct NextHop {
    pub(crate) domain: u16,
    /// If it is unspecified, the destination is on the link.
    pub(crate) address: IpAddr,
    pub(crate) weight: u16,
    /// If it is a static neighbour.
    pub(crate) mac: Option<Mac>,
    /// The neighbour has said that it cannot reach the prefix.
    pub(crate) is_withdrawn: bool,
}

impl NextHop {
    #[inline]
    pub(crate) fn new(domain: u16, address: IpAddr, mac: Option<Mac>) -> Self {
        Self { domain, address, weight: 1, mac, is_withdrawn: false }
    }

    /// A flow takes the hop that scores highest. This is weighted rendezvous hashing: when a hop
    /// comes or goes, no flow moves between the others.
    pub(crate) fn score(&self, hash: u64) -> f64 {
        let bits = bits(self.address);
        let draw = mix(mix(hash, self.domain.into()), (bits ^ bits >> 32) as u32) >> 11;
        ((draw + 1) as f64 / (1_u64 << 53) as f64).ln() / f64::from(self.weight)
    }
}

/// One family's addresses, cut into runs that have the same longest prefix.
#[derive(Default)]
struct Runs<Bits> {
    starts: Vec<Bits>,
    /// Each run's place among the hops, which is past their end if it has no route.
    hops: Vec<u32>,
}

const NO_HOP: u32 = u32::MAX;

impl<Bits: Copy + Ord + TryFrom<u128>> Runs<Bits> {
    /// Each prefix is given as its first address, its last, and its hop. Of equal prefixes the last
    /// wins.
    fn new(mut prefixes: Vec<(u128, u128, u32)>) -> Self {
        prefixes.sort_by_key(|&(first, last, _)| (first, Reverse(last)));
        let mut runs = Self { starts: Vec::new(), hops: Vec::new() };
        let mut around = Vec::new();
        for (first, last, hop) in prefixes {
            runs.leave(&mut around, |last| last < first);
            runs.start(first, hop);
            around.push((last, hop));
        }
        runs.leave(&mut around, |_| true);
        runs
    }

    /// `around` has the last address and the hop of each open prefix, the innermost last.
    fn leave(&mut self, around: &mut Vec<(u128, u32)>, has_ended: impl Fn(u128) -> bool) {
        while let Some((last, _)) = around.pop_if(|(last, _)| has_ended(*last)) {
            if let Some(next) = last.checked_add(1) {
                self.start(next, around.last().map_or(NO_HOP, |outer| outer.1));
            }
        }
    }

    /// No run starts past the family's last address, is empty, or has the hop of the one before.
    fn start(&mut self, at: u128, hop: u32) {
        let Ok(at) = Bits::try_from(at) else { return };
        if self.starts.pop_if(|last| *last == at).is_some() {
            self.hops.pop();
        }
        if self.hops.last() != Some(&hop) {
            self.starts.push(at);
            self.hops.push(hop);
        }
    }

    #[inline(always)]
    fn find(&self, address: Bits) -> u32 {
        let after = self.starts.partition_point(|&start| start <= address);
        self.hops.get(after.wrapping_sub(1)).copied().unwrap_or(NO_HOP)
    }
}

#[derive(Default)]
pub(crate) struct Routes {
    v4: Runs<u32>,
    v6: Runs<u128>,
    hops: Vec<Hop>,
    /// The VLANs that have a gateway, if any does.
    vlans: Option<VlanSet>,
    addresses: Vec<Gateway>,
    /// The router's MACs besides that of its settings, each with its domain.
    pub(crate) macs: Vec<(u16, Mac)>,
}

/// Each family's prefixes, as [`Runs::new`] takes them.
#[derive(Default)]
struct Prefixes([Vec<(u128, u128, u32)>; 2]);

impl Prefixes {
    fn add(&mut self, prefix: IpNet, hop: usize) {
        let (first, last) = (bits(prefix.network()), bits(prefix.broadcast()));
        self.0[usize::from(matches!(prefix, IpNet::V6(_)))].push((first, last, hop as u32));
    }
}

impl Routes {
    /// `parts` are further routes. `is_withdrawn` is asked of each route and the domain of each of its
    /// next hops.
    pub(crate) fn new(
        settings: &RoutingSettings,
        parts: &[Route],
        is_withdrawn: impl Fn(&Route, u16) -> bool,
    ) -> Self {
        let macs: FxHashMap<_, _> = settings.neighbors.iter().copied().collect();
        let next_hop = |&address: &IpAddr| {
            let (domain, mac) = (settings.gateway_towards(address)?.domain, macs.get(&address));
            Some(NextHop::new(domain, address, mac.copied()))
        };
        let (mut hops, mut prefixes) = (Vec::new(), Prefixes::default());

        // Many prefixes in a row share their next hops, and so their place in the cache.
        let (mut via, mut next_hops) = (&[][..], Vec::new());
        for route in settings.routes.iter().chain(parts) {
            if !std::ptr::eq(via, &*route.via) {
                (via, next_hops) = (&route.via, route.via.iter().filter_map(next_hop).collect());
            }
            for hop in &mut next_hops {
                hop.is_withdrawn = is_withdrawn(route, hop.domain);
            }
            if !matches!(hops.last(), Some(Hop::Via(last)) if **last == *next_hops) {
                hops.push(Hop::Via(next_hops[..].into()));
            }
            prefixes.add(route.prefix, hops.len() - 1);
        }
        // Later entries win, so a route cannot hide a subnet or an own address.
        let connected = settings
            .gateways
            .iter()
            .map(|gateway| (gateway.address, Hop::Connected(gateway.domain)));
        let local =
            settings.gateways.iter().map(|gateway| (gateway.address.addr().into(), Hop::Local));
        for (prefix, hop) in connected.chain(local) {
            prefixes.add(prefix, hops.len());
            hops.push(hop);
        }
        let domains = settings.gateways.iter().map(|gateway| gateway.domain);
        Self::assemble(prefixes, hops, settings.gateways.clone(), domains)
    }

    pub(crate) fn of_kernel<'a>(
        routes: impl Iterator<Item = (IpNet, &'a Target)>,
        addresses: Vec<Gateway>,
        domains: impl Iterator<Item = u16>,
    ) -> Self {
        let (mut hops, mut prefixes) = (Vec::new(), Prefixes::default());
        let mut places = FxHashMap::default();
        let next_hop = |path: &Path| NextHop {
            weight: path.weight.max(1),
            ..NextHop::new(path.domain, path.gateway.unwrap_or(Ipv4Addr::UNSPECIFIED.into()), None)
        };
        for (prefix, target) in routes {
            let place = places.entry(target).or_insert_with(|| {
                hops.push(match target {
                    Target::Local => Hop::Local,
                    Target::Blackhole => Hop::Blackhole,
                    Target::Unreachable => return NO_HOP as usize,
                    Target::Paths(paths) => match **paths {
                        [Path { domain, gateway: None, .. }] => Hop::Connected(domain),
                        _ => Hop::Via(paths.iter().map(next_hop).collect()),
                    },
                });
                hops.len() - 1
            });
            prefixes.add(prefix, *place);
        }
        Self::assemble(prefixes, hops, addresses, domains)
    }

    fn assemble(
        Prefixes([v4, v6]): Prefixes,
        hops: Vec<Hop>,
        addresses: Vec<Gateway>,
        domains: impl Iterator<Item = u16>,
    ) -> Self {
        let mut vlans = domains.filter(|&domain| is_vlan(domain)).peekable();
        let vlans = vlans.peek().is_some().then(|| vlans.collect());
        Self { v4: Runs::new(v4), v6: Runs::new(v6), hops, vlans, addresses, macs: Vec::new() }
    }

    /// The switch's best address in `domain` for talking to `peer`.
    pub(crate) fn source_for(&self, domain: u16, peer: IpAddr) -> Option<IpAddr> {
        let own = self.addresses.iter().filter(|gateway| gateway.domain == domain);
        let own = own.filter(|gateway| gateway.address.addr().is_ipv6() == peer.is_ipv6());
        own.max_by_key(|gateway| gateway.address.contains(&peer))
            .map(|gateway| gateway.address.addr())
    }

    /// Like [`Self::source_for`]. An unnumbered link borrows from the loopback, or any other.
    pub(crate) fn any_source_for(&self, domain: u16, peer: IpAddr) -> Option<IpAddr> {
        let others = self.addresses.iter().map(|gateway| gateway.domain);
        [domain, 0].into_iter().chain(others).find_map(|domain| self.source_for(domain, peer))
    }

    #[inline]
    pub(crate) fn serves(&self, domain: u16) -> bool {
        !is_vlan(domain) || self.vlans.as_ref().is_some_and(|vlans| vlans.contains(domain))
    }

    #[inline]
    pub(crate) fn find(&self, address: IpAddr) -> Option<&Hop> {
        let place = match address {
            IpAddr::V4(address) => self.v4.find(address.to_bits()),
            IpAddr::V6(address) => self.v6.find(address.to_bits()),
        };
        self.hops.get(place as usize)
    }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

/// SplitMix64's step.
#[inline]
pub(crate) fn mix(hash: u64, word: u32) -> u64 {
    let hash = (hash ^ u64::from(word)).wrapping_add(0x9e37_79b9_7f4a_7c15);
    let hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    hash ^ hash >> 31
}

/// Hashes the five-tuple. It is not linear as a CRC is, so switches with different seeds choose
/// independently and flows that collide at one need not collide at the next.
#[inline]
pub(crate) fn flow_hash(frame: &[u8], ip: ip::Header, with_queue_pair: bool, seed: u64) -> u64 {
    let addresses =
        ip.address_bytes(frame).as_chunks().0.iter().map(|&octets| u32::from_be_bytes(octets));
    addresses.chain(transport_words(frame, ip, with_queue_pair)).fold(mix(seed, 0), mix)
}

/// The ports, and then the protocol with RoCE's destination QP.
#[inline(always)]
pub(super) fn transport_words(frame: &[u8], ip: ip::Header, with_queue_pair: bool) -> [u32; 2] {
    let word = |offset| match frame.get(ip.end + offset..ip.end + offset + 4) {
        Some(&[a, b, c, d]) => u32::from_be_bytes([a, b, c, d]),
        _ => 0,
    };
    let protocol = ip.protocol(frame).unwrap_or(0);
    let ports = if matches!(protocol, ip::TCP | ip::UDP) { word(0) } else { 0 };
    let is_roce = protocol == ip::UDP && ports as u16 == ROCE_UDP_PORT;
    let queue_pair = if with_queue_pair && is_roce { word(12) & 0xff_ffff } else { 0 };
    [ports, u32::from(protocol) << 24 | queue_pair]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn runs_give_the_longest_prefix() {
        let inputs = prop::collection::vec((any::<u8>(), 0..=8_u32), 0..24);
        let mut runner = TestRunner::new(ProptestConfig::with_source_file(file!()));
        let outcome = runner.run(&inputs, |written| {
            let span = |&(bits, free): &(u8, u32)| {
                let first = u128::from(bits) >> free << free;
                (first, first + (1 << free) - 1)
            };
            let prefixes: Vec<_> =
                written.iter().map(span).zip(0..).map(|((a, b), hop)| (a, b, hop)).collect();
            let runs = Runs::<u8>::new(prefixes.clone());
            for address in 0..=u8::MAX {
                let around = prefixes
                    .iter()
                    .filter(|prefix| (prefix.0..=prefix.1).contains(&address.into()));
                let longest = around.max_by_key(|prefix| Reverse(prefix.1 - prefix.0));
                prop_assert_eq!(runs.find(address), longest.map_or(NO_HOP, |prefix| prefix.2));
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
