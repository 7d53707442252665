//! Keeps a lab within the memory that the machine, its cgroup and its `ulimit` allow.

use std::time::{Duration, Instant};

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};
use weir_pipeline::units::Bytes;

/// What a run takes for each end of a link and each QP, before any frame is queued.
const RUN: [u64; 2] = [12_000, 500];
/// What its results take for each.
const RESULTS: [u64; 2] = [3_000, 200];
/// The most that a run grows by in a millisecond.
const GROWTH: u64 = 4_000_000;
/// How long a run may go without a look at its memory, if there is room for that.
const LOOKS_MS: [u64; 3] = [200, 30, 5];

/// The parts of a lab that its memory grows with.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) cables: usize,
    pub(crate) queue_pairs: usize,
}

impl Size {
    fn cost(self, [cable, queue_pair]: [u64; 2]) -> u64 {
        self.cables as u64 * cable + self.queue_pairs as u64 * queue_pair
    }

    /// Refuses a lab that could not even start.
    pub(crate) fn check(self) -> Result<(), String> {
        let needed = self.cost(RUN) + self.cost(RESULTS);
        if needed < GROWTH || Usage::read().unwrap_or_default().has_room(needed, 0) {
            return Ok(());
        }
        Err(format!(
            "with {} links and {} QPs this lab needs about {} of memory, which it cannot have here",
            self.cables / 2,
            self.queue_pairs,
            Bytes(needed)
        ))
    }
}

/// Looks at a run's memory now and then.
pub(crate) struct Watch {
    look_at: Instant,
    resident_at_first: Option<u64>,
}

impl Watch {
    /// A very short run never looks.
    pub(crate) fn new() -> Self {
        let look_at = Instant::now() + Duration::from_millis(LOOKS_MS[2]);
        Self { look_at, resident_at_first: None }
    }

    /// Whether the run can go on to the next look, and still make its results.
    pub(crate) fn can_grow(&mut self, size: Size, now: Instant) -> bool {
        if now < self.look_at {
            return true;
        }
        let usage = Usage::read().unwrap_or_default();
        // What has grown in the run may be one table, which is about to double.
        let grown =
            usage.resident.saturating_sub(*self.resident_at_first.get_or_insert(usage.resident));
        let fits = |millis: &u64| usage.has_room(size.cost(RESULTS) + millis * GROWTH, grown);
        let time = LOOKS_MS.into_iter().find(fits).map(Duration::from_millis);
        self.look_at = Instant::now() + time.unwrap_or_default();
        time.is_some()
    }
}

#[derive(Default)]
struct Usage {
    resident: u64,
    available: Option<u64>,
}

impl Usage {
    fn read() -> Option<Self> {
        let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
        system.refresh_memory();
        let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, memory);
        let process = system.process(own)?;
        // A cgroup's page cache would give way, so only what is resident counts.
        let in_cgroup = process
            .cgroup_limits()
            .map_or(u64::MAX, |limits| limits.total_memory.saturating_sub(limits.rss));
        Some(Self {
            resident: process.memory(),
            available: Some(system.available_memory().min(in_cgroup)),
        })
    }

    /// `untouched` pages cost nothing, and only a limit on the address space refuses them.
    fn has_room(&self, bytes: u64, untouched: u64) -> bool {
        let mut trial = Vec::<u8>::new();
        let is_granted = trial.try_reserve_exact((bytes + untouched) as usize).is_ok();
        std::hint::black_box(trial);
        is_granted && self.available.is_none_or(|available| bytes <= available)
    }
}
