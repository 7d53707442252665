//! A lab in virtual time, which its viewer plays, pauses and steps.

use std::sync::Arc;
use std::time::Instant;

use weir_config::Failure;
use weir_pipeline::units::Duration;
use weir_runner::Source;
use weir_runner::plan::Lab;
use weir_runner::run::VirtualRun;

use super::Session;
use crate::view::{Control, Cursor, View, Watched};

/// The most of the wall's time that one call may take, so that a change never waits long.
const PATIENCE: std::time::Duration = std::time::Duration::from_millis(30);

pub struct Playback(Session<VirtualRun>);

impl Playback {
    pub(crate) fn new(source: Source, controls: Vec<Control>) -> Result<Self, Failure> {
        let run = VirtualRun::new(Arc::clone(&source.lab))?;
        Session::with_controls(source, controls, run).map(Self)
    }

    /// Takes up to `steps` samples, `step` apart. A machine that is too slow takes fewer.
    pub fn advance(&mut self, step: Duration, steps: u32) -> Result<(), Failure> {
        let deadline = Instant::now() + PATIENCE;
        for _ in 0..steps {
            if self.0.run.has_ended() || Instant::now() >= deadline {
                break;
            }
            self.0.run.advance(step, deadline + PATIENCE)?;
            self.0.sample()?;
        }
        Ok(())
    }

    /// The lab with its present settings.
    pub(crate) fn lab(&self) -> Arc<Lab> {
        Arc::clone(&self.0.source.lab)
    }
}

impl Watched for Playback {
    fn view(&mut self, cursor: Cursor) -> Result<View, Failure> {
        Ok(View { has_ended: self.0.run.has_ended(), ..self.0.look(cursor) })
    }

    fn set(&mut self, assignments: &[String]) -> Result<(), Failure> {
        self.0.set(assignments)
    }
}
