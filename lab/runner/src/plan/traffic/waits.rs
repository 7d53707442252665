//! Makes entries wait for those that their `after` names, and refuses what could never start.

use std::ops::Range;

use weir_config::yaml::{Error, Node, unknown_name};
use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_sim::flow::{Flow, FlowKind};
use weir_sim::setup::Setup;

use super::Traffic;
use crate::file::{LabFile, TrafficFile};
use crate::tasks::{Cause, Task, Tasks};

/// What one entry has added.
struct Part {
    flows: Range<usize>,
    tasks: Range<usize>,
    /// The task that waits for its `after`.
    gate: Option<u32>,
}

#[derive(Default)]
pub(super) struct Waits {
    entries: Vec<Part>,
    /// For each task, the line of its row or else 0.
    lines: Vec<u32>,
}

impl Waits {
    pub(super) fn begin_entry(&mut self, keys: &TrafficFile, traffic: &mut Traffic) {
        let (flows, tasks) = (traffic.flows.len(), self.lines.len());
        self.entries.push(Part { flows: flows..flows, tasks: tasks..tasks, gate: None });
        let gate =
            (!keys.after.is_empty()).then(|| self.add(Task::default(), 0, &mut traffic.tasks));
        let last = self.entries.len() - 1;
        self.entries[last].gate = gate;
    }

    /// A task that waits for nothing else waits for its entry's gate.
    pub(super) fn add(&mut self, task: Task, line: usize, tasks: &mut Tasks) -> u32 {
        let gate = self.entries.last().and_then(|entry| entry.gate).filter(|_| task.needs == 0);
        let number = tasks.add(Task { needs: task.needs.max(gate.is_some().into()), ..task });
        if let Some(gate) = gate {
            tasks.add_wait(Cause::Waited(gate), number);
        }
        self.lines.push(line as u32);
        number
    }

    pub(super) fn end_entry(&mut self, traffic: &mut Traffic) {
        let last = self.entries.len() - 1;
        let Part { ref flows, gate, .. } = self.entries[last];
        let flows = flows.start..traffic.flows.len();
        // A table with waits of its own has a task for each flow already.
        if gate.is_some_and(|gate| gate as usize + 1 == self.lines.len()) {
            for flow in flows.clone() {
                let (flow, delay) = (Some(flow as u32), traffic.flows[flow].start);
                self.add(Task { flow, delay, ..Task::default() }, 0, &mut traffic.tasks);
            }
        }
        (self.entries[last].flows, self.entries[last].tasks.end) = (flows, self.lines.len());
    }

    pub(super) fn link(
        self,
        traffic: &mut Traffic,
        setup: &Setup,
        tree: &Node,
        file: &LabFile,
    ) -> Result<(), Error> {
        for ((name, keys), part) in file.traffic.iter().zip(&self.entries) {
            let Some(gate) = part.gate else { continue };
            let fail = |message| tree.error(&["traffic", name, "after"], message);
            for other in &keys.after {
                let names = file.traffic.keys().map(String::as_str);
                let (place, _, own) = file
                    .traffic
                    .get_full(other)
                    .ok_or_else(|| fail(unknown_name("traffic", other, names)))?;
                let Part { flows, tasks, .. } = &self.entries[place];
                if own.run.is_some() || !traffic.flows[flows.clone()].iter().all(ends_by_itself) {
                    return Err(fail(format!(
                        "`{other}` can be waited for only if it is RoCE flows with a `size` and no `stop`"
                    )));
                }
                let finished = flows.clone().map(|flow| Cause::Finished(flow as u32));
                for cause in finished.chain(tasks.clone().map(|task| Cause::Waited(task as u32))) {
                    traffic.tasks.add_need(cause, gate);
                }
            }
        }
        traffic.tasks.finish(traffic.flows.len());
        let slowest = setup.links.iter().map(|link| link.speed).min().unwrap_or(Rate::GIGABIT);
        let longest = setup.links.iter().map(|link| link.delay).max().unwrap_or_default();
        let length = |flow: &Flow| {
            let rate = flow.rate.map_or(slowest, |rate| rate.min(slowest));
            let sending = rate.time_for(Bytes(flow.size.unwrap_or(0)));
            sending + flow.least_wait() + Duration(4 * longest.0) + slowest.time_for(Bytes(256))
        };
        let end = traffic.tasks.rehearse(&traffic.flows, length);
        traffic.tasks_end = end.map_err(|task| {
            let entry = self.entries.partition_point(|part| part.tasks.end <= task);
            let name = file.traffic.get_index(entry).map_or("", |(name, _)| name);
            let cause = "can never start, since what it waits for waits in a circle";
            match self.lines[task] {
                0 => tree.error(&["traffic", name, "after"], format!("this {cause}")),
                line => tree.error(&["traffic", name, "flows"], format!("row {line} {cause}")),
            }
        })?;
        Ok(())
    }
}

fn ends_by_itself(flow: &Flow) -> bool {
    matches!(flow.kind, FlowKind::Roce { .. }) && flow.size.is_some() && flow.stop.is_none()
}
