//! Budgets chunks, the second resource: a frame takes at least one, however short it is.

use weir_classifier::{CONTROL_RING, RINGS};
use weir_pipeline::headroom::Delays;
use weir_pipeline::memory::{Chunking, MemoryPlan, QueuePlan, TX_RING};
use weir_pipeline::settings::{ControlPlane, KERNEL_QUEUE, MIRROR_QUEUE, PortSettings, Settings};
use weir_pipeline::units::{Bytes, PerPriority};

use super::file::BufferFile;
use super::{Clock, Platform, Promise, Resolved};

/// Without `buffer.memory`, a switch takes more than this only if its ports need it.
const USUAL_MEMORY: Bytes = Bytes(1_000_000_000);
const MOST_MEMORY: Bytes = Bytes(4_000_000_000);
const SMALLEST_RING: u64 = 32;
const SMALL_RING: u64 = 256;
/// A lossy ring holds little, so that a flood can take few chunks.
const LARGEST_LOSSY_RING: u64 = 1024;
/// A lab hands the kernel one frame at a time.
const LAB_RING: u64 = 16;
/// A fill ring cannot be resized, so it leaves room for its port to become faster.
const FILL_RING_AT_LEAST: u64 = 32_768;
/// With fewer chunks than one for this many bytes, even full frames could not fill the buffer.
const BYTES_PER_CHUNK_AT_MOST: u64 = 1024;

/// What the plan needs to know of a port beyond its settings.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PortNeeds {
    pub(super) queues: u32,
    pub(super) delays: Delays,
    /// The headroom chunks that each class should have.
    pub(super) wanted: PerPriority<u64>,
    /// The fewest with which it is worth running.
    pub(super) least: PerPriority<u64>,
}

/// The fractions of their wanted chunks to offer the ports, largest first, until memory suffices.
fn shares() -> impl Iterator<Item = f64> {
    std::iter::successors(Some(1.0), |share| Some(share * 0.8)).take(24).chain([0.0])
}

fn most_memory(file: &BufferFile, clock: Clock, platform: Platform) -> Bytes {
    let by_machine = Bytes(platform.memory.0 / 2).clamp(USUAL_MEMORY, MOST_MEMORY);
    file.memory
        .map_or(if clock == Clock::Real { by_machine } else { Bytes(u64::MAX) }, |size| size.0)
}

/// Sizes the rings and the UMEM, and gives the shared buffer the chunks that `buffer.memory`
/// leaves.
pub(super) fn plan(
    mut settings: Settings,
    needs: Vec<PortNeeds>,
    file: &BufferFile,
    (clock, platform, chunking): (Clock, Platform, Chunking),
) -> Result<Resolved, String> {
    let may_grow = clock == Clock::Real;
    let spare = if may_grow { file.spare.0.0 / u64::from(chunking.size) } else { 0 };
    let most = most_memory(file, clock, platform);
    let usual = (may_grow && file.memory.is_none()).then_some((USUAL_MEMORY, 1.0));

    let mut plan = MemoryPlan { chunking, chunks: 0, ports: Vec::new(), may_grow };
    for (memory, share) in usual.into_iter().chain(shares().map(|share| (most, share))) {
        let offer = Offer { share, chunking, clock, before: None };
        let ports = settings.ports.iter_mut().zip(&needs);
        plan.ports = ports.map(|(port, needs)| offer.take(port, needs, needs.least)).collect();
        let fixed = fixed_chunks(&settings, &plan) + spare;
        plan.chunks = fixed + fewest_shared(&settings);
        if plan.bytes() <= memory {
            let shared = memory.0 / plan.cost_per_chunk() - fixed;
            plan.chunks = fixed + share_out(&mut settings, shared);
            return Ok(Resolved::new(settings, plan, needs.into_iter().map(Some).collect(), clock));
        }
    }
    Err(format!(
        "these settings need {} of memory, and `buffer.memory` allows {most}; raise it, or lower \
         `reaction`, `max_frame_rate`, `headroom` or `buffer.shared`",
        plan.bytes()
    ))
}

