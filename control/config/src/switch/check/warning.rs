//! A warning, and the wording that all of them share.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use serde::{Serialize, Serializer};

/// Longer lists are cut short in text, and whole in JSON.
const MOST_SHOWN: usize = 4;

/// The kinds of warning, gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Concern {
    HeadroomShort,
    HeadroomPoolShort,
    CableUnderstated,
    UnpacedLossless,
    PfcIgnored,
    PartlyLossless,
    NeighborPriorities,
    NeighborLossless,
    PartlyScheduled,
    MtuMismatch,
    FrameMemoryShort,
    PauseExpires,
    RealtimeSpins,
    WatchdogTrips,
    PfcBeforeEcn,
    EcnUnreachable,
    LimitUnreachable,
    PoolFillsFirst,
    MemoryShort,
    ClassesOverlap,
    ClassUnreachable,
    StrictStarves,
}

impl Concern {
    /// Scripts match on these, so they do not change.
    pub fn id(self) -> &'static str {
        match self {
            Self::HeadroomShort => "headroom-short",
            Self::HeadroomPoolShort => "headroom-pool-short",
            Self::CableUnderstated => "cable-understated",
            Self::UnpacedLossless => "unpaced-lossless",
            Self::PfcIgnored => "pfc-ignored",
            Self::PartlyLossless => "partly-lossless",
            Self::NeighborPriorities => "neighbor-priorities",
            Self::NeighborLossless => "neighbor-lossless",
            Self::PartlyScheduled => "partly-scheduled",
            Self::MtuMismatch => "mtu-mismatch",
            Self::FrameMemoryShort => "frame-memory-short",
            Self::PauseExpires => "pause-expires",
            Self::RealtimeSpins => "realtime-spins",
            Self::WatchdogTrips => "watchdog-trips",
            Self::PfcBeforeEcn => "pfc-before-ecn",
            Self::EcnUnreachable => "ecn-unreachable",
            Self::LimitUnreachable => "limit-unreachable",
            Self::PoolFillsFirst => "pool-fills-first",
            Self::MemoryShort => "memory-short",
            Self::ClassesOverlap => "classes-overlap",
            Self::ClassUnreachable => "class-unreachable",
            Self::StrictStarves => "strict-starves",
        }
    }
}

impl Serialize for Concern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.id())
    }
}

/// Something that is valid, and probably not what its author wants.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    #[serde(rename = "id")]
    pub concern: Concern,
    /// Ports, or none for the whole switch. In a lab: `switch:port`, or a node.
    pub places: IndexSet<String>,
    pub class: Option<String>,
    pub problem: String,
    pub fix: String,
    /// The `KEY=VALUE` settings that carry out the fix, where settings can.
    pub set: IndexSet<String>,
}

impl Warning {
    pub fn new(concern: Concern, problem: impl Into<String>, fix: impl Into<String>) -> Self {
        let (places, set) = Default::default();
        Self { concern, places, class: None, problem: problem.into(), fix: fix.into(), set }
    }

    pub fn at(mut self, place: impl Into<String>) -> Self {
        self.places.insert(place.into());
        self
    }

    pub fn in_class(self, class: &str) -> Self {
        Self { class: Some(class.into()), ..self }
    }

    pub fn setting(mut self, assignment: String) -> Self {
        self.set.insert(assignment);
        self
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.concern.id())?;
        let places = (!self.places.is_empty()).then(|| list_names(&self.places));
        let class = self.class.as_ref().map(|class| format!("class {class}"));
        let place: Vec<_> = places.into_iter().chain(class).collect();
        if !place.is_empty() {
            write!(f, " {}:", place.join(", "))?;
        }
        write!(f, " {}\n  fix: {}", self.problem, self.fix)?;
        for assignment in self.set.iter().take(MOST_SHOWN) {
            let is_plain =
                |character: char| character.is_ascii_alphanumeric() || "._=/-".contains(character);
            if assignment.chars().all(is_plain) {
                write!(f, "\n       --set {assignment}")?;
            } else {
                write!(f, "\n       --set '{}'", assignment.replace('\'', r"'\''"))?;
            }
        }
        if self.set.len() > MOST_SHOWN {
            write!(f, "\n       and {} more like these", self.set.len() - MOST_SHOWN)?;
        }
        Ok(())
    }
}

/// Joins the warnings that differ only in their place, and puts the gravest first.
pub fn gather(warnings: impl IntoIterator<Item = Warning>) -> Vec<Warning> {
    let mut gathered = IndexMap::<_, Warning>::new();
    for warning in warnings {
        let key =
            (warning.concern, warning.class.clone(), warning.problem.clone(), warning.fix.clone());
        if let Some(first) = gathered.get_mut(&key) {
            first.places.extend(warning.places);
            first.set.extend(warning.set);
        } else {
            gathered.insert(key, warning);
        }
    }
    gathered.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    gathered.into_values().collect()
}

/// One line for each remark, after the names of all the ports that it is about.
pub fn by_remark<'a>(remarks: impl IntoIterator<Item = (&'a String, String)>) -> Vec<String> {
    let mut ports = IndexMap::<_, Vec<_>>::new();
    for (port, remark) in remarks {
        ports.entry(remark).or_default().push(port);
    }
    ports.into_iter().map(|(remark, ports)| format!("{}: {remark}", list_names(ports))).collect()
}

/// A name as one step of a dotted path.
pub fn path_key(name: &str) -> String {
    if name.contains('.') { format!("\"{name}\"") } else { name.into() }
}

/// Rounds up to two significant digits, which print exactly.
pub fn round_up(value: u64) -> u64 {
    value.div_ceil(last_digit(value)).saturating_mul(last_digit(value))
}

pub(crate) fn round_down(value: u64) -> u64 {
    value - value % last_digit(value)
}

fn last_digit(value: u64) -> u64 {
    10_u64.pow(value.max(10).ilog10() - 1)
}

/// As in `p1..p32, up1`.
pub fn list_names<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let numbered = |name: &'a str| {
        let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
        Some((stem, u64::from(name[stem.len()..].parse::<u32>().ok()?)))
    };
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    let follows = |a: &&'a str, b: &&'a str| {
        numbered(a).is_some_and(|(stem, number)| numbered(b) == Some((stem, number + 1)))
    };
    let mut runs = names.chunk_by(follows);
    let shown = runs.by_ref().take(MOST_SHOWN).map(|run| match run {
        [first, _, .., last] => format!("{first}..{last}"),
        _ => run.join(", "),
    });
    let shown = shown.collect::<Vec<_>>().join(", ");
    match runs.flatten().count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// Rising numbers, as in `3, 24-31`.
pub fn list_numbers(numbers: &[u16]) -> String {
    let runs = numbers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(", ")
}
