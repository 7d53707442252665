//! The dataplane's thread, and the two bounded rings by which jobs and answers cross to it.
//!
//! The dataplane takes no lock and never waits: it checks for a job between rounds of its poll
//! loop.

use std::any::Any;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

use ringbuf::traits::{Consumer, Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};
use weir_config::Failure;
use weir_pipeline::Switch;
use weir_pipeline::units::Time;
use weir_xdp::{RealTime, UmemFrame};

use crate::control_plane::Runner;

/// All that the dataplane's thread owns.
pub(super) struct Core {
    pub(super) switch: Switch<UmemFrame>,
    pub(super) driver: RealTime,
}

type Answer = Box<dyn Any + Send>;
type Job = Box<dyn FnOnce(&mut Core) -> Answer + Send>;

/// Callers on several threads take turns. Dropping the last clone stops the dataplane.
#[derive(Clone)]
pub(super) struct Channel(Arc<Mutex<Ends>>);

struct Ends {
    jobs: HeapProd<Job>,
    answers: HeapCons<Answer>,
    /// A byte signals a job or an answer. End of file means that the other thread has gone.
    wakeup: UnixStream,
    thread: Option<JoinHandle<()>>,
}

impl Channel {
    pub(super) fn start(core: Core) -> Result<Self, Failure> {
        // The caller waits for each answer, so one place in each ring is enough.
        let ((jobs, far_jobs), (far_answers, answers)) =
            (HeapRb::new(1).split(), HeapRb::new(1).split());
        let start = || {
            let (wakeup, far_wakeup) = UnixStream::pair()?;
            far_wakeup.set_nonblocking(true)?;
            let thread = std::thread::Builder::new().name("weir-dataplane".into());
            let thread = thread.spawn(move || forward(core, far_jobs, far_answers, far_wakeup))?;
            let ends = Ends { jobs, answers, wakeup, thread: Some(thread) };
            std::io::Result::Ok(Self(Mutex::new(ends).into()))
        };
        start().map_err(|cause| Failure::Machine(format!("cannot start the dataplane: {cause}")))
    }

    /// Runs `job` on the dataplane's thread, between two rounds of frames.
    pub(super) fn call<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Core) -> T + Send + 'static,
    ) -> Result<T, Failure> {
        let ends = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_sent = ends.jobs.try_push(Box::new(|core| Box::new(job(core)))).is_ok();
        let is_done = is_sent
            && ends.wakeup.write_all(&[0]).and_then(|()| ends.wakeup.read_exact(&mut [0])).is_ok();
        let answer =
            ends.answers.try_pop().filter(|_| is_done).and_then(|answer| answer.downcast().ok());
        answer
            .map(|answer| *answer)
            .ok_or_else(|| Failure::Run(weir_linux::Error::Stopped.to_string()))
    }

    pub(super) fn runner(&self) -> Runner {
        let channel = self.clone();
        Box::new(move |errand| {
            channel.call(|Core { switch, driver }| {
                let now = driver.now();
                errand(switch, driver.dataplane(0).pool(), now);
            })
        })
    }
}

impl Drop for Ends {
    fn drop(&mut self) {
        let _ = self.wakeup.shutdown(Shutdown::Both);
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn forward(
    mut core: Core,
    mut jobs: HeapCons<Job>,
    mut answers: HeapProd<Answer>,
    mut wakeup: UnixStream,
) {
    loop {
        let nodes = std::slice::from_mut(&mut core.switch);
        if let Err(error) = core.driver.run(nodes, Some(wakeup.as_fd()), Time::NEVER) {
            return log::error!("{error}");
        }
        if matches!(wakeup.read(&mut [0]), Ok(0)) {
            return;
        }
        if let Some(job) = jobs.try_pop() {
            core.driver.settle(0, &mut core.switch);
            let answer = job(&mut core);
            core.driver.settle(0, &mut core.switch);
            // Neither can fail for lack of room: the caller has consumed the previous answer and
            // byte.
            let _ = answers.try_push(answer);
            let _ = wakeup.write(&[0]);
        }
    }
}
