//! The keys of what an AI fabric adds to a switch: credits, trimming, keepalives and scheduling.

use schemars::JsonSchema;
use serde::Deserialize;
use weir_classifier::{PortTable, UNCLAIMED};
use weir_pipeline::headroom::Delays;
use weir_pipeline::settings::{
    CREDIT_BLOCK, CREDIT_STEP, LAB_KEEPALIVE, Multipath, PortSettings, Scheduled, Trimming,
};
use weir_pipeline::units::{Bytes, Duration, Priorities, Priority, Rate};
use weir_quantity::{Auto, Keyword, Off, OrWord, Ranges, Text};

use super::class::ClassFile;
use super::port::PortFile;
use super::{Clock, SwitchConfig};
use crate::yaml::{Error, Node};

/// A neighbour may then stall for 300ms, and a silent link is still found in half a second.
const REAL_KEEPALIVE: Duration = Duration::from_millis(200);
/// Credit is counted in wrapping totals of blocks, so it must be far less than one wrap.
const MAX_CREDIT: Bytes = Bytes(10_000_000_000);

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum MultipathName {
    #[default]
    Hash,
    LeastLoaded,
    Flowlet,
    Spray,
    SprayByLoad,
}

impl From<MultipathName> for Multipath {
    fn from(name: MultipathName) -> Self {
        match name {
            MultipathName::Hash => Self::Hash,
            MultipathName::LeastLoaded => Self::LeastLoaded,
            MultipathName::Flowlet => Self::Flowlet,
            MultipathName::Spray => Self::Spray,
            MultipathName::SprayByLoad => Self::SprayByLoad,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Discard {
    #[default]
    Drop,
    Trim,
}

#[derive(Clone, Copy, Debug)]
struct FromTc;

impl Keyword for FromTc {
    const SPELLINGS: &[&str] = &["from_tc", "from-tc"];
}

#[derive(Clone, Copy, Debug)]
struct Dynamic;

impl Keyword for Dynamic {
    const SPELLINGS: &[&str] = &["dynamic"];
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct TrimmingFile {
    /// What is left of a trimmed frame. The default is 128B.
    size: Option<Text<Bytes>>,
    /// Its new DSCP, or `from_tc`. The default is 48.
    dscp: Option<OrWord<Text<Ranges<0, 63>>, FromTc>>,
    /// With `from_tc`, the priority whose lowest DSCP on the egress port it gets.
    tc: Option<u8>,
    /// The priority that it leaves in, or `dynamic` for that of its new DSCP.
    queue: OrWord<Text<Ranges<0, 7>>, Dynamic>,
}

impl TrimmingFile {
    /// The checks that apply even if no class trims.
    pub(super) fn check(&self, tree: &Node) -> Result<(), Error> {
        if self.size.is_some_and(|size| !(96..=1024).contains(&size.0.0)) {
            return Err(tree.error(
                &["trimming", "size"],
                "it is 96B to 1024B, so that the headers stay whole",
            ));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct ScheduledFile {
    /// The most of a frame that one cell carries, 128B to 1024B. The default is 512B.
    cell: Option<Text<Bytes>>,
    /// The most that one grant lets through. The default is 4KiB.
    grant: Option<Text<Bytes>>,
    /// From a grant to its cells, which sizes what a port may have granted, or `auto`.
    round_trip: OrWord<Text<Duration>, Auto>,
    /// How long a grant or a cell is waited for, where no marker shows it lost, or `auto`.
    timeout: OrWord<Text<Duration>, Auto>,
    /// A VoQ whose egress leaf has not answered for this long is emptied, or `off`. The default is 500ms.
    watchdog: Option<OrWord<Text<Duration>, Off>>,
}

/// The room for which a port gives credit, if the class has any. `auto` keeps the line full.
pub(super) fn credit(class: &ClassFile, delays: &Delays) -> Result<Option<Bytes>, String> {
    let Some(written) = class.credit.0.filter(|_| class.lossless) else { return Ok(None) };
    let size = written
        .0
        .map_or_else(|| delays.headroom(CREDIT_BLOCK) + CREDIT_STEP + CREDIT_STEP, |size| size.0);
    let least = 2 * delays.max_frame.0.next_multiple_of(CREDIT_BLOCK.0);
    if size.0 < least {
        Err(format!("the least is two full frames, {least}B"))
    } else if size > MAX_CREDIT {
        Err(format!("the most is {MAX_CREDIT}"))
    } else {
        Ok(Some(Bytes(size.0 - size.0 % CREDIT_BLOCK.0)))
    }
}

/// The buffer that holds that many blocks, whatever the lengths of their frames.
pub(super) fn reserved_for(credit: Bytes, cell: Bytes) -> Bytes {
    Bytes(credit.0 / CREDIT_BLOCK.0 * CREDIT_BLOCK.0.next_multiple_of(cell.0))
}

pub(super) fn keepalive(
    config: &SwitchConfig,
    clock: Clock,
    port: &PortFile,
    link: &Delays,
) -> Result<Option<Duration>, Error> {
    let least = link.least_keepalive();
    match config.file.keepalive.map(|written| written.0) {
        _ if !port.fabric_link => Ok(None),
        None if clock == Clock::Lab => Ok(Some(LAB_KEEPALIVE.max(least))),
        None => Ok(Some(REAL_KEEPALIVE.max(least))),
        Some(Some(Text(interval))) if interval < least => {
            let message = format!(
                "at {}, the least is {least}: the time of eight full frames and the cable",
                link.speed
            );
            Err(config.tree.error(&["keepalive"], message))
        }
        Some(interval) => Ok(interval.map(|interval| interval.0)),
    }
}

/// For a port with this table and these classes, one of which trims.
pub(super) fn trimming(
    config: &SwitchConfig,
    table: &PortTable,
    classes: Priorities,
) -> Result<Trimming, Error> {
    let file = &config.file.trimming;
    let fail = |key, message: &str| config.tree.error(&["trimming", key], message);
    let one = |key, numbers: &[u16]| match numbers {
        &[number] => Ok(number as u8),
        _ => Err(fail(key, "write one number")),
    };
    let priority_of = |dscp: u8| {
        Some(table.dscp[usize::from(dscp)])
            .filter(|&priority| priority != UNCLAIMED)
            .unwrap_or(table.default)
    };
    let size = file.size.map_or(Bytes(128), |size| size.0);
    let dscp = match (file.dscp.as_ref().map(|written| &written.0), file.tc) {
        (None, None) => 48,
        (Some(Some(dscp)), None) => one("dscp", &dscp.0.0)?,
        (Some(None), Some(tc)) => (0..64)
            .find(|&dscp| priority_of(dscp) == tc)
            .ok_or_else(|| fail("tc", "no DSCP leads to this priority"))?,
        _ => return Err(fail("tc", "`tc` and `dscp: from_tc` go together")),
    };
    let queue = file.queue.0.as_ref().map(|queue| one("queue", &queue.0.0)).transpose()?;
    let priority = Priority::new(queue.unwrap_or(priority_of(dscp)));
    if !classes.contains(priority) {
        return Err(fail("queue", "no class has this priority"));
    }
    Ok(Trimming { size, dscp, priority })
}

impl SwitchConfig {
    /// Whether it is scheduled, with a timeout that nobody wrote.
    pub fn derives_cell_timeout(&self) -> bool {
        self.file.scheduled.0.as_ref().is_some_and(|file| file.timeout.0.is_none())
    }
}

/// `delays` are the ports', in order.
pub(super) fn scheduled(
    config: &SwitchConfig,
    ports: &[PortSettings],
    delays: &[Delays],
) -> Result<Option<Scheduled>, Error> {
    let Some(file) = &config.file.scheduled.0 else { return Ok(None) };
    let fail = |key, message: &str| Err(config.tree.error(&["scheduled", key], message));
    // A grant and its cells each cross up to four links, and may wait for a frame at each.
    let crossing = |link: &Delays| {
        let line = link.speed.time_for(Bytes(8 * link.max_frame.0) + link.burst + link.burst);
        Duration(link.cable.0.saturating_mul(8)) + line
    };
    let links = ports.iter().zip(delays).filter(|(port, _)| port.is_fabric_link);
    let round_trip = links.map(|(_, link)| crossing(link)).max().unwrap_or_default();
    let mut scheduled = Scheduled {
        cell: file.cell.map_or(Bytes(512), |size| size.0),
        grant: file.grant.map_or(Bytes(4096), |size| size.0),
        round_trip: file.round_trip.0.map_or(round_trip, |time| time.0),
        timeout: Duration::ZERO,
        watchdog: match &file.watchdog {
            None => Duration::from_millis(500),
            Some(written) => written.0.map_or(Duration::MAX, |time| time.0),
        },
    };
    if !(128..=1024).contains(&scheduled.cell.0) {
        return fail("cell", "a cell is 128B to 1024B");
    }
    if !(256..=1 << 20).contains(&scheduled.grant.0) {
        return fail("grant", "a grant is 256B to 1MiB");
    }
    if ports.iter().any(|port| scheduled.window(&port.link).0 > 1 << 29) {
        return fail("round_trip", "more than 512MiB would be on its way to one port");
    }
    // Cells on one link may be behind the windows of many ports, and those on another behind none.
    let links = ports.iter().filter(|port| port.is_fabric_link);
    let slowest = links.map(|port| port.link.speed).min().unwrap_or(Rate(u64::MAX));
    let patience = |(port, delays): (&PortSettings, &Delays)| {
        let window = port.link.speed.min(slowest).time_for(scheduled.window(&port.link));
        Duration(window.0.saturating_mul(64)) + delays.reaction
    };
    let patience = ports.iter().zip(delays).map(patience).max().unwrap_or_default();
    scheduled.timeout = file.timeout.0.map_or(patience, |time| time.0);
    if scheduled.timeout < Duration::from_micros(1) {
        return fail("timeout", "the least is 1us");
    }
    Ok(Some(scheduled))
}
