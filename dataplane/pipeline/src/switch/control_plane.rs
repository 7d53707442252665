//! Takes routes, neighbours and frames from a kernel that is the switch's control plane.

use std::net::IpAddr;

use weir_classifier::classify;

use super::Switch;
use super::own::OWN_QUEUE;
use crate::FramePool;
use crate::counters::DropReason;
use crate::kernel::{Fib, Kernel};
use crate::units::{Bytes, Duration, PortId, Priority, Time};
use crate::wire::ethernet::{self, Mac, wire_length};

/// The kernel's frames go ahead of data, so they may take one part in this many of a port's speed.
const LINE_SHARE: u64 = 10;
const LINE_BURST: Duration = Duration::from_millis(20);
/// A port that takes none of the kernel's frames for this long holds up its VLAN's others no more.
const PATIENCE: Duration = Duration::from_millis(200);

pub(super) struct AttachedKernel {
    pub(super) calls: Box<dyn Kernel>,
    pub(super) scratch: Vec<u8>,
}

impl<F> Switch<F> {
    /// From now on the switch has the kernel's addresses, routes and neighbours, and not those of
    /// its settings.
    pub fn attach_kernel(&mut self, calls: Box<dyn Kernel>, fib: Fib) {
        self.kernel = Some(AttachedKernel { calls, scratch: Vec::new() }.into());
        self.router.neighbors.follow_kernel();
        self.set_kernel_routes(fib);
    }

    /// Returns the old routes, for the caller to free.
    pub fn set_kernel_routes(&mut self, fib: Fib) -> Fib {
        Fib(std::mem::replace(&mut self.router.routes, fib.0))
    }

    /// Records the neighbour's MAC, or that the kernel no longer has one.
    pub fn set_kernel_neighbor<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        (domain, address): (u16, IpAddr),
        mac: Option<Mac>,
        now: Time,
    ) {
        let Some(mac) = mac else { return self.router.neighbors.forget((domain, address)) };
        let port = self.port_of(domain).or_else(|| self.find_in_vlan(domain, mac, now));
        for waiting in self.router.neighbors.copy_from_kernel((domain, address), mac) {
            self.send_awaited(pool, waiting, (mac, port), now);
        }
    }

    /// Whether any port of the domain can carry frames.
    pub fn has_link(&self, domain: u16) -> bool {
        PortId::range(self.ports.len()).any(|id| self.is_flooded_to(id, domain))
    }

    pub(super) fn tell_kernel_of_links(&mut self) {
        if let Some(kernel) = &mut self.kernel {
            kernel.calls.links_changed();
        }
    }

    /// Sends a frame that the kernel wrote to the interface of `domain`, or counts its drop.
    /// Returns false if the frame is to be offered again shortly.
    pub fn send_from_kernel<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        domain: u16,
        frame: &[u8],
        now: Time,
    ) -> bool {
        let to = match ethernet::Header::parse(frame) {
            Some(header) if header.tag.is_none() => Ok(header.destination),
            Some(_) => Err(DropReason::VlanFiltered),
            None => Err(DropReason::Malformed),
        };
        let ports = to.and_then(|to| {
            let ports: Vec<_> = match self.find_in_vlan(domain, to, now) {
                Some(port) => vec![port],
                None => PortId::range(self.ports.len())
                    .filter(|&id| self.is_flooded_to(id, domain))
                    .collect(),
            };
            ports.into_iter().map(|port| self.member_for(port, frame)).collect()
        });
        let ports: Vec<_> = match ports {
            Ok(ports) if !Vec::is_empty(&ports) => ports,
            lost => {
                self.refuse_from_kernel(domain, lost.err().unwrap_or(DropReason::LinkDown));
                return true;
            }
        };
        let mut must_wait = false;
        for &id in &ports {
            if !self.has_room_for_kernel(id, frame, now) {
                let since = self.ports[id.index()].kernel_waits_since.get_or_insert(now);
                must_wait |= now < *since + PATIENCE;
            }
        }
        for id in ports.into_iter().filter(|_| !must_wait) {
            self.queue_from_kernel(pool, id, domain, frame, now);
        }
        !must_wait
    }

    /// Counts a frame from the kernel that is not to be sent, at the first port of its domain.
    pub fn refuse_from_kernel(&mut self, domain: u16, reason: DropReason) {
        let place = self.settings.ports.iter().position(|port| port.vlan.carries(domain));
        let id = PortId(place.unwrap_or(0) as u16);
        self.lose_own(id, self.default_priority(id), reason);
    }

    /// A frame in a lossless class waits out that class's pause, as the peer's headroom assumes.
    fn has_room_for_kernel(&mut self, id: PortId, frame: &[u8], now: Time) -> bool {
        let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
        let priority = Priority::new(classify(frame, &settings.table).ring);
        self.own_frames[id.index()].len() < OWN_QUEUE / 2
            && port.kernel_share.has_room(LINE_BURST, now)
            && !(settings.classes[priority].lossless && port.link.paused(now).contains(priority))
    }

    fn queue_from_kernel<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        domain: u16,
        frame: &[u8],
        now: Time,
    ) {
        let mtu = self.settings.ports[id.index()].mtu as usize;
        let refusal = (frame.len() > ethernet::HEADER_LENGTH + mtu).then_some(DropReason::Oversize);
        let has_room = self.has_room_for_kernel(id, frame, now);
        if let Some(reason) = refusal.or((!has_room).then_some(DropReason::EgressLimit)) {
            return self.lose_own(id, self.default_priority(id), reason);
        }
        let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
        let line = Bytes(LINE_SHARE * u64::from(wire_length(frame.len())));
        port.kernel_share.spend(settings.link.speed.time_for(line), now);
        port.kernel_waits_since = None;
        port.counters.cpu_frames_sent += 1;
        let priority = Priority::new(classify(frame, &settings.table).ring);
        let tag = settings.vlan.egress_tag(domain, None, priority);
        self.queue_own(pool, id, (frame, tag), OWN_QUEUE, now);
    }
}
