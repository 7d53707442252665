//! Ingress priority groups: reserved space, limit, headroom and the resume point.

use std::collections::BTreeMap;

use super::chip::Chip;
use super::database::Database;
use super::dynamic::{Pattern, XON};
use super::entry::Entry;
use super::link::Link;
use super::maps::Lane;
use super::settings::Settings;
use crate::notes::{NoteKind, Notes};

/// SONiC's `dynamic_th` for lossy traffic.
pub(super) const USUAL_LOSSY_EXPONENT: i64 = 3;
/// The greatest alpha that Weir takes, which leaves only the pool's size as a limit.
const NO_LIMIT: &str = "{ alpha: 1024 }";

/// A priority group's buffer profile.
pub(super) struct PriorityGroup {
    pub(super) pool: Option<String>,
    /// What it takes from the chip: reserved space, and headroom unless that is pooled.
    pub(super) size: u64,
    /// SONiC's `xoff`, or zero. SAI's `saibuffer.h` defines it as a size, not as a threshold.
    pub(super) headroom: u64,
    pub(super) xon: u64,
    xon_offset: Option<u64>,
    limit: String,
}

pub(super) fn alpha(exponent: i64) -> String {
    let power = 1_u64 << exponent.unsigned_abs();
    format!("{{ alpha: {}{power} }}", if exponent < 0 { "1/" } else { "" })
}

/// A profile's limit on shared use, if it states one.
pub(super) fn limit(profile: &Entry) -> Result<Option<String>, String> {
    if let Some(exponent) = profile.get("dynamic_th") {
        return Ok(Some(alpha(exponent.number(-8..=8)?)));
    }
    Ok(profile.bytes("static_th")?.map(|bytes| match bytes {
        0 => NO_LIMIT.into(),
        _ => format!("{{ static: {bytes}B }}"),
    }))
}

fn default_lossless_limit(
    database: &Database,
    port: &str,
    notes: &mut Notes,
) -> Result<String, String> {
    let defaults = database.only("DEFAULT_LOSSLESS_BUFFER_PARAMETER");
    let Some(exponent) = defaults.and_then(|entry| entry.get("default_dynamic_th")) else {
        notes.about(port, NoteKind::Assumed, "alpha 1 for lossless groups that state no limit");
        return Ok(alpha(0));
    };
    exponent.number(-8..=8).map(alpha)
}

/// The groups of a port that have a profile, by their number.
pub(super) fn read(
    database: &Database,
    chip: &Chip,
    link: &Link,
    notes: &mut Notes,
) -> Result<BTreeMap<u16, PriorityGroup>, String> {
    let mut groups = BTreeMap::new();
    for number in 0..8 {
        let key = format!("{}|{number}", link.name);
        let Some(binding) = database.entry("BUFFER_PG", &key) else { continue };
        // SONiC makes the profiles with these names at run time (`cfgmgr/buffermgr.cpp` in
        // sonic-swss), so a saved file may lack them.
        let is_made_later = binding.get("profile").is_some_and(|name| {
            name.text.starts_with("pg_lossless_")
                && database.entry("BUFFER_PROFILE", &name.text).is_none()
        });
        if !is_made_later {
            let profile = database.referred(Some(binding), "profile", "BUFFER_PROFILE")?;
            groups.insert(number, group(database, chip, link, profile, notes)?);
        }
    }
    Ok(groups)
}

fn group(
    database: &Database,
    chip: &Chip,
    link: &Link,
    profile: Option<&Entry>,
    notes: &mut Notes,
) -> Result<PriorityGroup, String> {
    database.referred(profile, "pool", "BUFFER_POOL")?;
    let pool = profile.and_then(|profile| profile.get("pool")).map(|name| name.text.to_string());
    let stated_limit = profile.map_or(Ok(None), limit)?;
    if let Some(profile) = profile
        && profile.word("headroom_type", &["static", "dynamic"])? != Some("dynamic")
    {
        return Ok(PriorityGroup {
            pool,
            size: profile.require("size")?.bytes()?,
            headroom: profile.bytes("xoff")?.unwrap_or(0),
            xon: profile.bytes("xon")?.unwrap_or(0),
            xon_offset: profile.bytes("xon_offset")?,
            limit: stated_limit
                .ok_or_else(|| profile.place.error("`dynamic_th` or `static_th` is missing"))?,
        });
    }

    let message = format!(
        "dynamic headroom by SONiC's formula for Spectrum-1 to -3 with up to four lanes and no \
         gearbox, and {XON}B reserved"
    );
    notes.about(&link.name, NoteKind::Assumed, message);
    let headroom = Pattern::read(database, notes)?.headroom(link, chip.cell, chip.pools_headroom());
    Ok(PriorityGroup {
        pool,
        size: XON + if chip.pools_headroom() { 0 } else { headroom },
        headroom,
        xon: XON,
        xon_offset: None,
        limit: stated_limit
            .map_or_else(|| default_lossless_limit(database, &link.name, notes), Ok)?,
    })
}

/// The ingress settings of the class that `lane` becomes.
pub(super) fn settings(
    database: &Database,
    chip: &Chip,
    port: &str,
    lane: &Lane,
    group: Option<&PriorityGroup>,
    notes: &mut Notes,
) -> Result<Settings, String> {
    let reserved = group.map_or(0, |group| {
        let private = if chip.pools_headroom() { 0 } else { group.headroom };
        group.size.checked_sub(private).unwrap_or_else(|| {
            notes.about(port, NoteKind::Assumed, "a `size` below `xoff` is reserved space alone");
            group.size
        })
    });
    let limit = match group {
        Some(group) => group.limit.clone(),
        None if lane.lossless => default_lossless_limit(database, port, notes)?,
        None => {
            let message = "alpha 8 and nothing reserved for lossy groups with no BUFFER_PG";
            notes.about(port, NoteKind::Assumed, message);
            alpha(USUAL_LOSSY_EXPONENT)
        }
    };
    let mut settings = Settings::from([("reserved", format!("{reserved}B")), ("limit", limit)]);
    if !lane.lossless {
        return Ok(settings);
    }

    let Some(group) = group.filter(|group| group.headroom > 0) else {
        let message = format!(
            "`headroom: auto`, {reserved}B reserved and XON 3KB below the limit for lossless \
             groups with no `xoff`; SONiC takes theirs from pg_profile_lookup.ini at run time"
        );
        notes.about(port, NoteKind::Assumed, message);
        let resume = [("resume_offset", "3KB"), ("resume_floor", "0B"), ("headroom", "auto")];
        settings.extend(resume.map(|(key, value)| (key, value.into())));
        return Ok(settings);
    };
    if group.xon_offset.is_none() {
        notes.about(port, NoteKind::Assumed, "`resume_offset` 0B where there is no `xon_offset`");
    }
    settings.extend([
        ("resume_offset", format!("{}B", group.xon_offset.unwrap_or(0))),
        // `xon` counts reserved space too, and `resume_floor` only shared.
        ("resume_floor", format!("{}B", group.xon.saturating_sub(reserved))),
        ("headroom", format!("{}B", group.headroom)),
    ]);
    Ok(settings)
}
