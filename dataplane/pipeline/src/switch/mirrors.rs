//! Copies what watched ports receive and send to the ports that mirror them.

use super::Switch;
use crate::FramePool;
use crate::counters::DropReason;
use crate::settings::MIRROR_QUEUE;
use crate::tap::TapPoint;
use crate::units::{PortId, Time};
use crate::wire::ethernet;

impl<F> Switch<F> {
    /// A copy takes no buffer, so a slow analyser cannot pause the traffic that it watches.
    #[cold]
    pub(super) fn mirror<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        (from, point): (PortId, TapPoint),
        now: Time,
    ) {
        let (mut bytes, mut served) = (Vec::new(), Vec::new());
        for index in 0..self.settings.mirrors.len() {
            let mirror = &self.settings.mirrors[index];
            let is_wanted = if point == TapPoint::Sent { mirror.sent } else { mirror.received };
            if !is_wanted || !mirror.from.contains(&from) || served.contains(&mirror.to) {
                continue;
            }
            // The analyser's own NIC would obey a copy of a pause frame.
            let header = ethernet::Header::parse(pool.head(frame));
            let Some(header) = header.filter(|header| !header.destination.is_link_local()) else {
                return;
            };
            if bytes.is_empty() {
                pool.gather(frame, &mut bytes);
            }
            served.push(mirror.to);
            self.queue_copy(pool, mirror.to, (&bytes, header), now);
        }
    }

    fn queue_copy<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        to: PortId,
        (bytes, header): (&[u8], ethernet::Header),
        now: Time,
    ) {
        let priority = self.default_priority(to);
        if bytes.len() - header.length > self.settings.ports[to.index()].mtu as usize {
            self.lose_own(to, priority, DropReason::Oversize);
        } else if self.own_frames[to.index()].len() >= MIRROR_QUEUE {
            self.lose_own(to, priority, DropReason::MirrorFull);
        } else {
            self.ports[to.index()].counters.mirrored_frames += 1;
            self.queue_own(pool, to, (bytes, header.tag), MIRROR_QUEUE, now);
        }
    }
}
