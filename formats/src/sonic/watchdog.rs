//! The PFC watchdog of a port's lossless class.

use super::database::Database;
use crate::notes::{NoteKind, Notes};

/// SONiC's default times are this many milliseconds for every 32 ports, as `pfcwd` in
/// sonic-utilities sets them.
const USUAL_MILLIS: usize = 200;

pub(super) fn setting(
    database: &Database,
    port: &str,
    priority: u16,
    port_count: usize,
    notes: &mut Notes,
) -> Result<String, String> {
    let entry = database.entry("PFC_WD", port);
    // Reading it names POLL_INTERVAL among the fields left out: Weir does not poll.
    database.entry("PFC_WD", "global");
    let status = database.field("DEVICE_METADATA", "localhost", "default_pfcwd_status");
    let is_on_by_default = status.is_some_and(|status| status.text.eq_ignore_ascii_case("enable"));
    // SONiC watches only these priorities (`orchagent/qosorch.cpp` in sonic-swss).
    let Some(watched) = database.field("PORT_QOS_MAP", port, "pfcwd_sw_enable") else {
        if entry.is_some() || is_on_by_default {
            let message = "the watchdog where a port has no `pfcwd_sw_enable`: SONiC runs none";
            notes.about(port, NoteKind::LeftOut, message);
        }
        return Ok("off".into());
    };
    if !watched.priorities()?.contains(&priority) {
        return Ok("off".into());
    }
    let mut assume = |what: &str| notes.about(port, NoteKind::Assumed, what);
    let Some(entry) = entry else {
        if database.has("PFC_WD") {
            return Ok("off".into());
        }
        if !is_on_by_default {
            notes.add(NoteKind::Assumed, "no watchdog: there is no PFC_WD");
            return Ok("off".into());
        }
        let millis = (USUAL_MILLIS * port_count.div_ceil(32)) as u64;
        let usual = text(millis, millis, "drop");
        assume(&format!("the watchdog that `default_pfcwd_status` starts: {usual}"));
        return Ok(usual);
    };
    let detect = entry.require("detection_time")?.number(1..=3_600_000)?.unsigned_abs();
    let restore = entry.count("restoration_time", 1..=3_600_000)?.unwrap_or_else(|| {
        assume("the watchdog restores after twice its detection time");
        2 * detect
    });
    let action = entry.word("action", &["drop", "forward", "alert"])?.unwrap_or_else(|| {
        assume("the watchdog's action is drop");
        "drop"
    });
    Ok(text(detect, restore, action))
}

fn text(detect: u64, restore: u64, action: &str) -> String {
    format!("{{ detect: {detect}ms, restore: {restore}ms, action: {action} }}")
}
