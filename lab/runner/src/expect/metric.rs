//! One number out of a run's results, named as the left side of an expectation is.

use serde::{Deserialize, Serialize, Serializer};

use super::select::{Found, Query, Sections, Tree};
use super::unit::Unit;

#[derive(Debug)]
pub struct Metric {
    text: String,
    query: Query,
    unit: Unit,
}

impl Metric {
    /// Refuses a query that does not name exactly one value in `results`.
    pub(crate) fn new(text: &str, results: &dyn Sections) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let read = || {
            let (query, rest) = Query::parse(&text)?;
            if !rest.is_empty() {
                return Err(format!("unexpected `{}` after the result", rest.trim()));
            }
            match query.find(&mut Tree::new(results))? {
                // The mean of a boolean over seeds is a share.
                Found { unit: Unit::Truth, values } if values.len() == 1 => {
                    Ok((query, Unit::Share))
                }
                Found { unit, values } if values.len() == 1 => Ok((query, unit)),
                Found { values, .. } => Err(format!(
                    "this is {} values; narrow it, or use min(), max(), mean() or sum()",
                    values.len()
                )),
            }
        };
        let (query, unit) = read().map_err(|cause| format!("`{text}`: {cause}"))?;
        Ok(Self { text, query, unit })
    }

    pub(crate) fn read_all(metrics: &[Self], results: &dyn Sections) -> Vec<Option<f64>> {
        let mut tree = Tree::new(results);
        let read = |metric: &Self| match metric.query.find(&mut tree).ok()?.values[..] {
            [(_, value)] => value,
            _ => None,
        };
        metrics.iter().map(read).collect()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Short enough for a heading.
    pub fn label(&self) -> &str {
        self.text.strip_prefix("totals.").unwrap_or(&self.text)
    }

    pub fn in_words(&self) -> String {
        super::words::in_words(&self.text)
    }

    /// With as many digits as a table has room for.
    pub fn show(&self, value: Option<f64>) -> String {
        let Some(value) = value else { return "-".into() };
        let to_three_digits = || format!("{value:.2e}").parse().unwrap_or(value);
        self.unit.show(Some(match self.unit {
            Unit::Share => value,
            Unit::Number if value >= 100.0 => value.round(),
            _ => to_three_digits(),
        }))
    }
}

/// A metric as it is kept in a file, with the unit that only a run can tell.
#[derive(PartialEq, Deserialize, Serialize)]
pub(crate) struct SavedMetric(String, Unit);

impl From<&Metric> for SavedMetric {
    fn from(metric: &Metric) -> Self {
        Self(metric.text.clone(), metric.unit)
    }
}

impl SavedMetric {
    pub(crate) fn metric(&self) -> Option<Metric> {
        Some(Metric { text: self.0.clone(), query: Query::parse(&self.0).ok()?.0, unit: self.1 })
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
