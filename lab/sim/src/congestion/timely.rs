//! TIMELY (Mittal et al., SIGCOMM 2015): between two thresholds the rate follows the gradient of the
//! round trip, and outside them its level. It takes one sample in each round trip.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::units::{Duration, Rate, Time};

use super::list::{above_zero, check, first_fault, share};
use super::{
    Ack, Algorithm, CongestionControl, Controller, Feedback, Keys, Path, Ratio, Text, Tunable,
};
use crate::Error;

/// The increases in a row after which they are hyperactive.
const CALM_ROUNDS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Timely {
    /// Below this round trip the rate always rises. The default is 50us.
    pub low: Text<Duration>,
    /// Above this one it always falls. The default is 500us.
    pub high: Text<Duration>,
    /// What the gradient is measured against. The default is 20us.
    pub min_round_trip: Text<Duration>,
    /// The weight of the newest change of the round trip. The default is 0.875.
    pub alpha: Text<Ratio>,
    /// Scales each cut. The default is 0.8.
    pub beta: Text<Ratio>,
    /// The rate's step. The default is a thousandth of the link, as the paper's 10M is of 10G.
    pub additive_increase: Option<Text<Rate>>,
    /// Its step after five in a row. The default is five times as much.
    pub hyper_increase: Option<Text<Rate>>,
    /// Takes such steps below `low` too, as ns-3 does and the paper does not.
    pub hyper_when_low: bool,
    /// The lowest rate. The default is a thousandth of the link.
    pub min_rate: Option<Text<Rate>>,
}

impl Default for Timely {
    fn default() -> Self {
        let [low, high, min_round_trip] = [50, 500, 20].map(Duration::from_micros).map(Text);
        Self {
            low,
            high,
            min_round_trip,
            alpha: Text(Ratio(0.875)),
            beta: Text(Ratio(0.8)),
            additive_increase: None,
            hyper_increase: None,
            hyper_when_low: false,
            min_rate: None,
        }
    }
}

impl Keys for Timely {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(*self)
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        first_fault([
            share("alpha", self.alpha),
            share("beta", self.beta),
            above_zero("min_round_trip", Some(self.min_round_trip)),
            ("low", self.low.0 > self.high.0, "it must not be above `high`"),
        ])
    }

    fn tunables(&self, _: Rate) -> Vec<Tunable> {
        vec![Tunable {
            key: "low",
            label: "Low threshold",
            help: "Below this round trip a sender always speeds up.",
            stops: "5us 10us 20us 50us 100us 200us",
            value: self.low.0.to_string(),
        }]
    }
}

impl Algorithm for Timely {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let line = path.line.0 as f64;
        Box::new(Sender { settings: self, line, rate: line, last: None, change: 0.0, rises: 0 })
    }

    fn check(&self) -> Result<(), Error> {
        check("TIMELY", self)
    }
}

/// Rates are bits a second, and times picoseconds.
struct Sender {
    settings: Arc<Timely>,
    line: f64,
    rate: f64,
    /// The last sample, and the PSN that will give the next.
    last: Option<(f64, u64)>,
    /// The moving average of the difference between samples.
    change: f64,
    rises: u32,
}

impl Sender {
    fn update(&mut self, round_trip: f64, before: f64) {
        let Timely { low, high, min_round_trip, alpha, beta, .. } = *self.settings;
        let [low, high, least] = [low, high, min_round_trip].map(|time| time.0.0 as f64);
        self.change += alpha.0.0 * (round_trip - before - self.change);
        let cut = match self.change / least {
            _ if round_trip < low => return self.rise(self.settings.hyper_when_low),
            _ if round_trip > high => 1.0 - high / round_trip,
            ..=0.0 => return self.rise(true),
            gradient => gradient,
        };
        let floor = self.or_thousandth(self.settings.min_rate).min(self.line);
        (self.rate, self.rises) = ((self.rate * (1.0 - beta.0.0 * cut)).max(floor), 0);
    }

    fn rise(&mut self, may_hurry: bool) {
        let mut step = self.or_thousandth(self.settings.additive_increase);
        if may_hurry && self.rises >= CALM_ROUNDS {
            let usual = step * f64::from(CALM_ROUNDS);
            step = self.settings.hyper_increase.map_or(usual, |rate| rate.0.0 as f64);
        }
        self.rate = (self.rate + step).min(self.line);
        self.rises = self.rises.saturating_add(may_hurry.into());
    }

    fn or_thousandth(&self, rate: Option<Text<Rate>>) -> f64 {
        rate.map_or(self.line / 1000.0, |rate| rate.0.0 as f64)
    }
}

impl Controller for Sender {
    fn rate(&self) -> Option<Rate> {
        Some(Rate(self.rate as u64))
    }

    fn on_ack(&mut self, ack: &Ack, _: Time) {
        let is_due = self.last.is_none_or(|(_, psn)| ack.psn >= psn);
        let Some(Duration(round_trip)) = ack.round_trip.filter(|_| is_due) else { return };
        if let Some((before, _)) = self.last.replace((round_trip as f64, ack.next_psn)) {
            self.update(round_trip as f64, before);
        }
    }

    fn retune(&mut self, to: &CongestionControl, path: &Path) -> bool {
        let Some(settings) = to.get() else { return false };
        (self.settings, self.line) = (settings, path.line.0 as f64);
        true
    }
}
