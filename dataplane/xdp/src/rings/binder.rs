//! Creates the UMEM and binds sockets to it.

use std::io;
use std::mem::ManuallyDrop;
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};

use rustix::io::{DupFlags, FdFlags, dup3, fcntl_setfd};
use weir_classifier::CONTROL_RING;
use weir_pipeline::Ring;
use weir_pipeline::memory::{MemoryPlan, PortPlan, TX_RING};
use weir_pipeline::units::Priorities;
use xsk_rs::config::{BindFlags, FrameSize, LibxdpFlags, QueueSize, SocketConfig, UmemConfig};
use xsk_rs::{CompQueue, FillQueue, RxQueue, Socket, TxQueue};

use super::pool::UmemPool;
use super::rx::Receiver;
use super::tx::Sender;
use super::warm::WarmWindow;
use crate::error::{Doing, Error, root_cause};
use crate::host::Link;

/// The kernel frees a queue some time after its last user has gone.
const BUSY_WAIT: Duration = Duration::from_secs(3);
const CLOSING_THREADS: usize = 64;

/// All the rings of one port.
pub(crate) struct PortRings {
    pub(crate) receivers: Vec<Receiver>,
    pub(crate) sender: Sender,
}

pub(crate) struct Binder {
    pub(crate) pool: UmemPool,
    flags: BindFlags,
    fill_entries: u32,
    /// The descriptor that libxdp names when it shares the UMEM: that of its first socket.
    anchor: Option<RawFd>,
}

type Bound = (TxQueue, RxQueue, Option<(FillQueue, CompQueue)>);

fn ring_size(entries: u64) -> io::Result<QueueSize> {
    let entries = u32::try_from(entries.next_power_of_two()).map_err(io::Error::other)?;
    QueueSize::new(entries).map_err(io::Error::other)
}

impl Binder {
    /// All sockets of a UMEM share one mode, so `zero_copy` holds for every port or none.
    pub(crate) fn new(plan: &MemoryPlan, zero_copy: bool) -> Result<Self, Error> {
        let largest_stock = plan.ports.iter().map(|port| port.stock).max().unwrap_or(0);
        let create = || {
            let config = UmemConfig::builder()
                .frame_size(FrameSize::new(plan.chunking.size).map_err(io::Error::other)?)
                .fill_queue_size(ring_size(largest_stock + 1)?)
                .comp_queue_size(ring_size(TX_RING.into())?)
                .build()
                .map_err(io::Error::other)?;
            let count = u32::try_from(plan.chunks).ok().and_then(NonZeroU32::new);
            let count = count.ok_or(io::ErrorKind::OutOfMemory)?;
            UmemPool::new(config, plan.chunking, count).map_err(|error| root_cause(&error))
        };
        let pool = create().map_err(|cause: io::Error| {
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
        })?;
        let mut flags = BindFlags::XDP_USE_NEED_WAKEUP;
        flags |= if zero_copy { BindFlags::XDP_ZEROCOPY } else { BindFlags::XDP_COPY };
        flags.set(BindFlags::XDP_USE_SG, plan.chunking.multi_buffer);
        Ok(Self {
            pool,
            flags,
            fill_entries: (largest_stock + 1).next_power_of_two() as u32,
            anchor: None,
        })
    }

    /// Binds every ring of every RX queue. The port sends on the first queue.
    pub(crate) fn bind_port(&mut self, link: &Link, plan: &PortPlan) -> Result<PortRings, Error> {
        let mut bind = || {
            let (first, sender) = self.bind_queue(link, 0, plan)?;
            let others = (1..plan.queues).map(|queue| Ok(self.bind_queue(link, queue, plan)?.0));
            let receivers = std::iter::once(Ok(first)).chain(others).collect::<io::Result<_>>()?;
            Ok(PortRings { receivers, sender })
        };
        bind().or_else(|cause: io::Error| {
            let advice = match cause.raw_os_error() {
                Some(libc::EBUSY) => "another AF_XDP program is using it",
                Some(libc::EINVAL) if self.flags.contains(BindFlags::XDP_USE_SG) => {
                    "an MTU above 3818 needs Linux 6.6 or later"
                }
                _ => return Err(cause).doing(format_args!("bind AF_XDP to {}", link.name)),
            };
            Err(Error::Unavailable(format!(
                "cannot bind AF_XDP to {}: {cause}; {advice}",
                link.name
            )))
        })
    }

