//! Carries frames between the pipeline and the TAPs.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};
use weir_config::Failure;
use weir_linux::stack::Tap;
use weir_pipeline::counters::DropReason;
use weir_pipeline::kernel::{Kernel, Trap};
use weir_pipeline::settings::MTUS;
use weir_pipeline::wire::{ethernet, ip};

use super::{Bell, Interface, Shared};

/// The frames of one kind that may wait for the kernel.
const TRAP_QUEUE: usize = 2048;
const QUESTIONS: usize = 4096;
/// The frames that are taken from one TAP at a time.
const BATCH: usize = 64;
/// Half of what a TAP's queue holds, in batches.
const LONG_RUN: usize = 8;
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

/// Sends on what the kernel writes to the TAPs. It never leaves a frame there, where a hello would
/// wait behind it.
pub(super) fn send_on(shared: &Shared) -> Result<(), Failure> {
    let (mut sources, mut buffer) = (Sources::default(), vec![0; 2 * *MTUS.end() as usize]);
    let (mut interfaces, mut backlogs) = (Vec::<Interface>::new(), HashMap::<u32, Backlog>::new());
    while !shared.is_stopping() {
        let taps = interfaces.iter().map(|it| PollFd::new(&*it.tap, PollFlags::IN));
        let mut polled: Vec<_> =
            taps.chain([PollFd::new(&shared.wake_reader.0, PollFlags::IN)]).collect();
        let _ = poll(&mut polled, None);
        let mut is_ready =
            Vec::from_iter(polled.iter().map(|it| !it.revents().is_empty())).into_iter();

        let (mut frames, mut overflows) = (Vec::<(u16, Box<[u8]>, bool)>::new(), Vec::new());
        interfaces.retain(|Interface { domain, tap, .. }| {
            let (backlog, most) = (backlogs.entry(tap.index).or_default(), frames.len() + BATCH);
            while is_ready.as_slice()[0] && frames.len() < most {
                match tap.read(&mut buffer).map(|length| &buffer[..length]) {
                    Ok(frame) => frames.push((*domain, frame.into(), sources.is_own(frame))),
                    Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => break,
                    Err(_) => {
                        shared.needs_repair.store(true, Ordering::Release);
                        is_ready.next();
                        return false;
                    }
                }
            }
            overflows.extend(backlog.note(frames.len() == most, tap).map(|lost| (*domain, lost)));
            is_ready.next();
            true
        });
        if is_ready.next() == Some(true) {
            shared.wake_reader.clear();
            interfaces = shared.interfaces().to_vec();
        }
        shared.call(move |switch, pool, now| {
            for (domain, frame, is_own) in &frames {
                match is_own {
                    true => switch.send_from_kernel(pool, *domain, frame, now),
                    false => switch.refuse_from_kernel(*domain, DropReason::KernelForwarded, 1),
                }
            }
            for &(domain, lost) in &overflows {
                switch.refuse_from_kernel(domain, DropReason::CpuQueueFull, lost);
            }
            // They are freed on this thread.
            frames
        })?;
    }
    Ok(())
}

/// Finds what a TAP has dropped because its queue was full, which shows only in its statistics.
#[derive(Default)]
struct Backlog {
    full_batches: usize,
    dropped: u64,
}

impl Backlog {
    /// Only a long run of full batches can have come from a full queue, so only that costs a look.
    fn note(&mut self, is_full: bool, tap: &Tap) -> Option<u64> {
        let run = std::mem::take(&mut self.full_batches);
        self.full_batches = if is_full { run + 1 } else { 0 };
        let is_due = run >= LONG_RUN && (!is_full || run.is_multiple_of(LONG_RUN));
        let dropped = is_due.then(|| tap.link())??.drops.tx;
        Some(dropped.saturating_sub(std::mem::replace(&mut self.dropped, dropped)))
    }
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
