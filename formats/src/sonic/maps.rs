//! Follows a port's QoS maps, from markings to Weir's priorities.
//!
//! SONiC gives a traffic class a queue, a priority group and a PFC priority, each by its own map.
//! In Weir they are one number: the PFC priority if the class is lossless, and otherwise its queue.

use std::collections::BTreeMap;
use std::convert::identity;

use super::database::Database;
use super::entry::Entry;
use crate::notes::{NoteKind, Notes, list};
use crate::tally::most_common;

/// Where SONiC usually has PFC.
pub(super) const USUAL_LOSSLESS: [u16; 2] = [3, 4];

/// The frames of one priority on one port.
pub(super) struct Lane {
    pub(super) dscp: Vec<u16>,
    pub(super) pcp: Vec<u16>,
    pub(super) queue: u16,
    pub(super) group: u16,
    pub(super) lossless: bool,
}

pub(super) struct Sorting {
    pub(super) lanes: BTreeMap<u16, Lane>,
    pub(super) trusts_pcp: bool,
}

/// One kind of map: the field of PORT_QOS_MAP that names it, and its table.
struct MapKind {
    field: &'static str,
    table: &'static str,
    /// What SONiC's map called AZURE gives, in `qos_config.j2` of sonic-buildimage.
    usual: fn(u16) -> u16,
}

const DSCP: MapKind = MapKind {
    field: "dscp_to_tc_map",
    table: "DSCP_TO_TC_MAP",
    usual: |dscp| match dscp {
        8 => 0,
        5 => 2,
        3 | 4 => dscp,
        46 => 5,
        48 => 6,
        _ => 1,
    },
};
const PCP: MapKind =
    MapKind { field: "dot1p_to_tc_map", table: "DOT1P_TO_TC_MAP", usual: identity };
const QUEUE: MapKind =
    MapKind { field: "tc_to_queue_map", table: "TC_TO_QUEUE_MAP", usual: identity };
const GROUP: MapKind = MapKind {
    field: "tc_to_pg_map",
    table: "TC_TO_PRIORITY_GROUP_MAP",
    usual: |class| if matches!(class, 3 | 4 | 7) { class } else { 0 },
};
const PFC_QUEUE: MapKind =
    MapKind { field: "pfc_to_queue_map", table: "MAP_PFC_PRIORITY_TO_QUEUE", usual: identity };
const PFC_GROUP: MapKind = MapKind {
    field: "pfc_to_pg_map",
    table: "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
    usual: identity,
};

/// Indexed by what it maps from.
type Map = [u16; 64];

impl MapKind {
    /// The map that the port names. Of the `global` entry, SONiC applies only the DSCP map
    /// (`handleGlobalQosMap` in sonic-swss, `orchagent/qosorch.cpp`).
    fn bound(&self, database: &Database, port: &str) -> Result<Option<Map>, String> {
        let named =
            |key| database.referred(database.entry("PORT_QOS_MAP", key), self.field, self.table);
        let global = if self.table == DSCP.table { named("global")? } else { None };
        named(port)?.or(global).map(|entry| self.read(entry)).transpose()
    }

    fn bound_or_assumed(
        &self,
        database: &Database,
        port: &str,
        notes: &mut Notes,
    ) -> Result<Map, String> {
        if let Some(map) = self.bound(database, port)? {
            return Ok(map);
        }
        let named = |key| database.peek("PORT_QOS_MAP", key, self.field);
        let ports = database.keys("PORT_QOS_MAP").filter(|key| *key != "global");
        let name = most_common(ports.filter_map(named))
            .or_else(|| database.keys(self.table).find(|name| Some(*name) != named("global")));
        match name.and_then(|name| Some((name, database.entry(self.table, name)?))) {
            Some((name, entry)) => {
                notes.about(port, NoteKind::Assumed, format!("the files' {} `{name}`", self.table));
                self.read(entry)
            }
            None => {
                notes.about(
                    port,
                    NoteKind::Assumed,
                    format!("SONiC's usual {}, AZURE", self.table),
                );
                Ok(self.usual_map())
            }
        }
    }

    fn usual_map(&self) -> Map {
        std::array::from_fn(|from| (self.usual)(from as u16))
    }

    /// What a map does not list goes to 0, as in the hardware.
    fn read(&self, entry: &Entry) -> Result<Map, String> {
        let last = if self.table == PCP.table { 7 } else { 63 };
        let mut map = [0; 64];
        for field in entry.fields.values() {
            field.is_read.set(true);
            let from = field.name.parse::<usize>().ok().filter(|from| *from <= last);
            let from = from.ok_or_else(|| field.error(format_args!("a key is 0 to {last}")))?;
            map[from] = field.number(0..=63)? as u16;
        }
        Ok(map)
    }
}

