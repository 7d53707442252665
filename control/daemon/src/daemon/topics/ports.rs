//! Each port, and what has been dropped at it.

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_config::switch::Promise;
use weir_pipeline::counters::{ClassSnapshot, PortCounters, PortSnapshot};
use weir_pipeline::units::{PortId, Rate};

use super::Answer;
use super::table::{Block, Table, or_dash};
use crate::Managed;
use crate::daemon::Attachment;

#[derive(Deserialize, Serialize)]
pub(super) struct Ports {
    ports: Vec<PortRow>,
}

#[derive(Deserialize, Serialize)]
struct PortRow {
    port: String,
    interface: String,
    description: Option<String>,
    enabled: bool,
    hold: bool,
    lag: Option<String>,
    up: bool,
    /// None for a port that is not paced.
    speed_bps: Option<u64>,
    link_speed_bps: u64,
    rx_queues: usize,
    mtu: u32,
    mode: String,
    mode_reason: Option<String>,
    cut_through: bool,
    cut_through_reason: Option<String>,
    promise: Option<Promise>,
    drops: u64,
    #[serde(flatten)]
    counters: PortCounters,
}

impl Answer for Ports {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let row = |(id, port): (PortId, &PortSnapshot)| {
            let settings = &node.settings().ports[id.index()];
            let Attachment {
                interface,
                mode,
                mode_reason,
                cut_through_objection,
                rx_queues,
                promise,
            } = node.attachment(id)?;
            Some(PortRow {
                mode: mode.to_string(),
                port: port.name.clone(),
                interface,
                description: settings.description.clone(),
                enabled: settings.is_enabled,
                hold: settings.is_held,
                lag: port.member.as_ref().map(|member| member.lag.clone()),
                up: port.up,
                speed_bps: settings.link.paced.then_some(settings.link.speed.0),
                link_speed_bps: settings.link.line_speed.0,
                rx_queues,
                mtu: settings.mtu,
                mode_reason,
                cut_through: cut_through_objection.is_none(),
                cut_through_reason: cut_through_objection,
                promise,
                drops: port.drops().total(),
                counters: port.counters,
            })
        };
        Ok(Self {
            ports: PortId::range(snapshot.ports.len())
                .zip(&snapshot.ports)
                .filter_map(row)
                .collect(),
        })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = Table::of(&self.ports)
            .column("Port", |row| &row.port)
            .column("Interface", |row| &row.interface)
            .column("Link", |row| match row {
                PortRow { enabled: false, .. } => "disabled",
                PortRow { up: false, .. } => "down",
                PortRow { hold: true, .. } => "held",
                _ => "up",
            })
            .column(">Speed", |row| {
                row.speed_bps.map_or("unlimited".into(), |speed| Rate(speed).to_string())
            })
            .column(">MTU", |row| row.mtu)
            .column("Mode", |row| &row.mode)
            .counters(|row| &row.counters)
            .column(">Drops", |row| row.drops);
        if self.ports.iter().all(|row| row.description.is_none()) {
            return vec![table.or("")];
        }
        vec![table.column("Description", |row| or_dash(row.description.as_ref())).or("")]
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Drops {
    drops: Vec<DropRow>,
}

#[derive(Deserialize, Serialize)]
struct DropRow {
    port: String,
    class: Option<String>,
    frames: u64,
    reason: String,
    cause: String,
}

impl Answer for Drops {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let rows = snapshot.drop_entries().map(|(port, class, reason, frames)| DropRow {
            port: port.name.clone(),
            class: class.map(ClassSnapshot::label),
            frames,
            reason: reason.name().into(),
            cause: reason.help().into(),
        });
        Ok(Self { drops: rows.collect() })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = Table::of(&self.drops)
            .column("Port", |row| &row.port)
            .column("Class", |row| or_dash(row.class.as_ref()))
            .column(">Frames", |row| row.frames)
            .column("Reason", |row| &row.reason)
            .column("Cause", |row| &row.cause);
        vec![table.or("No frame has been dropped.")]
    }
}
