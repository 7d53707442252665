//! Values with units, as people write them. What could mean two things is refused.

mod forms;
mod rows;
mod schema;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

pub use forms::{Auto, FromText, Keyword, Off, OrWord, Ranges, Text, Unlimited};
use ipnet::IpNet;
pub use rows::fields;
pub use schema::{STARTS_WITH_NUMBER, any_case};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::Mac;

const MAX_SIZE: f64 = 1e15;
const MAX_SPEED: f64 = 1e14;
/// A hundred days.
const MAX_PICOS: f64 = 8.64e18;
/// Light in fibre, and signals in copper, take about this long for a metre.
const PICOS_PER_METRE: f64 = 5000.0;

/// Splits `1.5 Gb/s` into 1.5 and `Gb/s`.
fn split(text: &str) -> Result<(f64, String), String> {
    let text = text.trim();
    if text.contains(',') {
        return Err(format!(
            "the comma in `{text}` could mark decimals or thousands; write a point or nothing"
        ));
    }
    let plain = text.replace('_', "");
    if plain.starts_with(['-', '\u{2212}']) {
        return Err(format!("`{text}` is negative"));
    }
    let digits = plain.find(|c: char| !matches!(c, '0'..='9' | '.' | '+' | '-' | 'e' | 'E'));
    let (number, unit) = plain.split_at(digits.unwrap_or(plain.len()));
    let number = number.parse::<f64>().ok().filter(|number| number.is_finite());
    let number = number.ok_or_else(|| format!("`{text}` does not start with a number"))?;
    Ok((number, unit.split_whitespace().collect()))
}

fn whole(value: f64, limit: f64, text: &str) -> Result<u64, String> {
    if value > limit {
        Err(format!("`{text}` is absurdly large"))
    } else {
        Ok(value.round() as u64)
    }
}

/// Splits `Gbps` into the power of 1000 and `bps`.
fn prefix(unit: &str) -> (i32, &str) {
    let first = unit.chars().next().map(|first| first.to_ascii_lowercase());
    match first.and_then(|first| "kmgt".find(first)) {
        Some(index) => (index as i32 + 1, &unit[1..]),
        None => (0, unit),
    }
}

/// A whole number: `500000`, `500_000`, `500k`, `5e5` or `0x7a120`.
pub fn parse_count(text: &str) -> Result<u64, String> {
    let exact = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => text.parse(),
    };
    exact.or_else(|_| {
        let (number, unit) = split(text)?;
        let value = match &*unit {
            "" => number,
            "k" | "K" => number * 1e3,
            "M" => number * 1e6,
            _ => f64::NAN,
        };
        if (value - value.round()).abs() < 1e-6 {
            whole(value, MAX_SIZE, text)
        } else {
            Err(format!("expected a whole number, not `{text}`"))
        }
    })
}

impl FromText for Bytes {
    const EXPECTED: &str = "a size such as 256B, 4KB or 12MiB";

    fn from_text(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let (power, rest) = prefix(&unit);
        let letter = unit[..unit.len() - rest.len()].to_uppercase();
        let base: f64 = match &*rest.to_lowercase() {
            "" if power > 0 => {
                return Err(format!(
                    "`{text}` could be {number}{letter}B or {number}{letter}iB; write one of them"
                ));
            }
            "b" if rest == "b" && unit.starts_with(char::is_uppercase) => {
                return Err(format!(
                    "`{text}` could be bits or bytes; write {number}{letter}B for bytes"
                ));
            }
            "" | "b" | "byte" | "bytes" => 1000.0,
            "i" | "ib" if power > 0 => 1024.0,
            _ => return Err(format!("expected {}, not `{text}`", Self::EXPECTED)),
        };
        whole(number * base.powi(power), MAX_SIZE, text).map(Self)
    }
}

/// Bits a second, zero included.
pub fn parse_bit_rate(text: &str) -> Result<u64, String> {
    let (number, unit) = split(text)?;
    let (power, rest) = prefix(&unit);
    if unit.is_empty() && number > 0.0 {
        return Err(format!("`{text}` has no unit; write {text}M, {text}G or {text}bps"));
    }
    if matches!(rest, "B" | "B/s" | "Bps" | "Byte/s") {
        return Err(format!("`{text}` could be bytes or bits; write bits, as in 100G or 100Gbps"));
    }
    match &*rest.to_lowercase() {
        "" | "b" | "bps" | "b/s" | "bit" | "bits" | "bit/s" | "bits/s" | "bit/sec" | "bits/sec"
        | "be" | "e" => whole(number * 1000_f64.powi(power), MAX_SPEED, text),
        _ => Err(format!("expected {}, not `{text}`", Rate::EXPECTED)),
    }
}

impl FromText for Rate {
    const EXPECTED: &str = "a speed such as 100M, 25Gbps or 100 Gb/s";

    fn from_text(text: &str) -> Result<Self, String> {
        if !text.contains(|c: char| c.is_ascii_digit()) {
            return Err(format!("expected {}, not `{text}`", Self::EXPECTED));
        }
        match parse_bit_rate(text)? {
            bits @ 1000.. => Ok(Self(bits)),
            _ => Err(format!("`{text}` is below the lowest speed, 1Kbps")),
        }
    }
}

impl FromText for Duration {
    const EXPECTED: &str = "a time such as 50us, 20ms or 1.5s";

