//! The link addresses of next hops, and the frames that wait for one.

use std::collections::VecDeque;
use std::net::IpAddr;

use rustc_hash::FxHashMap;

use crate::units::{Duration, Time};
use crate::wire::ethernet::Mac;

const CAPACITY: usize = 16_384;
/// How long frames wait for an address. They use buffer, so a dead host must not keep them long.
const UNRESOLVED_TIMEOUT: Duration = Duration::from_millis(200);
const ASK_EVERY: Duration = Duration::from_millis(1000);
/// An address is asked for again after this long, and forgotten if a few questions go unanswered.
const FRESH: Duration = Duration::from_millis(120_000);
const GRACE: Duration = Duration::from_millis(3000);
/// How often a kernel is told that its neighbour is in use, which has it check the address.
const USE_EVERY: Duration = Duration::from_millis(10_000);

/// A domain and an address in it. A link-local address can be in several.
pub(crate) type Key = (u16, IpAddr);

struct Entry<W> {
    mac: Option<Mac>,
    ask_at: Time,
    /// When the oldest unanswered question was put.
    asking_since: Option<Time>,
    waiting: Vec<W>,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Resolution {
    Known(Mac),
    /// An answer may be on its way.
    Pending,
    Failed,
}

/// `W` is a waiting frame.
pub(crate) struct Neighbors<W> {
    fixed: FxHashMap<IpAddr, Mac>,
    learned: FxHashMap<Key, Entry<W>>,
    /// Addresses come from a kernel, which also says when they are no longer good.
    follows_kernel: bool,
    /// When the frames that wait for each address are to be dropped, in order.
    timeouts: VecDeque<(Time, Key)>,
    next_sweep: Time,
}

impl<W> Neighbors<W> {
    pub(crate) fn new() -> Self {
        Self {
            fixed: FxHashMap::default(),
            learned: FxHashMap::default(),
            follows_kernel: false,
            timeouts: VecDeque::new(),
            next_sweep: Time::ZERO,
        }
    }

    pub(crate) fn set_fixed(&mut self, fixed: &[(IpAddr, Mac)]) {
        self.fixed = fixed.iter().copied().filter(|_| !self.follows_kernel).collect();
    }

    pub(crate) fn follow_kernel(&mut self) {
        self.follows_kernel = true;
        self.fixed.clear();
        for entry in self.learned.values_mut() {
            entry.forget();
        }
    }

    /// Records what the kernel has found, and returns the frames that waited for it.
    pub(crate) fn copy_from_kernel(&mut self, address: Key, mac: Mac) -> Vec<W> {
        let entry = self.learned.entry(address).or_insert_with(Entry::unknown);
        (entry.mac, entry.asking_since) = (Some(mac), None);
        std::mem::take(&mut entry.waiting)
    }

    pub(crate) fn forget(&mut self, address: Key) {
        if let Some(entry) = self.learned.get_mut(&address).filter(|entry| entry.mac.is_some()) {
            entry.forget();
        }
    }

    #[inline]
    pub(crate) fn fixed(&self, address: IpAddr) -> Option<Mac> {
        self.fixed.get(&address).copied()
    }

    pub(crate) fn known(&self, address: Key) -> Option<Mac> {
        self.learned.get(&address)?.mac
    }

    /// What is known of `address`, and whether to ask for it now.
    pub(crate) fn resolve(&mut self, address: Key, now: Time) -> (Resolution, bool) {
        let follows_kernel = self.follows_kernel;
        let Some(entry) = self.entry(address, now) else { return (Resolution::Failed, false) };
        let asks = now >= entry.ask_at;
        if let Some(mac) = entry.mac.filter(|_| follows_kernel) {
            entry.ask_at = if asks { now + USE_EVERY } else { entry.ask_at };
            return (Resolution::Known(mac), asks);
        }
        // After a quiet spell, an old question says nothing about the host.
        let starts = asks && (entry.asking_since.is_none() || now >= entry.ask_at + GRACE);
        if starts {
            entry.asking_since = Some(now);
        }
        if asks {
            entry.ask_at = now + ASK_EVERY;
        }
        let unanswered = entry.asking_since.map_or(Duration::ZERO, |since| now.since(since));
        entry.mac = entry.mac.filter(|_| unanswered < GRACE);
        let resolution = match entry.mac {
            Some(mac) => Resolution::Known(mac),
            None if unanswered < UNRESOLVED_TIMEOUT => Resolution::Pending,
            None => Resolution::Failed,
        };
        if starts && resolution == Resolution::Pending {
            self.timeouts.push_back((now + UNRESOLVED_TIMEOUT, address));
        }
        (resolution, asks)
    }

    /// Keeps a frame for an address that [`Self::resolve`] has just called pending.
    pub(crate) fn queue_unresolved(&mut self, address: Key, frame: W) {
        self.learned.entry(address).or_insert_with(Entry::unknown).waiting.push(frame);
    }

    /// Records an answer, and returns the frames that waited for it.
    pub(crate) fn learn(&mut self, address: Key, mac: Mac, may_add: bool, now: Time) -> Vec<W> {
        let entry = if may_add { self.entry(address, now) } else { self.learned.get_mut(&address) };
        let fresh = Entry { mac: Some(mac), ask_at: now + FRESH, ..Entry::unknown() };
        entry.map_or(Vec::new(), |entry| std::mem::replace(entry, fresh).waiting)
    }

    #[inline]
    pub(crate) fn deadline(&self) -> Time {
        self.timeouts.front().map_or(Time::NEVER, |&(at, _)| at)
    }

    /// The frames that waited for the next address to have timed out.
    pub(crate) fn expire(&mut self, now: Time) -> Option<Vec<W>> {
        let (_, address) = self.timeouts.pop_front_if(|(at, _)| *at <= now)?;
        Some(
            self.learned
                .get_mut(&address)
                .map_or(Vec::new(), |entry| std::mem::take(&mut entry.waiting)),
        )
    }

    /// Every address, with its MAC if that is known, and whether it is static.
    pub(crate) fn entries(&self) -> Vec<(IpAddr, Option<Mac>, bool)> {
        let learned = self.learned.iter().filter(|(key, _)| !self.fixed.contains_key(&key.1));
        let fixed = self.fixed.iter().map(|(&address, &mac)| (address, Some(mac), true));
        fixed.chain(learned.map(|(&key, entry)| (key.1, entry.mac, false))).collect()
    }

    pub(crate) fn waiting(&self) -> usize {
        self.learned.values().map(|entry| entry.waiting.len()).sum()
    }

    fn entry(&mut self, address: Key, now: Time) -> Option<&mut Entry<W>> {
        if self.learned.len() >= CAPACITY && now >= self.next_sweep {
            self.learned.retain(|_, entry| {
                let is_kernels = self.follows_kernel && entry.mac.is_some();
                is_kernels || now < entry.ask_at || !entry.waiting.is_empty()
            });
            self.next_sweep = now + ASK_EVERY;
        }
        if self.learned.len() >= CAPACITY {
            return self.learned.get_mut(&address);
        }
        Some(self.learned.entry(address).or_insert_with(Entry::unknown))
    }
}

impl<W> Entry<W> {
    fn unknown() -> Self {
        Self { mac: None, ask_at: Time::ZERO, asking_since: None, waiting: Vec::new() }
    }

    fn forget(&mut self) {
        (self.mac, self.ask_at, self.asking_since) = (None, Time::ZERO, None);
    }
}