/// Names what the `global` entry has in vain.
pub(super) fn note_global(database: &Database, notes: &mut Notes) {
    let fields = database.entry("PORT_QOS_MAP", "global").into_iter().flat_map(|all| &all.fields);
    for (name, field) in fields.filter(|(name, _)| &***name != DSCP.field) {
        field.is_read.set(true);
        let message = "all of PORT_QOS_MAP|global but its DSCP map, as SONiC leaves it out";
        notes.about(name, NoteKind::LeftOut, message);
    }
}

/// The priorities with PFC. `with_headroom` are the port's priority groups that have headroom.
pub(super) fn pfc_priorities(
    database: &Database,
    port: &str,
    with_headroom: Vec<u16>,
    notes: &mut Notes,
) -> Result<Vec<u16>, String> {
    if let Some(field) = database.field("PORT_QOS_MAP", port, "pfc_enable") {
        return field.priorities();
    }
    let is_misplaced = database.peek("PORT_QOS_MAP", "global", "pfc_enable").is_some();
    if is_misplaced || database.keys("PORT_QOS_MAP").any(|key| key != "global") {
        notes.about(port, NoteKind::Assumed, "no PFC where a port has no `pfc_enable`");
        return Ok(Vec::new());
    }
    let priorities = if with_headroom.is_empty() { USUAL_LOSSLESS.into() } else { with_headroom };
    notes.about(port, NoteKind::Assumed, format!("PFC on priorities {}", list(&priorities)));
    Ok(priorities)
}

pub(super) fn sort(
    database: &Database,
    port: &str,
    pfc: &[u16],
    notes: &mut Notes,
) -> Result<Sorting, String> {
    let by_pcp = PCP.bound(database, port)?;
    let trusts_pcp = by_pcp.is_some() && database.peek("PORT_QOS_MAP", port, DSCP.field).is_none();
    let by_dscp =
        if trusts_pcp { None } else { Some(DSCP.bound_or_assumed(database, port, notes)?) };
    let queues = QUEUE.bound_or_assumed(database, port, notes)?;
    let groups = GROUP.bound_or_assumed(database, port, notes)?;
    let paused_queues = PFC_QUEUE.bound(database, port)?.unwrap_or(PFC_QUEUE.usual_map());
    let pausing_groups = PFC_GROUP.bound(database, port)?.unwrap_or(PFC_GROUP.usual_map());

    let markings = |map: Option<Map>, count: u16, class: usize| -> Vec<u16> {
        let leads_here = |map: Map, from: u16| usize::from(map[usize::from(from)]) == class;
        (0..count).filter(|&from| map.is_some_and(|map| leads_here(map, from))).collect()
    };
    let mut classes = Vec::new();
    for (class, (queue, group)) in queues.into_iter().zip(groups).enumerate() {
        let (dscp, pcp) = (markings(by_dscp, 64, class), markings(by_pcp, 8, class));
        let paused_by =
            pfc.iter().find(|&&priority| pausing_groups[usize::from(priority)] == group);
        if !dscp.is_empty() || !pcp.is_empty() {
            let lane = Lane { dscp, pcp, queue, group, lossless: paused_by.is_some() };
            classes.push((class, paused_by.copied().unwrap_or(queue.min(7)), lane));
        }
    }

    // Where traffic classes meet in one priority, a lossless one decides its settings.
    classes.sort_by_key(|(_, _, lane)| !lane.lossless);
    let mut lanes = BTreeMap::<u16, Lane>::new();
    for (class, priority, lane) in classes {
        let mut leave_out = |message| notes.about(port, NoteKind::LeftOut, message);
        if lane.lossless && paused_queues[usize::from(priority)] != lane.queue {
            leave_out(format!("that PFC {priority} stops another queue than TC {class}'s"));
        }
        let Some(first) = lanes.get_mut(&priority) else {
            lanes.insert(priority, lane);
            continue;
        };
        if (first.queue, first.group) != (lane.queue, lane.group) {
            leave_out(format!("TC {class}'s own queue or group: it joins priority {priority}"));
        }
        first.dscp.extend(lane.dscp);
        first.pcp.extend(lane.pcp);
    }
    for priority in
        pfc.iter().filter(|priority| !lanes.get(priority).is_some_and(|lane| lane.lossless))
    {
        let message = format!("PFC on priority {priority}: no marking leads to its group");
        notes.about(port, NoteKind::LeftOut, message);
    }
    Ok(Sorting { lanes, trusts_pcp })
}
