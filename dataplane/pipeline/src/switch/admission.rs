//! Whether a forwarded frame has room, and its charging and queueing.

use std::num::NonZero;

use super::Switch;
use super::ingress::Arrival;
use crate::FramePool;
use crate::buffer::EgressState;
use crate::counters::DropReason;
use crate::queues::FrameMetadata;
use crate::settings::{MarkAt, PortSettings, Queueing};
use crate::units::{Bytes, PortId, Rate, Time};
use crate::wire::ip;

/// The buffer is surveyed each time that the fastest port could have sent this much: 10 µs at
/// 100G, which is about a round trip.
const SURVEY_EVERY: Bytes = Bytes(125_000);

impl<F> Switch<F> {
    #[cold]
    fn survey_buffer(&mut self, now: Time) {
        if now < self.survey_at {
            return;
        }
        let fastest = self.settings.ports.iter().map(|port| port.link.speed).max();
        self.survey_at = now + fastest.unwrap_or(Rate::GIGABIT).time_for(SURVEY_EVERY);
        self.buffer.survey(|id| {
            let port = &self.ports[id.port.index()];
            EgressState {
                threshold: port.egress_limits[id.priority],
                cells: self.queues.depth(id.port, id.priority).cells,
                sent: [port.classes[id.priority].egress.tx_bytes, port.counters.tx_bytes],
                is_stopped: port.held.contains(id.priority)
                    || port.link.paused_since(id.priority).is_some(),
            }
        });
    }

    /// Whether the egress port takes the frame. A refusal is counted there.
    #[inline(always)]
    pub(super) fn egress_accepts<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        arrival: &Arrival,
        egress: PortId,
    ) -> bool {
        if self.settings.buffer_policy.is_some() {
            self.survey_buffer(arrival.now);
        }
        let (port, settings) = (&self.ports[egress.index()], &self.settings.ports[egress.index()]);
        let priority = arrival.group.priority;
        let depth = self.queues.depth(egress, priority);
        let cells = depth.cells + u64::from(arrival.cost.cells);
        let reason = if let Some(reason) = self.egress_filter(pool.head(frame), arrival, egress) {
            reason
        } else if arrival.is_lossless {
            return true;
        } else if port.egress_limits[priority]
            .is_some_and(|at| !self.buffer.fits_egress(egress.with(priority), at, cells))
        {
            self.for_want_of_room(arrival, DropReason::EgressLimit)
        } else if !arrival.is_ecn_capable
            && let Some(ecn) = &settings.classes[priority].ecn
            && ecn.chooses(depth.bytes + arrival.length as u64, &mut self.random)
        {
            self.for_want_of_room(arrival, DropReason::Wred)
        } else {
            return true;
        };
        self.count_drop(pool, frame, egress.with(priority), reason, arrival.now);
        false
    }

    /// The egress filter: why the port refuses the frame however much room it has, if it does.
    #[inline(always)]
    pub(super) fn egress_filter(
        &self,
        head: &[u8],
        arrival: &Arrival,
        egress: PortId,
    ) -> Option<DropReason> {
        let settings = &self.settings.ports[egress.index()];
        self.closed_reason(egress, arrival.group.priority)
            .or((arrival.payload > settings.mtu as usize).then_some(DropReason::Oversize))
            .or_else(|| settings.fails_p_key_filter(head).then_some(DropReason::Partition))
    }

    #[inline(always)]
    fn for_want_of_room(&self, arrival: &Arrival, reason: DropReason) -> DropReason {
        if self.buffer.was_lossless(arrival.group) { DropReason::NoLongerLossless } else { reason }
    }

    /// Charges the frame and sends XOFF if that is due. A refusal is counted at the ingress port.
    #[inline(always)]
    pub(super) fn admit<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        arrival: &Arrival,
    ) -> bool {
        let Arrival { group, cost, now, .. } = *arrival;
        let was_xoff = self.buffer.is_xoff(group);
        let outcome = if self.has_credit {
            self.charge_credit(*arrival)
        } else {
            self.buffer.charge(group, cost)
        };
        if was_xoff {
            self.ports[group.port.index()].link.note_overrun(group.priority, now);
        } else if self.buffer.is_xoff(group) {
            self.ports[group.port.index()].link.set_xoff(group.priority, true, now);
            self.dirty.add(group.port);
            self.resume_peers(now);
        }
        if let Err(reason) = outcome {
            self.count_drop(pool, frame, group, self.for_want_of_room(arrival, reason), now);
        }
        outcome.is_ok()
    }

    #[inline(never)]
    fn charge_credit(
        &mut self,
        Arrival { group, length, cost, .. }: Arrival,
    ) -> Result<(), DropReason> {
        let link = &mut self.ports[group.port.index()].link;
        if link.is_overrun(group.priority, length) {
            return Err(DropReason::CreditOverrun);
        }
        self.buffer.charge(group, cost)?;
        link.set_buffered(group.priority, length, true);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn enqueue<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        mut frame: F,
        arrival: &Arrival,
        egress: PortId,
        flood: Option<NonZero<u32>>,
    ) {
        let Arrival { group, vlan, length, cost, now, .. } = *arrival;
        let vlans = &self.settings.ports[egress.index()].vlan;
        let tag = vlans.egress_tag(vlan, arrival.tag, group.priority);
        let metadata = FrameMetadata {
            group,
            egress,
            length: length as u16,
            cost,
            queued_at: now.0 as u64,
            flood,
            retag: (tag != arrival.tag).then_some(tag.map(u16::to_be_bytes)),
            is_in_fifo: self.settings.queueing == Queueing::InputFifo,
        };
        let depth = self.queues.depth(egress, group.priority).bytes + length as u64;
        self.mark(pool, &mut frame, egress.with(group.priority), MarkAt::Enqueue, depth);
        self.queues.push(frame, metadata);
        if arrival.is_lossless && flood.is_none() && cost.cells > 0 {
            self.ports[group.port.index()].add_destination(egress);
        }
        let counters = &mut self.ports[egress.index()].classes[group.priority].egress;
        counters.depth_peak_bytes = counters.depth_peak_bytes.max(depth);
        self.dirty.add(egress);
    }
}

impl PortSettings {
    /// The P_Key filter (IBTA volume 1): whether the frame is RoCEv2 in a partition that the port
    /// is not in.
    #[inline(always)]
    pub(super) fn fails_p_key_filter(&self, head: &[u8]) -> bool {
        self.partitions.as_ref().is_some_and(|keys| {
            let key = ip::Header::find(head).and_then(|ip| ip.partition(head));
            key.is_some_and(|key| !keys.contains(&key))
        })
    }
}
