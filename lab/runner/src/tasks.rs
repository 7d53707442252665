//! What waits for what. A task waits for some causes, then for a time, and then starts its flow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use weir_pipeline::units::{Duration, Time};
use weir_sim::flow::Flow;

/// Something that has happened to a task or a flow, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// The task's time has begun, and has passed.
    Begun(u32),
    Waited(u32),
    /// The task waits for only so many more causes.
    Counted {
        task: u32,
        missing: u32,
    },
    /// The flow's receiver has all of it, and its sender knows so.
    Arrived(u32),
    Finished(u32),
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Task {
    pub(crate) flow: Option<u32>,
    /// How many causes it waits for.
    pub(crate) needs: u32,
    pub(crate) delay: Duration,
    /// Tasks with the same one take their time one after another.
    pub(crate) cpu: Option<u32>,
}

#[derive(Default, PartialEq)]
pub(crate) struct Tasks {
    tasks: Vec<Task>,
    /// Each cause with a task that waits for it, in order.
    waits: Vec<(Cause, u32)>,
    cpus: u32,
    /// For each flow, whether a task starts it.
    held: Vec<bool>,
}

impl Tasks {
    pub(crate) fn add(&mut self, task: Task) -> u32 {
        self.tasks.push(task);
        self.tasks.len() as u32 - 1
    }

    pub(crate) fn add_cpu(&mut self) -> u32 {
        self.cpus += 1;
        self.cpus - 1
    }

    pub(crate) fn add_wait(&mut self, cause: Cause, task: u32) {
        self.waits.push((cause, task));
    }

    /// Likewise, and the task needs one more.
    pub(crate) fn add_need(&mut self, cause: Cause, task: u32) {
        self.add_wait(cause, task);
        self.tasks[task as usize].needs += 1;
    }

    /// Call it when all have been added.
    pub(crate) fn finish(&mut self, flows: usize) {
        self.waits.sort_unstable();
        self.held = vec![false; flows];
        for flow in self.tasks.iter().filter_map(|task| task.flow) {
            self.held[flow as usize] = true;
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(crate) fn holds(&self, flow: usize) -> bool {
        self.held[flow]
    }

    pub(crate) fn watches(&self, flow: usize) -> bool {
        [Cause::Arrived, Cause::Finished]
            .iter()
            .any(|cause| self.waiting_for(cause(flow as u32)).next().is_some())
    }

    /// The flow that this cause starts.
    pub(crate) fn flow_of(&self, cause: Cause) -> Option<usize> {
        let Cause::Waited(task) = cause else { return None };
        self.tasks[task as usize].flow.map(|flow| flow as usize)
    }

    fn waiting_for(&self, cause: Cause) -> impl Iterator<Item = u32> {
        let waits = &self.waits[self.waits.partition_point(|(own, _)| *own < cause)..];
        waits.iter().take_while(move |(own, _)| *own == cause).map(|&(_, task)| task)
    }

    /// When all would be over if each flow took its `length`, or the first task that never ends.
    pub(crate) fn rehearse(
        &self,
        flows: &[Flow],
        length: impl Fn(&Flow) -> Duration,
    ) -> Result<Duration, usize> {
        let (mut agenda, mut end) = (Agenda::new(self, Time::ZERO), Time::ZERO);
        let run = |agenda: &mut Agenda, flow: usize, start: Time| {
            for cause in [Cause::Arrived, Cause::Finished] {
                agenda.due.push(Reverse((start + length(&flows[flow]), cause(flow as u32))));
            }
        };
        for flow in (0..flows.len()).filter(|&flow| !self.holds(flow) && self.watches(flow)) {
            run(&mut agenda, flow, Time::ZERO + flows[flow].start);
        }
        while let Some(Reverse((at, cause))) = agenda.due.pop() {
            agenda.tell(self, cause, at);
            end = at;
            if let Some(flow) = self.flow_of(cause) {
                run(&mut agenda, flow, at);
            }
        }
        agenda.missing.iter().position(|&causes| causes > 0).map_or(Ok(end.since(Time::ZERO)), Err)
    }
}

/// How far the tasks of a run have come.
pub(crate) struct Agenda {
    /// For each task, the causes that it still needs.
    missing: Vec<u32>,
    cpus_free_at: Vec<Time>,
    due: BinaryHeap<Reverse<(Time, Cause)>>,
    /// For each flow, whether it has been said to have arrived, and to have finished.
    told: Vec<[bool; 2]>,
}

impl Agenda {
    pub(crate) fn new(tasks: &Tasks, now: Time) -> Self {
        let mut agenda = Self {
            missing: tasks.tasks.iter().map(|task| task.needs).collect(),
            cpus_free_at: vec![now; tasks.cpus as usize],
            due: BinaryHeap::new(),
            told: vec![[false; 2]; tasks.held.len()],
        };
        for (number, _) in (0..).zip(&tasks.tasks).filter(|(_, task)| task.needs == 0) {
            agenda.begin(tasks, number, now);
        }
        agenda
    }

    fn begin(&mut self, tasks: &Tasks, number: u32, now: Time) {
        let Task { delay, cpu, .. } = tasks.tasks[number as usize];
        let cpu = cpu.map(|cpu| &mut self.cpus_free_at[cpu as usize]);
        let start = cpu
            .map_or(now, |free_at| std::mem::replace(free_at, now.max(*free_at) + delay).max(now));
        self.announce(tasks, Cause::Begun(number), start);
        self.due.push(Reverse((start + delay, Cause::Waited(number))));
    }

    fn announce(&mut self, tasks: &Tasks, cause: Cause, at: Time) {
        if tasks.waiting_for(cause).next().is_some() {
            self.due.push(Reverse((at, cause)));
        }
    }

    /// What is told twice of a flow counts once.
    pub(crate) fn tell(&mut self, tasks: &Tasks, cause: Cause, now: Time) {
        let was_told = match cause {
            Cause::Arrived(flow) => std::mem::replace(&mut self.told[flow as usize][0], true),
            Cause::Finished(flow) => std::mem::replace(&mut self.told[flow as usize][1], true),
            _ => false,
        };
        for task in tasks.waiting_for(cause).filter(|_| !was_told) {
            self.missing[task as usize] -= 1;
            let missing = self.missing[task as usize];
            self.announce(tasks, Cause::Counted { task, missing }, now);
            if missing == 0 {
                self.begin(tasks, task, now);
            }
        }
    }

    pub(crate) fn next_at(&self) -> Option<Time> {
        self.due.peek().map(|&Reverse((at, _))| at)
    }

    /// Goes on to the next flow that is to start by `now`.
    pub(crate) fn next_flow(&mut self, tasks: &Tasks, now: Time) -> Option<usize> {
        while self.next_at()? <= now {
            let Reverse((_, cause)) = self.due.pop()?;
            self.tell(tasks, cause, now);
            if let Some(flow) = tasks.flow_of(cause) {
                return Some(flow);
            }
        }
        None
    }
}
