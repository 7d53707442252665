//! The poll loop: drives a node by the wall's clock, and sleeps when there is nothing to do.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::Instant;

use weir_pipeline::Node;
use weir_pipeline::units::{Bytes, Duration, PortId, Time};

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

/// The descriptors polled besides the sockets, by their place in the list.
const CALLER: usize = 0;
const LINKS: usize = 1;
const LOG: usize = 2;
const FIRST_SOCKET: usize = 3;

struct Port {
    id: PortId,
    burst: Bytes,
    is_up: bool,
}

pub struct RealTime {
    dataplane: Dataplane,
    ports: Vec<Port>,
    monitor: LinkMonitor,
    polled: Vec<libc::pollfd>,
    start: Instant,
    links_are_stale: bool,
}

impl RealTime {
    /// `bursts` gives, for each port, the data that may wait in its TX ring.
    pub fn new(
        dataplane: Dataplane,
        bursts: impl IntoIterator<Item = Bytes>,
    ) -> Result<Self, Error> {
        let monitor = LinkMonitor::open()?;
        let watch =
            |fd: BorrowedFd| libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // The caller's place is filled in for each run.
        let others = [monitor.as_fd(), monitor.as_fd(), dataplane.program.log_fd()];
        let polled = others.into_iter().chain(dataplane.sockets()).map(watch).collect();
        let ids = PortId::range(dataplane.links().len());
        let ports = ids.zip(bursts).map(|(id, burst)| Port { id, burst, is_up: true }).collect();
        Ok(Self { dataplane, ports, monitor, polled, start: Instant::now(), links_are_stale: true })
    }

    pub fn dataplane(&mut self) -> &mut Dataplane {
        &mut self.dataplane
    }

    #[inline]
    pub fn now(&self) -> Time {
        self.start.elapsed().into()
    }

    /// Moves frames until `wake` is readable, which returns true, or the clock reaches `until`.
    pub fn run(
        &mut self,
        node: &mut impl Node<UmemPool>,
        wake: BorrowedFd,
        until: Time,
    ) -> Result<bool, Error> {
        self.polled[CALLER].fd = wake.as_raw_fd();
        let mut next_look = Time::ZERO;
        loop {
            // One reading for the whole round: after a stall, no pause expires before the refresh
            // that waits in the ring has been read.
            let now = self.now();
            if std::mem::take(&mut self.links_are_stale) {
                self.update_links(node, now);
            }
            let received = self.receive(node, now);
            let (sent, retry_at) = self.transmit(node, now);
            for port in &self.ports {
                self.dataplane.refill(port.id, node.headroom_chunks_used(port.id));
            }
            if now >= until {
                return Ok(false);
            }

            if !received && !sent {
                let deadlines = self.ports.iter().map(|port| node.deadline(port.id));
                // A deadline that has passed with nothing sent is waiting for the device.
                let due = deadlines.map(|at| if at > now { at } else { now + TX_RETRY }).min();
                let wake_at = due.unwrap_or(Time::NEVER).min(retry_at).min(until);
                self.poll(self.polled.len(), wake_at.since(self.now()))?;
            } else if now >= next_look {
                self.poll(FIRST_SOCKET, Duration::ZERO)?;
            } else {
                continue;
            }
            next_look = now + LOOK_UP_EVERY;
            if self.attend() {
                return Ok(true);
            }
        }
    }

    /// Receiving is cheap and sending is dear, so this takes far more than a round can send. A
    /// backlog then builds in the buffer, where PFC answers it, and not in the rings.
    #[inline]
    fn receive(&mut self, node: &mut impl Node<UmemPool>, now: Time) -> bool {
        let budget = 4 * TX_BUDGET * self.ports.len();
        let mut received = false;
        for port in &self.ports {
            let deliver = |pool: &mut _, frame, ring| node.receive(pool, port.id, frame, ring, now);
            if self.dataplane.receive(port.id, budget, deliver) {
                received = true;
                // The kernel may take a second to announce a carrier.
                self.links_are_stale |= !port.is_up;
            }
        }
        received
    }

    /// Returns whether anything was sent, and when to see to frames that the device still has.
    #[inline]
    fn transmit(&mut self, node: &mut impl Node<UmemPool>, now: Time) -> (bool, Time) {
        let (mut sent, mut retry_at) = (false, Time::NEVER);
        for port in &self.ports {
            for _ in 0..TX_BUDGET {
                if node.deadline(port.id) > now {
                    break;
                }
                let Some(room) = self.dataplane.room(port.id, port.burst.0) else { break };
                let Some(frame) = node.transmit(self.dataplane.pool(), port.id, room, now) else {
                    break;
                };
                self.dataplane.stage(port.id, frame);
                sent = true;
            }
            if !self.dataplane.flush(port.id) && port.is_up {
                retry_at = now + TX_RETRY;
            }
        }
        (sent, retry_at)
    }

    fn poll(&mut self, count: usize, timeout: Duration) -> Result<(), Error> {
        let timeout = std::time::Duration::from(timeout);
        let timeout = libc::timespec {
            tv_sec: timeout.as_secs() as _,
            tv_nsec: timeout.subsec_nanos().into(),
        };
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
        let mut is_ready = |place: usize| std::mem::take(&mut self.polled[place].revents) != 0;
        if is_ready(LINKS) {
            self.monitor.drain();
            self.links_are_stale = true;
        }
        if is_ready(LOG) {
            self.dataplane.program.flush_log();
        }
        is_ready(CALLER)
    }

    fn update_links(&mut self, node: &mut impl Node<UmemPool>, now: Time) {
        let known: Vec<_> =
            self.dataplane.links().map(|link| (link.index, link.name.clone())).collect();
        for (port, (index, name)) in self.ports.iter_mut().zip(known) {
            let link = self.dataplane.netlink.link_by_index(index);
            let is_up = link.as_ref().is_some_and(|link| link.is_up());
            if std::mem::replace(&mut port.is_up, is_up) != is_up {
                let state = link.map_or("is gone", |_| if is_up { "is up" } else { "is down" });
                log::info!("{name}: the link {state}");
                node.set_link(self.dataplane.pool(), port.id, is_up, now);
            }
        }
    }
}