/// Like [`plan`], within the UMEM of a running switch. A removed port has no needs. A change that
/// `has_happened` to a link cannot be refused, so its port makes do with what there is.
pub(super) fn refit(
    mut settings: Settings,
    needs: Vec<Option<PortNeeds>>,
    file: &BufferFile,
    (running, platform): (&Resolved, Platform),
    has_happened: bool,
) -> Result<Resolved, String> {
    let mut plan = running.memory.clone();
    let old_needs = |place: usize| running.needs.get(place).and_then(Option::as_ref);
    let is_changed = |place: usize| needs[place].as_ref() != old_needs(place);
    // Returns the chunks to spare, or else how many are missing.
    let mut offer = |share: f64| {
        let ports =
            settings.ports.iter_mut().zip(&needs).enumerate().map(|(place, (port, needs))| {
                let Some(needs) = needs else { return Vec::new() };
                let before = running.memory.ports.get(place).filter(|queues| !queues.is_empty());
                let least = PerPriority::from_fn(|priority| {
                    let old = running.settings.ports.get(place).filter(|_| before.is_some());
                    let had = old.map_or(0, |old| old.classes[priority].headroom_chunks);
                    let kept = had.min(needs.wanted[priority]);
                    let must_do = has_happened || !is_changed(place);
                    if must_do { kept } else { kept.max(needs.least[priority]) }
                });
                let (share, chunking) =
                    (if is_changed(place) { share } else { 0.0 }, plan.chunking);
                let before = before.map(Vec::as_slice);
                Offer { share, chunking, clock: Clock::Real, before }.take(port, needs, least)
            });
        plan.ports = ports.collect();
        let needed = fixed_chunks(&settings, &plan) + fewest_shared(&settings);
        let left = plan.chunks.checked_sub(needed).ok_or_else(|| {
            format!(
                "these settings need {} more UMEM than the switch has, which needs a restart; \
                 `buffer.spare` keeps some in hand for changes",
                Bytes((needed - plan.chunks) * u64::from(plan.chunking.size))
            )
        })?;
        let is_cramped = |queues: &[QueuePlan]| {
            queues.iter().any(|queue| queue.fill_depth > queue.largest_fill_depth)
        };
        match settings.ports.iter().zip(&plan.ports).find(|(_, queues)| is_cramped(queues)) {
            None => Ok(left),
            Some((port, _)) => Err(format!(
                "this much headroom on {} takes a larger fill ring, which needs a restart",
                port.name
            )),
        }
    };
    let left = offer(0.0)?;
    // One port's new queues leave half of what there is for the next port's.
    let has_queues = |place: usize| needs[place].as_ref().is_some_and(|needs| needs.queues > 1);
    let kept = if (0..needs.len()).any(|place| is_changed(place) && has_queues(place)) {
        left / 2
    } else {
        0
    };
    for share in shares() {
        if offer(share).is_ok_and(|left| left >= kept) {
            break;
        }
    }

    let memory = most_memory(file, Clock::Real, platform);
    let grown = if file.memory.is_some() { memory } else { memory.max(running.memory.bytes()) };
    if plan.bytes() > grown && !has_happened {
        return Err(format!(
            "with the UMEM that it has, the switch needs {}, and this allows {memory}; raise it, \
             or restart",
            plan.bytes()
        ));
    }
    let shared = plan.chunks - fixed_chunks(&settings, &plan);
    share_out(&mut settings, shared);
    Ok(Resolved::new(settings, plan, needs, Clock::Real))
}

impl Resolved {
    fn new(
        settings: Settings,
        memory: MemoryPlan,
        needs: Vec<Option<PortNeeds>>,
        clock: Clock,
    ) -> Self {
        let sizes = (memory.chunking, settings.buffer.cell);
        let promise = |((port, queues), needs): ((_, &Vec<_>), &Option<PortNeeds>)| {
            let needs = needs.as_ref().filter(|_| clock == Clock::Real)?;
            Promise::of(port, &needs.delays, queues, sizes)
        };
        let promises = settings.ports.iter().zip(&memory.ports).zip(&needs).map(promise).collect();
        Self { settings, memory, promises, needs }
    }
}

/// The chunks that are not the shared buffer's.
fn fixed_chunks(settings: &Settings, plan: &MemoryPlan) -> u64 {
    let of_port = |(port, queues): (&PortSettings, &Vec<QueuePlan>)| {
        let classes = port.priorities.map(|priority| &port.classes[priority]);
        let reserved: u64 =
            classes.clone().map(|class| settings.buffer.cells(class.reserved)).sum();
        let headroom: u64 = classes.map(|class| class.headroom_chunks).sum();
        let beyond_fill_depth =
            headroom.saturating_sub(queues.iter().map(|queue| queue.headroom).sum());
        // A port's window, once as cells and once as frames.
        let granted = settings
            .scheduled
            .map_or(0, |scheduled| 2 * scheduled.window(&port.link).0 / scheduled.cell.0);
        let fill_depth: u64 = queues.iter().map(|queue| queue.fill_depth).sum();
        let frame = port.max_frame().0.div_ceil(plan.chunking.payload().into());
        let mirrored = if port.is_mirror { MIRROR_QUEUE as u64 * frame } else { 0 };
        let has_kernel = settings.routing.control_plane == ControlPlane::Linux;
        let queues_of_kernel = if has_kernel { port.priorities.count() as u64 } else { 0 };
        let of_kernel = queues_of_kernel * u64::from(KERNEL_QUEUE) * frame;
        // The TX ring twice: its frames, and copies made to mark or tag flooded ones.
        fill_depth
            + reserved
            + beyond_fill_depth
            + granted
            + mirrored
            + of_kernel
            + 2 * u64::from(TX_RING)
    };
    settings.ports.iter().zip(&plan.ports).filter(|(port, _)| !port.is_removed).map(of_port).sum()
}

