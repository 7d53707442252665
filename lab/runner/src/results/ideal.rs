//! What a flow could do alone on the path that it took.

use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_pipeline::wire::ethernet::MIN_FRAME;
use weir_sim::engine::Path;
use weir_sim::flow::{Flow, FlowKind};
use weir_sim::host::Transfer;
use weir_sim::roce::Operation;
use weir_sim::setup::Stage;
use weir_sim::topology::CableId;

use crate::plan::Lab;

/// Ethernet, IPv4 and UDP.
const UDP_HEADERS: i64 = 42;
/// What the HPCC family of ns-3 simulators counts for each packet's headers.
const NS3_HEADERS: u64 = 48;
/// BTH and ICRC.
const ROCE_OVERHEAD: i64 = 16;
const AETH: u64 = 4;
const RETH: u64 = 16;

/// One step of a path, at its best while the flow ran.
struct Hop {
    delay: Duration,
    /// Of its fastest cable, and of all together.
    speed: Rate,
    capacity: Rate,
    /// A scheduled fabric passes cells on, and waits for no whole frame.
    stores_frames: bool,
    /// The least of its cables'.
    framing: i64,
}

impl Hop {
    fn new(lab: &Lab, stages: &[Stage], cables: &[CableId]) -> Self {
        let (mut delay, mut speed, mut capacity) = (Duration::MAX, Rate(0), Rate(0));
        let mut framing = i16::MAX;
        for cable in cables {
            let links = stages.iter().map(|stage| &stage.setup.links[cable.link()]);
            let fastest = links.clone().map(|link| link.speed).fold(Rate(0), Rate::max);
            framing = links.clone().map(|link| link.framing.0).fold(framing, i16::min);
            delay = links.map(|link| link.delay).fold(delay, Duration::min);
            (speed, capacity) = (speed.max(fastest), Rate(capacity.0.saturating_add(fastest.0)));
        }
        let topology = lab.topology();
        let switches = [topology.start(cables[0]), topology.end(cables[0])]
            .map(|end| stages[0].setup.switch(end.node));
        let carries_cells =
            matches!(switches, [Some(a), Some(b)] if a.scheduled.or(b.scheduled).is_some());
        Self { delay, speed, capacity, stores_frames: !carries_cells, framing: framing.into() }
    }

    /// The line time, in bytes, of `frames` that are this long together.
    fn on_line(&self, (frames, length): (u64, u64)) -> u64 {
        length.saturating_add_signed(frames as i64 * self.framing).max(frames * MIN_FRAME as u64)
    }

    fn forwarding(&self, frame: u64) -> f64 {
        if self.stores_frames { picoseconds(self.on_line((1, frame)), self.speed) } else { 0.0 }
    }
}

fn picoseconds(bytes: u64, rate: Rate) -> f64 {
    bytes as f64 * 8e12 / rate.0 as f64
}

pub(super) struct Ideal<'a> {
    flow: &'a Flow,
    out: Vec<Hop>,
    back: Vec<Hop>,
    /// One QP on one path, so its frames keep their order.
    is_in_order: bool,
    path_mtu: u32,
}

impl<'a> Ideal<'a> {
    pub(super) fn new(lab: &Lab, flow: &'a Flow, path: &Path, end: Duration) -> Self {
        let stages = lab.stages_during(flow.start, end);
        let hops =
            |steps: &[Vec<CableId>]| steps.iter().map(|step| Hop::new(lab, stages, step)).collect();
        let path_mtu =
            |host| stages[0].setup.host(host).map_or(u32::MAX, |settings| settings.path_mtu);
        Self {
            flow,
            out: hops(&path.out),
            back: hops(&path.back),
            is_in_order: flow.queue_pairs() == 1 && path.out.iter().all(|step| step.len() == 1),
            path_mtu: path_mtu(flow.from).min(path_mtu(flow.to)),
        }
    }

