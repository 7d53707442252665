//! Takes a lab through its schedule on an engine, and reads it at the end.

use std::cmp::Reverse;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Instant;

use weir_config::Failure;
use weir_config::switch::nic;
use weir_pipeline::counters::DriverCounts;
use weir_pipeline::units::{Duration, PortId, Time};
use weir_sim::engine::Element;
use weir_sim::topology::NodePort;

use super::flows::{FlowState, RETIRE_FROM};
use super::progress::{Deliveries, MAX_FLOW_LINES};
use super::series::{ReportSampler, SeriesSampler};
use super::{Engine, Observer, Progress};
use crate::memory;
use crate::plan::{Lab, Mode};
use crate::reading::{CableReading, NodeReading, Reading};
use crate::results::Results;
use crate::tasks::Agenda;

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
    /// Of the flows that start by the schedule.
    pub(super) unstarted: usize,
    /// The flows that have started and are not retired, and at how many to retire some.
    pub(super) running: Vec<usize>,
    pub(super) retire_at: usize,
    pub(super) agenda: Agenda,
    pub(super) is_measuring: bool,
    /// Made when it is first needed.
    pub(super) deliveries: Option<Deliveries>,
    /// Each cable's busy time when measuring began.
    busy_before: Vec<Duration>,
    series: Option<SeriesSampler>,
    report: Option<ReportSampler>,
}

pub(super) fn schedule(lab: &Lab) -> Vec<(Time, Action)> {
    let flows =
        lab.traffic.flows.iter().enumerate().filter(|(index, _)| !lab.traffic.tasks.holds(*index));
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
    pub(super) fn new(lab: L, mut engine: E) -> Self {
        if !lab.traffic.tasks.is_empty() {
            engine.expect_news();
        }
        let flows = lab.traffic.flows.len();
        Self {
            engine,
            end: Time::ZERO + lab.end,
            schedule: schedule(&lab),
            flows: (0..flows).map(|_| FlowState::Waiting).collect(),
            unstarted: (0..flows).filter(|&flow| !lab.traffic.tasks.holds(flow)).count(),
            running: Vec::new(),
            retire_at: RETIRE_FROM,
            agenda: Agenda::new(&lab.traffic.tasks, Time::ZERO),
            is_measuring: false,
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
            let is_small = self.flows.len() <= MAX_FLOW_LINES;
            let senders = if is_small { self.read_senders() } else { Vec::new() };
            let reading = self.read()?;
            series.take(&self.lab, reading, &senders, now);
            self.series = Some(series);
        }
        self.sample_for_report(|sampler| sampler.next_at() <= now)?;
        self.take_news();
        while let Some((_, action)) = self.schedule.pop_if(|(at, _)| *at <= now && now < end) {
            self.act(action)?;
        }
        while now < end
            && let Some(flow) = self.agenda.next_flow(&self.lab.traffic.tasks, now)
        {
            self.start_flow(flow);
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
        let has_more = self.unstarted > 0 || self.agenda.next_at().is_some();
        self.engine.now() >= self.end
            || self.lab.ends_with_traffic() && !has_more && self.engine.is_quiet()
    }

    /// Runs towards `until`, and no further than the next sample or action.
    pub(super) fn advance(&mut self, until: Time) -> Result<(), Failure> {
        let due = [
            self.schedule.last().map(|(at, _)| *at),
            self.agenda.next_at(),
            self.series.as_ref().map(SeriesSampler::next_at),
            self.report.as_ref().map(ReportSampler::next_at),
        ];
        self.engine.advance(due.into_iter().flatten().fold(until.min(self.end), Time::min))
    }

    fn act(&mut self, action: Action) -> Result<(), Failure> {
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
                self.start_flow(index);
                self.unstarted -= 1;
            }
            Action::Stop(index) => self.stop_flow(index),
            Action::Measure => {
                self.is_measuring = true;
                for index in self.running.clone() {
                    let reading = self.read_flow(index);
                    if let FlowState::Running(running) = &mut self.flows[index] {
                        running.at_measure = Some(reading);
                    }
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
            Element::Host(host) => NodeReading::of_host(host, now),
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
            NodeReading::Host { drops, pauses, .. } => {
                for port in PortId::range(pauses.len()) {
                    let DriverCounts { ring_drops, port_drops, .. } = counts(port)?;
                    for counted in ring_drops.iter().chain([&port_drops]) {
                        drops.merge(counted);
                    }
                }
            }
        }
        Ok(reading)
    }

    pub(super) fn finish(mut self, was_cut_short: bool) -> Result<Results, Failure> {
        self.sample_for_report(|_| true)?;
        let (now, frames_in_flight, nodes) =
            (self.engine.now(), self.engine.frames_in_flight(), self.read_nodes()?);
        let (reads, mut numbers) = (self.read_reads(), 0..);
        // In place, which halves the memory that a million flows need here.
        let states = std::mem::take(&mut self.flows).into_iter();
        let flows =
            states.map(|state| self.result_of(numbers.next().unwrap_or(0), state)).collect();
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
            reads,
            frames_in_flight,
            commands: self.engine.end_commands(),
        };

        let mut results = Results::new(&self.lab, reading, flows);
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
