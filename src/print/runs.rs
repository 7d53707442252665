//! The progress of many runs: a bar on a terminal, and now and then a line in a log.

use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use weir_runner::explore::Tally;

use super::progress::{HINT, LINE_EVERY};

pub(crate) struct RunMeter {
    bar: ProgressBar,
    started: Instant,
    last_line: Mutex<Instant>,
}

impl RunMeter {
    pub(crate) fn new() -> Self {
        let style =
            ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} runs, {eta}; {msg}")
                .unwrap_or_else(|_| ProgressStyle::default_bar());
        let (bar, started) = (ProgressBar::new(0).with_style(style), Instant::now());
        Self { bar: bar.with_message(HINT), started, last_line: Mutex::new(started) }
    }

    pub(crate) fn update(&self, Tally { stage, done, total }: Tally) {
        if done == 0 {
            self.bar.set_length(total as u64);
            self.bar.reset();
            self.bar.set_prefix(stage);
        }
        self.bar.set_position(done as u64);
        let mut last_line = self.last_line.lock().unwrap_or_else(PoisonError::into_inner);
        if self.bar.is_hidden() && (done == 0 || last_line.elapsed() >= LINE_EVERY) {
            *last_line = Instant::now();
            super::note(format_args!("{stage}: {done} of {total} runs; {HINT}"));
        }
    }

    /// The same command gives the same bytes on standard output, so the wall's time goes elsewhere.
    pub(crate) fn finish(self) {
        self.bar.finish_and_clear();
        super::note(format_args!("the runs took {:.1?}", self.started.elapsed()));
    }
}
