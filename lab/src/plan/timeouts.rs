//! Each flow's timeout under `auto`: longer than the network can delay an answer, so that only a
//! loss sets it off. It is set when the flow connects, as an administrator would set a QP's.

use std::collections::BTreeMap;

use weir_control::switch::Clock;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, Duration, Priorities, Priority, Rate};

use super::backpressure::Backpressure;
use super::setup::shared;
use super::ways::Ways;
use super::worst::{Worst, byte_time};
use super::{Flow, Ground, Kind, NodeSettings, NodeSetup, Setup, Stage};
use crate::roce::Operation;

/// A packet's headers and its ACK, at most, with their gaps on the line.
const OVERHEAD: u64 = 256;
const LONGEST: f64 = 1e15;

pub(super) struct Timeouts {
    pub(super) by_flow: Vec<Duration>,
    /// All the traffic, one frame after another, at the slowest place. None if it has no end.
    pub(super) one_by_one: Option<Duration>,
}

pub(super) fn derive(ground: &Ground, ways: &Ways, stages: &[Stage], flows: &[Flow]) -> Timeouts {
    let (setup, worst) = (&stages[0].setup, Worst::new(stages));
    let (least, storms) = (least(ground, setup).0 as f64, storms(stages).0 as f64);
    let one_by_one: f64 = flows.iter().map(|flow| volume(ground, &worst, setup, flow)).sum();
    let one_by_one = one_by_one * worst.slowest();
    // In a scheduled fabric a request and a grant go before the frame.
    let is_scheduled = (0..).map_while(|node| setup.switch(node)).any(|it| it.scheduled.is_some());
    let crossings = if is_scheduled { 3.0 } else { 1.0 };
    let mut queue_pairs = BTreeMap::<usize, usize>::new();
    for flow in flows {
        for host in [flow.from, flow.to] {
            *queue_pairs.entry(host).or_default() += flow.queue_pairs();
        }
    }

    let priority = |flow: &Flow| -> Priority {
        let is_roce = matches!(flow.kind, Kind::Roce { .. });
        let host = setup.host(flow.from);
        host.map(|it| it.priority_of(flow.traffic_class >> 2, is_roce)).unwrap_or_default()
    };
    let priorities: Priorities = flows.iter().map(priority).collect();
    let mut by_flow = vec![Duration::ZERO; flows.len()];
    for class in priorities {
        let own = flows.iter().filter(|flow| priority(flow) == class);
        let mut network = Backpressure::new((ground, ways, &worst), (class, priorities), own);
        for (flow, timeout) in flows.iter().zip(&mut by_flow).filter(|it| priority(it.0) == class) {
            let (mut waiting, mut certain) = (0.0, storms);
            for host in [flow.from, flow.to] {
                let onward = network.onward(ground.topology.nodes[host].cables[0]);
                // An ACK, a request or a response may wait for each other QP of its host.
                let ahead = queue_pairs[&host] as f64 * frame(setup, host);
                waiting += onward.waiting + ahead * onward.byte_time;
                certain += 2.0 * crossings * onward.crossing;
            }
            let longest = (2.0 * waiting).min(3.0 * one_by_one) + certain + pacing(setup, flow);
            *timeout = Duration(longest.max(least).min(LONGEST) as u64);
        }
    }
    Timeouts { by_flow, one_by_one: one_by_one.is_finite().then_some(Duration(one_by_one as u64)) }
}

