//! Runs a network on several threads, with the results that one would give.
//!
//! Each thread has a region of the nodes. All take the events of one window of time, which is no
//! longer than the shortest cable, so none can miss a frame that another sends meanwhile. They then
//! meet, and take the frames that have crossed.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_pipeline::units::Time;

use super::event_queue::{EventQueue, Moment, NEVER};
use super::region::{Books, Crossing, Region, Roads, moment};
use super::{LabClock, Memory};

/// The threads run for this long at a time, and each way of running is timed for as long.
const PHASE: Duration = Duration::from_millis(40);
/// The slower way is tried again in one phase of this many.
const TRIAL_EVERY: u32 = 32;
/// A smaller network has too few events in a window to share.
const NODES_FOR_A_THREAD: usize = 32;
/// Several threads are used if they take less than this share of one's time.
const WORTHWHILE: f64 = 0.9;
const SPINS: u32 = 2000;

/// How many threads a lab in virtual time runs on. Its results are the same with any number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    Exactly(usize),
    /// This many while that is found to be faster, and otherwise one.
    IfFaster(usize),
}

impl Default for Threads {
    fn default() -> Self {
        Self::Exactly(1)
    }
}

/// Times both ways of running, and keeps to the faster.
#[derive(Default)]
pub(super) struct Planner {
    pub(super) threads: Threads,
    is_together: bool,
    /// Seconds for each event, on one thread and on several.
    costs: [f64; 2],
    phases: u32,
    spent: Duration,
    events: usize,
    /// The seconds that each node has lately taken.
    loads: Vec<f64>,
}

impl Planner {
    fn note(&mut self, events: usize, spent: Duration) {
        (self.events, self.spent) = (self.events + events, self.spent + spent);
        if self.spent >= PHASE {
            self.costs[usize::from(self.is_together)] =
                self.spent.as_secs_f64() / self.events as f64;
            (self.phases, self.events, self.spent) = (self.phases + 1, 0, Duration::ZERO);
            let is_trial = self.phases.is_multiple_of(TRIAL_EVERY);
            self.is_together = (self.costs[1] < WORTHWHILE * self.costs[0]) != is_trial;
        }
    }

    /// The first node of each of `count` regions, which have equal loads.
    fn starts(&self, count: usize) -> Vec<usize> {
        let share = self.loads.iter().sum::<f64>() / count as f64;
        let (mut starts, mut before) = (vec![0], 0.0);
        for (node, load) in self.loads.iter().enumerate() {
            if node > 0
                && starts.len() < count
                && before + load / 2.0 >= share * starts.len() as f64
            {
                starts.push(node);
            }
            before += load;
        }
        starts
    }
}

/// What a region tells the others at the end of a window.
#[derive(Default)]
struct Report {
    /// The earliest of its own events, and of the frames that it has sent to other regions.
    next: Moment,
    busy_until: Moment,
    wants_to_stop: bool,
}

struct Meeting {
    /// Of even and of odd windows, so that a fast thread does not overwrite what a slow one reads.
    reports: Vec<[Mutex<Report>; 2]>,
    /// For each sender and then each receiver.
    mail: Vec<[Mutex<Vec<Crossing>>; 2]>,
    arrivals: AtomicUsize,
    has_failed: AtomicBool,
    lookahead: Moment,
    until: Moment,
    began: Instant,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Lets the other threads go if this one panics, as a user's congestion control may.
struct Presence<'a>(&'a AtomicBool);

impl Drop for Presence<'_> {
    fn drop(&mut self) {
        self.0.fetch_or(std::thread::panicking(), Ordering::Relaxed);
    }
}

impl Meeting {
    /// Spins, since a window can be shorter than the time that it takes to wake a thread.
    fn wait_for_all(&self, window: usize) -> bool {
        self.arrivals.fetch_add(1, Ordering::AcqRel);
        let mut spins = 0;
        while self.arrivals.load(Ordering::Acquire) < (window + 1) * self.reports.len() {
            if self.has_failed.load(Ordering::Relaxed) {
                return false;
            }
            spins += u32::from(spins < SPINS);
            if spins < SPINS { std::hint::spin_loop() } else { std::thread::yield_now() }
        }
        true
    }

    /// Returns for how long the region worked.
    fn attend(&self, own: usize, region: &mut Region<Memory>) -> Duration {
        let (_presence, count, mut worked) =
            (Presence(&self.has_failed), self.reports.len(), Duration::ZERO);
        let mut resumed = Instant::now();
        for window in 0.. {
            let mut next = region.events.first().0;
            for (other, (_, outbox)) in region.roads.outboxes.iter_mut().enumerate() {
                next = outbox.iter().map(|(_, frame)| frame.arrives).fold(next, Moment::min);
                std::mem::swap(outbox, &mut lock(&self.mail[own * count + other][window % 2]));
            }
            let (busy_until, now) = (region.roads.books.busy_until, Instant::now());
            let wants_to_stop = window > 0 && now - self.began >= PHASE;
            *lock(&self.reports[own][window % 2]) = Report { next, busy_until, wants_to_stop };
            worked += now - resumed;
            if !self.wait_for_all(window) {
                break;
            }

            resumed = Instant::now();
            let mut all = Report { next: NEVER, ..Report::default() };
            for other in 0..count {
                let report = lock(&self.reports[other][window % 2]);
                all.next = all.next.min(report.next);
                all.busy_until = all.busy_until.max(report.busy_until);
                all.wants_to_stop |= report.wants_to_stop;
                drop(report);
                for crossing in lock(&self.mail[other * count + own][window % 2]).drain(..) {
                    region.receive(crossing);
                }
            }
            // The lab may end with the last frame that is on a cable, so one thread takes that.
            let end = all.next.saturating_add(self.lookahead).min(all.busy_until).min(self.until);
            region.roads.books.busy_until = all.busy_until;
            if end <= all.next || all.wants_to_stop {
                break;
            }
            let Ok(()) = region.run(end, &mut { usize::MAX }, |_| false);
        }
        worked
    }
}

