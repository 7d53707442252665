//! Captures: the dataplane copies the chosen frames into a ring, and they leave it as pcapng.

use std::borrow::Cow;
use std::collections::BTreeMap;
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
use weir_config::Failure;
use weir_pipeline::tap::{Sighting, Tap, TapPoint};
use weir_pipeline::units::Time;
use weir_pipeline::wire::pcapng;

use super::{CaptureFilter, Managed};

const RING_BYTES: usize = 8 << 20;
const RING_FRAMES: usize = 32_768;
/// The most frames in one piece of the stream.
const PIECE: usize = 1024;
// The direction bits of pcapng's `epb_flags` option.
const INBOUND: u32 = 1;
const OUTBOUND: u32 = 2;

struct Record {
    sighting: Sighting,
    interface: u32,
    length: u32,
    kept: u32,
}

/// The dataplane's end of a capture. It drops frames rather than wait for the reader.
struct CaptureTap {
    filter: CaptureFilter,
    records: HeapProd<Record>,
    bytes: HeapProd<u8>,
    chosen: Arc<AtomicU64>,
    lost: Arc<[AtomicU64]>,
}

impl Tap for CaptureTap {
    fn see(&mut self, sighting: Sighting, frame: &[u8]) -> bool {
        let Some(interface) = self.filter.choose(sighting, frame) else { return true };
        self.chosen.fetch_add(1, Ordering::Relaxed);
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

/// The reader's end of a capture, which runs until [`Captures::end`].
pub struct Capture {
    pub key: u64,
    records: HeapCons<Record>,
    bytes: HeapCons<u8>,
    lost: Arc<[AtomicU64]>,
    /// The values of `lost` last written to the stream, so that only changes are written.
    reported: Vec<u64>,
    writer: PcapNgWriter<Vec<u8>>,
    /// The Unix time at which the switch's clock read zero.
    epoch: std::time::Duration,
}

/// The captures that are running on a switch, or on the nodes of a lab.
#[derive(Default)]
pub struct Captures {
    /// How many frames each has chosen, by its key.
    chosen: BTreeMap<u64, Arc<AtomicU64>>,
    started: u64,
}

impl Captures {
    pub fn start(
        &mut self,
        node: &mut dyn Managed,
        filter: CaptureFilter,
    ) -> Result<Capture, Failure> {
        let ports = node.settings().ports.iter().zip(&filter.interfaces);
        let names: Vec<_> = ports
            .filter(|(_, interface)| interface.is_some())
            .map(|(port, _)| port.name.clone())
            .collect();
        let chosen = Arc::default();
        let lost: Arc<[_]> = names.iter().map(|_| AtomicU64::new(0)).collect();
        let writer =
            pcapng::writer(Vec::new(), names).map_err(|cause| Failure::Run(cause.to_string()))?;
        let ((record_end, records), (byte_end, bytes)) =
            (HeapRb::new(RING_FRAMES).split(), HeapRb::new(RING_BYTES).split());
        let tap = Box::new(CaptureTap {
            filter,
            records: record_end,
            bytes: byte_end,
            chosen: Arc::clone(&chosen),
            lost: Arc::clone(&lost),
        });

        self.started += 1;
        let key = self.started;
        self.chosen.insert(key, chosen);
        let epoch = node.call(move |switch, now| {
            switch.add_tap(key, tap);
            since_1970().saturating_sub(elapsed(now))
        })?;
        Ok(Capture { key, records, bytes, reported: vec![0; lost.len()], lost, writer, epoch })
    }

    /// Returns how many frames the capture's filter matched, or None if no such capture is running.
    pub fn end(&mut self, node: &mut dyn Managed, key: u64) -> Result<Option<u64>, Failure> {
        let tap = node.call(move |switch, _| switch.remove_tap(key))?;
        Ok(tap.and_then(|_| self.chosen.remove(&key)).map(|chosen| chosen.load(Ordering::Relaxed)))
    }
}

fn since_1970() -> std::time::Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn elapsed(time: Time) -> std::time::Duration {
    std::time::Duration::from_nanos((time.0 / 1000) as u64)
}

impl Capture {
    /// Whether the tap has been removed, so that only frames already in the ring remain.
    pub fn has_ended(&self) -> bool {
        !self.records.write_is_held()
    }

    /// The next piece of the file, which is empty if nothing has happened.
    pub fn next_piece(&mut self) -> Result<Vec<u8>, Box<dyn std::error::Error + Send + Sync>> {
        let mut frame = Vec::new();
        for Record { sighting, interface, length, kept } in self.records.pop_iter().take(PIECE) {
            frame.resize(kept as usize, 0);
            self.bytes.pop_slice(&mut frame);
            let option = match sighting.point {
                TapPoint::Received => EnhancedPacketOption::Flags(INBOUND),
                TapPoint::Sent => EnhancedPacketOption::Flags(OUTBOUND),
                TapPoint::Dropped(reason) => EnhancedPacketOption::Common(CommonOption::Comment(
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
