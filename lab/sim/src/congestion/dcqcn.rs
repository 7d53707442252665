//! DCQCN (Zhu et al., SIGCOMM 2015): a sender cuts its rate at each congestion notification packet
//! (CNP), and raises it again while none comes.
//!
//! Its timers are not events. They are run up to the present whenever the rate is needed.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_pipeline::units::{Bytes, Duration, Rate, Time};
use weir_quantity::{Off, OrWord, Ratio, Text};

use super::{Ack, Algorithm, CongestionControl, Controller, Feedback, Keys, Path, Tunable};
use crate::Error;

/// Whose rules for cutting and raising the rate to follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Variant {
    /// Zhu et al., SIGCOMM 2015: each CNP cuts the rate.
    Paper,
    /// NVIDIA's NICs: a CNP only sets flags, which timers act on.
    Firmware,
}

/// DCQCN's parameters. [`DcqcnKeys`] says what each does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dcqcn {
    pub variant: Variant,
    /// The gain of alpha's moving average.
    pub g: f64,
    pub initial_alpha: f64,
    /// The least time between a receiver's CNPs for one QP.
    pub cnp_interval: Duration,
    pub alpha_period: Duration,
    pub decrease_period: Duration,
    pub increase_period: Duration,
    pub byte_counter: Option<Bytes>,
    pub fast_recovery_steps: u32,
    pub additive_increase: Rate,
    pub hyper_increase: Rate,
    pub min_rate: Rate,
    /// Whether every cut lowers the target, or only one that follows an increase.
    pub clamp_target: bool,
    /// Marks come back as a flag in each packet's ACK, and not as CNPs.
    pub notify_by_ack: bool,
}

impl Dcqcn {
    /// The paper's parameters, which are for 40G links.
    pub const PAPER: Self = Self {
        variant: Variant::Paper,
        g: 1.0 / 256.0,
        initial_alpha: 1.0,
        cnp_interval: Duration::from_micros(50),
        alpha_period: Duration::from_micros(55),
        decrease_period: Duration::from_micros(50),
        increase_period: Duration::from_micros(55),
        byte_counter: Some(Bytes(10_000_000)),
        fast_recovery_steps: 5,
        additive_increase: Rate(40_000_000),
        hyper_increase: Rate(200_000_000),
        min_rate: Rate(1_000_000),
        clamp_target: true,
        notify_by_ack: false,
    };

    /// The rules and parameters of NVIDIA's NICs.
    pub const FIRMWARE: Self = Self {
        variant: Variant::Firmware,
        g: 5.0 / 1024.0,
        initial_alpha: 1023.0 / 1024.0,
        cnp_interval: Duration::from_micros(4),
        alpha_period: Duration::from_micros(1),
        decrease_period: Duration::from_micros(4),
        increase_period: Duration::from_micros(300),
        byte_counter: None,
        fast_recovery_steps: 1,
        additive_increase: Rate(5_000_000),
        hyper_increase: Rate(50_000_000),
        min_rate: Rate(1_000_000),
        clamp_target: false,
        notify_by_ack: false,
    };

    /// The paper's parameters are for 40G. On a faster link the same happens sooner: its periods
    /// last as many bytes, and its steps are the same share of the line.
    pub fn scaled_to(speed: Rate) -> Self {
        let (paper, factor) = (Self::PAPER, (speed.0 as f64 / 40e9).clamp(1.0, 500.0));
        let sooner = |period: Duration| Duration((period.0 as f64 / factor).round() as u64);
        let larger = |rate: Rate| Rate((rate.0 as f64 * factor).round() as u64);
        Self {
            cnp_interval: sooner(paper.cnp_interval),
            alpha_period: sooner(paper.alpha_period),
            decrease_period: sooner(paper.decrease_period),
            increase_period: sooner(paper.increase_period),
            additive_increase: larger(paper.additive_increase),
            hyper_increase: larger(paper.hyper_increase),
            min_rate: larger(paper.min_rate),
            ..paper
        }
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        let shares = [("g", self.g), ("initial_alpha", self.initial_alpha)];
        let periods = [
            ("alpha_period", self.alpha_period),
            ("decrease_period", self.decrease_period),
            ("increase_period", self.increase_period),
        ];
        let share = shares.into_iter().find(|(_, share)| !(0.0..=1.0).contains(share));
        let period = periods.into_iter().find(|&(_, period)| period < Duration::from_nanos(100));
        let rate = (self.min_rate == Rate(0)).then_some(("min_rate", "it must be above zero"));
        share
            .map(|(key, _)| (key, "it is from 0 to 1"))
            .or(period.map(|(key, _)| (key, "the least is 100ns")))
            .or(rate)
    }
}

