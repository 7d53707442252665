//! The frames that the switch sends as a gateway: ARP, neighbour discovery and ICMP.

use std::net::{IpAddr, Ipv6Addr};

use super::Switch;
use super::ingress::Arrival;
use super::routing::is_routable;
use crate::FramePool;
use crate::settings::Gateway;
use crate::units::{Duration, PortId, Time};
use crate::wire::ethernet::{self, Mac};
use crate::wire::icmp::{Message, Problem};
use crate::wire::ip;
use crate::wire::neighbor::NeighborMessage;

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
            let sender = (arrival.vlan, message.sender);
            let is_news = self.router.neighbors.known(sender) != Some(message.mac);
            self.shortcuts_version += u64::from(is_news);
            for waiting in self.router.neighbors.learn(sender, message.mac, is_ours, arrival.now) {
                self.send_awaited(pool, waiting, (message.mac, Some(port)), arrival.now);
            }
        }
    }

    /// Tells each link that has come up which MAC the router's addresses have, by gratuitous ARP
    /// (RFC 5227) and unsolicited advertisements (RFC 4861). A neighbour may remember another.
    pub fn announce<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) {
        for id in PortId::range(self.ports.len()) {
            if self.kernel.is_some()
                || !self.is_open(id)
                || std::mem::replace(&mut self.ports[id.index()].is_announced, true)
            {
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
        let Some(sender) = self.router.routes.source_for(domain, address) else { return };
        let question =
            NeighborMessage { is_question: true, sender, mac: routing.mac, target: address };
        for port in PortId::range(self.ports.len()) {
            if self.is_flooded_to(port, domain) {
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
        let mut whole = Vec::new();
        let (head, routing) = (pool.contiguous(frame, &mut whole), &self.settings.routing);
        let (peer, asked) = ip.addresses(head);
        let own = match problem {
            Problem::PortUnreachable => Some(asked),
            _ => self.router.routes.any_source_for(arrival.vlan, peer),
        };
        let Some(own) = own.filter(|_| is_routable(peer)) else { return };
        let (from, to, mut error) = ((routing.mac, own), (source(head), peer), Vec::new());
        if let Some(message) = Message::error(problem, head, ip)
            && self.may_send_icmp(arrival.now)
            && message.emit(from, to, &mut error).is_some()
        {
            self.send_own(pool, arrival.group.port, arrival.vlan, &error, arrival.now);
        }
    }

    fn may_send_icmp(&mut self, now: Time) -> bool {
        self.router.icmp.allows(ICMP_EVERY, ICMP_BURST, now)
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
}

fn source(frame: &[u8]) -> Mac {
    ethernet::Header::parse(frame).map(|header| header.source).unwrap_or_default()
}
