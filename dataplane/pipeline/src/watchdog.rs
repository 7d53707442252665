//! The PFC watchdog of one port, as in SONiC: it detects a queue that stays paused or without
//! credit, and restores it when the storm ends.

use crate::link::Transmitter;
use crate::settings::{PortSettings, StormAction};
use crate::units::{PerPriority, Priorities, Priority, Time};

#[derive(Default)]
pub(crate) struct PortWatchdog {
    watched: Priorities,
    stormed: Priorities,
    /// The stormed priorities whose frames are dropped.
    dropping: Priorities,
    /// The stormed priorities whose pauses are not obeyed.
    overruled: Priorities,
    last_pause: PerPriority<Time>,
}

impl PortWatchdog {
    pub(crate) fn configure(&mut self, port: &PortSettings) {
        self.watched = port.classes.select(|class| class.watchdog.is_some());
        for priority in self.stormed {
            self.set_stormed(port, priority, true);
        }
    }

    #[inline]
    pub(crate) fn is_dropping(&self, priority: Priority) -> bool {
        self.dropping.contains(priority)
    }

    pub(crate) fn is_stormed(&self, priority: Priority) -> bool {
        self.stormed.contains(priority)
    }

    pub(crate) fn overruled(&self) -> Priorities {
        self.overruled
    }

    pub(crate) fn note_pause(&mut self, priority: Priority, now: Time) {
        self.last_pause[priority] = now;
    }

    /// The next storm to begin or end if nothing else happens, and when.
    #[inline]
    pub(crate) fn next_change(
        &self,
        port: &PortSettings,
        link: &Transmitter,
        backlog: Priorities,
    ) -> Option<(Time, Priority)> {
        let candidates = Priorities(self.watched.and(backlog).0 | self.stormed.0);
        if candidates.is_empty() {
            return None;
        }
        let change = |priority| {
            let starved_since = link.starved_since(priority);
            let at = match (port.classes[priority].watchdog, self.stormed.contains(priority)) {
                (Some(_), true) if starved_since.is_some() => return None,
                (Some(watchdog), true) => self.last_pause[priority] + watchdog.restore,
                (Some(watchdog), false) => {
                    link.paused_since(priority).or(starved_since)? + watchdog.detect
                }
                (None, _) => Time::ZERO,
            };
            Some((at, priority))
        };
        candidates.filter_map(change).min()
    }

    /// Begins or ends the priority's storm, and returns whether it began.
    pub(crate) fn toggle(&mut self, port: &PortSettings, priority: Priority, now: Time) -> bool {
        let begins = !self.stormed.contains(priority);
        self.set_stormed(port, priority, begins);
        self.note_pause(priority, now);
        begins
    }

    fn set_stormed(&mut self, port: &PortSettings, priority: Priority, stormed: bool) {
        let action = port.classes[priority].watchdog.filter(|_| stormed).map(|dog| dog.action);
        self.stormed.set(priority, stormed);
        self.dropping.set(priority, action == Some(StormAction::Drop));
        self.overruled.set(priority, action.is_some_and(|action| action != StormAction::Alert));
    }
}
