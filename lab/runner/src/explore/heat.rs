//! A metric over two settings, as cells that are shaded by their value.

use indexmap::IndexMap;

use super::sweep::{Row, Status, Swept};
use crate::expect::Metric;

/// Values that are this many times apart are shaded on a log scale, or one would take all the
/// shades.
const WIDE: f64 = 20.0;

#[derive(Debug)]
pub struct HeatMap {
    /// The metric, and the values of any further settings.
    pub title: String,
    /// The same in plain words.
    pub heading: String,
    /// The settings that change down the side and along the top.
    pub corner: String,
    pub columns: Vec<String>,
    pub rows: Vec<(String, Vec<HeatCell>)>,
    /// What the lightest and the darkest shade stand for.
    pub scale: String,
}

#[derive(Debug)]
pub struct HeatCell {
    pub text: String,
    /// From 0 for the least value to 1 for the greatest.
    pub heat: Option<f64>,
    pub has_failed: bool,
}

struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    fn is_logarithmic(&self) -> bool {
        self.low > 0.0 && self.high >= WIDE * self.low
    }

    fn heat(&self, value: f64) -> f64 {
        match self {
            Self { low, high } if low == high => 0.0,
            Self { low, high } if self.is_logarithmic() => (value / low).ln() / (high / low).ln(),
            Self { low, high } => (value - low) / (high - low),
        }
    }
}

impl Swept {
    /// For each metric, its maps over the first two settings that take several values: one for each
    /// choice of the others. With fewer than two such settings there are none.
    pub fn heat_maps(&self) -> Vec<Vec<HeatMap>> {
        let varied: Vec<_> =
            (0..self.axes.len()).filter(|&axis| self.axes[axis].values.len() > 1).collect();
        let [side, top, ref others @ ..] = varied[..] else { return Vec::new() };
        let mut slices = IndexMap::<String, Vec<&Row>>::new();
        for row in &self.points {
            let name = |&axis: &usize| {
                format!(", {} {}", self.axes[axis].label, self.axes[axis].values[row.point[axis]])
            };
            slices.entry(others.iter().map(name).collect()).or_default().push(row);
        }
        let (side, top) = (&self.axes[side], &self.axes[top]);
        let maps = |metric: &Metric| {
            let values = self.points.iter().filter_map(|row| row.summary.mean(metric));
            let (low, high) = (values.clone().reduce(f64::min), values.reduce(f64::max));
            let scale = Scale { low: low.unwrap_or_default(), high: high.unwrap_or_default() };
            let kind = if scale.is_logarithmic() { ", on a log scale" } else { "" };
            let map = |(choice, rows): (&String, &Vec<&Row>)| {
                let cells =
                    |line: &[&Row]| line.iter().map(|row| cell(row, metric, &scale)).collect();
                let lines = rows.chunks(top.values.len()).map(cells);
                HeatMap {
                    title: format!("{}{choice}", metric.text()),
                    heading: format!("{}{choice}", metric.in_words()),
                    corner: format!("{} \\ {}", side.label, top.label),
                    columns: top.values.clone(),
                    rows: side.values.iter().cloned().zip(lines).collect(),
                    scale: format!("from {} to {}{kind}", metric.show(low), metric.show(high)),
                }
            };
            slices.iter().map(map).collect()
        };
        self.metrics.iter().map(maps).collect()
    }
}

fn cell(row: &Row, metric: &Metric, scale: &Scale) -> HeatCell {
    let value = row.summary.mean(metric);
    let text = match row.status {
        Status::Invalid => "invalid".into(),
        Status::NotRun => "not run".into(),
        Status::Passed | Status::Failed => metric.show(value),
    };
    let heat = value.map(|value| scale.heat(value));
    HeatCell { text, heat, has_failed: row.status == Status::Failed }
}
