//! Keeps a lab within the memory that the machine, its cgroup and its `ulimit` allow.

use sysinfo::{Process, ProcessRefreshKind, ProcessesToUpdate, System};
use weir_pipeline::units::Bytes;

/// What a run takes for each end of a link and each QP, before any frame is queued.
const RUN: [u64; 2] = [12_000, 1_200];
/// What its results take for each.
const RESULTS: [u64; 2] = [3_000, 800];
/// What a run can grow by between two looks.
const MARGIN: u64 = 200_000_000;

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
        if needed < MARGIN || has_room(needed) {
            return Ok(());
        }
        Err(format!(
            "with {} links and {} QPs this lab needs about {} of memory, which it cannot have here",
            self.cables / 2,
            self.queue_pairs,
            Bytes(needed)
        ))
    }

    /// Whether a run can go on, and still make its results.
    pub(crate) fn can_grow(self) -> bool {
        has_room(self.cost(RESULTS) + MARGIN)
    }
}

fn has_room(bytes: u64) -> bool {
    // Untouched pages cost nothing, and only a limit on the address space refuses them.
    let mut trial = Vec::<u8>::new();
    let is_granted = trial.try_reserve_exact(bytes as usize).is_ok();
    std::hint::black_box(trial);
    is_granted && available().is_none_or(|available| bytes <= available)
}

fn available() -> Option<u64> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let nothing = ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, nothing);
    // A cgroup's page cache would give way, so only what is resident counts.
    let cgroup = system.process(own).and_then(Process::cgroup_limits);
    let in_cgroup = cgroup.map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    Some(system.available_memory().min(in_cgroup))
}
