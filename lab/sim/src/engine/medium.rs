//! What carries a frame from one node to the next, on the lab's clock.

use std::convert::Infallible;

use weir_classifier::{PortTable, Verdict, classify};
use weir_pipeline::FramePool;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::Time;

use super::{Frames, LabClock, LabFrame};
use crate::topology::{CableId, NodePort};

/// The handle by which a node holds a frame under the medium `M`.
pub type FrameOf<M> = <<M as Medium>::Pool as FramePool>::Frame;

/// Moves frames between nodes and cables. On a cable a frame is a [`LabFrame`], whatever it is in
/// a node.
pub trait Medium: Sized {
    type Pool: FramePool;
    type Error;

    /// Runs the clock. It is here so that a medium can have the loop compiled in its own crate.
    fn advance(clock: &mut LabClock<Self>, until: Time) -> Result<(), Self::Error> {
        clock.run(until).map(drop)
    }

    /// The memory of a node's frames.
    fn pool(&mut self, node: usize) -> &mut Self::Pool;
    /// Takes a frame that a node has sent.
    fn launch(&mut self, node: usize, frame: FrameOf<Self>) -> LabFrame;
    /// Brings a frame to the end of its cable and classifies it, unless the kernel drops it. A
    /// medium that counts the kinds of frames itself calls each `Other`.
    fn land(
        &mut self,
        cable: CableId,
        frame: LabFrame,
        table: &PortTable,
    ) -> Result<Option<(FrameOf<Self>, Verdict)>, Self::Error>;
    /// Tells the medium how to classify what arrives at a port.
    fn set_table(&mut self, _node_port: NodePort, _table: &PortTable) -> Result<(), Self::Error> {
        Ok(())
    }
    /// What the medium has counted at a port.
    fn counts(&mut self, _node_port: NodePort) -> Result<DriverCounts, Self::Error> {
        Ok(DriverCounts::default())
    }
}

/// Virtual time: frames stay in this process, and the XDP program's classifier is called directly.
#[derive(Clone, Copy, Default)]
pub struct Memory(pub Frames);

impl Medium for Memory {
    type Pool = Frames;
    type Error = Infallible;

    // Not generic, so the hosts' code is inlined into the loop whichever crate calls it.
    #[inline(never)]
    fn advance(clock: &mut LabClock<Self>, until: Time) -> Result<(), Infallible> {
        clock.run_on_threads(until);
        Ok(())
    }

    #[inline(always)]
    fn pool(&mut self, _: usize) -> &mut Frames {
        &mut self.0
    }

    #[inline(always)]
    fn launch(&mut self, _: usize, frame: LabFrame) -> LabFrame {
        frame
    }

    #[inline(always)]
    fn land(
        &mut self,
        _: CableId,
        frame: LabFrame,
        table: &PortTable,
    ) -> Result<Option<(LabFrame, Verdict)>, Infallible> {
        let verdict = classify(frame.head(), table);
        Ok(Some((frame, verdict)))
    }
}
