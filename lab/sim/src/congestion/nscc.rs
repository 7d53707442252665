//! Ultra Ethernet's network-signal congestion control (UEC specification 1.0, section 3.6.13): a
//! window that follows ECN marks and queueing delay together, and collapses at once in an incast.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::list::{above_zero, check, first_fault, share};
use super::{
    Ack, Algorithm, CongestionControl, Controller, Feedback, Keys, LossCause, Path, Ratio, Text,
};
use crate::Error;

/// The gains are stated for 100G and 12 µs, and scale with the network's bandwidth-delay product.
const REFERENCE_BYTES: f64 = 150_000.0;
const REFERENCE_TIME: Duration = Duration::from_micros(12);
/// The gains, in packets: of proportional increase, of fair increase, and for each round trip.
const ALPHA: f64 = 4.0;
const FAIR: f64 = 5.0;
const ETA: f64 = 0.15;
const FAST: f64 = 0.25;
const DELAY_GAIN: f64 = 0.0125;
/// A queueing delay under this counts as none.
const NO_DELAY: Duration = Duration::from_micros(1);
/// Increases are gathered over this many packets.
const BATCH: f64 = 8.0;
/// A shorter path counts as this many packets long, since SACKs come in batches.
const LEAST_PACKETS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Nscc {
    /// That of the network's longest path, with empty queues. The default is the flow's own.
    pub base_round_trip: Option<Text<Duration>>,
    /// The queueing delay that it aims for. The default is three quarters of `base_round_trip`.
    pub target_delay: Option<Text<Duration>>,
    /// Scales each cut. The default is 0.8.
    pub gamma: Text<Ratio>,
    /// Whether a window that delivers under an eighth of its largest drops to that. It is on by default.
    pub quick_adapt: bool,
}

impl Default for Nscc {
    fn default() -> Self {
        Self {
            base_round_trip: None,
            target_delay: None,
            gamma: Text(Ratio(0.8)),
            quick_adapt: true,
        }
    }
}

impl Keys for Nscc {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(*self)
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        first_fault([
            above_zero("base_round_trip", self.base_round_trip),
            above_zero("target_delay", self.target_delay),
            share("gamma", self.gamma),
        ])
    }
}

impl Algorithm for Nscc {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, takes_batches: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let own = path.base_round_trip.max(path.line.time_for(Bytes(LEAST_PACKETS * path.mtu.0)));
        let network = self.base_round_trip.map_or(own, |time| time.0);
        let largest = 1.5 * path.line.bytes_in(own).0 as f64;
        Box::new(Sender {
            mtu: path.mtu.0 as f64,
            scale: path.line.bytes_in(network).0 as f64 / REFERENCE_BYTES,
            base: path.base_round_trip,
            network,
            target: self.target_delay.map_or(Duration(network.0 / 4 * 3), |time| time.0),
            largest,
            window: largest,
            settings: *self,
            ..Sender::default()
        })
    }

    fn check(&self) -> Result<(), Error> {
        check("NSCC", self)
    }
}

/// Sizes are in bytes.
#[derive(Default)]
struct Sender {
    settings: Nscc,
    mtu: f64,
    scale: f64,
    base: Duration,
    network: Duration,
    target: Duration,
    largest: f64,
    window: f64,
    in_flight: f64,
    /// In picoseconds.
    mean_delay: f64,
    may_cut_at: Time,
    /// The increase that has been gathered, times the window, and the bytes that brought it.
    earned: f64,
    gathered: f64,
    eta_at: Option<Time>,
    /// Bytes in a row with no delay, and whether they have filled a window.
    calm: f64,
    is_hurrying: bool,
    /// What has been delivered in this period of quick adapt, and when that ends.
    achieved: f64,
    period_ends: Option<Time>,
    has_lost: bool,
    /// Signs of congestion in this many more bytes are from before the last quick adapt.
    stale: f64,
}

impl Sender {
    fn resize(&mut self, window: f64) {
        self.window = window.min(self.largest).max(self.mtu);
    }

    fn note_delay(&mut self, delay: Duration) {
        self.mean_delay += DELAY_GAIN * (delay.0 as f64 - self.mean_delay);
    }

