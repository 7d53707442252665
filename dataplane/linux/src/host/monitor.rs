//! Waits for links to change.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use netlink_sys::Socket;
use netlink_sys::protocols::{NETLINK_GENERIC, NETLINK_ROUTE};

use super::{Device, query};
use crate::error::{Doing, Error};

/// How long a link that was up gets to come back. 10GBASE-T can train for over ten seconds.
const RETURN_WAIT: Duration = Duration::from_secs(20);
/// How long a link that was administratively down gets. Short, since it may have no cable.
const FIRST_WAIT: Duration = Duration::from_secs(5);

/// Hears of changes to the links of the namespace in which it was opened: their state and MTU from
/// routing netlink, and their queues and speed from ethtool's.
pub struct LinkMonitor(Vec<Socket>);

impl LinkMonitor {
    pub fn open() -> Result<Self, Error> {
        let subscribe = |(protocol, group)| {
            let mut socket = Socket::new(protocol)?;
            socket.bind_auto()?;
            socket.add_membership(group)?;
            socket.set_non_blocking(true).map(|()| socket)
        };
        let ethtool = query::generic_group("ethtool").map(|group| (NETLINK_GENERIC, group));
        let groups = [(NETLINK_ROUTE, libc::RTNLGRP_LINK)].into_iter().chain(ethtool);
        groups.map(subscribe).collect::<io::Result<_>>().map(Self).doing("watch the links")
    }

    /// One of them becomes readable when there is news.
    pub fn sockets(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.0.iter().map(AsFd::as_fd)
    }

    /// Discards the news, and returns whether there was any.
    pub fn drain(&self) -> bool {
        let mut has_news = false;
        for socket in &self.0 {
            // ENOBUFS means that notifications were lost, and more may be queued behind it.
            let is_overflow = |cause: io::Error| cause.raw_os_error() == Some(libc::ENOBUFS);
            while socket.recv_from_full().map_or_else(is_overflow, |_| true) {
                has_news = true;
            }
        }
        has_news
    }
}

/// Waits for the real NICs that can be expected to get a carrier, going by how `devices` were
/// before they were claimed. Returns whether there were any.
pub fn await_carriers(devices: &[Device]) -> bool {
    let start = Instant::now();
    let mut awaited = devices.iter().filter(|device| {
        !device.link.is_virtual && (device.link.is_up() || !device.link.is_enabled())
    });
    let has_any = awaited.clone().next().is_some();
    for device in &mut awaited {
        let limit = if device.link.is_up() { RETURN_WAIT } else { FIRST_WAIT };
        while start.elapsed() < limit && device.look().is_some_and(|link| !link.is_up()) {
            std::thread::sleep(Duration::from_millis(20));
        }
    }
    has_any
}
