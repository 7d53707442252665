//! The keys of a host.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_control::quantity::{Auto, Off, OrWord, Ratio, Text, Unlimited};
use weir_pipeline::units::{Bytes, Duration, Rate};

use crate::host::Retransmit;
use crate::host::{DcqcnSettings, Variant};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct HostFile {
    /// How a sender answers congestion.
    congestion_control: CongestionControl,
    /// DCQCN's parameters.
    dcqcn: DcqcnFile,
    /// The payload of a full frame, 64 to 4096.
    pub(crate) path_mtu: Option<Text<Bytes>>,
    /// What a sender sends again after a loss.
    pub(crate) retransmit: Retransmit,
    /// How long a sender waits for an ACK, or `auto`.
    timeout: OrWord<Text<Duration>, Auto>,
    /// In place of `timeout`, as a QP has it: 4.096us times 2 to this power, or never for 0.
    #[schemars(range(max = 31))]
    local_ack_timeout: Option<u8>,
    /// A flow fails after this many retries in a row, 0 to 7. Without it there is no limit.
    #[schemars(range(max = 7))]
    pub(crate) retry_count: Option<u8>,
    /// Packets between requests for an ACK.
    pub(crate) ack_every: Option<u32>,
    /// The most unacknowledged bytes on a QP, or `off`.
    pub(crate) window: OrWord<Text<Bytes>, Off>,
    /// Whether PFC stops the host.
    pub(crate) obey_pfc: Option<bool>,
    /// The DSCP of its CNPs. The default is the `cnp` class's.
    pub(crate) cnp_dscp: Option<u8>,
    /// A receiver that is slower than its link sends PFC.
    pub(crate) receive_rate: OrWord<Text<Rate>, Unlimited>,
    /// The receiver's backlog at XOFF.
    pub(crate) receive_buffer: Option<Text<Bytes>>,
    /// For a host that runs programs: the room for each class in its NIC.
    pub(crate) queue: Option<Text<Bytes>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("x-aliases" = ["off"]))]
enum CongestionControl {
    #[default]
    #[serde(alias = "off")]
    None,
    Dcqcn,
    Window,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Preset {
    Paper,
    Firmware,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct DcqcnFile {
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
}

impl HostFile {
    pub(crate) fn path_mtu(&self) -> u64 {
        self.path_mtu.map_or(1024, |size| size.0.0)
    }

    /// The first value that is out of range: its keys, and what it may be.
    pub(crate) fn fault(&self) -> Option<(&'static [&'static str], &'static str)> {
        let dcqcn = self.dcqcn.settings(Rate::GIGABIT);
        let (short, unit) = (Duration::from_nanos(100), "it is from 0 to 1");
        let is_power_of_two = matches!(self.path_mtu(), 64 | 128 | 256 | 512 | 1024 | 2048 | 4096);
        let faults: [(bool, &[&str], &str); 15] = [
            (
                self.adapts_window() && self.retransmit != Retransmit::Selective,
                &["congestion_control"],
                "`window` needs `retransmit: selective`",
            ),
            (!is_power_of_two, &["path_mtu"], "it is 64, 128, 256, 512, 1024, 2048 or 4096"),
            (self.timeout.0.is_some_and(|it| it.0 < short), &["timeout"], "the least is 100ns"),
            (self.local_ack_timeout > Some(31), &["local_ack_timeout"], "it is 0 to 31"),
            (
                self.local_ack_timeout.is_some() && self.timeout.0.is_some(),
                &["local_ack_timeout"],
                "write either this or `timeout`",
            ),
            (self.retry_count > Some(7), &["retry_count"], "it is 0 to 7"),
            (self.ack_every == Some(0), &["ack_every"], "the least is 1"),
            (self.window.0 == Some(Text(Bytes(0))), &["window"], "write `off` for no window"),
            (self.cnp_dscp > Some(63), &["cnp_dscp"], "a DSCP is 0 to 63"),
            (dcqcn.g > 1.0, &["dcqcn", "g"], unit),
            (dcqcn.initial_alpha > 1.0, &["dcqcn", "initial_alpha"], unit),
            (dcqcn.alpha_period < short, &["dcqcn", "alpha_period"], "the least is 100ns"),
            (dcqcn.decrease_period < short, &["dcqcn", "decrease_period"], "the least is 100ns"),
            (dcqcn.increase_period < short, &["dcqcn", "increase_period"], "the least is 100ns"),
            (self.queue.is_some_and(|it| it.0.0 < 16_384), &["queue"], "the least is 16KiB"),
        ];
        faults.into_iter().find(|fault| fault.0).map(|(_, keys, message)| (keys, message))
    }

    pub(crate) fn adapts_window(&self) -> bool {
        self.congestion_control == CongestionControl::Window
    }

    /// None for `auto`.
    pub(crate) fn timeout(&self) -> Option<Duration> {
        // IBTA volume 1, 9.7.6.1.3.
        let of_queue_pair = self.local_ack_timeout.map(|power| match power {
            0 => Duration::MAX,
            _ => Duration::from_nanos(4096 << power),
        });
        self.timeout.0.map(|it| it.0).or(of_queue_pair)
    }

    /// DCQCN's parameters on a link of this speed, whether or not it is on.
    pub(crate) fn dcqcn_parameters(&self, speed: Rate) -> DcqcnSettings {
        self.dcqcn.settings(speed)
    }

    pub(crate) fn dcqcn(&self, speed: Rate) -> Option<DcqcnSettings> {
        (self.congestion_control == CongestionControl::Dcqcn).then(|| self.dcqcn.settings(speed))
    }

    /// The interval that its author chose, if any.
    pub(crate) fn cnp_interval(&self) -> Option<Duration> {
        (self.dcqcn.cnp_interval.is_some() || self.dcqcn.preset.is_some())
            .then(|| self.dcqcn.settings(Rate::GIGABIT).cnp_interval)
    }
}

impl DcqcnFile {
    fn settings(&self, speed: Rate) -> DcqcnSettings {
        fn or<T>(value: Option<Text<T>>, preset: T) -> T {
            value.map_or(preset, |value| value.0)
        }
        let preset = match self.preset {
            None => DcqcnSettings::scaled_to(speed),
            Some(Preset::Paper) => DcqcnSettings::PAPER,
            Some(Preset::Firmware) => DcqcnSettings::FIRMWARE,
        };
        DcqcnSettings {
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
                .map_or(preset.byte_counter, |it| it.0.map(|size| size.0)),
            fast_recovery_steps: self.fast_recovery_steps.unwrap_or(preset.fast_recovery_steps),
            additive_increase: or(self.additive_increase, preset.additive_increase),
            hyper_increase: or(self.hyper_increase, preset.hyper_increase),
            min_rate: or(self.min_rate, preset.min_rate),
            clamp_target: self.clamp_target.unwrap_or(preset.clamp_target),
        }
    }
}
