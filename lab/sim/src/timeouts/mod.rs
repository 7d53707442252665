//! Each flow's timeout under `auto`: longer than the network can delay an answer, so that only a
//! loss sets it off. It is set when the flow connects, as an administrator would set a QP's.

mod backpressure;
mod worst;

use std::collections::BTreeMap;

use backpressure::Backpressure;
use weir_pipeline::units::{Bytes, Duration, Priorities, Priority, Rate};
use worst::{Worst, byte_time};

use super::flow::{Flow, FlowKind};
use super::setup::{Setup, Stage};
use super::topology::Ways;
use crate::roce::Operation;
use crate::topology::{Layout, NodePort};

/// A packet's headers and its ACK, at most, with their gaps on the line.
const OVERHEAD: u64 = 256;
const LONGEST: f64 = 1e15;

/// Retransmission timeouts that only a loss can set off.
pub struct Timeouts {
    /// In the order of the flows given to [`Self::derive`].
    pub by_flow: Vec<Duration>,
    /// All the traffic, one frame after another, at the slowest place. None if it has no end.
    pub one_by_one: Option<Duration>,
}

impl Timeouts {
    /// Works out each flow's timeout for the worst of `stages`. `stalls` is added for a machine
    /// that may be late.
    pub fn derive(
        layout: &Layout,
        ways: &Ways,
        stages: &[Stage],
        flows: &[Flow],
        stalls: Duration,
    ) -> Self {
        let (setup, worst) = (&stages[0].setup, Worst::new(stages));
        let (least, storms) = ((least(setup) + stalls).0 as f64, storms(stages).0 as f64);
        let one_by_one: f64 = flows.iter().map(|flow| volume(layout, &worst, setup, flow)).sum();
        let one_by_one = one_by_one * worst.slowest();
        // In a scheduled fabric a request and a grant go before the frame.
        let is_scheduled = setup.switches().any(|switch| switch.scheduled.is_some());
        let crossings = if is_scheduled { 3.0 } else { 1.0 };
        let mut queue_pairs = BTreeMap::<usize, usize>::new();
        for flow in flows {
            for host in [flow.from, flow.to] {
                *queue_pairs.entry(host).or_default() += flow.queue_pairs();
            }
        }

        let priority = |flow: &Flow| -> Priority {
            let is_roce = matches!(flow.kind, FlowKind::Roce { .. });
            let host = setup.host(flow.from);
            host.map(|settings| settings.priority_of(flow.traffic_class >> 2, is_roce))
                .unwrap_or_default()
        };
        let priorities: Priorities = flows.iter().map(priority).collect();
        let mut by_flow = vec![Duration::ZERO; flows.len()];
        for class in priorities {
            let own = flows.iter().filter(|flow| priority(flow) == class);
            let mut network = Backpressure::new((layout, ways, &worst), (class, priorities), own);
            for (flow, timeout) in
                flows.iter().zip(&mut by_flow).filter(|(flow, _)| priority(flow) == class)
            {
                let (mut waiting, mut certain) = (0.0, storms);
                for nic @ NodePort { node: host, .. } in flow.nics() {
                    let onward = network.onward(layout.topology.cable_from(nic));
                    // An ACK, a request or a response may wait for each other QP of its host.
                    let ahead = queue_pairs[&host] as f64 * frame(setup, host);
                    waiting += onward.waiting + ahead * onward.byte_time;
                    certain += 2.0 * crossings * onward.crossing;
                }
                let longest = (2.0 * waiting).min(3.0 * one_by_one) + certain + pacing(setup, flow);
                *timeout = Duration(longest.max(least).min(LONGEST) as u64);
            }
        }
        Self { by_flow, one_by_one: one_by_one.is_finite().then_some(Duration(one_by_one as u64)) }
    }
}

fn frame(setup: &Setup, host: usize) -> f64 {
    (setup.host(host).map_or(0, |settings| u64::from(settings.path_mtu)) + OVERHEAD) as f64
}

/// Twice what the deepest buffer takes to drain.
fn least(setup: &Setup) -> Duration {
    let slowest = setup.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
    let longest = setup.links.iter().map(|link| link.delay).max().unwrap_or_default();
    let buffers = setup.switches().map(|switch| switch.buffer.shared);
    let draining = slowest.time_for(buffers.fold(Bytes(1_000_000), Bytes::max));
    draining + draining + Duration(longest.0 * 32)
}

/// The pause storms that end by themselves, where no watchdog ends them sooner.
fn storms(stages: &[Stage]) -> Duration {
    let setup = &stages[0].setup;
    let ports = setup.switches().flat_map(|switch| &switch.ports);
    let watchdogs = ports
        .flat_map(|port| port.priorities.filter_map(|priority| port.classes[priority].watchdog));
    let stormy = stages.windows(2).filter(|pair| !pair[0].storms.is_empty());
    let total = stormy.map(|pair| pair[1].at.0 - pair[0].at.0).sum();
    Duration(total).min(watchdogs.map(|dog| dog.detect).max().unwrap_or(Duration::MAX))
}

/// The most bytes that the flow puts on a line.
fn volume(layout: &Layout, worst: &Worst, setup: &Setup, flow: &Flow) -> f64 {
    let path_mtu =
        [flow.from, flow.to].map(|host| setup.host(host).map_or(64, |settings| settings.path_mtu));
    let by_size = match (&flow.kind, flow.size) {
        (FlowKind::Replay(frames), _) => {
            frames.iter().map(|(_, frame)| frame.len() as u64 + OVERHEAD).sum()
        }
        (FlowKind::Udp { .. }, Some(size)) => size.saturating_mul(5) + OVERHEAD,
        (FlowKind::Roce { .. }, Some(size)) => {
            let packets = flow.transfer(Some(size), path_mtu[0].min(path_mtu[1])).packets();
            size.saturating_add((packets + flow.queue_pairs() as u64).saturating_mul(OVERHEAD))
        }
        (_, None) => u64::MAX,
    };
    let (line, _) = worst.link(layout.topology.cable_from(flow.nics()[0]).link());
    let by_time = flow.stop.map(|stop| (stop.0 - flow.start.0) as f64 / line);
    let by_size = if by_size == u64::MAX { f64::INFINITY } else { by_size as f64 };
    by_time.map_or(by_size, |by_time| by_time.min(by_size))
}

/// A READ's timer also runs between the packets of its response, which a rate may hold far apart.
fn pacing(setup: &Setup, flow: &Flow) -> f64 {
    let FlowKind::Roce { operation: Operation::Read, queue_pairs, .. } = flow.kind else {
        return 0.0;
    };
    let by_algorithm =
        setup.host(flow.from).and_then(|host| host.congestion_control.as_ref()?.min_rate());
    let slowest = flow.rate_for_each(queue_pairs.into()).into_iter().chain(by_algorithm).min();
    slowest.map_or(0.0, |rate| 2.0 * frame(setup, flow.from) * byte_time(rate))
}
