//! What the page, `weir top` and a report show of a switch or a lab.
//!
//! Its owner takes a `Reading` now and then. A `History` makes each into a [`Sample`], and
//! gives each viewer the [`View`] that it lacks. `catalogue` and `control` are the sliders.

mod catalogue;
mod control;
mod figures;
mod history;
mod value;

pub(crate) use catalogue::{standard_control, switch_controls, tunables};

pub use control::{Control, Stop};
pub use figures::Figures;
pub use history::Cursor;
pub(crate) use history::History;
use serde::{Deserialize, Serialize};
use ts_rs::TS;
pub(crate) use value::differing_keys;
use weir_config::Failure;
use weir_config::findings::Finding;
use weir_config::switch::check::{Warning, list_names};
use weir_pipeline::counters::sample::Sample;

/// Something that can be watched and tuned while it runs.
pub trait Watched {
    fn view(&mut self, cursor: Cursor) -> Result<View, Failure>;
    /// Applies `KEY=VALUE` settings, all or none.
    fn set(&mut self, assignments: &[String]) -> Result<(), Failure>;
}

#[derive(Debug, Deserialize, Serialize, TS)]
pub struct View {
    /// For the next request.
    pub cursor: Cursor,
    /// Absent if the viewer has it.
    pub setup: Option<Setup>,
    /// Those that the viewer lacks.
    pub samples: Vec<Sample>,
    /// Since the last change, or else the start.
    pub figures: Figures,
    pub has_changed: bool,
    pub findings: Vec<Advice>,
    /// Why PFC or ECN is silent.
    pub notes: Vec<String>,
    /// All the traffic has finished.
    pub has_ended: bool,
}

/// What changes only with the settings.
#[derive(Clone, Debug, Default, Deserialize, Serialize, TS)]
pub struct Setup {
    pub title: String,
    pub nodes: Vec<Vertex>,
    /// The two directions of a link follow each other.
    pub links: Vec<Link>,
    pub controls: Vec<Control>,
    pub warnings: Vec<Advice>,
    pub marks: Vec<Mark>,
    /// A file that runs with these settings.
    pub yaml: String,
    /// In a lab, the `KEY=VALUE` settings that make this of its file.
    pub set: Vec<String>,
    /// Its peaks and percentiles start again at `weir clear`, and not at a change.
    pub keeps_peaks: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize, TS)]
pub struct Vertex {
    pub name: String,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, TS)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Switch,
    /// A host that only sends.
    Sender,
    Host,
}

#[derive(Clone, Debug, Deserialize, Serialize, TS)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub speed_bps: u64,
}

/// A change or an event, for the plots.
#[derive(Clone, Debug, Deserialize, Serialize, TS)]
pub struct Mark {
    pub at_ns: u64,
    pub text: String,
}

/// A warning or a finding.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, TS)]
pub struct Advice {
    pub kind: String,
    pub places: Vec<String>,
    pub class: Option<String>,
    pub text: String,
    pub fix: String,
}

impl Advice {
    pub(crate) fn place(&self) -> String {
        let places = Some(list_names(&self.places)).filter(|names| !names.is_empty());
        places.into_iter().chain(self.class.clone()).collect::<Vec<_>>().join(", ")
    }
}

impl From<Warning> for Advice {
    fn from(Warning { concern, places, class, problem, fix, .. }: Warning) -> Self {
        let places = places.into_iter().collect();
        Self { kind: concern.id().into(), places, class, text: problem, fix }
    }
}

impl From<Finding> for Advice {
    fn from(Finding { kind, port, class, message, fix }: Finding) -> Self {
        Self { kind: kind.into(), places: vec![port], class, text: message, fix }
    }
}
