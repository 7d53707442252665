//! The pools, and the profile of each priority group and queue.

use std::collections::HashMap;

use weir_pipeline::settings::{BufferSettings, ClassSettings, Limit};

use super::base::Base;
use super::tables::{Fields, Tables, fields};
use crate::export::{Port, Switch};
use crate::notes::{NoteKind, Notes, runs};
use crate::sonic::groups::PriorityGroup;
use crate::sonic::model::{cells_dividing, may_have_slices};

/// SONiC's buffer managers look for its pools by these names.
const INGRESS: &str = "ingress_lossless_pool";
const INGRESS_LOSSY: &str = "ingress_lossy_pool";
const EGRESS: &str = "egress_lossless_pool";
const EGRESS_LOSSY: &str = "egress_lossy_pool";
const LOSSLESS_QUEUE: &str = "egress_lossless_profile";
const MOST_EXPONENT: i32 = 7;
/// The alpha that stands for no limit, as a `static_th` of 0 does.
const UNLIMITED_ALPHA: f64 = 1024.0;

struct Writer<'a> {
    tables: &'a mut Tables,
    notes: &'a mut Notes,
    /// The base, if its pools stay.
    base: Option<&'a Base>,
    pools_headroom: bool,
    /// What the groups' profiles take out of the ingress pool.
    set_aside: u64,
    /// The lossless profiles so far that have a name of SONiC's.
    by_link: HashMap<String, Fields>,
}

pub(super) fn write(tables: &mut Tables, switch: &Switch, base: Option<&Base>, notes: &mut Notes) {
    let base = base
        .filter(|_| [INGRESS, EGRESS].iter().all(|pool| tables.get("BUFFER_POOL", pool).is_some()));
    let pools_headroom =
        base.map_or(switch.buffer.headroom_pool.is_some(), |base| base.chip.pools_headroom());
    let by_link = HashMap::new();
    let mut writer = Writer { tables, notes, base, pools_headroom, set_aside: 0, by_link };
    for port in &switch.ports {
        writer.lossless_groups(port);
        for (priority, class) in port.classes() {
            let key = format!("{}|{priority}", port.name);
            if !class.lossless {
                writer.lossy_group(&key, class);
            }
            writer.queue(&key, class);
        }
    }
    match base {
        Some(_) => writer.notes.add(NoteKind::LeftOut, "`buffer`: the base's pools and cells stay"),
        None => writer.pools(&switch.buffer),
    }
}