impl Algorithm for Dcqcn {
    fn feedback(&self) -> Feedback {
        let cnp_interval = (!self.notify_by_ack).then_some(self.cnp_interval);
        Feedback { cnp_interval, acks: self.notify_by_ack, ..Feedback::default() }
    }

    fn start(self: Arc<Self>, path: &Path) -> Box<dyn Controller> {
        Box::new(Sender { settings: self, line: path.line, state: None })
    }

    fn min_rate(&self) -> Option<Rate> {
        Some(self.min_rate)
    }

    fn check(&self) -> Result<(), Error> {
        self.fault().map_or(Ok(()), |(key, range)| Err(Error(format!("DCQCN's `{key}`: {range}"))))
    }
}

/// One QP's controller. It leaves the QP at its link's speed until the first CNP.
struct Sender {
    settings: Arc<Dcqcn>,
    line: Rate,
    state: Option<Box<ReactionPoint>>,
}

impl Controller for Sender {
    fn rate(&self) -> Option<Rate> {
        self.state.as_ref().map(|state| state.rate())
    }

    fn alpha(&self, now: Time) -> Option<f64> {
        let mut state = *self.state.as_deref()?;
        state.advance(&self.settings, self.line, now);
        state.update_alpha(&self.settings, now);
        Some(state.alpha)
    }

    fn on_ack(&mut self, ack: &Ack, now: Time) {
        if ack.is_marked && self.settings.notify_by_ack {
            self.on_cnp(now);
        }
    }

    fn on_sent(&mut self, length: Bytes, _: Time) {
        if let Some(state) = &mut self.state {
            state.on_sent(&self.settings, length.0);
        }
    }

    fn on_cnp(&mut self, now: Time) {
        let Self { settings, line, state } = self;
        let state = state.get_or_insert_with(|| ReactionPoint::new(settings, *line, now).into());
        state.on_cnp(settings, *line, now);
    }

    fn on_timer(&mut self, now: Time) -> Time {
        let Some(state) = &mut self.state else { return Time::NEVER };
        state.advance(&self.settings, self.line, now);
        state.next_increase()
    }

    fn retune(&mut self, to: &CongestionControl, path: &Path) -> bool {
        let Some(settings) = to.get() else { return false };
        (self.settings, self.line) = (settings, path.line);
        true
    }
}

/// What the paper calls a sender (section 3.1): one QP's state, from its first CNP on. Rates are bits a second.
#[derive(Clone, Copy, Debug)]
struct ReactionPoint {
    line: f64,
    rate: f64,
    target: f64,
    alpha: f64,
    alpha_at: Time,
    /// Firmware: a CNP came in this alpha period.
    was_notified: bool,
    /// Firmware: the start of the decrease periods, and the end of one in which a CNP came.
    first_cnp: Time,
    cut_at: Time,
    increase_at: Time,
    timer_steps: u32,
    byte_steps: u32,
    bytes: u64,
}

impl ReactionPoint {
    fn new(settings: &Dcqcn, line: Rate, now: Time) -> Self {
        let line = line.0 as f64;
        Self {
            line,
            rate: line,
            target: line,
            alpha: settings.initial_alpha,
            alpha_at: now + settings.alpha_period,
            was_notified: false,
            first_cnp: now,
            cut_at: Time::NEVER,
            increase_at: Time::NEVER,
            timer_steps: 0,
            byte_steps: 0,
            bytes: 0,
        }
    }

    fn rate(&self) -> Rate {
        Rate(self.rate as u64)
    }

    /// When the rate will next rise by itself.
    fn next_increase(&self) -> Time {
        self.increase_at
    }

    fn on_cnp(&mut self, settings: &Dcqcn, line: Rate, now: Time) {
        self.advance(settings, line, now);
        self.update_alpha(settings, now);
        match settings.variant {
            Variant::Paper => {
                self.cut(settings, now);
                self.alpha = (1.0 - settings.g) * self.alpha + settings.g;
                self.alpha_at = now + settings.alpha_period;
            }
            Variant::Firmware => {
                let period = settings.decrease_period.0;
                self.cut_at = now + Duration(period - now.since(self.first_cnp).0 % period);
                self.was_notified = true;
            }
        }
    }

    fn on_sent(&mut self, settings: &Dcqcn, bytes: u64) {
        self.bytes += bytes;
        if settings.byte_counter.is_some_and(|counter| self.bytes >= counter.0) {
            self.bytes = 0;
            self.byte_steps = self.byte_steps.saturating_add(1);
            self.increase(settings);
        }
    }

