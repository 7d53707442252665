//! Takes a lab through its schedule on an engine, and reads it at the end.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;
use weir_config::Failure;
use weir_config::switch::nic;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{Duration, PerPriority, PortId, Time};
use weir_sim::engine::{Element, FlowReading, Place, Reads, Start, trace_path};
use weir_sim::flow::Timing;
use weir_sim::topology::NodePort;

use super::progress::Deliveries;
use super::series::{ReportSampler, SeriesSampler};
use super::{Engine, Observer, Progress};
use crate::memory;
use crate::plan::{Lab, Mode};
use crate::reading::{CableReading, NodeReading, Reading};
use crate::results::Results;

/// How often a run looks at its progress, by the wall's clock.
const LOOK_EVERY: std::time::Duration = std::time::Duration::from_millis(50);

/// At one moment they happen in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Action {
    Stage(usize),
    Stop(usize),
    Measure,
    Start(usize),
}

#[derive(Clone, Copy, Default)]
pub(super) struct FlowState {
    pub(super) place: Option<Place>,
    at_measure: Option<FlowReading>,
    at_stop: Option<FlowReading>,
}

/// A lab that is borrowed, or one that is shared, and so can be changed for another.
pub(super) trait HoldsLab: Deref<Target = Lab> {}
impl<L: Deref<Target = Lab>> HoldsLab for L {}

pub(super) struct Runner<L, E> {
    pub(super) lab: L,
    pub(super) engine: E,
    end: Time,
    /// Latest first, so that the next action is popped off the end.
    pub(super) schedule: Vec<(Time, Action)>,
    pub(super) flows: Vec<FlowState>,
    pub(super) unstarted: usize,
    /// Made when it is first needed.
    pub(super) deliveries: Option<Deliveries>,
    /// Each cable's busy time when measuring began.
    busy_before: Vec<Duration>,
    series: Option<SeriesSampler>,
    report: Option<ReportSampler>,
}

pub(super) fn schedule(lab: &Lab) -> Vec<(Time, Action)> {
    let flows = lab.traffic.flows.iter().enumerate();
    let stages =
        lab.stages.iter().enumerate().map(|(index, stage)| (stage.at, Action::Stage(index)));
    let starts = flows.clone().map(|(index, flow)| (flow.start, Action::Start(index)));
    let stops = flows.filter_map(|(index, flow)| Some((flow.stop?, Action::Stop(index))));
    let all = stages.chain(starts).chain(stops).chain([(lab.measure_from, Action::Measure)]);
    let mut schedule: Vec<_> = all.map(|(at, action)| (Time::ZERO + at, action)).collect();
    schedule.sort_unstable_by_key(|&entry| Reverse(entry));
    schedule
}

impl<L: HoldsLab, E: Engine> Runner<L, E> {
    pub(super) fn new(lab: L, engine: E) -> Self {
        let flows = lab.traffic.flows.len();
        Self {
            engine,
            end: Time::ZERO + lab.end,
            schedule: schedule(&lab),
            flows: vec![FlowState::default(); flows],
            unstarted: flows,
            deliveries: None,
            busy_before: Vec::new(),
            series: lab.sample.map(SeriesSampler::new),
            report: lab.wants_report.then(|| ReportSampler::new(lab.expected_end)),
            lab,
        }
    }

    /// For a run whose owner reads it, and which need not end when its file says.
    pub(super) fn unsampled_until(self, end: Time) -> Self {
        Self { end, series: None, report: None, ..self }
    }

    pub(super) fn run(self, observer: &mut Observer) -> Result<Results, Failure> {
        self.run_with(observer, |_| {})
    }

    /// Calls `attend` as often as `observer`.
    pub(super) fn run_with(
        mut self,
        observer: &mut Observer,
        mut attend: impl FnMut(&mut Self),
    ) -> Result<Results, Failure> {
        let (mut look_at, mut share) = (Instant::now() + LOOK_EVERY, None);
        // Real time has all its memory from the start.
        let mut memory = (self.lab.mode() == Mode::Virtual).then(memory::Watch::new);
        loop {
            self.catch_up()?;
            attend(&mut self);
            let (is_over, lab_time) = (self.is_over(), self.engine.now().since(Time::ZERO));
            let now = Instant::now();
            if !is_over
                && memory.as_mut().is_some_and(|watch| !watch.can_grow(self.lab.size(), now))
            {
                let mut results = self.finish(true)?;
                results.errors.push(format!(
                    "the lab does not fit in the memory that it can have here, so it stopped at \
                     {lab_time}; give it fewer hosts or flows, smaller buffers or a longer \
                     `sample`"
                ));
                return Ok(results);
            }
            if !is_over && now >= look_at {
                share = self.share();
                look_at = now + LOOK_EVERY.max(20 * now.elapsed());
            }
            if observer(Progress { lab_time, share }).is_break() || is_over {
                let was_cut_short = !is_over && self.lab.mode() != Mode::Standing;
                return self.finish(was_cut_short);
            }
            self.advance(self.end)?;
        }
    }

