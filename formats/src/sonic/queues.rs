//! Egress queues: the limit, marking and scheduling.

use super::database::Database;
use super::entry::Entry;
use super::groups::{USUAL_LOSSY_EXPONENT, alpha, limit};
use super::maps::{Lane, USUAL_LOSSLESS};
use super::settings::{SERVICE, Settings};
use crate::notes::{NoteKind, Notes};

/// SONiC's AZURE_LOSSLESS, from `qos_config.j2` in sonic-buildimage.
const USUAL_MARKING: &str = "{ min: 1048576B, max: 2097152B, probability: 5% }";
const ECN_MODES: [&str; 8] = [
    "ecn_none",
    "ecn_green",
    "ecn_yellow",
    "ecn_red",
    "ecn_green_yellow",
    "ecn_green_red",
    "ecn_yellow_red",
    "ecn_all",
];

/// The egress settings of the class that `lane` becomes.
pub(super) fn settings(
    database: &Database,
    port: &str,
    lane: &Lane,
    notes: &mut Notes,
) -> Result<Settings, String> {
    let key = format!("{port}|{}", lane.queue);
    let (queue, buffer) = (database.entry("QUEUE", &key), database.entry("BUFFER_QUEUE", &key));
    let mut note = |kind, message: &str| notes.about(port, kind, message);
    let mut settings = Settings::new();

    let profile = database.referred(buffer, "profile", "BUFFER_PROFILE")?;
    database.referred(profile, "pool", "BUFFER_POOL")?;
    if profile.map_or(Ok(None), |profile| profile.bytes("size"))?.is_some_and(|size| size > 0) {
        note(NoteKind::LeftOut, "the space reserved for egress queues");
    }
    match (profile.map_or(Ok(None), limit)?, lane.lossless) {
        (Some(_), true) => note(NoteKind::LeftOut, "egress limits on lossless queues"),
        (None, true) => {}
        (Some(limit), false) => _ = settings.insert("egress_limit", limit),
        (None, false) => {
            note(
                NoteKind::Assumed,
                "an `egress_limit` of alpha 8 for lossy queues that state none",
            );
            settings.insert("egress_limit", alpha(USUAL_LOSSY_EXPONENT));
        }
    }

    let ecn = match database.referred(queue, "wred_profile", "WRED_PROFILE")? {
        Some(profile) => marking(profile, lane.lossless, &mut note)?,
        None if lane.lossless && !database.has("QUEUE") => {
            note(
                NoteKind::Assumed,
                &format!("lossless queues mark as AZURE_LOSSLESS: {USUAL_MARKING}"),
            );
            Some(USUAL_MARKING.into())
        }
        None => None,
    };
    settings.insert("ecn", ecn.unwrap_or_else(|| "off".into()));

    let service = match database.referred(queue, "scheduler", "SCHEDULER")? {
        Some(scheduler) => service(scheduler, &mut note)?,
        None => {
            note(
                NoteKind::Assumed,
                "with no scheduler, weight 15 for queues 3 and 4 and 14 for others",
            );
            format!("weight: {}", if USUAL_LOSSLESS.contains(&lane.queue) { 15 } else { 14 })
        }
    };
    settings.insert(SERVICE, service);
    Ok(settings)
}

/// Goes by green, which is every frame's colour when nothing polices.
fn marking(
    profile: &Entry,
    lossless: bool,
    note: &mut impl FnMut(NoteKind, &str),
) -> Result<Option<String>, String> {
    let mode = profile.word("ecn", &ECN_MODES)?;
    let drops = profile.word("wred_green_enable", &["true", "false"])? == Some("true");
    let name = &profile.place.key;
    if !mode.is_some_and(|mode| mode == "ecn_all" || mode.contains("green")) {
        note(
            NoteKind::LeftOut,
            &format!("{name}, which does not mark: Weir has no WRED without ECN"),
        );
        return Ok(None);
    }
    if drops && lossless {
        note(
            NoteKind::LeftOut,
            "WRED drops in lossless queues: frames without ECN are only counted",
        );
    } else if !drops && !lossless {
        note(NoteKind::Assumed, &format!("{name} drops lossy frames that it cannot mark"));
    }
    let upper = profile.require("green_max_threshold")?;
    let (min, max) = (profile.require("green_min_threshold")?.bytes()?, upper.bytes()?);
    if min > max {
        return Err(upper.error(format_args!("{max} is below `green_min_threshold`, {min}")));
    }
    let percent = profile.count("green_drop_probability", 0..=100)?.unwrap_or_else(|| {
        note(NoteKind::Assumed, &format!("{name} has probability 100%"));
        100
    });
    Ok(Some(format!("{{ min: {min}B, max: {max}B, probability: {percent}% }}")))
}

fn service(scheduler: &Entry, note: &mut impl FnMut(NoteKind, &str)) -> Result<String, String> {
    let name = &scheduler.place.key;
    match scheduler.word("type", &["DWRR", "WRR", "STRICT"])? {
        Some("STRICT") => return Ok("strict: true".into()),
        Some("DWRR") => {}
        _ => note(NoteKind::Assumed, &format!("{name} is DWRR, which shares by bytes")),
    }
    let weight = scheduler.count("weight", 1..=100)?.unwrap_or_else(|| {
        note(NoteKind::Assumed, &format!("{name} has weight 1"));
        1
    });
    Ok(format!("weight: {weight}"))
}
