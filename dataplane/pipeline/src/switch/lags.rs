//! Decides which members of each LAG are in use, and which one a frame takes.

use super::routing::TIMER_PORT;
use super::{Notice, Switch};
use crate::FramePool;
use crate::counters::DropReason;
use crate::lacp::{Aggregator, Lacp};
use crate::lag::{MemberSnapshot, MemberState, Partner};
use crate::router::{flow_hash, mix};
use crate::units::{PortId, Priorities, Time};
use crate::vlan::{routed_lag, routed_port};
use crate::wire::ip;
use crate::wire::lacp::Lacpdu;

#[derive(Default)]
pub(super) struct LagState {
    pub(super) active: Vec<PortId>,
    partner: Option<Aggregator>,
}

/// A port's part in a LAG.
pub(super) struct Member {
    lag: usize,
    state: MemberState,
    lacp: Option<Lacp>,
    /// Whether frames are taken from it. That starts before the partner can begin to send.
    pub(super) is_attached: bool,
}

impl<F> Switch<F> {
    pub(super) fn configure_lags(&mut self, now: Time) {
        self.lags.resize_with(self.settings.lags.len(), LagState::default);
        let mut before: Vec<_> = self.ports.iter_mut().map(|port| port.member.take()).collect();
        let mut bridge_ports: Vec<_> = PortId::range(self.ports.len()).collect();
        for (lag, settings) in self.settings.lags.iter().enumerate() {
            let stays = |id: &&PortId| before[id.index()].as_ref().is_some_and(|it| it.lag == lag);
            let old =
                settings.members.iter().find(stays).map(|id| self.ports[id.index()].bridge_port);
            if let Some((old, &new)) = old.zip(settings.members.first()) {
                self.bridge.macs.move_port(old, new);
            }
            for &id in &settings.members {
                let old = before[id.index()].take_if(|member| member.lag == lag);
                let (state, lacp) = old.map_or(Default::default(), |old| (old.state, old.lacp));
                let lacp = settings.lacp.map(|rate| {
                    let mut lacp = lacp.unwrap_or_else(Lacp::new);
                    lacp.configure((self.settings.routing.mac, lag as u16 + 1, id.0 + 1), rate);
                    lacp
                });
                let member = Member { lag, state, lacp, is_attached: false };
                self.ports[id.index()].member = Some(member.into());
                bridge_ports[id.index()] = settings.members[0];
            }
        }
        for (id, bridge_port) in PortId::range(self.ports.len()).zip(bridge_ports) {
            let port = &mut self.ports[id.index()];
            port.bridge_port = bridge_port;
            port.set_refusal(&self.settings.ports[id.index()]);
            if bridge_port != id || before[id.index()].is_some() {
                self.bridge.macs.forget_port(id);
            }
        }
        for lag in 0..self.lags.len() {
            self.select_members(lag, now);
        }
    }

    /// Brings each member's state up to date. Returns those that have left use.
    fn select_members(&mut self, lag: usize, now: Time) -> Vec<PortId> {
        let (settings, state) = (&self.settings.lags[lag], &mut self.lags[lag]);
        let leads_to =
            |id: &PortId| self.ports[id.index()].member.as_ref()?.lacp.as_ref()?.aggregator();
        let count = |far| settings.members.iter().filter(|id| leads_to(id) == Some(far)).count();
        // A LAG that works keeps its partner, even if more links come up to another.
        let commonest =
            settings.members.iter().rev().filter_map(leads_to).max_by_key(|&far| count(far));
        let is_working = |&far: &Aggregator| count(far) >= settings.min_links;
        state.partner = state.partner.filter(is_working).or(commonest);
        let links = match settings.lacp {
            Some(_) => state.partner.map_or(0, count),
            None => settings.members.iter().filter(|id| self.ports[id.index()].up).count(),
        };

        let (mut changes, is_enough) = (Vec::new(), links >= settings.min_links);
        state.active.clear();
        for &id in &settings.members {
            let port = &mut self.ports[id.index()];
            let Some(member) = port.member.as_deref_mut() else { continue };
            let is_partners =
                |lacp: &Lacp| lacp.aggregator().is_some_and(|far| Some(far) == state.partner);
            member.is_attached =
                member.lacp.as_ref().is_none_or(|lacp| is_enough && is_partners(lacp));
            let may_send = member.lacp.as_mut().is_none_or(|lacp| lacp.select(member.is_attached));
            let new = match &member.lacp {
                _ if !port.up => MemberState::LinkDown,
                Some(lacp) if lacp.partner().is_none() => MemberState::NoPartner,
                Some(lacp) if lacp.is_looped() => MemberState::Looped,
                Some(lacp) if !is_partners(lacp) => MemberState::OtherPartner,
                _ if !is_enough => MemberState::TooFewLinks,
                _ if !may_send => MemberState::Waiting,
                _ => MemberState::Active,
            };
            state.active.extend((new == MemberState::Active).then_some(id));
            if member.state != new {
                changes.push((id, std::mem::replace(&mut member.state, new), new));
            }
            port.set_refusal(&self.settings.ports[id.index()]);
        }
        if !changes.is_empty() {
            if let Some(&first) = settings.members.first().filter(|_| state.active.is_empty()) {
                self.bridge.macs.forget_port(first);
            }
            self.tell_kernel_of_links();
        }
        self.review_by(now);
        let mut left = Vec::new();
        for (port, old, state) in changes {
            left.extend((old == MemberState::Active).then_some(port));
            self.ports[port.index()].is_announced &= state != MemberState::Active;
            self.notify(Notice::Member { port, state, was_active: old == MemberState::Active });
        }
        left
    }

