//! One result over several seeds.

use serde::Serialize;

use super::trial::Trial;

#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub mean: f64,
    pub min: f64,
    pub max: f64,
    /// The 95% confidence interval of the mean, by Student's t. One seed gives none.
    pub ci95: Option<[f64; 2]>,
    /// Each seed's.
    pub values: Vec<f64>,
}

impl Spread {
    /// None if any run has no value, since a mean of the rest would flatter.
    pub(super) fn of(trials: &[Trial], metric: usize) -> Option<Self> {
        let values: Vec<_> =
            trials.iter().map(|trial| trial.values[metric]).collect::<Option<_>>()?;
        let min = values.iter().copied().reduce(f64::min)?;
        let max = values.iter().copied().reduce(f64::max)?;
        let count = values.len() as f64;
        // Rounding must not put the mean of equal values beside them.
        let mean = (values.iter().sum::<f64>() / count).clamp(min, max);
        let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
        let ci95 = (values.len() > 1).then(|| {
            let half = t_975(values.len() - 1) * (squares / (count - 1.0) / count).sqrt();
            [mean - half, mean + half]
        });
        Some(Self { mean, min, max, ci95, values })
    }

    /// Half the width of its interval.
    pub fn margin(&self) -> Option<f64> {
        self.ci95.map(|[_, high]| high - self.mean)
    }
}

/// The 97.5% point of Student's t. From five degrees of freedom on, the series of Abramowitz and
/// Stegun (26.7.5) is right to three decimals.
fn t_975(freedom: usize) -> f64 {
    const FIRST: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
    const SERIES: [f64; 5] = [1.959_964, 2.372_272, 2.822_5, 2.555_85, 1.589_5];
    let series = || SERIES.iter().rev().fold(0.0, |rest, term| term + rest / freedom as f64);
    FIRST.get(freedom - 1).copied().unwrap_or_else(series)
}

#[cfg(test)]
mod tests {
    #[test]
    fn t_is_as_in_the_tables() {
        for (freedom, tabled) in [(2, 4.303), (5, 2.571), (9, 2.262), (30, 2.042), (1000, 1.962)] {
            assert!((super::t_975(freedom) - tabled).abs() < 1e-3, "{freedom}");
        }
    }
}