    /// Runs the rate's timers up to `now`.
    fn advance(&mut self, settings: &Dcqcn, line: Rate, now: Time) {
        if self.line != line.0 as f64 {
            self.line = line.0 as f64;
            self.increase_at = self.increase_at.min(now);
        }
        while self.cut_at.min(self.increase_at) <= now {
            if self.cut_at <= self.increase_at {
                let at = std::mem::replace(&mut self.cut_at, Time::NEVER);
                self.update_alpha(settings, at);
                self.cut(settings, at);
            } else {
                self.timer_steps = self.timer_steps.saturating_add(1);
                self.increase(settings);
                let has_recovered = self.line - self.rate < 1.0;
                self.increase_at = if has_recovered {
                    Time::NEVER
                } else {
                    self.increase_at + settings.increase_period
                };
            }
        }
    }

    fn update_alpha(&mut self, settings: &Dcqcn, now: Time) {
        if now < self.alpha_at {
            return;
        }
        let further = now.since(self.alpha_at).0 / settings.alpha_period.0;
        let notified = if std::mem::take(&mut self.was_notified) { settings.g } else { 0.0 };
        let keep = 1.0 - settings.g;
        self.alpha =
            (keep * self.alpha + notified) * keep.powi(further.min(i32::MAX as u64) as i32);
        self.alpha_at = self.alpha_at + Duration((further + 1) * settings.alpha_period.0);
    }

    fn cut(&mut self, settings: &Dcqcn, now: Time) {
        if settings.clamp_target || self.timer_steps > 0 {
            self.target = self.rate;
        }
        self.rate =
            (self.rate * (1.0 - self.alpha / 2.0)).max(settings.min_rate.0 as f64).min(self.line);
        (self.timer_steps, self.byte_steps, self.bytes) = (0, 0, 0);
        self.increase_at = now + settings.increase_period;
    }

