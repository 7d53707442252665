//! The filtering database: each MAC address, and its port.

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_pipeline::MacEntry;
use weir_pipeline::settings::is_vlan;

use super::Answer;
use super::table::{Block, Table, nanos, or_dash, yes_or_no};
use crate::Managed;

#[derive(Deserialize, Serialize)]
pub(super) struct Macs {
    macs: Vec<MacRow>,
}

#[derive(Deserialize, Serialize)]
struct MacRow {
    mac: String,
    vlan: Option<u16>,
    port: String,
    #[serde(rename = "static")]
    is_static: bool,
    age_ns: Option<u64>,
}

impl Answer for Macs {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        // A page at a time, since forwarding stops during each call.
        let (mut entries, mut end) = (Vec::new(), usize::MAX);
        while end > 0 {
            let (page, next) = node.call(move |switch, now| switch.macs(end, now))?;
            entries.extend(page);
            end = next;
        }
        let identity =
            |entry: &MacEntry| (entry.port, entry.mac, entry.learned.map(|(domain, _)| domain));
        entries.sort_by_key(identity);
        entries.dedup_by_key(|entry| identity(entry));
        let rows = entries.iter().map(|entry| {
            let (domain, age) = entry.learned.unzip();
            let (settings, lag) = (node.settings(), node.settings().lag_of(entry.port));
            MacRow {
                mac: entry.mac.to_string(),
                vlan: domain.filter(|&domain| is_vlan(domain)),
                port: lag.map_or(&settings.ports[entry.port.index()].name, |lag| &lag.name).clone(),
                is_static: entry.learned.is_none(),
                age_ns: age.map(|age| age.as_nanos()),
            }
        });
        Ok(Self { macs: rows.collect() })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = Table::of(&self.macs)
            .column("MAC", |row| &row.mac)
            .column(">VLAN", |row| or_dash(row.vlan))
            .column("Port", |row| &row.port)
            .column("Static", |row| yes_or_no(row.is_static))
            .column(">Last seen", |row| or_dash(row.age_ns.map(nanos)));
        vec![table.or("No address has been learned.")]
    }
}
