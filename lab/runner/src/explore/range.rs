//! `LOW..HIGH:STEPS` as round values in the units of its ends.

use weir_pipeline::units::{Bytes, Duration};
use weir_quantity::{Cable, FromText, Ratio, parse_bit_rate};

const MOST_STEPS: usize = 1000;
/// A range whose ends are this many times apart is geometric.
const WIDE: f64 = 10.0;
const FORM: &str = "write LOW..HIGH, then :STEPS, :linear or :log if you wish, as in 10KB..1MB:7";

#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Count,
    Percent,
    Fraction,
    Decimal,
    BinarySize,
    Size,
    Time,
    Length,
    Rate,
}

impl Unit {
    /// The first unit in which both texts can be read, and their values in it.
    fn of(first: &str, second: &str) -> Option<(Self, f64, f64)> {
        let has = |sign: fn(char) -> bool| first.contains(sign) || second.contains(sign);
        let units = [
            (Self::Count, true),
            (Self::Percent, has(|character| character == '%')),
            (Self::Fraction, has(|character| character == '/')),
            (Self::Decimal, true),
            (Self::BinarySize, has(|character| character == 'i')),
            (Self::Size, true),
            (Self::Time, true),
            // 10m is a cable, and 10M a speed.
            (Self::Length, !has(char::is_uppercase)),
            (Self::Rate, true),
        ];
        let mut possible = units.into_iter().filter(|(_, is_possible)| *is_possible);
        possible.find_map(|(unit, _)| Some((unit, unit.read(first)?, unit.read(second)?)))
    }

    fn read(self, text: &str) -> Option<f64> {
        Some(match self {
            Self::Count => text.replace('_', "").parse::<u64>().ok()? as f64,
            Self::Percent | Self::Fraction | Self::Decimal => Ratio::from_text(text).ok()?.0,
            Self::BinarySize | Self::Size => Bytes::from_text(text).ok()?.0 as f64,
            Self::Time => Duration::from_text(text).ok()?.0 as f64,
            Self::Length if Duration::from_text(text).is_ok_and(|time| time.0 > 0) => return None,
            Self::Length => {
                let delay = |text| Cable::from_text(text).ok().map(|cable| cable.0.0 as f64);
                delay(text)? / delay("1m")?
            }
            Self::Rate => parse_bit_rate(text).ok()? as f64,
        })
    }

    fn is_whole(self) -> bool {
        matches!(self, Self::Count | Self::BinarySize | Self::Size | Self::Time | Self::Rate)
    }

    /// The roundest value within `tolerance` of `value`, as people write it.
    fn write(self, value: f64, tolerance: f64) -> String {
        let (base, suffixes): (f64, &[&str]) = match self {
            Self::Percent => return format!("{}%", roundest(value * 100.0, tolerance * 100.0)),
            Self::Fraction if value <= 0.5 + 1e-9 => {
                return format!("1/{}", roundest(value.recip(), tolerance / (value * value)));
            }
            Self::Count | Self::Fraction | Self::Decimal => (1.0, &[""]),
            Self::BinarySize => (1024.0, &["B", "KiB", "MiB", "GiB"]),
            Self::Size => (1000.0, &["B", "KB", "MB", "GB"]),
            Self::Time => (1000.0, &["ps", "ns", "us", "ms", "s"]),
            Self::Length => (1000.0, &["m", "km"]),
            Self::Rate => (1000.0, &["bps", "K", "M", "G"]),
        };
        let value = if self.is_whole() { value.round() } else { value };
        let fits = |power: &usize| value + tolerance >= base.powi(*power as i32);
        let power = (0..suffixes.len()).rfind(fits).unwrap_or(0);
        let factor = base.powi(power as i32);
        format!("{}{}", roundest(value / factor, tolerance / factor), suffixes[power])
    }
}

