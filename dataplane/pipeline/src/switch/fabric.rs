//! Frames into a scheduled fabric as cells, and out of it whole.
//!
//! Cells and rebuilt frames are not charged to the buffer, since grants bound them.

use std::net::IpAddr;

use weir_classifier::ether_type;

use super::Switch;
use super::ingress::Arrival;
use super::routing::TIMER_PORT;
use crate::FramePool;
use crate::counters::DropReason;
use crate::router::{Hop, NextHop};
use crate::scheduled::{Delivery, Message, Stream, Task};
use crate::settings::{MarkAt, routed_port};
use crate::units::{PortId, Priority, Time};
use crate::wire::cell::{Header, MessageKind};
use crate::wire::ethernet::Mac;
use crate::wire::ip;

/// A frame in a VoQ, with the link that routing chose for it. The VoQ's counts are that link's.
pub(super) type Waiting<F> = (F, Arrival, PortId);

impl<F> Switch<F> {
    /// Takes a frame that enters the fabric here, or a message for a port here. Returns any other.
    #[inline(never)]
    pub(super) fn cross_fabric<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        arrival: Arrival,
        egress: PortId,
    ) -> Option<F> {
        let Arrival { group, now, .. } = arrival;
        let head = pool.head(&frame);
        let Some(ip) = ip::Header::find(head).filter(|_| arrival.is_routed) else {
            return Some(frame);
        };
        let (source, destination) = ip.addresses(head);
        match [group.port, egress].map(|port| self.settings.ports[port.index()].is_fabric_link) {
            // ICMP may be for a switch, which has no port to grant it.
            [false, true] if matches!(ip.protocol(head), Some(ip::UDP | ip::TCP)) => {
                let home = self.settings.scheduled.and(self.home(group.port, source));
                let Some(home) = home else { return Some(frame) };
                if !(self.egress_accepts(pool, &frame, &arrival, egress)
                    && self.admit(pool, &frame, &arrival))
                {
                    pool.free(frame);
                    return None;
                }
                let key = (destination, group.priority);
                self.fabric.as_mut()?.push(
                    (frame, arrival, egress),
                    arrival.payload,
                    key,
                    home,
                    now,
                );
            }
            [true, false] => {
                let Some(message) = Header::parse(head, ip) else { return Some(frame) };
                let stream =
                    Stream { egress, priority: message.0.priority, leaf: source, destination };
                let delivery = Delivery {
                    ingress: group.port,
                    vlan: arrival.vlan,
                    macs: *head.first_chunk()?,
                };
                if self.fabric.as_mut()?.receive(stream, delivery, message, now) {
                    self.ports[group.port.index()].counters.consumed_frames += 1;
                    pool.free(frame);
                } else {
                    self.refuse(pool, frame, group, DropReason::Reassembly, now);
                }
                self.dirty.add(egress);
            }
            _ => return Some(frame),
        }
        self.dirty.add(TIMER_PORT);
        self.run_tasks(pool, now);
        None
    }

    /// The address to which grants are to come: one of ours in a subnet that other leaves have a
    /// route to.
    fn home(&self, port: PortId, sender: IpAddr) -> Option<IpAddr> {
        let (routing, vlans) = (&self.settings.routing, &self.settings.ports[port.index()].vlan);
        let mut domains = routing
            .gateways
            .iter()
            .map(|gateway| gateway.domain)
            .filter(|&domain| vlans.carries(domain));
        let on_link = routing.gateway_towards(sender).map(|gateway| gateway.address.addr());
        on_link.or_else(|| domains.find_map(|domain| self.router.routes.source_for(domain, sender)))
    }

    /// Acts on a frame for the switch's own address, if it is a grant or a query.
    pub(super) fn hear_grant<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        arrival: Arrival,
        ip: ip::Header,
    ) {
        let head = pool.head(frame);
        if self.settings.ports[arrival.group.port.index()].is_fabric_link
            && let Some(fabric) = &mut self.fabric
            && let Some((answer, _)) = Header::parse(head, ip)
        {
            fabric.receive_answer(ip.addresses(head).0, answer, arrival.now);
            self.dirty.add(TIMER_PORT);
            self.run_tasks(pool, arrival.now);
        }
    }

    /// Runs the fabric's timers, and gives the grants that are due for this port.
    #[inline(never)]
    pub(super) fn run_fabric<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) {
        let Some(fabric) = &mut self.fabric else { return };
        if id == TIMER_PORT {
            fabric.look(now);
        }
        if id == TIMER_PORT && fabric.tick_at() <= now {
            fabric.tick(now);
            // What was given up on no longer fills a port's window.
            for port in PortId::range(self.ports.len()) {
                self.dirty.add(port);
            }
        }
        while let Some(priority) = fabric.grant(id, now) {
            self.ports[id.index()].classes[priority].egress.grants_sent += 1;
        }
        self.run_tasks(pool, now);
    }

    fn run_tasks<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) {
        while let Some(task) = self.fabric.as_mut().and_then(|fabric| fabric.next_task()) {
            match task {
                Task::Send(message) => self.send_message(pool, message, &[], now),
                Task::Cut { frame, first, cells, depth } => {
                    self.cut(pool, frame, (first, cells), depth, now)
                }
                Task::Flush((frame, arrival, _)) => {
                    self.count_drop(pool, &frame, arrival.group, DropReason::NoGrant, now);
                    self.discard_charged(pool, frame, &arrival, now);
                }
                Task::Deliver(stream, delivery, packet) => {
                    self.deliver(pool, stream, delivery, packet, now)
                }
            }
        }
    }

    fn cut<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        (mut frame, arrival, link): Waiting<F>,
        (mut message, cells): (Message, usize),
        depth: u64,
        now: Time,
    ) {
        let priority = arrival.group.priority;
        for at in [MarkAt::Enqueue, MarkAt::Dequeue] {
            self.mark(pool, &mut frame, link.with(priority), at, depth);
        }
        let (port, waited) = (&mut self.ports[link.index()], now.since(arrival.now).as_nanos());
        port.classes[priority].delays.record(waited, 1);
        if let Some(fabric) = &mut self.fabric {
            fabric.waits[priority].add(waited, 1);
        }
        port.classes[priority].egress.depth_peak_bytes =
            port.classes[priority].egress.depth_peak_bytes.max(depth);

        self.ports[arrival.group.port.index()].counters.consumed_frames += 1;
        self.with_buffer(|switch, bytes| {
            pool.gather(&frame, bytes);
            switch.discard_charged(pool, frame, &arrival, now);
            // Cells of one size, or the link that got each frame's short one would get too little.
            let packet = &bytes[bytes.len() - arrival.payload..];
            for part in packet.chunks(arrival.payload.div_ceil(cells)) {
                switch.send_message(pool, message, part, now);
                message.header.offset += part.len() as u16;
                message.turn = message.turn.wrapping_add(1);
            }
        });
    }

    fn send_message<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        message: Message,
        part: &[u8],
        now: Time,
    ) {
        let Message { from, to, header, turn } = message;
        let (link, domain, mac) = match self.link_in_turn(pool, message, now) {
            Ok(found) => found,
            Err(reason) => {
                let reason = if header.is_overhead() { DropReason::CellLost } else { reason };
                return self.lose_own(TIMER_PORT, header.priority, reason);
            }
        };
        let ends = ((self.settings.routing.mac, from), (mac, to));
        // In their frames' class, so that a full spine pauses a lossless class's cells too.
        let table = &self.settings.ports[link.index()].table;
        let dscp = table.dscp.iter().position(|&priority| priority == header.priority.get());
        let priority = dscp.map_or(Priority::new(table.default), |_| header.priority);
        self.with_buffer(|switch, bytes| {
            if header.emit(part, ends, (turn as u16, dscp.unwrap_or(0) as u8), bytes).is_some() {
                switch.ports[link.index()].counters.cells_sent +=
                    u64::from(header.kind == MessageKind::Cell);
                let arrival = Arrival::uncharged(link.with(priority), domain, bytes.len(), now);
                switch.enqueue_own(pool, bytes, arrival, link);
            }
        });
    }

    /// The port, the domain and the neighbour of the link whose turn it is, or of the next that works.
    fn link_in_turn<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        message: Message,
        now: Time,
    ) -> Result<(PortId, u16, Mac), DropReason> {
        for skipped in 0.. {
            let Some(Hop::Via(hops)) = self.router.routes.find(message.to) else {
                return Err(DropReason::NoRoute);
            };
            let living = hops.iter().filter(|hop| self.is_usable(hop));
            let count = living.clone().count();
            let hop = (skipped < count)
                .then(|| living.clone().nth(message.turn.wrapping_add(skipped) % count));
            let Some(&NextHop { domain, address, mac, .. }) = hop.flatten() else {
                return Err(if count == 0 { DropReason::LinkDown } else { DropReason::Unresolved });
            };
            let mac = mac.or_else(|| self.learned_mac(pool, domain, address, now).ok().flatten());
            if let Some((port, mac)) = routed_port(domain).zip(mac) {
                return Ok((port, domain, mac));
            }
        }
        Err(DropReason::Unresolved)
    }

    fn deliver<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        stream: Stream,
        delivery: Delivery,
        packet: Result<Vec<u8>, DropReason>,
        now: Time,
    ) {
        let Stream { egress, priority, destination, .. } = stream;
        let packet = match packet {
            Ok(packet) => packet,
            Err(reason) => return self.lose_own(egress, priority, reason),
        };
        let ether_type = if destination.is_ipv6() { ether_type::IPV6 } else { ether_type::IPV4 };
        self.with_buffer(|switch, bytes| {
            for part in [&delivery.macs[..], &ether_type.to_be_bytes(), &packet] {
                bytes.extend_from_slice(part);
            }
            let group = delivery.ingress.with(priority);
            let arrival = Arrival::uncharged(group, delivery.vlan, bytes.len(), now);
            let is_taken = switch.enqueue_own(pool, bytes, arrival, egress);
            let Some(fabric) = &mut switch.fabric else { return };
            fabric.spare_packets.push(packet);
            if !is_taken {
                fabric.drained(egress, priority, bytes.len());
            }
        });
    }
}
