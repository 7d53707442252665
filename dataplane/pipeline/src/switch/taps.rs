//! Shows frames to the taps, and counts drops, so that no drop goes unseen by either.

use super::Switch;
use crate::FramePool;
use crate::buffer::PriorityGroupId;
use crate::counters::DropReason;
use crate::tap::{Sighting, Tap, TapPoint};
use crate::units::{PortId, Priority, Time};
use crate::wire::cell;

#[derive(Default)]
pub(super) struct Taps {
    each: Vec<(u64, Box<dyn Tap>)>,
    scratch: Vec<u8>,
    pub(super) has_mirrors: bool,
}

impl Taps {
    pub(super) fn is_empty(&self) -> bool {
        self.each.is_empty()
    }
}

impl<F> Switch<F> {
    /// `key` names the tap for [`Self::remove_tap`].
    pub fn add_tap(&mut self, key: u64, tap: Box<dyn Tap>) {
        self.taps.each.push((key, tap));
    }

    pub fn remove_tap(&mut self, key: u64) -> Option<Box<dyn Tap>> {
        let place = self.taps.each.iter().position(|(each, _)| *each == key)?;
        Some(self.taps.each.swap_remove(place).1)
    }

    /// Shows a frame that is received or sent to the taps and the mirrors.
    #[inline(always)]
    pub(super) fn watch<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: &F,
        (port, priority): (PortId, Option<Priority>),
        point: TapPoint,
        at: Time,
    ) {
        self.show(pool, frame, (port, priority), point, at);
        if self.taps.has_mirrors {
            self.mirror(pool, frame, (port, point), at);
        }
    }

    #[inline]
    pub(super) fn show<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        (port, priority): (PortId, Option<Priority>),
        point: TapPoint,
        at: Time,
    ) {
        if !self.taps.each.is_empty() {
            self.show_to_taps(pool, frame, Sighting { port, priority, point, at });
        }
    }

    #[cold]
    fn show_to_taps<P: FramePool<Frame = F>>(&mut self, pool: &P, frame: &F, sighting: Sighting) {
        let bytes = pool.contiguous(frame, &mut self.taps.scratch);
        let missed = self.taps.each.iter_mut().map(|(_, tap)| u64::from(!tap.see(sighting, bytes)));
        self.ports[sighting.port.index()].counters.capture_lost_frames += missed.sum::<u64>();
    }

    /// Counts the drop of a frame, or of one copy, at this port and class. The caller frees it.
    pub(super) fn count_drop<P: FramePool<Frame = F>>(
        &mut self,
        pool: &P,
        frame: &F,
        at: PriorityGroupId,
        reason: DropReason,
        now: Time,
    ) {
        let is_overhead = self.fabric.is_some() && cell::is_overhead(pool.head(frame));
        let reason = if is_overhead { DropReason::CellLost } else { reason };
        self.ports[at.port.index()].classes[at.priority].count_drops(reason, 1);
        self.show(pool, frame, (at.port, Some(at.priority)), TapPoint::Dropped(reason), now);
    }

    pub(super) fn refuse<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        frame: F,
        at: PriorityGroupId,
        reason: DropReason,
        now: Time,
    ) {
        self.count_drop(pool, &frame, at, reason, now);
        pool.free(frame);
    }
}
