//! What a driver needs in order to forward, by itself, the frames that would not have waited.

use std::net::IpAddr;

use weir_classifier::LONGEST_CUT;

use super::Switch;
use super::routing::is_routable;
use crate::router::{Hop, NextHop};
use crate::settings::{Multipath, Queueing, Settings};
use crate::units::{Bytes, Duration, PerPriority, PortId, Priorities, Priority, Time};
use crate::vlan::is_vlan;
use crate::wire::ethernet::{self, LINE_OVERHEAD, Mac};
use crate::wire::ip;
use crate::{FramePool, Node};

/// A driver tells the switch of a shortcut's use this often, whenever it runs at all.
pub const SHORTCUT_REVIEW: Duration = Duration::from_millis(100);
/// A shortcut ends after this long unless it is found again.
const LIFETIME: Duration = Duration::from_millis(2000);
const LEAST_AGEING: Duration = Duration::from_millis(1000);

/// What the switch does with each frame of one flow, while nothing waits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shortcut {
    pub egress: PortId,
    /// The destination and the source with which a routed frame leaves.
    pub macs: Option<[Mac; 2]>,
    /// A longer frame may be dropped or marked, or set a watermark.
    pub longest: Bytes,
    /// The most that may be on its way out, in a class that a pause has to stop in time.
    pub burst: Option<Bytes>,
    pub finishes_checksums: bool,
    pub until: Time,
    /// The entries that its frames keep alive.
    source: (u16, Mac, PortId),
    neighbor: Option<NeighborKey>,
}

/// The frames of one class that a driver has forwarded from a port, or to one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Forwarded {
    pub frames: u64,
    pub bytes: u64,
    /// What the short ones lack of the least length.
    pub padding: u64,
}

/// A domain, and an address in it.
type NeighborKey = (u16, IpAddr);

impl Settings {
    /// Why each frame of this port has to cross the pipeline, if it has to.
    pub fn shortcut_objection(&self, id: PortId) -> Option<&'static str> {
        let has_credits = || self.ports.iter().any(|it| it.link.credits != PerPriority::default());
        Some(match &self.ports[id.index()] {
            _ if !self.mirrors.is_empty() => "the switch has a mirror",
            _ if self.scheduled.is_some() => "the switch is in a scheduled fabric",
            _ if self.queueing == Queueing::InputFifo => "`queueing` is input_fifo",
            _ if self.telemetry => "the switch has `telemetry`",
            _ if self.buffer_policy.is_some() => "the buffer has a `policy`",
            _ if self.macs.ageing < LEAST_AGEING => "MAC addresses age in under a second",
            port if port.partitions.is_some() => "the port has `partitions`",
            _ if has_credits() => "a class has credits",
            _ => return None,
        })
    }
}

impl<F> Switch<F> {
    /// Grows whenever a frame, a link or a timer may have changed a shortcut.
    #[inline]
    pub fn shortcuts_version(&self) -> u64 {
        self.shortcuts_version
    }

    /// The way of the frames that have the same [`weir_classifier::Flow`] as the one with this head.
    pub fn shortcut(
        &self,
        (id, priority): (PortId, Priority),
        head: &[u8],
        now: Time,
    ) -> Option<Shortcut> {
        let (port, settings) = (&self.ports[id.index()], &self.settings.ports[id.index()]);
        let (ethernet, class) = (ethernet::Header::parse(head)?, &settings.classes[priority]);
        let ip = ip::Header::locate(head, &ethernet)?;
        if !self.taps.is_empty()
            || self.fabric.is_some()
            || ethernet.source.is_group()
            || ethernet.destination.is_group()
            || !class.lossless && ip.roce_dscp(head).is_some()
        {
            return None;
        }
        let vlan = settings.vlan.admit(ethernet.tag)?;
        // Near its end an address is renewed by the frame itself, before anything can miss it.
        let renewable = self.bridge.macs.expiry(vlan, ethernet.source, port.bridge_port)?
            - (SHORTCUT_REVIEW + SHORTCUT_REVIEW);
        let is_routed =
            self.router.routes.serves(vlan) && self.is_router(vlan, ethernet.destination);
        let (domain, mac, neighbor) = if is_routed {
            self.known_hop(head, ip, class.multipath)?
        } else {
            (Some(vlan).filter(|&vlan| is_vlan(vlan))?, ethernet.destination, None)
        };
        let (found, known_until) = match self.port_of(domain) {
            Some(port) => (port, Time::NEVER),
            None => {
                let found = self.find_in_vlan(domain, mac, now)?;
                (found, self.bridge.macs.expiry(domain, mac, found)?)
            }
        };
        let egress = self.member_for(found, head).ok()?;
        let out = &self.settings.ports[egress.index()];
        let longest = u64::from(settings.mtu.min(out.mtu)) + ethernet.length as u64;
        let unmarked = out.classes[priority].ecn.map_or(u64::MAX, |ecn| ecn.min.0);
        let deepest = self.ports[egress.index()].classes[priority].egress.depth_peak_bytes;
        let watermark = deepest.min(self.buffer.peak_bytes(id.with(priority)));
        let until = (now + LIFETIME).min(renewable).min(known_until);
        let is_plain = (is_routed || found != port.bridge_port)
            // Findings need to know where lossless frames go, and only a queued one tells them.
            && (!class.lossless || port.has_destination(egress))
            && out.vlan.egress_tag(domain, ethernet.tag, priority) == ethernet.tag
            && [id, egress].iter().all(|&id| self.settings.shortcut_objection(id).is_none());
        (is_plain && until > now).then_some(Shortcut {
            egress,
            macs: is_routed.then_some([mac, self.settings.routing.mac]),
            longest: Bytes(longest.min(unmarked).min(watermark).min(LONGEST_CUT)),
            burst: class.lossless.then_some(out.link.burst),
            finishes_checksums: settings.finish_checksums,
            until,
            source: (vlan, ethernet.source, port.bridge_port),
            neighbor,
        })
    }

