//! Creates the UMEM and binds AF_XDP sockets to it (linux/if_xdp.h).

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::xdp::{
    SocketAddrXdp, SocketAddrXdpFlags as Flags, SocketAddrXdpWithSharedUmem, XDP_PGOFF_RX_RING,
    XDP_PGOFF_TX_RING, XDP_UMEM_PGOFF_COMPLETION_RING, XDP_UMEM_PGOFF_FILL_RING, XdpUmemReg,
    XdpUmemRegFlags,
};
use rustix::net::{AddressFamily, SocketFlags, SocketType, bind, socket_with, sockopt};
use weir_linux::error::Error;
use weir_linux::host::Link;
use weir_pipeline::Ring;
use weir_pipeline::memory::{Chunking, MemoryPlan, QueuePlan, TX_RING};
use weir_pipeline::units::{Bytes, Priorities};

use super::pool::UmemPool;
use super::ring::{Consumer, Mapping, Producer, Shared};
use super::rx::{Receiver, RxRing};
use super::tx::Sender;
use super::{PortRings, Socket};

/// The kernel frees a queue some time after its last user has gone.
const BUSY_WAIT: Duration = Duration::from_secs(3);
/// `XDP_MAX_TX_SKB_BUDGET`: the descriptors that one kick sends.
const MAX_TX_BUDGET: i32 = 9;
/// `TC_PRIO_CONTROL` in linux/pkt_sched.h, with which ice sends a frame past its own filters.
const CONTROL_PRIORITY: u32 = 7;

pub(crate) struct Binder {
    umem: Arc<Mapping>,
    chunking: Chunking,
    queues_bound: u32,
}

pub(crate) fn open_socket() -> rustix::io::Result<OwnedFd> {
    socket_with(AddressFamily::XDP, SocketType::RAW, SocketFlags::CLOEXEC, None)
}

/// Whether the kernel knows `XDP_USE_SG`. It checks a bind's flags before it looks for the device.
pub(crate) fn has_multi_buffer() -> rustix::io::Result<bool> {
    Ok(bind(open_socket()?, &SocketAddrXdp::new(Flags::XDP_USE_SG, 0, 0)) != Err(Errno::INVAL))
}

/// Sets an optional socket option, ignoring the refusal of an older kernel.
fn try_option(socket: &OwnedFd, level: i32, option: i32, value: u32) {
    // SAFETY: the value's size is given.
    unsafe { libc::setsockopt(socket.as_raw_fd(), level, option, (&raw const value).cast(), 4) };
}

impl Binder {
    pub(crate) fn new(plan: &MemoryPlan) -> Result<(Self, UmemPool), Error> {
        let create = || {
            let chunks = u32::try_from(plan.chunks).map_err(|_| io::ErrorKind::OutOfMemory)?;
            UmemPool::new(plan.chunking, chunks)
        };
        let pool = create().map_err(|cause| no_memory(plan.umem_bytes(), &cause))?;
        Ok((Self { umem: pool.umem().clone(), chunking: plan.chunking, queues_bound: 0 }, pool))
    }

    pub(crate) fn chunking(&self) -> Chunking {
        self.chunking
    }

    /// Binds every ring of every RX queue. The port sends on the first queue. `sharer` is a socket
    /// of this UMEM whose device is still there, if there is one.
    pub(crate) fn bind_port(
        &mut self,
        link: &Link,
        queues: &[QueuePlan],
        sharer: Option<&Socket>,
    ) -> Result<PortRings, Error> {
        let socket = self.first_socket(link, sharer)?;
        let mut bind_first = || {
            sockopt::set_xdp_tx_ring_size(&socket, TX_RING)?;
            let layout = sockopt::xdp_mmap_offsets(&socket)?.tx;
            let tx = Shared::map(socket.as_fd(), XDP_PGOFF_TX_RING, layout, TX_RING)?;
            let (receiver, completions) = self.bind_rings(link, 0, &queues[0], &socket, sharer)?;
            try_option(&socket, libc::SOL_XDP, MAX_TX_BUDGET, TX_RING);
            if link.driver == "ice" {
                try_option(&socket, libc::SOL_SOCKET, libc::SO_PRIORITY, CONTROL_PRIORITY);
            }
            Ok((receiver, Sender::new(socket.clone(), Producer::new(tx), completions)))
        };
        let (first, sender) = bind_first().map_err(|cause| self.explain(link, &cause))?;
        let mut receivers = vec![first];
        for (queue, plan) in (0..).zip(queues).skip(1) {
            receivers.push(self.bind_queue(link, queue, plan, &socket)?);
        }
        Ok(PortRings { receivers, sender })
    }

    /// Binds every ring of one more RX queue of the port that has the socket `sharer`.
    pub(crate) fn bind_queue(
        &mut self,
        link: &Link,
        queue: u32,
        plan: &QueuePlan,
        sharer: &Socket,
    ) -> Result<Receiver, Error> {
        let socket = self.first_socket(link, Some(sharer))?;
        let bound = self.bind_rings(link, queue, plan, &socket, Some(sharer));
        bound.map(|(receiver, _)| receiver).map_err(|cause| self.explain(link, &cause))
    }

    /// Binds one more ring to the queue that has the socket `first`.
    pub(crate) fn bind_ring(
        &self,
        link: &Link,
        queue: u32,
        (ring, plan): (Ring, &QueuePlan),
        first: &Socket,
    ) -> Result<RxRing, Error> {
        self.further_ring(link, queue, ring, plan, first)
            .map_err(|cause| self.explain(link, &cause))
    }

