//! The keys of a class's limits, marking curve and watchdog, each of which is checked as it is
//! read.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::settings::{Alpha, Ecn, Limit, MarkAt, StormAction, Watchdog};
use weir_pipeline::units::{Bytes, Duration};
use weir_quantity::{Probability, Ratio, Text};

/// What most switches' watchdogs are set to.
pub(super) const USUAL_DETECT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "LimitKeys")]
#[schemars(with = "LimitKeys")]
pub(super) struct LimitFile(pub(super) Limit);

impl TryFrom<LimitKeys> for LimitFile {
    type Error = &'static str;

    fn try_from(keys: LimitKeys) -> Result<Self, Self::Error> {
        match (keys.alpha, keys.fixed) {
            (Some(Text(Ratio(alpha))), None) if (1.0 / 4096.0..=1024.0).contains(&alpha) => {
                Ok(Self(Limit::Dynamic(Alpha::new(alpha))))
            }
            (Some(_), None) => Err("`alpha` is the factor itself, from 1/4096 to 1024"),
            (None, Some(size)) => Ok(Self(Limit::Static(size.0))),
            _ => Err("write either `alpha` or `static`"),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `alpha` or `static`")]
struct LimitKeys {
    /// The limit is this times the free shared buffer.
    alpha: Option<Text<Ratio>>,
    /// A limit that does not move.
    #[serde(rename = "static")]
    fixed: Option<Text<Bytes>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "EcnKeys")]
#[schemars(with = "EcnKeys")]
pub(super) struct EcnFile(pub(super) Ecn);

impl TryFrom<EcnKeys> for EcnFile {
    type Error = String;

    fn try_from(
        EcnKeys { min: Text(min), max: Text(max), probability, at }: EcnKeys,
    ) -> Result<Self, String> {
        if min > max {
            return Err(format!("`min` ({min}) is above `max` ({max})"));
        }
        Ok(Self(Ecn { min, max, probability: probability.map_or(1.0, |share| share.0.0), at }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `min`, `max` and `probability`")]
struct EcnKeys {
    /// The queue depth at which marking starts.
    min: Text<Bytes>,
    /// Above this depth, every frame is marked.
    max: Text<Bytes>,
    /// The chance of a mark at `max`.
    probability: Option<Text<Probability>>,
    /// When the depth is read.
    #[serde(default, with = "MarkAtName")]
    #[schemars(!default)]
    at: MarkAt,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "WatchdogKeys")]
#[schemars(with = "WatchdogKeys")]
pub(super) struct WatchdogFile(pub(super) Watchdog);

impl TryFrom<WatchdogKeys> for WatchdogFile {
    type Error = &'static str;

    fn try_from(keys: WatchdogKeys) -> Result<Self, Self::Error> {
        let detect = keys.detect.map_or(USUAL_DETECT, |time| time.0);
        let restore = keys.restore.map_or(detect, |time| time.0);
        if detect.min(restore) < Duration::from_micros(1) {
            return Err("`detect` and `restore` are at least 1us");
        }
        Ok(Self(Watchdog { detect, restore, action: keys.action }))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map with `detect`, `restore` and `action`")]
struct WatchdogKeys {
    /// How long a queue may hold frames and stay paused. The default is 200ms.
    detect: Option<Text<Duration>>,
    /// How long pauses must stop for the storm to end. The default is `detect`.
    restore: Option<Text<Duration>>,
    /// What becomes of the class's frames in a storm.
    #[serde(default, with = "StormActionName")]
    #[schemars(!default)]
    action: StormAction,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "MarkAt", rename_all = "snake_case")]
enum MarkAtName {
    Dequeue,
    Enqueue,
}

#[derive(Deserialize, JsonSchema)]
#[serde(remote = "StormAction", rename_all = "snake_case")]
enum StormActionName {
    Drop,
    Forward,
    Alert,
}
