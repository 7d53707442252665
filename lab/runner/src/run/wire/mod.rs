//! The engines that move real frames, and the labs that stand in a process of their own.

mod bell;
mod control_planes;
mod namespaces;
mod node;
mod programs;
mod remote;
pub mod standing;
mod testbed;
mod veth;
mod wall_clock;

use std::sync::Arc;

pub use remote::{Orders, Remote, remote};
use weir_config::Failure;
use weir_config::switch::Interface;
use weir_sim::engine::Recorder;

use super::Observer;
use super::runner::Runner;
use crate::plan::{Lab, Mode};
use crate::results::Results;

/// `recorder` is called once the testbed is built, so that a failure leaves no file.
pub(super) fn run(
    lab: &Lab,
    recorder: impl FnOnce() -> Result<Option<Box<dyn Recorder>>, Failure>,
    observer: &mut Observer,
) -> Result<Results, Failure> {
    if lab.mode() == Mode::Wire {
        let medium = veth::Veth::new(lab)?;
        Runner::new(lab, lab.clock(medium, recorder()?)).run(observer)
    } else {
        Runner::new(lab, wall_clock::WallClock::new(lab, bell::Bell::new()?, recorder)?)
            .run(observer)
    }
}

pub(crate) fn describe_interface(name: &str) -> Result<Interface, Failure> {
    let link = weir_linux::host::Netlink::open()?.link(name)?;
    // It is claimed with one queue, and the plan is widened if it keeps more.
    Ok(Interface { queues: 1, ..weir_daemon::preflight::describe(&link) })
}

impl Lab {
    /// Runs a standing lab until `observer` ends it. `announce` gets its namespaces once it is up.
    fn stand(
        self: &Arc<Self>,
        orders: Orders,
        announce: impl FnOnce(namespaces::Namespaces) -> Result<(), Failure>,
        observer: &mut Observer,
    ) -> Result<Results, Failure> {
        let engine = wall_clock::WallClock::new(self, orders.bell.clone(), || Ok(None))?;
        announce(engine.namespaces())?;
        Runner::new(Arc::clone(self), engine).run_with(observer, |runner| orders.serve(runner))
    }
}
