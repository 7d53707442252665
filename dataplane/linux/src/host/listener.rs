//! Reads the frames that arrive on an interface that the kernel keeps.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{RecvFlags, sockopt};

use super::Link;
use super::injector::{packet_socket, require_up};
use crate::error::{Doing, Error};

/// A limit and not an allocation: a second of a gigabit link.
const BUFFER_BYTES: usize = 128 << 20;
const LONGEST_FRAME: usize = 1 << 16;

pub struct Listener {
    socket: OwnedFd,
    name: String,
    frame: Vec<u8>,
}

impl Listener {
    /// Takes every frame, whatever its destination.
    pub fn for_all(link: &Link) -> Result<Self, Error> {
        Self::open(link, libc::ETH_P_ALL, libc::PACKET_MR_PROMISC)
    }

    /// Takes only MAC Control frames, such as pauses.
    pub fn for_pauses(link: &Link) -> Result<Self, Error> {
        Self::open(link, libc::ETH_P_PAUSE, libc::PACKET_MR_ALLMULTI)
    }

    fn open(link: &Link, ether_type: i32, membership: i32) -> Result<Self, Error> {
        require_up(link)?;
        let socket = packet_socket(link, ether_type as u16)?;
        // Past the machine's limit only with CAP_NET_ADMIN.
        let sized = sockopt::set_socket_recv_buffer_size_force(&socket, BUFFER_BYTES)
            .or_else(|_| sockopt::set_socket_recv_buffer_size(&socket, BUFFER_BYTES));
        let request = libc::packet_mreq {
            mr_ifindex: link.index as i32,
            mr_type: membership as u16,
            mr_alen: 0,
            mr_address: [0; 8],
        };
        sized
            .map_err(io::Error::from)
            .and_then(|()| set_option(&socket, libc::PACKET_IGNORE_OUTGOING, &1))
            .and_then(|()| set_option(&socket, libc::PACKET_ADD_MEMBERSHIP, &request))
            .doing(format_args!("listen on {}", link.name))?;
        Ok(Self { socket, name: link.name.clone(), frame: vec![0; LONGEST_FRAME] })
    }

    /// The next frame, if one waits. The kernel has taken off its outer VLAN tag.
    pub fn receive(&mut self) -> Result<Option<&[u8]>, Error> {
        match rustix::net::recv(&self.socket, &mut self.frame[..], RecvFlags::DONTWAIT) {
            Ok((length, _)) => Ok(Some(&self.frame[..length])),
            // A link that goes down is reported once, and may come back.
            Err(Errno::AGAIN | Errno::INTR | Errno::NETDOWN) => Ok(None),
            Err(cause) => Err(cause).doing(format_args!("receive on {}", self.name)),
        }
    }

    /// Sleeps until a frame waits, a signal comes or the time is up.
    pub fn wait(&self, longest: Duration) {
        let longest = Timespec::try_from(longest).ok();
        let _ = poll(&mut [PollFd::new(&self.socket, PollFlags::IN)], longest.as_ref());
    }

    /// Since the last call: how many frames the socket has taken, and for how many it had no room.
    pub fn take_counts(&self) -> Result<(u32, u32), Error> {
        let mut counts = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
        let mut length = size_of_val(&counts) as libc::socklen_t;
        // SAFETY: the kernel writes at most `length` bytes.
        let status = unsafe {
            let (socket, counts) = (self.socket.as_raw_fd(), (&raw mut counts).cast());
            libc::getsockopt(socket, libc::SOL_PACKET, libc::PACKET_STATISTICS, counts, &mut length)
        };
        if status < 0 {
            return Err(io::Error::last_os_error()).doing("read a packet socket's counts");
        }
        Ok((counts.tp_packets.wrapping_sub(counts.tp_drops), counts.tp_drops))
    }
}

fn set_option<T>(socket: &OwnedFd, option: i32, value: &T) -> io::Result<()> {
    let (pointer, length) = (std::ptr::from_ref(value).cast(), size_of::<T>() as libc::socklen_t);
    // SAFETY: the kernel reads `length` bytes.
    let status =
        unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_PACKET, option, pointer, length) };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
