//! The chip's buffer: its cell, and how much of its pools is shared.

use super::database::Database;
use super::groups::Group;
use super::most_common;
use super::notes::{Kind, Notes};
use super::render::Settings;

/// Cells by a part of the platform's name.
const SPECTRUM_CELLS: [(&str, u64); 5] =
    [("sn2", 96), ("sn3", 144), ("sn4", 144), ("sn5", 192), ("sn6", 256)];
/// The cells of common chips, for telling one from the sizes of its pools.
const COMMON_CELLS: [u64; 5] = [208, 254, 96, 144, 256];
const USUAL_CELL: u64 = 256;
const USUAL_BUFFER: u64 = 12_000_000;

struct Pool {
    name: String,
    size: Option<u64>,
    percentage: Option<u64>,
}

pub(super) struct Chip {
    pub(super) cell: u64,
    ingress_pools: Vec<Pool>,
    /// SONiC lets the lossless egress pool span the chip, so this stands for the whole buffer.
    largest_pool: Option<u64>,
    /// The pools' `xoff`, or zero.
    headroom_pool: u64,
    /// All groups' headroom over the headroom pool's size, or zero.
    oversubscription: u64,
}

impl Chip {
    pub(super) fn read(database: &Database, notes: &mut Notes) -> Result<Self, String> {
        let (mut ingress_pools, mut largest_pool, mut headroom_pool) = (Vec::new(), None, 0);
        for name in database.keys("BUFFER_POOL") {
            let Some(pool) = database.entry("BUFFER_POOL", name) else { continue };
            // Each profile's own threshold says the same.
            pool.word("mode", &["static", "dynamic"])?;
            pool.require("type")?;
            let size = pool.bytes("size")?;
            largest_pool = largest_pool.max(size);
            if pool.word("type", &["ingress", "egress", "both"])? == Some("egress") {
                let message = "egress pools: `egress_limit` goes by the one shared buffer";
                notes.about(name, Kind::LeftOut, message);
                continue;
            }
            headroom_pool += pool.bytes("xoff")?.unwrap_or(0);
            let percentage = pool.count("percentage", 0..=100)?;
            ingress_pools.push(Pool { name: name.into(), size, percentage });
        }
        let defaults = database.only("DEFAULT_LOSSLESS_BUFFER_PARAMETER");
        let ratio = defaults.map_or(Ok(None), |it| it.count("over_subscribe_ratio", 0..=65_535))?;
        Ok(Self {
            cell: cell(database, largest_pool, headroom_pool, notes),
            ingress_pools,
            largest_pool,
            headroom_pool,
            oversubscription: ratio.unwrap_or(0),
        })
    }

    pub(super) fn pools_headroom(&self) -> bool {
        self.headroom_pool > 0 || self.oversubscription > 0
    }

    /// The `buffer` settings, given the groups of all ports.
    pub(super) fn settings(
        &self,
        groups: &[&Group],
        notes: &mut Notes,
    ) -> Result<Settings, String> {
        let headroom: u64 = groups.iter().map(|group| group.headroom).sum();
        let headroom_pool = match self.headroom_pool {
            0 => headroom.checked_div(self.oversubscription).unwrap_or(0),
            stated => stated,
        };
        let mut settings = Settings::from([
            ("shared", format!("{}B", self.shared(groups, headroom_pool, notes)?)),
            ("cell", format!("{}B", self.cell)),
        ]);
        if headroom_pool > 0 {
            settings.insert("headroom_pool", format!("{headroom_pool}B"));
        }
        Ok(settings)
    }

    /// The shared part of the lossless groups' pool, since that decides where they pause.
    fn shared(
        &self,
        groups: &[&Group],
        headroom_pool: u64,
        notes: &mut Notes,
    ) -> Result<u64, String> {
        let lossless = groups.iter().filter(|group| group.headroom > 0);
        let used = most_common(lossless.filter_map(|group| group.pool.as_deref()));
        let named = |name| self.ingress_pools.iter().find(|pool| pool.name == name);
        let pool = used.and_then(named).or_else(|| named("ingress_lossless_pool"));
        let Some(pool) = pool.or(self.ingress_pools.first()) else {
            let message = format!("a shared buffer of {USUAL_BUFFER}B: there is no ingress pool");
            notes.add(Kind::Assumed, message);
            return Ok(USUAL_BUFFER);
        };
        let name = &pool.name;
        for other in self.ingress_pools.iter().filter(|other| other.name != *name) {
            let message = format!("further ingress pools: all classes share {name}");
            notes.about(&other.name, Kind::LeftOut, message);
        }

        let set_aside = |counts: &dyn Fn(&Group) -> bool| {
            headroom_pool + groups.iter().filter(|it| counts(it)).map(|it| it.size).sum::<u64>()
        };
        let (all_aside, whole) = (set_aside(&|_| true), self.largest_pool.unwrap_or(USUAL_BUFFER));
        let sized: u64 = self.ingress_pools.iter().filter_map(|pool| pool.size).sum();
        let (shared, reason) = match pool.size {
            // Some platforms state what is left after reservations, and others the total.
            Some(size) if sized + all_aside <= whole => (
                size,
                format!("all of it, as reserved space and headroom fit beside it in {whole}B"),
            ),
            Some(size) => {
                let aside = set_aside(&|group| group.pool.as_ref().is_none_or(|it| it == name));
                let reason = format!("its {size}B less {aside}B of reserved space and headroom");
                (size.saturating_sub(aside), reason)
            }
            None => {
                let sharers = self.ingress_pools.iter().filter(|pool| pool.size.is_none()).count();
                let percent = pool.percentage.unwrap_or(100 / sharers as u64);
                let taken = all_aside + sized;
                let reason = format!(
                    "it has no size, so {percent}% of a buffer of {whole}B less {taken}B set aside"
                );
                (whole.saturating_sub(taken) * percent / 100, reason)
            }
        };
        if shared < self.cell {
            return Err(format!("BUFFER_POOL|{name}: nothing is left to share: {reason}"));
        }
        notes.add(Kind::Assumed, format!("{name} shares {shared}B: {reason}"));
        Ok(shared)
    }
}

/// No table states the cell.
fn cell(database: &Database, largest: Option<u64>, headroom_pool: u64, notes: &mut Notes) -> u64 {
    let platform = database.field("DEVICE_METADATA", "localhost", "platform");
    let by_platform = platform.and_then(|platform| {
        let (_, cell) = SPECTRUM_CELLS.iter().find(|(part, _)| platform.text.contains(part))?;
        Some((*cell, "from the platform's name"))
    });
    let divides = |cell: &u64| {
        largest.is_some_and(|size| size.is_multiple_of(*cell))
            && headroom_pool.is_multiple_of(*cell)
    };
    let by_size = COMMON_CELLS.into_iter().find(divides);
    let by_size = by_size.map(|cell| (cell, "since the largest pool is a multiple of it"));
    let (cell, reason) = by_platform.or(by_size).unwrap_or((USUAL_CELL, "for want of any sign"));
    notes.add(Kind::Assumed, format!("a cell of {cell}B, {reason}"));
    cell
}
