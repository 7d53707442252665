//! Swift (Kumar et al., SIGCOMM 2020): the window grows while the round trip is under a target, and
//! shrinks in proportion to any excess. A window of under one packet is paced.
//!
//! The hosts take no time over a packet, so there is only the paper's fabric window.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::list::{above_zero, check, first_fault, share};
use super::{
    Ack, Algorithm, CongestionControl, Controller, Feedback, Keys, LossCause, Path, Ratio, Text,
    Tunable,
};
use crate::Error;

const USUAL_TARGET: Duration = Duration::from_micros(25);
/// The windows, in packets, at which flow scaling adds all of its range and none.
const SCALED_WINDOWS: [f64; 2] = [0.1, 100.0];
/// After this many timeouts in a row the window goes to its least.
const RESET_AFTER: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Swift {
    /// The round trip that it aims for. The default is 25us, or twice the empty path's if that is longer.
    pub base_target: Option<Text<Duration>>,
    /// Added to the target for each switch on the path. The default is 1us.
    pub per_hop: Text<Duration>,
    /// The most that is added to the target for a small window. The default is 100us.
    pub flow_scaling: Text<Duration>,
    /// The packets that the window gains in each round trip. The default is 1.
    pub additive_increase: Text<Ratio>,
    /// Scales each cut. The default is 0.8.
    pub beta: Text<Ratio>,
    /// The largest share that one cut takes. The default is 0.5.
    pub max_decrease: Text<Ratio>,
    /// The smallest window, in packets. The default is 0.001.
    pub min_window: Text<Ratio>,
}

impl Default for Swift {
    fn default() -> Self {
        let [additive_increase, beta, max_decrease, min_window] =
            [1.0, 0.8, 0.5, 0.001].map(Ratio).map(Text);
        Self {
            base_target: None,
            per_hop: Text(Duration::from_micros(1)),
            flow_scaling: Text(Duration::from_micros(100)),
            additive_increase,
            beta,
            max_decrease,
            min_window,
        }
    }
}

impl Keys for Swift {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(*self)
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        first_fault([
            above_zero("base_target", self.base_target),
            share("beta", self.beta),
            share("max_decrease", self.max_decrease),
            (
                "additive_increase",
                !(0.0..=1e3).contains(&self.additive_increase.0.0),
                "it is 0 to 1000",
            ),
            ("min_window", !(1e-6..=1e3).contains(&self.min_window.0.0), "it is 0.000001 to 1000"),
        ])
    }

    fn tunables(&self, _: Rate) -> Vec<Tunable> {
        vec![Tunable {
            key: "base_target",
            label: "Target delay",
            help: "The round trip that a sender aims for.",
            stops: "5us 10us 15us 25us 50us 70us 100us",
            value: self.base_target.map_or(USUAL_TARGET, |time| time.0).to_string(),
        }]
    }
}

impl Algorithm for Swift {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let empty = path.base_round_trip;
        let base = self.base_target.map_or(USUAL_TARGET.max(empty + empty), |time| time.0);
        let target = base + Duration(self.per_hop.0.0.saturating_mul(path.switches as u64));
        let packets = |time| (path.line.bytes_in(time).0 as f64 / path.mtu.0 as f64).max(1.0);
        Box::new(Sender {
            mtu: path.mtu.0 as f64,
            target: target.0 as f64,
            first: packets(empty).ceil() + 1.0,
            largest: 2.0 * packets(target.max(empty)),
            window: 1.0,
            round_trip: empty,
            may_cut_at: Time::ZERO,
            timeouts: 0,
            settings: self,
        })
    }

    fn check(&self) -> Result<(), Error> {
        check("Swift", self)
    }
}

/// Windows are in packets, and `target` in picoseconds.
struct Sender {
    settings: Arc<Swift>,
    mtu: f64,
    target: f64,
    /// What fills the empty path.
    first: f64,
    largest: f64,
    window: f64,
    round_trip: Duration,
    may_cut_at: Time,
    timeouts: u32,
}

impl Sender {
    /// Many flows each have a small window, and together need a longer queue.
    fn target(&self) -> f64 {
        let ([small, large], range) = (SCALED_WINDOWS, self.settings.flow_scaling.0.0 as f64);
        let share = (self.window.sqrt().recip() - large.sqrt().recip())
            / (small.sqrt().recip() - large.sqrt().recip());
        self.target + range * share.clamp(0.0, 1.0)
    }

    fn resize(&mut self, window: f64) {
        self.window = window.min(self.largest).max(self.settings.min_window.0.0);
    }

    fn cut(&mut self, share: f64, now: Time) {
        if now >= self.may_cut_at {
            self.resize(self.window * (1.0 - share.min(self.settings.max_decrease.0.0)));
            self.may_cut_at = now + self.round_trip;
        }
    }
}

impl Controller for Sender {
    fn rate(&self) -> Option<Rate> {
        let bits = self.window * self.mtu * 8.0;
        (self.window < 1.0).then(|| Rate((bits / self.round_trip.as_secs_f64()) as u64))
    }

    fn window(&self) -> Option<Bytes> {
        Some(Bytes((self.window * self.mtu) as u64))
    }

    fn before_first_packet(&mut self, packets_to_peer: u64) {
        self.resize((self.first - packets_to_peer as f64).max(1.0));
    }

    fn on_ack(&mut self, ack: &Ack, now: Time) {
        let Some(round_trip) = ack.round_trip else { return };
        (self.round_trip, self.timeouts) = (round_trip, 0);
        let (delay, target) = (round_trip.0 as f64, self.target());
        if delay < target {
            let step = self.settings.additive_increase.0.0 / self.window.max(1.0);
            self.resize(self.window + step * ack.packets as f64);
        } else {
            self.cut(self.settings.beta.0.0 * (delay - target) / delay, now);
        }
    }

    fn on_loss(&mut self, _: u64, cause: LossCause, now: Time) {
        if cause != LossCause::Timeout {
            self.timeouts = 0;
        } else if now >= self.may_cut_at {
            self.timeouts = self.timeouts.saturating_add(1);
        }
        if self.timeouts >= RESET_AFTER {
            self.resize(0.0);
        }
        self.cut(1.0, now);
    }
}
