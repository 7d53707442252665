//! Runs a lab: the same switches and hosts on any of three engines.
//!
//! `lab_clock` jumps from one event to the next, and carries frames in memory or, with `veth`,
//! through the kernel. `wall_clock` runs in real time, beside outside programs.

mod agenda;
mod cable;
mod capture;
mod change;
#[cfg(feature = "wire")]
pub(crate) mod doors;
mod flows;
mod lab_clock;
mod medium;
mod meters;
mod network;
#[cfg(feature = "wire")]
mod programs;
mod progress;
#[cfg(feature = "wire")]
mod remote;
mod runner;
mod series;
#[cfg(feature = "wire")]
mod site;
mod stepped;
mod trace;
#[cfg(feature = "wire")]
mod veth;
#[cfg(feature = "wire")]
mod wall_clock;

use std::ops::ControlFlow;
use std::sync::Arc;

use weir_control::{Failure, view};
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{Duration, Time};

use crate::plan::{Lab, Mode, Plug, Stage};
use crate::results::{CommandOutcome, Results};
pub use capture::Capture;
use lab_clock::LabClock;
use medium::Memory;
use network::Network;
#[cfg(feature = "wire")]
pub(crate) use remote::{Orders, remote};
use runner::Runner;
pub(crate) use stepped::VirtualRun;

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
pub(crate) trait Driven {
    fn read(&mut self) -> Result<view::Reading, Failure>;
    /// Returns the counters as they were just before.
    fn change(&mut self, lab: Arc<Lab>) -> Result<view::Reading, Failure>;
}

/// What moves frames between the nodes, and keeps the time.
trait Engine {
    type Frame;

    fn network(&mut self) -> &mut Network<Self::Frame>;
    fn now(&self) -> Time;
    /// Runs towards `until`, and may return before it is reached.
    fn advance(&mut self, until: Time) -> Result<(), Failure>;
    fn apply(&mut self, stage: &Stage) -> Result<(), Failure>;
    /// Says that the host has been given something to do.
    fn stir(&mut self, _host: usize) {}
    fn driver_counts(&mut self, plug: Plug) -> Result<DriverCounts, Failure>;
    /// Whether all that was started has finished, and nothing is on its way.
    fn is_quiet(&mut self) -> bool;
    /// Frames on their way, pause frames aside, if that can be known.
    fn frames_in_flight(&mut self) -> Option<u64>;
    /// Stops the lab's commands, and says how each of them ended.
    fn end_commands(&mut self) -> Vec<CommandOutcome> {
        Vec::new()
    }
}

impl Lab {
    /// Runs the lab to its end, or until `observer` ends it, and judges the results.
    pub fn run(
        &self,
        capture: Option<&Capture>,
        observer: &mut Observer,
    ) -> Result<Results, Failure> {
        let recorder = || capture.map(|capture| capture.open(self.topology())).transpose();
        let mut results = match self.mode() {
            Mode::Virtual => {
                Runner::new(self, LabClock::new(self, Memory::new(self), recorder()?)).run(observer)
            }
            #[cfg(feature = "wire")]
            Mode::Wire => {
                let medium = veth::Veth::new(self)?;
                Runner::new(self, LabClock::new(self, medium, recorder()?)).run(observer)
            }
            #[cfg(feature = "wire")]
            Mode::RealTime | Mode::Standing => {
                Runner::new(self, wall_clock::WallClock::new(self, recorder)?).run(observer)
            }
            #[cfg(not(feature = "wire"))]
            _ => Err(Failure::no_wire()),
        }?;
        results.judge(&self.expectations);
        Ok(results)
    }

    /// Runs a standing lab until `observer` ends it. `announce` is told the way in once it stands.
    #[cfg(feature = "wire")]
    pub(crate) fn stand(
        self: &Arc<Self>,
        orders: Orders,
        announce: impl FnOnce(doors::Doors) -> Result<(), Failure>,
        observer: &mut Observer,
    ) -> Result<Results, Failure> {
        let engine = wall_clock::WallClock::new(self, || Ok(None))?;
        announce(engine.doors())?;
        Runner::new(Arc::clone(self), engine).run_with(observer, |runner| orders.serve(runner))
    }

    /// Refuses an expectation that names nothing, by trying it on the results of no run at all.
    pub(crate) fn check_expectations(&self) -> Result<(), Failure> {
        if self.expectations.is_empty() {
            return Ok(());
        }
        let blank =
            Runner::new(self, LabClock::new(self, Memory::new(self), None)).finish(false)?;
        Ok(crate::expect::check(&self.expectations, &blank)?)
    }
}