impl LabClock<Memory> {
    pub fn set_threads(&mut self, threads: Threads) {
        self.planner.threads = threads;
    }

    pub(super) fn run_on_threads(&mut self, until: Time) {
        let most = if self.is_in_order { 1 } else { self.nodes.len() };
        match self.planner.threads {
            Threads::Exactly(count) if count.min(most) > 1 => {
                self.run_together(until, count.min(most));
                let Ok(_) = self.run(until);
            }
            Threads::IfFaster(count) if count.min(most / NODES_FOR_A_THREAD) > 1 => {
                let began = Instant::now();
                let Ok(mut events) = self.run(until);
                // Threads take a while to start, which a short stretch of events does not repay.
                if self.planner.is_together && events >= super::clock::BATCH {
                    events += self.run_together(until, count.min(most / NODES_FOR_A_THREAD));
                }
                self.planner.note(events, began.elapsed());
            }
            _ => drop(self.run(until)),
        }
    }

    /// Runs for about a [`PHASE`], or until little is left to share. Returns the number of events.
    fn run_together(&mut self, until: Time, count: usize) -> usize {
        if self.planner.loads.is_empty() {
            self.planner.loads =
                self.nodes.iter().map(|node| 1e-9 * node.ports.len() as f64).collect();
        }
        let starts = self.planner.starts(count);
        let meeting = Meeting {
            reports: starts.iter().map(|_| Default::default()).collect(),
            mail: (0..starts.len().pow(2)).map(|_| Default::default()).collect(),
            arrivals: 0.into(),
            has_failed: false.into(),
            lookahead: self.nodes.iter().map(|node| node.lookahead).min().unwrap_or(1),
            until: moment(until),
            began: Instant::now(),
        };
        let (mut elements, mut nodes) = (&mut self.network.elements[..], &mut self.nodes[..]);
        let (mut cables, mut loads) =
            (&mut self.network.cables.by_node[..], &mut self.planner.loads[..]);
        let (mut medium, books) = (self.medium, Books { frames_on_cables: 0, ..self.books });
        let mut shares = Vec::new();
        for (own, &first_node) in starts.iter().enumerate().rev() {
            let first_cable = nodes[first_node].first_cable;
            let parts = (
                elements.split_off_mut(first_node..).unwrap_or_default(),
                nodes.split_off_mut(first_node..).unwrap_or_default(),
                cables.split_off_mut(first_cable..).unwrap_or_default(),
                loads.split_off_mut(first_node..).unwrap_or_default(),
            );
            let (meeting, starts) = (&meeting, &starts);
            shares.push(move || {
                let ((elements, nodes, cables, loads), mut books) = (parts, books);
                let events =
                    &mut EventQueue::of(nodes.iter().map(|node| node.events.first().0).collect());
                let outboxes = &mut Vec::from_iter(starts.iter().map(|&first| (first, Vec::new())));
                nodes.iter_mut().for_each(|node| node.recent_events = 0);
                let roads = Roads {
                    first_cable,
                    cables,
                    recorder: None,
                    medium: &mut medium,
                    books: &mut books,
                    outboxes,
                };
                let worked =
                    meeting.attend(own, &mut Region { first_node, elements, nodes, roads, events });
                let taken: usize = nodes.iter().map(|node| node.recent_events).sum();
                for (load, node) in loads.iter_mut().zip(nodes) {
                    let share = node.recent_events as f64 / taken.max(1) as f64;
                    *load = *load / 2.0 + share * worked.as_secs_f64();
                }
                (books, taken)
            });
        }
        let outcomes: Vec<_> = std::thread::scope(|scope| {
            let _presence = Presence(&meeting.has_failed);
            let own = shares.pop();
            let others: Vec<_> = shares.into_iter().map(|share| scope.spawn(share)).collect();
            let joined = others
                .into_iter()
                .map(|other| other.join().unwrap_or_else(|cause| std::panic::resume_unwind(cause)));
            own.map(|share| share()).into_iter().chain(joined).collect()
        });
        for (books, _) in &outcomes {
            self.books.now = self.books.now.max(books.now);
            self.books.busy_until = self.books.busy_until.max(books.busy_until);
            self.books.frames_on_cables += books.frames_on_cables;
        }
        self.events = EventQueue::of(self.nodes.iter().map(|node| node.events.first().0).collect());
        outcomes.iter().map(|(_, taken)| taken).sum()
    }
}
