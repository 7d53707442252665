//! Takes a dead link out of use, and tells the neighbours which routes went with it.

use ipnet::IpNet;

use super::Switch;
use crate::FramePool;
use crate::keepalive::Keepalive;
use crate::router::Routes;
use crate::settings::{Route, routed_port};
use crate::units::{PortId, Priorities, Time};
use crate::wire::link_message::LinkMessage;

impl<F> Switch<F> {
    /// Acts on ports that were enabled or disabled, and runs LACP.
    #[cold]
    pub(super) fn review<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) {
        for id in PortId::range(self.ports.len()) {
            self.update_carrier(pool, id, now);
        }
        self.review_at = self.run_lacp(pool, now);
    }

    pub(super) fn update_carrier<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) {
        let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
        let has_carrier = port.is_plugged && settings.is_enabled && !settings.is_removed;
        if std::mem::replace(&mut port.has_carrier, has_carrier) == has_carrier {
            return;
        }
        if let Some(keepalive) = &mut port.keepalive {
            **keepalive = Keepalive::new(keepalive.interval, now);
            keepalive.repeat(now);
        }
        self.update_link(pool, id, now);
    }

    /// A port is up while it has a carrier and its two ends hear each other.
    pub(super) fn update_link<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) {
        self.shortcuts_version += 1;
        let port = &mut self.ports[id.index()];
        let up = port.has_carrier
            && port.keepalive.as_ref().is_none_or(|keepalive| keepalive.is_alive());
        self.dirty.add(id);
        if std::mem::replace(&mut port.up, up) == up {
            return;
        }
        // A peer that has restarted says that it has not heard us, which is no failure of ours.
        let is_silent = port.keepalive.as_ref().is_some_and(|keepalive| !keepalive.hears_peer());
        port.counters.keepalive_failures += u64::from(port.has_carrier && is_silent);
        port.link.reset(now);
        port.is_announced = false;
        if !up {
            self.close(pool, id, now);
        }
        self.member_link_changed(pool, id, now);
        self.tell_kernel_of_links();
        if self.ports.iter().any(|port| port.keepalive.is_some()) {
            self.reroute(now);
        }
    }

    pub(super) fn receive_link_message<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        message: LinkMessage,
        now: Time,
    ) {
        let port = &mut self.ports[id.index()];
        port.counters.consumed_frames += 1;
        port.counters.link_messages_received += 1;
        self.dirty.add(id);
        match (message, &mut port.keepalive) {
            (LinkMessage::Credit(update), _) => {
                if port.link.starved_since(update.priority).is_some() {
                    port.watchdog.note_pause(update.priority, now);
                }
                port.link.receive_credit(update, now);
            }
            (LinkMessage::Unreachable(prefix), Some(keepalive)) => {
                keepalive.hear_unreachable(prefix)
            }
            (LinkMessage::Keepalive { interval, hears_peer }, Some(keepalive)) => {
                if keepalive.hear(interval, hears_peer, now) {
                    self.reroute(now);
                }
                self.update_link(pool, id, now);
            }
            (_, None) => {}
        }
    }

    /// Runs the port's keepalive timers, and returns its message if one is due and the line is free.
    #[inline(never)]
    pub(super) fn keep_alive<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) -> Option<F> {
        let port = Some(&mut self.ports[id.index()]).filter(|port| port.has_carrier)?;
        if port.keepalive.as_mut()?.expire(now) {
            self.update_link(pool, id, now);
        }
        let port = &mut self.ports[id.index()];
        // Headroom allows for no wait before a pause frame but that for the line.
        if !port.link.is_free(now) || port.up && port.link.deadline(Priorities::NONE) <= now {
            return None;
        }
        let message = port.keepalive.as_mut()?.next_message(&self.router.unreachable, now)?;
        let frame = port.link.message_frame(pool, message, now)?;
        port.counters.generated_frames += 1;
        port.counters.link_messages_sent += 1;
        if self.queues.backlog(id).without(port.link.paused(now)).is_empty() {
            port.link.rest();
        }
        Some(frame)
    }

    /// Builds the routes, less what the neighbours cannot reach.
    pub(super) fn reroute(&mut self, now: Time) {
        self.shortcuts_version += 1;
        if self.kernel.is_some() {
            return;
        }
        let routing = &self.settings.routing;
        let port_of = |domain| routed_port(domain).map(|id| &self.ports[id.index()]);
        let is_withdrawn = |route: &Route, domain| {
            let keepalive = port_of(domain).and_then(|port| port.keepalive.as_ref());
            keepalive.is_some_and(|keepalive| route.is_within(&keepalive.unreachable))
        };
        let keepalives = self.ports.iter().flat_map(|port| &port.keepalive);
        let parts = routing
            .routes_for_parts(keepalives.clone().flat_map(|keepalive| &keepalive.unreachable));
        self.router.routes = Routes::new(routing, &parts, is_withdrawn);

        let is_lost = |route: &&Route| {
            let mut domains = route.via.iter().filter_map(|&hop| routing.gateway_towards(hop));
            domains.all(|gateway| {
                port_of(gateway.domain).is_some_and(|port| !port.up)
                    || is_withdrawn(route, gateway.domain)
            })
        };
        let mut unreachable = Vec::new();
        if self.ports.iter().any(|port| !port.up)
            || keepalives.clone().any(|keepalive| !keepalive.unreachable.is_empty())
        {
            let (lost, living): (Vec<_>, Vec<_>) =
                routing.routes.iter().chain(&parts).partition(is_lost);
            let subnets = routing.gateways.iter().map(|gateway| gateway.address.trunc());
            let living: Vec<_> = living.iter().map(|route| route.prefix).chain(subnets).collect();
            for route in lost {
                add_without(route.prefix, &living, &mut unreachable);
            }
        }
        if unreachable != self.router.unreachable {
            self.router.unreachable = unreachable;
            for (id, port) in PortId::range(self.ports.len()).zip(&mut self.ports) {
                if let Some(keepalive) = &mut port.keepalive {
                    keepalive.repeat(now);
                }
                self.dirty.add(id);
            }
        }
    }
}

/// Adds prefixes that cover all of `prefix` but the `holes` that lie inside it.
fn add_without(prefix: IpNet, holes: &[IpNet], all: &mut Vec<IpNet>) {
    let holes: Vec<_> = holes.iter().copied().filter(|hole| prefix.contains(hole)).collect();
    if holes.is_empty() {
        all.push(prefix);
    } else if !holes.contains(&prefix) {
        for half in prefix.subnets(prefix.prefix_len() + 1).into_iter().flatten() {
            add_without(half, &holes, all);
        }
    }
}
