//! A run in virtual time that goes on when it is told to.

use std::sync::Arc;
use std::time::Instant;

use weir_control::Failure;
use weir_control::view::Reading;
use weir_pipeline::units::{Duration, Time};

use super::lab_clock::LabClock;
use super::medium::Memory;
use super::runner::Runner;
use super::{Driven, Engine};
use crate::plan::Lab;

/// Times on a cable are 64 bits of picoseconds.
const LONGEST_RUN: Duration = Duration(8_640_000_000_000_000_000);

/// A lab in virtual time, which goes on past its `duration` for as long as it has traffic.
pub(crate) struct VirtualRun(Runner<Arc<Lab>, LabClock<Memory>>);

impl VirtualRun {
    pub(crate) fn new(lab: Arc<Lab>) -> Result<Self, Failure> {
        let engine = LabClock::new(&lab, Memory::new(&lab), None);
        let mut runner = Runner::new(lab, engine).unsampled_until(Time::ZERO + LONGEST_RUN);
        runner.catch_up().map(|()| Self(runner))
    }

    pub(crate) fn has_ended(&mut self) -> bool {
        self.0.is_over()
    }

    /// Goes on by `step`, or as far as it gets before the wall's clock reaches `deadline`.
    pub(crate) fn advance(&mut self, step: Duration, deadline: Instant) -> Result<(), Failure> {
        let until = self.0.engine.now() + step;
        loop {
            self.0.advance(until)?;
            self.0.catch_up()?;
            if self.0.engine.now() >= until || self.0.is_over() || Instant::now() >= deadline {
                return Ok(());
            }
        }
    }
}

impl Driven for VirtualRun {
    fn read(&mut self) -> Result<Reading, Failure> {
        self.0.read()
    }

    fn change(&mut self, lab: Arc<Lab>) -> Result<Reading, Failure> {
        self.0.change(lab)
    }
}