    /// Opens the socket that will own a queue's fill ring. Without a `sharer` it registers the
    /// UMEM.
    fn first_socket(&self, link: &Link, sharer: Option<&Socket>) -> Result<Socket, Error> {
        let socket = open_socket().map_err(|cause| self.explain(link, &cause.into()))?;
        if sharer.is_none() {
            let umem = XdpUmemReg {
                addr: self.umem.start().expose_provenance() as u64,
                len: self.umem.length() as u64,
                chunk_size: self.chunking.size,
                headroom: 0,
                flags: XdpUmemRegFlags::empty(),
                tx_metadata_len: 0,
            };
            sockopt::set_xdp_umem_reg(&socket, umem)
                .map_err(|cause| no_memory(Bytes(umem.len), &cause.into()))?;
        }
        Ok(socket.into())
    }

    /// Gives `first` the queue's fill, completion and control rings, and binds the others beside
    /// it.
    fn bind_rings(
        &mut self,
        link: &Link,
        queue: u32,
        plan: &QueuePlan,
        first: &Socket,
        sharer: Option<&Socket>,
    ) -> io::Result<(Receiver, Consumer<u64>)> {
        let entries = (plan.fill_depth.max(plan.largest_fill_depth) + 1).next_power_of_two();
        let entries = u32::try_from(entries).map_err(|_| io::ErrorKind::OutOfMemory)?;
        sockopt::set_xdp_umem_fill_ring_size(first, entries)?;
        sockopt::set_xdp_umem_completion_ring_size(first, TX_RING)?;
        let (fd, layout) = (first.as_fd(), sockopt::xdp_mmap_offsets(first)?);
        let fill = Shared::map(fd, XDP_UMEM_PGOFF_FILL_RING, layout.fr, entries)?;
        let completions = Shared::map(fd, XDP_UMEM_PGOFF_COMPLETION_RING, layout.cr, TX_RING)?;
        let control = rx_ring(first.clone(), Ring::Control, plan)?;
        self.bind(first, link, queue, sharer)?;

        self.queues_bound += 1;
        let mut receiver = Receiver::new(self.queues_bound, *plan, Producer::new(fill), control);
        for priority in
            Priorities::ALL.filter(|priority| plan.rings[usize::from(priority.get())] > 0)
        {
            receiver.add(self.further_ring(link, queue, Ring::Data(priority), plan, first)?);
        }
        Ok((receiver, Consumer::new(completions)))
    }

    fn further_ring(
        &self,
        link: &Link,
        queue: u32,
        ring: Ring,
        plan: &QueuePlan,
        first: &Socket,
    ) -> io::Result<RxRing> {
        let ring = rx_ring(open_socket()?.into(), ring, plan)?;
        self.bind(&ring.socket, link, queue, Some(first))?;
        Ok(ring)
    }

    fn bind(
        &self,
        socket: &Socket,
        link: &Link,
        queue: u32,
        sharer: Option<&Socket>,
    ) -> io::Result<()> {
        let address = |flags| SocketAddrXdp::new(flags, link.index, queue);
        let attempt = || match sharer {
            None => bind(socket, &address(self.flags())),
            Some(sharer) => {
                let (addr, shared_umem_fd) = (address(Flags::XDP_SHARED_UMEM), sharer.as_fd());
                bind(socket, &SocketAddrXdpWithSharedUmem { addr, shared_umem_fd })
            }
        };
        let deadline = Instant::now() + BUSY_WAIT;
        loop {
            match attempt() {
                Err(Errno::BUSY) if Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    /// The bind flags of the first socket. Those bound with `XDP_SHARED_UMEM` inherit them.
    fn flags(&self) -> Flags {
        // With `XDP_USE_NEED_WAKEUP`, Intel's zero-copy drivers stop receiving at a full ring, so a
        // lossy flood would hold up lossless frames and pauses.
        let mut flags = match self.chunking.zero_copy {
            true => Flags::XDP_ZEROCOPY,
            false => Flags::XDP_COPY | Flags::XDP_USE_NEED_WAKEUP,
        };
        flags.set(Flags::XDP_USE_SG, self.chunking.multi_buffer);
        flags
    }

    fn explain(&self, link: &Link, cause: &io::Error) -> Error {
        let advice = match Errno::from_io_error(cause) {
            Some(Errno::BUSY) => "; another AF_XDP program is using it",
            Some(Errno::AFNOSUPPORT) => "; the kernel needs CONFIG_XDP_SOCKETS",
            Some(Errno::INVAL) if self.chunking.multi_buffer && has_multi_buffer() == Ok(false) => {
                "; an MTU above 3818 needs Linux 6.6 or later"
            }
            Some(Errno::NOMEM) => "; lower `buffer.memory`, or free some",
            _ => "",
        };
        let mode = if self.chunking.zero_copy { " in zero-copy mode" } else { "" };
        Error::Unavailable(format!("cannot bind AF_XDP to {}{mode}: {cause}{advice}", link.name))
    }
}

fn rx_ring(socket: Socket, ring: Ring, plan: &QueuePlan) -> io::Result<RxRing> {
    let size = plan.rings[usize::from(ring.index())];
    sockopt::set_xdp_rx_ring_size(&socket, size)?;
    let layout = sockopt::xdp_mmap_offsets(&socket)?.rx;
    let entries = Shared::map(socket.as_fd(), XDP_PGOFF_RX_RING, layout, size)?;
    Ok(RxRing::new(ring, socket, Consumer::new(entries)))
}

fn no_memory(size: Bytes, cause: &io::Error) -> Error {
    let advice = match Errno::from_io_error(cause) {
        Some(Errno::NOBUFS | Errno::PERM) => {
            "it is over the memlock limit, so grant CAP_IPC_LOCK or raise `ulimit -l`"
        }
        _ => "lower `buffer.memory`, or free some",
    };
    Error::Unavailable(format!("cannot set up {size} of frame memory: {cause}; {advice}"))
}
