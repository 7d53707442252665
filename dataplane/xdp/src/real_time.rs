//! The poll loop: drives nodes by the wall clock, and sleeps when there is nothing to do.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::thread::JoinHandleExt;

use weir_linux::error::{Doing, Error};
use weir_pipeline::units::{Duration, PortId, Time};
use weir_pipeline::{FramePool, Node, Room};

use crate::clock::Clock;
use crate::cut_through::CutThrough;
use crate::dataplane::{Dataplane, Spent, Step};
use crate::rings::UmemPool;
use crate::threads::Threads;
use crate::tx_workers::TxWorkers;

/// Frames sent on one port before the rings are read again, which bounds how late a pause is seen.
const TX_BUDGET: usize = 64;
/// How soon to look again at a device that has not finished sending.
const TX_RETRY: Duration = Duration::from_micros(50);
/// How often the caller's descriptor is polled while the loop is too busy to sleep.
const CHECK_WAKE_EVERY: Duration = Duration::from_millis(2);

/// One node's dataplane, and which of its links the node has been told are up.
struct Slot {
    dataplane: Dataplane,
    is_up: Vec<bool>,
    cut_through: Option<CutThrough>,
}

/// Runs one node for each dataplane, all on the calling thread.
pub struct RealTime {
    /// Declared first, so that the workers are joined before the rings are dropped.
    tx_workers: TxWorkers,
    is_busy_polling: bool,
    slots: Vec<Slot>,
    /// The caller's descriptor, and then the sockets.
    polled: Vec<libc::pollfd>,
    /// Receiving costs less than sending, so a round receives far more than it can send. A backlog
    /// then builds in the buffer, where PFC answers it, and not in the rings.
    rx_budget: usize,
    clock: Clock,
}

impl RealTime {
    pub fn new(dataplanes: Vec<Dataplane>) -> Self {
        let clock = Clock::start();
        let slots = dataplanes.into_iter().map(|mut dataplane| {
            let arrays = dataplane.arrays.take();
            let cut_through = arrays.map(|arrays| CutThrough::new(arrays, clock));
            Slot { dataplane, is_up: Vec::new(), cut_through }
        });
        let mut driver = Self {
            tx_workers: TxWorkers::default(),
            is_busy_polling: false,
            slots: slots.collect(),
            polled: Vec::new(),
            rx_budget: 0,
            clock,
        };
        driver.rebuild_poll_set();
        driver
    }

    /// Starts the TX workers, and sets every thread's core and priority. Call it once, on the
    /// thread that is to [`Self::run`].
    pub fn start_threads(&mut self, threads: &Threads) -> Result<(), Error> {
        for index in 1..threads.cores.len() {
            let worker = self.tx_workers.spawn(threads.linger()).doing("start a thread")?;
            threads.place(index, worker.as_pthread_t())?;
        }
        // SAFETY: it takes no arguments and cannot fail.
        threads.place(0, unsafe { libc::pthread_self() })?;
        self.is_busy_polling = threads.busy_poll;
        Ok(())
    }

    /// Call it whenever ports or sockets have changed.
    fn rebuild_poll_set(&mut self) {
        for slot in &mut self.slots {
            slot.is_up.resize(slot.dataplane.port_count(), true);
            if let Some(cut_through) = &mut slot.cut_through {
                cut_through.grow(slot.is_up.len());
            }
        }
        self.rx_budget =
            4 * TX_BUDGET * self.slots.iter().map(|slot| slot.is_up.len()).sum::<usize>();
        let sockets = self.slots.iter().flat_map(|slot| slot.dataplane.sockets());
        let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        self.polled = [-1].into_iter().chain(sockets.map(|fd| fd.as_raw_fd())).map(watch).collect();
    }

    pub fn dataplane(&mut self, node: usize) -> &mut Dataplane {
        &mut self.slots[node].dataplane
    }

    /// Takes one step of a change. The node must have all the ports before the next [`Self::run`].
    pub fn take_step(&mut self, index: usize, node: &mut impl Node<UmemPool>, step: Step) -> Spent {
        // No worker may be sending from a ring whose chunks are about to be taken back.
        while self.tx_workers.kick_or_yield() {}
        let (now, Slot { dataplane, cut_through, .. }) = (self.now(), &mut self.slots[index]);
        let spent = dataplane.take_step(step, |pool, port, frame, ring| {
            if let Some(cut_through) = cut_through {
                cut_through.take(port, ring, pool.head(&frame));
            }
            node.receive(pool, port, frame, ring, now);
        });
        self.rebuild_poll_set();
        spent
    }

    /// Settles accounts with XDP. Call it before and after anything else reads or changes the node.
    pub fn settle(&mut self, index: usize, node: &mut impl Node<UmemPool>) {
        let (now, Slot { dataplane, cut_through, .. }) = (self.now(), &mut self.slots[index]);
        if let Some((cut_through, switch)) = cut_through.as_mut().zip(node.as_switch()) {
            cut_through.review((switch, dataplane.pool()), now);
            cut_through.end_round((switch, dataplane.pool()), now);
        }
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.clock.now()
    }

