//! The merged tables. They know what was never read, so that nothing is left out in silence.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};

use super::entry::{Entry, Field, Place};
use crate::notes::{NoteKind, Notes, list};

/// Tables whose keys are ports.
pub(super) const PORT_TABLES: [&str; 5] = [
    "PORT",
    "PORT_QOS_MAP",
    "PFC_WD",
    "BUFFER_PORT_INGRESS_PROFILE_LIST",
    "BUFFER_PORT_EGRESS_PROFILE_LIST",
];
/// Tables whose keys are ports and their queues or priority groups.
pub(super) const QUEUE_TABLES: [&str; 3] = ["QUEUE", "BUFFER_PG", "BUFFER_QUEUE"];
/// Tables that say what the ports are attached to.
pub(super) const WIRING_TABLES: [&str; 7] = [
    "VLAN",
    "VLAN_MEMBER",
    "VLAN_INTERFACE",
    "PORTCHANNEL",
    "PORTCHANNEL_MEMBER",
    "PORTCHANNEL_INTERFACE",
    "INTERFACE",
];
const NAMED_TABLES: [&str; 15] = [
    "DEVICE_METADATA",
    "CABLE_LENGTH",
    "DSCP_TO_TC_MAP",
    "DOT1P_TO_TC_MAP",
    "TC_TO_QUEUE_MAP",
    "TC_TO_PRIORITY_GROUP_MAP",
    "MAP_PFC_PRIORITY_TO_QUEUE",
    "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP",
    "SCHEDULER",
    "WRED_PROFILE",
    "BUFFER_POOL",
    "BUFFER_PROFILE",
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER",
    "LOSSLESS_TRAFFIC_PATTERN",
    "STATIC_ROUTE",
];

/// The table that the importer reads under this name, which in APPL_DB ends in `_TABLE`.
pub(super) fn known_table(name: &str) -> Option<&'static str> {
    let name = name.strip_suffix("_TABLE").unwrap_or(name);
    let tables = PORT_TABLES.into_iter().chain(QUEUE_TABLES).chain(WIRING_TABLES);
    tables.chain(NAMED_TABLES).find(|table| *table == name)
}

#[derive(Default)]
pub(super) struct Database {
    tables: IndexMap<&'static str, IndexMap<String, Entry>>,
    /// Every port that any table names.
    pub(super) named_ports: IndexSet<String>,
}

impl Database {
    pub(super) fn merge(
        &mut self,
        table: &'static str,
        key: String,
        place: &Rc<Place>,
        fields: &[Field],
        notes: &mut Notes,
    ) {
        let entry = self.tables.entry(table).or_default().entry(key.clone()).or_insert_with(|| {
            Entry { place: Rc::clone(place), fields: IndexMap::new(), is_read: Cell::new(false) }
        });
        for new in fields {
            let old = entry.fields.insert(Rc::clone(&new.name), new.clone());
            let Some(old) = old.filter(|old| old.text != new.text) else { continue };
            let (subject, what) =
                if key.is_empty() { (&*new.name, "length") } else { (&*key, &*new.name) };
            let message = format!(
                "{table} `{what}` is `{}` in {} and `{}` in {}; the later is used",
                old.text, old.place.file, new.text, new.place.file
            );
            notes.about(subject, NoteKind::Conflict, message);
        }
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.tables.contains_key(table)
    }

    pub(super) fn keys(&self, table: &str) -> impl Iterator<Item = &str> {
        self.tables.get(table).into_iter().flat_map(IndexMap::keys).map(String::as_str)
    }

    pub(super) fn entry(&self, table: &str, key: &str) -> Option<&Entry> {
        let entry = self.tables.get(table)?.get(key)?;
        entry.is_read.set(true);
        Some(entry)
    }

    pub(super) fn entries<'a>(
        &'a self,
        table: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        self.keys(table).filter_map(move |key| Some((key, self.entry(table, key)?)))
    }

    /// The entry of a table that holds one, under any name.
    pub(super) fn only(&self, table: &str) -> Option<&Entry> {
        self.entry(table, self.keys(table).last()?)
    }

    pub(super) fn field(&self, table: &str, key: &str, name: &str) -> Option<&Field> {
        self.entry(table, key)?.get(name)
    }

    /// A field's text, for a look that does not count as carrying it over.
    pub(super) fn peek(&self, table: &str, key: &str, name: &str) -> Option<&str> {
        let field = self.tables.get(table)?.get(key)?.fields.get(name)?;
        (!field.is_null()).then_some(&field.text)
    }

    /// The entry of `table` that `reference` names.
    fn follow(&self, reference: &Field, table: &str) -> Result<&Entry, String> {
        let name = &reference.text;
        self.entry(table, name).ok_or_else(|| {
            reference.error(format_args!("no file has `{name}` in {table}; add the one that does"))
        })
    }

    /// Follows the reference in a field of `from`, unless there is none.
    pub(super) fn referred(
        &self,
        from: Option<&Entry>,
        field: &str,
        table: &str,
    ) -> Result<Option<&Entry>, String> {
        let reference = from.and_then(|entry| entry.get(field)).filter(|field| !field.is_null());
        reference.map(|reference| self.follow(reference, table)).transpose()
    }

    pub(super) fn note_unread(&self, notes: &mut Notes) {
        for (table, entries) in &self.tables {
            let mut fields = IndexSet::new();
            for (key, entry) in entries {
                if entry.is_read.get() {
                    let unread = entry.fields.values().filter(|field| !field.is_read.get());
                    fields.extend(unread.map(|field| &field.name));
                } else if table.ends_with("_PROFILE_LIST") {
                    notes
                        .add(NoteKind::LeftOut, format!("{table}: Weir limits classes, not ports"));
                } else {
                    let message = format!("entries of {table} that no port or class here uses");
                    notes.about(key, NoteKind::LeftOut, message);
                }
            }
            if !fields.is_empty() {
                fields.sort();
                notes.add(NoteKind::LeftOut, format!("in {table}: {}", list(fields)));
            }
        }
    }
}
