//! A data frame's way in: checks and forwarding.
//!
//! The usual way is one function once inlined, and the rare ones take their [`Arrival`] by value, so
//! that it can stay in registers.

use std::net::IpAddr;
use std::num::NonZero;

use weir_classifier::ether_type;

use super::Switch;
use crate::FramePool;
use crate::buffer::{Cost, PriorityGroupId};
use crate::counters::DropReason;
use crate::mac_table::Learned;
use crate::units::{PortId, Priority, Time};
use crate::vlan::is_vlan;
use crate::wire::ethernet::Mac;
use crate::wire::ip::Codepoint;
use crate::wire::{ethernet, ip, offload};

/// What is known of a frame once its headers are read.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub(super) group: PriorityGroupId,
    /// Its outer VLAN tag, and the length of what follows its tags.
    pub(super) tag: Option<u16>,
    pub(super) payload: usize,
    /// The VLAN or routed port in which it is to leave.
    pub(super) vlan: u16,
    pub(super) length: usize,
    pub(super) cost: Cost,
    pub(super) now: Time,
    pub(super) is_lossless: bool,
    pub(super) is_ecn_capable: bool,
    pub(super) is_routed: bool,
}

impl Arrival {
    /// For an untagged frame of the switch's own making, which no limit is to refuse.
    pub(super) fn uncharged(group: PriorityGroupId, vlan: u16, length: usize, now: Time) -> Self {
        Self {
            group,
            tag: None,
            payload: length - ethernet::HEADER_LENGTH,
            vlan,
            length,
            cost: Cost { cells: 0, chunks: 0 },
            now,
            is_lossless: true,
            is_ecn_capable: true,
            is_routed: true,
        }
    }
}

pub(super) enum Destination {
    Port(PortId),
    Flood,
    /// A next hop whose MAC is still being resolved.
    Await(IpAddr),
    Consume,
}

