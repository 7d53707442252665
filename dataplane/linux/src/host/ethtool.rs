//! What ethtool's ioctl tells and sets: the driver, speed, queues and flow control.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

use weir_pipeline::units::Rate;

use super::Netlink;

// From linux/ethtool.h, whose structs are read here as arrays of 32-bit words.
const GET_SETTINGS: u32 = 0x01;
const GET_DRIVER: u32 = 0x03;
const GET_PAUSE: u32 = 0x12;
const SET_PAUSE: u32 = 0x13;
const GET_CHANNELS: u32 = 0x3c;
const SET_CHANNELS: u32 = 0x3d;

/// Large enough for `ethtool_drvinfo`, the longest of the replies.
type Words = [u32; 49];

/// The queues in use. A combined channel has one of each direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Channels {
    pub rx: u32,
    pub tx: u32,
    pub combined: u32,
}

impl Channels {
    /// At least one, since a device may not report its channels.
    pub fn rx_queues(self) -> u32 {
        self.rx.saturating_add(self.combined).max(1)
    }
}

/// A NIC's own IEEE 802.3x flow control.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FlowControl {
    /// Whether the two below come from negotiation with the peer.
    pub autoneg: bool,
    pub rx: bool,
    pub tx: bool,
}

/// Makes a `SIOCETHTOOL` call. Any socket will do, and it selects the network namespace.
fn call(socket: &Netlink, interface: &str, command: u32, values: &[u32]) -> io::Result<Words> {
    let mut words: Words = [0; _];
    words[0] = command;
    words[1..=values.len()].copy_from_slice(values);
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
    let words = call(socket, interface, GET_SETTINGS, &[]).ok()?;
    let first_half = |word: u32| {
        let [a, b, ..] = word.to_ne_bytes();
        u32::from(u16::from_ne_bytes([a, b]))
    };
    // `speed_hi` and `speed` of `struct ethtool_cmd`.
    let megabits = first_half(words[7]) << 16 | first_half(words[3]);
    (1..u32::MAX).contains(&megabits).then(|| Rate(u64::from(megabits) * 1_000_000))
}

pub(crate) fn channels(socket: &Netlink, interface: &str) -> io::Result<Channels> {
    let words = call(socket, interface, GET_CHANNELS, &[])?;
    // `rx_count`, `tx_count` and `combined_count` of `struct ethtool_channels`.
    Ok(Channels { rx: words[5], tx: words[6], combined: words[8] })
}

/// Changes the counts in which `from` and `to` differ. The others may be another switch's to
/// change.
pub(crate) fn change_channels(
    socket: &Netlink,
    interface: &str,
    from: Channels,
    to: Channels,
) -> io::Result<()> {
    let mut words = call(socket, interface, GET_CHANNELS, &[])?;
    for (word, from, to) in
        [(5, from.rx, to.rx), (6, from.tx, to.tx), (8, from.combined, to.combined)]
    {
        if from != to {
            words[word] = to;
        }
    }
    call(socket, interface, SET_CHANNELS, &words[1..9]).map(drop)
}

/// The driver's name, and the device's address on its bus.
pub(crate) fn driver(socket: &Netlink, interface: &str) -> io::Result<(String, String)> {
    let words = call(socket, interface, GET_DRIVER, &[])?;
    let text = |words: &[u32]| {
        let bytes = words.iter().flat_map(|word| word.to_ne_bytes());
        bytes.take_while(|&byte| byte != 0).map(char::from).collect()
    };
    Ok((text(&words[1..9]), text(&words[25..33])))
}

pub(crate) fn flow_control(socket: &Netlink, interface: &str) -> io::Result<FlowControl> {
    let words = call(socket, interface, GET_PAUSE, &[])?;
    Ok(FlowControl { autoneg: words[1] != 0, rx: words[2] != 0, tx: words[3] != 0 })
}

pub(crate) fn set_flow_control(
    socket: &Netlink,
    interface: &str,
    to: FlowControl,
) -> io::Result<()> {
    call(socket, interface, SET_PAUSE, &[to.autoneg, to.rx, to.tx].map(u32::from)).map(drop)
}
