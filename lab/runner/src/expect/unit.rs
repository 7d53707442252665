//! The unit of a result, which its name gives.

use serde::{Deserialize, Serialize};
use weir_pipeline::units::{Bytes, Duration};
use weir_quantity::{FromText, Ratio, parse_bit_rate, parse_count};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub(super) enum Unit {
    Rate,
    Size,
    Time,
    /// From 0 to 1.
    Share,
    Number,
    Truth,
}

pub(super) fn truth(text: &str) -> Option<f64> {
    match &*text.to_lowercase() {
        "true" | "yes" => Some(1.0),
        "false" | "no" => Some(0.0),
        _ => None,
    }
}

impl Unit {
    pub(super) fn of(field: &str) -> Self {
        match field.rsplit('_').next() {
            Some("bps") => Self::Rate,
            Some("bytes") => Self::Size,
            Some("ns") => Self::Time,
            Some("utilisation" | "fairness" | "share") => Self::Share,
            _ => Self::Number,
        }
    }

    pub(super) fn compares_with(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|unit| matches!(unit, Self::Number | Self::Truth))
    }

    /// A bare number is in the unit that the result's name ends in.
    pub(super) fn read(self, text: &str) -> Result<f64, String> {
        let bare = text.replace('_', "").parse::<f64>().ok().filter(|number| number.is_finite());
        match (self, bare) {
            (Self::Truth, _) => {
                truth(text).ok_or_else(|| format!("expected true or false, not `{text}`"))
            }
            (Self::Share, Some(number)) if number > 1.0 => {
                Err(format!("this is a share from 0 to 1; write {text}%"))
            }
            (_, Some(number)) => Ok(number),
            (Self::Rate, _) => Ok(parse_bit_rate(text)? as f64),
            (Self::Size, _) => Ok(Bytes::from_text(text)?.0 as f64),
            (Self::Time, _) => Ok(Duration::from_text(text)?.0 as f64 / 1000.0),
            (Self::Share, _) => Ok(Ratio::from_text(text)?.0),
            (Self::Number, _) if text.contains('/') => Ok(Ratio::from_text(text)?.0),
            (Self::Number, _) => Ok(parse_count(text)? as f64),
        }
    }

    /// With digits enough to see why a comparison failed.
    pub(super) fn show(self, value: Option<f64>) -> String {
        let Some(value) = value else { return "no value".into() };
        let short = |value: f64| (value * 1e4).round() / 1e4;
        let scaled = |units: [&str; 4]| {
            let step = (value.max(1.0).log10() as usize / 3).min(units.len() - 1);
            format!("{}{}", short(value / 1000_f64.powi(step as i32)), units[step])
        };
        match self {
            Self::Rate => scaled(["bps", "K", "M", "G"]),
            Self::Size => scaled(["B", "KB", "MB", "GB"]),
            Self::Time => scaled(["ns", "us", "ms", "s"]),
            Self::Share => format!("{}%", (value * 1e4).round() / 100.0),
            Self::Number => short(value).to_string(),
            Self::Truth => (value != 0.0).to_string(),
        }
    }
}
