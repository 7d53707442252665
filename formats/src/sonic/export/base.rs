//! What a real switch's `config_db.json` tells of its platform.

use std::path::Path;

use indexmap::IndexMap;
use weir_config::Failure;
use weir_config::yaml::{printable, read_text, unknown_name};

use super::PORTS;
use super::tables::Tables;
use crate::export::{Link, Port, Source};
use crate::notes::{NoteKind, Notes};
use crate::sonic::chip::Chip;
use crate::sonic::groups::{self, PriorityGroup};
use crate::sonic::{link, load};

pub(super) struct Base {
    file: String,
    pub(super) chip: Chip,
    pub(super) ports: IndexMap<String, BasePort>,
}

pub(super) struct BasePort {
    link: Link,
    has_qos: bool,
    /// The vendor's sizes for a lossless group on this link.
    lossless: Option<PriorityGroup>,
}

impl Base {
    pub(super) fn read(path: &Path) -> Result<(Self, Tables), Failure> {
        Self::parse(path.display().to_string(), read_text(path)?)
            .map_err(|message| Failure::Input(printable(&message)))
    }

    fn parse(file: String, text: String) -> Result<(Self, Tables), String> {
        // These are about importing the file, and here it stays as it is.
        let notes = &mut Notes::default();
        let database = load::load(&[(file.clone(), text.clone())], None, notes)?;
        let json = serde_json::from_str(&text).map_err(|cause| format!("{file}: {cause}"))?;
        let tables = Tables::new(json);
        check(&tables).map_err(|cause| format!("{file}: {cause}"))?;

        let chip = Chip::read(&database, notes)?;
        let mut ports = IndexMap::new();
        for name in link::port_names(&database, notes) {
            let own = link::Link::read(&database, &name, notes)?;
            let groups = groups::read(&database, &chip, &own, notes)?.into_values();
            let port = BasePort {
                link: Link { megabits: own.megabits, metres: own.metres, mtu: own.mtu },
                has_qos: database.entry("PORT_QOS_MAP", &name).is_some(),
                lossless: groups
                    .filter(|group| group.headroom > 0)
                    .max_by_key(|group| group.headroom),
            };
            ports.insert(name, port);
        }
        Ok((Self { file, chip, ports }, tables))
    }

    /// The name and the link of each port to export. A profile goes to the ports that have QoS now,
    /// since the pools were sized for those.
    pub(super) fn ports(
        &self,
        source: &mut Source,
        given: &[String],
        notes: &mut Notes,
    ) -> Result<Vec<(String, Link)>, Failure> {
        let names = if !given.is_empty() {
            PORTS.ports(source, given, notes)?
        } else if source.is_profile {
            let has_any = self.ports.values().any(|port| port.has_qos);
            let mut names = Vec::new();
            for (name, port) in &self.ports {
                if port.has_qos || !has_any {
                    names.push(name.clone());
                } else {
                    notes.about(name, NoteKind::LeftOut, "the base's ports that have no QoS now");
                }
            }
            source.add_ports(&names)?;
            names
        } else {
            source.port_names()
        };
        let with_link = |name: String| match self.ports.get(&name) {
            Some(port) => Ok((name, port.link)),
            None => {
                let unknown = unknown_name("port", &name, self.ports.keys().map(String::as_str));
                let message =
                    format!("{}: {unknown} (--ports says which port is which)", self.file);
                Err(Failure::Input(printable(&message)))
            }
        };
        names.into_iter().map(with_link).collect()
    }
}

impl BasePort {
    /// The vendor's sizes, unless the exported port has a link that they were not made for.
    pub(super) fn lossless_on(&self, port: &Port) -> Option<&PriorityGroup> {
        let is_covered = port.settings.link.line_speed.0 <= self.link.megabits * 1_000_000
            && port.metres <= self.link.metres
            && u64::from(port.settings.mtu) <= self.link.mtu;
        self.lossless.as_ref().filter(|_| is_covered)
    }
}

fn check(tables: &Tables) -> Result<(), &'static str> {
    let mut profiles = tables.entries("BUFFER_PROFILE");
    if tables.entries("PORT").next().is_none() {
        Err("there is no PORT table; --base takes a whole config_db.json")
    } else if tables.field("DEVICE_METADATA", "localhost", "switch_type") == Some("voq") {
        Err("this is a line card of a chassis, whose queues Weir does not write")
    } else if profiles
        .any(|(_, entry)| entry["pool"].as_str().is_some_and(|pool| pool.starts_with('[')))
    {
        Err("its references are written as `[TABLE|name]`, and Weir writes only for the later \
             releases of SONiC, which have plain names")
    } else {
        Ok(())
    }
}
