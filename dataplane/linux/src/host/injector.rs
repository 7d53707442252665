//! Sends single frames from an interface that the kernel keeps.

use std::os::fd::{AsRawFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType};

use super::Link;
use crate::error::{Doing, Error};

/// How long a device may go on refusing one frame.
const PATIENCE: Duration = Duration::from_secs(1);

/// A packet socket that receives nothing.
pub struct Injector {
    socket: OwnedFd,
    name: String,
}

impl Injector {
    pub fn open(link: &Link) -> Result<Self, Error> {
        require_up(link)?;
        Self::bind(link)
    }

    pub fn bind(link: &Link) -> Result<Self, Error> {
        Ok(Self { socket: packet_socket(link, 0)?, name: link.name.clone() })
    }

    /// Offers the frame once, whatever becomes of it.
    pub fn try_send(&self, frame: &[u8]) {
        let _ = rustix::net::send(&self.socket, frame, SendFlags::DONTWAIT);
    }

    /// Sends the frame, trying again while the device's queue is full.
    pub fn send(&self, frame: &[u8]) -> Result<(), Error> {
        let start = Instant::now();
        loop {
            match rustix::net::send(&self.socket, frame, SendFlags::empty()) {
                // The peer counts each try as a drop, so back off exponentially.
                Err(Errno::NOBUFS) if start.elapsed() < PATIENCE => {
                    std::thread::sleep(start.elapsed())
                }
                Err(Errno::NOBUFS) => {
                    let name = &self.name;
                    return Err(Error::Unavailable(format!(
                        "{name} keeps refusing a frame; its peer may have a smaller MTU"
                    )));
                }
                outcome => return outcome.map(drop).doing(format_args!("send on {}", self.name)),
            }
        }
    }
}

pub(super) fn require_up(link: &Link) -> Result<(), Error> {
    let name = &link.name;
    link.is_up().then_some(()).ok_or_else(|| {
        Error::Unavailable(format!(
            "{name} is down, or its peer is; try `ip link set dev {name} up`"
        ))
    })
}

/// A packet socket on one interface, which receives the frames of `ether_type`: none for 0.
pub(super) fn packet_socket(link: &Link, ether_type: u16) -> Result<OwnedFd, Error> {
    let socket = rustix::net::socket_with(
        AddressFamily::PACKET,
        SocketType::RAW,
        SocketFlags::CLOEXEC,
        None,
    );
    let socket = socket.doing("open a packet socket, which takes CAP_NET_RAW")?;
    // SAFETY: all zeros is a valid address, and `bind` is given its size.
    let status = unsafe {
        let mut address: libc::sockaddr_ll = std::mem::zeroed();
        (address.sll_family, address.sll_ifindex) = (libc::AF_PACKET as u16, link.index as i32);
        address.sll_protocol = ether_type.to_be();
        libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as u32)
    };
    if status < 0 {
        return Err(std::io::Error::last_os_error()).doing(format_args!("bind to {}", link.name));
    }
    Ok(socket)
}
