//! The topics that have a row for each class of each port.

use serde::{Deserialize, Serialize};
use weir_config::Failure;
use weir_pipeline::counters::{
    BufferCounters, ClassSnapshot, DelayCounters, DropReason, EgressCounters, IngressCounters,
    PauseCounters, Snapshot, UsageCounters,
};
use weir_pipeline::settings::{ClassSettings, Service};
use weir_pipeline::units::Bytes;

use super::Answer;
use super::table::{Block, Table, nanos, or_dash, sizes};
use crate::Managed;

const AT_A_QUEUE: [DropReason; 4] =
    [DropReason::EgressLimit, DropReason::Wred, DropReason::Watchdog, DropReason::LinkDown];

#[derive(Deserialize, Serialize)]
struct Row<T> {
    port: String,
    class: String,
    priority: u8,
    #[serde(flatten)]
    own: T,
}

fn rows<T>(
    node: &dyn Managed,
    snapshot: &Snapshot,
    own: impl Fn(&ClassSnapshot, &ClassSettings) -> Option<T>,
) -> Vec<Row<T>> {
    let mut rows = Vec::new();
    let ports = snapshot.ports.iter().zip(&node.settings().ports);
    for (port, settings) in ports.filter(|(port, _)| !port.removed) {
        for class in &port.classes {
            if let Some(own) = own(class, &settings.classes[class.priority]) {
                rows.push(Row {
                    port: port.name.clone(),
                    class: class.label(),
                    priority: class.priority.get(),
                    own,
                });
            }
        }
    }
    rows
}

fn table<T>(rows: &[Row<T>]) -> Table<'_, Row<T>> {
    Table::of(rows).column("Port", |row| &row.port).column("Class", |row| &row.class)
}

#[derive(Deserialize, Serialize)]
pub(super) struct Pfc {
    pfc: Vec<Row<PfcRow>>,
}

#[derive(Deserialize, Serialize)]
struct PfcRow {
    lossless: bool,
    held_peak_bytes: u64,
    xoff_at_bytes: Option<u64>,
    #[serde(flatten)]
    pause: PauseCounters,
}