    /// The domain and the MAC of the packet's next hop, and that neighbour if it was learned.
    fn known_hop(
        &self,
        head: &[u8],
        ip: ip::Header,
        multipath: Multipath,
    ) -> Option<(u16, Mac, Option<NeighborKey>)> {
        let destination = Some(ip.addresses(head).1).filter(|&address| is_routable(address))?;
        let hop = match (self.router.routes.find(destination)?, multipath) {
            (&Hop::Connected(domain), _) => {
                NextHop::new(domain, destination, self.router.neighbors.fixed(destination))
            }
            (Hop::Via(hops), _) if hops.len() == 1 => hops[0],
            (Hop::Via(hops), Multipath::Hash) => self.choose(hops, self.hash(head, ip))?,
            _ => return None,
        };
        let key =
            (hop.domain, if hop.address.is_unspecified() { destination } else { hop.address });
        let mac = hop.mac.or_else(|| self.router.neighbors.known(key))?;
        Some((hop.domain, mac, hop.mac.is_none().then_some(key)))
    }

    /// Does for the tables what the shortcut's frames would have done, the last of them `at` a time.
    pub fn note_use<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        shortcut: &Shortcut,
        (at, now): (Time, Time),
    ) {
        self.bridge.macs.renew(shortcut.source, at.min(now));
        if let Some((domain, address)) = shortcut.neighbor {
            // Only the question matters. Without an answer, the shortcut is not found again.
            let _ = self.learned_mac(pool, domain, address, now);
        }
    }

    /// Those of the priorities in which the port holds nothing, and would admit a frame.
    #[inline]
    pub fn idle_priorities(&self, id: PortId, among: Priorities) -> Priorities {
        let port = &self.ports[id.index()];
        let is_idle = |&priority: &Priority| {
            let cost = self.buffer.cost(self.longest_cut(id), 2);
            port.refusal.is_none()
                && !port.watchdog.is_dropping(priority)
                && self.buffer.is_idle_with_room(id.with(priority), cost)
        };
        among.filter(is_idle).collect()
    }

    /// Those of the priorities that the port would send as soon as its line is free.
    #[inline]
    pub fn open_priorities<P: FramePool<Frame = F>>(
        &mut self,
        id: PortId,
        among: Priorities,
        now: Time,
    ) -> Priorities {
        let (paused, port) = (self.ports[id.index()].link.paused(now), &self.ports[id.index()]);
        if self.has_backlog(id) || Node::<P>::deadline(self, id) <= port.link.free_at().max(now) {
            return Priorities::NONE;
        }
        let cells = self.buffer.cost(self.longest_cut(id), 2).cells.into();
        let is_open = |&priority: &Priority| {
            self.closed_reason(id, priority).is_none()
                && port.egress_limits[priority]
                    .is_none_or(|limit| self.buffer.fits_egress(id.with(priority), limit, cells))
        };
        among.without(paused).without(port.held).filter(is_open).collect()
    }

    fn longest_cut(&self, id: PortId) -> usize {
        self.settings.ports[id.index()].max_frame().0.min(LONGEST_CUT) as usize
    }

    #[inline]
    pub fn has_backlog(&self, id: PortId) -> bool {
        !self.queues.backlog(id).is_empty()
    }

    /// When the port's line is free.
    #[inline]
    pub fn line_free_at(&self, id: PortId) -> Time {
        self.ports[id.index()].link.free_at()
    }

    /// Says that the driver's own frames take the port's line until then.
    #[inline]
    pub fn occupy_line(&mut self, id: PortId, until: Time) {
        self.ports[id.index()].link.occupy(until);
    }

    /// Counts frames that came in by the port, as if they had crossed the pipeline.
    pub fn count_forwarded_from(&mut self, id: PortId, priority: Priority, from: Forwarded) {
        let port = &mut self.ports[id.index()];
        port.counters.rx_frames += from.frames;
        port.counters.rx_bytes += from.bytes;
        port.classes[priority].ingress.rx_frames += from.frames;
        port.classes[priority].ingress.rx_bytes += from.bytes;
        let link = &self.settings.ports[id.index()].link;
        port.add_late_arrivals(link, from.bytes + from.frames * LINE_OVERHEAD as u64);
    }

    /// Sees whether those came too fast. Their counts were read between these two times.
    pub fn time_forwarded_from(&mut self, id: PortId, read_between: [Time; 2]) {
        self.ports[id.index()].time_late_arrivals(read_between);
    }

    /// Counts frames that left by the port, as if they had crossed the pipeline.
    pub fn count_forwarded_to(&mut self, id: PortId, priority: Priority, to: Forwarded) {
        let port = &mut self.ports[id.index()];
        port.counters.cut_through_frames += to.frames;
        port.counters.tx_frames += to.frames;
        port.counters.tx_bytes += to.bytes;
        port.counters.tx_wire_bytes += to.bytes + to.padding + to.frames * LINE_OVERHEAD as u64;
        port.classes[priority].count_sent(to.frames, to.bytes, 0);
    }
}