    fn increase(&mut self, settings: &Dcqcn) {
        let (additive, hyper) =
            (settings.additive_increase.0 as f64, settings.hyper_increase.0 as f64);
        let steps = settings.fast_recovery_steps;
        let (fewer, more) =
            (self.timer_steps.min(self.byte_steps), self.timer_steps.max(self.byte_steps));
        let rise = match settings.variant {
            Variant::Paper if more < steps => 0.0,
            Variant::Paper if fewer > steps => f64::from(fewer - steps) * hyper,
            Variant::Firmware if more <= steps => 0.0,
            Variant::Firmware if more - 1 > steps => hyper,
            _ => additive,
        };
        self.target = (self.target + rise).min(self.line);
        self.rate = ((self.rate + self.target) / 2.0).min(self.line);
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Preset {
    Paper,
    Firmware,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[schemars(rename = "DcqcnFile")]
pub struct DcqcnKeys {
    /// The defaults of the other keys. Without one they are the paper's, scaled to the link's speed.
    preset: Option<Preset>,
    /// Which preset's rules to follow, whichever gave the numbers.
    variant: Option<Preset>,
    /// The gain of alpha's moving average.
    g: Option<Text<Ratio>>,
    /// Alpha at the start, 0 to 1.
    initial_alpha: Option<Text<Ratio>>,
    /// The least time between a QP's CNPs.
    cnp_interval: Option<Text<Duration>>,
    /// The time between updates of alpha.
    alpha_period: Option<Text<Duration>>,
    /// The least time between cuts, under the firmware's rules.
    decrease_period: Option<Text<Duration>>,
    /// The time between increases.
    increase_period: Option<Text<Duration>>,
    /// The bytes between increases, or `off`.
    byte_counter: Option<OrWord<Text<Bytes>, Off>>,
    /// Increases that only close in on the target rate.
    fast_recovery_steps: Option<u32>,
    /// The target rate's step after fast recovery.
    additive_increase: Option<Text<Rate>>,
    /// Its step after a long time with no CNP.
    hyper_increase: Option<Text<Rate>>,
    /// The lowest rate.
    min_rate: Option<Text<Rate>>,
    /// Whether every cut sets the target to the current rate.
    clamp_target: Option<bool>,
    /// Has marks come back as a flag in each packet's ACK, and not as CNPs, as in ns-3.
    notify_by_ack: bool,
}

impl DcqcnKeys {
    /// The interval that its author chose, if any.
    pub fn cnp_interval(&self) -> Option<Duration> {
        (self.cnp_interval.is_some() || self.preset.is_some())
            .then(|| self.settings(Rate::GIGABIT).cnp_interval)
    }

    fn settings(&self, speed: Rate) -> Dcqcn {
        fn or<T>(value: Option<Text<T>>, preset: T) -> T {
            value.map_or(preset, |value| value.0)
        }
        let preset = match self.preset {
            None => Dcqcn::scaled_to(speed),
            Some(Preset::Paper) => Dcqcn::PAPER,
            Some(Preset::Firmware) => Dcqcn::FIRMWARE,
        };
        Dcqcn {
            variant: match self.variant.or(self.preset) {
                None | Some(Preset::Paper) => Variant::Paper,
                Some(Preset::Firmware) => Variant::Firmware,
            },
            g: or(self.g, Ratio(preset.g)).0,
            initial_alpha: or(self.initial_alpha, Ratio(preset.initial_alpha)).0,
            cnp_interval: or(self.cnp_interval, preset.cnp_interval),
            alpha_period: or(self.alpha_period, preset.alpha_period),
            decrease_period: or(self.decrease_period, preset.decrease_period),
            increase_period: or(self.increase_period, preset.increase_period),
            byte_counter: self
                .byte_counter
                .map_or(preset.byte_counter, |counter| counter.0.map(|size| size.0)),
            fast_recovery_steps: self.fast_recovery_steps.unwrap_or(preset.fast_recovery_steps),
            additive_increase: or(self.additive_increase, preset.additive_increase),
            hyper_increase: or(self.hyper_increase, preset.hyper_increase),
            min_rate: or(self.min_rate, preset.min_rate),
            clamp_target: self.clamp_target.unwrap_or(preset.clamp_target),
            notify_by_ack: self.notify_by_ack,
        }
    }
}

impl Keys for DcqcnKeys {
    fn algorithm(&self, speed: Rate) -> CongestionControl {
        CongestionControl::new(self.settings(speed))
    }

    fn fault(&self) -> Option<(&'static str, &'static str)> {
        self.settings(Rate::GIGABIT).fault()
    }

    fn tunables(&self, speed: Rate) -> Vec<Tunable> {
        let Dcqcn { g, additive_increase, increase_period, cnp_interval, .. } =
            self.settings(speed);
        vec![
            Tunable {
                key: "additive_increase",
                label: "Additive increase",
                help: "How much a sender's target rate grows at each step.",
                stops: "1M 2M 5M 10M 20M 40M 100M 200M 400M 1G",
                value: additive_increase.to_string(),
            },
            Tunable {
                key: "increase_period",
                label: "Increase period",
                help: "The time between a sender's steps up.",
                stops: "10us 20us 55us 100us 200us 300us 600us 1500us",
                value: increase_period.to_string(),
            },
            Tunable {
                key: "g",
                label: "Gain g",
                help: "How quickly a sender's sense of congestion follows the marks.",
                stops: "1/1024 1/512 1/256 1/128 1/64 1/32 1/16 1/8",
                value: g.to_string(),
            },
            Tunable {
                key: "cnp_interval",
                label: "CNP interval",
                help: "The least time between two notices to one sender.",
                stops: "1us 4us 10us 25us 50us 100us 200us",
                value: cnp_interval.to_string(),
            },
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: Rate = Rate(40_000_000_000);

    /// The rate in Mb/s at each of `readings`, with CNPs at `cnps`. Times are microseconds.
    fn rates(settings: &Dcqcn, cnps: &[u64], readings: &[u64]) -> Vec<u64> {
        let at = |micros| Time::ZERO + Duration::from_micros(micros);
        let mut state = ReactionPoint::new(settings, LINE, Time::ZERO);
        for &micros in cnps {
            state.on_cnp(settings, LINE, at(micros));
        }
        let mut read = |&micros: &u64| {
            state.advance(settings, LINE, at(micros));
            state.rate().0 / 1_000_000
        };
        readings.iter().map(&mut read).collect()
    }

    #[test]
    fn the_paper_halves_then_recovers_fast_then_adds() {
        // Two cuts leave 10G with a target of 20G. Four steps close the gap; the fifth adds 40M.
        let expected = [10_000, 15_000, 17_500, 19_375, 19_707];
        assert_eq!(rates(&Dcqcn::PAPER, &[0, 50], &[104, 105, 160, 270, 325]), expected);
    }

    #[test]
    fn alpha_decays_while_no_cnp_comes() {
        let alpha = (255.0_f64 / 256.0).powi(200);
        let expected = (40_000.0 * (1.0 - alpha / 2.0)) as u64;
        assert_eq!(rates(&Dcqcn::PAPER, &[0, 200 * 55], &[200 * 55]), [expected]);
    }

    #[test]
    fn the_firmware_cuts_once_a_period_and_keeps_its_target() {
        let got = rates(&Dcqcn::FIRMWARE, &[0, 1, 2, 3], &[3, 4, 303, 304]);
        assert_eq!(got, [40_000, 20_019, 20_019, 30_009]);
    }
}
