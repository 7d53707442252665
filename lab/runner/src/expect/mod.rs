//! `expect:` lines: a result, a comparison, and a value in the result's units or another result.

mod metric;
mod select;
#[cfg(test)]
mod tests;
mod unit;
mod words;

pub use metric::Metric;
pub(crate) use metric::SavedMetric;
pub(crate) use select::Sections;
use select::{Found, Query, Tree};
use serde::Serialize;
use ts_rs::TS;
use unit::Unit;
use weir_config::yaml::{Error, Origin};
use weir_quantity::{FromText, Ratio};

/// How many of the values that fail are named.
const MOST_SHOWN: usize = 4;
/// The shortfall of a result that has no value: as if it were a million times out.
const NO_VALUE_SHORTFALL: f64 = 14.0;
const FORM: &str = "write a result, a comparison and a value, as in `totals.drops == 0` or \
                    `flows.goodput_bps within 5% of 10G`";

/// How one expectation came out.
#[derive(Clone, Debug, Serialize, TS)]
pub struct Verdict {
    pub expectation: String,
    pub passed: bool,
    pub expected: String,
    pub actual: String,
    /// How far it is from holding, so that a search can tell which of two failures is nearer.
    #[serde(skip)]
    pub(crate) shortfall: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Comparison {
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Below,
    Above,
    /// This share of the value, either way.
    Within(f64),
}

/// Longer spellings first, since each is tried in turn.
const SPELLINGS: [(&str, Comparison); 10] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::Unequal),
    ("<=", Comparison::AtMost),
    (">=", Comparison::AtLeast),
    ("\u{2260}", Comparison::Unequal),
    ("\u{2264}", Comparison::AtMost),
    ("\u{2265}", Comparison::AtLeast),
    ("=", Comparison::Equal),
    ("<", Comparison::Below),
    (">", Comparison::Above),
];

impl Comparison {
    fn holds(self, actual: f64, wanted: f64) -> bool {
        match self {
            Self::Equal => actual == wanted,
            Self::Unequal => actual != wanted,
            Self::AtMost => actual <= wanted,
            Self::AtLeast => actual >= wanted,
            Self::Below => actual < wanted,
            Self::Above => actual > wanted,
            Self::Within(share) => (actual - wanted).abs() <= share * wanted.abs(),
        }
    }

    /// Reads the comparison that `text` starts with, and returns the rest.
    fn parse(text: &str) -> Result<(Self, &str), String> {
        if let Some((spelling, comparison)) =
            SPELLINGS.into_iter().find(|(spelling, _)| text.starts_with(spelling))
        {
            return Ok((comparison, &text[spelling.len()..]));
        }
        let (share, rest) =
            text.strip_prefix("within").and_then(|rest| rest.split_once(" of ")).ok_or(FORM)?;
        if !share.contains('%') {
            return Err(format!("write the tolerance as a percentage, not `{}`", share.trim()));
        }
        Ok((Self::Within(Ratio::from_text(share)?.0), rest))
    }
}

#[derive(Debug)]
enum Wanted {
    /// Read once the result's unit is known.
    Written(String),
    Result {
        query: Query,
        factor: f64,
    },
}

#[derive(Debug)]
pub struct Expectation {
    text: String,
    origin: Origin,
    query: Query,
    /// How many bytes of `text` the query takes.
    query_length: usize,
    comparison: Comparison,
    /// The comparison as written.
    relation: String,
    wanted: Wanted,
}

impl Expectation {
    pub(crate) fn parse(text: &str, origin: &Origin) -> Result<Self, Error> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let read = || {
            let (query, rest) = Query::parse(&text)?;
            let rest = rest.trim_start();
            let (comparison, value) = Comparison::parse(rest)?;
            let relation = rest[..rest.len() - value.len()].trim().into();
            Ok(Self {
                text: text.clone(),
                origin: origin.clone(),
                query,
                query_length: text.len() - rest.len(),
                comparison,
                relation,
                wanted: Wanted::parse(value.trim())?,
            })
        };
        read().map_err(|message: String| Error::new(message).or_at(origin).within("expect"))
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Its left side in plain words.
    pub fn in_words(&self) -> String {
        words::in_words(self.text[..self.query_length].trim())
    }

