//! Spaces frames at a port's speed.

use crate::settings::LinkSettings;
use crate::units::{Duration, Rate, Time};
use crate::wire::ethernet::Framing;

pub(super) struct Pacer {
    speed: Option<Rate>,
    pub(super) framing: Framing,
    catch_up: Duration,
    free_at: Time,
    carry: u64,
    /// The port had nothing to send, so it is not behind.
    rested: bool,
    /// Picoseconds of line time that could not be made up.
    late: u128,
    /// Picoseconds spent waiting for the device, and when it was last found full.
    blocked: u128,
    blocked_at: Time,
}

/// A driver asks far more often than this, so a longer gap is its own stall and not the device's.
const LONGEST_POLL: Duration = Duration::from_millis(2);

impl Pacer {
    pub(super) fn new(link: &LinkSettings) -> Self {
        Self {
            speed: link.paced.then_some(link.speed),
            framing: link.framing,
            catch_up: link.speed.time_for(link.burst),
            free_at: Time::ZERO,
            carry: 0,
            rested: true,
            late: 0,
            blocked: 0,
            blocked_at: Time::NEVER,
        }
    }

    pub(super) fn reconfigure(&mut self, link: &LinkSettings) {
        let Self { free_at, late, blocked, .. } = *self;
        *self = Self { free_at, late, blocked, ..Self::new(link) };
    }

    #[inline]
    pub(super) fn free_at(&self) -> Time {
        self.free_at
    }

    pub(super) fn late_nanos(&self) -> u64 {
        (self.late / 1000) as u64
    }

    pub(super) fn blocked_nanos(&self) -> u64 {
        (self.blocked / 1000) as u64
    }

    /// Says that a frame is due, and that the device has no room for it.
    pub(super) fn block(&mut self, now: Time) {
        let since = std::mem::replace(&mut self.blocked_at, now).max(self.free_at);
        self.blocked += u128::from(now.since(since).min(LONGEST_POLL).0);
    }

    #[inline]
    pub(super) fn rest(&mut self) {
        self.rested = true;
    }

    /// Says that frames which it has not seen take the line until then.
    #[inline]
    pub(super) fn occupy(&mut self, until: Time) {
        self.free_at = self.free_at.max(until);
    }

    /// A frame that was kept waiting counts as sent when it was due, so a late caller loses no rate.
    #[inline]
    pub(super) fn send(&mut self, length: usize, now: Time) {
        self.blocked_at = Time::NEVER;
        let Some(speed) = self.speed else { return };
        let earliest = if self.rested { now } else { now - self.catch_up };
        if !self.rested && earliest > self.free_at {
            self.late += earliest.0 - self.free_at.0;
        }
        let duration = speed.time_with_carry(self.framing.wire_length(length), &mut self.carry);
        self.free_at = self.free_at.max(earliest) + duration;
        self.rested = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::Bytes;
    use crate::wire::ethernet::Mac;

    /// 976 B frames take 8 µs, and the burst is ten of them.
    fn pacer() -> Pacer {
        let (mac, speed, burst) = (Mac::default(), Rate::GIGABIT, Bytes(10_000));
        let (max_frame, credits) = Default::default();
        Pacer::new(&LinkSettings {
            mac,
            line_speed: speed,
            speed,
            paced: true,
            burst,
            pause_quanta: 1,
            max_frame,
            framing: crate::wire::ethernet::Framing::ETHERNET,
            credits,
        })
    }

    fn drain(pacer: &mut Pacer, micros: u64) -> usize {
        let now = Time::ZERO + Duration::from_micros(micros);
        std::iter::from_fn(|| (pacer.free_at() <= now).then(|| pacer.send(976, now))).count()
    }

    #[test]
    fn late_calls_lose_no_rate() {
        let mut pacer = pacer();
        let sent: usize = (0..=8000).map(|step| drain(&mut pacer, step * 53)).sum();
        assert_eq!(sent, 53_001);
    }

    #[test]
    fn a_stall_is_made_up_only_to_the_burst_and_rest_not_at_all() {
        let mut pacer = pacer();
        drain(&mut pacer, 0);
        assert_eq!(drain(&mut pacer, 5000), 11);
        pacer.rest();
        assert_eq!(drain(&mut pacer, 9000), 1);
        assert_eq!(pacer.late_nanos(), (5000 - 8 - 80) * 1000);
    }
}
