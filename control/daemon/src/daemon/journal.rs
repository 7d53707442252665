//! What the log says of LAGs, storms and changes.

use weir_config::switch::Difference;
use weir_pipeline::Notice;
use weir_pipeline::units::{PortId, Priority};

use super::Daemon;

impl Daemon {
    pub(super) fn log(&self, notice: Notice) {
        match notice {
            Notice::StormDetected { port, priority } => self.log_storm(port, priority, true),
            Notice::StormRestored { port, priority } => self.log_storm(port, priority, false),
            Notice::Member { port, state, was_active } => {
                let Some(lag) = self.settings().lag_of(port) else { return };
                log::log!(
                    if was_active { log::Level::Warn } else { log::Level::Info },
                    "{}: its member {} is {}",
                    lag.name,
                    self.settings().ports[port.index()].name,
                    state.describe()
                );
            }
        }
    }

    fn log_storm(&self, port: PortId, priority: Priority, has_begun: bool) {
        let port = &self.settings().ports[port.index()];
        let (name, class) = (&port.name, &port.classes[priority]);
        match class.watchdog {
            Some(watchdog) if has_begun => log::warn!(
                "{name}: the watchdog detected a pause storm on priority {priority} ({}), \
                 paused for {}; action: {}",
                class.name,
                watchdog.detect,
                watchdog.action.name()
            ),
            Some(_) => log::warn!(
                "{name}: the watchdog saw the pause storm end, and restored priority {priority}"
            ),
            None => log::warn!("{name}: the watchdog is now off, and restored priority {priority}"),
        }
    }
}

pub(super) fn log_changes(changes: &[Difference]) {
    for Difference { key, old, new } in changes {
        let line = match (old, new) {
            (Some(old), Some(new)) => format!("changed {key} from {old} to {new}"),
            (_, Some(new)) => format!("set {key} to {new}"),
            (old, None) => {
                format!("removed {key}, which was {}", old.as_deref().unwrap_or("empty"))
            }
        };
        log::info!("{}", line.replace(char::is_control, " "));
    }
}
