//! Takes a lab through its schedule on an engine, and reads it at the end.

use std::cmp::Reverse;

use weir_control::Failure;
use weir_pipeline::counters::{DriverCounts, Drops, PauseCounters, Snapshot};
use weir_pipeline::units::{Duration, PerPriority, PortId, Time};

use super::flows::{self, FlowReading, Place};
use super::network::Element;
use super::series::Sampler;
use super::{Engine, Observer, Progress};
use crate::host::HostCounters;
use crate::plan::{Lab, Mode, Plug};
use crate::results::{CommandOutcome, Results};

/// At one moment they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    Stage(usize),
    Stop(usize),
    Measure,
    Start(usize),
}

pub(crate) enum NodeReading {
    Switch(Snapshot),
    Host { counters: HostCounters, drops: Box<Drops>, pauses: Box<PerPriority<PauseCounters>> },
}

pub(crate) struct CableReading {
    pub(crate) frames: u64,
    /// Since measuring began.
    pub(crate) busy: Duration,
    pub(crate) drops: Drops,
}

/// The whole lab at the end of its run.
pub(crate) struct Reading {
    pub(crate) end: Duration,
    pub(crate) nodes: Vec<NodeReading>,
    pub(crate) cables: Vec<CableReading>,
    /// Each flow at the start of measuring, at its `stop` or else the end, and at the end.
    pub(crate) flows: Vec<[FlowReading; 3]>,
    pub(crate) frames_in_flight: Option<u64>,
    pub(crate) commands: Vec<CommandOutcome>,
}

#[derive(Clone, Copy, Default)]
struct FlowState {
    place: Option<Place>,
    at_measure: Option<FlowReading>,
    at_stop: Option<FlowReading>,
}

pub(super) struct Runner<'a, E> {
    lab: &'a Lab,
    engine: E,
    /// The next is last.
    schedule: Vec<(Time, Action)>,
    flows: Vec<FlowState>,
    unstarted: usize,
    /// Each cable's busy time when measuring began.
    busy_before: Vec<Duration>,
    sampler: Option<Sampler>,
}

impl<'a, E: Engine> Runner<'a, E> {
    pub(super) fn new(lab: &'a Lab, engine: E) -> Self {
        let flows = &lab.traffic.flows;
        let stages =
            lab.stages.iter().enumerate().map(|(index, stage)| (stage.at, Action::Stage(index)));
        let starts =
            flows.iter().enumerate().map(|(index, flow)| (flow.start, Action::Start(index)));
        let stops = flows
            .iter()
            .enumerate()
            .filter_map(|(index, flow)| Some((flow.stop?, Action::Stop(index))));
        let all = stages.chain(starts).chain(stops).chain([(lab.measure_from, Action::Measure)]);
        let mut schedule: Vec<_> = all.map(|(at, action)| (Time::ZERO + at, action)).collect();
        schedule.sort_unstable_by_key(|&entry| Reverse(entry));
        Self {
            lab,
            engine,
            schedule,
            flows: vec![FlowState::default(); flows.len()],
            unstarted: flows.len(),
            busy_before: Vec::new(),
            sampler: lab.sample.map(|interval| Sampler::new(lab, interval)),
        }
    }

    pub(super) fn run(mut self, observer: &mut Observer) -> Result<Results, Failure> {
        let end = Time::ZERO + self.lab.end;
        loop {
            let now = self.engine.now();
            if self.sampler.as_ref().is_some_and(|sampler| sampler.next_at() <= now) {
                self.sample();
            }
            while let Some((_, action)) = self.schedule.pop_if(|(at, _)| *at <= now && now < end) {
                self.act(action)?;
            }
            let is_over = now >= end
                || self.lab.ends_with_traffic() && self.unstarted == 0 && self.engine.is_quiet();
            let lab_time = now.since(Time::ZERO);
            let share =
                self.lab.expected_end.map(|end| (lab_time.0 as f64 / end.0 as f64).min(1.0));
            if observer(Progress { lab_time, share }).is_break() || is_over {
                let was_cut_short = !is_over && self.lab.mode() != Mode::Standing;
                return self.finish(was_cut_short);
            }
            let next = self
                .schedule
                .last()
                .map(|(at, _)| *at)
                .into_iter()
                .chain(self.sampler.as_ref().map(Sampler::next_at));
            self.engine.advance(next.fold(end, Time::min))?;
        }
    }

