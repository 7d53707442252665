//! Everything about one port, in Weir's terms.

use std::collections::BTreeMap;

use super::chip::Chip;
use super::database::Database;
use super::groups::{self, PriorityGroup};
use super::link::Link;
use super::maps::{self, Lane};
use super::settings::Settings;
use super::{queues, watchdog};
use crate::notes::{NoteKind, Notes};

pub(super) struct ImportedPort {
    pub(super) link: Link,
    pub(super) trusts_pcp: bool,
    pub(super) groups: BTreeMap<u16, PriorityGroup>,
    /// By priority.
    pub(super) classes: BTreeMap<u16, ImportedClass>,
}

pub(super) struct ImportedClass {
    pub(super) lane: Lane,
    /// Only what has an effect: a lossy class has no `headroom`, for one.
    pub(super) settings: Settings,
}

impl ImportedPort {
    pub(super) fn read(
        database: &Database,
        chip: &Chip,
        name: &str,
        port_count: usize,
        notes: &mut Notes,
    ) -> Result<Self, String> {
        let link = Link::read(database, name, notes)?;
        let groups = groups::read(database, chip, &link, notes)?;
        let with_headroom =
            groups.iter().filter(|(_, group)| group.headroom > 0).map(|(&at, _)| at);
        let pfc = maps::pfc_priorities(database, name, with_headroom.collect(), notes)?;
        let sorting = maps::sort(database, name, &pfc, notes)?;

        let mut classes = BTreeMap::<u16, ImportedClass>::new();
        for (priority, lane) in sorting.lanes {
            if classes.values().any(|other| other.lane.group == lane.group) {
                let message = "that classes share a priority group: each has its limit to itself";
                notes.about(name, NoteKind::LeftOut, message);
            }
            let group = groups.get(&lane.group);
            let mut settings = Settings::from([("lossless", lane.lossless.to_string())]);
            settings.extend(groups::settings(database, chip, name, &lane, group, notes)?);
            settings.extend(queues::settings(database, name, &lane, notes)?);
            if lane.lossless {
                let watchdog = watchdog::setting(database, name, priority, port_count, notes)?;
                settings.insert("watchdog", watchdog);
            }
            classes.insert(priority, ImportedClass { lane, settings });
        }
        Ok(Self { link, trusts_pcp: sorting.trusts_pcp, groups, classes })
    }

    pub(super) fn has_pfc(&self) -> bool {
        self.classes.values().any(|class| class.lane.lossless)
    }
}
