//! Wakes the thread that moves a lab's frames, when another has work for it.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use weir_config::Failure;

/// Ring it after queueing the work, and clear it before looking for any.
#[derive(Clone)]
pub(super) struct Bell(Arc<(UnixStream, UnixStream)>);

impl Bell {
    pub(super) fn new() -> Result<Self, Failure> {
        let make = || {
            let (near, far) = UnixStream::pair()?;
            near.set_nonblocking(true).and(far.set_nonblocking(true))?;
            io::Result::Ok(Self(Arc::new((near, far))))
        };
        make().map_err(|cause| Failure::Machine(format!("cannot make a socket pair: {cause}")))
    }

    pub(super) fn ring(&self) {
        // If it is full, it is ringing already.
        let _ = (&self.0.0).write(&[0]);
    }

    pub(super) fn clear(&self) {
        let _ = (&self.0.1).read(&mut [0; 256]);
    }
}

impl AsFd for Bell {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.1.as_fd()
    }
}
