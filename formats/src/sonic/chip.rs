//! The chip's buffer: its cell size and its pools.

use super::database::Database;
use super::model::{self, Model};
use crate::notes::{NoteKind, Notes};

pub(super) struct Pool {
    pub(super) name: String,
    pub(super) size: Option<u64>,
    pub(super) percentage: Option<u64>,
}

pub(super) struct Chip {
    /// Known if the input names a platform that has it.
    pub(super) model: Option<&'static Model>,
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
        let model = Model::named_in(database);
        Ok(Self {
            model,
            cell: model::cell(model, database, largest_pool, notes),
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
