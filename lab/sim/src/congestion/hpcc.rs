//! HPCC (Li et al., SIGCOMM 2019): each ACK brings back the load of every link on the path, and the
//! sender scales its window so that the busiest is just under full.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::list::{above_zero, check, first_fault};
use super::{
    Ack, Algorithm, CongestionControl, Controller, Feedback, Hop, Keys, MOST_HOPS, Path, Ratio,
    Telemetry, Text, Tunable,
};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Hpcc {
    /// The load that it aims for, the paper's eta. The default is 95%.
    pub utilisation: Text<Ratio>,
    /// The round trips of additive increase before a multiplicative one. The default is 5.
    pub max_stage: u32,
    /// What the rate gains in each round trip. The default is 1/2000 of the link.
    pub additive_increase: Option<Text<Rate>>,
    /// The lowest rate. The default is a thousandth of the link.
    pub min_rate: Option<Text<Rate>>,
    /// The paper's T. The default is the flow's own round trip with empty queues, or 4us if that is longer.
    pub base_round_trip: Option<Text<Duration>>,
    /// Whether each ACK sets the window, or only one in each round trip. It is on by default.
    pub fast_react: bool,
    /// The switches that a packet has room for, 1 to 8. The default is those of its path.
    pub hops: Option<u8>,
    /// The unit in which bytes sent are read. Queues are read in 5/8 of it. The default is 128B.
    pub unit: Text<Bytes>,
}

/// A shorter time holds too few frames to measure a load by.
const LEAST_ROUND_TRIP: Duration = Duration::from_micros(4);

impl Default for Hpcc {
    fn default() -> Self {
        Self {
            utilisation: Text(Ratio(0.95)),
            max_stage: 5,
            additive_increase: None,
            min_rate: None,
            base_round_trip: None,
            fast_react: true,
            hops: None,
            unit: Text(Bytes(128)),
        }
    }
}

impl Keys for Hpcc {
    fn algorithm(&self, _: Rate) -> CongestionControl {
        CongestionControl::new(*self)
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        let has_room = |hops: u8| (1..=MOST_HOPS).contains(&hops.into());
        first_fault([
            ("utilisation", !(0.01..=2.0).contains(&self.utilisation.0.0), "it is 1% to 200%"),
            ("hops", !self.hops.is_none_or(has_room), "it is 1 to 8"),
            ("unit", !(1..=1 << 16).contains(&self.unit.0.0), "it is 1B to 64KiB"),
            above_zero("base_round_trip", self.base_round_trip),
        ])
    }

    fn tunables(&self, _: Rate) -> Vec<Tunable> {
        vec![Tunable {
            key: "utilisation",
            label: "Target load",
            help: "What is left of the link keeps its queue empty.",
            stops: "80% 85% 90% 95% 98% 100%",
            value: self.utilisation.0.0.to_string(),
        }]
    }
}

impl Algorithm for Hpcc {
    fn feedback(&self) -> Feedback {
        let telemetry = self.hops.map_or(Telemetry::WholePath, Telemetry::Slots);
        Feedback { acks: true, telemetry, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        let (line, own) = (path.line.0 as f64, path.base_round_trip.max(LEAST_ROUND_TRIP));
        Box::new(Sender {
            round_trip: self.base_round_trip.map_or(own, |time| time.0),
            settings: self,
            line,
            rate: line,
            reference: line,
            load: 1.0,
            stage: 0,
            round_ends: None,
            paths: BTreeMap::new(),
        })
    }

    fn check(&self) -> Result<(), Error> {
        check("HPCC", self)
    }
}

/// A window is held as the rate that sends it in `round_trip`, in bits a second.
struct Sender {
    settings: Arc<Hpcc>,
    round_trip: Duration,
    line: f64,
    rate: f64,
    /// The rate at the start of this round trip. Each ACK scales this, so none is answered twice.
    reference: f64,
    /// The paper's U: the busiest link's bytes in flight, over what it carries in `round_trip`.
    load: f64,
    stage: u32,
    round_ends: Option<u64>,
    /// The last record of each path, since only a port's own counts can be subtracted.
    paths: BTreeMap<u32, Vec<Hop>>,
}

impl Sender {
    /// Returns whether the hops said anything new.
    fn measure(&mut self, hops: &[Hop]) -> bool {
        let (unit, base) = (self.settings.unit.0.0, self.round_trip.as_secs_f64());
        let Some(first) = hops.first() else { return false };
        let known = self.paths.entry(first.path).or_insert_with(|| hops.into());
        let mut busiest: Option<(f64, f64)> = None;
        for (last, hop) in known.iter_mut().zip(hops) {
            // A record that is no newer was overtaken, or was stamped in the same batch.
            let nanos @ 1.. = hop.time_ns.wrapping_sub(last.time_ns) as i32 else { continue };
            let sent = u64::from(hop.sent.wrapping_sub(last.sent));
            let sent = (u64::from(last.sent) % unit + sent) / unit * unit;
            let queue_unit = (unit * 5 / 8).max(1);
            let queue = hop.queue.min(last.queue).0 / queue_unit * queue_unit;
            let seconds = f64::from(nanos) / 1e9;
            let load =
                8.0 * (sent as f64 / seconds + queue as f64 / base) / hop.speed.0.max(1) as f64;
            if busiest.is_none_or(|(most, _)| load > most) {
                busiest = Some((load, seconds));
            }
            *last = *hop;
        }
        if let Some((load, seconds)) = busiest {
            self.load += (seconds / base).min(1.0) * (load - self.load);
        }
        busiest.is_some()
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
        Some(self.load)
    }

    fn on_ack(&mut self, ack: &Ack, _: Time) {
        let Hpcc { utilisation, max_stage, additive_increase, min_rate, fast_react, .. } =
            *self.settings;
        let is_new_round = ack.psn >= *self.round_ends.get_or_insert(ack.next_psn);
        let is_wanted = is_new_round || fast_react || self.paths.is_empty();
        if !is_wanted || !self.measure(ack.hops) {
            return;
        }
        let excess = self.load / utilisation.0.0;
        let is_scaled = excess >= 1.0 || self.stage >= max_stage;
        let step = additive_increase.map_or(self.line / 2000.0, |step| step.0.0 as f64);
        let least = min_rate.map_or(self.line / 1000.0, |rate| rate.0.0 as f64);
        let scaled = if is_scaled { self.reference / excess } else { self.reference };
        self.rate = (scaled + step).max(least).min(self.line);
        if is_new_round {
            self.stage = if is_scaled { 0 } else { self.stage + 1 };
            (self.reference, self.round_ends) = (self.rate, Some(ack.next_psn));
        }
    }

    fn retune(&mut self, to: &CongestionControl, path: &Path) -> bool {
        let has_same_base = |to: &Arc<Hpcc>| to.base_round_trip == self.settings.base_round_trip;
        let Some(settings) = to.get().filter(has_same_base) else { return false };
        (self.settings, self.line) = (settings, path.line.0 as f64);
        true
    }
}