impl<F> Switch<F> {
    #[inline]
    pub(super) fn receive_data<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        group: PriorityGroupId,
        mut frame: F,
        now: Time,
    ) {
        let counters = &mut self.ports[group.port.index()].classes[group.priority].ingress;
        counters.rx_frames += 1;
        counters.rx_bytes += pool.length(&frame) as u64;
        if self.has_credit {
            self.ports[group.port.index()].link.count_arrival(group.priority, pool.length(&frame));
            self.dirty.add(group.port);
        }

        let (mut arrival, ethernet, ip) = match self.inspect(pool, group, &frame, now) {
            Ok(headers) => headers,
            Err(reason) => return self.refuse(pool, frame, group, reason, now),
        };
        match self.forward(pool, &mut frame, &mut arrival, ethernet, ip) {
            Ok(Destination::Port(egress)) => match self.member_for(egress, pool.head(&frame)) {
                Ok(egress) => self.unicast(pool, frame, &arrival, egress),
                Err(reason) => self.refuse(pool, frame, egress.with(group.priority), reason, now),
            },
            Ok(Destination::Flood) => self.flood(pool, frame, arrival),
            Ok(Destination::Await(next_hop)) => {
                self.queue_unresolved(pool, frame, arrival, next_hop)
            }
            Ok(Destination::Consume) => {
                self.ports[group.port.index()].counters.consumed_frames += 1;
                pool.free(frame);
            }
            Err(reason) => self.refuse(pool, frame, group, reason, now),
        }
    }

    #[inline(always)]
    fn inspect<P: FramePool<Frame = F>>(
        &self,
        pool: &P,
        group: PriorityGroupId,
        frame: &F,
        now: Time,
    ) -> Result<(Arrival, ethernet::Header, Option<ip::Header>), DropReason> {
        let port = &self.ports[group.port.index()];
        let settings = &self.settings.ports[group.port.index()];
        let (head, length) = (pool.head(frame), pool.length(frame));
        if let Some(reason) = port.refusal {
            return Err(reason);
        }
        let ethernet = ethernet::Header::parse(head).ok_or(DropReason::Malformed)?;
        if ethernet.source.is_group() {
            return Err(DropReason::Malformed);
        }
        if length - ethernet.length > settings.mtu as usize {
            return Err(DropReason::Oversize);
        }
        if port.watchdog.is_dropping(group.priority) {
            return Err(DropReason::Watchdog);
        }
        if settings.fails_p_key_filter(head) {
            return Err(DropReason::Partition);
        }
        let ip = ip::Header::locate(head, &ethernet);
        if ip.is_some_and(|ip| ip.end + ip.payload_length(head).unwrap_or(0) > length) {
            return Err(DropReason::Truncated);
        }
        let arrival = Arrival {
            group,
            tag: ethernet.tag,
            payload: length - ethernet.length,
            vlan: 0,
            is_routed: false,
            length,
            cost: self.buffer.cost(length, pool.chunks(frame)),
            is_lossless: settings.classes[group.priority].lossless,
            is_ecn_capable: ip.is_some_and(|ip| ip.codepoint(head) != Codepoint::NotCapable),
            now,
        };
        Ok((arrival, ethernet, ip))
    }

    #[inline(always)]
    fn forward<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &mut F,
        arrival: &mut Arrival,
        ethernet: ethernet::Header,
        ip: Option<ip::Header>,
    ) -> Result<Destination, DropReason> {
        let Arrival { group, now, .. } = *arrival;
        let port = &mut self.ports[group.port.index()];
        let settings = &self.settings.ports[group.port.index()];
        if ethernet.destination.is_link_local() {
            return Ok(Destination::Consume);
        }

        arrival.vlan = settings.vlan.admit(ethernet.tag).ok_or(DropReason::VlanFiltered)?;
        match self.bridge.macs.learn(arrival.vlan, ethernet.source, port.bridge_port, now) {
            Learned::Yes => {}
            Learned::Moved => {
                self.shortcuts_version += 1;
                port.counters.mac_moves += 1;
            }
            Learned::Flapped => {
                self.shortcuts_version += 1;
                port.counters.mac_moves += 1;
                port.counters.mac_flaps += 1;
                port.flapping_mac = Some(ethernet.source);
            }
            Learned::TableFull => port.counters.macs_not_learned += 1,
        }
        if !arrival.is_lossless {
            let dscp = ip.and_then(|ip| ip.roce_dscp(pool.head(frame)));
            // No class would carry RoCEv1 across a router.
            let is_bridged =
                || is_vlan(arrival.vlan) && ethernet.destination != self.settings.routing.mac;
            if dscp.is_some() || ethernet.ether_type == ether_type::ROCE_V1 && is_bridged() {
                port.classes[group.priority].ingress.rx_lossy_roce_frames += 1;
                port.lossy_roce_dscp[group.priority] = dscp;
            }
        }
        if settings.finish_checksums {
            port.counters.checksums_finished += u64::from(offload::finish(pool, frame, ip));
        }
        let is_gateway = self.router.routes.serves(arrival.vlan);
        if is_gateway && self.is_router(arrival.vlan, ethernet.destination) {
            arrival.is_routed = true;
            return self.route(pool, frame, arrival, ip);
        }
        if is_gateway && ethernet.destination.is_group() {
            if self.kernel.is_some() {
                return self.trap_group(pool, frame, *arrival, ethernet.destination);
            }
            self.hear_neighbor(pool, frame, *arrival);
            if !self.has_other_port(arrival) {
                return Ok(Destination::Consume);
            }
        }
        self.bridge(arrival, ethernet.destination)
    }

    #[inline(always)]
    pub(super) fn is_router(&self, vlan: u16, mac: Mac) -> bool {
        mac == self.settings.routing.mac || self.router.routes.macs.contains(&(vlan, mac))
    }

    /// Whether flooding the frame would send it anywhere.
    pub(super) fn has_other_port(&self, arrival: &Arrival) -> bool {
        let own = self.ports[arrival.group.port.index()].bridge_port;
        PortId::range(self.ports.len()).any(|id| id != own && self.is_flooded_to(id, arrival.vlan))
    }

    #[inline(always)]
    pub(super) fn bridge(
        &self,
        arrival: &Arrival,
        address: Mac,
    ) -> Result<Destination, DropReason> {
        if !is_vlan(arrival.vlan) {
            return if address.is_group() {
                Ok(Destination::Consume)
            } else {
                Err(DropReason::NoEgress)
            };
        }
        let own = self.ports[arrival.group.port.index()].bridge_port;
        match self.find_in_vlan(arrival.vlan, address, arrival.now) {
            Some(port) if port == own => Err(DropReason::SamePort),
            Some(port) => Ok(Destination::Port(port)),
            None if address.is_group() => Ok(Destination::Flood),
            None => self.unknown_unicast(arrival),
        }
    }

    #[inline(always)]
    pub(super) fn find_in_vlan(&self, vlan: u16, address: Mac, now: Time) -> Option<PortId> {
        let port = self.bridge.macs.find(vlan, address, now);
        port.filter(|port| self.settings.ports[port.index()].vlan.carries(vlan))
    }

    #[inline(always)]
    pub(super) fn unknown_unicast(&self, arrival: &Arrival) -> Result<Destination, DropReason> {
        let class =
            &self.settings.ports[arrival.group.port.index()].classes[arrival.group.priority];
        if class.flood_unknown { Ok(Destination::Flood) } else { Err(DropReason::UnknownUnicast) }
    }

    #[inline(always)]
    pub(super) fn unicast<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        mut frame: F,
        arrival: &Arrival,
        egress: PortId,
    ) {
        if self.fabric.is_some() {
            let Some(other) = self.cross_fabric(pool, frame, *arrival, egress) else { return };
            frame = other;
        }
        if self.egress_accepts(pool, &frame, arrival, egress) && self.admit(pool, &frame, arrival) {
            self.enqueue(pool, frame, arrival, egress, None);
        } else {
            self.discard(pool, frame, *arrival, egress);
        }
    }

    /// Makes a frame, and queues it as if it had arrived. Returns whether it was taken.
    #[inline(never)]
    pub(super) fn enqueue_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        bytes: &[u8],
        arrival: Arrival,
        egress: PortId,
    ) -> bool {
        let Some(frame) = pool.create(bytes.len(), |frame| frame.copy_from_slice(bytes)) else {
            self.lose_own(egress, arrival.group.priority, DropReason::NoChunk);
            return false;
        };
        self.ports[egress.index()].counters.generated_frames += 1;
        let is_taken = self.egress_accepts(pool, &frame, &arrival, egress)
            && (arrival.cost.cells == 0 || self.admit(pool, &frame, &arrival));
        if is_taken {
            self.enqueue(pool, frame, &arrival, egress, None)
        } else {
            pool.free(frame)
        }
        is_taken
    }

    /// Counts a frame that the switch should have made, and could not.
    pub(super) fn lose_own(&mut self, id: PortId, priority: Priority, reason: DropReason) {
        let port = &mut self.ports[id.index()];
        port.counters.generated_frames += 1;
        port.classes[priority].count_drops(reason, 1);
    }

    #[cold]
    fn queue_unresolved<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        arrival: Arrival,
        next_hop: IpAddr,
    ) {
        if self.admit(pool, &frame, &arrival) {
            self.router.neighbors.queue_unresolved((arrival.vlan, next_hop), (frame, arrival))
        } else {
            pool.free(frame)
        }
    }

    /// The copies share one charge, which the last of them to leave pays back.
    #[inline(never)]
    fn flood<P: FramePool<Frame = F>>(&mut self, pool: &mut P, frame: F, arrival: Arrival) {
        let arrival = &arrival;
        let mut targets = std::mem::take(&mut self.bridge.flood_targets);
        targets.clear();
        let own = self.ports[arrival.group.port.index()].bridge_port;
        let flooded = PortId::range(self.ports.len())
            .filter(|&id| (id != own || arrival.is_routed) && self.is_flooded_to(id, arrival.vlan));
        targets.extend(flooded.filter_map(|id| self.member_for(id, pool.head(&frame)).ok()));
        let members = targets.len();
        targets.retain(|&port| self.egress_accepts(pool, &frame, arrival, port));
        let mut instances = members;

        if members == 0 {
            self.count_drop(pool, &frame, arrival.group, DropReason::NoEgress, arrival.now);
        } else if !targets.is_empty() && !self.admit(pool, &frame, arrival) {
            // The copies that had somewhere to go were never made: they are one drop.
            instances -= targets.len() - 1;
        } else if !targets.is_empty() {
            let flood = NonZero::new(self.bridge.floods.insert(targets.len() as u16) as u32 + 1);
            for &port in &targets {
                let copy = pool.share(&frame);
                self.enqueue(pool, copy, arrival, port, flood);
            }
        }
        let counters = &mut self.ports[arrival.group.port.index()].counters;
        counters.flood_copies += instances.saturating_sub(1) as u64;
        pool.free(frame);
        self.bridge.flood_targets = targets;
    }
}
