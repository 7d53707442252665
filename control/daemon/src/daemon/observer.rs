//! Reports changes and clears to the user interface, which could not infer them from counters.

use weir_config::switch::Difference;
use weir_pipeline::counters::Snapshot;

use super::Daemon;

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Changed(&'a [Difference]),
    Cleared,
}

pub trait Observer: Send {
    /// `before` holds the totals just before the event.
    fn on_event(&mut self, daemon: &Daemon, event: Event, before: &Snapshot);
}

impl Daemon {
    pub fn set_observer(&mut self, observer: Box<dyn Observer>) {
        self.observer = Some(observer);
    }

    pub(super) fn notify(&mut self, event: Event, before: &Snapshot) {
        if let Some(mut observer) = self.observer.take() {
            observer.on_event(self, event, before);
            self.observer = Some(observer);
        }
    }
}
