//! The flow file: a count, and a row for each flow in one of three formats.

use std::collections::BTreeSet;
use std::path::Path;

use weir_pipeline::units::Duration;
use weir_quantity::FromText;

use super::topology::Network;
use crate::rows::{Row, Rows, exactly};
use crate::schedule::quoted_path;

/// The payload of one of the simulators' packets.
const PACKET_BYTES: u64 = 1000;
const LOSSLESS_PRIORITY: u64 = 3;
/// With more flows than this, the lab names their file and has no entry for each.
const MOST_ENTRIES: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlowFormat {
    Hpcc,
    ConWeave,
    Ns3Rdma,
}

struct Flow<'a> {
    ends: [&'a str; 2],
    size: u64,
    start: Duration,
    stop: Option<Duration>,
}

fn seconds(row: &Row, index: usize) -> Result<Duration, String> {
    Duration::from_text(&format!("{}s", row.fields[index].trim_end_matches('s')))
        .map_err(|message| row.error(message))
}

impl FlowFormat {
    /// Two formats have six columns, and only their values tell them apart.
    fn of(rows: &[Row]) -> Result<Self, String> {
        if rows[0].fields.len() != 6 {
            return Ok(if rows[0].fields.len() == 5 { Self::ConWeave } else { Self::Hpcc });
        }
        let six = || rows.iter().filter(|row| row.fields.len() == 6);
        let may_be_hpcc =
            six().all(|row| row.fields[3].parse::<u16>().is_ok() && !row.fields[4].contains('.'));
        let may_be_rdma = six().all(|row| match (seconds(row, 4), seconds(row, 5)) {
            (Ok(start), Ok(stop)) => start < stop,
            _ => false,
        });
        match (may_be_hpcc, may_be_rdma) {
            (true, true) => Err(rows[0].error(
                "the last columns could be HPCC's `bytes start` or ns3-rdma's `start stop`; say \
                 which with --format",
            )),
            (_, true) => Ok(Self::Ns3Rdma),
            _ => Ok(Self::Hpcc),
        }
    }

    fn columns(self) -> &'static str {
        match self {
            Self::Hpcc => "src dst priority dport bytes start",
            Self::ConWeave => "src dst priority bytes start",
            Self::Ns3Rdma => "src dst priority packets start stop",
        }
    }

    fn read<'a>(self, row: &Row, network: &'a Network) -> Result<Flow<'a>, String> {
        let columns = self.columns().split(' ').count();
        row.require(columns..=columns, self.columns())?;
        let host = |index| {
            let name = network.name(row, index).ok().filter(|name| name.starts_with('h'));
            name.ok_or_else(|| {
                row.error(format_args!("node {} is not a host with a link", row.fields[index]))
            })
        };
        let (size, start, stop) = match self {
            Self::Hpcc => (row.count(4)?, seconds(row, 5)?, None),
            Self::ConWeave => (row.count(3)?, seconds(row, 4)?, None),
            Self::Ns3Rdma => (
                row.count(3)?.saturating_mul(PACKET_BYTES),
                seconds(row, 4)?,
                Some(seconds(row, 5)?),
            ),
        };
        let ends = [host(0)?, host(1)?];
        if size == 0 || ends[0] == ends[1] || stop.is_some_and(|stop| stop <= start) {
            return Err(row.error(
                "a flow needs two different hosts, a size above 0, and any stop after its start",
            ));
        }
        Ok(Flow { ends, size, start, stop })
    }
}

pub(super) struct Flows<'a> {
    file: &'a str,
    format: FlowFormat,
    all: Vec<Flow<'a>>,
    /// The first start, which is the lab's time zero.
    pub(super) origin: Duration,
}

impl<'a> Flows<'a> {
    /// None if the file declares no flow.
    pub(super) fn read(
        mut rows: Rows<'a>,
        format: Option<FlowFormat>,
        network: &'a Network,
        notes: &mut Vec<String>,
    ) -> Result<Option<Self>, String> {
        let head = rows.next("its first line, the number of flows")?;
        head.require(1..=1, "the number of flows")?;
        let (file, rows) = (head.name, rows.declared(head.count(0)?, "flow", notes)?);
        if rows.is_empty() {
            return Ok(None);
        }
        let format = format.map_or_else(|| FlowFormat::of(&rows), Ok)?;
        let all =
            rows.iter().map(|row| format.read(row, network)).collect::<Result<Vec<_>, _>>()?;
        let origin = all.iter().map(|flow| flow.start).min().unwrap_or_default();
        notes.push(format!(
            "{file}: read as `{}`, with {origin} as the lab's time zero",
            format.columns()
        ));
        let priorities = rows.iter().map(|row| row.count(2)).collect::<Result<BTreeSet<_>, _>>()?;
        if priorities != [LOSSLESS_PRIORITY].into() {
            notes.push(format!(
                "{file}: the priorities {priorities:?} all become the one lossless class"
            ));
        }
        Ok(Some(Self { file, format, all, origin }))
    }

    pub(super) fn yaml(&self) -> Result<String, String> {
        if self.all.len() > MOST_ENTRIES {
            return self.by_name(PACKET_BYTES, "");
        }
        let shifted = |time: Duration| exactly(Duration(time.0 - self.origin.0));
        let entry = |(number, Flow { ends: [from, to], size, start, stop }): (usize, &Flow)| {
            let stop = stop.map_or(String::new(), |stop| format!(", stop: {}", shifted(stop)));
            format!(
                "  f{number}: {{ from: {from}, to: {to}, size: {size}B, start: {}{stop} }}\n",
                shifted(*start)
            )
        };
        Ok(format!("traffic:\n{}", (1..).zip(&self.all).map(entry).collect::<String>()))
    }

    /// One entry that names the file as it is. Each of `keys` has a comma before it.
    pub(super) fn by_name(&self, payload: u64, keys: &str) -> Result<String, String> {
        let (columns, unit) = match self.format {
            FlowFormat::Hpcc => ("port, size, start_s", String::new()),
            FlowFormat::ConWeave => ("size, start_s", String::new()),
            FlowFormat::Ns3Rdma => ("size, start_s, stop_s", format!(", unit: {payload}B")),
        };
        let (file, origin) = (quoted_path(Path::new(self.file))?, exactly(self.origin));
        Ok(format!(
            "traffic:\n  ns3: {{ flows: {file}, columns: [from, to, skip, {columns}], origin: {origin}{unit}{keys} }}\n"
        ))
    }
}
