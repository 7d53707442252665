//! A sweep in parts, which run on different machines and are then merged.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::str::FromStr;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_config::yaml::{Node, read_text_up_to};
use weir_pipeline::units::Bytes;

use super::Pool;
use super::axis::{Axis, grid_size};
use super::sweep::{MOST_SHARED_RUNS, Outcome, Sweep, Swept};
use crate::document::files_named;
use crate::expect::SavedMetric;

const MOST_SHARDS: usize = 100_000;

/// `I/N`: the Ith of N shards, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub number: usize,
    pub count: usize,
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .map(|(number, count)| (number.trim().parse(), count.trim().parse()));
        match numbers {
            Some((Ok(number @ 1..), Ok(count @ ..=MOST_SHARDS))) if number <= count => {
                Ok(Self { number, count })
            }
            _ => {
                Err(format!("write I/N as in 3/8, with I from 1 to N, and N at most {MOST_SHARDS}"))
            }
        }
    }
}

/// What all the shards of one sweep have in common.
#[derive(PartialEq, Deserialize, Serialize)]
struct Common {
    weir: String,
    shards: usize,
    lab: String,
    document: String,
    /// A hash of the files that the lab names.
    files: u64,
    set: Vec<String>,
    seeds: Vec<u64>,
    /// Each key, its label, and its values.
    axes: Vec<(String, String, Vec<String>)>,
    metrics: Vec<SavedMetric>,
}

/// Its JSON is only for [`merge`].
#[derive(Deserialize, Serialize)]
pub struct Shard {
    shard: usize,
    sweep: Common,
    runs: Vec<Outcome>,
}

impl Sweep {
    /// Runs are dealt to the shards in turn, so each gets some of the slow points.
    pub fn run_part(self, pool: &Pool, part: Part) -> Shard {
        let runs = self.run_some(pool, part.number - 1, part.count);
        let files = self.hash_files();
        let Swept { lab, document, set, seeds, axes, metrics, .. } = self.swept;
        let sweep = Common {
            weir: env!("CARGO_PKG_VERSION").into(),
            shards: part.count,
            axes: axes.into_iter().map(|axis| (axis.key, axis.label, axis.values)).collect(),
            metrics: metrics.iter().map(SavedMetric::from).collect(),
            lab,
            document,
            files,
            set,
            seeds,
        };
        Shard { shard: part.number, sweep, runs }
    }

    /// One machine of a cluster may have a stale copy of a table or a profile.
    fn hash_files(&self) -> u64 {
        let varied = self.swept.axes.iter().flat_map(|axis| {
            (0..axis.values.len()).flat_map(|place| self.subject.with(&[axis.assignment(place)]))
        });
        let named = varied.chain([self.subject.document.clone()]).flat_map(|it| files_named(&it));
        let path = |(_, name): (_, Node)| Some(name.origin.resolve(name.as_str()?.trim()));
        let mut hasher = DefaultHasher::new();
        for path in IndexSet::<_>::from_iter(named.filter_map(path)) {
            std::fs::read(path).ok().hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl Shard {
    pub fn is_whole(&self) -> bool {
        self.runs.iter().all(Option::is_some)
    }
}

impl Common {
    fn difference(&self, other: &Self) -> Option<&'static str> {
        let parts = [
            (self.weir != other.weir, "version of Weir"),
            (self.shards != other.shards, "number of shards"),
            (self.seeds != other.seeds, "seeds"),
            (self.axes != other.axes, "--vary"),
            (self.metrics != other.metrics, "--metric"),
            (self.document == other.document && self.files != other.files, "lab's other files"),
            (self != other, "lab or --set"),
        ];
        parts.into_iter().find(|part| part.0).map(|(_, name)| name)
    }
}

/// What one machine would have found. It takes every shard once, in any order.
pub fn merge(files: &[PathBuf]) -> Result<Swept, Failure> {
    let fail =
        |file: &PathBuf, cause: String| Failure::Input(format!("{}: {cause}", file.display()));
    let mut shards = Vec::<(Shard, &PathBuf)>::new();
    for file in files {
        let shard: Shard = serde_json::from_str(&read_text_up_to(file, Bytes(1_000_000_000))?)
            .map_err(|cause| {
                fail(
                    file,
                    format!("it is not the whole output of `weir lab sweep --shard`: {cause}"),
                )
            })?;
        if let Some((first, name)) = shards.first()
            && let Some(part) = shard.sweep.difference(&first.sweep)
        {
            return Err(fail(
                file,
                format!(
                    "it is of another sweep than {}: they differ in their {part}",
                    name.display()
                ),
            ));
        }
        shards.push((shard, file));
    }
    shards.sort_by_key(|(shard, _)| shard.shard);
    if let Some([(one, first), (_, second)]) =
        shards.array_windows().find(|[a, b]| a.0.shard == b.0.shard)
    {
        return Err(fail(
            second,
            format!("it is shard {}, and so is {}", one.shard, first.display()),
        ));
    }
    let Some((Shard { sweep, .. }, first)) = shards.first() else {
        return Err(Failure::Input("name the shards' files".into()));
    };
    let (count, damaged) =
        (sweep.shards.min(MOST_SHARDS), |file| fail(file, "it has been changed".into()));
    let is_there =
        |number: &usize| shards.binary_search_by_key(number, |(shard, _)| shard.shard).is_ok();
    let missing = Vec::from_iter(
        (1..=count).filter(|number| !is_there(number)).map(|number| number.to_string()),
    );
    if !missing.is_empty() {
        return Err(Failure::Input(format!(
            "of {count} shards, these are missing: {}",
            missing.join(",")
        )));
    }
    let swept = sweep.swept().filter(|_| shards.len() == count).ok_or_else(|| damaged(first))?;

    let mut outcomes = vec![None; grid_size(&swept.axes) * swept.seeds.len()];
    for (place, (shard, file)) in shards.into_iter().enumerate() {
        let own = outcomes.iter_mut().skip(place).step_by(count);
        let mut trials = shard.runs.iter().flatten().flatten();
        if own.len() != shard.runs.len()
            || trials.any(|trial| trial.values.len() != swept.metrics.len())
        {
            return Err(damaged(file));
        }
        own.zip(shard.runs).for_each(|(slot, outcome)| *slot = outcome);
    }
    Ok(swept.with_outcomes(outcomes))
}

impl Common {
    /// With no point yet.
    fn swept(&self) -> Option<Swept> {
        let axis = |(key, label, values)| Axis { key, label, values, is_ordered: false };
        let axes = Vec::from_iter(self.axes.iter().cloned().map(axis));
        let runs = grid_size(&axes).saturating_mul(self.seeds.len());
        (1..=MOST_SHARED_RUNS).contains(&runs).then_some(Swept {
            lab: self.lab.clone(),
            set: self.set.clone(),
            seeds: self.seeds.clone(),
            axes,
            metrics: self.metrics.iter().map(SavedMetric::metric).collect::<Option<_>>()?,
            interrupted: false,
            points: Vec::new(),
            document: self.document.clone(),
            note: None,
        })
    }
}
