//! Learned and static addresses.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::settings::MacSettings;
use crate::units::{Duration, PortId, Time};
use crate::wire::ethernet::Mac;

/// A full table is searched for aged entries this many times in each ageing period.
const SWEEPS_PER_AGEING: u64 = 16;
/// An entry is renewed at most this often, which makes its age that little less exact.
const REFRESHES_PER_AGEING: u64 = 4096;
/// A page is copied between two rounds of frames, in some microseconds.
const PAGE: usize = 1024;
const NOTHING: (u64, Time) = (u64::MAX, Time::ZERO);
/// An address that moves again this soon is flapping.
const FLAP: Duration = Duration::from_millis(1000);

/// One row of the table.
#[derive(Clone, Copy, Debug)]
pub struct MacEntry {
    pub mac: Mac,
    pub port: PortId,
    /// Its VLAN or routed port, and how long ago it was seen. None for a static address.
    pub learned: Option<(u16, Duration)>,
}

#[derive(Default)]
pub(crate) struct MacTable {
    capacity: usize,
    ageing: Duration,
    fixed: FxHashMap<u64, PortId>,
    /// In an order that removals keep, so that it can be read a page at a time.
    learned: IndexMap<u64, Entry, FxBuildHasher>,
    next_sweep: Time,
    /// For each port, its last source, and until when that needs no learning again.
    recent: Vec<(u64, Time)>,
}

struct Entry {
    port: PortId,
    expires: Time,
    /// If the address moves again before this, it is flapping.
    settles: Time,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Learned {
    Yes,
    Moved,
    Flapped,
    TableFull,
}

impl MacTable {
    pub(crate) fn configure(&mut self, settings: &MacSettings, ports: usize) {
        self.recent = vec![NOTHING; ports];
        self.capacity = settings.capacity;
        self.ageing = settings.ageing;
        self.fixed = settings.fixed.iter().map(|&(mac, port)| (mac.to_bits(), port)).collect();
        self.learned.retain(|key, _| !self.fixed.contains_key(&(key & 0xffff_ffff_ffff)));
    }

    /// At half full the map clears its tombstones in place instead of growing.
    pub(crate) fn preallocate(&mut self) {
        self.learned.reserve((2 * self.capacity).saturating_sub(self.learned.len()));
    }

    #[inline(always)]
    pub(crate) fn learn(&mut self, vlan: u16, mac: Mac, port: PortId, now: Time) -> Learned {
        let (key, (recent, until)) = (key(vlan, mac), self.recent[port.index()]);
        if key == recent && now <= until {
            return Learned::Yes;
        }
        self.learn_afresh(key, mac, port, now)
    }

    fn learn_afresh(&mut self, key: u64, mac: Mac, port: PortId, now: Time) -> Learned {
        let expires = now + self.ageing;
        if let Some(entry) = self.learned.get_mut(&key) {
            let moved = entry.port != port && entry.expires > now;
            self.recent[entry.port.index()] = NOTHING;
            self.recent[port.index()] = (key, now + Duration(self.ageing.0 / REFRESHES_PER_AGEING));
            (entry.port, entry.expires) = (port, expires);
            if !moved {
                return Learned::Yes;
            }
            let is_flap = now < std::mem::replace(&mut entry.settles, now + FLAP);
            return if is_flap { Learned::Flapped } else { Learned::Moved };
        }
        if self.fixed.contains_key(&mac.to_bits()) || mac == Mac::default() {
            self.recent[port.index()] = (key, Time::NEVER);
            return Learned::Yes;
        }
        if self.learned.len() >= self.capacity && now >= self.next_sweep {
            self.learned.retain(|_, entry| entry.expires > now);
            self.next_sweep = now + Duration(self.ageing.0 / SWEEPS_PER_AGEING);
        }
        // Keeping the old entries means that a flood of addresses cannot push working hosts out.
        if self.learned.len() >= self.capacity {
            return Learned::TableFull;
        }
        self.learned.insert(key, Entry { port, expires, settles: Time::ZERO });
        Learned::Yes
    }

    #[inline(always)]
    pub(crate) fn find(&self, vlan: u16, mac: Mac, now: Time) -> Option<PortId> {
        self.fixed.get(&mac.to_bits()).copied().or_else(|| {
            let entry = self.learned.get(&key(vlan, mac))?;
            (entry.expires > now).then_some(entry.port)
        })
    }

    /// Until when the address is known to be on `port`, if it is.
    pub(crate) fn expiry(&self, vlan: u16, mac: Mac, port: PortId) -> Option<Time> {
        if self.fixed.contains_key(&mac.to_bits()) {
            return Some(Time::NEVER);
        }
        let entry = self.learned.get(&key(vlan, mac))?;
        (entry.port == port).then_some(entry.expires)
    }

    /// Takes late news that an address was seen on a port, which cannot move it there.
    pub(crate) fn renew(&mut self, (vlan, mac, port): (u16, Mac, PortId), at: Time) {
        if let Some(entry) = self.learned.get_mut(&key(vlan, mac)).filter(|it| it.port == port) {
            entry.expires = entry.expires.max(at + self.ageing);
        }
    }

    /// One page of entries, and where the next ends. Pages go from the back, since a removal moves
    /// later entries forward. The last page also has the static entries.
    pub(crate) fn page(&self, end: usize, now: Time) -> (Vec<MacEntry>, usize) {
        let end = end.min(self.learned.len());
        let start = end.saturating_sub(PAGE);
        let entry = |bits, port, learned| MacEntry { mac: Mac::from_bits(bits), port, learned };
        let fixed = self.fixed.iter().take_while(|_| start == 0);
        let fixed = fixed.map(|(&bits, &port)| entry(bits, port, None));
        let living = self.learned[start..end].iter().filter(|(_, row)| row.expires > now);
        let learned = living.map(|(&key, row)| {
            entry(key, row.port, Some(((key >> 48) as u16, (now + self.ageing).since(row.expires))))
        });
        (fixed.chain(learned).collect(), start)
    }

    pub(crate) fn move_port(&mut self, from: PortId, to: PortId) {
        if from != to {
            self.forget_port(to);
            self.recent[from.index()] = NOTHING;
            for entry in self.learned.values_mut().filter(|entry| entry.port == from) {
                entry.port = to;
            }
        }
    }

    pub(crate) fn forget_port(&mut self, port: PortId) {
        self.recent[port.index()] = NOTHING;
        self.learned.retain(|_, entry| entry.port != port);
    }
}

#[inline]
fn key(vlan: u16, mac: Mac) -> u64 {
    u64::from(vlan) << 48 | mac.to_bits()
}
