//! Lossless load for a [`Rig`]: senders that obey PFC and number their frames, and their receiver.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use crate::rig::Rig;
use crate::support::frames::{LOSSLESS, mac, quanta, udp};
use crate::support::{RawSocket, wait_until};

/// Slow enough for a test to keep to, with a `reaction` that outlasts a busy machine's stalls.
pub(crate) const SENDER: &str = "speed: 20M, reaction: 1s";
const QUANTUM: Duration = Duration::from_nanos(25_600);
const NUMBER: std::ops::Range<usize> = 42..46;

#[derive(Default)]
struct Flow {
    sent: AtomicU32,
    received: AtomicU32,
    /// One more than the highest number received.
    reached: AtomicU32,
}

/// Threads that end when this is dropped.
#[derive(Default)]
struct Threads {
    is_done: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Threads {
    fn repeat(&mut self, mut step: impl FnMut() + Send + 'static) {
        let is_done = self.is_done.clone();
        self.threads.push(std::thread::spawn(move || {
            while !is_done.load(Relaxed) {
                step();
            }
        }));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.is_done.store(true, Relaxed);
        let failures = self.threads.drain(..).filter_map(|thread| thread.join().err()).count();
        assert!(failures == 0 || std::thread::panicking(), "the load failed");
    }
}

pub(crate) struct Load {
    flows: Vec<(usize, Arc<Flow>)>,
    senders: Threads,
    receiver: Threads,
}

impl Load {
    pub(crate) fn start(rig: &Rig, from: &[usize], to: usize) -> Self {
        Self::over(|host| rig.host(host).duplicate(), from, to)
    }

    pub(crate) fn over(socket_of: impl Fn(usize) -> RawSocket, from: &[usize], to: usize) -> Self {
        Self::timed(socket_of, from, to, QUANTUM)
    }

    /// `quantum` is that of the senders' links. The receiver fails the test if a frame comes twice
    /// or out of order.
    pub(crate) fn timed(
        socket_of: impl Fn(usize) -> RawSocket,
        from: &[usize],
        to: usize,
        quantum: Duration,
    ) -> Self {
        let flows: Vec<_> = from.iter().map(|&host| (host, Arc::<Flow>::default())).collect();
        let (mut senders, mut receiver) = (Threads::default(), Threads::default());
        for (host, flow) in flows.clone() {
            senders.repeat(sender(socket_of(host), udp(host, to, LOSSLESS, 1000), flow, quantum));
        }
        let (socket, watched) = (socket_of(to), flows.clone());
        receiver.repeat(move || {
            let Some((frame, _)) = socket.receive_within(Duration::from_millis(20)) else { return };
            for (_, flow) in watched.iter().filter(|(host, _)| frame[6..12] == mac(*host)) {
                let number = u32::from_be_bytes(frame[NUMBER].try_into().unwrap());
                flow.received.fetch_add(1, Relaxed);
                assert!(flow.reached.swap(number + 1, Relaxed) <= number, "out of order");
            }
        });
        let load = Self { flows, senders, receiver };
        load.await_progress();
        load
    }

    /// Waits until a frame sent after this call has arrived from each sender.
    pub(crate) fn await_progress(&self) {
        let goals: Vec<_> =
            self.flows.iter().map(|(_, flow)| flow.sent.load(Relaxed) + 50).collect();
        for ((_, flow), goal) in self.flows.iter().zip(goals) {
            wait_until("the load gets through", || flow.reached.load(Relaxed) >= goal);
        }
    }

    /// Returns how many frames never arrived.
    pub(crate) fn finish(self) -> u64 {
        self.await_progress();
        drop(self.senders);
        for (_, flow) in &self.flows {
            wait_until("the last frame comes", || {
                flow.reached.load(Relaxed) == flow.sent.load(Relaxed)
            });
        }
        drop(self.receiver);
        let lost = |flow: &Flow| u64::from(flow.sent.load(Relaxed) - flow.received.load(Relaxed));
        self.flows.iter().map(|(_, flow)| lost(flow)).sum()
    }
}

fn sender(
    socket: RawSocket,
    mut frame: Vec<u8>,
    flow: Arc<Flow>,
    quantum: Duration,
) -> impl FnMut() {
    let mut paused_until = Instant::now();
    move || {
        if let Some(quanta) = socket.drain().iter().filter_map(|frame| quanta(frame, 3)).next_back()
        {
            paused_until = Instant::now() + quantum * quanta.into();
        }
        if paused_until <= Instant::now() {
            frame[NUMBER].copy_from_slice(&flow.sent.fetch_add(1, Relaxed).to_be_bytes());
            socket.send(&frame);
        }
        std::thread::sleep(Duration::from_micros(420));
    }
}
