//! One port's TX ring and its completions.

use std::collections::VecDeque;
use std::sync::Arc;

use weir_pipeline::memory::TX_RING;
use weir_pipeline::wire::pause::is_mac_control;
use weir_pipeline::{FramePool, Room};

use super::pool::{UmemFrame, UmemPool};
use super::ring::{Consumer, Descriptor, Producer};
use super::{BATCH, Kicker, Socket};

/// The free entries that a data frame needs: the longest chain, and a few more for pause frames.
const RING_MARGIN: usize = 32;

pub(crate) struct Sender {
    kicker: Arc<Kicker>,
    ring: Producer<Descriptor>,
    completions: Consumer<u64>,
    /// Descriptors that are not in the ring yet.
    staged: Vec<Descriptor>,
    /// Each descriptor that has not completed, staged ones included.
    pending: VecDeque<Descriptor>,
    pending_bytes: u64,
    /// Descriptors put in the ring since the last kick.
    fresh: u32,
    has_staged_pause: bool,
    batch: Box<[u64; BATCH]>,
}

impl Sender {
    pub(super) fn new(
        socket: Socket,
        ring: Producer<Descriptor>,
        completions: Consumer<u64>,
    ) -> Self {
        Self {
            kicker: Kicker::new(socket).into(),
            ring,
            completions,
            staged: Vec::with_capacity(TX_RING as usize),
            pending: VecDeque::with_capacity(TX_RING as usize),
            pending_bytes: 0,
            fresh: 0,
            has_staged_pause: false,
            batch: Box::new([0; BATCH]),
        }
    }

    pub(super) fn into_pending(self) -> Vec<Descriptor> {
        self.pending.into()
    }

    /// What may be staged, if at most `burst` bytes of data are to wait in the ring.
    #[inline]
    pub(crate) fn room(&self, burst: u64) -> Option<Room> {
        match TX_RING as usize - self.pending.len() {
            0 => None,
            RING_MARGIN.. if self.pending_bytes <= burst => Some(Room::Any),
            _ => Some(Room::PauseOnly),
        }
    }

    /// Descriptors that the kernel has yet to finish with.
    #[inline]
    pub(crate) fn pending(&self) -> usize {
        self.pending.len()
    }

    /// Takes a frame for which [`Self::room`] had room.
    #[inline]
    pub(crate) fn stage(&mut self, pool: &UmemPool, frame: UmemFrame) {
        let first = self.staged.len();
        self.has_staged_pause |= is_mac_control(pool.head(&frame));
        pool.describe(frame, &mut self.staged);
        for descriptor in &self.staged[first..] {
            self.pending.push_back(*descriptor);
            self.pending_bytes += u64::from(descriptor.length);
        }
    }

    /// Sends what is staged, and takes back what the kernel has finished with. `offer` is asked
    /// whether another thread will kick so many descriptors.
    #[inline]
    pub(crate) fn flush(
        &mut self,
        pool: &mut UmemPool,
        offer: impl FnOnce(&Arc<Kicker>, u32) -> bool,
    ) {
        if self.pending.is_empty() {
            return;
        }
        if !self.staged.is_empty() {
            // SAFETY: the descriptors hold references to their chunks until they complete.
            let produced = unsafe { self.ring.produce(self.staged.iter().copied()) };
            self.staged.drain(..produced as usize);
            self.fresh += produced;
        }
        // A pause frame must not wait for a TX worker to be scheduled.
        let is_urgent = std::mem::take(&mut self.has_staged_pause);
        if is_urgent || !self.kicker.is_handed_over() {
            let waiting = self.unkicked();
            // Offer only new descriptors: older ones wait for the device, and would keep a worker
            // spinning.
            let fresh = std::mem::take(&mut self.fresh).min(waiting);
            if is_urgent || fresh == 0 || !offer(&self.kicker, fresh) {
                self.kick(waiting);
            }
        }
        self.reap(pool);
    }

    /// The descriptors that the kernel takes only if it is kicked.
    #[inline]
    fn unkicked(&self) -> u32 {
        if self.ring.needs_wakeup() { self.ring.waiting() } else { 0 }
    }

    #[inline]
    fn kick(&mut self, mut waiting: u32) {
        while waiting > 0 {
            self.kicker.kick();
            if std::mem::replace(&mut waiting, self.unkicked()) == waiting {
                break;
            }
        }
    }

    #[inline]
    fn reap(&mut self, pool: &mut UmemPool) {
        while !self.pending.is_empty() {
            let batch = self.completions.consume(&mut self.batch[..]);
            if batch.is_empty() {
                break;
            }
            for &address in batch {
                // Nearly always the first, but a device need not finish in order.
                let place = self.pending.iter().position(|sent| sent.address == address);
                if let Some(sent) = self.pending.remove(place.unwrap_or(0)) {
                    pool.complete(sent.address);
                    self.pending_bytes -= u64::from(sent.length);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rings::PortRings;
    use crate::rings::pool::tests::{audit, frame, pool};
    use crate::rings::ring::tests::{memory_file, put, ring, take};

    /// A sender, with the kernel's ends of its TX ring and its completion ring.
    fn sender() -> (Sender, Consumer<Descriptor>, Producer<u64>) {
        let ((tx, kernel_tx), (kernel_completions, completions)) = (ring(TX_RING), ring(TX_RING));
        (Sender::new(memory_file().into(), tx, completions), kernel_tx, kernel_completions)
    }

    #[test]
    fn chunks_are_held_until_they_complete_in_any_order() {
        let (mut pool, (mut sender, mut tx, mut completions)) = (pool(), sender());
        let original = frame(&mut pool, 4000).unwrap();
        for frame in [pool.share(&original), original] {
            sender.stage(&pool, frame);
        }
        sender.flush(&mut pool, |_, _| false);
        let mut sent = take(&mut tx, BATCH);
        assert_eq!((sent.len(), sender.room(7999)), (6, Some(Room::PauseOnly)));
        while let Some(last) = sent.pop() {
            put(&mut completions, &[last.address]);
            sender.flush(&mut pool, |_, _| false);
            audit(&pool, [], &sent, &[]);
        }
        assert_eq!((sender.pending(), sender.room(0)), (0, Some(Room::Any)));
    }

    #[test]
    fn a_removed_port_gives_back_what_it_never_sent() {
        let (mut pool, (mut sender, ..)) = (pool(), sender());
        let [in_ring, staged] = [4000, 100].map(|length| frame(&mut pool, length).unwrap());
        sender.stage(&pool, in_ring);
        sender.flush(&mut pool, |_, _| false);
        sender.stage(&pool, staged);
        let remains = PortRings { receivers: Vec::new(), sender }.into_remains();
        assert_eq!(remains.unsent(), 2);
        remains.reclaim(&mut pool);
        audit(&pool, [], &[], &[]);
    }
}