    /// Takes the samples and actions that are due.
    pub(super) fn catch_up(&mut self) -> Result<(), Failure> {
        let (now, end) = (self.engine.now(), self.end);
        if let Some(mut series) = self.series.take_if(|sampler| sampler.next_at() <= now) {
            let reading = self.read()?;
            series.take(self.lab.topology(), reading, now);
            self.series = Some(series);
        }
        self.sample_for_report(|sampler| sampler.next_at() <= now)?;
        while let Some((_, action)) = self.schedule.pop_if(|(at, _)| *at <= now && now < end) {
            self.act(action)?;
        }
        Ok(())
    }

    fn sample_for_report(
        &mut self,
        is_due: impl FnOnce(&mut ReportSampler) -> bool,
    ) -> Result<(), Failure> {
        if let Some(mut report) = self.report.take_if(is_due) {
            report.take(self.read()?, self.engine.now());
            self.report = Some(report);
        }
        Ok(())
    }

    pub(super) fn is_over(&mut self) -> bool {
        self.engine.now() >= self.end
            || self.lab.ends_with_traffic() && self.unstarted == 0 && self.engine.is_quiet()
    }

    /// Runs towards `until`, and no further than the next sample or action.
    pub(super) fn advance(&mut self, until: Time) -> Result<(), Failure> {
        let due = [
            self.schedule.last().map(|(at, _)| *at),
            self.series.as_ref().map(SeriesSampler::next_at),
            self.report.as_ref().map(ReportSampler::next_at),
        ];
        self.engine.advance(due.into_iter().flatten().fold(until.min(self.end), Time::min))
    }

