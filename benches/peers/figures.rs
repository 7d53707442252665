//! Takes samples in turn, and prints them.

use std::fmt;
use std::time::Duration;

pub(crate) const ROUNDS: usize = 5;
pub(crate) const WARM_UP: Duration = Duration::from_millis(300);
pub(crate) const MEASURED: Duration = Duration::from_secs(1);
pub(crate) const SLICE: Duration = Duration::from_millis(40);

/// Works for a [`SLICE`], and returns how much it did and in how many seconds.
pub(crate) type Worker = Box<dyn FnMut() -> [f64; 2]>;

/// Each worker's rate in each round. A shared machine's speed changes from one second to the next,
/// so they take turns in far shorter slices.
pub(crate) fn race(start: impl Fn() -> Vec<Worker>) -> Vec<Spread> {
    let round = |_| {
        let mut workers: Vec<_> = start().into_iter().map(|worker| (worker, 0.0, 0.0)).collect();
        for _ in 0..MEASURED.as_millis() / SLICE.as_millis() {
            for (work, count, seconds) in &mut workers {
                let [more, longer] = work();
                (*count, *seconds) = (*count + more, *seconds + longer);
            }
        }
        workers.iter().map(|(_, count, seconds)| count / seconds).collect()
    };
    let rounds: Vec<Vec<f64>> = (0..ROUNDS).map(round).collect();
    (0..rounds[0].len()).map(|worker| Spread::of(&rounds, |rates| rates[worker])).collect()
}

/// Each case's samples. The cases take turns, so that a slow spell of the machine hits them all.
pub(crate) fn interleave<C, S>(cases: &[C], mut sample: impl FnMut(&C) -> S) -> Vec<Vec<S>> {
    let mut samples: Vec<_> = cases.iter().map(|_| Vec::new()).collect();
    for _ in 0..ROUNDS {
        for (own, case) in samples.iter_mut().zip(cases) {
            own.push(sample(case));
        }
    }
    samples
}

/// One value from each round. It prints as the median and the range.
pub(crate) struct Spread(Vec<f64>);

impl Spread {
    pub(crate) fn of<S>(samples: &[S], value: impl Fn(&S) -> f64) -> Self {
        Self(samples.iter().map(value).collect())
    }

    pub(crate) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::of(&self.0, |value| change(*value))
    }

    /// The ratios, round by round.
    pub(crate) fn over(&self, other: &Self) -> Self {
        Self(self.0.iter().zip(&other.0).map(|(own, other)| own / other).collect())
    }

    pub(crate) fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    pub(crate) fn median(&self) -> f64 {
        self.quantile(0.5)
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let digits = f.precision().unwrap_or(0);
        let [low, median, high] = [0.0, 0.5, 1.0].map(|share| self.quantile(share));
        write!(f, "{median:.digits$} ({low:.digits$}-{high:.digits$})")
    }
}

/// Starts a table in Markdown, whose rows are printed as they are measured.
pub(crate) fn table(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}
