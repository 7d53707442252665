//! Moves a running lab over to another plan of the same network.

use std::collections::HashMap;
use std::sync::Arc;

use weir_config::Failure;
use weir_pipeline::counters::sample::Reading;
use weir_pipeline::units::{Duration, Time};
use weir_sim::flow::Flow;

use super::Engine;
use super::runner::{Action, Runner, schedule};
use crate::plan::Lab;
use crate::tasks::{Agenda, Tasks};

impl<E: Engine> Runner<Arc<Lab>, E> {
    /// Flows that both plans have go on, at their new rate. Returns the counters at that moment.
    pub(crate) fn change(&mut self, new: Arc<Lab>) -> Result<Reading, Failure> {
        let (now, before) = (self.engine.now(), self.read()?);
        if !new.traffic.tasks.is_empty() {
            self.engine.expect_news();
        }
        self.engine.apply(new.stage_at(now.since(Time::ZERO)))?;
        let old = std::mem::replace(&mut self.lab, new);
        let (was, is) = (&old.traffic, &self.lab.traffic);
        let has_same_flows = was.flows.len() == is.flows.len()
            && was.flows.iter().zip(&is.flows).all(|(old, new)| old.differs_only_in_rate(new));
        if !has_same_flows || was.tasks != is.tasks {
            self.match_flows(&old);
        }
        for &index in &self.running {
            if let Some(place) = self.flows[index].place() {
                place.set_rate(&self.lab.traffic.flows[index], self.engine.network());
            }
        }

        self.deliveries = None;
        self.renew_terms();

        let (flows, tasks, states) =
            (&self.lab.traffic.flows, &self.lab.traffic.tasks, &self.flows);
        self.schedule = schedule(&self.lab);
        self.schedule.retain(|&(at, action)| match action {
            Action::Start(index) if at <= now => {
                !states[index].has_started()
                    && (is_worth_a_late_start(&flows[index], now) || tasks.watches(index))
            }
            _ => at > now,
        });
        let is_start = |entry: &&(Time, Action)| matches!(entry.1, Action::Start(_));
        self.unstarted = self.schedule.iter().filter(is_start).count();
        self.catch_up()?;
        Ok(before)
    }

    /// Keeps the flows that `old` had too, and stops its others. Whatever waits, or is waited for,
    /// starts again.
    fn match_flows(&mut self, old: &Lab) {
        let (was, is) = (&old.traffic, &self.lab.traffic);
        let is_free = |tasks: &Tasks, flow| !tasks.holds(flow) && !tasks.watches(flow);
        let mut states = std::mem::take(&mut self.flows);
        let started =
            (0..states.len()).filter(|&at| states[at].has_started() && is_free(&was.tasks, at));
        let mut started: HashMap<_, _> = started.map(|at| (identity(&was.flows[at]), at)).collect();
        for (index, flow) in is.flows.iter().enumerate() {
            let same = started.remove(&identity(flow));
            let same = same.filter(|&at| {
                was.flows[at].differs_only_in_rate(flow) && is_free(&is.tasks, index)
            });
            self.flows.push(same.map(|at| std::mem::take(&mut states[at])).unwrap_or_default());
        }
        for (flow, state) in was.flows.iter().zip(states) {
            if let Some(place) = state.place() {
                place.stop(flow, self.engine.network());
            }
        }
        self.running =
            (0..self.flows.len()).filter(|&at| self.flows[at].place().is_some()).collect();
        self.agenda = Agenda::new(&is.tasks, self.engine.now());
    }
}

fn identity(flow: &Flow) -> (&str, usize, usize, u64) {
    (&flow.name, flow.from, flow.to, flow.start.0)
}

/// Not the random arrivals of the past, which would all come at once.
fn is_worth_a_late_start(flow: &Flow, now: Time) -> bool {
    (flow.size.is_none() || flow.start == Duration::ZERO)
        && flow.stop.is_none_or(|stop| Time::ZERO + stop > now)
}
