//! A frame that is sent to the switch's own address: choosing its next hop and rewriting it.

use std::net::IpAddr;

use weir_classifier::{classify, ether_type};

use super::Switch;
use super::ingress::{Arrival, Destination};
use crate::FramePool;
use crate::counters::DropReason;
use crate::router::{FlowKey, Hop, NextHop, Resolution, Way, flow_hash};
use crate::settings::Multipath;
use crate::units::{Bytes, Duration, PortId, Priority, Time};
use crate::vlan::{is_vlan, routed_lag, routed_port};
use crate::wire::ethernet::{self, Mac};
use crate::wire::icmp::Problem;
use crate::wire::{cell, ip};

/// The kernel is asked to find 100 neighbours a second, in bursts of 500. Its table holds 1,024
/// by default, and a question stays there for some seconds.
const QUESTION_EVERY: Duration = Duration::from_millis(10);
const QUESTION_BURST: Duration = Duration::from_millis(5000);

impl<F> Switch<F> {
    /// On success `arrival` describes the frame as it will leave.
    #[inline(always)]
    pub(super) fn route<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &mut F,
        arrival: &mut Arrival,
        ip: Option<ip::Header>,
    ) -> Result<Destination, DropReason> {
        let head = pool.head(frame);
        if let Some(ip) = ip
            && let Some(key) = FlowKey::of(arrival.group, head, ip)
            && let Some(way) = self.router.recent.find(key, self.shortcuts_version)
            && ip.ttl(head) > 1
            && ip.is_intact(head)
            && arrival.payload <= self.settings.ports[way.egress.index()].mtu as usize
        {
            arrival.vlan = way.domain;
            self.readdress(pool, frame, ip, way.mac)?;
            return Ok(Destination::Port(way.egress));
        }
        let mut copy = *arrival;
        let destination = self.look_up(pool, frame, &mut copy, ip);
        arrival.vlan = copy.vlan;
        destination
    }

    #[inline(never)]
    fn look_up<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &mut F,
        arrival: &mut Arrival,
        ip: Option<ip::Header>,
    ) -> Result<Destination, DropReason> {
        let Some(ip) = ip else {
            let header = ethernet::Header::parse(pool.head(frame));
            if header.is_none_or(|header| header.ether_type != ether_type::ARP) {
                return Err(DropReason::NotRoutable);
            }
            return self.receive_own(pool, frame, *arrival, None);
        };
        let head = pool.head(frame);
        if !ip.is_intact(head) {
            return Err(DropReason::Malformed);
        }
        let (_, destination) = ip.addresses(head);
        let mut key = FlowKey::of(arrival.group, head, ip);
        let hop = match self.router.routes.find(destination) {
            Some(Hop::Local) => return self.receive_own(pool, frame, *arrival, Some(ip)),
            _ if !is_routable(destination) => {
                let is_kernels = self.kernel.is_some();
                return if is_kernels {
                    self.trap(pool, frame, *arrival)
                } else {
                    Err(DropReason::NoRoute)
                };
            }
            Some(Hop::Blackhole) => return Err(DropReason::Blackhole),
            _ if ip.ttl(head) <= 1 => Err((Problem::TtlExpired, DropReason::TtlExpired)),
            None => Err((Problem::NoRoute, DropReason::NoRoute)),
            Some(&Hop::Connected(domain)) => {
                let mac = self.router.neighbors.fixed(destination);
                Ok(NextHop::new(domain, destination, mac))
            }
            Some(Hop::Via(hops)) => {
                let Arrival { group, now, .. } = *arrival;
                let hop = match (
                    &hops[..],
                    self.settings.ports[group.port.index()].classes[group.priority].multipath,
                ) {
                    ([only], _) => Some(*only),
                    (_, Multipath::Hash) => self.choose(hops, self.hash(head, ip)),
                    (_, multipath) => {
                        key = None;
                        let flow = (self.hash(head, ip), group.priority);
                        self.balance(multipath, destination, flow, now)
                    }
                };
                hop.ok_or((Problem::NoRoute, DropReason::LinkDown))
            }
        };
        let NextHop { domain, address: next_hop, mac, .. } = hop.map_err(|(problem, reason)| {
            self.send_icmp_error(pool, frame, *arrival, ip, problem);
            reason
        })?;

        let mac = if let Some(mac) = mac {
            mac
        } else {
            key = None;
            let next_hop = if next_hop.is_unspecified() { destination } else { next_hop };
            let Some(mac) = self.learned_mac(pool, domain, next_hop, arrival.now)? else {
                arrival.vlan = domain;
                return Ok(Destination::Await(next_hop));
            };
            mac
        };
        let egress = self.port_of(domain).or_else(|| self.find_in_vlan(domain, mac, arrival.now));
        if let Some(mtu) = egress.map(|port| self.settings.ports[port.index()].mtu)
            && arrival.payload > mtu as usize
        {
            self.send_icmp_error(pool, frame, *arrival, ip, Problem::TooBig { mtu });
        }
        if let Some((key, egress)) = key.zip(egress)
            && (!is_vlan(domain)
                || self.bridge.macs.expiry(domain, mac, egress) == Some(Time::NEVER))
        {
            self.router.recent.keep(key, Way { domain, mac, egress }, self.shortcuts_version);
        }
        arrival.vlan = domain;
        self.readdress(pool, frame, ip, mac)?;
        egress.map_or_else(|| self.unknown_unicast(arrival), |port| Ok(Destination::Port(port)))
    }

    /// Acts on ARP, or on a packet for one of the switch's addresses.
    #[inline(never)]
    fn receive_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        arrival: Arrival,
        ip: Option<ip::Header>,
    ) -> Result<Destination, DropReason> {
        if self.kernel.is_some() {
            return self.trap(pool, frame, arrival);
        }
        self.hear_neighbor(pool, frame, arrival);
        if let Some(ip) = ip {
            self.answer_echo(pool, frame, arrival, ip);
            self.hear_grant(pool, frame, arrival, ip);
            let head = pool.head(frame);
            if ip.protocol(head) == Some(ip::UDP) && cell::Header::parse(head, ip).is_none() {
                self.send_icmp_error(pool, frame, arrival, ip, Problem::PortUnreachable);
            }
        }
        Ok(Destination::Consume)
    }

    /// The routed port that the frame's flow keeps to, unless its frames are spread over several.
    pub fn way_out(&self, ingress: PortId, frame: &[u8]) -> Option<PortId> {
        let (port, ip) = (&self.settings.ports[ingress.index()], ip::Header::find(frame)?);
        let Hop::Via(hops) = self.router.routes.find(ip.addresses(frame).1)? else { return None };
        let hash = self.hash(frame, ip);
        let by_hash = || self.choose(hops, hash).map(|hop| hop.domain);
        let domain = match port.classes[Priority::new(classify(frame, &port.table).ring)].multipath
        {
            _ if self.fabric.is_some() => None,
            Multipath::Hash => by_hash(),
            Multipath::LeastLoaded => self.router.balancer.domain_of(hash).or_else(by_hash),
            _ => None,
        };
        self.member_for(self.port_of(domain?)?, frame).ok()
    }

    #[inline(always)]
    pub(super) fn hash(&self, frame: &[u8], ip: ip::Header) -> u64 {
        flow_hash(frame, ip, self.settings.routing.hash_queue_pair, self.settings.seed)
    }

    #[inline(always)]
    pub(super) fn is_usable(&self, hop: &NextHop) -> bool {
        !hop.is_withdrawn && self.port_of(hop.domain).is_none_or(|port| self.is_open(port))
    }

    /// One of the usable next hops, for a class that does not go by the hash alone.
    #[inline(never)]
    fn balance(
        &mut self,
        multipath: Multipath,
        destination: IpAddr,
        (hash, priority): (u64, Priority),
        now: Time,
    ) -> Option<NextHop> {
        let Hop::Via(hops) = self.router.routes.find(destination)? else { return None };
        let wait = |id: PortId| {
            let queued = Bytes(self.queues.depth(id, priority).bytes);
            let draining = self.settings.ports[id.index()].link.speed.time_for(queued);
            self.ports[id.index()].link.free_at().since(now) + draining
        };
        let wait_for = |domain| {
            let lag = routed_lag(domain).map(|lag| &self.lags[lag].active[..]);
            let members = lag.unwrap_or_default().iter().copied();
            members.chain(routed_port(domain)).map(wait).min().unwrap_or_default()
        };
        let mut living = std::mem::take(&mut self.router.living);
        living.clear();
        living.extend(
            hops.iter().filter(|hop| self.is_usable(hop)).map(|hop| (*hop, wait_for(hop.domain))),
        );
        let gap = self.settings.routing.flowlet_gap;
        let hop = self.router.balancer.choose(multipath, living.iter().copied(), (hash, gap), now);
        self.router.living = living;
        hop.or_else(|| self.choose(hops, hash))
    }

    /// One of the usable next hops. Only the flows of a dead one move.
    #[inline(always)]
    pub(super) fn choose(&self, hops: &[NextHop], hash: u64) -> Option<NextHop> {
        if self.kernel.is_some() {
            return self.choose_stably(hops, hash);
        }
        let is_up = |hop: &&NextHop| self.is_usable(hop);
        let scaled =
            |bits: u64, count: usize| (((bits & 0xffff_ffff) * count as u64) >> 32) as usize;
        let first = hops.get(scaled(hash, hops.len())).filter(is_up);
        let living = hops.iter().filter(is_up);
        first.or_else(|| living.clone().nth(scaled(hash >> 32, living.count()))).copied()
    }

    /// A kernel's group loses and gains hops as its routing protocol does, and has weights.
    #[inline(never)]
    fn choose_stably(&self, hops: &[NextHop], hash: u64) -> Option<NextHop> {
        let scored =
            hops.iter().filter(|hop| self.is_usable(hop)).map(|hop| (hop.score(hash), hop));
        scored.max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, hop)| *hop)
    }

    /// The next hop's MAC, or `None` while an answer may be coming.
    pub(super) fn learned_mac<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        domain: u16,
        next_hop: IpAddr,
        now: Time,
    ) -> Result<Option<Mac>, DropReason> {
        let (resolution, asks) = self.router.neighbors.resolve((domain, next_hop), now);
        if asks {
            match &mut self.kernel {
                None => self.ask_for(pool, domain, next_hop, now),
                Some(kernel) => {
                    let is_known = matches!(resolution, Resolution::Known(_));
                    if is_known || self.router.questions.allows(QUESTION_EVERY, QUESTION_BURST, now)
                    {
                        kernel.calls.resolve(domain, next_hop);
                    }
                }
            }
            self.dirty.add(TIMER_PORT);
        }
        match resolution {
            Resolution::Known(mac) => Ok(Some(mac)),
            Resolution::Pending => Ok(None),
            Resolution::Failed => Err(DropReason::Unresolved),
        }
    }

    #[inline(always)]
    fn readdress<P: FramePool<Frame = F>>(
        &self,
        pool: &mut P,
        frame: &mut F,
        ip: ip::Header,
        to: Mac,
    ) -> Result<(), DropReason> {
        let head = pool.head_mut(frame).ok_or(DropReason::NoChunk)?;
        head[..6].copy_from_slice(&to.0);
        head[6..12].copy_from_slice(&self.settings.routing.mac.0);
        ip.decrement_ttl(head);
        Ok(())
    }

    /// Sends on a frame that waited, and so is charged, for the neighbour at `mac` on `port`.
    pub(super) fn send_awaited<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        (mut frame, arrival): (F, Arrival),
        (mac, port): (Mac, Option<PortId>),
        now: Time,
    ) {
        let ip = ip::Header::find(pool.head(&frame)).ok_or(DropReason::Malformed);
        let readdressed = ip.and_then(|ip| self.readdress(pool, &mut frame, ip, mac));
        let port = readdressed.and(port.ok_or(DropReason::Unresolved));
        match port.and_then(|port| self.member_for(port, pool.head(&frame))) {
            Ok(port) if self.fabric.is_some() => {
                self.repay(arrival.group, arrival.cost, arrival.length, now);
                return self.unicast(pool, frame, &Arrival { now, ..arrival }, port);
            }
            Ok(port) if self.egress_accepts(pool, &frame, &arrival, port) => {
                return self.enqueue(pool, frame, &arrival, port, None);
            }
            Ok(_) => {}
            Err(reason) => self.count_drop(pool, &frame, arrival.group, reason, now),
        }
        self.discard_charged(pool, frame, &arrival, now);
    }

    /// Drops the frames whose next hop has not answered in time.
    pub(super) fn expire_awaited<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) {
        while let Some(frames) = self.router.neighbors.expire(now) {
            for (frame, arrival) in frames {
                self.count_drop(pool, &frame, arrival.group, DropReason::Unresolved, now);
                self.discard_charged(pool, frame, &arrival, now);
            }
        }
    }

    /// Frees a frame that was waiting outside the queues.
    pub(super) fn discard_charged<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        arrival: &Arrival,
        now: Time,
    ) {
        pool.free(frame);
        self.repay(arrival.group, arrival.cost, arrival.length, now);
    }
}

/// The port whose deadline also stands for the router's and the fabric's timers.
pub(super) const TIMER_PORT: PortId = PortId(0);

#[inline]
pub(super) fn is_routable(address: IpAddr) -> bool {
    let is_local = match address {
        IpAddr::V4(address) => address.is_broadcast(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    };
    !(is_local || address.is_multicast() || address.is_unspecified() || address.is_loopback())
}
