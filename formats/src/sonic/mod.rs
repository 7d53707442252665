//! Turns SONiC's `config_db.json`, whole or in parts, into a switch's document, and back.
//!
//! `load` merges the files into a `database`. `chip` and `port` read that in Weir's terms, `pools`
//! sizes the shared buffer from both, `wiring` reads what the ports are attached to, and `render`
//! writes the YAML. `export` goes the other way.

mod chip;
mod database;
mod dynamic;
mod entry;
mod export;
mod groups;
mod json;
mod layouts;
mod link;
mod load;
mod maps;
mod model;
mod patch;
mod pools;
mod port;
mod queues;
mod render;
mod settings;
#[cfg(test)]
mod tests;
mod watchdog;
mod wiring;

use std::path::PathBuf;

use chip::Chip;
pub use export::export;
use port::ImportedPort;
use settings::Settings;
use weir_config::Failure;
use weir_config::switch::{Clock, Interface, Resolved, SwitchConfig};
use weir_config::yaml::{self, Node, printable, read_text};
use weir_pipeline::wire::ethernet::Mac;
use wiring::Wiring;

use crate::Import;
use crate::notes::{NoteKind, Notes, list};

const GIGABYTE: u64 = 1_000_000_000;

/// Where the files disagree, the later one holds. `asic` chooses among those of a file that has several.
pub fn import(files: &[PathBuf], asic: Option<&str>) -> Result<Import, Failure> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), read_text(path)?));
    let files = files.iter().map(read).collect::<Result<Vec<_>, Failure>>()?;
    convert(&files, asic).map_err(|message| Failure::Input(printable(&message)))
}

/// Each file is a name and its text.
fn convert(files: &[(String, String)], asic: Option<&str>) -> Result<Import, String> {
    let of_all = |cause: String| format!("{}: {cause}", list(files.iter().map(|file| &file.0)));
    let mut notes = Notes::default();
    let database = load::load(files, asic, &mut notes)?;
    let names = link::port_names(&database, &mut notes);
    if names.is_empty() {
        return Err(of_all("no table names a port; add a file with SONiC's PORT table".into()));
    }
    maps::note_global(&database, &mut notes);
    let chip = Chip::read(&database, &mut notes)?;
    let ports = names
        .iter()
        .map(|name| ImportedPort::read(&database, &chip, name, names.len(), &mut notes));
    let ports = ports.collect::<Result<Vec<_>, _>>()?;
    let groups: Vec<_> = ports.iter().flat_map(|port| port.groups.values()).collect();
    let buffer = pools::settings(&chip, &groups, &mut notes).map_err(of_all)?;
    let wiring = Wiring::read(&database, &names, &mut notes)?;
    notes.add(
        NoteKind::Assumed,
        "hardware's timing: `reaction` is IEEE 802.3's allowance for the speed, and `burst` is 0B. \
         For software peers remove both, lower `speed`, and set `headroom: auto`",
    );
    let yaml = with_enough_memory(buffer, &ports, &wiring, &mut notes)
        .map_err(|cause| of_all(format!("Weir cannot run these settings: {cause}")))?;
    database.note_unread(&mut notes);
    Ok(Import { yaml, notes: notes.into_lines(&names) })
}

/// The document, with a `buffer.memory` at which chunks never run short before cells do.
fn with_enough_memory(
    mut buffer: Settings,
    ports: &[ImportedPort],
    wiring: &Wiring,
    notes: &mut Notes,
) -> Result<String, yaml::Error> {
    buffer.insert("memory", "1000TB".into());
    let needed = resolve(&render::document(&buffer, ports, wiring))?.memory.bytes();
    let memory = format!("{}GB", needed.0.div_ceil(GIGABYTE));
    let message = format!("`buffer.memory` {memory}: real frames need {needed} for this buffer");
    notes.add(NoteKind::Assumed, message);
    buffer.insert("memory", memory);
    Ok(render::document(&buffer, ports, wiring))
}

fn resolve(yaml: &str) -> Result<Resolved, yaml::Error> {
    let config = SwitchConfig::new(Node::from_text("the imported switch", yaml)?)?;
    let assumed = config.interface_names().map(|_| Interface::assumed(Mac::default()));
    config.resolve(Clock::Real, &assumed.collect::<Vec<_>>())
}
