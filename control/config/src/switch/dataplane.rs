//! The `dataplane` key: how many threads move frames, and how they are scheduled.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_quantity::{FromText, Off, OrWord, Ranges, Text};

use crate::yaml::{Error, Node};

const MAX_THREADS: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DataplaneFile {
    /// One runs the pipeline, and all of them send. The default is 1, or one for each of `cores`.
    threads: Option<u32>,
    /// Pins each thread to one of these. The first runs the pipeline.
    cores: Vec<Text<Cores>>,
    /// Whether idle threads spin rather than sleep, which takes their cores whole.
    pub busy_poll: bool,
    /// Their SCHED_FIFO priority, 1 to 99, or `off`.
    realtime_priority: OrWord<Text<RealtimePriority>, Off>,
    /// Whether XDP itself forwards the frames that would not wait, where it can do so exactly.
    cut_through: CutThrough,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum CutThrough {
    #[default]
    Auto,
    #[serde(alias = "false")]
    Off,
}

/// Numbers and ranges, in the order written.
#[derive(Clone, Debug, PartialEq)]
struct Cores(Vec<u16>);

impl FromText for Cores {
    const EXPECTED: &str = "a core's number, or a range such as 2-3";

    fn from_text(text: &str) -> Result<Self, String> {
        let ranges = text.split(',').take(MAX_THREADS + 1).map(Ranges::<0, 1023>::from_text);
        Ok(Self(ranges.map(|range| Ok(range?.0)).collect::<Result<Vec<_>, String>>()?.concat()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct RealtimePriority(u8);

impl FromText for RealtimePriority {
    const EXPECTED: &str = "a priority from 1 to 99";

    fn from_text(text: &str) -> Result<Self, String> {
        let priority = text.parse().ok().filter(|priority| (1..=99).contains(priority));
        priority.map(Self).ok_or_else(|| format!("`{text}` is not {}", Self::EXPECTED))
    }
}

impl DataplaneFile {
    /// One for each thread, with its core if it is pinned.
    pub fn cores(&self) -> Vec<Option<usize>> {
        match self.cores[..] {
            [] => vec![None; self.threads.unwrap_or(1) as usize],
            _ => self.listed().map(Some).collect(),
        }
    }

    pub fn cuts_through(&self) -> bool {
        self.cut_through == CutThrough::Auto
    }

    pub fn cut_through_objection(&self) -> Option<&'static str> {
        (!self.cuts_through()).then_some("`dataplane.cut_through` is off")
    }

    fn listed(&self) -> impl Iterator<Item = usize> {
        self.cores.iter().flat_map(|Text(Cores(cores))| cores).map(|&core| core.into())
    }

    pub fn realtime_priority(&self) -> Option<u8> {
        self.realtime_priority.0.map(|Text(priority)| priority.0)
    }

    pub(super) fn check(&self, tree: &Node) -> Result<(), Error> {
        let fail = |key, message: String| Err(tree.error(&["dataplane", key], message));
        let cores: Vec<_> = self.listed().take(MAX_THREADS + 1).collect();
        let threads = self.threads.map_or(cores.len().max(1), |count| count as usize);
        if !(1..=MAX_THREADS).contains(&threads) || cores.len() > MAX_THREADS {
            let key = if cores.len() > MAX_THREADS { "cores" } else { "threads" };
            return fail(key, format!("a switch has 1 to {MAX_THREADS} threads"));
        }
        if let Some((_, core)) =
            cores.iter().enumerate().find(|(at, core)| cores[..*at].contains(core))
        {
            return fail("cores", format!("core {core} is listed twice"));
        }
        if !cores.is_empty() && cores.len() != threads {
            let listed = cores.len();
            return fail(
                "cores",
                format!("list one core for each thread: {threads}, not {listed}"),
            );
        }
        Ok(())
    }
}