    fn evaluate(&self, tree: &mut Tree) -> Result<Verdict, String> {
        let Found { unit, values } = self.query.find(tree)?;
        let (wanted, expected) = match &self.wanted {
            Wanted::Written(text) => (Some(unit.read(text)?), text.clone()),
            Wanted::Result { query, factor } => match query.find(tree)? {
                Found { unit: other, .. } if !unit.compares_with(other) => {
                    return Err("the two sides have different units".into());
                }
                Found { values, .. } if values.len() == 1 => {
                    let value = values[0].1.map(|value| value * factor);
                    (value, unit.show(value))
                }
                _ => return Err(
                    "the right side must be one value; narrow it, or use min(), max(), mean() or \
                     sum()"
                        .into(),
                ),
            },
        };
        let holds = |value: Option<f64>| {
            value.zip(wanted).is_some_and(|(value, wanted)| self.comparison.holds(value, wanted))
        };
        let failing: Vec<_> = values.iter().filter(|(_, value)| !holds(*value)).collect();
        let actual = describe(unit, &values, &failing);
        let shortfalls = failing.iter().map(|(_, value)| shortfall(*value, wanted));
        Ok(Verdict {
            shortfall: shortfalls.sum::<f64>() / values.len().max(1) as f64,
            expectation: self.text.clone(),
            passed: failing.is_empty(),
            expected: format!("{} {expected}", self.relation),
            actual,
        })
    }
}

impl Wanted {
    /// A value, another result, or a result times or over a number.
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err(FORM.into());
        }
        let is_result =
            |text: &str| text.starts_with(char::is_alphabetic) && unit::truth(text).is_none();
        let (factor, text) = match text
            .split_once('*')
            .filter(|(first, rest)| !is_result(first) && is_result(rest.trim()))
        {
            Some((factor, rest)) => (Ratio::from_text(factor)?.0, rest.trim()),
            None if is_result(text) => (1.0, text),
            None => return Ok(Self::Written(text.into())),
        };
        let (query, rest) = Query::parse(text)?;
        let scale = match rest.trim().split_at_checked(1) {
            None if rest.trim().is_empty() => 1.0,
            Some(("*", number)) => Ratio::from_text(number)?.0,
            Some(("/", number)) => 1.0 / Ratio::from_text(number)?.0,
            _ => return Err(format!("unexpected `{}` after the result", rest.trim())),
        };
        if scale.is_infinite() {
            return Err("this divides by zero".into());
        }
        Ok(Self::Result { query, factor: factor * scale })
    }
}

/// Relative, and on a log scale, so that lines in different units can be added up.
fn shortfall(actual: Option<f64>, wanted: Option<f64>) -> f64 {
    actual.zip(wanted).map_or(NO_VALUE_SHORTFALL, |(actual, wanted)| {
        let scale = if wanted == 0.0 { 1.0 } else { wanted.abs() };
        ((actual - wanted).abs() / scale).ln_1p()
    })
}

/// The one value, the range of several, or those among them that fail.
fn describe(
    unit: Unit,
    values: &[(String, Option<f64>)],
    failing: &[&(String, Option<f64>)],
) -> String {
    if let [(_, only)] = values {
        return unit.show(*only);
    }
    if failing.is_empty() {
        let known = values.iter().filter_map(|(_, value)| *value);
        let (low, high) =
            (unit.show(known.clone().reduce(f64::min)), unit.show(known.reduce(f64::max)));
        return if low == high {
            format!("{low} in all {}", values.len())
        } else {
            format!("{low} to {high}")
        };
    }
    let shown = failing
        .iter()
        .take(MOST_SHOWN)
        .map(|(label, value)| format!("{} at {label}", unit.show(*value)));
    format!("{} ({} of {} fail)", shown.collect::<Vec<_>>().join(", "), failing.len(), values.len())
}

/// Refuses a line that names nothing in `results`, or has a value in the wrong units.
pub(crate) fn check(expectations: &[Expectation], results: &dyn Sections) -> Result<(), Error> {
    let mut tree = Tree::new(results);
    for expectation in expectations {
        expectation
            .evaluate(&mut tree)
            .map_err(|message| Error::new(message).or_at(&expectation.origin).within("expect"))?;
    }
    Ok(())
}

pub(crate) fn judge(expectations: &[Expectation], results: &dyn Sections) -> Vec<Verdict> {
    let mut tree = Tree::new(results);
    // An event may have removed what a line names.
    let failed = |expectation: &Expectation, actual| Verdict {
        expectation: expectation.text.clone(),
        passed: false,
        shortfall: NO_VALUE_SHORTFALL,
        expected: "a value".into(),
        actual,
    };
    expectations
        .iter()
        .map(|expectation| {
            expectation.evaluate(&mut tree).unwrap_or_else(|message| failed(expectation, message))
        })
        .collect()
}