/// A switch sees only its own links. In a lab, a cell is waited for while all that every port may
/// have granted crosses the slowest link. `setup` has only its switches so far.
pub(super) fn lengthen_cell_timeouts(setup: &mut Setup, before: Option<&Setup>) {
    let (mut granted, mut slowest) = (Bytes(0), Rate(u64::MAX));
    for switch in (0..).map_while(|node| setup.switch(node)) {
        let Some(scheduled) = switch.scheduled else { continue };
        for port in &switch.ports {
            if port.is_fabric_link {
                slowest = slowest.min(port.link.speed);
            } else {
                granted += scheduled.window(&port.link);
            }
        }
    }
    // Small cells are half headers.
    let needed = slowest.time_for(granted + granted).min(Duration(LONGEST as u64));
    for (index, node) in setup.nodes.iter_mut().enumerate() {
        let is_short = matches!(&node.settings, NodeSettings::Switch(switch)
            if switch.scheduled.is_some_and(|it| it.timeout < needed));
        if is_short && node.derives_cell_timeout {
            let mut longer = NodeSetup::clone(node);
            if let NodeSettings::Switch(Settings { scheduled: Some(it), .. }) = &mut longer.settings
            {
                it.timeout = needed;
            }
            *node = shared(longer, before.map(|it| &it.nodes[index]));
        }
    }
}

fn frame(setup: &Setup, host: usize) -> f64 {
    (setup.host(host).map_or(0, |it| u64::from(it.path_mtu)) + OVERHEAD) as f64
}

/// Twice what the deepest buffer takes to drain, and a real machine's stalls.
fn least(ground: &Ground, setup: &Setup) -> Duration {
    let slowest = setup.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
    let longest = setup.links.iter().map(|link| link.delay).max().unwrap_or_default();
    let buffers = (0..).map_while(|node| setup.switch(node)).map(|it| it.buffer.shared);
    let draining = slowest.time_for(buffers.fold(Bytes(1_000_000), Bytes::max));
    let stalls = if ground.mode.clock() == Clock::Real { 200 } else { 0 };
    draining + draining + Duration(longest.0 * 32) + Duration::from_millis(stalls)
}

/// The pause storms that end by themselves, where no watchdog ends them sooner.
fn storms(stages: &[Stage]) -> Duration {
    let setup = &stages[0].setup;
    let ports = (0..).map_while(|node| setup.switch(node)).flat_map(|switch| &switch.ports);
    let watchdogs =
        ports.flat_map(|port| port.priorities.filter_map(|it| port.classes[it].watchdog));
    let stormy = stages.windows(2).filter(|pair| !pair[0].storms.is_empty());
    let total = stormy.map(|pair| pair[1].at.0 - pair[0].at.0).sum();
    Duration(total).min(watchdogs.map(|dog| dog.detect).max().unwrap_or(Duration::MAX))
}

/// The most bytes that the flow puts on a line.
fn volume(ground: &Ground, worst: &Worst, setup: &Setup, flow: &Flow) -> f64 {
    let path_mtu = [flow.from, flow.to].map(|host| setup.host(host).map_or(64, |it| it.path_mtu));
    let by_size = match (&flow.kind, flow.size) {
        (Kind::Replay(frames), _) => frames.iter().map(|it| it.1.len() as u64 + OVERHEAD).sum(),
        (Kind::Udp { .. }, Some(size)) => size.saturating_mul(5) + OVERHEAD,
        (Kind::Roce { .. }, Some(size)) => {
            let packets = flow.transfer(Some(size), path_mtu[0].min(path_mtu[1])).packets();
            size.saturating_add((packets + flow.queue_pairs() as u64).saturating_mul(OVERHEAD))
        }
        (_, None) => u64::MAX,
    };
    let (line, _) = worst.link(ground.topology.nodes[flow.from].cables[0].link());
    let by_time = flow.stop.map(|stop| (stop.0 - flow.start.0) as f64 / line);
    let by_size = if by_size == u64::MAX { f64::INFINITY } else { by_size as f64 };
    by_time.map_or(by_size, |by_time| by_time.min(by_size))
}

/// A READ's timer also runs between the packets of its response, which a rate may hold far apart.
fn pacing(setup: &Setup, flow: &Flow) -> f64 {
    let Kind::Roce { operation: Operation::Read, queue_pairs, .. } = flow.kind else { return 0.0 };
    let by_dcqcn = setup.host(flow.from).and_then(|host| host.dcqcn).map(|it| it.min_rate);
    let slowest = flow.rate_for_each(queue_pairs.into()).into_iter().chain(by_dcqcn).min();
    slowest.map_or(0.0, |rate| 2.0 * frame(setup, flow.from) * byte_time(rate))
}
