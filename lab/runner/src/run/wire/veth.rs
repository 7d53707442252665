//! The wire: every frame crosses a veth pair, the XDP program and AF_XDP.
//!
//! The cable holds a frame until it is due. It is then sent, and the lab's clock waits for it.

use weir_classifier::{Kind, PortTable, Verdict};
use weir_config::Failure;
use weir_pipeline::FramePool;
use weir_pipeline::counters::{DriverCounts, Drops};
use weir_sim::engine::{LabFrame, Medium};
use weir_sim::topology::{CableId, NodePort, Topology};
use weir_xdp::{Dataplane, UmemFrame, UmemPool};

use super::testbed::{PortManagers, Testbed};
use crate::plan::Lab;

/// The wait for a frame is counted in naps, so that a stopped process does not use it up.
const NAP: std::time::Duration = std::time::Duration::from_micros(50);
const NAPS_BETWEEN_CHECKS: u32 = 1000;
const MAX_NAPS: u32 = 300_000;

pub(super) struct Veth<'a> {
    topology: &'a Topology,
    dataplanes: Vec<Dataplane>,
    port_managers: PortManagers,
    scratch: Vec<u8>,
    /// The kernel's drops that are known of, by cable.
    kernel_drops: Vec<u64>,
}

impl<'a> Veth<'a> {
    pub(super) fn new(lab: &'a Lab) -> Result<Self, Failure> {
        let (topology, Testbed { dataplanes, port_managers, .. }) =
            (lab.topology(), Testbed::build(lab)?);
        Ok(Self {
            topology,
            dataplanes,
            port_managers,
            scratch: Vec::new(),
            kernel_drops: topology.cables().map(|_| 0).collect(),
        })
    }

    /// Whether the kernel has counted a drop on the cable that was not known of.
    fn was_dropped(&mut self, cable: CableId) -> Result<bool, Failure> {
        let total = |counts: DriverCounts| {
            counts.ring_drops.iter().chain([&counts.port_drops]).map(Drops::total).sum::<u64>()
        };
        let drops = total(self.counts(self.topology.start(cable))?)
            + total(self.counts(self.topology.end(cable))?);
        let known = std::mem::replace(&mut self.kernel_drops[cable.index()], drops);
        self.kernel_drops[cable.reverse().index()] = drops;
        Ok(drops > known)
    }

    fn failure(&self, cable: CableId, what: &str) -> Failure {
        Failure::Run(format!("on the link {}, {what}", self.topology.cable_name(cable)))
    }
}

impl Medium for Veth<'_> {
    type Pool = UmemPool;
    type Error = Failure;

    fn pool(&mut self, node: usize) -> &mut UmemPool {
        self.dataplanes[node].pool()
    }

    fn launch(&mut self, node: usize, frame: UmemFrame) -> LabFrame {
        let pool = self.dataplanes[node].pool();
        let copy = LabFrame::whole(pool.contiguous(&frame, &mut self.scratch));
        pool.free(frame);
        copy
    }

    fn land(
        &mut self,
        cable: CableId,
        frame: LabFrame,
        _: &PortTable,
    ) -> Result<Option<(UmemFrame, Verdict)>, Failure> {
        let (from, to) = (self.topology.start(cable), self.topology.end(cable));
        let (pool, copy) = (self.dataplanes[from.node].pool(), frame.head());
        let real = pool.create(copy.len(), |bytes| bytes.copy_from_slice(copy));
        let real =
            real.ok_or_else(|| self.failure(cable, "the sender has no frame memory left"))?;
        self.dataplanes[from.node].stage(from.port, real);

        for naps in 1..MAX_NAPS {
            self.dataplanes[from.node].flush(from.port);
            let (receiver, mut arrived) = (&mut self.dataplanes[to.node], None);
            receiver.receive(to.port, 1, |_, frame, ring| {
                arrived = Some((frame, Verdict { kind: Kind::Other, ring: ring.index() }))
            });
            receiver.refill(to.port, 0);
            if arrived.is_some() || naps % NAPS_BETWEEN_CHECKS == 0 && self.was_dropped(cable)? {
                return Ok(arrived);
            }
            std::thread::sleep(NAP);
        }
        Err(self.failure(cable, "the kernel neither delivered a frame nor counted it as dropped"))
    }

    fn set_table(&mut self, end: NodePort, table: &PortTable) -> Result<(), Failure> {
        Ok(self.port_managers.0[end.node].set_table(end.port, table)?)
    }

    fn counts(&mut self, end: NodePort) -> Result<DriverCounts, Failure> {
        Ok(self.port_managers.0[end.node].counts(end.port)?)
    }
}
