//! A frame that is sent to the switch's own address: choosing its next hop and rewriting it.

use std::net::IpAddr;

use weir_classifier::{classify, ether_type};

use super::Switch;
use super::ingress::{Arrival, Destination};
use super::port::SwitchPort;
use crate::FramePool;
use crate::counters::DropReason;
use crate::router::{Hop, NextHop, Resolution, flow_hash};
use crate::settings::Multipath;
use crate::units::{Bytes, PortId, Priority, Time};
use crate::vlan::routed_port;
use crate::wire::ethernet::{self, Mac};
use crate::wire::icmp::Problem;
use crate::wire::ip;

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
        let Some(ip) = ip else {
            let header = ethernet::Header::parse(pool.head(frame));
            if header.is_none_or(|header| header.ether_type != ether_type::ARP) {
                return Err(DropReason::NotRoutable);
            }
            self.hear_neighbor(pool, frame, *arrival);
            return Ok(Destination::Consume);
        };
        let head = pool.head(frame);
        if !ip.is_intact(head) {
            return Err(DropReason::Malformed);
        }
        let (_, destination) = ip.addresses(head);
        let hop = match self.router.routes.find(destination) {
            Some(Hop::Local) => {
                self.hear_neighbor(pool, frame, *arrival);
                self.answer_echo(pool, frame, *arrival, ip);
                self.hear_grant(pool, frame, *arrival, ip);
                return Ok(Destination::Consume);
            }
            _ if !is_routable(destination) => return Err(DropReason::NoRoute),
            _ if ip.ttl(head) <= 1 => Err((Problem::TtlExpired, DropReason::TtlExpired)),
            None => Err((Problem::NoRoute, DropReason::NoRoute)),
            Some(&Hop::Connected(domain)) => {
                let mac = self.router.neighbors.fixed(destination);
                Ok(NextHop { domain, address: destination, mac, is_withdrawn: false })
            }
            Some(Hop::Via(hops)) => {
                let Arrival { group, now, .. } = *arrival;
                let hop = match (
                    &hops[..],
                    self.settings.ports[group.port.index()].classes[group.priority].multipath,
                ) {
                    ([only], _) => Some(*only),
                    (_, Multipath::Hash) => self.choose(hops, self.hash(head, ip)),
                    (_, multipath) => self.balance(
                        multipath,
                        destination,
                        (self.hash(head, ip), group.priority),
                        now,
                    ),
                };
                hop.ok_or((Problem::NoRoute, DropReason::LinkDown))
            }
        };
        let NextHop { domain, address: next_hop, mac, .. } = hop.map_err(|(problem, reason)| {
            self.send_icmp_error(pool, frame, *arrival, ip, problem);
            reason
        })?;

        let mac = if mac.is_some() {
            mac
        } else {
            self.learned_mac(pool, domain, next_hop, arrival.now)?
        };
        let Some(mac) = mac else {
            arrival.vlan = domain;
            return Ok(Destination::Await(next_hop));
        };
        let egress = routed_port(domain).or_else(|| self.find_in_vlan(domain, mac, arrival.now));
        if let Some(mtu) = egress.map(|port| self.settings.ports[port.index()].mtu)
            && arrival.payload > mtu as usize
        {
            self.send_icmp_error(pool, frame, *arrival, ip, Problem::TooBig { mtu });
        }
        arrival.vlan = domain;
        self.readdress(pool, frame, ip, mac)?;
        egress.map_or_else(|| self.unknown_unicast(arrival), |port| Ok(Destination::Port(port)))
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
        routed_port(domain?)
    }

    #[inline(always)]
    fn hash(&self, frame: &[u8], ip: ip::Header) -> u64 {
        flow_hash(frame, ip, self.settings.routing.hash_queue_pair, self.settings.seed)
    }

    #[inline(always)]
    pub(super) fn is_usable(&self, hop: &NextHop) -> bool {
        is_usable(hop, &self.ports)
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
        let living = hops.iter().filter(|hop| is_usable(hop, &self.ports));
        let living =
            living.map(|hop| (*hop, routed_port(hop.domain).map(wait).unwrap_or_default()));
        let gap = self.settings.routing.flowlet_gap;
        self.router
            .balancer
            .choose(multipath, living, (hash, gap), now)
            .or_else(|| self.choose(hops, hash))
    }

    /// One of the usable next hops. Only the flows of a dead one move.
    #[inline(always)]
    fn choose(&self, hops: &[NextHop], hash: u64) -> Option<NextHop> {
        let is_up = |hop: &&NextHop| self.is_usable(hop);
        let scaled =
            |bits: u64, count: usize| (((bits & 0xffff_ffff) * count as u64) >> 32) as usize;
        let first = hops.get(scaled(hash, hops.len())).filter(is_up);
        let living = hops.iter().filter(is_up);
        first.or_else(|| living.clone().nth(scaled(hash >> 32, living.count()))).copied()
    }

    /// The next hop's MAC, or `None` while an answer may be coming.
    pub(super) fn learned_mac<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        domain: u16,
        next_hop: IpAddr,
        now: Time,
    ) -> Result<Option<Mac>, DropReason> {
        let (resolution, asks) = self.router.neighbors.resolve(next_hop, now);
        if asks {
            self.ask_for(pool, domain, next_hop, now);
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
        (mac, port): (Mac, PortId),
        now: Time,
    ) {
        let ip = ip::Header::find(pool.head(&frame)).ok_or(DropReason::Malformed);
        match ip.and_then(|ip| self.readdress(pool, &mut frame, ip, mac)) {
            Ok(()) if self.fabric.is_some() => {
                self.repay(arrival.group, arrival.cost, arrival.length, now);
                return self.unicast(pool, frame, &Arrival { now, ..arrival }, port);
            }
            Ok(()) if self.egress_accepts(pool, &frame, &arrival, port) => {
                return self.enqueue(pool, frame, &arrival, port, None);
            }
            Ok(()) => {}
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

#[inline(always)]
fn is_usable(hop: &NextHop, ports: &[SwitchPort]) -> bool {
    !hop.is_withdrawn && routed_port(hop.domain).is_none_or(|port| ports[port.index()].up)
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
