//! What carries a frame from one node to the next, on the lab's clock.

use std::convert::Infallible;

use weir_classifier::{PortTable, Tally, classify};
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::Time;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Ring};

use super::LabClock;
use crate::topology::{CableId, NodePort, Topology};

/// The handle by which a node holds a frame under the medium `M`.
pub type FrameOf<M> = <<M as Medium>::Pool as FramePool>::Frame;

/// Moves frames between nodes and cables. On a cable a frame is a [`HeapFrame`], whatever it is in
/// a node.
pub trait Medium: Sized {
    type Pool: FramePool;
    type Error;

    /// Runs the clock. It is here so that a medium can have the loop compiled in its own crate.
    fn advance(clock: &mut LabClock<Self>, until: Time) -> Result<(), Self::Error> {
        clock.run(until)
    }

    /// The memory of a node's frames.
    fn pool(&mut self, node: usize) -> &mut Self::Pool;
    /// Takes a frame that a node has sent.
    fn launch(&mut self, node: usize, frame: FrameOf<Self>) -> HeapFrame;
    /// Brings a frame to the end of its cable and classifies it, unless the kernel drops it.
    fn land(
        &mut self,
        cable: CableId,
        frame: HeapFrame,
        table: &PortTable,
    ) -> Result<Option<(FrameOf<Self>, Ring)>, Self::Error>;
    /// Where the frames on cables are.
    fn on_cables(&self) -> &HeapPool;
    /// Frees a frame that its cable has lost.
    fn discard(&mut self, frame: HeapFrame);
    /// Tells the medium how to classify what arrives at a port.
    fn set_table(&mut self, _node_port: NodePort, _table: &PortTable) -> Result<(), Self::Error> {
        Ok(())
    }
    /// What the medium has counted at a port.
    fn counts(&mut self, node_port: NodePort) -> Result<DriverCounts, Self::Error>;
}

/// Virtual time: frames stay in this process, and the XDP program's classifier is called directly.
pub struct Memory {
    /// For each node, the cable that comes to each port.
    incoming: Vec<Vec<CableId>>,
    pool: HeapPool,
    /// What has come by each cable.
    tallies: Vec<Tally>,
}

impl Memory {
    pub fn new(topology: &Topology) -> Self {
        Self {
            incoming: topology
                .nodes
                .values()
                .map(|node| node.cables.iter().map(|cable| cable.reverse()).collect())
                .collect(),
            pool: HeapPool::default(),
            tallies: topology.cables().map(|_| Tally::default()).collect(),
        }
    }
}

impl Memory {
    /// What the classifier has counted at the cable's end.
    pub(crate) fn arrivals(&self, cable: CableId) -> DriverCounts {
        DriverCounts { tally: self.tallies[cable.index()], ..DriverCounts::default() }
    }
}

impl Medium for Memory {
    type Pool = HeapPool;
    type Error = Infallible;

    // Not generic, so the hosts' code is inlined into the loop whichever crate calls it.
    #[inline(never)]
    fn advance(clock: &mut LabClock<Self>, until: Time) -> Result<(), Infallible> {
        clock.run(until)
    }

    #[inline]
    fn pool(&mut self, _: usize) -> &mut HeapPool {
        &mut self.pool
    }

    #[inline]
    fn launch(&mut self, _: usize, frame: HeapFrame) -> HeapFrame {
        frame
    }

    #[inline]
    fn land(
        &mut self,
        cable: CableId,
        frame: HeapFrame,
        table: &PortTable,
    ) -> Result<Option<(HeapFrame, Ring)>, Self::Error> {
        let verdict = classify(self.pool.bytes(&frame), table);
        self.tallies[cable.index()].record(verdict);
        Ok(Some((frame, Ring::from_index(verdict.ring))))
    }

    #[inline]
    fn on_cables(&self) -> &HeapPool {
        &self.pool
    }

    fn discard(&mut self, frame: HeapFrame) {
        self.pool.free(frame);
    }

    fn counts(&mut self, node_port: NodePort) -> Result<DriverCounts, Self::Error> {
        let cable = self.incoming[node_port.node].get(node_port.port.index());
        Ok(cable.map(|&cable| self.arrivals(cable)).unwrap_or_default())
    }
}
