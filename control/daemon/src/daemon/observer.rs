//! Tells whoever shows the switch of each change, which sampling its counters would miss.

use weir_config::switch::Difference;
use weir_pipeline::counters::Snapshot;

use super::Daemon;

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Changed(&'a [Difference]),
    Cleared,
}

pub trait Observer: Send {
    /// `before` is what the switch had counted when it happened.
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
