//! How a node's frame memory is laid out for AF_XDP. Control works it out; the driver builds it.

use weir_classifier::RINGS;

use crate::units::Bytes;

/// What the kernel keeps free in front of a frame.
pub const CHUNK_FRONT_ROOM: u32 = 256;
/// Descriptors that may be on their way out of one port.
pub const TX_RING: u32 = 256;
/// Entries of a fill ring that may have a second, recently used chunk standing in.
pub const WARM_WINDOW: u32 = 128;

/// The size of the UMEM's chunks, and whether a frame may take several.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunking {
    pub size: u32,
    pub multi_buffer: bool,
}

impl Chunking {
    /// Small chunks where they will do, since a chunk holds one frame however short.
    pub fn for_frames_up_to(longest: Bytes) -> Self {
        let fits = |size: &u32| longest.0 <= u64::from(size - CHUNK_FRONT_ROOM);
        let single = [2048, 4096].into_iter().find(fits);
        Self { size: single.unwrap_or(2048), multi_buffer: single.is_none() }
    }

    /// The bytes that a chunk is sure to hold. Newer kernels keep a tail free for multi-buffer.
    pub fn payload(self) -> u32 {
        self.size - CHUNK_FRONT_ROOM - if self.multi_buffer { 384 } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryPlan {
    pub chunking: Chunking,
    /// All the chunks in the UMEM.
    pub chunks: u64,
    pub ports: Vec<PortPlan>,
    /// Whether ports and rings may be added while it runs.
    pub may_grow: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortPlan {
    pub queues: u32,
    /// The size of each RX ring, a power of two. Zero for a priority with no ring.
    pub rings: [u32; RINGS],
    /// The chunks that each RX queue keeps ready for the kernel.
    pub stock: u64,
}

impl PortPlan {
    /// Whether the stock is too large for the cache.
    pub fn needs_warming(&self) -> bool {
        self.stock >= 2048
    }
}

impl MemoryPlan {
    /// A chunk, and the header that the kernel keeps for it on every RX queue.
    pub fn cost_per_chunk(&self) -> u64 {
        let queues: u64 = self.ports.iter().map(|port| u64::from(port.queues)).sum();
        u64::from(self.chunking.size) + 128 * queues
    }

    /// Grows to do for `other` as well, which has the same ports and chunking.
    pub fn cover(&mut self, other: &Self) {
        let stock =
            |plan: &Self| plan.ports.iter().map(|it| it.stock * u64::from(it.queues)).sum::<u64>();
        let unstocked = (self.chunks - stock(self)).max(other.chunks - stock(other));
        for (own, other) in self.ports.iter_mut().zip(&other.ports) {
            let added = own
                .rings
                .iter()
                .zip(other.rings)
                .filter(|(own, _)| **own == 0)
                .map(|(_, size)| u64::from(size));
            own.stock = (own.stock + added.sum::<u64>()).max(other.stock);
            own.rings = std::array::from_fn(|ring| own.rings[ring].max(other.rings[ring]));
        }
        self.chunks = unstocked + stock(self);
    }

    pub fn bytes(&self) -> Bytes {
        Bytes(self.chunks.saturating_mul(self.cost_per_chunk()))
    }
}
