//! The flows that XDP has a shortcut for, each with a frame's head by which to find it again.

use weir_classifier::cut_through::{self as shared, Maps, SHORTCUTS};
use weir_classifier::{FLOW_BYTES, Flow, FlowKey, Verdict, classify};
use weir_pipeline::units::{Duration, PortId, Priority, Time};
use weir_pipeline::{FramePool, Shortcut, Switch};

use crate::clock::Clock;

/// A flow that has been quiet for this long gives its place to another that needs it.
const YIELDS_AFTER: Duration = Duration::from_millis(1000);
const FORGOTTEN_AFTER: Duration = Duration::from_millis(30_000);

/// The head of a frame that the pipeline has had.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub(super) port: PortId,
    pub(super) priority: Priority,
    /// Of the whole frame.
    length: usize,
    bytes: [u8; FLOW_BYTES],
}

pub(super) struct Entry {
    pub(super) sample: Sample,
    pub(super) shortcut: Shortcut,
    key: FlowKey,
    place: u32,
    used_at: Time,
}

pub(super) struct Table {
    pub(super) entries: Vec<Entry>,
    /// For each place in XDP's array, its index among the entries.
    indices: Box<[Option<u16>]>,
}

impl Sample {
    #[inline]
    pub(super) fn new(port: PortId, priority: Priority, head: &[u8]) -> Self {
        let (length, mut bytes) = (head.len().min(FLOW_BYTES), [0; FLOW_BYTES]);
        bytes[..length].copy_from_slice(&head[..length]);
        Self { port, priority, length: head.len(), bytes }
    }

    fn head(&self) -> &[u8] {
        &self.bytes[..self.length.min(FLOW_BYTES)]
    }

    fn shortcut<F>(&self, switch: &Switch<F>, now: Time) -> Option<Shortcut> {
        switch.shortcut((self.port, self.priority), self.head(), now)
    }
}

impl Entry {
    /// Gives XDP all of it, or with `is_valid` false takes it away.
    fn write(&self, maps: &impl Maps, clock: Clock, is_valid: bool) {
        let Some(shared) = maps.shortcut(self.place) else { return };
        let Shortcut { egress, macs, longest, burst, finishes_checksums, until, .. } =
            self.shortcut;
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        shared.version.add(1);
        for (word, value) in shared.key.iter().zip(self.key) {
            word.set(value);
        }
        shared.way.set(
            u64::from(egress.0)
                | flag(macs.is_some(), shared::Shortcut::ROUTED)
                | flag(finishes_checksums, shared::Shortcut::CHECKS_SUMS),
        );
        let ([to, from], mut both) = (macs.unwrap_or_default(), [0; 16]);
        both[..6].copy_from_slice(&to.0);
        both[6..12].copy_from_slice(&from.0);
        for (word, bytes) in shared.macs.iter().zip(both.as_chunks().0) {
            word.set(u64::from_le_bytes(*bytes));
        }
        shared.longest.set(longest.0);
        shared.burst.set(burst.map_or(u64::MAX, |burst| burst.0));
        shared.until.set(flag(is_valid, clock.to_kernel(until)));
        shared.version.add(1);
    }
}

impl Table {
    pub(super) fn new() -> Self {
        let entries = Vec::with_capacity(SHORTCUTS as usize);
        Self { entries, indices: vec![None; SHORTCUTS as usize].into() }
    }

    /// Gives the sample's flow a shortcut, if it can have one and has none that fits the frame.
    pub(super) fn offer<F>(
        &mut self,
        (maps, clock): (&impl Maps, Clock),
        switch: &Switch<F>,
        sample: Sample,
        now: Time,
    ) -> Option<&Entry> {
        let table = &switch.settings().ports[sample.port.index()].table;
        let verdict = Verdict { ring: sample.priority.get(), ..classify(sample.head(), table) };
        let key = Flow::of(sample.head(), sample.port.0.into(), verdict)?.key;
        let place = shared::Shortcut::place_of(&key);
        let index = self.indices[place as usize].map(usize::from);
        if let Some(old) = index.map(|index| &mut self.entries[index]) {
            old.used_at = if old.key == key { now } else { old.used_at };
            let is_outgrown = old.key == key && sample.length as u64 > old.shortcut.longest.0;
            if now < old.used_at + YIELDS_AFTER && !is_outgrown {
                return None;
            }
        }
        let entry =
            Entry { sample, shortcut: sample.shortcut(switch, now)?, key, place, used_at: now };
        entry.write(maps, clock, true);
        match index {
            Some(index) => self.entries[index] = entry,
            None => {
                self.indices[place as usize] = Some(self.entries.len() as u16);
                self.entries.push(entry);
            }
        }
        self.entries.get(index.unwrap_or(self.entries.len() - 1))
    }

    /// Tells the switch which shortcuts were used, and then finds each of them afresh.
    pub(super) fn review<P: FramePool>(
        &mut self,
        (maps, clock): (&impl Maps, Clock),
        (switch, pool): (&mut Switch<P::Frame>, &mut P),
        now: Time,
    ) {
        for entry in &mut self.entries {
            let last_used = maps.shortcut(entry.place).map_or(0, |shared| shared.last_used.get());
            let at = clock.to_own(last_used);
            if at > entry.used_at {
                entry.used_at = at;
                switch.note_use(pool, &entry.shortcut, (at, now));
            }
            self.indices[entry.place as usize] = None;
        }
        self.entries.retain_mut(|entry| {
            let found = entry.sample.shortcut(switch, now);
            let Some(found) = found.filter(|_| now < entry.used_at + FORGOTTEN_AFTER) else {
                entry.write(maps, clock, false);
                return false;
            };
            // A frame that met a whole rewrite would go up, and take its flow with it.
            entry.shortcut.until = found.until;
            if std::mem::replace(&mut entry.shortcut, found) != found {
                entry.write(maps, clock, true);
            } else if let Some(shared) = maps.shortcut(entry.place) {
                shared.until.set(clock.to_kernel(found.until));
            }
            true
        });
        for (index, entry) in (0..).zip(&self.entries) {
            self.indices[entry.place as usize] = Some(index);
        }
    }
}
