//! What topics, metrics and captures need of a switch, whether a daemon or a lab drives it.

use std::any::Any;
use std::sync::Arc;

use serde_json::Value;
use weir_config::Failure;
use weir_config::findings::Finding;
use weir_config::switch::Promise;
use weir_pipeline::Switch;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, PortId, Time};
use weir_xdp::{PortMode, UmemFrame};

use super::channel::Core;
use super::{Daemon, Neighbors};
use crate::control_plane::{ControlPlane, KernelView};

/// Work for the thread that moves a switch's frames, which wait meanwhile.
pub type Job = Box<dyn FnOnce(&mut Switch<UmemFrame>, Time) -> Box<dyn Any + Send> + Send>;

/// How a port is attached to the kernel.
pub struct Attachment {
    pub interface: String,
    pub mode: PortMode,
    /// Why the mode is not the fastest, if it is not.
    pub mode_reason: Option<String>,
    /// Why XDP forwards none of its frames itself, if it does not.
    pub cut_through_objection: Option<String>,
    pub rx_queues: usize,
    pub promise: Option<Promise>,
}

/// A running switch or NIC, as its operator sees it.
pub trait Managed {
    fn settings(&self) -> &Settings;
    /// Every setting, as a switch's file has them.
    fn config(&self) -> Result<Value, Failure>;
    /// None for a port that was removed.
    fn attachment(&self, port: PortId) -> Option<Attachment>;
    fn neighbors(&self) -> &Neighbors;
    /// With `control_plane: linux`, the kernel's tables as the pipeline has them.
    fn kernel_view(&self) -> Option<Arc<KernelView>> {
        None
    }
    /// The frame memory, with the kernel's headers for it.
    fn memory(&self) -> Bytes;
    fn uptime(&self) -> std::time::Duration;
    fn changes_applied(&self) -> u64;

    /// The counters since the start, with the kernel's.
    fn totals(&mut self) -> Result<Snapshot, Failure>;
    /// What `totals` come to when counted from the last `clear`.
    fn since_clear(&self, totals: Snapshot) -> Snapshot;
    fn findings(&self, totals: Snapshot) -> Vec<Finding>;

    /// Resets the displayed counters and the watermarks. [`Self::totals`] keeps counting.
    fn clear(&mut self) -> Result<(), Failure>;
    /// Runs `job` between two rounds of frames. `call` is the same with types.
    fn run(&mut self, job: Job) -> Result<Box<dyn Any + Send>, Failure>;
}

impl dyn Managed + '_ {
    pub fn call<T: Send + 'static>(
        &mut self,
        job: impl FnOnce(&mut Switch<UmemFrame>, Time) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let answer = self.run(Box::new(|switch, now| Box::new(job(switch, now))))?;
        Ok(*answer.downcast().expect("it is what the job returned"))
    }

    /// The counters since the last `clear`.
    pub(crate) fn counters(&mut self) -> Result<Snapshot, Failure> {
        let totals = self.totals()?;
        Ok(self.since_clear(totals))
    }
}

impl Managed for Daemon {
    fn settings(&self) -> &Settings {
        self.settings()
    }

    fn config(&self) -> Result<Value, Failure> {
        Ok(self.document.whole())
    }

    fn attachment(&self, port: PortId) -> Option<Attachment> {
        let objection = (self.mode.objection(self.document.config()))
            .or_else(|| self.port_manager.cut_through_objection(port))
            .or_else(|| self.settings().shortcut_objection(port));
        Some(Attachment {
            cut_through_objection: objection.map(Into::into),
            mode: self.mode(port)?,
            interface: self.slots[port.index()].interface.clone(),
            mode_reason: self.mode_reason(port).cloned(),
            rx_queues: self.resolved.memory.ports[port.index()].len(),
            promise: self.resolved.promises[port.index()],
        })
    }

    fn neighbors(&self) -> &Neighbors {
        &self.neighbors
    }

    fn kernel_view(&self) -> Option<Arc<KernelView>> {
        self.control_plane.as_ref().map(ControlPlane::view)
    }

    fn memory(&self) -> Bytes {
        self.memory()
    }

    fn uptime(&self) -> std::time::Duration {
        self.uptime()
    }

    fn changes_applied(&self) -> u64 {
        self.changes_applied
    }

    fn totals(&mut self) -> Result<Snapshot, Failure> {
        self.totals()
    }

    fn since_clear(&self, totals: Snapshot) -> Snapshot {
        self.since_clear(totals)
    }

    fn findings(&self, totals: Snapshot) -> Vec<Finding> {
        self.findings(totals)
    }

    fn clear(&mut self) -> Result<(), Failure> {
        self.clear()
    }

    fn run(&mut self, job: Job) -> Result<Box<dyn Any + Send>, Failure> {
        self.channel.call(|Core { switch, driver }| job(switch, driver.now()))
    }
}
