//! DCQCN's sender: cuts the rate when told of congestion, and raises it again while it is not.
//!
//! Its timers are not events. They are run up to the present whenever the rate is needed.

use serde::Serialize;
use weir_pipeline::units::{Bytes, Duration, Rate, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Variant {
    /// Zhu et al., SIGCOMM 2015: each CNP cuts the rate.
    Paper,
    /// NVIDIA's NICs: a CNP only sets flags, which timers act on.
    Firmware,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct DcqcnSettings {
    pub(crate) variant: Variant,
    pub(crate) g: f64,
    pub(crate) initial_alpha: f64,
    /// The least time between a receiver's CNPs for one QP.
    pub(crate) cnp_interval: Duration,
    pub(crate) alpha_period: Duration,
    pub(crate) decrease_period: Duration,
    pub(crate) increase_period: Duration,
    pub(crate) byte_counter: Option<Bytes>,
    pub(crate) fast_recovery_steps: u32,
    pub(crate) additive_increase: Rate,
    pub(crate) hyper_increase: Rate,
    pub(crate) min_rate: Rate,
    /// Whether every cut lowers the target, or only one that follows an increase.
    pub(crate) clamp_target: bool,
}

impl DcqcnSettings {
    pub(crate) const PAPER: Self = Self {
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
    };

    pub(crate) const FIRMWARE: Self = Self {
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
    };

    /// The paper's parameters are for 40G. On a faster link the same happens sooner: its periods
    /// last as many bytes, and its steps are the same share of the line.
    pub(crate) fn scaled_to(speed: Rate) -> Self {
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
}

/// One QP's state, from its first CNP on. Rates are bits a second.
#[derive(Debug)]
pub(super) struct Dcqcn {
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

impl Dcqcn {
    pub(super) fn new(settings: &DcqcnSettings, line: Rate, now: Time) -> Self {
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

    pub(super) fn rate(&self) -> Rate {
        Rate(self.rate as u64)
    }

    /// When the rate will next rise by itself.
    pub(super) fn next_increase(&self) -> Time {
        self.increase_at
    }

    pub(super) fn on_cnp(&mut self, settings: &DcqcnSettings, line: Rate, now: Time) {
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

    pub(super) fn on_sent(&mut self, settings: &DcqcnSettings, bytes: u64) {
        self.bytes += bytes;
        if settings.byte_counter.is_some_and(|counter| self.bytes >= counter.0) {
            self.bytes = 0;
            self.byte_steps = self.byte_steps.saturating_add(1);
            self.increase(settings);
        }
    }

    /// Runs the rate's timers up to `now`.
    pub(super) fn advance(&mut self, settings: &DcqcnSettings, line: Rate, now: Time) {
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

    fn update_alpha(&mut self, settings: &DcqcnSettings, now: Time) {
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

    fn cut(&mut self, settings: &DcqcnSettings, now: Time) {
        if settings.clamp_target || self.timer_steps > 0 {
            self.target = self.rate;
        }
        self.rate =
            (self.rate * (1.0 - self.alpha / 2.0)).max(settings.min_rate.0 as f64).min(self.line);
        (self.timer_steps, self.byte_steps, self.bytes) = (0, 0, 0);
        self.increase_at = now + settings.increase_period;
    }

    fn increase(&mut self, settings: &DcqcnSettings) {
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

#[cfg(test)]
mod tests {
    use super::*;

    const LINE: Rate = Rate(40_000_000_000);

    /// The rate in Mb/s at each of `readings`, with CNPs at `cnps`. Times are microseconds.
    fn rates(settings: &DcqcnSettings, cnps: &[u64], readings: &[u64]) -> Vec<u64> {
        let at = |micros| Time::ZERO + Duration::from_micros(micros);
        let mut state = Dcqcn::new(settings, LINE, Time::ZERO);
        cnps.iter().for_each(|&micros| state.on_cnp(settings, LINE, at(micros)));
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
        assert_eq!(rates(&DcqcnSettings::PAPER, &[0, 50], &[104, 105, 160, 270, 325]), expected);
    }

    #[test]
    fn alpha_decays_while_no_cnp_comes() {
        let alpha = (255.0_f64 / 256.0).powi(200);
        let expected = (40_000.0 * (1.0 - alpha / 2.0)) as u64;
        assert_eq!(rates(&DcqcnSettings::PAPER, &[0, 200 * 55], &[200 * 55]), [expected]);
    }

    #[test]
    fn the_firmware_cuts_once_a_period_and_keeps_its_target() {
        let got = rates(&DcqcnSettings::FIRMWARE, &[0, 1, 2, 3], &[3, 4, 303, 304]);
        assert_eq!(got, [40_000, 20_019, 20_019, 30_009]);
    }
}