    /// The share that `payload` takes of the step that it loads most, if `rate` turns bytes into
    /// bits a second. Only a stream knows its `frames`.
    pub(super) fn utilisation(&self, payload: u64, frames: u64, rate: impl Fn(u64) -> f64) -> f64 {
        let frames = self.frames(payload, frames);
        let shares = self.out.iter().map(|hop| rate(hop.on_line(frames)) / hop.capacity.0 as f64);
        shares.fold(0.0, f64::max)
    }

    /// What a UDP frame has beyond its payload, with `more` bytes of headers.
    fn overhead(&self, more: i64) -> u64 {
        (UDP_HEADERS + if self.flow.is_v6 { 20 } else { 0 } + more) as u64
    }

    /// The round trip of a full payload, and then all its packets at the narrowest step.
    pub(super) fn standalone_in_ns3(&self) -> Duration {
        let (size, mtu) = (self.flow.size.unwrap_or(0), u64::from(self.path_mtu));
        let hops =
            self.out.iter().map(|hop| hop.delay + hop.delay + hop.speed.time_for(Bytes(mtu)));
        let narrowest = self.out.iter().map(|hop| hop.speed).min().unwrap_or(Rate::GIGABIT);
        hops.fold(narrowest.time_for(Bytes(size + size.div_ceil(mtu) * NS3_HEADERS)), |all, hop| {
            all + hop
        })
    }

    /// How many frames `payload` takes, and their length together.
    fn frames(&self, payload: u64, frames: u64) -> (u64, u64) {
        let (frames, each, extra) = match self.flow.kind {
            FlowKind::Roce { operation, .. } => {
                let part =
                    Transfer { size: payload, ..self.flow.transfer(self.flow.size, self.path_mtu) };
                let per_message = match operation {
                    Operation::Write => RETH,
                    Operation::Read => AETH,
                    Operation::Send => 0,
                };
                let extra = payload.div_ceil(part.message) * per_message;
                (part.packets(), self.overhead(ROCE_OVERHEAD), extra)
            }
            FlowKind::Udp { .. } => (frames, self.overhead(0), 0),
            // What follows the IP header counts as payload.
            FlowKind::Replay(_) => (frames, self.overhead(-8), 0),
        };
        (frames, payload + frames * each + extra)
    }

    /// In picoseconds. All its bytes cross each step, after one frame has come that far and before
    /// one goes the rest of the way; the step that makes this longest is the bottleneck.
    pub(super) fn completion(&self, size: u64) -> f64 {
        let transfer = self.flow.transfer(Some(size), self.path_mtu);
        let headers = self.overhead(ROCE_OVERHEAD);
        let (first, last) = if self.is_in_order {
            let [first, last] = [0, transfer.packets() - 1].map(|psn| transfer.piece(psn).1 as u64);
            (self.frames(first, 1).1, headers + last)
        } else {
            let shortest = headers + self.shortest_payload(size);
            (shortest, shortest)
        };
        let (all, mut before) = (self.frames(size, 0), 0.0);
        let mut after: f64 = self.out.iter().map(|hop| hop.forwarding(last)).sum();
        let mut longest: f64 = 0.0;
        for hop in &self.out {
            after -= hop.forwarding(last);
            longest = longest.max(before + picoseconds(hop.on_line(all), hop.capacity) + after);
            before += hop.forwarding(first);
        }
        let answer: f64 = self.back.iter().map(|hop| hop.forwarding(headers + AETH)).sum();
        let cables: f64 = self.out.iter().chain(&self.back).map(|hop| hop.delay.0 as f64).sum();
        longest + answer + cables
    }

    fn shortest_payload(&self, size: u64) -> u64 {
        let count = (self.flow.queue_pairs() as u64).min(size);
        let of_part = |part: u64| {
            let transfer = self.flow.transfer(Some(part), self.path_mtu);
            [transfer.packets_in(1), transfer.packets()].map(|end| transfer.piece(end - 1).1 as u64)
        };
        [size / count, size.div_ceil(count)].into_iter().flat_map(of_part).min().unwrap_or(0)
    }
}
