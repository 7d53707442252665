//! Queues the frames that the switch makes itself, which go ahead of data.

use super::Switch;
use crate::counters::DropReason;
use crate::settings::MIRROR_QUEUE;
use crate::units::{PortId, Priority, Time};
use crate::{FramePool, vlan};

/// Frames of the switch's own that may wait on one port.
pub(super) const OWN_QUEUE: usize = 64;

impl<F> Switch<F> {
    pub(super) fn default_priority(&self, id: PortId) -> Priority {
        Priority::new(self.settings.ports[id.index()].table.default)
    }

    /// Sends a frame in `domain`, by this port or the LAG that it is in.
    pub(super) fn send_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        domain: u16,
        bytes: &[u8],
        now: Time,
    ) {
        let priority = self.default_priority(port);
        let tag = self.settings.ports[port.index()].vlan.egress_tag(domain, None, priority);
        match self.member_for(port, bytes) {
            Ok(port) => self.queue_own(pool, port, (bytes, tag), OWN_QUEUE, now),
            Err(reason) => self.lose_own(port, priority, reason),
        }
    }

    /// Sends an LLDP or LACP frame as it is, if the port is up. No other frame can crowd it out.
    pub fn send_link_frame<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        frame: &[u8],
        now: Time,
    ) {
        if self.ports[port.index()].up {
            self.queue_own(pool, port, (frame, None), MIRROR_QUEUE + OWN_QUEUE, now);
        }
    }

    /// Queues the frame with this tag, unless `limit` frames wait already.
    pub(super) fn queue_own<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        port: PortId,
        (bytes, tag): (&[u8], Option<u16>),
        limit: usize,
        now: Time,
    ) {
        let priority = self.default_priority(port);
        let Some(mut frame) = pool.create(bytes.len(), |frame| frame.copy_from_slice(bytes)) else {
            return self.lose_own(port, priority, DropReason::NoChunk);
        };
        self.ports[port.index()].counters.generated_frames += 1;
        if !self.ports[port.index()].up {
            let reason = self.closed_reason(port, priority).unwrap_or(DropReason::LinkDown);
            return self.refuse(pool, frame, port.with(priority), reason, now);
        }
        if self.own_frames[port.index()].len() >= limit {
            return self.refuse(pool, frame, port.with(priority), DropReason::EgressLimit, now);
        }
        // A new frame is not shared, so this needs no memory and cannot fail.
        let _ = vlan::retag(pool, &mut frame, tag);
        self.own_frames[port.index()].push_back(frame);
        self.dirty.add(port);
    }
}
