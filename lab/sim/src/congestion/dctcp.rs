//! DCTCP (Alizadeh et al., SIGCOMM 2010; RFC 8257): once in each round trip that has a mark, the
//! window shrinks by half the share of packets that have lately been marked.
//!
//! As befits a NIC it has no slow start, and paces its window over the base round trip.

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

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Dctcp {
    /// The gain of alpha's moving average. The default is 1/16.
    pub g: Text<Ratio>,
    /// What the rate gains in each round trip. The default is one packet for each base round trip.
    pub additive_increase: Option<Text<Rate>>,
    /// The lowest rate. The default is a thousandth of the link.
    pub min_rate: Option<Text<Rate>>,
    /// The window is the rate times this. The default is the flow's own, with empty queues.
    pub base_round_trip: Option<Text<Duration>>,
}

impl Default for Dctcp {
    fn default() -> Self {
        let g = Text(Ratio(1.0 / 16.0));
        Self { g, additive_increase: None, min_rate: None, base_round_trip: None }
    }
}

impl Keys for Dctcp {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(*self)
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        first_fault([share("g", self.g), above_zero("base_round_trip", self.base_round_trip)])
    }

    fn tunables(&self, _: Rate) -> Vec<Tunable> {
        vec![Tunable {
            key: "g",
            label: "Gain g",
            help: "How quickly a sender's sense of congestion follows the marks.",
            stops: "1/256 1/128 1/64 1/32 1/16 1/8 1/4",
            value: self.g.0.0.to_string(),
        }]
    }
}

impl Algorithm for Dctcp {
    fn feedback(&self) -> Feedback {
        Feedback { acks: true, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let round_trip = self.base_round_trip.map_or(path.base_round_trip, |time| time.0);
        let (line, a_packet) = (path.line.0 as f64, path.mtu.0 as f64 * 8.0);
        Box::new(Sender {
            g: self.g.0.0,
            step: self
                .additive_increase
                .map_or(a_packet / round_trip.as_secs_f64(), |step| step.0.0 as f64),
            least: self.min_rate.map_or(line / 1000.0, |rate| rate.0.0 as f64).min(line),
            line,
            round_trip,
            rate: line,
            alpha: 1.0,
            acked: 0,
            marked: 0,
            round_ends: None,
            recovery_ends: None,
            next_psn: 0,
        })
    }

    fn check(&self) -> Result<(), Error> {
        check("DCTCP", self)
    }
}

/// Rates are bits a second.
struct Sender {
    g: f64,
    step: f64,
    least: f64,
    line: f64,
    round_trip: Duration,
    rate: f64,
    alpha: f64,
    /// In this round trip.
    acked: u64,
    marked: u64,
    /// The PSNs that end this round trip, and the one in which the window was last cut.
    round_ends: Option<u64>,
    recovery_ends: Option<u64>,
    next_psn: u64,
}

impl Sender {
    fn cut(&mut self, share: f64) {
        if self.recovery_ends.is_none() {
            self.rate = (self.rate * (1.0 - share)).max(self.least);
            self.recovery_ends = Some(self.next_psn);
        }
    }
}

impl Controller for Sender {
    fn rate(&self) -> Option<Rate> {
        Some(Rate(self.rate as u64))
    }

    fn window(&self) -> Option<Bytes> {
        Some(Rate(self.rate as u64).bytes_in(self.round_trip))
    }

    fn alpha(&self, _: Time) -> Option<f64> {
        Some(self.alpha)
    }

    fn on_ack(&mut self, ack: &Ack, _: Time) {
        self.next_psn = ack.next_psn;
        self.acked += ack.packets;
        self.marked += if ack.is_marked { ack.packets } else { 0 };
        let is_new_round = ack.psn >= *self.round_ends.get_or_insert(ack.next_psn);
        if is_new_round {
            self.alpha += self.g * (self.marked as f64 / self.acked as f64 - self.alpha);
            (self.acked, self.marked, self.round_ends) = (0, 0, Some(ack.next_psn));
        }
        self.recovery_ends = self.recovery_ends.filter(|&end| ack.psn < end);
        if ack.is_marked {
            self.cut(self.alpha / 2.0);
        }
        if is_new_round && self.recovery_ends.is_none() {
            self.rate = (self.rate + self.step).min(self.line);
        }
    }

    fn on_loss(&mut self, _: u64, _: LossCause, _: Time) {
        self.cut(0.5);
    }
}
