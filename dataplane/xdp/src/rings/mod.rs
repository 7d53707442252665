//! The UMEM and the AF_XDP rings over it.

mod binder;
mod kicker;
mod pool;
mod ring;
mod rx;
mod tx;

use std::os::fd::OwnedFd;
use std::sync::Arc;

pub(crate) use binder::{Binder, has_multi_buffer, open_socket};
pub(crate) use kicker::Kicker;
pub use pool::{UmemFrame, UmemPool};
use ring::Descriptor;
pub(crate) use ring::Mapping;
pub(crate) use rx::{Receiver, RxRing};
use weir_pipeline::FramePool;

/// Descriptors moved to or from a ring at once.
const BATCH: usize = 64;

/// Shared with the port manager, so that the slow last close is not on the dataplane's thread.
pub(crate) type Socket = Arc<OwnedFd>;

/// All the rings of one port.
pub(crate) struct PortRings {
    pub(crate) receivers: Vec<Receiver>,
    pub(crate) sender: tx::Sender,
}

/// The chunks that a removed port's rings still held.
pub(crate) struct Remains {
    queues: Vec<u32>,
    partial_frames: Vec<UmemFrame>,
    unsent: Vec<Descriptor>,
}

impl PortRings {
    pub(crate) fn into_remains(self) -> Remains {
        Remains {
            queues: self.receivers.iter().map(|receiver| receiver.id).collect(),
            partial_frames: self
                .receivers
                .into_iter()
                .flat_map(Receiver::into_partial_frames)
                .collect(),
            unsent: self.sender.into_pending(),
        }
    }
}

impl Remains {
    /// The frames that were counted as sent, and that the device never finished.
    pub(crate) fn unsent(&self) -> u64 {
        self.unsent.iter().filter(|descriptor| !descriptor.continues()).count() as u64
    }

    /// Frees the chunks. The sockets must be closed.
    pub(crate) fn reclaim(self, pool: &mut UmemPool) {
        pool.reclaim_from_kernel(&self.queues);
        for frame in self.partial_frames {
            pool.free(frame);
        }
        for descriptor in &self.unsent {
            pool.complete(descriptor.address);
        }
    }
}
