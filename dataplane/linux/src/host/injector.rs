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
        let name = &link.name;
        if !link.is_up() {
            return Err(Error::Unavailable(format!(
                "{name} is down, or its peer is; try `ip link set dev {name} up`"
            )));
        }
        Self::bind(link)
    }

    pub fn bind(link: &Link) -> Result<Self, Error> {
        let name = link.name.clone();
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
            libc::bind(
                socket.as_raw_fd(),
                (&raw const address).cast(),
                size_of_val(&address) as u32,
            )
        };
        if status < 0 {
            return Err(std::io::Error::last_os_error()).doing(format_args!("bind to {name}"));
        }
        Ok(Self { socket, name })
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
