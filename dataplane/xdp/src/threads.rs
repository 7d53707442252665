//! How many threads move frames, and how the kernel schedules them.

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::time::Duration;

use rustix::thread::{CpuSet, sched_getaffinity};
use weir_linux::error::{Doing, Error};

#[derive(Clone, Debug)]
pub struct Threads {
    /// One for each thread, with its core if it is pinned. The first runs the nodes.
    pub cores: Vec<Option<usize>>,
    /// Whether to spin rather than sleep.
    pub busy_poll: bool,
    /// The `SCHED_FIFO` priority.
    pub realtime_priority: Option<u8>,
}

impl Threads {
    /// How long an idle TX worker spins before it sleeps.
    pub(crate) fn linger(&self) -> Duration {
        match (self.busy_poll, self.realtime_priority) {
            (true, _) => Duration::MAX,
            // The kernel throttles a real-time thread that is never idle.
            (false, Some(_)) => Duration::ZERO,
            (false, None) => Duration::from_micros(200),
        }
    }

    /// Checks that the cores and the priority can be had, by applying them to an idle thread.
    pub fn try_out(&self) -> Result<(), Error> {
        let (_end, wait) = std::sync::mpsc::channel::<()>();
        let idle =
            std::thread::Builder::new().spawn(move || wait.recv()).doing("start a thread")?;
        (0..self.cores.len()).try_for_each(|index| self.place(index, idle.as_pthread_t()))
    }

    /// Gives the running `thread` the core and priority of the one at `index`.
    pub(crate) fn place(&self, index: usize, thread: libc::pthread_t) -> Result<(), Error> {
        if let Some(core) = self.cores[index] {
            pin(thread, core)?;
        }
        if let Some(priority) = self.realtime_priority {
            prioritise(thread, priority)?;
        }
        Ok(())
    }
}

fn pin(thread: libc::pthread_t, core: usize) -> Result<(), Error> {
    // SAFETY: all zeros is the empty set, `CPU_SET` checks its index, and the thread is alive.
    let status = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(core, &mut set);
        libc::pthread_setaffinity_np(thread, size_of_val(&set), &set)
    };
    if status == 0 {
        return Ok(());
    }
    let process = rustix::process::getpid();
    let allowed = sched_getaffinity(Some(process)).doing("ask which cores there are")?;
    let allowed = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core));
    Err(Error::Unavailable(format!(
        "cannot use core {core} of `dataplane.cores`: {}; this process runs on {}",
        io::Error::from_raw_os_error(status),
        allowed.map(|core| core.to_string()).collect::<Vec<_>>().join(", ")
    )))
}

fn prioritise(thread: libc::pthread_t, priority: u8) -> Result<(), Error> {
    // SAFETY: the parameters are integers only, and the thread is alive.
    let status = unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = priority.into();
        libc::pthread_setschedparam(thread, libc::SCHED_FIFO, &parameters)
    };
    match status {
        0 => Ok(()),
        _ => Err(Error::Unavailable(format!(
            "cannot take `dataplane.realtime_priority`: {}; it needs CAP_SYS_NICE or `ulimit -r \
             {priority}`, and a control group that allows real-time threads",
            io::Error::from_raw_os_error(status)
        ))),
    }
}
