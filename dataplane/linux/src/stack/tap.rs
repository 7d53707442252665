//! A TAP: an interface whose wire is a file descriptor. It goes when that is closed.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;

use netlink_packet_route::RouteNetlinkMessage as Message;
use netlink_packet_route::link::{LinkAttribute, LinkFlags};
use weir_pipeline::wire::ethernet::Mac;

use crate::error::{Doing, Error};
use crate::host::{Link, Netlink, about};

/// What makes the kernel treat the interface as a router's port: it says so in neighbour
/// discovery, routes round a lost carrier, and announces its addresses when the carrier returns.
const SYSCTLS: [(&str, &str, &str); 7] = [
    ("ipv4", "ignore_routes_with_linkdown", "1"),
    ("ipv4", "arp_notify", "1"),
    // Or its questions would tie a virtual router's address to the TAP's own MAC.
    ("ipv4", "arp_announce", "2"),
    ("ipv6", "forwarding", "1"),
    ("ipv6", "ignore_routes_with_linkdown", "1"),
    ("ipv6", "ndisc_notify", "1"),
    ("ipv6", "keep_addr_on_down", "1"),
];

pub struct Tap {
    file: File,
    pub index: u32,
}

impl Tap {
    /// Makes the interface in the thread's namespace. It is down, and has no carrier.
    pub fn create(name: &str) -> Result<Self, Error> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).custom_flags(libc::O_NONBLOCK);
        let file = options.open("/dev/net/tun").doing("open /dev/net/tun")?;
        // SAFETY: all zeros is a valid `ifreq`.
        let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
        for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(name.bytes()) {
            *to = from as libc::c_char;
        }
        request.ifr_ifru.ifru_flags = (libc::IFF_TAP | libc::IFF_NO_PI | libc::IFF_TUN_EXCL) as i16;
        // SAFETY: TUNSETIFF reads and writes one `ifreq`.
        match check(unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, &raw mut request) }) {
            Err(cause) if cause.raw_os_error() == Some(libc::EBUSY) => {
                return Err(Error::Unavailable(format!(
                    "there is an interface {name} already; give each switch its own network \
                     namespace, or its own names for its ports"
                )));
            }
            made => made.doing(format_args!("make the TAP {name}"))?,
        }
        let tap = Self { file, index: Netlink::open()?.link(name)?.index };
        tap.set_carrier(false).doing(format_args!("set the carrier of {name}"))?;
        set_sysctls(name)?;
        Ok(tap)
    }

    /// Gives it these where they differ from what it was given `before`. One that is new comes up.
    pub fn configure(
        &self,
        before: Option<(Mac, u32)>,
        (mac, mtu): (Mac, u32),
    ) -> Result<(), Error> {
        if before == Some((mac, mtu)) {
            return Ok(());
        }
        let netlink = Netlink::open()?;
        let Some(link) = netlink.link_by_index(self.index) else { return Ok(()) };
        let wanted = [
            before.is_none_or(|old| old.0 != mac).then(|| LinkAttribute::Address(mac.0.into())),
            before.is_none_or(|old| old.1 != mtu).then_some(LinkAttribute::Mtu(mtu)),
        ];
        let set = |attribute| netlink.set_attribute(self.index, attribute);
        let bring_up = || netlink.set_flags(self.index, LinkFlags::Up, LinkFlags::Up);
        (wanted.into_iter().flatten().try_for_each(set))
            .and_then(|()| if before.is_none() { bring_up() } else { Ok(()) })
            .doing(format_args!("set up {}", link.name))?;
        // An MTU under 1280 takes IPv6 away, and it comes back with the defaults.
        set_sysctls(&link.name)
    }

    /// The interface as it is now, unless someone has deleted it.
    pub fn link(&self) -> Option<Link> {
        Netlink::open().ok()?.link_by_index(self.index)
    }

    pub fn set_carrier(&self, is_on: bool) -> io::Result<()> {
        let is_on = libc::c_int::from(is_on);
        // SAFETY: TUNSETCARRIER reads one `int`.
        check(unsafe { libc::ioctl(self.file.as_raw_fd(), libc::TUNSETCARRIER, &raw const is_on) })
    }

    /// Frees its name now, whoever still holds the descriptor.
    pub fn delete(&self) -> Result<(), Error> {
        // It may be gone already.
        let _ = Netlink::open()?.request(Message::DelLink(about(self.index)));
        Ok(())
    }

    /// Takes a frame that the kernel has sent, without waiting.
    pub fn read(&self, frame: &mut [u8]) -> io::Result<usize> {
        (&self.file).read(frame)
    }

    /// Has the kernel receive a frame. It counts what it refuses among the interface's drops.
    pub fn write(&self, frame: &[u8]) {
        let _ = (&self.file).write(frame);
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

fn set_sysctls(name: &str) -> Result<(), Error> {
    for (family, key, value) in SYSCTLS {
        let path = format!("/proc/sys/net/{family}/conf/{name}/{key}");
        match std::fs::write(&path, value) {
            // The interface has no IPv6.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {}
            written => written.doing(format_args!("write {path}"))?,
        }
    }
    Ok(())
}

fn check(status: libc::c_int) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
