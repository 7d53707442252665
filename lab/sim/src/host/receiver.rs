//! A NIC that hands frames to its host more slowly than they can arrive.

use weir_pipeline::units::{Bytes, Time};

use super::HostSettings;

/// The backlog drains as a fluid, so frames need not be kept: only when it will be empty.
#[derive(Default)]
pub(super) struct Receiver {
    empty_at: Time,
    /// While the NIC is pausing its switch: when the backlog will be down to half the threshold.
    resume_at: Option<Time>,
    /// The headroom under earlier settings, for the frames that were on their way then.
    promised: Bytes,
}

impl Receiver {
    /// Returns whether there was room for the frame.
    pub(super) fn admit(
        &mut self,
        length: usize,
        is_lossless: bool,
        settings: &HostSettings,
        now: Time,
    ) -> bool {
        let Some(rate) = settings.receive_rate else { return true };
        let empty_at = self.empty_at.max(now) + rate.time_for(Bytes(length as u64));
        let (backlog, threshold) = (rate.bytes_in(empty_at.since(now)), settings.receive_buffer);
        let headroom = settings.receive_headroom.max(self.promised);
        let fits = backlog <= if is_lossless { threshold + headroom } else { threshold };
        if fits {
            self.empty_at = empty_at;
        }
        if is_lossless && (backlog > threshold || self.resume_at.is_some()) {
            self.resume_at = Some(self.empty_at - rate.time_for(Bytes(threshold.0 / 2)));
        }
        fits
    }

    /// Keeps the bytes of the backlog when the rate changes.
    pub(super) fn reconfigure(&mut self, old: &HostSettings, new: &HostSettings, now: Time) {
        let backlog =
            old.receive_rate.map_or(Bytes(0), |rate| rate.bytes_in(self.empty_at.since(now)));
        let time_for =
            |bytes| new.receive_rate.map(|rate| rate.time_for(bytes)).unwrap_or_default();
        self.promised = self.promised.max(old.receive_headroom);
        self.empty_at = now + time_for(backlog);
        self.resume_at =
            self.resume_at.map(|_| self.empty_at - time_for(Bytes(new.receive_buffer.0 / 2)));
    }

    pub(super) fn is_pausing(&mut self, now: Time) -> bool {
        self.resume_at = self.resume_at.filter(|&at| at > now);
        self.resume_at.is_some()
    }

    pub(super) fn deadline(&self) -> Time {
        self.resume_at.unwrap_or(Time::NEVER)
    }
}