fn roundest(value: f64, tolerance: f64) -> f64 {
    let mut by_digits = (0..15).filter_map(|digits| format!("{value:.digits$e}").parse().ok());
    by_digits.find(|round: &f64| (round - value).abs() <= tolerance).unwrap_or(value)
}

/// `h1..h8` and `../profile.yaml` are values, not ranges.
pub(super) fn is_range(text: &str) -> bool {
    let number = text.strip_prefix(['-', '.']).unwrap_or(text);
    number.starts_with(|character: char| character.is_ascii_digit()) && text.contains("..")
}

/// How far apart two values are, if they are quantities of one kind.
pub(super) fn distance(first: &str, second: &str) -> Option<f64> {
    Unit::of(first, second).map(|(_, first, second)| (first - second).abs())
}

/// The range's values, from its low end to its high one. Unless it says, about `usual_steps` of
/// them.
pub(super) fn expand(text: &str, usual_steps: usize) -> Result<Vec<String>, String> {
    let mut parts = text.split(':').map(str::trim);
    let (first, last) = parts.next().and_then(|ends| ends.split_once("..")).ok_or(FORM)?;
    let (first, last) = (first.trim(), last.trim());
    let (mut unit, low, high) = Unit::of(first, last).ok_or_else(|| {
        format!("`{first}` and `{last}` are not two sizes, speeds, times, lengths or numbers")
    })?;
    if low >= high {
        return Err(format!("`{first}` is not below `{last}`; write the low end first"));
    }
    let (mut steps, mut is_geometric) = (None, None);
    for part in parts {
        match (part, part.parse::<u64>()) {
            ("log", _) if low == 0.0 => return Err("a `log` range cannot start at 0".into()),
            ("log" | "linear", _) => is_geometric = Some(part == "log"),
            (_, Ok(count)) if (2..=MOST_STEPS as u64).contains(&count) => {
                steps = Some(count as usize)
            }
            (_, Ok(count)) => {
                return Err(format!("a range has 2 to {MOST_STEPS} steps, not {count}"));
            }
            _ => return Err(format!("unexpected `:{part}`; {FORM}")),
        }
    }

    let is_power_of_two = |value: f64| value > 0.0 && value.log2().fract() == 0.0;
    let are_few = unit == Unit::Count && high - low < 2.0 * usual_steps as f64;
    // Such ends are a `path_mtu`'s or an `alpha`'s, and people expect the powers between them.
    let doubles = is_power_of_two(low) && is_power_of_two(high) && high >= 4.0 * low;
    let is_geometric =
        is_geometric.unwrap_or(!are_few && (doubles || low > 0.0 && high >= WIDE * low));
    let octaves = (doubles && is_geometric).then(|| (high / low).log2() as usize);
    let steps = steps.unwrap_or(match octaves {
        Some(octaves) => octaves.min(MOST_STEPS - 1) + 1,
        None if are_few && !is_geometric => (high - low) as usize + 1,
        None => usual_steps,
    });
    let are_powers = octaves.is_some_and(|octaves| octaves % (steps - 1) == 0);
    if are_powers && unit == Unit::Size {
        unit = Unit::BinarySize;
    }

    let at = |step: usize| {
        let share = step as f64 / (steps - 1) as f64;
        if is_geometric { low * (high / low).powf(share) } else { low + (high - low) * share }
    };
    // Even steps look wrong if they are rounded as freely as geometric ones.
    let looseness = match (are_powers, is_geometric) {
        (true, _) => 1e-9,
        (_, true) => 0.25,
        _ => 0.05,
    };
    let between =
        (1..steps - 1).map(|step| unit.write(at(step), looseness * (at(step) - at(step - 1))));
    let is_inside =
        |text: &String| unit.read(text).is_some_and(|value| low < value && value < high);
    let mut values = vec![first.to_owned()];
    values.extend(between.filter(is_inside).chain([last.to_owned()]));
    values.dedup();
    Ok(values)
}
