//! How much of the chip's pools is shared, once the priority groups have had their part.

use super::chip::Chip;
use super::groups::PriorityGroup;
use super::model::{Pooling, may_have_slices};
use super::settings::Settings;
use crate::notes::{NoteKind, Notes};
use crate::tally::most_common;

const USUAL_BUFFER: u64 = 12_000_000;

/// The `buffer` settings, given the groups of all ports.
pub(super) fn settings(
    chip: &Chip,
    groups: &[&PriorityGroup],
    notes: &mut Notes,
) -> Result<Settings, String> {
    let headroom: u64 = groups.iter().map(|group| group.headroom).sum();
    let headroom_pool = match chip.headroom_pool {
        0 => headroom.checked_div(chip.oversubscription).unwrap_or(0),
        stated => stated,
    };
    let mut settings = Settings::from([
        ("shared", format!("{}B", shared(chip, groups, headroom_pool, notes)?)),
        ("cell", format!("{}B", chip.cell)),
    ]);
    if headroom_pool > 0 {
        settings.insert("headroom_pool", format!("{headroom_pool}B"));
    }
    Ok(settings)
}

/// The shared part of the lossless groups' pool, since that decides where they pause.
fn shared(
    chip: &Chip,
    groups: &[&PriorityGroup],
    headroom_pool: u64,
    notes: &mut Notes,
) -> Result<u64, String> {
    let lossless = groups.iter().filter(|group| group.headroom > 0);
    let used = most_common(lossless.filter_map(|group| group.pool.as_deref()));
    let named = |name| chip.ingress_pools.iter().find(|pool| pool.name == name);
    let pool = used.and_then(named).or_else(|| named("ingress_lossless_pool"));
    let Some(pool) = pool.or(chip.ingress_pools.first()) else {
        let message = format!("a shared buffer of {USUAL_BUFFER}B: there is no ingress pool");
        notes.add(NoteKind::Assumed, message);
        return Ok(USUAL_BUFFER);
    };
    let name = &pool.name;
    for other in chip.ingress_pools.iter().filter(|other| other.name != *name) {
        let message = format!("further ingress pools: all classes share {name}");
        notes.about(&other.name, NoteKind::LeftOut, message);
    }

    let set_aside = |counts: &dyn Fn(&PriorityGroup) -> bool| {
        headroom_pool
            + groups.iter().filter(|group| counts(group)).map(|group| group.size).sum::<u64>()
    };
    let (all_aside, whole) = (set_aside(&|_| true), chip.largest_pool.unwrap_or(USUAL_BUFFER));
    let sized: u64 = chip.ingress_pools.iter().filter_map(|pool| pool.size).sum();
    let pooling = chip.model.map(|model| model.pooling);
    let (mut shared, mut reason) = match pool.size {
        Some(size) if pooling == Some(Pooling::Net) => {
            (size, "all of it, as on this chip reserved space and headroom lie beside it".into())
        }
        // Some platforms state what is left after reservations, and others the total.
        Some(size) if sized + all_aside <= whole => {
            (size, format!("all of it, as reserved space and headroom fit beside it in {whole}B"))
        }
        Some(size) => {
            let aside = set_aside(&|group| group.pool.as_ref().is_none_or(|own| own == name));
            let reason = format!("its {size}B less {aside}B of reserved space and headroom");
            (size.saturating_sub(aside), reason)
        }
        None => {
            let sharers = chip.ingress_pools.iter().filter(|pool| pool.size.is_none()).count();
            let percent = pool.percentage.unwrap_or(100 / sharers as u64);
            let taken = all_aside + sized;
            let reason = format!(
                "it has no size, so {percent}% of a buffer of {whole}B less {taken}B set aside"
            );
            (whole.saturating_sub(taken) * percent / 100, reason)
        }
    };
    match chip.model.map(|model| (model.name, model.pooling)) {
        Some((name, Pooling::Slices(slices))) => {
            shared /= slices;
            reason = format!(
                "{reason}, divided between the {slices} slices of {name}. All ports compete as if \
                 they were on one slice"
            );
        }
        None if may_have_slices(chip.cell) => notes.add(
            NoteKind::Assumed,
            "a chip with one memory; if it is a Tomahawk, name its `platform` in DEVICE_METADATA",
        ),
        _ => {}
    }
    if shared < chip.cell {
        return Err(format!("BUFFER_POOL|{name}: nothing is left to share: {reason}"));
    }
    notes.add(NoteKind::Assumed, format!("{name} shares {shared}B: {reason}"));
    Ok(shared)
}
