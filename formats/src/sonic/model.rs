//! What no table states about a chip: its cell size, and how it uses a pool.

use super::database::Database;
use crate::notes::{NoteKind, Notes};

pub(super) struct Model {
    pub(super) name: &'static str,
    /// None for a chip that packs frames into large buffers of DRAM.
    cell: Option<u64>,
    pub(super) pooling: Pooling,
    /// Parts of the names of platforms that have it.
    platforms: &'static [&'static str],
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Pooling {
    Whole,
    /// A pool's size is what is left after all reservations (`buffer_pool_mellanox.lua` in sonic-swss).
    Net,
    /// Each pool is split evenly between slices of the memory, and a group draws on only one.
    Slices(u64),
}

const fn model(
    name: &'static str,
    cell: Option<u64>,
    pooling: Pooling,
    platforms: &'static [&'static str],
) -> Model {
    Model { name, cell, pooling, platforms }
}

/// The cells are from `platform/mellanox/asic_table.j2` in sonic-buildimage, and `qos_params` in
/// sonic-mgmt. The slices follow from the levels at which the latter expects XOFF.
#[rustfmt::skip]
const MODELS: [Model; 14] = [
    model("Spectrum", Some(96), Pooling::Net, &["sn2"]),
    model("Spectrum-2", Some(144), Pooling::Net, &["sn3"]),
    model("Spectrum-3", Some(144), Pooling::Net, &["sn4"]),
    model("Spectrum-4", Some(192), Pooling::Net, &["sn5"]),
    model("Spectrum-6", Some(256), Pooling::Net, &["sn6"]),
    model("Trident 2", Some(208), Pooling::Whole, &["s6000", "7050qx"]),
    model("Trident 3", Some(256), Pooling::Whole, &["7050cx3", "7050sx3", "s5232", "s5248", "as7726", "as7326"]),
    model("Tomahawk", Some(208), Pooling::Slices(4), &["7060cx", "s6100", "z9100", "dx010", "as7712"]),
    model("Tomahawk 2", Some(208), Pooling::Slices(4), &["7260cx3", "z9264", "as7816"]),
    model("Tomahawk 3", Some(254), Pooling::Slices(2), &["7060dx4", "7060px4", "z9332", "as9716"]),
    model("Tomahawk 5", Some(254), Pooling::Slices(2), &["7060x6", "z9864", "nexthop4010", "nh4010"]),
    model("Tomahawk 6", Some(420), Pooling::Whole, &["7220h6"]),
    model("Jericho 2", None, Pooling::Whole, &["7800r3", "7280cr3"]),
    model("Qumran 3D", None, Pooling::Whole, &["7280r4", "nexthop5010", "nh5010"]),
];
/// The cells of common chips, for telling one from the sizes that a file has.
const COMMON_CELLS: [u64; 7] = [208, 254, 96, 144, 256, 318, 420];
const USUAL_CELL: u64 = 256;

impl Model {
    pub(super) fn named_in(database: &Database) -> Option<&'static Self> {
        ["platform", "hwsku"].into_iter().find_map(|key| {
            let name = database.field("DEVICE_METADATA", "localhost", key)?;
            let name = name.text.to_lowercase().replace(['-', '_'], "");
            MODELS.iter().find(|model| model.platforms.iter().any(|part| name.contains(part)))
        })
    }
}

/// Whether some chip with this cell splits its pools.
pub(super) fn may_have_slices(cell: u64) -> bool {
    MODELS
        .iter()
        .any(|model| model.cell == Some(cell) && matches!(model.pooling, Pooling::Slices(_)))
}

pub(super) fn cell(
    model: Option<&Model>,
    database: &Database,
    largest_pool: Option<u64>,
    notes: &mut Notes,
) -> u64 {
    let by_sizes = || {
        let sizes = stated_sizes(database);
        let misfits = |cell: &u64| sizes.iter().filter(|size| !size.is_multiple_of(*cell)).count();
        cells_dividing(largest_pool?).min_by_key(misfits)
    };
    let (cell, reason) = match (model, by_sizes()) {
        (Some(Model { name, cell: Some(cell), .. }), _) => {
            (*cell, format!("from the platform's name, as its chip is {name}"))
        }
        (Some(Model { name, .. }), _) => {
            (USUAL_CELL, format!("in place of the 4096B buffers into which {name} packs frames"))
        }
        (None, Some(cell)) => (cell, "since the largest pool is a multiple of it".into()),
        (None, None) => (USUAL_CELL, "for want of any sign".into()),
    };
    notes.add(NoteKind::Assumed, format!("a cell of {cell}B, {reason}"));
    cell
}

fn stated_sizes(database: &Database) -> Vec<u64> {
    let texts = ["BUFFER_POOL", "BUFFER_PROFILE"].into_iter().flat_map(|table| {
        let sizes = move |key| ["size", "xoff"].map(|name| database.peek(table, key, name));
        database.keys(table).flat_map(sizes)
    });
    texts.filter_map(|text| text?.parse().ok()).collect()
}

pub(super) fn cells_dividing(size: u64) -> impl Iterator<Item = u64> {
    COMMON_CELLS.into_iter().filter(move |cell| size.is_multiple_of(*cell))
}