    fn act(&mut self, action: Action) -> Result<(), Failure> {
        let now = self.engine.now();
        match action {
            Action::Stage(index) => {
                self.engine.apply(&self.lab.stages[index])?;
                let [before, after] =
                    [index.saturating_sub(1), index].map(|stage| &self.lab.stages[stage].setup);
                if self
                    .lab
                    .topology()
                    .hosts()
                    .any(|host| !Arc::ptr_eq(&before.nodes[host], &after.nodes[host]))
                {
                    self.renew_terms();
                }
            }
            Action::Start(index) => {
                let (timeout, measure_from) =
                    (self.lab.timeouts[index], Time::ZERO + self.lab.measure_from);
                let how = Start { number: index, timeout, measure_from };
                self.flows[index].place =
                    Some(self.engine.network().start(&self.lab.traffic.flows[index], how, now));
                self.unstarted -= 1;
                if let Some(deliveries) = &mut self.deliveries {
                    deliveries.running.push(index);
                }
                self.engine.mark_dirty(self.lab.traffic.flows[index].from);
                self.engine.mark_dirty(self.lab.traffic.flows[index].to);
            }
            Action::Stop(index) => {
                self.flows[index].at_stop = Some(self.read_flow(index));
                if let Some(place) = self.flows[index].place {
                    place.stop(&self.lab.traffic.flows[index], self.engine.network());
                }
            }
            Action::Measure => {
                for index in 0..self.flows.len() {
                    self.flows[index].at_measure = Some(self.read_flow(index));
                }
                self.busy_before = self.busy_times();
                for element in &mut self.engine.network().elements {
                    if let Element::Switch(switch) = element {
                        switch.clear_delays();
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn renew_terms(&mut self) {
        for (index, state) in self.flows.iter().enumerate() {
            if let Some(place) = state.place {
                place.renew_terms(
                    &self.lab.traffic.flows[index],
                    self.lab.timeouts[index],
                    self.engine.network(),
                );
            }
        }
    }

    pub(super) fn read_flow(&mut self, index: usize) -> FlowReading {
        let (flow, now) = (&self.lab.traffic.flows[index], self.engine.now());
        let place = self.flows[index].place;
        place.map(|place| place.read(flow, self.engine.network(), now)).unwrap_or_default()
    }

    fn read_reads(&mut self) -> IndexMap<Arc<str>, Reads> {
        let mut all = IndexMap::<_, Reads>::new();
        let flows = self.lab.traffic.flows.iter().zip(&self.flows);
        for (flow, state) in flows.filter(|(flow, _)| matches!(flow.timing, Timing::Every(_))) {
            let reads = all.entry(Arc::clone(&flow.name)).or_default();
            if let Some(place) = state.place {
                place.add_reads(flow, self.engine.network(), reads);
            }
        }
        all
    }

    pub(super) fn busy_times(&mut self) -> Vec<Duration> {
        let now = self.engine.now();
        self.engine.network().cables.iter().map(|cable| cable.busy(now)).collect()
    }

    pub(super) fn read_nodes(&mut self) -> Result<Vec<NodeReading>, Failure> {
        let now = self.engine.now();
        (0..self.engine.network().elements.len()).map(|node| self.read_node(node, now)).collect()
    }

    pub(super) fn read_node(&mut self, node: usize, now: Time) -> Result<NodeReading, Failure> {
        let mut reading = match &self.engine.network().elements[node] {
            Element::Switch(switch) => NodeReading::Switch(switch.snapshot(now)),
            Element::Host(host) => NodeReading::Host {
                counters: host.counters,
                drops: host.drops.clone().into(),
                pauses: PerPriority::from_fn(|priority| host.pauses(priority, now)).into(),
            },
        };
        let mut counts = |port| self.engine.driver_counts(NodePort { node, port });
        match &mut reading {
            NodeReading::Switch(snapshot) => {
                for (id, port) in PortId::range(snapshot.ports.len()).zip(&mut snapshot.ports) {
                    port.add_driver_counts(&counts(id)?);
                }
                if self.lab.fixed.program_hosts.contains(&node) {
                    nic::name_overflow(snapshot);
                }
            }
            NodeReading::Host { drops, .. } => {
                let DriverCounts { ring_drops, port_drops, .. } = counts(PortId(0))?;
                for counted in ring_drops.iter().chain([&port_drops]) {
                    drops.merge(counted);
                }
            }
        }
        Ok(reading)
    }

    pub(super) fn finish(mut self, was_cut_short: bool) -> Result<Results, Failure> {
        self.sample_for_report(|_| true)?;
        let (now, frames_in_flight, nodes) =
            (self.engine.now(), self.engine.frames_in_flight(), self.read_nodes()?);
        let flows = (0..self.flows.len()).map(|index| {
            let (FlowState { at_measure, at_stop, .. }, at_end) =
                (self.flows[index], self.read_flow(index));
            [at_measure.unwrap_or(at_end), at_stop.unwrap_or(at_end), at_end]
        });
        let flows = flows.collect();
        let cables =
            self.engine.network().cables.iter().enumerate().map(|(index, cable)| CableReading {
                frames: cable.frames,
                busy: Duration(
                    self.busy_before
                        .get(index)
                        .map_or(0, |before| cable.busy(now).0.saturating_sub(before.0)),
                ),
                losses: (*cable.losses).clone(),
            });
        let cables = cables.collect();
        let reading = Reading {
            end: now.since(Time::ZERO),
            nodes,
            cables,
            flows,
            reads: self.read_reads(),
            frames_in_flight,
            commands: self.engine.end_commands(),
        };

        let mut results = Results::new(&self.lab, reading, &mut |index| {
            let (flow, place) = (&self.lab.traffic.flows[index], self.flows[index].place);
            trace_path(&self.lab.ways, flow, place, self.engine.network())
        });
        results.interrupted = was_cut_short;
        if let Some(at) = self.series.as_ref().and_then(SeriesSampler::full_at) {
            results.notes.push(format!(
                "the time series end at {at}, where they reached their largest size"
            ));
        }
        results.series = self.series.map(SeriesSampler::into_series);
        results.samples = self.report.map(|sampler| sampler.samples).unwrap_or_default();
        results.errors.extend(
            self.engine.network().cables.recorder.take().and_then(|recorder| recorder.close()),
        );
        Ok(results)
    }
}
