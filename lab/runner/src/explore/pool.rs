//! Runs many labs at once. Results come back in the order of asking, however many threads there
//! are.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Instant;

use weir_config::Failure;

use crate::plan::Lab;
use crate::results::Results;

/// How far a stage of the work has come, in runs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub stage: &'static str,
    pub done: usize,
    pub total: usize,
}

pub struct Pool<'a> {
    jobs: usize,
    is_stopped: &'a AtomicBool,
    watcher: &'a (dyn Fn(Tally) + Sync),
    tally: Mutex<Tally>,
}

impl<'a> Pool<'a> {
    /// Without `jobs`, it has a thread for each core. `is_stopped` ends the runs that have begun,
    /// too.
    pub fn new(
        jobs: Option<usize>,
        is_stopped: &'a AtomicBool,
        watcher: &'a (dyn Fn(Tally) + Sync),
    ) -> Self {
        let jobs = jobs.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        Self { jobs, is_stopped, watcher, tally: Mutex::default() }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(Ordering::Relaxed)
    }

    /// Starts to count towards `total` runs, which may come from several calls of [`Self::run`].
    pub(crate) fn begin(&self, stage: &'static str, total: usize) {
        self.tell(|tally| *tally = Tally { stage, done: 0, total });
    }

    fn tell(&self, change: impl FnOnce(&mut Tally)) {
        let mut tally = self.tally.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut tally);
        (self.watcher)(*tally);
    }

    /// Plans and runs a lab for each job, and keeps only its `digest`, since results can be large.
    /// A job that a stop or the deadline kept from finishing gives `None`.
    pub(crate) fn run<J: Sync, T: Send>(
        &self,
        jobs: &[J],
        deadline: Option<Instant>,
        plan: impl Fn(&J) -> Result<Lab, Failure> + Sync,
        digest: impl Fn(&Results) -> T + Sync,
    ) -> Vec<Option<Result<T, Failure>>> {
        let is_over =
            || self.is_stopped() || deadline.is_some_and(|deadline| Instant::now() >= deadline);
        let observer =
            |_| if is_over() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
        let outcomes: Vec<_> = jobs.iter().map(|_| Mutex::new(None)).collect();
        let next = AtomicUsize::new(0);
        let work = || {
            while !is_over()
                && let index = next.fetch_add(1, Ordering::Relaxed)
                && let Some(job) = jobs.get(index)
            {
                let results = plan(job).and_then(|lab| lab.run(None, &mut { observer }));
                if !results.as_ref().is_ok_and(|results| results.interrupted) {
                    let outcome = results.map(|results| digest(&results));
                    *outcomes[index].lock().unwrap_or_else(PoisonError::into_inner) = Some(outcome);
                    self.tell(|tally| tally.done += 1);
                }
            }
        };
        thread::scope(|scope| {
            // If a thread cannot be had, the others take its share.
            for _ in 1..self.jobs.min(jobs.len()) {
                let _ = thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        let take = |outcome: Mutex<_>| outcome.into_inner().unwrap_or_else(PoisonError::into_inner);
        outcomes.into_iter().map(take).collect()
    }
}
