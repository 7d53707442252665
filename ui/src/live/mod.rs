//! A lab that is watched and tuned while it runs.
//!
//! A [`Source`] is its file with the changes so far. A session applies each change to the run, and
//! keeps the history that viewers see. [`Playback`] is a session in virtual time.

mod controls;
mod picture;
mod playback;

use std::sync::Arc;

pub(crate) use controls::standard_controls;
pub(crate) use picture::setup_of;
pub use playback::Playback;
use weir_config::{Failure, findings};
use weir_pipeline::counters::Snapshot;
use weir_pipeline::counters::sample::{Counts, Reading};
use weir_pipeline::units::Duration;
use weir_runner::document::written_out;
use weir_runner::results::switch_findings;
use weir_runner::run::Driven;
use weir_runner::{Mode, Source};
use weir_sim::setup::NodeSettings;

use crate::view::{Advice, Control, Cursor, History, Setup, View, Watched};

pub(crate) struct Session<D> {
    pub(crate) source: Source,
    /// As they were offered at the start.
    controls: Vec<Control>,
    history: History,
    /// Each switch at the last change, which is what findings count from.
    judged_from: Vec<Snapshot>,
    pub(crate) run: D,
}

impl<D: Driven> Session<D> {
    #[cfg(feature = "wire")]
    pub(crate) fn new(source: Source, run: D) -> Result<Self, Failure> {
        let controls = standard_controls(&source.lab)?;
        Self::with_controls(source, controls, run)
    }

    fn with_controls(source: Source, controls: Vec<Control>, run: D) -> Result<Self, Failure> {
        let (history, judged_from) = Default::default();
        let mut session = Self { source, controls, history, judged_from, run };
        let setup = setup_of(&session.source.lab)?;
        session.show(setup).map(|()| session)
    }

    fn show(&mut self, setup: Setup) -> Result<(), Failure> {
        let (controls, set) = (self.controls.clone(), self.source.changes.clone());
        let settings = written_out(&self.source.lab.document)?;
        let keeps_peaks = self.source.lab.mode() == Mode::Standing;
        self.history.revise(Setup { controls, set, keeps_peaks, ..setup }, &settings);
        Ok(())
    }

    /// Moves the run over to `source`. With a `mark`, the figures and the findings start afresh.
    pub(crate) fn follow(&mut self, source: Source, mark: Option<String>) -> Result<(), Failure> {
        let setup = setup_of(&source.lab)?;
        let before = self.run.change(Arc::clone(&source.lab))?;
        self.source = source;
        if let Some(text) = mark {
            self.mark(text, before);
        }
        self.show(setup)
    }

    fn mark(&mut self, text: String, before: Reading) {
        self.judged_from = before.switches.iter().map(|switch| switch.snapshot.clone()).collect();
        self.history.mark(text, before);
    }

    #[cfg(feature = "wire")]
    pub(crate) fn mark_now(&mut self, text: String) -> Result<(), Failure> {
        let now = self.run.read()?;
        self.mark(text, now);
        self.show(setup_of(&self.source.lab)?)
    }

    fn sample(&mut self) -> Result<(), Failure> {
        self.run.read().map(|reading| self.history.record(reading))
    }

    fn look(&self, cursor: Cursor) -> View {
        let (lab, last) = (&self.source.lab, self.history.last());
        let setup = &lab.stage_at(Duration::from_nanos(last.at_ns)).setup;
        let (mut found, mut notes) = (Vec::new(), Vec::new());
        let mut in_switches = Counts::default();
        for (node, (reading, planned)) in last.switches.iter().zip(&setup.nodes).enumerate() {
            let NodeSettings::Switch(settings) = &**planned else { continue };
            let (mut counted, name) = (reading.snapshot.clone(), lab.topology().name(node));
            if let Some(earlier) = self.judged_from.get(node) {
                counted.subtract(earlier);
            }
            in_switches.add_switch(&counted);
            found.extend(switch_findings(setup, settings, &counted).into_iter().map(
                |mut finding| {
                    finding.port = format!("{name}:{}", finding.port);
                    Advice::from(finding)
                },
            ));
            // Among several switches, some are always quiet.
            if lab.topology().switches().count() == 1 {
                notes = findings::explain_silence(&reading.snapshot);
            }
        }
        let mut view = self.history.view(cursor, found, notes);
        let elsewhere = view.figures.counts.drops.saturating_sub(in_switches.drops);
        view.findings.extend((elsewhere > 0).then(|| lost_elsewhere(elsewhere)));
        view
    }
}

fn lost_elsewhere(frames: u64) -> Advice {
    Advice {
        kind: "drops".into(),
        places: vec!["cables or hosts".into()],
        class: None,
        text: format!("{frames} frames were dropped outside the switches"),
        fix: "look for a link's `loss` or cut, or a host's `receive_rate`; `weir lab run` names \
             each place"
            .into(),
    }
}

impl<D: Driven> Watched for Session<D> {
    fn view(&mut self, cursor: Cursor) -> Result<View, Failure> {
        if self.history.is_due() {
            self.history.record(self.run.read()?);
        }
        Ok(self.look(cursor))
    }

    fn set(&mut self, assignments: &[String]) -> Result<(), Failure> {
        self.source.check_events(assignments, Duration::from_nanos(self.history.last().at_ns))?;
        self.follow(self.source.with(assignments)?, Some(assignments.join(" ")))
    }
}
