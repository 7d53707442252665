//! The tables of a `config_db.json` that is being written.

use std::fmt::Display;

use serde_json::{Map, Value};

use crate::sonic::database::QUEUE_TABLES;

/// An entry's fields, or a table's entries.
pub(super) type Fields = Map<String, Value>;

/// SONiC holds every value as text.
pub(super) fn fields<const N: usize>(pairs: [(&str, &dyn Display); N]) -> Fields {
    pairs.into_iter().map(|(name, value)| (name.into(), value.to_string().into())).collect()
}

#[derive(Default)]
pub(super) struct Tables(Fields);

impl Tables {
    /// Takes both nested and flat keys, such as `PORT|Ethernet0`.
    pub(super) fn new(file: Fields) -> Self {
        let mut tables = Self::default();
        for (name, content) in file {
            match (name.split_once('|'), content) {
                (Some((table, key)), content) => {
                    _ = tables.table(table).insert(key.into(), content)
                }
                (None, Value::Object(entries)) => tables.table(&name).extend(entries),
                (None, other) => _ = tables.0.insert(name, other),
            }
        }
        tables
    }

    fn table(&mut self, name: &str) -> &mut Fields {
        object(&mut self.0, name)
    }

    pub(super) fn get(&self, table: &str, key: &str) -> Option<&Fields> {
        self.0.get(table)?.get(key)?.as_object()
    }

    pub(super) fn field(&self, table: &str, key: &str, name: &str) -> Option<&str> {
        self.get(table, key)?.get(name)?.as_str()
    }

    pub(super) fn entries(&self, table: &str) -> impl Iterator<Item = (&String, &Value)> {
        self.0.get(table).and_then(Value::as_object).into_iter().flatten()
    }

    /// Sets these fields, and keeps the entry's others.
    pub(super) fn set(&mut self, table: &str, key: &str, fields: Fields) {
        object(self.table(table), key).extend(fields);
    }

    pub(super) fn replace(&mut self, table: &str, key: &str, fields: Fields) {
        self.table(table).insert(key.into(), fields.into());
    }

    /// The name of an entry of Weir's with just these fields, which is added if there is none.
    pub(super) fn shared(&mut self, table: &str, fields: Fields) -> String {
        let entry = Value::from(fields);
        let table = self.table(table);
        let mut names = (1..).map(|number| format!("weir_{number}"));
        let name = names.find(|name| table.get(name).is_none_or(|old| *old == entry));
        let name = name.unwrap_or_default();
        table.insert(name.clone(), entry);
        name
    }

    /// SONiC reads every entry of CABLE_LENGTH, whatever its name, so a port keeps to its own.
    pub(super) fn set_cable(&mut self, port: &str, length: &str) {
        let owner = self.entries("CABLE_LENGTH").filter(|(_, ports)| ports.get(port).is_some());
        let key = owner.last().map_or("AZURE".into(), |(key, _)| key.clone());
        self.set("CABLE_LENGTH", &key, fields([(port, &length)]));
    }

    pub(super) fn retain(&mut self, table: &str, is_kept: impl Fn(&str) -> bool) {
        if let Some(entries) = self.0.get_mut(table).and_then(Value::as_object_mut) {
            entries.retain(|key, _| is_kept(key));
        }
    }

    /// Takes these ports out of the keys of the QoS tables, such as `Ethernet0,Ethernet4|3-4`.
    pub(super) fn forget_qos_of(&mut self, ports: &[String]) {
        for table in QUEUE_TABLES.into_iter().chain(["PORT_QOS_MAP", "PFC_WD"]) {
            let entries = self.table(table);
            for (key, entry) in std::mem::take(entries) {
                let (named, queues) = key.split_at(key.find('|').unwrap_or(key.len()));
                for port in
                    named.split(',').filter(|port| !ports.iter().any(|own| own == port.trim()))
                {
                    entries.insert(format!("{port}{queues}"), entry.clone());
                }
            }
        }
    }

    pub(super) fn into_text(mut self) -> String {
        // The database has no way to hold an empty table.
        self.0.retain(|_, table| table.as_object().is_none_or(|entries| !entries.is_empty()));
        self.0.sort_keys();
        format!("{:#}\n", Value::from(self.0))
    }
}

fn object<'a>(parent: &'a mut Fields, key: &str) -> &'a mut Fields {
    let value = parent.entry(key).or_insert(Value::Null);
    if !value.is_object() {
        *value = Fields::new().into();
    }
    value.as_object_mut().expect("it was just made an object")
}
