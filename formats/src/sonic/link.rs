//! Which ports there are, and each one's speed, cable and MTU.

use weir_pipeline::headroom::standard_quanta;
use weir_pipeline::units::Rate;
use weir_quantity::{Cable, FromText};

use super::database::Database;
use super::wiring;
use crate::notes::{NoteKind, Notes};

const USUAL_MEGABITS: u64 = 100_000;
const USUAL_METRES: f64 = 5.0;
const USUAL_MTU: u64 = 9100;

pub(super) struct Link {
    pub(super) name: String,
    pub(super) megabits: u64,
    pub(super) metres: f64,
    pub(super) mtu: u64,
    pub(super) obeys_all_priorities: bool,
}

/// The ports of the PORT table, or else all that are named, in natural order.
pub(super) fn port_names(database: &Database, notes: &mut Notes) -> Vec<String> {
    let mut names: Vec<String> = database.keys("PORT").map(String::from).collect();
    if names.is_empty() {
        notes
            .add(NoteKind::Assumed, "the ports are those that other tables name: there is no PORT");
        names.extend(database.named_ports.iter().filter(|name| *name != "CPU").cloned());
    }
    names.sort_by_cached_key(|name| (natural_order(name), name.clone()));
    names
}

/// A name's runs of digits and of other bytes, such that `Ethernet4` sorts before `Ethernet12`.
fn natural_order(name: &str) -> Vec<(usize, Vec<u8>)> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { 0 }, run.into())).collect()
}

impl Link {
    pub(super) fn read(database: &Database, name: &str, notes: &mut Notes) -> Result<Self, String> {
        let port = database.entry("PORT", name);
        let count = |field, range| port.map_or(Ok(None), |port| port.count(field, range));
        let word = |field, choices| port.map_or(Ok(None), |port| port.word(field, choices));
        let length = database.field("CABLE_LENGTH", "", name);
        let metres = length.filter(|field| &*field.text != "None").map(|field| {
            let cable = Cable::from_text(&field.text).map_err(|cause| field.error(cause))?;
            Ok::<_, String>(cable.0.0 as f64 * USUAL_METRES / Cable::default().0.0 as f64)
        });
        // SONiC gives a port channel's MTU to its members.
        let channel = wiring::channel_of(database, name);
        let channel_mtu = channel.map(|(_, entry)| entry.count("mtu", 68..=16_000)).transpose()?;
        let channel_mtu = channel_mtu.map(|mtu| mtu.unwrap_or(USUAL_MTU));
        let mut assume = |what: String| notes.about(name, NoteKind::Assumed, what);
        Ok(Self {
            name: name.into(),
            megabits: count("speed", 1..=10_000_000)?.unwrap_or_else(|| {
                assume(format!("speed {}G", USUAL_MEGABITS / 1000));
                USUAL_MEGABITS
            }),
            metres: metres.transpose()?.unwrap_or_else(|| {
                assume(format!("cable {USUAL_METRES}m"));
                USUAL_METRES
            }),
            mtu: channel_mtu.or(count("mtu", 68..=16_000)?).unwrap_or_else(|| {
                assume(format!("mtu {USUAL_MTU}"));
                USUAL_MTU
            }),
            obeys_all_priorities: word("pfc_asym", &["on", "off"])? == Some("on"),
        })
    }

    /// SONiC allows a peer the reaction time that IEEE 802.3 does.
    pub(super) fn peer_quanta(&self) -> u16 {
        standard_quanta(Rate(self.megabits * 1_000_000))
    }

    pub(super) fn reaction_nanos(&self) -> u64 {
        Rate(self.megabits * 1_000_000).quanta(self.peer_quanta()).0.div_ceil(1000)
    }
}
