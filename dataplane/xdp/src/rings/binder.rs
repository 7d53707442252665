//! Creates the UMEM and binds sockets to it.

use std::io;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::{DupFlags, FdFlags, dup3, fcntl_setfd};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use weir_pipeline::Ring;
use weir_pipeline::memory::{MemoryPlan, PortPlan, TX_RING};
use weir_pipeline::units::Priorities;
use xsk_rs::config::{BindFlags, FrameSize, LibxdpFlags, QueueSize, SocketConfig, UmemConfig};
use xsk_rs::{CompQueue, FillQueue, TxQueue, Umem};

use super::pool::UmemPool;
use super::rx::{Receiver, RxRing};
use super::tx::Sender;
use super::warm::WarmWindow;
use super::{PortRings, Socket};
use crate::error::{Doing, Error, root_cause};
use crate::host::Link;

/// The kernel frees a queue some time after its last user has gone.
const BUSY_WAIT: Duration = Duration::from_secs(3);
/// Every fill ring has one size for good, so it leaves room for a port to become faster.
const FILL_RING_AT_LEAST: u64 = 32_768;

pub(crate) struct Binder {
    umem: Umem,
    flags: BindFlags,
    fill_entries: u32,
    /// To share the UMEM, libxdp always names the descriptor of its first socket, where the kernel
    /// wants a live one, and on the same queue if there is one. So that number is pointed at the
    /// right socket for each bind, and at `blank` in between. The UMEM closes it.
    anchor: Option<ManuallyDrop<OwnedFd>>,
    blank: OwnedFd,
    queues_bound: u32,
}

type Bound = (TxQueue, RxRing, Option<(FillQueue, CompQueue)>);

fn ring_size(entries: u64) -> io::Result<QueueSize> {
    let entries = u32::try_from(entries.next_power_of_two()).map_err(io::Error::other)?;
    QueueSize::new(entries).map_err(io::Error::other)
}

