//! A source's timeouts and probes, and going back to a lost packet.

use weir_pipeline::units::{Duration, Time};

use super::Source;
use crate::congestion::LossCause;
use crate::host::HostSettings;

impl Source {
    pub(super) fn go_back(&mut self, psn: u64, cause: LossCause, now: Time) {
        if let Some(controller) = &mut self.control {
            controller.on_loss(self.next.saturating_sub(psn), cause, now);
        }
        if let Some(times) = &mut self.send_times {
            times.clear();
        }
        self.stopwatch = None;
        (self.next, self.acked, self.asked, self.timeout_at) = (psn, psn, psn, Time::NEVER);
    }

    pub(in crate::host) fn postpone_timeout(&mut self, by: Duration) {
        if self.timeout_at != Time::NEVER {
            self.timeout_at = self.timeout_at + by;
        }
    }

    pub(in crate::host) fn deadline(&self, settings: &HostSettings) -> Time {
        // In a lossless class a long silence is a pause, and no reason to probe.
        let may_lose = || !settings.lossless.contains(self.connection.priority(settings));
        let probe_at =
            self.selective.as_ref().filter(|_| may_lose()).map(|selective| selective.probe_at());
        match self.connection.is_stopped {
            true => Time::NEVER,
            false => self.timeout_at.min(probe_at.unwrap_or(Time::NEVER)),
        }
    }

    pub(in crate::host) fn run_timer(&mut self, settings: &HostSettings, now: Time) {
        if self.deadline(settings) > now {
            return;
        }
        if let Some(selective) = self.selective.as_mut().filter(|_| self.timeout_at > now) {
            selective.probe(&mut self.control, now);
        } else {
            self.counters.timeouts += 1;
            self.connection.retry(settings);
            self.timeout_at = Time::NEVER;
            match &mut self.selective {
                Some(selective) => selective.lose_all_sent_before(
                    Time::NEVER,
                    LossCause::Timeout,
                    &mut self.control,
                    now,
                ),
                None => {
                    self.go_back(self.transfer().restart_point(self.acked), LossCause::Timeout, now)
                }
            }
        }
    }
}
