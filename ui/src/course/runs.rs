//! The labs that browser tabs have open. One that is forgotten is made again by its tab.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use weir_config::Failure;

use super::Lesson;
use super::lesson::Judgement;
use crate::live::Playback;
use crate::view::Watched;

const MOST_RUNS: usize = 128;
const FORGET_AFTER: Duration = Duration::from_secs(30 * 60);
const LONGEST_CHECK: Duration = Duration::from_secs(60);

pub(super) struct Run {
    lesson: Arc<Lesson>,
    playback: Mutex<Playback>,
    /// Counts changes to the settings, so that a check of older ones can stop early.
    changes: AtomicU64,
}

impl Run {
    pub(super) fn new(lesson: Arc<Lesson>, set: &[String]) -> Result<Self, Failure> {
        Ok(Self { playback: lesson.play(set)?.into(), lesson, changes: 0.into() })
    }

    pub(super) fn playback(&self) -> MutexGuard<'_, Playback> {
        self.playback.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set(&self, assignments: &[String]) -> Result<(), Failure> {
        self.lesson.check_offered(assignments)?;
        self.playback().set(assignments)?;
        self.changes.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    pub(super) fn changes(&self) -> u64 {
        self.changes.load(Ordering::Relaxed)
    }

    /// Runs the present settings from the start. None once there have been more than `changes`.
    pub(super) fn check_goal(&self, changes: u64) -> Result<Option<Judgement>, Failure> {
        let (is_current, start) = (|| self.changes() == changes, Instant::now());
        let lab = self.playback().lab();
        match self.lesson.judge(&lab, || is_current() && start.elapsed() < LONGEST_CHECK)? {
            None if is_current() => Err(Failure::Machine(
                "this lab takes over a minute; check it with `weir lab run`".into(),
            )),
            checks => Ok(checks),
        }
    }
}

#[derive(Default)]
pub(super) struct Runs {
    /// Each with when it was last used.
    open: HashMap<String, (Instant, Arc<Run>)>,
}

impl Runs {
    /// Returns its key, which another tab cannot guess.
    pub(super) fn add(&mut self, run: Run) -> String {
        self.open.retain(|_, (used, _)| used.elapsed() < FORGET_AFTER);
        let oldest =
            self.open.iter().min_by_key(|(_, (used, _))| *used).map(|(key, _)| key.clone());
        if self.open.len() >= MOST_RUNS
            && let Some(key) = oldest
        {
            self.remove(&key);
        }
        let key = format!("{:016x}", RandomState::new().hash_one(0));
        self.open.insert(key.clone(), (Instant::now(), run.into()));
        key
    }

    pub(super) fn get(&mut self, key: &str) -> Option<Arc<Run>> {
        let (used, run) = self.open.get_mut(key)?;
        *used = Instant::now();
        Some(Arc::clone(run))
    }

    pub(super) fn remove(&mut self, key: &str) {
        if let Some((_, run)) = self.open.remove(key) {
            run.changes.fetch_add(1, Ordering::Relaxed);
        }
    }
}