impl Binder {
    /// All sockets of a UMEM share one mode, so `zero_copy` holds for every port or none.
    pub(crate) fn new(plan: &MemoryPlan, zero_copy: bool) -> Result<(Self, UmemPool), Error> {
        let largest_stock = plan.ports.iter().map(|port| port.stock).max().unwrap_or(0);
        let room = if plan.may_grow { (2 * largest_stock).max(FILL_RING_AT_LEAST) } else { 0 };
        let fill_entries = ring_size(room.min(plan.chunks).max(largest_stock + 1));
        let mut flags = BindFlags::XDP_USE_NEED_WAKEUP;
        flags |= if zero_copy { BindFlags::XDP_ZEROCOPY } else { BindFlags::XDP_COPY };
        flags.set(BindFlags::XDP_USE_SG, plan.chunking.multi_buffer);
        let create = || {
            let fill_entries = fill_entries?;
            let config = UmemConfig::builder()
                .frame_size(FrameSize::new(plan.chunking.size).map_err(io::Error::other)?)
                .fill_queue_size(fill_entries)
                .comp_queue_size(ring_size(TX_RING.into())?)
                .build()
                .map_err(io::Error::other)?;
            let count = u32::try_from(plan.chunks).ok().and_then(NonZeroU32::new);
            let count = count.ok_or(io::ErrorKind::OutOfMemory)?;
            let pool = UmemPool::new(config, plan.chunking, count).map_err(|it| root_cause(&it))?;
            let blank =
                socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None)?;
            let (umem, fill_entries) = (pool.umem().clone(), fill_entries.get());
            Ok((Self { umem, flags, fill_entries, anchor: None, blank, queues_bound: 0 }, pool))
        };
        create().map_err(|cause: io::Error| {
            let advice = match cause.raw_os_error() {
                Some(libc::ENOBUFS) => {
                    "it is over the memlock limit, so grant CAP_IPC_LOCK or raise `ulimit -l`"
                }
                Some(libc::EAFNOSUPPORT) => "the kernel needs CONFIG_XDP_SOCKETS",
                _ => "lower `buffer.memory`, or free some",
            };
            Error::Unavailable(format!(
                "cannot set up {} of frame memory: {cause}; {advice}",
                plan.bytes()
            ))
        })
    }

    pub(crate) fn is_zero_copy(&self) -> bool {
        self.flags.contains(BindFlags::XDP_ZEROCOPY)
    }

    pub(crate) fn largest_stock(&self) -> u64 {
        u64::from(self.fill_entries) - 1
    }

    /// Binds every ring of every RX queue. The port sends on the first queue. `sharer` is a live
    /// socket of this UMEM, unless this is its first port.
    pub(crate) fn bind_port(
        &mut self,
        link: &Link,
        plan: &PortPlan,
        sharer: Option<Socket>,
    ) -> Result<PortRings, Error> {
        if sharer.is_none() && self.anchor.is_some() {
            return Err(Error::Unavailable(format!(
                "cannot add {}: every other port's interface is gone, so this needs a restart",
                link.name
            )));
        }
        let mut bind = || {
            let (first, sender) = self.bind_queue(link, 0, plan, sharer.as_ref())?;
            let others = (1..plan.queues)
                .map(|it| Ok(self.bind_queue(link, it, plan, Some(sender.socket()))?.0));
            let receivers = std::iter::once(Ok(first)).chain(others).collect::<io::Result<_>>()?;
            Ok(PortRings { receivers, sender })
        };
        bind().or_else(|cause| self.explain(link, cause))
    }

    /// Binds one more ring to the queue that has the socket `first`.
    pub(crate) fn bind_ring(
        &mut self,
        link: &Link,
        queue: u32,
        ring: Ring,
        plan: &PortPlan,
        first: &Socket,
    ) -> Result<RxRing, Error> {
        self.bind(link, queue, ring, plan, Some(first))
            .map(|it| it.1)
            .or_else(|cause| self.explain(link, cause))
    }

    fn explain<T>(&self, link: &Link, cause: io::Error) -> Result<T, Error> {
        let advice = match cause.raw_os_error() {
            Some(libc::EBUSY) => "another AF_XDP program is using it",
            Some(libc::EINVAL) if self.flags.contains(BindFlags::XDP_USE_SG) => {
                "an MTU above 3818 needs Linux 6.6 or later"
            }
            Some(libc::EOPNOTSUPP) if self.is_zero_copy() => {
                "the other ports are in zero-copy mode, so adding this one needs a restart"
            }
            _ => return Err(cause).doing(format_args!("bind AF_XDP to {}", link.name)),
        };
        Err(Error::Unavailable(format!("cannot bind AF_XDP to {}: {cause}; {advice}", link.name)))
    }

    fn bind_queue(
        &mut self,
        link: &Link,
        queue: u32,
        plan: &PortPlan,
        sharer: Option<&Socket>,
    ) -> io::Result<(Receiver, Sender)> {
        let (tx, control, shared) = self.bind(link, queue, Ring::Control, plan, sharer)?;
        let (fill, completions) = shared.ok_or(io::Error::from_raw_os_error(libc::EBUSY))?;
        let first = control.socket.clone();
        // A NIC that writes the chunks itself gains nothing from our cache.
        let is_warmed = plan.needs_warming() && !self.is_zero_copy();
        let window = is_warmed.then(|| WarmWindow::map(first.as_fd(), self.fill_entries).ok());
        self.queues_bound += 1;
        let mut receiver = Receiver::new(self.queues_bound, fill, window.flatten(), control);
        for priority in Priorities::ALL.filter(|it| plan.rings[usize::from(it.get())] > 0) {
            receiver.add(self.bind(link, queue, Ring::Data(priority), plan, Some(&first))?.1);
        }
        Ok((receiver, Sender::new(first, tx, completions)))
    }

    fn bind(
        &mut self,
        link: &Link,
        queue: u32,
        ring: Ring,
        plan: &PortPlan,
        sharer: Option<&Socket>,
    ) -> io::Result<Bound> {
        let config = SocketConfig::builder()
            .rx_queue_size(ring_size(plan.rings[usize::from(ring.index())].into())?)
            .tx_queue_size(ring_size(if ring == Ring::Control { TX_RING.into() } else { 1 })?)
            .libxdp_flags(LibxdpFlags::XSK_LIBXDP_FLAGS_INHIBIT_PROG_LOAD)
            .bind_flags(self.flags)
            .build();
        let interface = link.name.parse().map_err(io::Error::other)?;
        if let (Some(anchor), Some(sharer)) = (&mut self.anchor, sharer) {
            dup3(sharer, anchor, DupFlags::CLOEXEC)?;
        }
        let deadline = Instant::now() + BUSY_WAIT;
        let bound = loop {
            // SAFETY: libxdp loads no program, so there is none for it to free twice.
            let outcome = unsafe { xsk_rs::Socket::new(config, &self.umem, &interface, queue) };
            match outcome.map_err(|it| root_cause(&it)) {
                Err(it) if it.raw_os_error() == Some(libc::EBUSY) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                outcome => break outcome,
            }
        };
        let bound = bound.and_then(|(tx, rx, shared)| {
            // SAFETY: `rx` keeps the socket open.
            let theirs = unsafe { BorrowedFd::borrow_raw(rx.fd().as_raw_fd()) };
            fcntl_setfd(theirs, FdFlags::CLOEXEC)?;
            let own = Socket::new(theirs.try_clone_to_owned()?);
            self.anchor.get_or_insert_with(|| {
                // SAFETY: the UMEM keeps its first socket's number open, and we never close it. From
                // now on libxdp only asks it for the rings' layout, which every AF_XDP socket knows.

                ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(theirs.as_raw_fd()) })
            });
            Ok((tx, RxRing::new(ring, own, rx), shared))
        });
        self.anchor
            .iter_mut()
            .try_for_each(|anchor| dup3(&self.blank, anchor, DupFlags::CLOEXEC))?;
        bound
    }
}
