//! The recent past of what is watched, in bounded memory.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use ts_rs::TS;
use weir_config::yaml::Node;
use weir_pipeline::counters::sample::{Reading, Sample};

use super::figures::Stretch;
use super::{Advice, Control, Mark, Setup, View};

const MOST_SAMPLES: usize = 400;
const MOST_MARKS: usize = 100;
/// A viewer that asks sooner than this after the last sample shares it.
const FRESH: Duration = Duration::from_millis(60);

/// What a viewer has already. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, TS)]
#[serde(default)]
pub struct Cursor {
    /// Differs after a restart.
    pub run: u32,
    pub revision: u64,
    pub samples: u64,
}

pub(crate) struct History {
    cursor: Cursor,
    setup: Setup,
    changes: VecDeque<Mark>,
    samples: VecDeque<Sample>,
    last: Reading,
    since_change: Stretch,
    /// None after a change, which must be shown at once.
    recorded_at: Option<Instant>,
}

impl Default for History {
    fn default() -> Self {
        Self {
            cursor: Cursor { run: RandomState::new().hash_one(0) as u32 | 1, ..Cursor::default() },
            setup: Setup::default(),
            changes: VecDeque::new(),
            samples: VecDeque::new(),
            last: Reading::default(),
            since_change: Stretch::default(),
            recorded_at: None,
        }
    }
}

impl History {
    pub(crate) fn last(&self) -> &Reading {
        &self.last
    }

    /// Takes a new setup, whose controls are yet to be moved to where `settings` has them.
    pub(crate) fn revise(&mut self, mut setup: Setup, settings: &Node) {
        Control::follow_all(&mut setup.controls, &self.setup.controls, settings);
        setup.marks.extend(self.changes.iter().cloned());
        self.setup = setup;
        self.cursor.revision += 1;
    }

    /// Notes a change, which [`Self::revise`] then shows. `before` was read just before it.
    pub(crate) fn mark(&mut self, text: String, before: Reading) {
        push_bounded(&mut self.changes, Mark { at_ns: before.at_ns, text }, MOST_MARKS);
        let counts = before.counts;
        if before.at_ns > self.last.at_ns {
            self.record(before);
        }
        (self.since_change, self.recorded_at) = (Stretch::after(counts), None);
    }

    /// In real time: whether a viewer who asks now should cause a reading.
    pub(crate) fn is_due(&self) -> bool {
        self.recorded_at.is_none_or(|at| at.elapsed() >= FRESH)
    }

    pub(crate) fn record(&mut self, reading: Reading) {
        let sample = Sample::between(&self.last, &reading);
        self.since_change.add(&sample);
        push_bounded(&mut self.samples, sample.abridged(), MOST_SAMPLES);
        self.recorded_at = Some(Instant::now());
        self.last = reading;
        self.cursor.samples += 1;
    }

    pub(crate) fn view(&self, seen: Cursor, findings: Vec<Advice>, notes: Vec<String>) -> View {
        let seen = if seen.run == self.cursor.run { seen } else { Cursor::default() };
        let lacking = self.cursor.samples.saturating_sub(seen.samples) as usize;
        let known = self.samples.len().saturating_sub(lacking);
        View {
            cursor: self.cursor,
            setup: (seen.revision != self.cursor.revision).then(|| self.setup.clone()),
            samples: self.samples.iter().skip(known).cloned().collect(),
            figures: self.since_change.figures(&self.last),
            has_changed: !self.changes.is_empty(),
            findings,
            notes,
            has_ended: false,
        }
    }
}

fn push_bounded<T>(all: &mut VecDeque<T>, newest: T, most: usize) {
    if all.len() == most {
        all.pop_front();
    }
    all.push_back(newest);
}
