//! The dataplane's half of cut-through: it tells XDP what the pipeline would do, and the pipeline
//! what XDP has done. The other half is [`weir_classifier::cut_through`].

mod arrays;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use arrays::Arrays;
use table::{Entry, Sample, Table};
use weir_classifier::cut_through::{LANES, Lane, Maps, Passed};
use weir_classifier::{RINGS, Word};
use weir_pipeline::units::{Bytes, PerPriority, PortId, Priorities, Time};
use weir_pipeline::{Forwarded, FramePool, Ring, SHORTCUT_REVIEW, Switch};

use crate::clock::Clock;

/// The most frames that the dataplane lets into a peer's ring of 256, XDP's among them.
const MOST_IN_RING: u64 = 224;
/// A round with more frames than this is too busy for any of its flows to be cut through.
const MOST_SAMPLES: usize = 8;

pub(crate) struct CutThrough<M = Arrays> {
    maps: Arc<M>,
    clock: Clock,
    table: Table,
    ports: Vec<Port>,
    /// This round's data frames, and the first few of them.
    arrivals: usize,
    samples: Vec<Sample>,
    version: u64,
    review_at: Time,
}

#[derive(Default)]
struct Port {
    taken: [u64; RINGS],
    has_taken_more: bool,
    /// The priorities in which a shortcut starts here, and those in which one ends here.
    starts: Priorities,
    ends: Priorities,
    /// Whether XDP paces the line.
    is_lent: bool,
    /// What the pipeline has been told of: the frames received, and those sent.
    counted: PerPriority<[Forwarded; 2]>,
}

/// A write takes the cache line from the cores that run XDP, even if it changes nothing.
#[inline]
fn keep(word: &Word, value: u64) {
    if word.get() != value {
        word.set(value);
    }
}

/// What has passed since `counted`, which it brings up to date.
fn news(passed: &Passed, counted: &mut Forwarded) -> Option<Forwarded> {
    let (frames, bytes, padding) = (passed.frames.get(), passed.bytes.get(), passed.padding.get());
    let before = std::mem::replace(counted, Forwarded { frames, bytes, padding });
    (*counted != before).then(|| Forwarded {
        frames: frames - before.frames,
        bytes: bytes - before.bytes,
        padding: padding - before.padding,
    })
}

impl<M: Maps> CutThrough<M> {
    pub(crate) fn new(maps: Arc<M>, clock: Clock) -> Self {
        Self {
            clock,
            maps,
            table: Table::new(),
            ports: Vec::with_capacity(LANES as usize),
            arrivals: 0,
            samples: Vec::with_capacity(MOST_SAMPLES),
            version: 0,
            review_at: Time::ZERO,
        }
    }

    pub(crate) fn grow(&mut self, ports: usize) {
        self.ports.resize_with(ports.min(LANES as usize), Port::default);
    }

    /// Notes a frame that the pipeline is about to be given.
    #[inline]
    pub(crate) fn take(&mut self, id: PortId, ring: Ring, head: &[u8]) {
        let Some(port) = self.ports.get_mut(id.index()) else { return };
        port.taken[usize::from(ring.index())] += 1;
        port.has_taken_more = true;
        if let Ring::Data(priority) = ring {
            self.arrivals += 1;
            if self.arrivals <= MOST_SAMPLES {
                self.samples.push(Sample::new(id, priority, head));
            }
        }
    }

    /// Takes the port's line back from XDP, and returns how many data frames its peer has room for.
    #[inline]
    pub(crate) fn begin_sending<F>(&mut self, switch: &mut Switch<F>, id: PortId) -> usize {
        let (Some(port), Some(lane)) =
            (self.ports.get_mut(id.index()), self.maps.lane(id.0.into()))
        else {
            return usize::MAX;
        };
        if std::mem::take(&mut port.is_lent) {
            switch.occupy_line(id, self.clock.to_own(lane.free_at.update(|_| Lane::TAKEN)));
        }
        match lane.interface.get() {
            0 => usize::MAX,
            _ => MOST_IN_RING.saturating_sub(lane.in_ring()) as usize,
        }
    }

