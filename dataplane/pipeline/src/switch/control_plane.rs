//! Takes routes, neighbours and frames from a kernel that is the switch's control plane.

use std::net::IpAddr;

use weir_classifier::classify;

use super::Switch;
use super::ingress::Arrival;
use super::own::OWN_QUEUE;
use super::traps::Way;
use crate::FramePool;
use crate::buffer::Cost;
use crate::counters::DropReason;
use crate::kernel::{Fib, Kernel, Trap};
use crate::settings::KERNEL_QUEUE;
use crate::units::{Bytes, Duration, PortId, Priority, Time};
use crate::wire::ethernet::{self, Mac, wire_length};

/// Each kind of the kernel's protocols goes ahead of data for one part in this many of the line.
const LINE_SHARE: u64 = 50;
const LINE_BURST: Duration = Duration::from_millis(100);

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
        self.shortcuts_version += 1;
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
    pub fn send_from_kernel<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        domain: u16,
        frame: &[u8],
        now: Time,
    ) {
        let header = match ethernet::Header::parse(frame) {
            Some(header) if header.tag.is_none() => header,
            Some(_) => return self.refuse_from_kernel(domain, DropReason::VlanFiltered, 1),
            None => return self.refuse_from_kernel(domain, DropReason::Malformed, 1),
        };
        let trap = self.sort(frame, &header, domain, Way::Out);
        let (known, mut is_sent) = (self.find_in_vlan(domain, header.destination, now), false);
        for id in PortId::range(self.ports.len()) {
            if known.map_or_else(|| self.is_flooded_to(id, domain), |known| known == id)
                && let Ok(member) = self.member_for(id, frame)
            {
                self.queue_from_kernel(pool, member, (domain, trap), frame, now);
                is_sent = true;
            }
        }
        if !is_sent {
            self.refuse_from_kernel(domain, DropReason::LinkDown, 1);
        }
    }

    /// Counts frames from the kernel that are not to be sent, at the first port of their domain.
    pub fn refuse_from_kernel(&mut self, domain: u16, reason: DropReason, frames: u64) {
        let place = self.settings.ports.iter().position(|port| port.vlan.carries(domain));
        let id = PortId(place.unwrap_or(0) as u16);
        let (priority, port) = (self.default_priority(id), &mut self.ports[id.index()]);
        port.counters.generated_frames += frames;
        port.classes[priority].count_drops(reason, frames);
    }

    /// A protocol's frames go ahead of data, within their share. Any other frame waits its turn in
    /// its class, so that no flood of answers can hold up a hello.
    fn queue_from_kernel<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        (domain, trap): (u16, Trap),
        frame: &[u8],
        now: Time,
    ) {
        let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
        let priority = Priority::new(classify(frame, &settings.table).ring);
        let line = Bytes(LINE_SHARE * u64::from(wire_length(frame.len())));
        let share = &mut port.policers[Way::Out as usize][trap as usize];
        let goes_ahead = !matches!(trap, Trap::Unicast | Trap::Broadcast)
            && !settings.classes[priority].lossless
            && frame.len() <= ethernet::HEADER_LENGTH + settings.mtu as usize
            && self.own_frames[id.index()].len() < OWN_QUEUE
            && share.allows(settings.link.speed.time_for(line), LINE_BURST, now);
        if goes_ahead {
            port.counters.cpu_frames_sent += 1;
            let tag = settings.vlan.egress_tag(domain, None, priority);
            return self.queue_own(pool, id, (frame, tag), OWN_QUEUE, now);
        }
        if port.kernel_frames[priority] >= KERNEL_QUEUE {
            return self.lose_own(id, priority, DropReason::CpuQueueFull);
        }
        let arrival = Arrival::uncharged(id.with(priority), domain, frame.len(), now);
        if self.enqueue_own(pool, frame, Arrival { cost: Cost::OF_KERNEL, ..arrival }, id) {
            let port = &mut self.ports[id.index()];
            port.kernel_frames[priority] += 1;
            port.counters.cpu_frames_sent += 1;
        }
    }
}
