//! The dynamic buffer model, in which SONiC works out headroom at run time.
//!
//! The formula and its constants follow `cfgmgr/buffer_headroom_mellanox.lua` in sonic-swss.

use super::database::Database;
use super::link::Link;
use crate::notes::{NoteKind, Notes};

/// The bytes that a Spectrum's pipeline holds, which the model reserves and resumes at.
pub(super) const XON: u64 = 19 * 1024;
const MAC_AND_PHY_BYTES: f64 = 0.8 * 1024.0;
const METRES_PER_SECOND: f64 = 1.98e8;
const SMALL_FRAME: f64 = 64.0;
/// Added to private headroom that was sized for a mix of frames.
const MARGIN: u64 = 2048;

/// The traffic that headroom is sized for.
pub(super) struct Pattern {
    mtu: u64,
    small_percent: u64,
}

impl Pattern {
    pub(super) fn read(database: &Database, notes: &mut Notes) -> Result<Self, String> {
        let mut value = |name, range, usual| {
            let entry = database.only("LOSSLESS_TRAFFIC_PATTERN");
            let written = entry.map_or(Ok(None), |entry| entry.count(name, range))?;
            if written.is_none() {
                notes.add(
                    NoteKind::Assumed,
                    format!("LOSSLESS_TRAFFIC_PATTERN has `{name}` {usual}"),
                );
            }
            Ok::<_, String>(written.unwrap_or(usual))
        };
        Ok(Self {
            mtu: value("mtu", 64..=16_000, 1024)?,
            small_percent: value("small_packet_percentage", 0..=100, 50)?,
        })
    }

    /// What SONiC would set `xoff` to.
    pub(super) fn headroom(&self, link: &Link, cell: u64, has_headroom_pool: bool) -> u64 {
        let cable = 2.0 * link.metres / METRES_PER_SECOND * link.megabits as f64 * 1e6 / 8.0;
        let peer = 64.0 * f64::from(link.peer_quanta());
        let in_flight = link.mtu as f64 + cable + peer + MAC_AND_PHY_BYTES;
        let waste = if cell > 128 { cell.div_ceil(64) } else { (2 * cell).div_ceil(cell + 1) };
        let mtu = self.mtu as f64;
        let sized_for = |small: f64| {
            let wasteful = SMALL_FRAME / (SMALL_FRAME * small + mtu * (1.0 - small));
            let bytes = mtu + in_flight * (1.0 - wasteful + wasteful * waste as f64);
            (bytes.ceil() as u64).next_multiple_of(1024)
        };
        let headroom = sized_for(self.small_percent as f64 / 100.0);
        let has_margin = !has_headroom_pool && headroom + MARGIN < sized_for(1.0);
        headroom + if has_margin { MARGIN } else { 0 }
    }
}
