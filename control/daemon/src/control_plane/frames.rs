//! Carries frames between the pipeline and the TAPs.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use weir_config::Failure;
use weir_pipeline::counters::DropReason;
use weir_pipeline::kernel::{Kernel, Trap};
use weir_pipeline::settings::MTUS;
use weir_pipeline::wire::{ethernet, ip};

use super::{Bell, Interface, Shared};

/// The frames of one kind that may wait for the kernel.
const TRAP_QUEUE: usize = 2048;
const QUESTIONS: usize = 4096;
/// The frames that are taken from one TAP at a time.
const BATCH: usize = 32;
/// How soon a frame that its port had no room for is offered again.
const RETRY: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000 };
const STOP_CHECK: Duration = Duration::from_millis(50);
/// For how long the kernel's word on an address is believed.
const BELIEF: Duration = Duration::from_millis(100);

type Waiting = Arc<[AtomicUsize; Trap::COUNT]>;

/// The pipeline's end.
pub(super) struct Calls {
    frames: SyncSender<(u16, Trap, Box<[u8]>)>,
    waiting: Waiting,
    questions: SyncSender<(u16, IpAddr)>,
    follower: Arc<Bell>,
}

/// The frames on their way to the kernel.
pub(super) struct Trapped {
    frames: Receiver<(u16, Trap, Box<[u8]>)>,
    waiting: Waiting,
}

impl Calls {
    pub(super) fn new(follower: Arc<Bell>) -> (Self, Trapped, Receiver<(u16, IpAddr)>) {
        let (frames, trapped) = sync_channel(TRAP_QUEUE * Trap::COUNT);
        let ((questions, asked), waiting) = (sync_channel(QUESTIONS), Waiting::default());
        let trapped = Trapped { frames: trapped, waiting: Arc::clone(&waiting) };
        (Self { frames, waiting, questions, follower }, trapped, asked)
    }
}

impl Kernel for Calls {
    fn deliver(&mut self, domain: u16, trap: Trap, frame: &[u8]) -> bool {
        let waiting = &self.waiting[trap as usize];
        if waiting.load(Ordering::Relaxed) >= TRAP_QUEUE {
            return false;
        }
        waiting.fetch_add(1, Ordering::Relaxed);
        self.frames.try_send((domain, trap, frame.into())).is_ok()
    }

    /// A question that finds no room is asked again by the next frames.
    fn resolve(&mut self, domain: u16, address: IpAddr) {
        let _ = self.questions.try_send((domain, address));
        self.follower.ring();
    }

    fn links_changed(&mut self) {
        self.follower.ring();
    }
}

impl Trapped {
    pub(super) fn deliver(self, shared: &Shared) -> Result<(), Failure> {
        while !shared.is_stopping() {
            let (domain, trap, frame) = match self.frames.recv_timeout(STOP_CHECK) {
                Ok(trapped) => trapped,
                Err(RecvTimeoutError::Timeout) => continue,
                Err(RecvTimeoutError::Disconnected) => break,
            };
            self.waiting[trap as usize].fetch_sub(1, Ordering::Relaxed);
            if let Some(interface) = shared.interfaces().iter().find(|it| it.domain == domain) {
                interface.tap.write(&frame);
            }
        }
        Ok(())
    }
}

/// One TAP's frames that the pipeline has yet to take, each with whether the kernel made it.
type Backlog = VecDeque<(Box<[u8]>, bool)>;

/// Sends on what the kernel writes to the TAPs. One whose port is busy is not read, so the kernel
/// queues its frames.
pub(super) fn send_on(shared: &Shared) -> Result<(), Failure> {
    let (mut backlogs, mut sources) = (HashMap::<u16, Backlog>::new(), Sources::default());
    let (mut interfaces, mut buffer) = (Vec::new(), vec![0; 2 * *MTUS.end() as usize]);
    while !shared.is_stopping() {
        let is_idle = |it: &&Interface| !backlogs.contains_key(&it.domain);
        let idle: Vec<_> = interfaces.iter().filter(is_idle).cloned().collect();
        let mut polled: Vec<_> =
            idle.iter().map(|it| PollFd::new(&*it.tap, PollFlags::IN)).collect();
        polled.push(PollFd::new(&shared.wake_reader.0, PollFlags::IN));
        let _ = poll(&mut polled, (!backlogs.is_empty()).then_some(&RETRY));

        for (Interface { domain, tap, .. }, _) in
            idle.iter().zip(&polled).filter(|(_, it)| !it.revents().is_empty())
        {
            for _ in 0..BATCH {
                match tap.read(&mut buffer).map(|length| &buffer[..length]) {
                    Ok(frame) => backlogs
                        .entry(*domain)
                        .or_default()
                        .push_back((frame.into(), sources.is_own(frame))),
                    Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                    Err(_) => {
                        interfaces.retain(|it| it.domain != *domain);
                        let is_wanted =
                            shared.interfaces().iter().any(|it| Arc::ptr_eq(&it.tap, tap));
                        shared.has_lost_tap.fetch_or(is_wanted, Ordering::AcqRel);
                        break;
                    }
                }
            }
        }
        if polled.last().is_some_and(|bell| !bell.revents().is_empty()) {
            shared.wake_reader.clear();
            interfaces = shared.interfaces().to_vec();
        }
        if !backlogs.is_empty() {
            backlogs = offer(shared, backlogs)?;
        }
    }
    Ok(())
}

/// Returns what the pipeline had no room for.
fn offer(
    shared: &Shared,
    mut backlogs: HashMap<u16, Backlog>,
) -> Result<HashMap<u16, Backlog>, Failure> {
    shared.call(move |switch, pool, now| {
        for (&domain, frames) in &mut backlogs {
            while let Some((frame, is_own)) = frames.front() {
                if !is_own {
                    switch.refuse_from_kernel(domain, DropReason::KernelForwarded);
                } else if !switch.send_from_kernel(pool, domain, frame, now) {
                    break;
                }
                frames.pop_front();
            }
        }
        backlogs.retain(|_, frames| !frames.is_empty());
        backlogs
    })
}

/// Tells the frames that the kernel made from those that it would forward round the pipeline.
#[derive(Default)]
struct Sources {
    known: HashMap<IpAddr, bool>,
    since: Option<Instant>,
}

impl Sources {
    /// The copy of the kernel's tables may lag behind a new address, so this asks the kernel.
    fn is_own(&mut self, frame: &[u8]) -> bool {
        let Some((source, _)) = ip::Header::find(frame).map(|ip| ip.addresses(frame)) else {
            return true;
        };
        let is_for_link =
            ethernet::Header::parse(frame).is_some_and(|header| header.destination.is_group());
        if is_for_link || matches!(source, IpAddr::V6(source) if source.is_unicast_link_local()) {
            return true;
        }
        if self.since.is_none_or(|since| since.elapsed() > BELIEF) {
            *self = Self { known: HashMap::new(), since: Some(Instant::now()) };
        }
        let is_foreign = |cause: io::Error| cause.kind() == io::ErrorKind::AddrNotAvailable;
        *self
            .known
            .entry(source)
            .or_insert_with(|| !UdpSocket::bind((source, 0)).is_err_and(is_foreign))
    }
}
