//! The chip's buffer: its cell size and its pools.

use super::database::Database;
use crate::notes::{NoteKind, Notes};

/// Each chip, its cell, and parts of the names of platforms that have it. The cells are from
/// `platform/mellanox/asic_table.j2` in sonic-buildimage, and `qos_params` in sonic-mgmt.
const CHIPS: [(&str, u64, &[&str]); 11] = [
    ("Spectrum", 96, &["sn2"]),
    ("Spectrum-2", 144, &["sn3"]),
    ("Spectrum-3", 144, &["sn4"]),
    ("Spectrum-4", 192, &["sn5"]),
    ("Spectrum-6", 256, &["sn6"]),
    ("Trident 2", 208, &["s6000", "7050qx"]),
    ("Trident 3", 256, &["7050cx3", "7050sx3", "s5232", "s5248", "as7726", "as7326"]),
    ("Tomahawk", 208, &["7060cx", "s6100", "z9100", "dx010", "as7712"]),
    ("Tomahawk 2", 208, &["7260cx3", "z9264", "as7816"]),
    ("Tomahawk 3", 254, &["7060dx4", "7060px4", "z9332", "as9716"]),
    ("Tomahawk 5", 254, &["7060x6", "z9864"]),
];
/// The cells of common chips, for telling one from the sizes of its pools.
const COMMON_CELLS: [u64; 5] = [208, 254, 96, 144, 256];
const USUAL_CELL: u64 = 256;

pub(super) struct Pool {
    pub(super) name: String,
    pub(super) size: Option<u64>,
    pub(super) percentage: Option<u64>,
}

pub(super) struct Chip {
    pub(super) cell: u64,
    pub(super) ingress_pools: Vec<Pool>,
    /// SONiC lets the lossless egress pool span the chip, so this stands for the whole buffer.
    pub(super) largest_pool: Option<u64>,
    /// The pools' `xoff`, or zero.
    pub(super) headroom_pool: u64,
    /// All groups' headroom over the headroom pool's size, or zero.
    pub(super) oversubscription: u64,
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
                notes.about(name, NoteKind::LeftOut, message);
                continue;
            }
            headroom_pool += pool.bytes("xoff")?.unwrap_or(0);
            let percentage = pool.count("percentage", 0..=100)?;
            ingress_pools.push(Pool { name: name.into(), size, percentage });
        }
        let defaults = database.only("DEFAULT_LOSSLESS_BUFFER_PARAMETER");
        let ratio =
            defaults.map_or(Ok(None), |entry| entry.count("over_subscribe_ratio", 0..=65_535))?;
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
}

/// Infers the cell size, which no table states.
fn cell(database: &Database, largest: Option<u64>, headroom_pool: u64, notes: &mut Notes) -> u64 {
    let by_name = ["platform", "hwsku"].into_iter().find_map(|key| {
        let name = database.field("DEVICE_METADATA", "localhost", key)?;
        let name = name.text.to_lowercase().replace(['-', '_'], "");
        let (chip, cell, _) =
            CHIPS.iter().find(|(.., parts)| parts.iter().any(|part| name.contains(part)))?;
        Some((*cell, format!("from the platform's name, as its chip is {chip}")))
    });
    let by_size = largest.and_then(|largest| cell_dividing(largest, headroom_pool));
    let by_size = by_size.map(|cell| (cell, "since the largest pool is a multiple of it".into()));
    let (cell, reason) = by_name.or(by_size).unwrap_or((USUAL_CELL, "for want of any sign".into()));
    notes.add(NoteKind::Assumed, format!("a cell of {cell}B, {reason}"));
    cell
}

/// The common cell size that divides the largest pool, and the headroom pool too if one does.
pub(super) fn cell_dividing(largest: u64, headroom_pool: u64) -> Option<u64> {
    let mut cells = COMMON_CELLS.into_iter().filter(|cell| largest.is_multiple_of(*cell));
    cells.clone().find(|cell| headroom_pool.is_multiple_of(*cell)).or_else(|| cells.next())
}