    /// Moves frames until `wake` is readable, which returns true, or the clock reaches `until`.
    pub fn run<N: Node<UmemPool>>(
        &mut self,
        nodes: &mut [N],
        wake: Option<BorrowedFd>,
        until: Time,
    ) -> Result<bool, Error> {
        self.polled[0].fd = wake.map_or(-1, |fd| fd.as_raw_fd());
        let mut next_check = Time::ZERO;
        loop {
            // Read the clock once per round, so that after a stall no pause expires before its
            // refresh has been read from the ring.
            let now = self.now();
            if now >= until {
                return Ok(false);
            }
            let (mut is_busy, mut wake_at) = (false, until);
            for (slot, node) in self.slots.iter_mut().zip(&mut *nodes) {
                is_busy |= slot.receive(node, self.rx_budget, now);
                is_busy |= slot.transmit(node, &mut self.tx_workers, now, &mut wake_at);
            }
            self.tx_workers.end_round();

            if !is_busy && !self.tx_workers.kick_or_yield() && !self.is_busy_polling {
                let deadlines = self.slots.iter().zip(&*nodes).flat_map(|(slot, node)| {
                    PortId::range(slot.is_up.len()).map(|port| node.deadline(port))
                });
                // A deadline that has passed with nothing sent is waiting for the device.
                let due = deadlines.map(|at| if at > now { at } else { now + TX_RETRY });
                self.poll(self.polled.len(), due.fold(wake_at, Time::min).since(self.now()))?;
            } else if now >= next_check {
                self.poll(1, Duration::ZERO)?;
            } else {
                continue;
            }
            next_check = now + CHECK_WAKE_EVERY;
            if std::mem::take(&mut self.polled[0].revents) != 0 {
                return Ok(true);
            }
        }
    }

    fn poll(&mut self, count: usize, timeout: Duration) -> Result<(), Error> {
        let timeout = std::time::Duration::from(timeout);
        let timeout =
            libc::timespec { tv_sec: timeout.as_secs() as _, tv_nsec: timeout.subsec_nanos() as _ };
        let polled = &mut self.polled[..count];
        // SAFETY: the pointers are valid for the call, and a null mask leaves signals alone.
        let status =
            unsafe { libc::ppoll(polled.as_mut_ptr(), count as _, &timeout, std::ptr::null()) };
        match (status < 0).then(io::Error::last_os_error) {
            Some(cause) if cause.kind() != io::ErrorKind::Interrupted => {
                Err(cause).doing("wait for frames")
            }
            _ => Ok(()),
        }
    }
}

impl Slot {
    #[inline]
    fn receive(&mut self, node: &mut impl Node<UmemPool>, budget: usize, now: Time) -> bool {
        if let Some((cut_through, switch)) = self.cut_through.as_mut().zip(node.as_switch()) {
            cut_through.begin_round((switch, self.dataplane.pool()), now);
        }
        for (port, was_up) in PortId::range(self.is_up.len()).zip(&mut self.is_up) {
            let is_up = self.dataplane.is_up(port);
            if std::mem::replace(was_up, is_up) != is_up {
                node.set_link(self.dataplane.pool(), port, is_up, now);
            }
        }
        let mut received = false;
        for port in PortId::range(self.is_up.len()) {
            let deliver = |pool: &mut UmemPool, frame, ring| {
                if let Some(cut_through) = &mut self.cut_through {
                    cut_through.take(port, ring, pool.head(&frame));
                }
                node.receive(pool, port, frame, ring, now);
            };
            if self.dataplane.receive(port, budget, deliver) {
                received = true;
                if !self.is_up[port.index()] {
                    self.dataplane.presume_up(port);
                }
            } else {
                node.caught_up(port, now);
                node.settle(port);
            }
            self.dataplane.refill(port, node.headroom_chunks_used(port));
        }
        received
    }

    /// Puts what is due into the port's TX ring, and returns whether there was anything.
    #[inline]
    fn stage(&mut self, node: &mut impl Node<UmemPool>, port: PortId, now: Time) -> bool {
        let (places, has_data) = match self.cut_through.as_mut().zip(node.as_switch()) {
            Some((cut, switch)) => (cut.begin_sending(switch, port), switch.has_backlog(port)),
            None => (usize::MAX, false),
        };
        let mut staged = 0;
        while staged < TX_BUDGET && node.deadline(port) <= now {
            let Some(room) = self.dataplane.room(port, node.burst(port).0) else { break };
            let room = if staged < places { room } else { Room::PauseOnly };
            let Some(frame) = node.transmit(self.dataplane.pool(), port, room, now) else { break };
            self.dataplane.stage(port, frame);
            staged += 1;
        }
        if let Some(cut_through) = &self.cut_through {
            cut_through.end_sending(port, staged, has_data);
        }
        staged > 0
    }

    /// Returns whether anything was sent. Brings `wake_at` forward if a device still has frames.
    #[inline]
    fn transmit(
        &mut self,
        node: &mut impl Node<UmemPool>,
        tx_workers: &mut TxWorkers,
        now: Time,
        wake_at: &mut Time,
    ) -> bool {
        let mut sent = false;
        for port in PortId::range(self.is_up.len()) {
            sent |= node.deadline(port) <= now && self.stage(node, port, now);
        }
        // Before the system calls, in which the answers to these frames may already come.
        if let Some((cut_through, switch)) = self.cut_through.as_mut().zip(node.as_switch()) {
            cut_through.end_round((switch, self.dataplane.pool()), now);
        }
        for port in PortId::range(self.is_up.len()) {
            let is_done = self
                .dataplane
                .flush_offering(port, |kicker, count| tx_workers.offer(kicker, count));
            if !is_done && self.is_up[port.index()] {
                *wake_at = (*wake_at).min(now + TX_RETRY);
            }
        }
        if let Some((port, meter)) = &mut self.dataplane.meter {
            *wake_at = meter.attend(|priority| node.intake(*port, priority), now).min(*wake_at);
        }
        sent
    }
}
