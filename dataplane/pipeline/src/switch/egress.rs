//! A frame's way out: pause frames first, then scheduling, marking and tagging.

use super::Switch;
use crate::buffer::{Cost, PriorityGroupId};
use crate::counters::{DropReason, EgressCounters};
use crate::queues::FrameMetadata;
use crate::settings::MarkAt;
use crate::units::{Bytes, PortId, Priorities, Priority, Time};
use crate::wire::ip::{self, Codepoint};
use crate::wire::telemetry;
use crate::{FramePool, Room, vlan};

impl<F> Switch<F> {
    /// The port's next frame, with its class if it has one.
    #[inline(always)]
    pub(super) fn next_frame<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        room: Room,
        now: Time,
    ) -> Option<(F, Option<Priority>)> {
        self.ports[id.index()].link.paused(now);
        self.run_watchdog(pool, id, now);
        if self.ports[id.index()].keepalive.as_ref().is_some_and(|keepalive| keepalive.is_due(now))
            && let Some(frame) = self.keep_alive(pool, id, now)
        {
            return Some((frame, None));
        }
        let port = &mut self.ports[id.index()];
        if !port.link.is_free(now) {
            let is_due = port.up && port.link.unpaced_pause_at() <= now;
            return is_due.then(|| Some((port.pause_frame(pool, now)?, None)))?;
        }
        if let Some(group) = port.serving_fifo.take() {
            self.advance_fifo(pool, group, now);
        }

        let port = &mut self.ports[id.index()];
        if !port.up {
            return None;
        }
        let paused = Priorities(port.link.paused(now).0 | port.held.0);
        let frame = if let Some(frame) = port.pause_frame(pool, now) {
            Some((frame, None))
        } else if let Some(frame) = port.link.credit_frame(pool, now) {
            port.counters.generated_frames += 1;
            port.counters.link_messages_sent += 1;
            Some((frame, None))
        } else if room == Room::PauseOnly {
            port.link.block(now);
            None
        } else if let Some(frame) = self.own_frames[id.index()].pop_front() {
            port.link.send(pool.length(&frame), now);
            Some((frame, None))
        } else {
            self.next_data(pool, id, paused, now)
        };

        let port = &mut self.ports[id.index()];
        if self.queues.backlog(id).without(paused).is_empty()
            && port.serving_fifo.is_none()
            && self.own_frames[id.index()].is_empty()
        {
            port.link.rest();
        }
        frame
    }

    #[inline(always)]
    fn next_data<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        paused: Priorities,
        now: Time,
    ) -> Option<(F, Option<Priority>)> {
        loop {
            let ready = self.queues.backlog(id).without(paused);
            let priority = self.ports[id.index()].scheduler.choose(ready)?;
            let depth = self.queues.depth(id, priority).bytes;
            let (mut frame, metadata) = self.queues.pop(id, priority)?;
            self.release(metadata, now);
            self.mark(pool, &mut frame, id.with(priority), MarkAt::Dequeue, depth);
            if self.settings.telemetry {
                frame = self.stamp(pool, frame, id.with(priority), now);
            }
            if let Some(tag) = metadata.retag
                && vlan::retag(pool, &mut frame, tag.map(u16::from_be_bytes)).is_none()
            {
                self.refuse(pool, frame, id.with(priority), DropReason::NoChunk, now);
                if metadata.is_in_fifo {
                    self.advance_fifo(pool, metadata.group, now);
                }
                continue;
            }

            let (port, length) = (&mut self.ports[id.index()], pool.length(&frame));
            port.serving_fifo = metadata.is_in_fifo.then_some(metadata.group);
            port.link.send_data(priority, length, now);
            port.scheduler.charge(priority, port.link.wire_length(length));
            let waited = (now.0 as u64).wrapping_sub(metadata.queued_at) / 1000;
            port.classes[priority].count_sent(1, length as u64, waited);
            return Some((frame, Some(priority)));
        }
    }

    #[inline(never)]
    fn stamp<P: FramePool<Frame = F>>(
        &self,
        pool: &mut P,
        mut frame: F,
        PriorityGroupId { port, priority }: PriorityGroupId,
        now: Time,
    ) -> F {
        let hop = telemetry::Hop {
            time_ns: (now.0 / 1000) as u32,
            sent: self.ports[port.index()].counters.tx_wire_bytes as u32,
            queue: Bytes(self.queues.depth(port, priority).bytes),
            speed: self.settings.ports[port.index()].link.speed,
            path: telemetry::port_id(self.settings.ports[port.index()].link.mac),
        };
        if let Some(head) = pool.head_mut(&mut frame) {
            telemetry::stamp(head, hop);
        }
        frame
    }

    /// Applies the ECN curve if the class marks `at` this point. `depth` includes the frame.
    #[inline(always)]
    pub(super) fn mark<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &mut F,
        queue: PriorityGroupId,
        at: MarkAt,
        depth: u64,
    ) {
        let (port, priority) = (queue.port.index(), queue.priority);
        let Some(ecn) = &self.settings.ports[port].classes[priority].ecn else { return };
        if ecn.at == at && ecn.chooses(depth, &mut self.random) {
            Self::signal_congestion(pool, frame, &mut self.ports[port].classes[priority].egress);
        }
    }

    fn signal_congestion<P: FramePool<Frame = F>>(
        pool: &mut P,
        frame: &mut F,
        counters: &mut EgressCounters,
    ) {
        let head = pool.head(frame);
        match ip::Header::find(head).map(|ip| (ip, ip.codepoint(head))) {
            Some((ip, Codepoint::Capable)) => {
                if let Some(head) = pool.head_mut(frame) {
                    ip.mark_congested(head);
                    counters.ecn_marks += 1;
                }
            }
            Some((_, Codepoint::Congested)) => {}
            _ => counters.congested_not_ect += 1,
        }
    }

    /// Pays back the frame's charge, unless other copies of it still wait.
    #[inline(always)]
    fn release(&mut self, metadata: FrameMetadata, now: Time) {
        if let Some(key) = metadata.flood.map(|key| key.get() as usize - 1) {
            self.bridge.floods[key] -= 1;
            if self.bridge.floods[key] > 0 {
                return;
            }
            self.bridge.floods.remove(key);
        }
        if metadata.cost.cells > 0 {
            self.repay(metadata.group, metadata.cost, metadata.length as usize, now);
        } else if metadata.cost.chunks == Cost::OF_KERNEL.chunks {
            self.ports[metadata.egress.index()].kernel_frames[metadata.group.priority] -= 1;
        } else if let Some(fabric) =
            self.fabric.as_mut().filter(|_| metadata.group.port != metadata.egress)
        {
            // Only rebuilt frames count against a window. Cells have their egress port as their
            // ingress.
            fabric.drained(metadata.egress, metadata.group.priority, metadata.length as usize);
            self.dirty.add(metadata.egress);
        }
    }

    #[inline(always)]
    pub(super) fn repay(&mut self, group: PriorityGroupId, cost: Cost, length: usize, now: Time) {
        self.buffer.release(group, cost);
        self.resume_peers(now);
        if self.has_credit {
            self.ports[group.port.index()].link.set_buffered(group.priority, length, false);
            self.dirty.add(group.port);
        }
    }

    /// Why the port is closed to this class, if it is.
    #[inline(always)]
    pub(super) fn closed_reason(&self, id: PortId, priority: Priority) -> Option<DropReason> {
        let port = &self.ports[id.index()];
        if !port.up {
            return Some(match &self.settings.ports[id.index()] {
                settings if settings.is_removed => DropReason::PortRemoved,
                settings if !settings.is_enabled => DropReason::PortDisabled,
                _ => DropReason::LinkDown,
            });
        }
        port.watchdog.is_dropping(priority).then_some(DropReason::Watchdog)
    }

    /// Drops what stands in the port's VoQs for these classes.
    pub(super) fn flush<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        priorities: Priorities,
        reason: DropReason,
        now: Time,
    ) {
        for priority in priorities {
            while let Some(fifo) = self.drop_next(pool, id, priority, reason, now) {
                if let Some(group) = fifo {
                    self.advance_fifo(pool, group, now);
                }
            }
        }
    }

    /// Drops the queue's next frame if there is one, and names the FIFO that it headed.
    fn drop_next<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        priority: Priority,
        reason: DropReason,
        now: Time,
    ) -> Option<Option<PriorityGroupId>> {
        let (frame, metadata) = self.queues.pop(id, priority)?;
        self.release(metadata, now);
        self.refuse(pool, frame, id.with(priority), reason, now);
        Some(metadata.is_in_fifo.then_some(metadata.group))
    }

    /// Brings a FIFO's next frame to its head, dropping those whose port has closed meanwhile.
    fn advance_fifo<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        mut group: PriorityGroupId,
        now: Time,
    ) {
        while let Some(egress) = self.queues.advance_fifo(group) {
            self.dirty.add(egress);
            let Some(reason) = self.closed_reason(egress, group.priority) else { return };
            // In the midst of a flush the frame dropped may be another FIFO's; the flush goes on.
            let Some(Some(next)) = self.drop_next(pool, egress, group.priority, reason, now) else {
                return;
            };
            group = next;
        }
    }
}