impl Answer for Pfc {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let pfc = rows(node, &snapshot, |class, _| {
            (class.lossless || class.pause != PauseCounters::default()).then(|| PfcRow {
                lossless: class.lossless,
                held_peak_bytes: class.usage.reserved_peak_bytes + class.usage.shared_peak_bytes,
                xoff_at_bytes: class.uses_pfc().then_some(class.points.xoff_at_peak_bytes),
                pause: class.pause,
            })
        });
        Ok(Self { pfc })
    }

    fn blocks(&self) -> Vec<Block> {
        let pair = |xoff, xon| format!("{xoff} / {xon}");
        let table = table(&self.pfc)
            .column(">Priority", |row| row.priority)
            .column(">Peak / XOFF at", |Row { own, .. }| {
                format!(
                    "{} / {}",
                    Bytes(own.held_peak_bytes),
                    or_dash(own.xoff_at_bytes.map(Bytes))
                )
            })
            .column(">XOFF / XON out", |row| pair(row.own.pause.xoff_sent, row.own.pause.xon_sent))
            .column(">Pausing", |row| nanos(row.own.pause.pausing_ns))
            .column(">XOFF / XON in", |row| {
                pair(row.own.pause.xoff_received, row.own.pause.xon_received)
            })
            .column(">Paused", |row| nanos(row.own.pause.paused_ns))
            .counters(|row| &row.own.pause);
        vec![table.or("No class is lossless, and no PFC frame has come.")]
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Queues {
    queues: Vec<Row<QueueRow>>,
}

#[derive(Deserialize, Serialize)]
struct QueueRow {
    /// None for a strict class.
    weight: Option<u32>,
    ecn: bool,
    queue_drops: u64,
    #[serde(flatten)]
    egress: EgressCounters,
}

impl Answer for Queues {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let queues = rows(node, &snapshot, |class, settings| {
            Some(QueueRow {
                weight: match settings.service {
                    Service::Weight(weight) => Some(weight),
                    Service::Strict => None,
                },
                ecn: class.ecn,
                queue_drops: AT_A_QUEUE
                    .iter()
                    .map(|&reason| class.drops_by_reason.get(reason))
                    .sum(),
                egress: class.egress,
            })
        });
        Ok(Self { queues })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = table(&self.queues)
            .column(">Weight", |row| {
                row.own.weight.map_or("strict".into(), |weight| weight.to_string())
            })
            .column(">Frames", |row| row.own.egress.tx_frames)
            .column(">Bytes", |row| Bytes(row.own.egress.tx_bytes))
            .column(">Depth / peak", |row| {
                sizes([row.own.egress.depth_bytes, row.own.egress.depth_peak_bytes])
            })
            .column(">ECN min / max", |Row { own, .. }| match own.ecn {
                true => sizes([own.egress.ecn_min_bytes, own.egress.ecn_max_bytes]),
                false => "- / -".into(),
            })
            .counters(|row| &row.own.egress)
            .column(">Drops", |row| row.own.queue_drops);
        vec![table.or("")]
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Buffers {
    buffer: BufferCounters,
    buffers: Vec<Row<BufferRow>>,
}

#[derive(Deserialize, Serialize)]
struct BufferRow {
    lossless: bool,
    #[serde(flatten)]
    ingress: IngressCounters,
    #[serde(flatten)]
    usage: UsageCounters,
}

impl Answer for Buffers {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let buffers = rows(node, &snapshot, |class, _| {
            Some(BufferRow { lossless: class.lossless, ingress: class.ingress, usage: class.usage })
        });
        Ok(Self { buffer: snapshot.buffer, buffers })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = table(&self.buffers)
            .counters(|row| &row.own.ingress)
            .column(">Reserved / peak / size", |row| {
                let usage = &row.own.usage;
                sizes([usage.reserved_used_bytes, usage.reserved_peak_bytes, usage.reserved_bytes])
            })
            .column(">Shared / peak / limit", |row| {
                let usage = &row.own.usage;
                sizes([usage.shared_used_bytes, usage.shared_peak_bytes, usage.limit_bytes])
            })
            .column(">Headroom / peak / size", |row| {
                let usage = &row.own.usage;
                sizes([usage.headroom_used_bytes, usage.headroom_peak_bytes, usage.headroom_bytes])
            })
            .counters(|row| &row.own.usage);
        let whole = format!(
            "shared buffer: {} of {} in use, peak {}; all headroom: {} in use, peak {}",
            Bytes(self.buffer.shared_used_bytes),
            Bytes(self.buffer.shared_bytes),
            Bytes(self.buffer.shared_peak_bytes),
            Bytes(self.buffer.headroom_used_bytes),
            Bytes(self.buffer.headroom_peak_bytes)
        );
        vec![table.or(""), Block::Text(whole)]
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Latency {
    latency: Vec<Row<LatencyRow>>,
}

#[derive(Deserialize, Serialize)]
struct LatencyRow {
    tx_frames: u64,
    #[serde(flatten)]
    delay: DelayCounters,
}

impl Answer for Latency {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let latency = rows(node, &snapshot, |class, _| {
            Some(LatencyRow { tx_frames: class.egress.tx_frames, delay: class.delay })
        });
        Ok(Self { latency })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = table(&self.latency).column(">Frames", |row| row.own.tx_frames);
        vec![table.counters(|row| &row.own.delay).or("")]
    }
}

#[derive(Deserialize, Serialize)]
pub(super) struct Watchdog {
    watchdog: Vec<Row<WatchdogRow>>,
}

#[derive(Deserialize, Serialize)]
struct WatchdogRow {
    status: String,
    action: Option<String>,
    detect_ns: Option<u64>,
    restore_ns: Option<u64>,
    storms_detected: u64,
    storms_restored: u64,
    dropped_frames: u64,
}

impl Answer for Watchdog {
    fn ask(node: &mut dyn Managed) -> Result<Self, Failure> {
        let snapshot = node.counters()?;
        let watchdog = rows(node, &snapshot, |class, settings| {
            let (watchdog, egress) = (settings.watchdog, &class.egress);
            let status = if egress.stormed > 0 {
                "stormed"
            } else {
                watchdog.map_or("off", |_| "operational")
            };
            (class.lossless || egress.storms_detected > 0).then(|| WatchdogRow {
                status: status.into(),
                action: watchdog.map(|watchdog| watchdog.action.name().into()),
                detect_ns: watchdog.map(|watchdog| watchdog.detect.as_nanos()),
                restore_ns: watchdog.map(|watchdog| watchdog.restore.as_nanos()),
                storms_detected: egress.storms_detected,
                storms_restored: egress.storms_restored,
                dropped_frames: class.drops_by_reason.get(DropReason::Watchdog),
            })
        });
        Ok(Self { watchdog })
    }

    fn blocks(&self) -> Vec<Block> {
        let table = table(&self.watchdog)
            .column("Status", |row| &row.own.status)
            .column("Action", |row| or_dash(row.own.action.as_ref()))
            .column(">Detect / restore", |row| {
                [row.own.detect_ns, row.own.restore_ns]
                    .map(|time| or_dash(time.map(nanos)))
                    .join(" / ")
            })
            .column(">Storms detected / restored", |row| {
                format!("{} / {}", row.own.storms_detected, row.own.storms_restored)
            })
            .column(">Dropped", |row| row.own.dropped_frames);
        vec![table.or("No class is lossless.")]
    }
}
