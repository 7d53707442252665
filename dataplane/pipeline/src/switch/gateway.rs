//! The frames that the switch sends as a gateway: ARP, neighbour discovery and ICMP.

use std::net::{IpAddr, Ipv6Addr};

use super::Switch;
use super::ingress::Arrival;
use super::routing::is_routable;
use crate::counters::DropReason;
use crate::settings::Gateway;
use crate::units::{Duration, PortId, Priority, Time};
use crate::wire::ethernet::{self, Mac};
use crate::wire::icmp::{Message, Problem};
use crate::wire::ip;
use crate::wire::neighbor::NeighborMessage;
use crate::{FramePool, vlan};

/// Frames of the switch's own that may wait on one port.
const OWN_QUEUE: usize = 64;
/// The switch's own frames go ahead of data, so ICMP is limited to 1,000 a second, in bursts of 50.
const ICMP_EVERY: Duration = Duration::from_millis(1);
const ICMP_BURST: Duration = Duration::from_millis(50);

impl<F> Switch<F> {
    /// Learns from an ARP or neighbour discovery message, and answers it if it asks for us.
    pub(super) fn hear_neighbor<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        arrival: Arrival,
    ) {
        let head = pool.head(frame);
        let Some(message) =
            ethernet::Header::parse(head).and_then(|header| NeighborMessage::parse(head, &header))
        else {
            return;
        };
        let (routing, port) = (&self.settings.routing, arrival.group.port);
        let is_ours = routing.gateways.iter().any(|gateway| {
            gateway.domain == arrival.vlan && gateway.address.addr() == message.target
        });
        let is_on_link = routing
            .gateway_towards(message.sender)
            .is_some_and(|gateway| gateway.domain == arrival.vlan);
        if message.mac.is_group() {
            return;
        }
        if is_ours && message.is_question && message.sender != message.target {
            let answer = NeighborMessage {
                is_question: false,
                sender: message.target,
                mac: routing.mac,
                target: message.sender,
            };
            self.send_neighbor_message(pool, port, arrival.vlan, arrival.now, |out| {
                answer.emit(message.mac, out)
            });
        }
        if is_on_link {
            for waiting in
                self.router.neighbors.learn(message.sender, message.mac, is_ours, arrival.now)
            {
                self.send_awaited(pool, waiting, (message.mac, port), arrival.now);
            }
        }
    }

    /// Tells each link that has come up which MAC the router's addresses have, by gratuitous ARP
    /// (RFC 5227) and unsolicited advertisements (RFC 4861). A neighbour may remember another.
    pub fn announce<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) {
        for id in PortId::range(self.ports.len()) {
            let port = &mut self.ports[id.index()];
            if !port.up || std::mem::replace(&mut port.is_announced, true) {
                continue;
            }
            for index in 0..self.settings.routing.gateways.len() {
                let (routing, vlans) =
                    (&self.settings.routing, &self.settings.ports[id.index()].vlan);
                let Gateway { domain, address } = routing.gateways[index];
                let (sender, is_question) = (address.addr(), address.addr().is_ipv4());
                let target = if is_question { sender } else { Ipv6Addr::UNSPECIFIED.into() };
                let message = NeighborMessage { is_question, sender, mac: routing.mac, target };
                if vlans.carries(domain) {
                    self.send_neighbor_message(pool, id, domain, now, |out| {
                        message.emit(Mac::default(), out)
                    });
                }
            }
        }
    }

    /// Asks on every port of `domain` who has `address`.
    pub(super) fn ask_for<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        domain: u16,
        address: IpAddr,
        now: Time,
    ) {
        let routing = &self.settings.routing;
        let Some(sender) = routing.source_for(domain, address) else { return };
        let question =
            NeighborMessage { is_question: true, sender, mac: routing.mac, target: address };
        for port in PortId::range(self.ports.len()) {
            if self.ports[port.index()].up && self.settings.ports[port.index()].vlan.carries(domain)
            {
                self.send_neighbor_message(pool, port, domain, now, |out| {
                    question.emit(Mac::default(), out)
                });
            }
        }
    }

    pub(super) fn answer_echo<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        arrival: Arrival,
        ip: ip::Header,
    ) {
        let (mut whole, mut reply) = (Vec::new(), Vec::new());
        let request = pool.contiguous(frame, &mut whole);
        let (peer, own) = ip.addresses(request);
        let (from, to) = ((self.settings.routing.mac, own), (source(request), peer));
        if let Some(message) = Message::echo_reply(request, ip)
            && self.may_send_icmp(arrival.now)
            && message.emit(from, to, &mut reply).is_some()
        {
            self.send_own(pool, arrival.group.port, arrival.vlan, &reply, arrival.now);
        }
    }

    /// Tells the sender, by way of whoever passed the frame to us, why it went no further.
    pub(super) fn send_icmp_error<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        arrival: Arrival,
        ip: ip::Header,
        problem: Problem,
    ) {
        let (head, routing) = (pool.head(frame), &self.settings.routing);
        let (peer, _) = ip.addresses(head);
        let Some(own) = routing.source_for(arrival.vlan, peer).filter(|_| is_routable(peer)) else {
            return;
        };
        let (from, to, mut error) = ((routing.mac, own), (source(head), peer), Vec::new());
        if let Some(message) = Message::error(problem, head, ip)
            && self.may_send_icmp(arrival.now)
            && message.emit(from, to, &mut error).is_some()
        {
            self.send_own(pool, arrival.group.port, arrival.vlan, &error, arrival.now);
        }
    }

    fn may_send_icmp(&mut self, now: Time) -> bool {
        let may = self.router.icmp_spent_until <= now + ICMP_BURST;
        if may {
            self.router.icmp_spent_until = self.router.icmp_spent_until.max(now) + ICMP_EVERY;
        }
        may
    }

    fn send_neighbor_message<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        domain: u16,
        now: Time,
        emit: impl FnOnce(&mut Vec<u8>) -> Option<()>,
    ) {
        let mut bytes = Vec::new();
        if emit(&mut bytes).is_some() {
            self.send_own(pool, port, domain, &bytes, now);
        }
    }

    fn send_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        domain: u16,
        bytes: &[u8],
        now: Time,
    ) {
        let settings = &self.settings.ports[port.index()];
        let priority = Priority::new(settings.table.default);
        let tag = settings.vlan.egress_tag(domain, None, priority);
        self.queue_own(pool, port, tag, bytes, now);
    }

    pub(super) fn queue_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        tag: Option<u16>,
        bytes: &[u8],
        now: Time,
    ) {
        let priority = Priority::new(self.settings.ports[port.index()].table.default);
        self.ports[port.index()].counters.generated_frames += 1;
        let Some(mut frame) = pool.create(bytes.len(), |frame| frame.copy_from_slice(bytes)) else {
            return self.ports[port.index()].drops[priority].add(DropReason::NoChunk, 1);
        };
        if !self.ports[port.index()].up {
            return self.refuse(pool, frame, port.with(priority), DropReason::LinkDown, now);
        }
        if self.own_frames[port.index()].len() >= OWN_QUEUE {
            return self.refuse(pool, frame, port.with(priority), DropReason::EgressLimit, now);
        }
        // A new frame is not shared, so this needs no memory and cannot fail.
        let _ = vlan::retag(pool, &mut frame, tag);
        self.own_frames[port.index()].push_back(frame);
        self.dirty.add(port);
    }
}

fn source(frame: &[u8]) -> Mac {
    ethernet::Header::parse(frame).map(|header| header.source).unwrap_or_default()
}
