//! Brings every layout of a file to one form: a table, a key, and fields with plain references.

use std::cell::Cell;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use weir_config::switch::check_name;
use weir_pipeline::settings::MAX_PORTS;
use weir_quantity::{FromText, Ranges};

use super::database::{Database, PORT_TABLES, QUEUE_TABLES, known_table};
use super::entry::{Field, Place};
use super::json::Json;
use super::layouts;
use super::patch::{self, Document};
use crate::notes::{NoteKind, Notes, list};

/// Fields are copied to each port and queue of a key, so their number needs a bound.
const MAX_PORT_FIELDS: usize = 64;

/// An entry as it was written.
struct Row {
    table: &'static str,
    key: String,
    place: Rc<Place>,
    fields: Vec<Field>,
}

/// Merges the files, each a name and its text. A later value replaces an earlier one.
pub(super) fn load(
    files: &[(String, String)],
    asic: Option<&str>,
    notes: &mut Notes,
) -> Result<Database, String> {
    let (mut rows, mut other_tables) = (Vec::new(), IndexSet::new());
    let mut documents = Vec::new();
    for (name, text) in files {
        let json =
            serde_json::from_str(text).map_err(|cause| format!("{name}: not JSON: {cause}"))?;
        patch::add_file(&mut documents, name, json)?;
    }
    let mut have_rows = IndexMap::<_, bool>::new();
    for Document { name, json } in documents {
        let before = rows.len();
        read_rows(&Rc::from(name.as_str()), (json, asic), &mut rows, &mut other_tables)?;
        *have_rows.entry(name).or_default() |= rows.len() > before;
    }
    for (name, _) in have_rows.iter().filter(|(_, has_rows)| !**has_rows) {
        notes.add(NoteKind::LeftOut, format!("{name}, which has no port, QoS or buffer table"));
    }
    if !other_tables.is_empty() {
        other_tables.sort();
        notes.add(NoteKind::LeftOut, format!("the tables {}", list(other_tables)));
    }

    let line_card = own_line_card(&rows);
    let mut database = Database::default();
    for row in &rows {
        for key in keys(row, line_card, &mut database.named_ports, notes)? {
            database.merge(row.table, key, &row.place, &row.fields, notes);
        }
    }
    Ok(database)
}

fn read_rows(
    file: &Rc<str>,
    (json, asic): (Json, Option<&str>),
    rows: &mut Vec<Row>,
    other_tables: &mut IndexSet<String>,
) -> Result<(), String> {
    for (name, content) in
        layouts::tables(json, asic).map_err(|cause| format!("{file}: {cause}"))?
    {
        let flat = name.split_once(['|', ':']);
        let table_name = flat.map_or(&*name, |(table, _)| table);
        let Some(table) = known_table(table_name) else {
            other_tables.insert(table_name.into());
            continue;
        };
        match (flat, content) {
            (_, Json::Null) => {}
            // APPL_DB separates the parts of a key with colons.
            (Some((_, key)), content) if !name.contains('|') => {
                rows.push(row(file, table, &key.replace(':', "|"), content)?);
            }
            (Some((_, key)), content) => rows.push(row(file, table, key, content)?),
            (None, Json::Map(entries)) => {
                for (key, content) in entries {
                    rows.push(row(file, table, &key, content)?);
                }
            }
            (None, _) => return Err(format!("{file}: {table}: expected an object of entries")),
        }
    }
    Ok(())
}

fn row(file: &Rc<str>, table: &'static str, key: &str, content: Json) -> Result<Row, String> {
    let place = Rc::new(Place { file: Rc::clone(file), key: format!("{table}|{key}") });
    let Json::Map(written) = content else {
        return Err(place.error("expected an object of fields"));
    };
    let mut fields = Vec::new();
    // Redis cannot store an empty entry, so a dump has the field NULL in one.
    for (name, value) in written.into_iter().filter(|(name, _)| name != "NULL") {
        let items = match value {
            Json::Null => continue,
            Json::List(items) => items,
            single => vec![single],
        };
        let texts = items.iter().map(|item| match item {
            Json::Text(text) if name == "description" => Ok(text.clone()),
            Json::Text(text) => Ok(without_brackets(text)),
            _ => Err(place.error(format_args!("{name}: expected text or a number"))),
        });
        fields.push(Field {
            place: Rc::clone(&place),
            text: texts.collect::<Result<Vec<_>, _>>()?.join(",").into(),
            name: name.trim().into(),
            is_read: Cell::new(false),
        });
    }
    Ok(Row { table, key: key.trim().into(), place, fields })
}

