//! TX workers: threads that make the send system call, which is most of a frame's cost.
//!
//! A worker only kicks a TX ring. The rings and the buffer accounting stay with one thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crossbeam_queue::ArrayQueue;

use crate::rings::Kicker;

/// The descriptors that the poll loop sends itself in each round. Workers therefore sleep until it
/// falls behind, and a light load never waits for them to wake.
const OWN_SHARE: u32 = 8;
const MOST_WAITING: usize = 512;

/// With no workers, every offer is refused and the poll loop sends for itself.
#[derive(Default)]
pub(crate) struct TxWorkers {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    in_this_round: u32,
}

struct Shared {
    waiting: ArrayQueue<Arc<Kicker>>,
    /// Kicks that wait or are under way.
    unfinished: AtomicUsize,
    is_stopping: AtomicBool,
}

impl Default for Shared {
    fn default() -> Self {
        let (unfinished, is_stopping) = Default::default();
        Self { waiting: ArrayQueue::new(MOST_WAITING), unfinished, is_stopping }
    }
}

impl Shared {
    fn kick_next(&self) -> bool {
        let Some(kicker) = self.waiting.pop() else { return false };
        kicker.kick_and_hand_back();
        drop(kicker);
        self.unfinished.fetch_sub(1, Ordering::Release);
        true
    }

    fn work(&self, linger: Duration) {
        let mut last_work = Instant::now();
        while !self.is_stopping.load(Ordering::Relaxed) {
            if self.kick_next() {
                last_work = Instant::now();
            } else if last_work.elapsed() < linger {
                // The thread with the work may be waiting for this very core.
                std::thread::yield_now();
            } else {
                std::thread::park();
            }
        }
    }
}

impl TxWorkers {
    /// Starts one more worker, which spins for `linger` when idle before it sleeps.
    pub(crate) fn spawn(&mut self, linger: Duration) -> io::Result<&JoinHandle<()>> {
        let (shared, number) = (self.shared.clone(), self.workers.len() + 1);
        let thread = std::thread::Builder::new().name(format!("weir-send-{number}"));
        Ok(self.workers.push_mut(thread.spawn(move || shared.work(linger))?))
    }

    /// Returns whether the kick for these descriptors was queued for a worker.
    #[inline]
    pub(crate) fn offer(&mut self, kicker: &Arc<Kicker>, descriptors: u32) -> bool {
        self.in_this_round = self.in_this_round.saturating_add(descriptors);
        if self.workers.is_empty() || self.in_this_round <= OWN_SHARE {
            return false;
        }
        if self.shared.waiting.is_full() {
            return false;
        }
        let unfinished = self.shared.unfinished.fetch_add(1, Ordering::Relaxed) + 1;
        // Only this thread pushes, so there is still room.
        let _ = self.shared.waiting.push(kicker.hand_over());
        for worker in self.workers.iter().take(unfinished) {
            worker.thread().unpark();
        }
        true
    }

    /// Leaves one queued kick for each worker, and makes the rest on this thread.
    #[inline]
    pub(crate) fn end_round(&mut self) {
        self.in_this_round = 0;
        while self.shared.waiting.len() > self.workers.len() && self.shared.kick_next() {}
    }

    /// Makes a queued kick, or yields to the workers that have one. Returns false if all are done.
    pub(crate) fn kick_or_yield(&self) -> bool {
        let is_working = self.shared.unfinished.load(Ordering::Acquire) > 0;
        if is_working && !self.shared.kick_next() {
            std::thread::yield_now();
        }
        is_working
    }
}

impl Drop for TxWorkers {
    fn drop(&mut self) {
        self.shared.is_stopping.store(true, Ordering::Relaxed);
        for worker in self.workers.drain(..) {
            worker.thread().unpark();
            let _ = worker.join();
        }
    }
}
