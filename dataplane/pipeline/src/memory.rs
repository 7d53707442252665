//! How a node's frame memory is laid out for AF_XDP. Control works it out; the driver builds it.

use weir_classifier::RINGS;

use crate::units::Bytes;

/// What the kernel keeps free in front of a frame: `XDP_PACKET_HEADROOM`.
pub const CHUNK_FRONT_ROOM: u32 = 256;
/// Descriptors that may be on their way out of one port.
pub const TX_RING: u32 = 256;
/// The kernel's `xdp_buff_xsk`, of which it keeps one for each chunk on each RX queue.
const KERNEL_HEADER: u64 = 128;

/// The size of the UMEM's chunks, and how frames get into them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunking {
    pub size: u32,
    /// Whether a frame may take several.
    pub multi_buffer: bool,
    /// Whether the NIC writes them itself.
    pub zero_copy: bool,
}

impl Chunking {
    /// Intel's NICs size their buffers in whole KiB, so a chunk of 2KiB would hold only 1024 B.
    pub const ZERO_COPY: Self = Self { size: 4096, multi_buffer: false, zero_copy: true };

    /// Small chunks where they will do, since a chunk holds one frame however short.
    pub fn for_frames_up_to(longest: Bytes) -> Self {
        let fits = |size: &u32| longest.0 <= u64::from(size - CHUNK_FRONT_ROOM);
        let single = [2048, 4096].into_iter().find(fits);
        Self { size: single.unwrap_or(2048), multi_buffer: single.is_none(), zero_copy: false }
    }

    /// The bytes that a chunk is sure to hold.
    pub fn payload(self) -> u32 {
        let room = self.size - CHUNK_FRONT_ROOM;
        if self.zero_copy { room / 1024 * 1024 } else { room }
    }

    /// The longest frame that it can receive. A chain holds any MTU that a port may have.
    pub fn longest_frame(self) -> Bytes {
        // A NIC's full buffer may be only the first piece of a longer frame.
        let single = self.payload() - u32::from(self.zero_copy);
        Bytes(if self.multi_buffer { 16_384 } else { single.into() })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryPlan {
    pub chunking: Chunking,
    /// All the chunks in the UMEM.
    pub chunks: u64,
    /// The RX queues of each port.
    pub ports: Vec<Vec<QueuePlan>>,
    /// Whether ports and rings may be added while it runs.
    pub may_grow: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueuePlan {
    /// The size of each RX ring, a power of two. Zero for a priority with no ring.
    pub rings: [u32; RINGS],
    /// The chunks that the queue keeps ready for the kernel.
    pub fill_depth: u64,
    /// The part of the fill depth that is the port's headroom. It is not refilled while in use.
    pub headroom: u64,
    /// The most that the fill depth may grow to, since a fill ring cannot be resized.
    pub largest_fill_depth: u64,
}

impl QueuePlan {
    /// The fill depth to aim at while frames in the port's headroom use `in_headroom` chunks.
    #[inline]
    pub fn fill_depth_beside(&self, in_headroom: u64) -> u64 {
        self.fill_depth - in_headroom.min(self.headroom)
    }
}

impl MemoryPlan {
    pub fn queues(&self) -> impl Iterator<Item = &QueuePlan> {
        self.ports.iter().flatten()
    }

    /// A chunk, and the header that the kernel keeps for it on every RX queue.
    pub fn cost_per_chunk(&self) -> u64 {
        u64::from(self.chunking.size) + KERNEL_HEADER * self.queues().count() as u64
    }

    /// Grows until it also meets `other`, which has the same queues and chunking.
    pub fn cover(&mut self, other: &Self) {
        let fill_depth = |plan: &Self| plan.queues().map(|queue| queue.fill_depth).sum::<u64>();
        let outside_fill_rings =
            (self.chunks - fill_depth(self)).max(other.chunks - fill_depth(other));
        for (own, other) in self.ports.iter_mut().flatten().zip(other.queues()) {
            let added = own
                .rings
                .iter()
                .zip(other.rings)
                .filter(|(own, _)| **own == 0)
                .map(|(_, size)| u64::from(size));
            own.fill_depth = (own.fill_depth + added.sum::<u64>()).max(other.fill_depth);
            own.headroom = own.headroom.max(other.headroom);
            own.rings = std::array::from_fn(|ring| own.rings[ring].max(other.rings[ring]));
        }
        self.chunks = outside_fill_rings + fill_depth(self);
    }

    /// Gives a port this many queues, if it has fewer, each like its first.
    pub fn widen(&mut self, port: usize, queues: usize) {
        let first = self.ports[port][0];
        while self.ports[port].len() < queues {
            self.ports[port].push(first);
            self.chunks += first.fill_depth;
        }
    }

    /// The UMEM alone, which is what the memlock limit counts.
    pub fn umem_bytes(&self) -> Bytes {
        Bytes(self.chunks.saturating_mul(self.chunking.size.into()))
    }

    pub fn bytes(&self) -> Bytes {
        Bytes(self.chunks.saturating_mul(self.cost_per_chunk()))
    }
}
