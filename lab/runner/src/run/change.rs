//! Moves a running lab over to another plan of the same network.

use std::collections::HashMap;
use std::sync::Arc;

use weir_config::Failure;
use weir_pipeline::counters::sample::Reading;
use weir_pipeline::units::{Duration, Time};
use weir_sim::flow::Flow;

use super::Engine;
use super::runner::{Action, FlowState, Runner, schedule};
use crate::plan::Lab;

impl<E: Engine> Runner<Arc<Lab>, E> {
    /// Flows that both plans have go on, at their new rate. Returns the counters at that moment.
    pub(crate) fn change(&mut self, new: Arc<Lab>) -> Result<Reading, Failure> {
        let (now, before) = (self.engine.now(), self.read()?);
        self.engine.apply(new.stage_at(now.since(Time::ZERO)))?;
        let old = std::mem::replace(&mut self.lab, new);
        let old_states = std::mem::take(&mut self.flows);
        let running =
            old.traffic.flows.iter().zip(old_states).filter(|(_, state)| state.place.is_some());
        let mut running: HashMap<_, _> =
            running.map(|(flow, state)| (identity(flow), (flow, state))).collect();

        for flow in &self.lab.traffic.flows {
            let is_kept =
                running.get(&identity(flow)).is_some_and(|(old, _)| old.differs_only_in_rate(flow));
            let kept = is_kept.then(|| running.remove(&identity(flow))).flatten();
            let state = kept.map_or_else(FlowState::default, |(_, state)| state);
            if let Some(place) = state.place {
                place.set_rate(flow, self.engine.network());
            }
            self.flows.push(state);
        }
        for (flow, state) in running.into_values() {
            if let Some(place) = state.place {
                place.stop(flow, self.engine.network());
            }
        }

        self.deliveries = None;
        self.renew_terms();

        let (flows, states) = (&self.lab.traffic.flows, &self.flows);
        self.schedule = schedule(&self.lab);
        self.schedule.retain(|&(at, action)| match action {
            Action::Start(index) if at <= now => {
                states[index].place.is_none() && is_worth_a_late_start(&flows[index], now)
            }
            _ => at > now,
        });
        let is_start = |entry: &&(Time, Action)| matches!(entry.1, Action::Start(_));
        self.unstarted = self.schedule.iter().filter(is_start).count();
        self.catch_up()?;
        Ok(before)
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
