//! A run in virtual time that goes on when it is told to.

use std::sync::Arc;
use std::time::Instant;

use weir_config::Failure;
use weir_pipeline::counters::sample::Reading;
use weir_pipeline::units::Duration;
use weir_sim::engine::{Element, LabClock, Memory};

use super::Driven;
use super::runner::Runner;
use crate::plan::Lab;

/// A lab in virtual time, which goes on past its `duration` for as long as it has traffic.
pub struct VirtualRun(Runner<Arc<Lab>, LabClock<Memory>>);

impl VirtualRun {
    pub fn new(lab: Arc<Lab>) -> Result<Self, Failure> {
        let engine = lab.in_memory(None);
        let mut runner = Runner::new(lab, engine).unsampled_until(weir_sim::LAST_MOMENT);
        runner.catch_up().map(|()| Self(runner))
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.is_over()
    }

    /// Goes on by `step`, or as far as it gets before the wall's clock reaches `deadline`.
    pub fn advance(&mut self, step: Duration, deadline: Instant) -> Result<(), Failure> {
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
        let before = self.0.change(lab)?;
        // What a port did under other settings is no evidence against these.
        for element in &mut self.0.engine.network().elements {
            if let Element::Switch(switch) = element {
                switch.clear_peaks();
            }
        }
        Ok(before)
    }
}
