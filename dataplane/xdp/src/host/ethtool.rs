//! The few things that only ethtool's ioctl tells or sets.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use weir_pipeline::units::Rate;

use super::Netlink;

const GET_SETTINGS: u32 = 0x01;
const GET_DRIVER: u32 = 0x03;
const GET_PAUSE: u32 = 0x12;
const GET_FLAGS: u32 = 0x25;
const SET_FLAGS: u32 = 0x26;
const GET_CHANNELS: u32 = 0x3c;
const FLAG_RX_VLAN: u32 = 1 << 8;

/// Large enough for `ethtool_drvinfo`, the longest of the replies.
type Words = [u32; 49];

/// The queues in use. A combined channel has one of each direction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Channels {
    pub rx: u32,
    pub tx: u32,
    pub combined: u32,
}

/// A NIC's own IEEE 802.3x flow control.
#[derive(Clone, Copy, Debug, Default)]
pub struct FlowControl {
    pub rx: bool,
    pub tx: bool,
}

/// Any socket carries the ioctl to its own namespace.
fn call(socket: &Netlink, interface: &str, command: u32, value: u32) -> io::Result<Words> {
    let mut words: Words = [0; _];
    (words[0], words[1]) = (command, value);
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: words.as_mut_ptr().cast() },
    };
    for (to, from) in request.ifr_name[..libc::IFNAMSIZ - 1].iter_mut().zip(interface.bytes()) {
        *to = from as libc::c_char;
    }
    // SAFETY: the name ends in NUL, and each command above writes no more than `Words` holds.
    match unsafe { libc::ioctl(socket.as_fd().as_raw_fd(), libc::SIOCETHTOOL as _, &mut request) } {
        0 => Ok(words),
        _ => Err(io::Error::last_os_error()),
    }
}

/// The link's speed, if it has one now.
pub(super) fn speed(socket: &Netlink, interface: &str) -> Option<Rate> {
    let words = call(socket, interface, GET_SETTINGS, 0).ok()?;
    let first_half = |word: u32| {
        let [a, b, ..] = word.to_ne_bytes();
        u32::from(u16::from_ne_bytes([a, b]))
    };
    let megabits = first_half(words[7]) << 16 | first_half(words[3]);
    (1..u32::MAX).contains(&megabits).then(|| Rate(u64::from(megabits) * 1_000_000))
}

/// The RX queues in use. A device that does not say has one.
pub(super) fn rx_queues(socket: &Netlink, interface: &str) -> u32 {
    channels(socket, interface).map_or(1, |it| it.rx.saturating_add(it.combined).max(1))
}

pub(crate) fn channels(socket: &Netlink, interface: &str) -> io::Result<Channels> {
    let words = call(socket, interface, GET_CHANNELS, 0)?;
    Ok(Channels { rx: words[5], tx: words[6], combined: words[8] })
}

pub(crate) fn driver(socket: &Netlink, interface: &str) -> io::Result<String> {
    let words = call(socket, interface, GET_DRIVER, 0)?;
    let name = words[1..9].iter().flat_map(|word| word.to_ne_bytes());
    Ok(name.take_while(|&byte| byte != 0).map(char::from).collect())
}

pub(crate) fn flow_control(socket: &Netlink, interface: &str) -> io::Result<FlowControl> {
    let words = call(socket, interface, GET_PAUSE, 0)?;
    Ok(FlowControl { rx: words[2] != 0, tx: words[3] != 0 })
}

/// Turns VLAN stripping on or off, and returns whether that changed it.
pub(super) fn strip_vlans(socket: &Netlink, interface: &str, strip: bool) -> io::Result<bool> {
    let flags = call(socket, interface, GET_FLAGS, 0)?[1];
    let differs = (flags & FLAG_RX_VLAN != 0) != strip;
    if differs {
        call(socket, interface, SET_FLAGS, flags ^ FLAG_RX_VLAN)?;
    }
    Ok(differs)
}
