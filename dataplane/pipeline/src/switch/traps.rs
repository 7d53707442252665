//! Sorts the frames that are for the kernel, polices them, and hands them over.

use std::net::IpAddr;

use weir_classifier::ether_type;

use super::Switch;
use super::ingress::{Arrival, Destination};
use crate::FramePool;
use crate::counters::DropReason;
use crate::kernel::Trap;
use crate::router::Hop;
use crate::units::Duration;
use crate::wire::ethernet::{self, Mac};
use crate::wire::neighbor::NeighborMessage;
use crate::wire::{ip, word};

/// A policer lets through at once what its rate allows in this time.
const BURST: Duration = Duration::from_millis(100);
const OSPF: u8 = 89;
const VRRP: u8 = 112;
const BGP_PORT: u16 = 179;
const BFD_PORTS: [u16; 3] = [3784, 3785, 4784];
const DHCP_PORTS: [u16; 4] = [67, 68, 546, 547];
const ROUTER_SOLICITATION: u8 = 133;
const ROUTER_ADVERTISEMENT: u8 = 134;

/// To the kernel, or from it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    In,
    Out,
}

impl<F> Switch<F> {
    /// Gives the kernel a copy of the frame, if its policer allows.
    #[inline(never)]
    pub(super) fn trap<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        Arrival { group, vlan, now, .. }: Arrival,
    ) -> Result<Destination, DropReason> {
        let header = ethernet::Header::parse(pool.head(frame)).ok_or(DropReason::Malformed)?;
        let trap = self.sort(pool.head(frame), &header, vlan, Way::In);
        let Some(kernel) = &mut self.kernel else { return Ok(Destination::Consume) };
        let port = &mut self.ports[group.port.index()];
        if !port.policers[Way::In as usize][trap as usize].allows(
            self.settings.routing.cpu_interval(),
            BURST,
            now,
        ) {
            return Err(DropReason::CpuPolicer);
        }
        let untagged = &mut kernel.scratch;
        pool.gather(frame, untagged);
        untagged.drain(12..header.length - 2);
        if !kernel.calls.deliver(vlan, trap, untagged) {
            return Err(DropReason::CpuQueueFull);
        }
        port.counters.cpu_frames_received += 1;
        Ok(Destination::Consume)
    }

    /// Forwards a broadcast or multicast frame, and gives it to the kernel too if it is for this
    /// link. Wider groups are not for the switch, which routes no multicast.
    #[inline(never)]
    pub(super) fn trap_group<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        arrival: Arrival,
        address: Mac,
    ) -> Result<Destination, DropReason> {
        let head = pool.head(frame);
        let is_for_link = address == Mac::BROADCAST
            || ip::Header::find(head).is_some_and(|ip| match ip.addresses(head).1 {
                IpAddr::V4(group) => matches!(group.octets(), [224, 0, 0, _]),
                // DHCPv6 relays also meet in a group of the site, ff05::1:3.
                IpAddr::V6(group) => matches!(group.segments(), [0xff02, ..] | [0xff05, .., 1, 3]),
            });
        if !is_for_link {
            return self.bridge(&arrival, address);
        }
        let trapped = self.trap(pool, frame, arrival);
        if !self.has_other_port(&arrival) {
            return trapped;
        }
        let counters = &mut self.ports[arrival.group.port.index()].counters;
        counters.flood_copies += 1;
        match trapped {
            Ok(_) => counters.consumed_frames += 1,
            Err(reason) => self.count_drop(pool, frame, arrival.group, reason, arrival.now),
        }
        self.bridge(&arrival, address)
    }

    pub(super) fn sort(
        &self,
        head: &[u8],
        header: &ethernet::Header,
        domain: u16,
        way: Way,
    ) -> Trap {
        let (routes, is_group) = (&self.router.routes, header.destination.is_group());
        let is_own = |address| is_link_local(address) || routes.find(address) == Some(&Hop::Local);
        let other = if is_group { Trap::Broadcast } else { Trap::Unicast };
        if let Some(message) = NeighborMessage::parse(head, header) {
            let is_ours = way == Way::Out || !is_group || is_own(message.target);
            return if is_ours { Trap::Neighbor } else { other };
        }
        let ip = ip::Header::locate(head, header).filter(|_| header.ether_type != ether_type::ARP);
        let Some(ip) = ip else { return other };
        let peer = if way == Way::In { ip.addresses(head).0 } else { ip.addresses(head).1 };
        let is_on_link = is_link_local(peer)
            || peer.is_multicast()
            || routes.find(peer) == Some(&Hop::Connected(domain));
        let on_link = |trap| if is_on_link { trap } else { Trap::Multihop };
        let [from, to] = [0, 2].map(|at| word(head, ip.end + at).unwrap_or(0));
        match ip.protocol(head) {
            Some(OSPF | VRRP) => on_link(Trap::Hello),
            Some(ip::TCP) if [from, to].contains(&BGP_PORT) => on_link(Trap::Bgp),
            Some(ip::UDP) if BFD_PORTS.contains(&to) => on_link(Trap::Hello),
            Some(ip::UDP) if DHCP_PORTS.contains(&to) => Trap::Dhcp,
            Some(ip::ICMP_V6)
                if matches!((from >> 8) as u8, ROUTER_SOLICITATION | ROUTER_ADVERTISEMENT) =>
            {
                Trap::Neighbor
            }
            _ => other,
        }
    }
}

fn is_link_local(address: IpAddr) -> bool {
    matches!(address, IpAddr::V6(address) if address.is_unicast_link_local())
}
