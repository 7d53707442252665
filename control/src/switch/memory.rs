//! Budgets chunks, the second resource: a frame takes at least one, however short it is.

use weir_classifier::{CONTROL_RING, RINGS};
use weir_pipeline::memory::{Chunking, MemoryPlan, PortPlan, TX_RING, WARM_WINDOW};
use weir_pipeline::settings::{PortSettings, Settings};
use weir_pipeline::units::Bytes;

use super::Clock;
use super::file::BufferFile;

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

/// Sizes the rings and the UMEM, and gives the shared buffer the chunks that `buffer.memory` leaves.
pub(super) fn plan(
    settings: &mut Settings,
    needs: &[PortNeeds],
    file: &BufferFile,
    clock: Clock,
) -> Result<MemoryPlan, String> {
    let longest = settings.ports.iter().map(PortSettings::max_frame).max().unwrap_or_default();
    let ports =
        settings.ports.iter().zip(needs).map(|(port, needs)| port_plan(port, needs, None, clock));
    let mut plan = MemoryPlan {
        chunking: Chunking::for_frames_up_to(longest),
        chunks: 0,
        ports: ports.collect(),
        may_grow: clock == Clock::Real,
    };
    let spare = if plan.may_grow { file.spare.0.0 / u64::from(plan.chunking.size) } else { 0 };
    let (fixed, memory) = (fixed_chunks(settings, &plan, clock) + spare, allowed(file, clock));
    match share_out(settings, fixed, memory.0 / plan.cost_per_chunk()) {
        Ok(chunks) => Ok(MemoryPlan { chunks, ..plan }),
        Err(needed) => {
            plan.chunks = needed;
            Err(shortfall(&plan, memory))
        }
    }
}

/// Like [`plan`], within the UMEM of a running switch. A removed port has no needs.
pub(super) fn refit(
    settings: &mut Settings,
    needs: &[Option<PortNeeds>],
    file: &BufferFile,
    running: &MemoryPlan,
) -> Result<MemoryPlan, String> {
    let ports =
        settings.ports.iter().zip(needs).enumerate().map(|(place, (port, needs))| match needs {
            Some(needs) => port_plan(port, needs, running.ports.get(place), Clock::Real),
            None => PortPlan { queues: 0, rings: [0; RINGS], stock: 0 },
        });
    let plan = MemoryPlan { ports: ports.collect(), ..running.clone() };
    let fixed = fixed_chunks(settings, &plan, Clock::Real);
    if let Err(needed) = share_out(settings, fixed, plan.chunks) {
        return Err(format!(
            "these settings need {} more UMEM than the switch has, which needs a restart; \
             `buffer.spare` keeps some in hand for changes",
            Bytes((needed - plan.chunks) * u64::from(plan.chunking.size))
        ));
    }
    let memory = allowed(file, Clock::Real);
    if plan.bytes() > memory {
        return Err(format!(
            "with the UMEM that it has, the switch needs {}, and this allows {memory}; raise it, or restart",
            plan.bytes()
        ));
    }
    Ok(plan)
}

fn allowed(file: &BufferFile, clock: Clock) -> Bytes {
    file.memory
        .map_or(if clock == Clock::Real { DEFAULT_MEMORY } else { Bytes(u64::MAX) }, |it| it.0)
}

/// The chunks that are not the shared buffer's.
fn fixed_chunks(settings: &Settings, plan: &MemoryPlan, clock: Clock) -> u64 {
    let of_port = |(port, rings): (&PortSettings, &PortPlan)| {
        let classes = port.priorities.map(|priority| &port.classes[priority]);
        let reserved: u64 =
            classes.clone().map(|class| settings.buffer.cells(class.reserved)).sum();
        let headroom: u64 = classes.map(|class| class.headroom_chunks).sum();
        let outside_stock = if clock == Clock::Lab { headroom } else { 0 };
        // A port's window, once as cells and once as frames.
        let granted = settings.scheduled.map_or(0, |it| 2 * it.window(&port.link).0 / it.cell.0);
        let stand_ins = if rings.needs_warming() { WARM_WINDOW.into() } else { 0 };
        // The TX ring twice: its frames, and copies made to mark or tag flooded ones.
        (rings.stock + stand_ins) * u64::from(rings.queues)
            + reserved
            + outside_stock
            + granted
            + 2 * u64::from(TX_RING)
    };
    settings.ports.iter().zip(&plan.ports).filter(|(port, _)| !port.is_removed).map(of_port).sum()
}

/// Gives the shared buffer what `fixed` leaves of `most` chunks. Returns the chunks used in all,
/// or else the fewest that would do.
fn share_out(settings: &mut Settings, fixed: u64, most: u64) -> Result<u64, u64> {
    let buffer = &mut settings.buffer;
    let wanted = buffer.cells(buffer.shared);
    let fewest = wanted.min(buffer.shared.0.div_ceil(BYTES_PER_CHUNK_AT_MOST));
    let shared =
        most.checked_sub(fixed).filter(|&shared| shared >= fewest).ok_or(fixed + fewest)?;
    if shared < wanted {
        buffer.shared_chunks = shared;
        buffer.lossy_chunks = shared / 2;
    }
    Ok(fixed + shared.min(wanted))
}

/// Rings and stock never shrink from `before`: the kernel gives no chunk back unused.
fn port_plan(
    port: &PortSettings,
    needs: &PortNeeds,
    before: Option<&PortPlan>,
    clock: Clock,
) -> PortPlan {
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
    let (old_rings, old_stock) = before.map_or(([0; RINGS], 0), |it| (it.rings, it.stock));
    let rings = std::array::from_fn(|ring| ring_size(chunks[ring]).max(old_rings[ring]));
    // A flood can fill a lossy ring, however large it has become.
    for priority in port.priorities.filter(|&priority| !port.classes[priority].lossless) {
        let ring = usize::from(priority.get());
        chunks[ring] = chunks[ring].max(old_rings[ring].into());
    }
    PortPlan { queues: needs.queues, rings, stock: old_stock.max(chunks.iter().sum()) }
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
