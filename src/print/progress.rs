//! A run's progress: a bar on a terminal, and now and then a line in a log.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use weir_runner::Progress;

const STEPS: u64 = 1000;
const BAR_EVERY: Duration = Duration::from_millis(100);
pub(super) const LINE_EVERY: Duration = Duration::from_secs(10);
pub(super) const HINT: &str = "Ctrl-C keeps the results so far";

pub(crate) struct Meter {
    bar: ProgressBar,
    /// When the lab's clock started and was last read. Building and removing a lab are not counted.
    running: Option<(Instant, Instant)>,
    shown_at: Duration,
}

impl Meter {
    pub(crate) fn new(name: &str) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {msg}")
            .unwrap_or_else(|_| ProgressStyle::default_bar());
        Self {
            bar: ProgressBar::new(STEPS).with_style(style).with_prefix(name.to_owned()),
            running: None,
            shown_at: Duration::ZERO,
        }
    }

    pub(crate) fn update(&mut self, progress: Progress) {
        let now = Instant::now();
        let start = self.running.map_or(now, |(start, _)| start);
        self.running = Some((start, now));
        if now - start < self.shown_at + if self.bar.is_hidden() { LINE_EVERY } else { BAR_EVERY } {
            return;
        }
        self.shown_at = now - start;
        let share =
            progress.share.map_or(String::new(), |share| format!(", about {:.0}%", share * 100.0));
        let message = format!("{} of lab time{share}; {HINT}", progress.lab_time);
        if self.bar.is_hidden() {
            super::note(format_args!("{}: {message}", self.bar.prefix()));
        } else {
            self.bar.set_position((progress.share.unwrap_or(0.0) * STEPS as f64) as u64);
            self.bar.set_message(message);
        }
    }

    /// Clears the bar, and returns for how long the lab's clock ran.
    pub(crate) fn finish(self) -> Duration {
        self.bar.finish_and_clear();
        self.running.map_or(Duration::ZERO, |(start, end)| end - start)
    }
}