    fn from_text(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let picos = match &*unit.to_lowercase() {
            "" if number == 0.0 => 0.0,
            "" => return Err(format!("`{text}` has no unit; write {text}us, {text}ms or {text}s")),
            "m" => {
                return Err(format!(
                    "`{text}` could be {number}ms or {number}min; write one of them"
                ));
            }
            "ps" => 1.0,
            "ns" | "nsec" | "nanoseconds" => 1e3,
            "us" | "\u{b5}s" | "\u{3bc}s" | "usec" | "microseconds" => 1e6,
            "ms" | "msec" | "milliseconds" => 1e9,
            "s" | "sec" | "secs" | "second" | "seconds" => 1e12,
            "min" | "mins" | "minute" | "minutes" => 60e12,
            "h" | "hour" | "hours" => 3600e12,
            _ => return Err(format!("expected {}, not `{text}`", Self::EXPECTED)),
        };
        whole(number * picos, MAX_PICOS, text).map(Self)
    }
}

/// A cable's one-way delay, written as its length or as a time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cable(pub Duration);

impl Default for Cable {
    fn default() -> Self {
        Self(Duration(5 * PICOS_PER_METRE as u64))
    }
}

impl FromText for Cable {
    const EXPECTED: &str = "a length such as 5m or 2km, or a one-way delay such as 1us";

    fn from_text(text: &str) -> Result<Self, String> {
        let (number, unit) = split(text)?;
        let picos = match &*unit.to_lowercase() {
            "" if number > 0.0 => {
                return Err(format!("`{text}` has no unit; write {text}m or {text}km"));
            }
            "cm" => number / 100.0 * PICOS_PER_METRE,
            "ft" | "feet" => number * 0.3048 * PICOS_PER_METRE,
            "m" | "meter" | "meters" | "metre" | "metres" => number * PICOS_PER_METRE,
            "km" => number * 1000.0 * PICOS_PER_METRE,
            _ => match Duration::from_text(text) {
                Ok(delay) => delay.0 as f64,
                Err(_) => return Err(format!("expected {}, not `{text}`", Self::EXPECTED)),
            },
        };
        whole(picos, 1e12, text).map(|picos| Self(Duration(picos)))
    }
}

/// A plain number: `0.125`, `1/8` or `12.5%`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ratio(pub f64);

impl FromText for Ratio {
    const EXPECTED: &str = "a number such as 0.125, 1/8 or 12.5%";

    fn from_text(text: &str) -> Result<Self, String> {
        let (number, rest) = split(text)?;
        let divisor = match &*rest {
            "" => Some(1.0),
            "%" => Some(100.0),
            _ => rest.strip_prefix('/').and_then(|divisor| divisor.parse::<f64>().ok()),
        };
        let ratio = divisor.filter(|&divisor| divisor > 0.0).map(|divisor| number / divisor);
        let ratio = ratio.filter(|ratio| ratio.is_finite());
        ratio.map(Self).ok_or_else(|| format!("expected {}, not `{text}`", Self::EXPECTED))
    }
}

/// A share from 0 to 100%.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Probability(pub f64);

impl FromText for Probability {
    const EXPECTED: &str = "a share such as 5% or 0.05";

    fn from_text(text: &str) -> Result<Self, String> {
        // Other switches take this setting as a whole percentage.
        if text == "1" {
            return Err("`1` could be 1% or 100%; write one of them".into());
        }
        match Ratio::from_text(text)?.0 {
            share @ ..=1.0 => Ok(Self(share)),
            ..=100.0 if !text.contains(['%', '/']) => {
                Err(format!("`{text}` is above 1; write {text}%"))
            }
            _ => Err(format!("`{text}` is above 100%")),
        }
    }
}

impl FromText for Mac {
    const EXPECTED: &str = "a MAC address such as 02:00:00:00:00:01";
    const PATTERN: &str = "^[0-9a-fA-F:.-]+$";

    fn from_text(text: &str) -> Result<Self, String> {
        let groups: Vec<_> = text.split([':', '-', '.']).collect();
        let width = 12 / groups.len();
        let is_group = |group: &&str| {
            (group.len() == width || width == 2 && group.len() == 1)
                && group.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let digits: String = groups.iter().map(|group| format!("{group:0>width$}")).collect();
        match u64::from_str_radix(&digits, 16) {
            Ok(bits) if digits.len() == 12 && groups.iter().all(is_group) => {
                let [_, _, octets @ ..] = bits.to_be_bytes();
                Ok(Self(octets))
            }
            _ => Err(format!("expected {}, not `{text}`", Self::EXPECTED)),
        }
    }
}

impl FromText for IpAddr {
    const EXPECTED: &str = "an IP address";
    const PATTERN: &str = "^[0-9a-fA-F:.]+$";

    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| format!("expected {}, not `{text}`", Self::EXPECTED))
    }
}

impl FromText for IpNet {
    const EXPECTED: &str = "an address and prefix length, such as 10.0.1.1/24 or fd00::1/64";
    const PATTERN: &str = "^[0-9a-fA-F:.]+/[0-9]+$";

    fn from_text(text: &str) -> Result<Self, String> {
        text.parse().map_err(|_| format!("expected {}, not `{text}`", Self::EXPECTED))
    }
}
