//! The PFC watchdog of a port's lossless class.

use super::database::Database;
use super::notes::{NoteKind, Notes};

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
    let watched = database.field("PORT_QOS_MAP", port, "pfcwd_sw_enable");
    if watched
        .map(|field| field.priorities())
        .transpose()?
        .is_some_and(|priorities| !priorities.contains(&priority))
    {
        return Ok("off".into());
    }
    let mut assume = |what: &str| notes.about(port, NoteKind::Assumed, what);
    let Some(entry) = entry else {
        if database.has("PFC_WD") {
            return Ok("off".into());
        }
        let status = database.field("DEVICE_METADATA", "localhost", "default_pfcwd_status");
        if !status.is_some_and(|status| status.text.eq_ignore_ascii_case("enable")) {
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