    /// Returns whether it has dealt with this feedback.
    fn adapt(&mut self, bytes: f64, is_congested: bool, delay: Duration, now: Time) -> bool {
        self.in_flight = (self.in_flight - bytes).max(0.0);
        self.stale -= bytes;
        let mut is_dealt_with = self.stale > 0.0 && is_congested;
        if !is_dealt_with && self.period_ends.is_none_or(|end| now > end) {
            let is_severe = self.has_lost || delay.0 > self.target.0.saturating_mul(4);
            let is_starved = self.period_ends.is_some() && self.achieved < self.largest / 8.0;
            if self.settings.quick_adapt && is_severe && is_starved {
                self.resize(self.achieved);
                (self.stale, self.has_lost, is_dealt_with) = (self.in_flight, false, true);
            }
            (self.achieved, self.period_ends) = (0.0, Some(now + self.base + self.target));
        }
        if is_dealt_with {
            (self.earned, self.gathered) = (0.0, 0.0);
        }
        is_dealt_with
    }

    /// In proportion to how far the delay is under its target, and faster while there is none.
    fn increase(&mut self, bytes: f64, delay: Duration) {
        self.calm = if delay < NO_DELAY { self.calm + bytes } else { 0.0 };
        self.is_hurrying = self.calm > if self.is_hurrying { 0.0 } else { self.window };
        if self.is_hurrying {
            self.resize(self.window + FAST * self.scale * bytes);
        } else {
            let slack = (self.target.0 - delay.0) as f64 / REFERENCE_TIME.0 as f64;
            self.earned += ALPHA * self.mtu * self.scale * slack * bytes;
        }
    }

    fn decrease(&mut self, now: Time) {
        (self.calm, self.is_hurrying) = (0.0, false);
        let excess = 1.0 - self.target.0 as f64 / self.mean_delay;
        if excess > 0.0 && now > self.may_cut_at {
            self.resize(self.window * (1.0 - self.settings.gamma.0.0 * excess).max(0.5));
            self.may_cut_at = now + self.base;
        }
    }

    fn pay_out(&mut self, now: Time) {
        let is_due = now >= *self.eta_at.get_or_insert(now + self.network);
        if is_due || self.gathered > BATCH * self.mtu {
            let eta = if is_due { ETA * self.mtu * self.scale } else { 0.0 };
            self.resize(self.window + self.earned / self.window + eta);
            (self.earned, self.gathered) = (0.0, 0.0);
            self.eta_at = self.eta_at.filter(|_| !is_due).or(Some(now + self.network));
        }
    }
}

impl Controller for Sender {
    /// A packet goes only if all of it fits.
    fn window(&self) -> Option<Bytes> {
        Some(Bytes((self.window - self.mtu) as u64 + 1))
    }

    fn on_sent(&mut self, _: Bytes, _: Time) {
        self.in_flight += self.mtu;
    }

    fn on_ack(&mut self, ack: &Ack, now: Time) {
        let bytes = ack.packets as f64 * self.mtu;
        self.base = self.base.min(ack.round_trip.unwrap_or(self.base));
        let usual = Duration(self.mean_delay as u64);
        let delay = ack.round_trip.map_or(usual, |time| Duration(time.0 - self.base.0));
        // A long delay with no mark is a queue that has since drained.
        let is_past = !ack.is_marked && delay > self.target;
        self.note_delay(if is_past { Duration(self.base.0 / 4) } else { delay });
        (self.achieved, self.gathered) = (self.achieved + bytes, self.gathered + bytes);
        if self.adapt(bytes, ack.is_marked, delay, now) {
            return;
        }
        match (ack.is_marked, delay >= self.target) {
            (false, false) => self.increase(bytes, delay),
            (false, true) => self.earned += FAIR * self.mtu * self.scale * bytes,
            (true, true) => self.decrease(now),
            // A queue is building on one path, which is for load balancing to mend.
            (true, false) => {}
        }
        self.pay_out(now);
    }

    fn on_loss(&mut self, packets: u64, _: LossCause, now: Time) {
        let bytes = packets as f64 * self.mtu;
        self.note_delay(self.network);
        self.has_lost = true;
        if !self.adapt(bytes, true, Duration::ZERO, now) {
            self.resize(self.window - bytes);
        }
    }
}
