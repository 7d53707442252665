//! The poll loop: drives nodes by the wall's clock, and sleeps when there is nothing to do.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use weir_pipeline::Node;
use weir_pipeline::units::{Duration, PortId, Time};

use crate::dataplane::Dataplane;
use crate::error::{Doing, Error};
use crate::host::LinkMonitor;
use crate::rings::UmemPool;

/// Frames sent on one port before the rings are read again, which bounds how late a pause is seen.
const TX_BUDGET: usize = 64;
/// How soon to look again at a device that has not finished sending.
const TX_RETRY: Duration = Duration::from_micros(50);
/// How often to look for signals and link changes when there is no time to sleep.
const LOOK_UP_EVERY: Duration = Duration::from_millis(2);

/// One node's dataplane, and which of its links are up.
struct Seat {
    dataplane: Dataplane,
    is_up: Vec<bool>,
    links_are_stale: bool,
}

/// Runs one node for each dataplane, all on the calling thread.
pub struct RealTime {
    seats: Vec<Seat>,
    monitors: Vec<LinkMonitor>,
    /// The caller's descriptor, the monitors, the programs' logs, and then the sockets.
    polled: Vec<libc::pollfd>,
    first_socket: usize,
    /// Receiving is cheap and sending is dear, so a round takes far more than it can send. A
    /// backlog then builds in the buffer, where PFC answers it, and not in the rings.
    rx_budget: usize,
    start: Instant,
}

impl RealTime {
    pub fn new(dataplanes: Vec<Dataplane>) -> Result<Self, Error> {
        let mut devices: Vec<_> = dataplanes.iter().flat_map(Dataplane::devices).collect();
        let rx_budget = 4 * TX_BUDGET * devices.len();
        devices.dedup_by_key(|device| Arc::as_ptr(&device.netlink));
        let monitors = devices.iter().map(|device| device.enter(LinkMonitor::open));
        let monitors = monitors.collect::<Result<Vec<_>, _>>()?;

        let logs = dataplanes.iter().map(|dataplane| dataplane.program.log_fd());
        let own = monitors.iter().map(AsFd::as_fd).chain(logs);
        let all =
            own.chain(dataplanes.iter().flat_map(Dataplane::sockets)).map(|fd| fd.as_raw_fd());
        let watch = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
        let polled = std::iter::once(-1).chain(all).map(watch).collect();
        let first_socket = 1 + monitors.len() + dataplanes.len();
        let seats = dataplanes.into_iter().map(|dataplane| {
            let is_up = vec![true; dataplane.devices().len()];
            Seat { dataplane, is_up, links_are_stale: true }
        });
        Ok(Self {
            seats: seats.collect(),
            monitors,
            polled,
            first_socket,
            rx_budget,
            start: Instant::now(),
        })
    }

    pub fn dataplane(&mut self, node: usize) -> &mut Dataplane {
        &mut self.seats[node].dataplane
    }

    /// Hands the dataplanes back, which leaves nothing to run.
    pub fn take_dataplanes(&mut self) -> Vec<Dataplane> {
        self.polled.truncate(1 + self.monitors.len());
        self.first_socket = self.polled.len();
        self.seats.drain(..).map(|seat| seat.dataplane).collect()
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.start.elapsed().into()
    }

    /// Moves frames until `wake` is readable, which returns true, or the clock reaches `until`.
    pub fn run<N: Node<UmemPool>>(
        &mut self,
        nodes: &mut [N],
        wake: Option<BorrowedFd>,
        until: Time,
    ) -> Result<bool, Error> {
        self.polled[0].fd = wake.map_or(-1, |fd| fd.as_raw_fd());
        let mut next_look = Time::ZERO;
        loop {
            // One reading for the whole round: after a stall, no pause expires before the refresh
            // that waits in the ring has been read.
            let now = self.now();
            if now >= until {
                return Ok(false);
            }
            let (mut is_busy, mut wake_at) = (false, until);
            for (seat, node) in self.seats.iter_mut().zip(&mut *nodes) {
                is_busy |= seat.receive(node, self.rx_budget, now);
                is_busy |= seat.transmit(node, now, &mut wake_at);
            }

            if !is_busy {
                let deadlines = self.seats.iter().zip(&*nodes).flat_map(|(seat, node)| {
                    PortId::range(seat.is_up.len()).map(|port| node.deadline(port))
                });
                // A deadline that has passed with nothing sent is waiting for the device.
                let due = deadlines.map(|at| if at > now { at } else { now + TX_RETRY });
                self.poll(self.polled.len(), due.fold(wake_at, Time::min).since(self.now()))?;
            } else if now >= next_look {
                self.poll(self.first_socket, Duration::ZERO)?;
            } else {
                continue;
            }
            next_look = now + LOOK_UP_EVERY;
            if self.attend() {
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

    /// Sees to what the last poll found, and returns whether the caller is wanted.
    fn attend(&mut self) -> bool {
        let mut readiness = self.polled.iter_mut().map(|it| std::mem::take(&mut it.revents) != 0);
        let is_wanted = readiness.next() == Some(true);
        for (monitor, _) in self.monitors.iter().zip(&mut readiness).filter(|(_, ready)| *ready) {
            monitor.drain();
            self.seats.iter_mut().for_each(|seat| seat.links_are_stale = true);
        }
        for (seat, _) in self.seats.iter_mut().zip(readiness).filter(|(_, ready)| *ready) {
            seat.dataplane.program.flush_log();
        }
        is_wanted
    }
}

impl Seat {
    #[inline]
    fn receive(&mut self, node: &mut impl Node<UmemPool>, budget: usize, now: Time) -> bool {
        if std::mem::take(&mut self.links_are_stale) {
            self.update_links(node, now);
        }
        let mut received = false;
        for port in PortId::range(self.is_up.len()) {
            let deliver = |pool: &mut _, frame, ring| node.receive(pool, port, frame, ring, now);
            if self.dataplane.receive(port, budget, deliver) {
                received = true;
                // The kernel may take a second to announce a carrier.
                self.links_are_stale |= !self.is_up[port.index()];
            }
            self.dataplane.refill(port, node.headroom_chunks_used(port));
        }
        received
    }

    /// Returns whether anything was sent. Brings `wake_at` forward if a device still has frames.
    #[inline]
    fn transmit(&mut self, node: &mut impl Node<UmemPool>, now: Time, wake_at: &mut Time) -> bool {
        let mut sent = false;
        for port in PortId::range(self.is_up.len()) {
            for _ in 0..TX_BUDGET {
                if node.deadline(port) > now {
                    break;
                }
                let Some(room) = self.dataplane.room(port, node.burst(port).0) else { break };
                let Some(frame) = node.transmit(self.dataplane.pool(), port, room, now) else {
                    break;
                };
                self.dataplane.stage(port, frame);
                sent = true;
            }
            if !self.dataplane.flush(port) && self.is_up[port.index()] {
                *wake_at = (*wake_at).min(now + TX_RETRY);
            }
        }
        sent
    }

    fn update_links(&mut self, node: &mut impl Node<UmemPool>, now: Time) {
        let links: Vec<_> =
            self.dataplane.devices().map(|it| (it.link.name.clone(), it.look())).collect();
        for (port, (name, link)) in PortId::range(links.len()).zip(links) {
            let is_up = link.as_ref().is_some_and(|link| link.is_up());
            if std::mem::replace(&mut self.is_up[port.index()], is_up) != is_up {
                let state = link.map_or("is gone", |_| if is_up { "is up" } else { "is down" });
                log::info!("{name}: the link {state}");
                node.set_link(self.dataplane.pool(), port, is_up, now);
            }
        }
    }
}
