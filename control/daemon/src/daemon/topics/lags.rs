//! Each LAG's members, and what LACP has made of them.

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_pipeline::lag::{LacpRate, MemberState};

use super::Answer;
use super::table::{Block, Table, or_dash};
use crate::Managed;

#[derive(Deserialize, Serialize)]
pub(super) struct Lags {
    members: Vec<MemberRow>,
}

#[derive(Deserialize, Serialize)]
struct MemberRow {
    lag: String,
    port: String,
    /// `off`, `fast` or `slow`.
    lacp: String,
    state: MemberState,
    partner_system: Option<String>,
    partner_key: Option<u16>,
    partner_port: Option<u16>,
    rx_frames: u64,
    tx_frames: u64,
}

impl Answer for Lags {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let (snapshot, mut members) = (node.counters()?, Vec::new());
        for lag in &node.settings().lags {
            let ports = lag.members.iter().map(|id| &snapshot.ports[id.index()]);
            for (port, member) in ports.filter_map(|port| Some((port, port.member.as_ref()?))) {
                let lacp = match lag.lacp {
                    None => "off",
                    Some(LacpRate::Fast) => "fast",
                    Some(LacpRate::Slow) => "slow",
                };
                members.push(MemberRow {
                    lag: lag.name.clone(),
                    port: port.name.clone(),
                    lacp: lacp.into(),
                    state: member.state,
                    partner_system: member.partner.map(|partner| partner.system.to_string()),
                    partner_key: member.partner.map(|partner| partner.key),
                    partner_port: member.partner.map(|partner| partner.port),
                    rx_frames: port.counters.rx_frames,
                    tx_frames: port.counters.tx_frames,
                });
            }
        }
        Ok(Self { members })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = Table::of(&self.members)
            .column("LAG", |row| &row.lag)
            .column("Port", |row| &row.port)
            .column("LACP", |row| &row.lacp)
            .column("Partner", |row| or_dash(row.partner_system.as_ref()))
            .column(">Its key", |row| or_dash(row.partner_key))
            .column(">Its port", |row| or_dash(row.partner_port))
            .column(">Frames in", |row| row.rx_frames)
            .column(">Frames out", |row| row.tx_frames)
            .column("State", |row| row.state.name());
        vec![table.or("This switch has no LAG.")]
    }
}
