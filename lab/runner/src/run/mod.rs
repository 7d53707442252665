//! Runs a lab: the same switches and hosts on any of three engines.
//!
//! The simulator's `LabClock` jumps from one event to the next, and carries frames in memory or,
//! with `wire::veth`, through the kernel. `wire::wall_clock` runs in real time, beside outside
//! programs.

mod capture;
mod change;
mod flows;
mod meters;
mod progress;
mod runner;
mod series;
mod stepped;
#[cfg(feature = "wire")]
pub mod wire;
#[cfg(not(feature = "wire"))]
#[path = "no_wire.rs"]
pub(crate) mod wire;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

pub use capture::Capture;
use runner::Runner;
pub use stepped::VirtualRun;
use weir_config::Failure;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::counters::sample::Reading;
use weir_pipeline::units::{Duration, Time};
use weir_sim::engine::{FrameOf, Frames, LabClock, Medium, Memory, Network, Recorder};
use weir_sim::setup::Stage;
use weir_sim::topology::NodePort;

use crate::plan::{Lab, Mode};
use crate::results::{CommandOutcome, Results};

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    pub lab_time: Duration,
    /// From 0 to just under 1, where that can be told.
    pub share: Option<f64>,
}

/// Is told of a run's progress many times a second, and may end it early.
pub type Observer<'a> = dyn FnMut(Progress) -> ControlFlow<()> + 'a;

/// A run that someone watches and changes.
pub trait Driven {
    fn read(&mut self) -> Result<Reading, Failure>;
    /// Returns the counters as they were just before.
    fn change(&mut self, lab: Arc<Lab>) -> Result<Reading, Failure>;
}

/// What moves frames between the nodes, and keeps the time.
trait Engine {
    type Frame;

    fn network(&mut self) -> &mut Network<Self::Frame>;
    fn now(&self) -> Time;
    /// Runs towards `until`, and may return before it is reached.
    fn advance(&mut self, until: Time) -> Result<(), Failure>;
    fn apply(&mut self, stage: &Stage) -> Result<(), Failure>;
    /// Tells the engine that the host has new work, so that it is polled.
    fn mark_dirty(&mut self, _host: usize) {}
    /// The nodes that may have news of flows that others wait for.
    fn hosts_with_news(&mut self) -> Range<usize> {
        0..self.network().elements.len()
    }
    /// Tells the engine that such news will come, before its next stage.
    fn expect_news(&mut self) {}
    fn driver_counts(&mut self, port: NodePort) -> Result<DriverCounts, Failure>;
    /// Whether all that was started has finished, and nothing is on its way.
    fn is_quiet(&mut self) -> bool;
    /// Frames on their way, pause frames aside, if that can be known.
    fn frames_in_flight(&mut self) -> Option<u64>;
    /// Stops the lab's commands, and says how each of them ended.
    fn end_commands(&mut self) -> Vec<CommandOutcome> {
        Vec::new()
    }
}

impl<M: Medium> Engine for LabClock<M>
where
    Failure: From<M::Error>,
{
    type Frame = FrameOf<M>;

    fn network(&mut self) -> &mut Network<Self::Frame> {
        self.network()
    }

    fn now(&self) -> Time {
        self.now()
    }

    fn advance(&mut self, until: Time) -> Result<(), Failure> {
        Ok(self.advance(until)?)
    }

    fn apply(&mut self, stage: &Stage) -> Result<(), Failure> {
        Ok(self.apply(stage)?)
    }

    fn mark_dirty(&mut self, host: usize) {
        self.mark_dirty(host)
    }

    fn hosts_with_news(&mut self) -> Range<usize> {
        self.host_with_news().map_or(0..0, |host| host..host + 1)
    }

    fn expect_news(&mut self) {
        self.keep_in_order()
    }

    fn driver_counts(&mut self, port: NodePort) -> Result<DriverCounts, Failure> {
        Ok(self.driver_counts(port)?)
    }

    fn is_quiet(&mut self) -> bool {
        self.is_quiet()
    }

    fn frames_in_flight(&mut self) -> Option<u64> {
        Some(self.frames_in_flight())
    }
}

impl Lab {
    fn clock<M: Medium>(&self, medium: M, recorder: Option<Box<dyn Recorder>>) -> LabClock<M> {
        LabClock::new(&self.fixed.layout, &self.stages[0].setup, medium, recorder)
    }

    fn in_memory(&self, recorder: Option<Box<dyn Recorder>>) -> LabClock<Memory> {
        let frames =
            if self.verifies || recorder.is_some() { Frames::Whole } else { Frames::Headers };
        let mut clock = self.clock(Memory(frames), recorder);
        clock.set_threads(self.threads);
        clock
    }

    /// Runs the lab to its end, or until `observer` ends it, and judges the results.
    pub fn run(
        &self,
        capture: Option<&Capture>,
        observer: &mut Observer,
    ) -> Result<Results, Failure> {
        let recorder = || capture.map(|capture| capture.open(self.topology())).transpose();
        let mut results = match self.mode() {
            Mode::Virtual => Runner::new(self, self.in_memory(recorder()?)).run(observer),
            _ => wire::run(self, recorder, observer),
        }?;
        results.judge(&self.expectations);
        Ok(results)
    }

    /// Refuses an expectation that names nothing, by trying it on the results of no run at all.
    pub(crate) fn check_expectations(&self) -> Result<(), Failure> {
        if self.expectations.is_empty() {
            return Ok(());
        }
        let blank = Runner::new(self, self.in_memory(None)).finish(false)?;
        Ok(crate::expect::check(&self.expectations, &blank)?)
    }
}