    fn bind_queue(
        &mut self,
        link: &Link,
        queue: u32,
        plan: &PortPlan,
    ) -> io::Result<(Receiver, Sender)> {
        let (tx, rx, shared) =
            self.bind(link, queue, plan.rings[usize::from(CONTROL_RING)], TX_RING)?;
        let (fill, completions) = shared.ok_or(io::Error::from_raw_os_error(libc::EBUSY))?;
        let own = rx.fd().as_raw_fd();
        // A NIC that writes the chunks itself gains nothing from our cache.
        let is_warmed = plan.needs_warming() && self.flags.contains(BindFlags::XDP_COPY);
        // SAFETY: `rx` keeps the socket open.
        let socket = unsafe { BorrowedFd::borrow_raw(own) };
        let window = is_warmed.then(|| WarmWindow::map(socket, self.fill_entries).ok()).flatten();
        let mut receiver = Receiver::new(fill, window);
        receiver.add_ring(Ring::Control, rx);

        // The kernel shares a fill ring only with a socket on the same queue, but libxdp always
        // names the UMEM's first socket. So for a moment that number is made to mean this queue's.
        let anchor = *self.anchor.get_or_insert(own);
        let _alias = (anchor != own).then(|| Alias::new(anchor, own)).transpose()?;
        for priority in Priorities::ALL {
            let entries = plan.rings[usize::from(priority.get())];
            if entries > 0 {
                receiver.add_ring(Ring::Data(priority), self.bind(link, queue, entries, 1)?.1);
            }
        }
        Ok((receiver, Sender::new(tx, completions)))
    }

    fn bind(&self, link: &Link, queue: u32, rx_entries: u32, tx_entries: u32) -> io::Result<Bound> {
        let config = SocketConfig::builder()
            .rx_queue_size(ring_size(rx_entries.into())?)
            .tx_queue_size(ring_size(tx_entries.into())?)
            .libxdp_flags(LibxdpFlags::XSK_LIBXDP_FLAGS_INHIBIT_PROG_LOAD)
            .bind_flags(self.flags)
            .build();
        let interface = link.name.parse().map_err(io::Error::other)?;
        let deadline = Instant::now() + BUSY_WAIT;
        let bound = loop {
            // SAFETY: libxdp loads no program, so there is none for it to free twice.
            match unsafe { Socket::new(config, self.pool.umem(), &interface, queue) }
                .map_err(|it| root_cause(&it))
            {
                Err(cause)
                    if cause.raw_os_error() == Some(libc::EBUSY) && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(10));
                }
                outcome => break outcome?,
            }
        };
        // SAFETY: `bound` keeps the socket open.
        fcntl_setfd(unsafe { BorrowedFd::borrow_raw(bound.1.fd().as_raw_fd()) }, FdFlags::CLOEXEC)?;
        Ok(bound)
    }
}

/// Makes one descriptor number refer to another socket until this is dropped.
struct Alias {
    number: ManuallyDrop<OwnedFd>,
    original: OwnedFd,
}

impl Alias {
    fn new(number: RawFd, socket: RawFd) -> io::Result<Self> {
        // SAFETY: the UMEM keeps `number` open and we never close it; the caller owns `socket`.
        // Nothing but libxdp's bind uses `number` meanwhile, since one thread holds all the rings.
        let (number, socket) = unsafe {
            (ManuallyDrop::new(OwnedFd::from_raw_fd(number)), BorrowedFd::borrow_raw(socket))
        };
        let mut alias = Self { original: number.try_clone()?, number };
        dup3(socket, &mut alias.number, DupFlags::CLOEXEC)?;
        Ok(alias)
    }
}

impl Drop for Alias {
    fn drop(&mut self) {
        // Both descriptors are open, which leaves `dup3` no way to fail.
        let _ = dup3(&self.original, &mut self.number, DupFlags::CLOEXEC);
    }
}

/// Closes sockets side by side. Each close waits about 20 ms for the kernel, which would add up.
pub(crate) fn close_together(mut sockets: Vec<OwnedFd>) {
    let share = sockets.len().div_ceil(CLOSING_THREADS);
    std::thread::scope(|scope| {
        while !sockets.is_empty() {
            let some = sockets.split_off(sockets.len().saturating_sub(share));
            // If no thread can be had, the closure is dropped, which closes them here.
            let _ = std::thread::Builder::new().spawn_scoped(scope, move || drop(some));
        }
    });
}
