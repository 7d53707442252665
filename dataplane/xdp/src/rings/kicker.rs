//! The system call that has the kernel send what is in a TX ring. Any thread may make it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::io::Errno;
use rustix::net::{SendFlags, send};
use weir_pipeline::memory::TX_RING;

use super::Socket;

/// The descriptors that one kick sends on a kernel before 6.17.
const LEAST_BUDGET: u32 = 32;

pub(crate) struct Kicker {
    pub(super) socket: Socket,
    is_handed_over: AtomicBool,
}

impl Kicker {
    pub(super) fn new(socket: Socket) -> Self {
        Self { socket, is_handed_over: AtomicBool::new(false) }
    }

    /// In copy mode this sends the socket's budget at most, and stops at a frame that the device
    /// drops. The device counts that frame, and a dead socket is seen as a link going down.
    /// Returns whether it stopped early.
    #[inline]
    pub(super) fn kick(&self) -> bool {
        matches!(send(&self.socket, &[], SendFlags::DONTWAIT), Err(Errno::AGAIN | Errno::BUSY))
    }

    #[inline]
    pub(super) fn is_handed_over(&self) -> bool {
        self.is_handed_over.load(Ordering::Acquire)
    }

    /// Passes the kick to a TX worker. Until [`Self::kick_and_hand_back`], the ring's owner kicks
    /// only for a pause frame, since a concurrent kick may block.
    #[inline]
    pub(crate) fn hand_over(self: &Arc<Self>) -> Arc<Self> {
        self.is_handed_over.store(true, Ordering::Relaxed);
        self.clone()
    }

    pub(crate) fn kick_and_hand_back(&self) {
        for _ in 0..TX_RING / LEAST_BUDGET {
            if !self.kick() {
                break;
            }
        }
        self.is_handed_over.store(false, Ordering::Release);
    }
}