fn fewest_shared(Settings { buffer, .. }: &Settings) -> u64 {
    buffer.cells(buffer.shared).min(buffer.shared.0.div_ceil(BYTES_PER_CHUNK_AT_MOST))
}

/// Gives the shared buffer up to `chunks`, and returns how many it takes.
fn share_out(Settings { buffer, .. }: &mut Settings, chunks: u64) -> u64 {
    let wanted = buffer.cells(buffer.shared);
    if chunks < wanted {
        buffer.shared_chunks = chunks;
        buffer.lossy_chunks = chunks / 2;
    }
    chunks.min(wanted)
}

struct Offer<'a> {
    /// The fraction of its wanted chunks that the port gets.
    share: f64,
    chunking: Chunking,
    clock: Clock,
    /// The port's present queues. They never shrink: the kernel gives no chunk back unused.
    before: Option<&'a [QueuePlan]>,
}

impl Offer<'_> {
    fn part_of(&self, chunks: u64) -> u64 {
        (chunks as f64 * self.share) as u64
    }

    /// Sets the port's headroom chunks, to no fewer than `least`, and plans its queues.
    fn take(
        &self,
        port: &mut PortSettings,
        needs: &PortNeeds,
        least: PerPriority<u64>,
    ) -> Vec<QueuePlan> {
        for priority in port.priorities {
            let offered = self.part_of(needs.wanted[priority]);
            port.classes[priority].headroom_chunks = offered.max(least[priority]);
        }
        let before = self.before.unwrap_or_default();
        let count = before.len().max(needs.queues as usize);
        (0..count).map(|queue| self.queue(port, needs, before.get(queue))).collect()
    }

    fn queue(&self, port: &PortSettings, needs: &PortNeeds, old: Option<&QueuePlan>) -> QueuePlan {
        let has_one = needs.queues == 1;
        let lossy_ring = needs.delays.full_chunks(self.chunking).next_power_of_two();
        let lossy_ring = lossy_ring.clamp(SMALL_RING, LARGEST_LOSSY_RING);
        let fitted = |ring: u64| match has_one && old.is_none() {
            true => ring,
            false => self.part_of(ring).max(SMALLEST_RING).next_power_of_two(),
        };
        let (mut chunks, mut headroom) = ([0; RINGS], 0);
        chunks[usize::from(CONTROL_RING)] = fitted(SMALL_RING);
        for priority in port.priorities {
            let class = &port.classes[priority];
            let own = match self.before {
                _ if has_one => class.headroom_chunks,
                Some(_) => self.part_of(needs.wanted[priority]),
                None => (class.headroom_chunks.div_ceil(needs.queues.into()))
                    .max(self.part_of(needs.wanted[priority])),
            };
            let small = if has_one { SMALL_RING } else { fitted(SMALL_RING) };
            chunks[usize::from(priority.get())] =
                if class.lossless { own + small } else { fitted(lossy_ring) };
            headroom += own;
        }
        if self.clock == Clock::Lab {
            (chunks, headroom) = (chunks.map(|chunks| chunks.min(LAB_RING)), 0);
        }
        let ring_size = |chunks: u64| match chunks {
            0 => 0,
            _ => chunks.min(1 << 30).next_power_of_two() as u32,
        };
        let old_rings = old.map_or([0; RINGS], |old| old.rings);
        let rings = std::array::from_fn(|ring| ring_size(chunks[ring]).max(old_rings[ring]));
        // A flood can fill a lossy ring, however large it has become.
        let lossy = port.priorities.filter(|&priority| !port.classes[priority].lossless);
        for ring in lossy.map(|priority| priority.get()).chain([CONTROL_RING]).map(usize::from) {
            chunks[ring] = rings[ring].into();
        }
        let fill_depth: u64 = chunks.iter().sum();
        let room =
            if self.clock == Clock::Real { (2 * fill_depth).max(FILL_RING_AT_LEAST) } else { 0 };
        let new = QueuePlan {
            rings,
            fill_depth,
            headroom,
            largest_fill_depth: room.next_power_of_two() - 1,
        };
        old.map_or(new, |old| QueuePlan {
            rings,
            fill_depth: fill_depth.max(old.fill_depth),
            headroom: headroom
                .max(old.headroom)
                .min(fill_depth.max(old.fill_depth) - (fill_depth - headroom)),
            largest_fill_depth: old.largest_fill_depth,
        })
    }
}
