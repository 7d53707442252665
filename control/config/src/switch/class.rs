//! Classes: their checks, their settings and the table that sorts frames into them.

use indexmap::IndexMap;
use weir_classifier::PortTable;
use weir_pipeline::settings::{ClassSettings, MAX_BUFFER, Service, Watchdog};
use weir_quantity::Ranges;

use super::check_name;
use super::fabric::Discard;
use super::file::{ClassFile, Trust, UnknownUnicast};
use crate::yaml::{Error, Node};

/// The class that takes whatever no other matches.
pub const DEFAULT_CLASS: &str = "default";
pub(super) const DEFAULT_WEIGHT: u32 = 50;

/// Checks the classes that are written at `path` in `tree`.
pub(super) fn check_set(
    classes: &IndexMap<String, ClassFile>,
    tree: &Node,
    path: &[&str],
) -> Result<(), Error> {
    if !classes.contains_key(DEFAULT_CLASS) {
        return Err(
            tree.error(path, "the class `default` must stay: it takes what no other matches")
        );
    }
    for (index, (name, class)) in classes.iter().enumerate() {
        let fail = |keys: &[&str], message: &str| {
            Err(tree.error(&[path, &[name], keys].concat(), message))
        };
        if let Err(message) = check_name(name) {
            return fail(&[], &message);
        }
        if class.priority > 7 {
            return fail(&["priority"], "a priority is 0 to 7");
        }
        if let Some((other, _)) =
            classes[..index].iter().find(|(_, it)| it.priority == class.priority)
        {
            let message = format!(
                "the class `{other}` also has priority {}; choose another, remove that class \
                 with `{other}: null`, or start from `profile: none`",
                class.priority
            );
            return fail(&["priority"], &message);
        }
        match class.weight {
            Some(_) if class.strict => return fail(&["weight"], "a strict class has no weight"),
            Some(0 | 10_001..) => return fail(&["weight"], "a weight is 1 to 10000"),
            _ => {}
        }
        for (key, size) in [
            ("reserved", class.reserved),
            ("headroom", class.headroom.0.unwrap_or_default()),
            ("resume_offset", class.resume_offset.unwrap_or_default()),
        ] {
            if size.0 > MAX_BUFFER {
                return fail(&[key], &format!("the most is {MAX_BUFFER}"));
            }
        }
    }
    Ok(())
}

/// The class's settings, but for headroom and credit, which depend on the port.
pub(super) fn settings(name: &str, class: &ClassFile, watchdog: Option<Watchdog>) -> ClassSettings {
    let defaults = ClassSettings::default();
    let weight = Service::Weight(class.weight.unwrap_or(DEFAULT_WEIGHT));
    ClassSettings {
        name: name.into(),
        lossless: class.lossless,
        trims: class.discard == Discard::Trim && !class.lossless,
        multipath: class.multipath.into(),
        reserved: class.reserved.0,
        limit: class.limit.map_or(defaults.limit, |limit| limit.0),
        resume_offset: class.resume_offset.map_or(defaults.resume_offset, |size| size.0),
        resume_floor: class.resume_floor.0,
        egress_limit: class.egress_limit.0.map(|limit| limit.0),
        ecn: class.ecn.0.map(|ecn| ecn.0),
        service: if class.strict { Service::Strict } else { weight },
        flood_unknown: class.unknown_unicast == UnknownUnicast::Flood,
        watchdog: class.watchdog.map_or(watchdog, |own| own.0.map(|own| own.0)),
        ..defaults
    }
}

/// Where two classes claim the same marking, the higher priority has it.
pub(super) fn table(classes: &IndexMap<String, ClassFile>, trust: Trust) -> PortTable {
    let mut table = PortTable::new(classes.get(DEFAULT_CLASS).map_or(0, |class| class.priority));
    table.trust_pcp = (trust == Trust::Pcp).into();
    let mut rising: Vec<_> = classes.values().collect();
    rising.sort_by_key(|class| class.priority);
    for ClassFile { priority, matches, .. } in rising {
        Ranges::flatten(&matches.dscp).for_each(|dscp| table.dscp[usize::from(dscp)] = *priority);
        Ranges::flatten(&matches.pcp).for_each(|pcp| table.pcp[usize::from(pcp)] = *priority);
        if matches.roce {
            table.roce = *priority;
        }
    }
    table
}