    /// What waits for a member that leaves use is dropped: its peer would not take it.
    fn aggregate<P: FramePool<Frame = F>>(&mut self, pool: &mut P, lag: usize, now: Time) {
        self.shortcuts_version += 1;
        for id in self.select_members(lag, now) {
            self.flush(pool, id, Priorities::ALL, DropReason::LagInactive, now);
        }
    }

    pub(super) fn member_link_changed<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) {
        let Some(member) = &mut self.ports[id.index()].member else { return };
        if let Some(lacp) = &mut member.lacp {
            lacp.record_default();
        }
        let lag = member.lag;
        self.aggregate(pool, lag, now);
    }

    pub(super) fn receive_lacp<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        pdu: Lacpdu,
        now: Time,
    ) {
        let port = &mut self.ports[id.index()];
        port.counters.consumed_frames += 1;
        port.counters.lacp_frames_received += 1;
        match port.member.as_deref_mut() {
            Some(Member { lag, lacp: Some(lacp), .. }) if port.up => {
                lacp.receive(pdu, now);
                let lag = *lag;
                self.aggregate(pool, lag, now);
            }
            Some(Member { lacp: Some(_), .. }) => {}
            _ => port.counters.lacp_frames_ignored += 1,
        }
    }

    /// Runs LACP's timers, and returns when they are next due.
    pub(super) fn run_lacp<P: FramePool<Frame = F>>(&mut self, pool: &mut P, now: Time) -> Time {
        for lacp in self.ports.iter_mut().filter_map(|port| port.member.as_mut()?.lacp.as_mut()) {
            lacp.expire(now);
        }
        for lag in 0..self.lags.len() {
            self.aggregate(pool, lag, now);
        }
        let mut next = Time::NEVER;
        for id in PortId::range(self.ports.len()) {
            let port = &mut self.ports[id.index()];
            let lacp = port.member.as_mut().and_then(|member| member.lacp.as_mut());
            let Some(lacp) = lacp.filter(|_| port.up) else { continue };
            let pdu = lacp.transmit(now);
            next = next.min(lacp.deadline());
            if let Some(pdu) = pdu {
                let source = self.settings.ports[id.index()].link.mac;
                self.send_link_frame(pool, id, &pdu.emit(source), now);
            }
        }
        next
    }

    pub(super) fn review_by(&mut self, at: Time) {
        self.review_at = self.review_at.min(at);
        self.dirty.add(TIMER_PORT);
    }

    /// The one port of a routed domain, or the one that stands for its LAG.
    #[inline(always)]
    pub(super) fn port_of(&self, domain: u16) -> Option<PortId> {
        routed_port(domain)
            .or_else(|| self.settings.lags.get(routed_lag(domain)?)?.members.first().copied())
    }

    /// Whether frames can leave by this port, or by the LAG that it is in.
    #[inline(always)]
    pub(super) fn is_open(&self, id: PortId) -> bool {
        let port = &self.ports[id.index()];
        port.member.as_ref().map_or(port.up, |member| !self.lags[member.lag].active.is_empty())
    }

    /// Whether a frame that is flooded in `domain` goes to this port, or to the LAG it stands for.
    #[inline]
    pub(super) fn is_flooded_to(&self, id: PortId, domain: u16) -> bool {
        self.ports[id.index()].bridge_port == id
            && self.is_open(id)
            && self.settings.ports[id.index()].vlan.carries(domain)
    }

    /// The port itself, or the member of its LAG that the frame's flow keeps to.
    #[inline(always)]
    pub(super) fn member_for(&self, id: PortId, frame: &[u8]) -> Result<PortId, DropReason> {
        match &self.ports[id.index()].member {
            None => Ok(id),
            Some(member) => self.distribute(member.lag, frame).ok_or(DropReason::LinkDown),
        }
    }

    /// Rendezvous hashing: when a member comes or goes, no flow moves between the others.
    #[inline(never)]
    fn distribute(&self, lag: usize, frame: &[u8]) -> Option<PortId> {
        let seed = !self.settings.seed;
        let hash = match ip::Header::find(frame) {
            Some(ip) => flow_hash(frame, ip, self.settings.routing.hash_queue_pair, seed),
            None => frame.iter().take(12).fold(seed, |hash, &octet| mix(hash, octet.into())),
        };
        self.lags[lag].active.iter().copied().max_by_key(|id| mix(hash, id.0.into()))
    }

    pub(super) fn member_snapshot(&self, id: PortId) -> Option<MemberSnapshot> {
        let member = self.ports[id.index()].member.as_ref()?;
        let partner = member.lacp.as_ref().and_then(Lacp::partner);
        Some(MemberSnapshot {
            lag: self.settings.lags[member.lag].name.clone(),
            state: member.state,
            partner: partner.map(|far| Partner {
                system: far.system,
                key: far.key,
                port: far.port,
            }),
        })
    }
}
