//! Each flow of a run, from its start until it is only a result.

use std::sync::Arc;

use indexmap::IndexMap;
use weir_pipeline::units::{Duration, Time};
use weir_sim::engine::{Element, FlowReading, Place, Reads, Start, trace_path};
use weir_sim::flow::{Flow, FlowKind, Timing};
use weir_sim::host::SenderState;

use super::Engine;
use super::runner::{HoldsLab, Runner};
use crate::results::FlowResult;
use crate::tasks::Cause;

/// Finished flows are retired when this many have started, or twice as many as were left.
pub(super) const RETIRE_FROM: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Running {
    pub(super) place: Place,
    start: Duration,
    pub(super) at_measure: Option<FlowReading>,
    at_stop: Option<FlowReading>,
}

#[derive(Default)]
#[expect(clippy::large_enum_variant, reason = "most flows of a large lab end as results")]
pub(super) enum FlowState {
    #[default]
    Waiting,
    Running(Box<Running>),
    /// It has finished, and its hosts have forgotten it.
    Retired(FlowResult),
}

impl FlowState {
    pub(super) fn place(&self) -> Option<Place> {
        if let Self::Running(running) = self { Some(running.place) } else { None }
    }

    pub(super) fn has_started(&self) -> bool {
        !matches!(self, Self::Waiting)
    }
}

impl<L: HoldsLab, E: Engine> Runner<L, E> {
    pub(super) fn start_flow(&mut self, index: usize) {
        if self.running.len() >= self.retire_at {
            self.retire_finished();
        }
        let (flow, tasks, now) =
            (&self.lab.traffic.flows[index], &self.lab.traffic.tasks, self.engine.now());
        let how = Start {
            number: index,
            timeout: self.lab.timeouts[index],
            measure_from: Time::ZERO + self.lab.measure_from,
            is_watched: tasks.watches(index),
        };
        self.flows[index] = FlowState::Running(Box::new(Running {
            place: self.engine.network().start(flow, how, now),
            start: if tasks.holds(index) { now.since(Time::ZERO) } else { flow.start },
            at_measure: self.is_measuring.then(FlowReading::default),
            at_stop: None,
        }));
        self.running.push(index);
        if let Some(deliveries) = &mut self.deliveries {
            deliveries.running.push(index);
        }
        self.engine.mark_dirty(flow.from);
        self.engine.mark_dirty(flow.to);
    }

    pub(super) fn stop_flow(&mut self, index: usize) {
        let reading = self.read_flow(index);
        if let FlowState::Running(running) = &mut self.flows[index] {
            running.at_stop = Some(reading);
            running.place.stop(&self.lab.traffic.flows[index], self.engine.network());
        }
    }

    /// It goes by the number of flows and not by the wall's clock, so every run does it alike.
    fn retire_finished(&mut self) {
        for index in std::mem::take(&mut self.running) {
            let flow = &self.lab.traffic.flows[index];
            let stands_alone =
                flow.timing == Timing::AtOnce && matches!(flow.kind, FlowKind::Roce { .. });
            if stands_alone && self.read_flow(index).finished_at.is_some() {
                let state = std::mem::take(&mut self.flows[index]);
                let (place, result) = (state.place(), self.result_of(index, state));
                if let Some(place) = place {
                    place.retire(&self.lab.traffic.flows[index], self.engine.network());
                }
                self.flows[index] = FlowState::Retired(result);
            } else {
                self.running.push(index);
            }
        }
        self.retire_at = RETIRE_FROM.max(2 * self.running.len());
    }

    pub(super) fn result_of(&mut self, index: usize, state: FlowState) -> FlowResult {
        let (flow, now) = (&self.lab.traffic.flows[index], self.engine.now());
        let (place, end) = (state.place(), now.since(Time::ZERO));
        let (start, readings) = match state {
            FlowState::Retired(result) => return result,
            FlowState::Waiting if self.lab.traffic.tasks.holds(index) => (end, Default::default()),
            FlowState::Waiting => (flow.start, Default::default()),
            FlowState::Running(running) => {
                let last = running.place.read(flow, self.engine.network(), now);
                (
                    running.start,
                    [running.at_measure, running.at_stop, None].map(|it| it.unwrap_or(last)),
                )
            }
        };
        let path = trace_path(&self.lab.ways, flow, place, self.engine.network());
        FlowResult::new(&self.lab, (&Flow { start, ..flow.clone() }, &path), readings, end)
    }

    /// Of a retired flow, only what it delivered and when.
    pub(super) fn read_flow(&mut self, index: usize) -> FlowReading {
        let (flow, now) = (&self.lab.traffic.flows[index], self.engine.now());
        match &self.flows[index] {
            FlowState::Waiting => FlowReading::default(),
            FlowState::Running(running) => running.place.read(flow, self.engine.network(), now),
            FlowState::Retired(result) => FlowReading {
                delivered: result.delivered_bytes,
                finished_at: result.books.finished_at.map(|at| Time::ZERO + at),
                ..FlowReading::default()
            },
        }
    }

    /// Tells the tasks what has become of the flows that they wait for.
    pub(super) fn take_news(&mut self) {
        for host in self.engine.hosts_with_news() {
            if let Element::Host(host) = &mut self.engine.network().elements[host] {
                for flow in Vec::from_iter(host.take_news()) {
                    self.tell_of(flow);
                }
            }
        }
    }

    fn tell_of(&mut self, flow: usize) {
        // A flow of the plan before may have had a number that this one lacks.
        let Some(size) = self.lab.traffic.flows.get(flow).map(|flow| flow.size) else { return };
        let (reading, now) = (self.read_flow(flow), self.engine.now());
        if size == Some(reading.delivered) {
            self.agenda.tell(&self.lab.traffic.tasks, Cause::Arrived(flow as u32), now);
        }
        if reading.finished_at.is_some() {
            self.agenda.tell(&self.lab.traffic.tasks, Cause::Finished(flow as u32), now);
        }
    }

    pub(super) fn renew_terms(&mut self) {
        for &index in &self.running {
            if let Some(place) = self.flows[index].place() {
                let (flow, timeout) = (&self.lab.traffic.flows[index], self.lab.timeouts[index]);
                place.renew_terms(flow, timeout, self.engine.network());
            }
        }
    }

    /// Each QP of each flow that is sending.
    pub(super) fn read_senders(&mut self) -> Vec<(usize, Vec<SenderState>)> {
        let (mut all, now) = (Vec::new(), self.engine.now());
        for &index in &self.running {
            let (flow, network) = (&self.lab.traffic.flows[index], self.engine.network());
            if let FlowState::Running(running) = &self.flows[index]
                && running.at_stop.is_none()
                && running.place.read(flow, network, now).finished_at.is_none()
            {
                all.push((index, running.place.senders(flow, network, now)));
            }
        }
        all
    }

    pub(super) fn read_reads(&mut self) -> IndexMap<Arc<str>, Reads> {
        let mut all = IndexMap::<_, Reads>::new();
        let flows = self.lab.traffic.flows.iter().zip(&self.flows);
        for (flow, state) in flows.filter(|(flow, _)| matches!(flow.timing, Timing::Every(_))) {
            let reads = all.entry(Arc::clone(&flow.name)).or_default();
            if let Some(place) = state.place() {
                place.add_reads(flow, self.engine.network(), reads);
            }
        }
        all
    }
}
