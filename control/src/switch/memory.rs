//! Budgets chunks, the second resource: a frame takes at least one, however short it is.

use weir_classifier::{CONTROL_RING, RINGS};
use weir_pipeline::memory::{Chunking, MemoryPlan, PortPlan, TX_RING, WARM_WINDOW};
use weir_pipeline::settings::{PortSettings, Settings};
use weir_pipeline::units::Bytes;

use super::Clock;

const DEFAULT_MEMORY: Bytes = Bytes(1_000_000_000);
const SMALL_RING: u64 = 256;
/// A lossy ring holds little, so that a flood can take few chunks.
const LARGEST_LOSSY_RING: u64 = 1024;
/// A lab hands the kernel one frame at a time.
const LAB_RING: u64 = 16;
/// With fewer chunks than one for this many bytes, even full frames could not fill the buffer.
const BYTES_PER_CHUNK_AT_MOST: u64 = 1024;

/// What the plan needs to know of a port beyond its settings.
pub(super) struct PortNeeds {
    pub(super) queues: u32,
    /// Chunks of full frames that arrive in `reaction`.
    pub(super) lossy_ring: u64,
}

/// Sizes the rings and the UMEM, and gives the shared buffer the chunks that `memory` leaves.
pub(super) fn plan(
    settings: &mut Settings,
    needs: &[PortNeeds],
    memory: Option<Bytes>,
    clock: Clock,
) -> Result<MemoryPlan, String> {
    let longest = settings.ports.iter().map(PortSettings::max_frame).max().unwrap_or_default();
    let ports = settings.ports.iter().zip(needs).map(|(port, needs)| port_plan(port, needs, clock));
    let mut plan = MemoryPlan {
        chunking: Chunking::for_frames_up_to(longest),
        chunks: 0,
        ports: ports.collect(),
    };
    for (port, rings) in settings.ports.iter().zip(&plan.ports) {
        let classes = port.priorities.map(|priority| &port.classes[priority]);
        let reserved: u64 =
            classes.clone().map(|class| settings.buffer.cells(class.reserved)).sum();
        let headroom: u64 = classes.map(|class| class.headroom_chunks).sum();
        let outside_stock = if clock == Clock::Lab { headroom } else { 0 };
        let stand_ins = if rings.needs_warming() { WARM_WINDOW.into() } else { 0 };
        // The TX ring twice: its frames, and copies made to mark or tag flooded ones.
        plan.chunks += (rings.stock + stand_ins) * u64::from(rings.queues)
            + reserved
            + outside_stock
            + 2 * u64::from(TX_RING);
    }

    let buffer = &mut settings.buffer;
    let wanted = buffer.cells(buffer.shared);
    let fewest = wanted.min(buffer.shared.0.div_ceil(BYTES_PER_CHUNK_AT_MOST));
    let memory =
        memory.unwrap_or(if clock == Clock::Real { DEFAULT_MEMORY } else { Bytes(u64::MAX) });
    let shared = (memory.0 / plan.cost_per_chunk()).checked_sub(plan.chunks);
    let Some(shared) = shared.filter(|&shared| shared >= fewest) else {
        plan.chunks += fewest;
        return Err(shortfall(&plan, memory));
    };
    if shared < wanted {
        buffer.shared_chunks = shared;
        buffer.lossy_chunks = shared / 2;
    }
    plan.chunks += shared.min(wanted);
    Ok(plan)
}

fn port_plan(port: &PortSettings, needs: &PortNeeds, clock: Clock) -> PortPlan {
    let mut chunks = [0; RINGS];
    chunks[usize::from(CONTROL_RING)] = SMALL_RING;
    for priority in port.priorities {
        let class = &port.classes[priority];
        chunks[usize::from(priority.get())] = if class.lossless {
            class.headroom_chunks + SMALL_RING
        } else {
            needs.lossy_ring.next_power_of_two().clamp(SMALL_RING, LARGEST_LOSSY_RING)
        };
    }
    if clock == Clock::Lab {
        chunks = chunks.map(|chunks| chunks.min(LAB_RING));
    }
    let ring_size =
        |chunks: u64| if chunks == 0 { 0 } else { chunks.min(1 << 30).next_power_of_two() as u32 };
    PortPlan { queues: needs.queues, rings: chunks.map(ring_size), stock: chunks.iter().sum() }
}

fn shortfall(plan: &MemoryPlan, memory: Bytes) -> String {
    let queues = if plan.ports.iter().any(|port| port.queues > 1) {
        ", or use fewer RX queues (`ethtool -L IFACE combined 1`)"
    } else {
        ""
    };
    format!(
        "these settings need {} of memory, and `buffer.memory` allows {memory}; raise it, or lower \
         `reaction`, `max_frame_rate`, `headroom` or `buffer.shared`{queues}",
        plan.bytes()
    )
}