impl Writer<'_> {
    /// `wanted`, unless the base does without such a pool.
    fn pool(&self, wanted: &'static str, otherwise: &'static str) -> &'static str {
        if self.tables.get("BUFFER_POOL", wanted).is_some() { wanted } else { otherwise }
    }

    fn lossy_group(&mut self, key: &str, class: &ClassSettings) {
        let pool = self.pool(INGRESS_LOSSY, INGRESS);
        let mut profile = fields([("pool", &pool), ("size", &class.reserved.0)]);
        profile.extend(threshold(class, "limit", class.limit, self.notes));
        self.set_aside += class.reserved.0;
        let name = self.tables.shared("BUFFER_PROFILE", profile);
        self.tables.set("BUFFER_PG", key, fields([("profile", &name)]));
    }

    fn lossless_groups(&mut self, port: &Port) {
        let vendors = self.base.and_then(|base| base.ports[&port.name].lossless_on(port));
        if vendors.is_none() && port.lossless().all(|(_, class)| states_nothing(port, class)) {
            if port.lossless().next().is_some() {
                let message = "lossless groups that state no sizes or limit get them from the \
                               platform's pg_profile_lookup.ini";
                self.notes.about(&port.name, NoteKind::Assumed, message);
            }
            return;
        }
        let mut users = Vec::<(Fields, Vec<u16>)>::new();
        for (priority, class) in port.lossless() {
            let profile = self.lossless_profile(port, class, vendors);
            match users.iter_mut().find(|(other, _)| *other == profile) {
                Some((_, priorities)) => priorities.push(priority),
                None => users.push((profile, vec![priority])),
            }
        }
        for (profile, priorities) in users {
            let name = self.name_lossless(port, profile);
            // SONiC's buffer manager writes its keys so, and a second key for a group is an error.
            for run in runs(priorities) {
                let key = format!("{}|{run}", port.name);
                self.tables.set("BUFFER_PG", &key, fields([("profile", &name)]));
            }
        }
    }

    fn lossless_profile(
        &mut self,
        port: &Port,
        class: &ClassSettings,
        vendors: Option<&PriorityGroup>,
    ) -> Fields {
        let private = |headroom| if self.pools_headroom { 0 } else { headroom };
        let (mut reserved, mut headroom) = (class.reserved.0, class.headroom.0);
        // `xon` counts reserved space too, and `resume_floor` only shared.
        let mut xon = reserved + class.resume_floor.0;
        let mut note = |kind, message: &str| self.notes.about(&port.name, kind, message);
        match vendors {
            _ if !port.has_auto_headroom(class) => {}
            Some(vendors) => {
                headroom = vendors.headroom;
                reserved = reserved.max(vendors.size.saturating_sub(private(headroom)));
                xon = vendors.xon.max(reserved + class.resume_floor.0);
                let message = "`headroom: auto` is the base's `xoff`, and `reserved` and `xon` \
                               are at least the base's";
                note(NoteKind::Assumed, message);
            }
            None if port.allows_for_stalls() => {
                let message = "`headroom: auto` allows for a `reaction` or `burst` that is meant \
                               for software, and is too much for a chip; remove those keys";
                note(NoteKind::Conflict, message);
            }
            None => note(NoteKind::Assumed, "`headroom: auto` allows for no delay inside the chip"),
        }
        let size = reserved + private(headroom);
        self.set_aside += size;
        let mut profile = fields([
            ("pool", &INGRESS),
            ("size", &size),
            ("xoff", &headroom),
            ("xon", &xon),
            ("xon_offset", &class.resume_offset.0),
        ]);
        profile.extend(threshold(class, "limit", class.limit, self.notes));
        profile
    }

    /// In the traditional buffer model, SONiC binds every lossless group to the profile that is named
    /// for its port's speed and cable, and makes that only if it is missing (`cfgmgr/buffermgr.cpp`
    /// in sonic-swss). A profile by any other name would not last.
    fn name_lossless(&mut self, port: &Port, profile: Fields) -> String {
        if self.tables.field("DEVICE_METADATA", "localhost", "buffer_model") == Some("dynamic") {
            return self.tables.shared("BUFFER_PROFILE", profile);
        }
        let speed = self.tables.field("PORT", &port.name, "speed").unwrap_or_default();
        let name = format!("pg_lossless_{speed}_{}m_profile", port.metres.ceil());
        if let Some(first) = self.by_link.get(&name) {
            if *first == profile {
                return name;
            }
            let message = "the traditional buffer model has one lossless profile for each speed \
                           and cable, so these ports' own need `buffer_model` to be dynamic";
            self.notes.about(&port.name, NoteKind::Conflict, message);
            return self.tables.shared("BUFFER_PROFILE", profile);
        }
        for (key, _) in
            self.tables.entries("BUFFER_PG").filter(|(_, group)| group["profile"] == name)
        {
            let message = "the base's other ports that share a lossless profile with these";
            self.notes.about(key.split('|').next().unwrap_or(key), NoteKind::Changed, message);
        }
        self.tables.replace("BUFFER_PROFILE", &name, profile.clone());
        self.by_link.insert(name.clone(), profile);
        name
    }

    fn queue(&mut self, key: &str, class: &ClassSettings) {
        let name = if class.lossless && self.tables.get("BUFFER_PROFILE", LOSSLESS_QUEUE).is_some()
        {
            LOSSLESS_QUEUE.into()
        } else {
            let pool = if class.lossless { EGRESS } else { self.pool(EGRESS_LOSSY, EGRESS) };
            let mut profile = fields([("pool", &pool), ("size", &0)]);
            profile.extend(match class.egress_limit.filter(|_| !class.lossless) {
                Some(limit) => threshold(class, "egress_limit", limit, self.notes),
                None => fields([("dynamic_th", &MOST_EXPONENT)]),
            });
            self.tables.shared("BUFFER_PROFILE", profile)
        };
        self.tables.set("BUFFER_QUEUE", key, fields([("profile", &name)]));
    }

    /// As SAI has it, a pool's size includes all that is set aside in it.
    fn pools(&mut self, buffer: &BufferSettings) {
        let (cell, headroom_pool) = (buffer.cell.0, buffer.headroom_pool.map_or(0, |size| size.0));
        let size = buffer.shared.0 + self.set_aside + headroom_pool;
        let mut ingress = fields([("type", &"ingress"), ("mode", &"dynamic"), ("size", &size)]);
        if headroom_pool > 0 {
            ingress.extend(fields([("xoff", &headroom_pool)]));
        }
        self.tables.replace("BUFFER_POOL", INGRESS, ingress);

        // The egress pool spans the chip in whole cells, and the importer tells the cell from that.
        let mut sizes = (0..8).map(|more| size.next_multiple_of(cell) + more * cell);
        let whole = sizes.find(|whole| cells_dividing(*whole).eq([cell]));
        let whole = whole.unwrap_or(size.next_multiple_of(cell));
        let egress = fields([("type", &"egress"), ("mode", &"dynamic"), ("size", &whole)]);
        self.tables.replace("BUFFER_POOL", EGRESS, egress);
        self.notes.add(NoteKind::LeftOut, format!("`buffer.cell`, {cell}B: a chip has its own"));
        if may_have_slices(cell) {
            let message = "a chip with one memory: on a Tomahawk, which has 2 or 4 slices, multiply \
                           the pool's shared part by their number";
            self.notes.add(NoteKind::Assumed, message);
        }
    }
}

/// Whether the class leaves its ingress buffer at Weir's defaults, so that SONiC's may do as well.
fn states_nothing(port: &Port, class: &ClassSettings) -> bool {
    let sizes = |class: &ClassSettings| {
        (class.reserved, class.limit, class.resume_offset, class.resume_floor)
    };
    port.has_auto_headroom(class) && sizes(class) == sizes(&ClassSettings::default())
}

fn threshold(class: &ClassSettings, key: &str, limit: Limit, notes: &mut Notes) -> Fields {
    let alpha = match limit {
        Limit::Dynamic(alpha) => alpha.get(),
        Limit::Static(size) => {
            let message = "the chip takes a `static_th` in a dynamic pool, which not all do";
            notes.about(&class.name, NoteKind::Assumed, message);
            let bytes = notes.fit(&class.name, key, (size.0 as f64, "B"), 1..=u64::MAX);
            return fields([("static_th", &bytes)]);
        }
    };
    if alpha == UNLIMITED_ALPHA {
        return fields([("static_th", &0)]);
    }
    fields([("dynamic_th", &notes.fit_alpha(&class.name, key, alpha, -8..=MOST_EXPONENT))])
}
