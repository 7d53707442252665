//! Captures: the dataplane copies the chosen frames into a ring, and they leave it as pcapng.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_statistics::{
    InterfaceStatisticsBlock, InterfaceStatisticsOption,
};
use pcap_file::pcapng::blocks::opt_common::CommonOption;
use ringbuf::traits::{Consumer, Observer, Producer, Split};
use ringbuf::{HeapCons, HeapProd, HeapRb};
use weir_pipeline::counters::DropReason;
use weir_pipeline::settings::Settings;
use weir_pipeline::tap::{Fate, Sighting, Tap};
use weir_pipeline::units::{Priorities, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::pause::MacControl;

use super::Daemon;
use crate::quantity::parse_count;
use crate::yaml::unknown_name;
use crate::{Failure, pcapng};

const RING_BYTES: usize = 8 << 20;
const RING_FRAMES: usize = 32_768;
/// The most frames in one piece of the stream.
const PIECE: usize = 1024;
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

/// Which frames to capture.
#[derive(Clone, Debug)]
pub(crate) struct CaptureFilter {
    /// Each port's interface in the file, if it is captured.
    interfaces: Vec<Option<u32>>,
    /// With none, every frame.
    classes: Priorities,
    wants_in: bool,
    wants_out: bool,
    reasons: Vec<DropReason>,
    snap_length: usize,
}

impl CaptureFilter {
    /// Reads a request's keys, each of which may come several times.
    pub(crate) fn new(keys: &[(String, String)], settings: &Settings) -> Result<Self, String> {
        let live = || settings.ports.iter().filter(|port| !port.is_removed);
        let classes = || {
            live().take(1).flat_map(|port| port.priorities.map(|it| (it, &*port.classes[it].name)))
        };
        let (mut ports, mut wants_drops) = (Vec::new(), false);
        let mut filter = Self {
            interfaces: Vec::new(),
            classes: Priorities::NONE,
            wants_in: false,
            wants_out: false,
            reasons: Vec::new(),
            snap_length: usize::MAX,
        };
        for (key, value) in keys {
            match (&**key, &**value) {
                ("port", name) if live().any(|port| port.name == name) => ports.push(name),
                ("port", name) => {
                    return Err(unknown_name("port", name, live().map(|it| &*it.name)));
                }
                ("class", name) => {
                    let class = classes()
                        .find(|(priority, it)| *it == name || priority.to_string() == name);
                    filter.classes.set(
                        class
                            .ok_or_else(|| unknown_name("class", name, classes().map(|it| it.1)))?
                            .0,
                        true,
                    );
                }
                ("direction", "in") => filter.wants_in = true,
                ("direction", "out") => filter.wants_out = true,
                ("direction", "drop") => wants_drops = true,
                ("direction", other) => {
                    return Err(unknown_name(
                        "direction",
                        other,
                        ["in", "out", "drop"].into_iter(),
                    ));
                }
                ("reason", name) => {
                    let all = DropReason::ALL.iter().copied();
                    let reason = all.clone().find(|reason| reason.name() == name);
                    filter.reasons.push(reason.ok_or_else(|| {
                        unknown_name("drop reason", name, all.map(DropReason::name))
                    })?);
                }
                ("snap_length", length) => {
                    filter.snap_length = parse_count(length)?.max(1) as usize
                }
                _ => {
                    return Err(unknown_name(
                        "key",
                        key,
                        ["port", "class", "direction", "reason", "snap_length"].into_iter(),
                    ));
                }
            }
        }
        if wants_drops && filter.reasons.is_empty() {
            filter.reasons = DropReason::ALL.into();
        }
        if !filter.wants_in && !filter.wants_out && filter.reasons.is_empty() {
            (filter.wants_in, filter.wants_out) = (true, true);
        }
        let mut numbers = 0..;
        let chosen = settings
            .ports
            .iter()
            .map(|it| !it.is_removed && (ports.is_empty() || ports.contains(&&*it.name)));
        filter.interfaces =
            chosen.map(|is_chosen| is_chosen.then(|| numbers.next()).flatten()).collect();
        Ok(filter)
    }

    /// The frame's interface in the file, if it is wanted.
    fn choose(&self, sighting: Sighting, frame: &[u8]) -> Option<u32> {
        let is_wanted = match sighting.fate {
            Fate::Received => self.wants_in,
            Fate::Sent => self.wants_out,
            Fate::Dropped(reason) => self.reasons.contains(&reason),
        };
        // A pause frame belongs to the classes that it speaks of.
        let classes = || match (sighting.priority, MacControl::parse(frame, Mac::default())) {
            (Some(priority), _) => [priority].into_iter().collect(),
            (None, Some(MacControl::Pfc(pfc))) => pfc.enabled,
            (None, Some(MacControl::Pause { .. })) => Priorities::ALL,
            (None, None) => Priorities::NONE,
        };
        let is_chosen =
            is_wanted && (self.classes.is_empty() || !classes().and(self.classes).is_empty());
        *self.interfaces.get(sighting.port.index()).filter(|_| is_chosen)?
    }
}

struct Record {
    sighting: Sighting,
    interface: u32,
    length: u32,
    kept: u32,
}

/// The dataplane's end.
struct Funnel {
    filter: CaptureFilter,
    records: HeapProd<Record>,
    bytes: HeapProd<u8>,
    lost: Arc<[AtomicU64]>,
}

impl Tap for Funnel {
    fn see(&mut self, sighting: Sighting, frame: &[u8]) -> bool {
        let Some(interface) = self.filter.choose(sighting, frame) else { return true };
        let kept = &frame[..frame.len().min(self.filter.snap_length)];
        if self.records.is_full() || self.bytes.vacant_len() < kept.len() {
            self.lost[interface as usize].fetch_add(1, Ordering::Relaxed);
            return false;
        }
        self.bytes.push_slice(kept);
        let record =
            Record { sighting, interface, length: frame.len() as u32, kept: kept.len() as u32 };
        self.records.try_push(record).is_ok()
    }
}

/// The reader's end. [`Daemon::end_capture`] takes its tap away.
pub(crate) struct Capture {
    pub(crate) key: u64,
    records: HeapCons<Record>,
    bytes: HeapCons<u8>,
    lost: Arc<[AtomicU64]>,
    /// What the stream has said of `lost` so far.
    reported: Vec<u64>,
    writer: PcapNgWriter<Vec<u8>>,
    /// When the switch's clock read zero, since 1970.
    epoch: std::time::Duration,
}

impl Daemon {
    pub(crate) fn start_capture(&mut self, filter: CaptureFilter) -> Result<Capture, Failure> {
        let ports = self.settings().ports.iter().zip(&filter.interfaces);
        let names: Vec<_> =
            ports.filter(|(_, it)| it.is_some()).map(|(port, _)| port.name.clone()).collect();
        let lost: Arc<[_]> = names.iter().map(|_| AtomicU64::new(0)).collect();
        let writer =
            pcapng::writer(Vec::new(), names).map_err(|cause| Failure::Run(cause.to_string()))?;
        let ((record_end, records), (byte_end, bytes)) =
            (HeapRb::new(RING_FRAMES).split(), HeapRb::new(RING_BYTES).split());
        let funnel = Box::new(Funnel {
            filter,
            records: record_end,
            bytes: byte_end,
            lost: Arc::clone(&lost),
        });

        self.captures_started += 1;
        let key = self.captures_started;
        let epoch = self.bridge.call(move |core| {
            core.switch.add_tap(key, funnel);
            since_1970().saturating_sub(elapsed(core.driver.now()))
        })?;
        Ok(Capture { key, records, bytes, reported: vec![0; lost.len()], lost, writer, epoch })
    }

    pub(crate) fn end_capture(&mut self, key: u64) -> Result<(), Failure> {
        self.bridge.call(move |core| core.switch.remove_tap(key)).map(drop)
    }
}

fn since_1970() -> std::time::Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn elapsed(time: Time) -> std::time::Duration {
    std::time::Duration::from_nanos((time.0 / 1000) as u64)
}

impl Capture {
    /// The next piece of the file, which is empty if nothing has happened.
    pub(crate) fn next_piece(
        &mut self,
    ) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let mut frame = Vec::new();
        for Record { sighting, interface, length, kept } in self.records.pop_iter().take(PIECE) {
            frame.resize(kept as usize, 0);
            self.bytes.pop_slice(&mut frame);
            let option = match sighting.fate {
                Fate::Received => EnhancedPacketOption::Flags(INBOUND),
                Fate::Sent => EnhancedPacketOption::Flags(OUTBOUND),
                Fate::Dropped(reason) => EnhancedPacketOption::Common(CommonOption::Comment(
                    format!("dropped: {}", reason.name()).into(),
                )),
            };
            self.writer.write_pcapng_block(EnhancedPacketBlock {
                interface_id: interface,
                timestamp: self.epoch + elapsed(sighting.at),
                original_len: length,
                data: Cow::Borrowed(&frame),
                options: vec![option],
            })?;
        }
        for (interface_id, (lost, reported)) in (0..).zip(self.lost.iter().zip(&mut self.reported))
        {
            let lost = lost.load(Ordering::Relaxed);
            if std::mem::replace(reported, lost) != lost {
                let options = vec![InterfaceStatisticsOption::IsbOsDrop(lost)];
                self.writer.write_pcapng_block(InterfaceStatisticsBlock {
                    interface_id,
                    timestamp: since_1970(),
                    options,
                })?;
            }
        }
        Ok(std::mem::take(self.writer.get_mut()))
    }
}
