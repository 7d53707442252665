//! What carries a frame from one node to the next, on the lab's clock.

use weir_classifier::{PortTable, Tally, classify};
use weir_control::Failure;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Ring};

use crate::plan::{CableId, Lab, Plug};

pub(super) type FrameOf<M> = <<M as Medium>::Pool as FramePool>::Frame;

/// While a frame is on a cable it is a [`HeapFrame`], whatever it is in a node.
pub(super) trait Medium {
    type Pool: FramePool;

    fn pool(&mut self, node: usize) -> &mut Self::Pool;
    /// Takes a frame that a node has sent.
    fn launch(&mut self, node: usize, frame: FrameOf<Self>) -> HeapFrame;
    /// Brings a frame to the end of its cable and classifies it, unless the kernel drops it.
    fn land(
        &mut self,
        cable: CableId,
        frame: HeapFrame,
        table: &PortTable,
    ) -> Result<Option<(FrameOf<Self>, Ring)>, Failure>;
    /// Where the frames on cables are.
    fn on_cables(&self) -> &HeapPool;
    fn discard(&mut self, frame: HeapFrame);
    fn set_table(&mut self, _plug: Plug, _table: &PortTable) -> Result<(), Failure> {
        Ok(())
    }
    fn counts(&mut self, plug: Plug) -> Result<DriverCounts, Failure>;
}

/// Virtual time: frames stay in this process, and the XDP program's classifier is called directly.
pub(super) struct Memory {
    /// For each node, the cable that comes to each port.
    incoming: Vec<Vec<CableId>>,
    pool: HeapPool,
    /// What has come by each cable.
    tallies: Vec<Tally>,
}

impl Memory {
    pub(super) fn new(lab: &Lab) -> Self {
        let topology = lab.topology();
        Self {
            incoming: topology
                .nodes
                .values()
                .map(|node| node.cables.iter().map(|it| it.reverse()).collect())
                .collect(),
            pool: HeapPool::default(),
            tallies: topology.cables().map(|_| Tally::default()).collect(),
        }
    }
}

impl Medium for Memory {
    type Pool = HeapPool;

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
    ) -> Result<Option<(HeapFrame, Ring)>, Failure> {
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

    fn counts(&mut self, plug: Plug) -> Result<DriverCounts, Failure> {
        let cable = self.incoming[plug.node].get(plug.port.index());
        let tally = cable.map(|cable| self.tallies[cable.index()]).unwrap_or_default();
        Ok(DriverCounts { tally, ..DriverCounts::default() })
    }
}
