//! The two cores that the benchmarks use, and the time spent on them.

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// `/proc/stat` counts in hundredths of a second on every architecture.
const TICK: f64 = 0.01;

pub(crate) fn allowed() -> Vec<usize> {
    let set = sched_getaffinity(Some(rustix::process::getpid())).unwrap();
    (0..CpuSet::MAX_CPU).filter(|&core| set.is_set(core)).collect()
}

/// The forwarder's core.
pub(crate) fn near() -> usize {
    allowed().pop().unwrap()
}

/// The core of the generator, or of a second thread.
pub(crate) fn far() -> usize {
    allowed().into_iter().nth_back(1).unwrap()
}

/// Pins `work` to that core, along with any process that it starts.
pub(crate) fn on<T: Send>(core: usize, work: impl FnOnce() -> T + Send) -> T {
    let mut set = CpuSet::new();
    set.set(core);
    let pinned = || sched_setaffinity(None, &set).map(|()| work());
    std::thread::scope(|scope| scope.spawn(pinned).join().unwrap().unwrap())
}

/// The seconds for which the core has been idle, which the kernel measures and does not sample.
pub(crate) fn idle_seconds(core: usize) -> f64 {
    let table = std::fs::read_to_string("/proc/stat").unwrap();
    let row = table.lines().find_map(|line| line.strip_prefix(&format!("cpu{core} "))).unwrap();
    row.split(' ').skip(3).take(2).map(|ticks| ticks.parse::<f64>().unwrap() * TICK).sum()
}

/// The seconds that the process's threads have run, of those whose name starts with `prefix`.
pub(crate) fn run_seconds(process: u32, prefix: &str) -> f64 {
    let tasks = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let nanos = tasks.filter_map(|task| {
        let read = |name| std::fs::read_to_string(task.path().join(name)).ok();
        read("comm").filter(|name| name.starts_with(prefix))?;
        read("schedstat")?.split(' ').next()?.parse::<f64>().ok()
    });
    nanos.sum::<f64>() / 1e9
}