/// Turns `[BUFFER_POOL|a],[BUFFER_POOL:b]` into `a,b`.
fn without_brackets(text: &str) -> String {
    let names = text.split(',').map(str::trim).map(|item| {
        let inner = item.strip_prefix('[').and_then(|item| item.strip_suffix(']'));
        inner.map_or(item, |inner| inner.split_once(['|', ':']).map_or(inner, |(_, name)| name))
    });
    names.collect::<Vec<_>>().join(",")
}

/// A chassis lists the queues of all its line cards. Ours has the device's name, or else comes
/// first.
fn own_line_card(rows: &[Row]) -> Option<&str> {
    let metadata = rows.iter().filter(|row| row.table == "DEVICE_METADATA");
    let hostname = metadata.flat_map(|row| &row.fields).rfind(|field| &*field.name == "hostname");
    let mut cards = rows
        .iter()
        .filter(|row| QUEUE_TABLES.contains(&row.table) && row.key.split('|').count() == 4)
        .filter_map(|row| row.key.split('|').next().map(str::trim));
    let own =
        hostname.and_then(|name| cards.clone().find(|card| card.eq_ignore_ascii_case(&name.text)));
    own.or_else(|| cards.next())
}

/// The single keys that a row's key stands for. Adds the ports that it names to `named_ports`.
fn keys(
    row: &Row,
    line_card: Option<&str>,
    named_ports: &mut IndexSet<String>,
    notes: &mut Notes,
) -> Result<Vec<String>, String> {
    let mut name_port = |port: &str| {
        check_name(port).map_err(|cause| row.place.error(cause))?;
        if port == "<<" {
            return Err(row.place.error("YAML keeps the name `<<` for itself"));
        }
        named_ports.insert(port.into());
        if named_ports.len() > MAX_PORTS {
            return Err(row.place.error(format_args!("a switch has at most {MAX_PORTS} ports")));
        }
        Ok(())
    };
    if row.table == "CABLE_LENGTH" {
        for field in &row.fields {
            name_port(&field.name)?;
        }
        // The entry's name means nothing, so all entries merge under one key.
        return Ok(vec![String::new()]);
    }
    let has_queues = QUEUE_TABLES.contains(&row.table);
    if !has_queues && !PORT_TABLES.contains(&row.table) {
        return Ok(vec![row.key.clone()]);
    }
    if row.key.eq_ignore_ascii_case("global") && !has_queues && row.table != "PORT" {
        return Ok(vec!["global".into()]);
    }
    if row.fields.len() > MAX_PORT_FIELDS {
        return Err(row.place.error(format_args!("it has more than {MAX_PORT_FIELDS} fields")));
    }

    let parts: Vec<_> = row.key.split('|').map(str::trim).collect();
    let (ports, queues) = match (has_queues, &parts[..]) {
        (false, [ports]) => (ports, None),
        (true, [card, _, _, _]) if Some(*card) != line_card => {
            let own = line_card.unwrap_or_default();
            notes.about(
                card,
                NoteKind::LeftOut,
                format!("the queues of line cards other than {own}"),
            );
            return Ok(Vec::new());
        }
        (true, [ports, queues] | [_, _, ports, queues]) => (ports, Some(queues)),
        (false, _) => return Err(row.place.error("expected a key such as `Ethernet0`")),
        (true, _) => return Err(row.place.error("expected a key such as `Ethernet0|3-4`")),
    };
    let queues = queues.map(|text| Ranges::<0, 63>::from_text(text)).transpose();
    let queues = queues.map_err(|cause| row.place.error(cause))?;
    let mut keys = Vec::new();
    for port in ports.split(',').map(str::trim).collect::<IndexSet<_>>() {
        name_port(port)?;
        match &queues {
            Some(queues) => keys.extend(queues.0.iter().map(|queue| format!("{port}|{queue}"))),
            None => keys.push(port.into()),
        }
    }
    Ok(keys)
}