    /// Counts frames that are about to be sent. Only data has an order to keep.
    #[inline]
    pub(crate) fn end_sending(&self, id: PortId, frames: usize, has_data: bool) {
        if let Some(lane) = self.maps.lane(id.0.into()).filter(|_| frames > 0) {
            let draining = if has_data { Lane::DRAINING } else { 0 };
            lane.produced.update(|produced| (produced + frames as u64) | draining);
        }
    }

    /// Call it before a round, so that the round's frames meet tables that are up to date.
    #[inline]
    pub(crate) fn begin_round<P: FramePool>(
        &mut self,
        (switch, pool): (&mut Switch<P::Frame>, &mut P),
        now: Time,
    ) {
        if now >= self.review_at {
            self.review((switch, pool), now);
        }
    }

    /// Tells XDP how things stand. Every frame that has left the pipeline must have been counted.
    #[inline]
    pub(crate) fn end_round<P: FramePool>(
        &mut self,
        (switch, pool): (&mut Switch<P::Frame>, &mut P),
        now: Time,
    ) {
        if self.version != switch.shortcuts_version() {
            self.review((switch, pool), now);
        }
        let is_light = std::mem::take(&mut self.arrivals) <= MOST_SAMPLES;
        for sample in self.samples.drain(..).filter(|_| is_light) {
            if self.maps.lane(sample.port.0.into()).is_some_and(|lane| lane.interface.get() != 0)
                && let Some(entry) =
                    self.table.offer((&*self.maps, self.clock), switch, sample, now)
            {
                add_ends(&mut self.ports, entry);
            }
        }
        for (id, port) in PortId::range(self.ports.len()).zip(&mut self.ports) {
            let Some(lane) = self.maps.lane(id.0.into()) else { break };
            let (mut idle, mut open) = (Priorities::NONE, Priorities::NONE);
            if !port.starts.is_empty() && lane.interface.get() != 0 {
                idle = switch.idle_priorities(id, port.starts);
            }
            if !port.ends.is_empty() {
                open = switch.open_priorities::<P>(id, port.ends, now);
            }
            if !open.is_empty() && !port.is_lent && lane.pace.get() != 0 {
                lane.free_at.set(self.clock.to_kernel(switch.line_free_at(id)));
                port.is_lent = true;
            }
            keep(&lane.idle, idle.0.into());
            keep(&lane.open, open.0.into());
        }
        for (id, port) in (0..).zip(&mut self.ports) {
            if std::mem::take(&mut port.has_taken_more) {
                for (ring, taken) in (0..).zip(port.taken) {
                    self.maps.class(id, ring).inspect(|class| keep(&class.taken, taken));
                }
            }
        }
    }

    /// Brings the pipeline's counters and tables up to date, and then the shortcuts.
    #[inline(never)]
    pub(crate) fn review<P: FramePool>(
        &mut self,
        (switch, pool): (&mut Switch<P::Frame>, &mut P),
        now: Time,
    ) {
        for (id, port) in PortId::range(self.ports.len()).zip(&mut self.ports) {
            for priority in Priorities::ALL {
                let Some(class) = self.maps.class(id.0.into(), priority.get()) else { break };
                let [received, sent] = &mut port.counted[priority];
                if let Some(from) = news(&class.received, received) {
                    switch.count_forwarded_from(id, priority, from);
                }
                if let Some(to) = news(&class.sent, sent) {
                    switch.count_forwarded_to(id, priority, to);
                }
            }
            switch.time_forwarded_from(id, [now, self.clock.to_own(self.maps.now())]);
            let link = &switch.settings().ports[id.index()].link;
            let pace = if link.paced { link.speed.time_for(Bytes(1 << 16)).0 } else { 0 };
            self.maps.lane(id.0.into()).inspect(|lane| keep(&lane.pace, pace.div_ceil(1000)));
            (port.starts, port.ends) = Default::default();
        }
        self.table.review((&*self.maps, self.clock), (switch, pool), now);
        for entry in &self.table.entries {
            add_ends(&mut self.ports, entry);
        }
        (self.version, self.review_at) = (switch.shortcuts_version(), now + SHORTCUT_REVIEW);
    }
}

fn add_ends(ports: &mut [Port], Entry { sample, shortcut, .. }: &Entry) {
    ports[sample.port.index()].starts.set(sample.priority, true);
    if let Some(egress) = ports.get_mut(shortcut.egress.index()) {
        egress.ends.set(sample.priority, true);
    }
}
