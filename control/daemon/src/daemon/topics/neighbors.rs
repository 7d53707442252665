//! What each neighbour has said by LLDP, and where its DCBX settings differ.

use serde::{Deserialize, Serialize};
use weir_classifier::ROCE_UDP_PORT;
use weir_config::Failure;

use super::Answer;
use super::table::{Block, Table, or_dash};
use crate::Managed;
use crate::lldp::Advertisement;

#[derive(Deserialize, Serialize)]
pub(super) struct Neighbors {
    neighbors: Vec<NeighborRow>,
}

#[derive(Deserialize, Serialize)]
struct NeighborRow {
    port: String,
    #[serde(flatten)]
    said: Advertisement,
    age_ns: u64,
    mismatches: Vec<String>,
}

impl NeighborRow {
    fn roce_priority(&self) -> Option<u8> {
        let mut applications = self.said.dcbx.applications.iter();
        applications.find(|entry| entry.protocol == ROCE_UDP_PORT).map(|entry| entry.priority)
    }

    fn verdict(&self) -> &'static str {
        let dcbx = &self.said.dcbx;
        if !self.mismatches.is_empty() {
            "MISMATCH"
        } else if dcbx.pfc.is_none() && dcbx.ets.is_none() && self.roce_priority().is_none() {
            "no DCBX"
        } else {
            "agrees"
        }
    }
}

impl Answer for Neighbors {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let rows = node.neighbors().iter().map(|(id, said, age)| {
            let port = &node.settings().ports[id.index()];
            NeighborRow {
                port: port.name.clone(),
                said: said.clone(),
                age_ns: age.as_nanos() as u64,
                mismatches: said.dcbx.mismatches(port),
            }
        });
        Ok(Self { neighbors: rows.collect() })
    }

    fn blocks(&self) -> Vec<Block> {
        let numbers = |list: &[u8]| match list {
            [] => "none".into(),
            _ => Vec::from_iter(list.iter().map(u8::to_string)).join(","),
        };
        let table = Table::of(&self.neighbors)
            .column("Port", |row| &row.port)
            .column("System", |row| or_dash(row.said.system.as_ref()))
            .column("Chassis", |row| &row.said.chassis)
            .column("Its port", |row| &row.said.port)
            .column("Described as", |row| or_dash(row.said.port_description.as_ref()))
            .column("PFC on", |row| {
                or_dash(row.said.dcbx.pfc.as_ref().map(|pfc| numbers(&pfc.priorities)))
            })
            .column("ETS % by class", |row| {
                or_dash(row.said.dcbx.ets.as_ref().map(|ets| numbers(&ets.bandwidth_percent)))
            })
            .column(">RoCE priority", |row| or_dash(row.roce_priority()))
            .column("DCBX", NeighborRow::verdict);
        let mismatches = self.neighbors.iter().flat_map(|row| {
            row.mismatches.iter().map(|text| format!("{}, {}: {text}", row.port, row.said.chassis))
        });
        vec![
            table.or("No neighbour has spoken LLDP."),
            Block::Text(Vec::from_iter(mismatches).join("\n")),
        ]
    }
}
