//! Which queues are congested and how fast they drain, looked at now and then for a policy's sake.

use super::{Ledger, PriorityGroupId};
use crate::buffer_policy::{Queue, Side, Threshold};
use crate::units::{PerPriority, PortId, Priorities, Priority};

/// A queue is congested from this share of its limit on, as ABM has it.
const CONGESTED: f64 = 0.9;

/// One egress queue, as its switch finds it.
pub(crate) struct EgressState {
    pub(crate) threshold: Option<Threshold>,
    pub(crate) cells: u64,
    /// All that its class has sent by the port, and that the port has.
    pub(crate) sent: [u64; 2],
    pub(crate) is_stopped: bool,
}

#[derive(Default)]
pub(super) struct Survey {
    /// By side.
    congested: [PerPriority<u16>; 2],
    /// For each port and priority: what had been sent at the last look, and the share since.
    egress: Vec<([u64; 2], f64)>,
}

impl Ledger {
    /// How many of a priority's queues were lately near their limit. A switch that has a policy
    /// looks each time that its fastest port could have sent 125KB.
    pub fn congested_queues(&self, side: Side, priority: Priority) -> u64 {
        self.survey.congested[side as usize][priority].into()
    }

    /// The share of its port that a congested egress queue lately had. It is 1 for any other queue.
    pub fn drain_share(&self, queue: &Queue) -> f64 {
        let seen = self.survey.egress.get(queue.port.with(queue.priority).index());
        seen.filter(|_| queue.side == Side::Egress).map_or(1.0, |&(_, share)| share)
    }

    pub fn is_lossless(&self, queue: &Queue) -> bool {
        self.groups[queue.port.with(queue.priority).index()].rules.lossless
    }

    pub(super) fn size_survey(&mut self) {
        let queues = if self.policy.is_some() { self.groups.len() } else { 0 };
        self.survey.egress.resize(queues, ([0; 2], 1.0));
    }

    pub(crate) fn survey(&mut self, egress: impl Fn(PriorityGroupId) -> EgressState) {
        let mut congested = <[PerPriority<u16>; 2]>::default();
        let is_near = |cells: u64, limit: u64| cells as f64 >= CONGESTED * limit as f64;
        for port in PortId::range(self.groups.len() / 8) {
            for priority in Priorities::ALL {
                let id = port.with(priority);
                let held = self.groups[id.index()].cells.shared;
                congested[Side::Ingress as usize][priority] +=
                    u16::from(held > 0 && is_near(held, self.ingress_limit(id)));

                let EgressState { threshold, cells, sent, is_stopped } = egress(id);
                let is_congested = threshold.filter(|_| cells > 0).is_some_and(|threshold| {
                    let queue = Queue { port, priority, side: Side::Egress, threshold };
                    is_near(cells, self.limit(queue))
                });
                congested[Side::Egress as usize][priority] += u16::from(is_congested);
                let (before, share) = &mut self.survey.egress[id.index()];
                let [own, all] = [0, 1].map(|at| sent[at].saturating_sub(before[at]));
                *share = match all {
                    _ if !is_congested => 1.0,
                    0 if is_stopped => 0.0,
                    // A slow port may not have finished a frame since.
                    0 => *share,
                    _ => own as f64 / all as f64,
                };
                *before = sent;
            }
        }
        self.survey.congested = congested;
    }
}