    fn act(&mut self, action: Action) -> Result<(), Failure> {
        let (flows, now) = (&self.lab.traffic.flows, self.engine.now());
        match action {
            Action::Stage(index) => self.engine.apply(&self.lab.stages[index])?,
            Action::Start(index) => {
                self.flows[index].place =
                    Some(flows::start(self.lab, index, self.engine.network(), now));
                self.unstarted -= 1;
                self.engine.stir(flows[index].from);
                self.engine.stir(flows[index].to);
            }
            Action::Stop(index) => {
                self.flows[index].at_stop = Some(self.read_flow(index));
                self.flows[index]
                    .place
                    .into_iter()
                    .for_each(|place| place.stop(&flows[index], self.engine.network()));
            }
            Action::Measure => {
                (0..flows.len())
                    .for_each(|index| self.flows[index].at_measure = Some(self.read_flow(index)));
                self.busy_before = self.busy_times();
            }
        }
        Ok(())
    }

    fn read_flow(&mut self, index: usize) -> FlowReading {
        let flow = &self.lab.traffic.flows[index];
        self.flows[index]
            .place
            .map(|place| place.read(flow, self.engine.network()))
            .unwrap_or_default()
    }

    fn busy_times(&mut self) -> Vec<Duration> {
        let now = self.engine.now();
        self.engine.network().cables.each.iter().map(|cable| cable.busy(now)).collect()
    }

    /// The nodes' own counters, without their drivers'.
    fn read_nodes(&mut self) -> Vec<NodeReading> {
        let now = self.engine.now();
        let read = |element: &Element<_>| match element {
            Element::Switch(switch) => NodeReading::Switch(switch.snapshot(now)),
            Element::Host(host) => NodeReading::Host {
                counters: host.counters,
                drops: host.drops.clone().into(),
                pauses: PerPriority::from_fn(|priority| host.pauses(priority, now)).into(),
            },
        };
        self.engine.network().elements.iter().map(read).collect()
    }

    fn sample(&mut self) {
        let delivered: Vec<_> =
            (0..self.flows.len()).map(|index| self.read_flow(index).delivered).collect();
        let (nodes, busy) = (self.read_nodes(), self.busy_times());
        if let Some(sampler) = &mut self.sampler {
            sampler.take(self.lab.topology(), self.engine.now(), &delivered, &nodes, &busy);
        }
    }

    pub(super) fn finish(mut self, was_cut_short: bool) -> Result<Results, Failure> {
        let (now, frames_in_flight, mut nodes) =
            (self.engine.now(), self.engine.frames_in_flight(), self.read_nodes());
        for (node, reading) in nodes.iter_mut().enumerate() {
            let mut counts = |port| self.engine.driver_counts(Plug { node, port });
            match reading {
                NodeReading::Switch(snapshot) => {
                    for (id, port) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
                        port.add_driver_counts(&counts(id)?);
                    }
                }
                NodeReading::Host { drops, .. } => {
                    let DriverCounts { ring_drops, port_drops, .. } = counts(PortId(0))?;
                    ring_drops.iter().chain([&port_drops]).for_each(|each| drops.merge(each));
                }
            }
        }
        let flows = (0..self.flows.len()).map(|index| {
            let (FlowState { at_measure, at_stop, .. }, at_end) =
                (self.flows[index], self.read_flow(index));
            [at_measure.unwrap_or(at_end), at_stop.unwrap_or(at_end), at_end]
        });
        let flows = flows.collect();
        let cables = self.engine.network().cables.each.iter().enumerate().map(|(index, cable)| {
            CableReading {
                frames: cable.frames,
                busy: Duration(
                    self.busy_before
                        .get(index)
                        .map_or(0, |before| cable.busy(now).0.saturating_sub(before.0)),
                ),
                drops: (*cable.drops).clone(),
            }
        });
        let cables = cables.collect();
        let reading = Reading {
            end: now.since(Time::ZERO),
            nodes,
            cables,
            flows,
            frames_in_flight,
            commands: self.engine.end_commands(),
        };

        let mut results = Results::new(self.lab, reading);
        results.interrupted = was_cut_short;
        results.series = self.sampler.map(Sampler::into_series);
        results.errors.extend(
            self.engine.network().cables.recorder.take().and_then(|recorder| recorder.close()),
        );
        Ok(results)
    }
}
